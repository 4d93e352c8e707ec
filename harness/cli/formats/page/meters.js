// A loop's meters: their names for people, their charts, and the sparkline of a row.

const METERS = {
  heap: ["Heap", "Memory from malloc and new. In Python, that includes objects and tensors on the CPU."],
  mmap: ["Mapped memory", "What the program has mapped itself, such as shared memory and compiled code."],
  touched: ["Filled reserves", "How much has been put to use of large blocks that were reserved earlier."],
  unaccounted: ["Other private memory", "Pages that the kernel counts and no other meter explains."],
  fds: ["Open files", "Files, sockets and pipes that are open."],
  threads: ["Threads", "Threads that are running, or have ended and not been joined."],
  opencl: ["OpenCL", "Buffers and other objects of OpenCL that have not been released."],
  cuda: ["CUDA memory", "Memory from the CUDA driver, outside the frameworks' pools."],
  rss: ["Resident memory", "What the process takes of the machine's memory. It is shown and never judged."],
  children: ["Child processes", "What they share with no other process. It is shown and never judged."],
  jemalloc: ["jemalloc", "The allocator's own statistic. It is shown and never judged."],
  gauge: ["Counter", "A framework's pool on a device, or a counter that the program provides."],
};

function meterWords({ meter, bytes }) {
  const [family, ...rest] = meter.split(":");
  const [name, about] = METERS[family] ?? [family, ""];
  const title = [name, rest.join(":"), meter === "opencl" && !bytes && "objects"];
  return { title: title.filter(Boolean).join(" "), about };
}

const valuesOf = (meter) => meter.samples.filter((_, i) => i % 2);
const rangeOf = (meter) => Math.max(...valuesOf(meter)) - Math.min(...valuesOf(meter));
const isFlat = (meter) => rangeOf(meter) === 0;
const sawNothing = (meter) => rangeOf(meter) < (meter.bytes ? 1024 : 1);

function meterChart(loop, meter, tone) {
  const points = pairs(meter.samples);
  const finding = findingOn(loop, meter);
  const noun = loop.watch ? "step" : "iteration";
  const last = Math.max(points.at(-1)[0], loop.iterations);
  const lastValue = points.at(-1)[1];
  let note = `${isFlat(meter) ? "flat" : "ends"} at ${quantity(lastValue, meter.bytes)}`;
  if (finding) {
    note = rate(finding);
  } else if (meter.judged && meter.peak > lastValue) {
    note += `, peak ${quantity(meter.peak, meter.bytes)}`;
  }
  return chart({
    ...meterWords(meter),
    note,
    tone: finding ? tone : "plain",
    lines: [{ points }],
    isBytes: meter.bytes,
    lastX: last,
    stops: points.map(([iteration]) => iteration),
    nameOf: (iteration) => `${noun} ${whole(iteration)}`,
    ends: ["0", counted(last, noun)],
  });
}

// Those that leak stand apart, and those that saw nothing fold away.
function metersView(entry) {
  const { loop } = entry;
  const isInTimeline = (meter) => loop.watch && meter.meter === "rss";
  const meters = loop.meters.map(shared).filter((meter) => meter.samples.length && !isInTimeline(meter));
  const leaking = meters.filter((meter) => findingOn(loop, meter));
  const others = meters.filter((meter) => !leaking.includes(meter));
  const view = (list) => list.map((meter) => meterChart(loop, meter, toneOf(entry)));
  const grid = (list) => list.length && html("div.charts.small", {}, view(list));
  const flat = others.filter(sawNothing);
  return {
    leaking: view(leaking),
    others: others.length && [
      grid(others.filter((meter) => !sawNothing(meter))),
      flat.length && folded(`${counted(flat.length, "meter")} saw next to nothing`, () => grid(flat)),
    ],
  };
}

// From its lowest point to the highest one after that, as the terminal has it.
function largestRise(points) {
  let [lowest, first, last] = [0, 0, 0];
  points.forEach(([, value], i) => {
    if (value < points[lowest][1]) lowest = i;
    if (value - points[lowest][1] >= points[last][1] - points[first][1]) [first, last] = [lowest, i];
  });
  return points.slice(first, last + 1).map(([x, y]) => [x - points[first][0], y - points[first][1]]);
}

function sparkline(loop) {
  const meters = loop.meters.map(shared).filter((meter) => meter.judged && meter.samples.length);
  const leaking = loop.watch?.workers.find((each) => each.grows && each.samples.length) ??
    meters.find((each) => findingOn(loop, each));
  const meter = leaking ?? meters.find((each) => !isFlat(each)) ?? meters[0];
  if (!meter) return null;
  const lines = [{ points: leaking ? largestRise(pairs(meter.samples)) : pairs(meter.samples) }];
  return plot(lines, scales(lines), false);
}
