// Charts. A plot stretches to its box, and its labels are plain text around it, so that they stay
// readable at any width.

const PLOT = 1000;

function scales(lines, lastX) {
  const points = lines.flatMap((line) => line.points);
  const least = (axis) => points.reduce((a, point) => Math.min(a, point[axis]), 0);
  const most = (axis) => points.reduce((a, point) => Math.max(a, point[axis]), 0);
  const right = lastX ?? most(0);
  const [bottom, top] = [least(1), most(1)];
  return {
    right, bottom, top,
    x: (value) => (right ? (PLOT * value) / right : PLOT),
    y: (value) => PLOT - (PLOT * (value - bottom)) / (top - bottom || 1),
  };
}

function pathOf(points, scale, isStepped) {
  const parts = points.map(([x, y], i) => {
    const [left, top] = [scale.x(x).toFixed(1), scale.y(y).toFixed(1)];
    if (i === 0) return `M${left} ${top}h0`;
    return isStepped ? `H${left}V${top}` : `L${left} ${top}`;
  });
  // A step lasts until the next run, or the latest would have no width.
  return parts.join("") + (isStepped ? `H${scale.x(points.at(-1)[0] + 1).toFixed(1)}` : "");
}

function plot(lines, scale, isStepped) {
  const shapes = lines.filter((line) => line.points.length).map((line) => {
    const path = pathOf(line.points, scale, isStepped);
    const floor = `V${scale.y(0)}H${scale.x(line.points[0][0])}Z`;
    return [
      !line.isDashed && svg("path", { class: "area", d: path + floor }),
      svg("path", { class: line.isDashed ? "line dashed" : "line", d: path }),
    ];
  });
  const box = { viewBox: `0 0 ${PLOT} ${PLOT}`, preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", box, shapes);
}

function valueAt(points, x) {
  return (points.findLast((point) => point[0] <= x) ?? points[0])[1];
}

// `stops` are the places on the x axis that the pointer and the arrow keys can read out. `marks`
// are labelled places on it.
function chart({ title, note, tone, lines, isBytes, stops, nameOf, ends, lastX, isStepped, marks = [] }) {
  const scale = scales(lines, lastX);
  const readout = html("span.readout", { "aria-live": "polite" }, note);
  const cursor = html("i.cursor", { hidden: true });
  let place = stops.length;

  function point(index) {
    place = Math.max(0, Math.min(stops.length - 1, index));
    const x = stops[place];
    const values = lines.map((line) =>
      `${line.name ?? ""} ${quantity(valueAt(line.points, x), isBytes)}`.trim());
    readout.textContent = `${values.join(", ")} at ${nameOf(x)}`;
    cursor.style.left = `${(100 * scale.x(x)) / PLOT}%`;
    cursor.hidden = false;
  }

  function rest() {
    readout.textContent = note;
    cursor.hidden = true;
  }

  function pointermove(event) {
    const box = event.currentTarget.getBoundingClientRect();
    const x = (scale.right * (event.clientX - box.left)) / box.width;
    const distance = (index) => Math.abs(stops[index] - x);
    point(stops.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0));
  }

  function keydown(event) {
    const moves = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: stops.length };
    if (event.key in moves) {
      event.preventDefault();
      point(moves[event.key]);
    }
  }

  const markView = ({ x, label, kind }) =>
    html(`span.mark.${kind}`, { style: `left:${(100 * scale.x(x)) / PLOT}%` }, label);
  const isEmpty = scale.top === scale.bottom;
  const behaviour = { pointermove, pointerdown: pointermove, pointerleave: rest, blur: rest, keydown };
  return html(`figure.chart.${tone}`, {},
    html("figcaption", {}, html("b", {}, title), readout),
    html("div.y-axis", {},
      html("span", {}, !isEmpty && quantity(scale.top, isBytes)),
      html("span", {}, quantity(scale.bottom, isBytes))),
    html("div.plot", { tabindex: 0, role: "img", "aria-label": `${title}: ${note}`, ...behaviour },
      plot(lines, scale, isStepped), marks.map(markView), cursor),
    html("div.x-axis", {}, ends.map((end) => html("span", {}, end))));
}

const isFlat = (meter) => meter.samples.every((value, i) => i % 2 === 0 || value === meter.samples[1]);

function meterChart(loop, meter, tone) {
  const points = pairs(meter.samples);
  const finding = findingOn(loop, meter);
  const lastIteration = Math.max(points.at(-1)[0], loop.iterations);
  const lastValue = points.at(-1)[1];
  let note = `${isFlat(meter) ? "flat" : "ends"} at ${quantity(lastValue, meter.bytes)}`;
  if (finding) {
    note = rate(finding);
  } else if (!meter.judged) {
    note = "not judged";
  } else if (meter.peak > lastValue) {
    note += `, peak ${quantity(meter.peak, meter.bytes)}`;
  }
  return chart({
    title: meter.meter + (meter.meter === "opencl" && !meter.bytes ? " objects" : ""),
    note,
    tone: finding ? tone : "plain",
    lines: [{ points }],
    isBytes: meter.bytes,
    lastX: lastIteration,
    stops: points.map(([iteration]) => iteration),
    nameOf: (iteration) => `iteration ${whole(iteration)}`,
    ends: ["0", counted(lastIteration, "iteration")],
  });
}

function sparkline(loop) {
  const meters = loop.meters.map(shared).filter((meter) => meter.judged && meter.samples.length);
  const worker = loop.watch?.workers.find((each) => each.grows && each.samples.length);
  const meter = worker ?? meters.find((each) => findingOn(loop, each)) ??
    meters.find((each) => !isFlat(each)) ?? meters[0];
  if (!meter) return null;
  const lines = [{ points: pairs(meter.samples) }];
  return plot(lines, scales(lines), false);
}

function jumpSparkline({ trend, facts }) {
  const kind = facts[0][0].split(" ")[0].toLowerCase(); // "Peak memory" names trend.peak.
  const lines = [{ points: pairs(trend[kind]) }];
  return plot(lines, scales(lines, report.lanes[trend.lane].runs.length), true);
}

const runName = (run) => `${shortCommits(run.commit)} (${run.day})`;

function trendCharts(trend, tone) {
  const { runs } = report.lanes[trend.lane];
  const [steady, peak, resident] = [trend.steady, trend.peak, trend.resident].map(pairs);
  if (!steady.length || runs.length < 2) return [];
  const common = {
    tone,
    isBytes: true,
    isStepped: true,
    lastX: runs.length,
    stops: [...runs.keys()].slice(steady[0][0], steady.at(-1)[0] + 1),
    nameOf: (index) => runName(runs[index]),
    ends: [runs[0].day, runs.at(-1).day],
  };
  const latest = (points) => quantity(points.at(-1)[1], true);
  return [
    chart({
      ...common,
      title: "steady, peak (dashed)",
      note: `${latest(steady)}, ${latest(peak)}`,
      lines: [{ name: "steady", points: steady }, { name: "peak", points: peak, isDashed: true }],
    }),
    resident.some(([, bytes]) => bytes > 0) &&
      chart({ ...common, title: "resident", note: latest(resident), lines: [{ points: resident }] }),
  ];
}

// One mark for each run. Height tells the verdicts apart as well as colour does.
function verdictStrip(trend, count) {
  const kinds = {
    c: ["good", "clean"], l: ["leak", "leak"], e: ["error", "error"],
    i: ["warn", "inconclusive"], "-": ["absent", "did not run"],
  };
  const { runs } = report.lanes[trend.lane];
  const [verdicts] = shared(trend.verdicts);
  const marks = [...runs.keys()].slice(-count).map((index) => {
    const [tone, words] = kinds[verdicts[index]];
    return html(`i.${tone}`, { title: `${runName(runs[index])}: ${words}` });
  });
  return html("span.strip", { role: "img", "aria-label": "The verdict of each recent run" }, marks);
}
