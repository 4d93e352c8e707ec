// A watched run: the heap of each process, over the steps and epochs of the one that trains.

const EPOCHS_NAMED = 12;

function epochMarks({ epochs }) {
  const starts = pairs(epochs);
  const stride = Math.ceil(starts.length / EPOCHS_NAMED);
  return starts.map(([epoch, step], i) =>
    ({ x: step, label: i % stride === 0 && (i ? whole(epoch) : `epoch ${epoch}`), kind: "epoch" }));
}

function processChart(entry, { title, note, samples, grows }, marks) {
  const { loop } = entry;
  const points = pairs(samples);
  const epochs = pairs(loop.watch.epochs);
  const lastStep = Math.max(points.at(-1)[0], loop.iterations);
  const epochAt = (step) => epochs.findLast(([, first]) => first <= step)?.[0];
  return chart({
    title,
    note: [note, `ends at ${quantity(points.at(-1)[1], true)}`].filter(Boolean).join(", "),
    tone: grows ? toneOf(entry) : "plain",
    lines: [{ points }],
    marks,
    isBytes: true,
    lastX: lastStep,
    stops: points.map(([step]) => step),
    nameOf: (step) => `step ${whole(step)}` +
      (epochs.length === loop.watch.epochCount && epochAt(step) ? `, epoch ${epochAt(step)}` : ""),
    ends: ["0", counted(lastStep, "step")],
  });
}

function timelineView(entry) {
  const { watch, meters } = entry.loop;
  const marks = epochMarks(watch);
  const flagged = watch.flaggedAt &&
    { x: watch.flaggedAt, label: "flagged", kind: "flagged" };
  const heap = meters.map(shared).find((meter) => meter.meter === "heap");
  const own = {
    title: "heap of the program",
    samples: heap?.samples ?? [],
    grows: heap && findingOn(entry.loop, heap) && (flagged || !watch.workers.some((each) => each.grows)),
  };
  const workers = watch.workers.map((each) => ({
    ...each,
    title: `heap of DataLoader worker ${each.worker}`,
    note: each.processes > 1 && counted(each.processes - 1, "restart"),
  }));
  const extent = [counted(entry.loop.iterations, "step"), watch.epochCount && counted(watch.epochCount, "epoch")];
  return html("section.timeline", {},
    html("h3", {}, `Timeline of ${extent.filter(Boolean).join(" in ")}`),
    html("p.note", {}, `A step is ${watch.step}. Each heap counts from its process's first step.`),
    [own, ...workers].filter((each) => each.samples.length).map((each) =>
      processChart(entry, each, each === own && flagged ? [...marks, flagged] : marks)));
}
