// A watched run: its memory over the steps, and the heap of each of its workers.

const EPOCHS_NAMED = 12;
const HOST_METERS = ["heap", "mmap", "touched", "unaccounted"];

function epochMarks({ epochs }) {
  const starts = pairs(epochs);
  const stride = Math.ceil(starts.length / EPOCHS_NAMED);
  return starts.map(([epoch, step], i) =>
    ({ x: step, label: i % stride === 0 && (i ? whole(epoch) : `epoch ${epoch}`), kind: "epoch" }));
}

function stepAxis(loop, points) {
  const epochs = pairs(loop.watch.epochs);
  const lastX = Math.max(points.at(-1)[0], loop.iterations);
  const epochAt = (step) => epochs.findLast(([, first]) => first <= step)?.[0];
  return {
    isBytes: true,
    lastX,
    stops: points.map(([step]) => step),
    nameOf: (step) => `step ${whole(step)}` +
      (epochs.length === loop.watch.epochCount && epochAt(step) ? `, epoch ${epochAt(step)}` : ""),
    ends: ["0", counted(lastX, "step")],
  };
}

// What a meter holds above its lowest level, but no more than its leak can have kept by then.
function leakedAt(loop) {
  const isWorkers = !loop.watch.flaggedAt && loop.watch.workers.some((each) => each.grows);
  const leaks = loop.meters.map(shared)
    .filter((meter) => HOST_METERS.includes(meter.meter) && meter.samples.length && !isWorkers)
    .map((meter) => ({ points: pairs(meter.samples), finding: findingOn(loop, meter) }))
    .filter(({ finding }) => finding)
    .map((leak) => ({ ...leak, lowest: Math.min(...leak.points.map(([, bytes]) => bytes)) }));
  return leaks.length && !(loop.leaksInPasses && !loop.watch.flaggedAt) && ((step) =>
    leaks.reduce((sum, { points, finding, lowest }) =>
      sum + Math.min(between(points, step) - lowest, finding.rate * step), 0));
}

// Samples inside a level stretch are left out, and the others lie some steps apart.
function between(points, x) {
  const next = points.findIndex((point) => point[0] > x);
  if (next <= 0) return points.at(next)[1];
  const [[x0, y0], [x1, y1]] = points.slice(next - 1, next + 1);
  return y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

function memoryChart(entry) {
  const { loop } = entry;
  const { watch } = loop;
  // An older result has resident memory only among its meters.
  const meter = loop.meters.map(shared).find((each) => each.meter === "rss");
  const sampled = pairs(watch.resident.length ? watch.resident : meter?.samples ?? []);
  if (!sampled.length) return null;
  const { peak } = watch;
  const points = [...sampled];
  if (peak) {
    // It lies between two samples, so it is drawn as a spike.
    const level = [peak.step, between(sampled, peak.step)];
    points.splice(sampled.findLastIndex(([step]) => step <= peak.step) + 1, 0, level, [peak.step, peak.bytes], level);
  }
  const leaked = leakedAt(loop);
  const rest = leaked && sampled.map(([step, bytes]) => [step, bytes - leaked(step)]);
  const lines = [{ name: "resident", points }];
  if (rest) {
    lines.splice(0, 1, { name: "the rest", points: rest },
      { name: "resident", points, above: rest, tone: toneOf(entry) });
  }
  const levels = lines.flatMap((line) => line.points.map(([, bytes]) => bytes));
  const [lowest, highest] = [Math.min(...levels), Math.max(...levels)];
  const passTone = loop.leaksInPasses ? toneOf(entry) : "good";
  const marks = [
    ...epochMarks(watch),
    ...pairs(watch.passes).map(([, step]) => ({ x: step, kind: `passes.${passTone}` })),
    watch.flaggedAt && { x: watch.flaggedAt, label: "leak found", kind: `flagged.${toneOf(entry)}` },
    peak && { x: peak.step, label: `peak ${quantity(peak.bytes, true)}`, kind: "peak" },
  ];
  const key = (kind, words) => html(`span.key.${kind}`, {}, words);
  const lastStep = sampled.at(-1)[0];
  return chart({
    ...stepAxis(loop, sampled),
    title: "Resident memory",
    note: `ends at ${quantity(sampled.at(-1)[1], true)}`,
    about: [
      key("plain", rest ? "the rest" : "in use"),
      rest && key(toneOf(entry), `leaked: ${quantity(leaked(lastStep), true)} at the end`),
      watch.passes.length && key(`passes.${passTone}`,
        loop.leaksInPasses ? "validation or other passes, which leak" : "validation or other passes"),
    ],
    tone: "plain.memory",
    lines,
    // Most of it is there from the start. A level run must still look level.
    floor: Math.max(0, lowest - Math.max((highest - lowest) / 4, rest ? 0 : highest / 10)),
    marks: marks.filter(Boolean),
  });
}

function workerChart(entry, { worker, processes, samples, grows }) {
  const points = pairs(samples);
  const note = [processes > 1 && counted(processes - 1, "restart"), `ends at ${quantity(points.at(-1)[1], true)}`];
  return chart({
    ...stepAxis(entry.loop, points),
    title: `Heap of worker ${worker}`,
    note: note.filter(Boolean).join(", "),
    tone: grows ? toneOf(entry) : "plain",
    lines: [{ points }],
    marks: epochMarks(entry.loop.watch),
  });
}

function timelineView(entry) {
  const { watch, iterations } = entry.loop;
  const extent = [counted(iterations, "step"), watch.epochCount && counted(watch.epochCount, "epoch")];
  return html("section.timeline", {},
    html("h3", {}, extent.filter(Boolean).join(" in ")),
    html("p.note", {}, `A step is ${watch.step}.`),
    memoryChart(entry),
    watch.workers.filter((each) => each.samples.length).map((each) => workerChart(entry, each)));
}
