// Charts. A plot stretches to its box, and its labels are plain text around it, so that they stay
// readable at any width.

const PLOT = 1000;

// The y axis takes in 0, unless it is given a `floor` to start from.
function scales(lines, lastX, floor = 0) {
  const points = lines.flatMap((line) => line.points);
  const least = (axis) => points.reduce((a, point) => Math.min(a, point[axis]), floor);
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
    const floor = line.above ? pathOf([...line.above].reverse(), scale).replace(/^M/, "L") :
      `V${scale.y(Math.max(0, scale.bottom))}H${scale.x(line.points[0][0])}`;
    return svg("g", { class: line.tone ?? "" },
      !line.isDashed && svg("path", { class: line.above ? "area band" : "area", d: `${path}${floor}Z` }),
      svg("path", { class: line.isDashed ? "line dashed" : "line", d: path }));
  });
  const box = { viewBox: `0 0 ${PLOT} ${PLOT}`, preserveAspectRatio: "none", "aria-hidden": true };
  return svg("svg", box, shapes);
}

function valueAt(points, x) {
  return (points.findLast((point) => point[0] <= x) ?? points[0])[1];
}

// `stops` are the places on the x axis that the pointer and the arrow keys can read out. `marks`
// are labelled places on it.
function chart({ title, note, about, tone, lines, isBytes, stops, nameOf, ends, lastX, floor, isStepped, marks = [] }) {
  const scale = scales(lines, lastX, floor);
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
    html(`span.mark.${kind}${scale.x(x) > 0.75 * PLOT ? ".late" : ""}`,
      { style: `left:${(100 * scale.x(x)) / PLOT}%` }, html("span", {}, label));
  const isEmpty = scale.top === scale.bottom;
  const behaviour = { pointermove, pointerdown: pointermove, pointerleave: rest, blur: rest, keydown };
  return html(`figure.chart.${tone}`, {},
    html("figcaption", {}, html("b", {}, title), readout),
    html("div.y-axis", {},
      html("span", {}, !isEmpty && quantity(scale.top, isBytes)),
      html("span", {}, quantity(scale.bottom, isBytes))),
    html("div.plot", { tabindex: 0, role: "img", "aria-label": `${title}: ${note}`, ...behaviour },
      plot(lines, scale, isStepped), marks.map(markView), cursor),
    html("div.x-axis", {}, ends.map((end) => html("span", {}, end))),
    about && html("p.about", {}, about));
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
      title: "held at the end, and peak (dashed)",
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
