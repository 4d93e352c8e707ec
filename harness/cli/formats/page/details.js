// What an entry shows when it is opened.

const SITES_OPEN = 1;
const OWN_FRAMES_OPEN = 6;
const RUNS_IN_STRIP = 60;

function placeOf(frame) {
  if (frame.file) return `${frame.file}:${frame.line}`;
  return frame.module ? `${frame.module.split("/").at(-1)}+${frame.offset}` : "";
}

function frameList(frames) {
  return html("ol.stack", {}, frames.map((frame) =>
    html(frame.own ? "li.own" : "li", {},
      html("span.function", {}, frame.name || "?"), " ", html("span.place", {}, placeOf(frame)))));
}

function folded(label, build) {
  const toggle = () => node.children.length === 1 && fill(node, {}, [build()]);
  const node = html("details.fold", { toggle }, html("summary", {}, label));
  return node;
}

function stackView(site) {
  const frames = site.stack.map(shared);
  const own = frames.filter((frame) => frame.own);
  const shown = (own.length ? own : frames).slice(0, OWN_FRAMES_OPEN);
  return [
    frameList(shown),
    shown.length < frames.length &&
      folded(`Whole stack, ${counted(frames.length, "frame")}`, () => frameList(frames)),
  ];
}

function holderView({ text, hint, steps }, earlier) {
  const isNewHint = hint && !earlier.some((site) => site.holder.hint === hint);
  const [root, ...links] = text.split(" -> ");
  return text && html("div.holder", {},
    html("p", {}, html("b", {}, "Holder"), " ", withCode(root),
      links.map((link) => html("span.link", {}, withCode(link)))),
    isNewHint && html("p.hint", {}, html("b", {}, "Hint"), " ", withCode(hint)),
    steps.length > links.length + 1 && folded(`Path, ${counted(steps.length, "step")}`, () =>
      html("ol.steps", {}, steps.map((step) => html("li", {}, withCode(step))))));
}

function siteView(site, finding) {
  const total = finding.sites.reduce((sum, each) => sum + each.rate, 0);
  const percent = total > 0 ? Math.round((100 * site.rate) / total) : 0;
  return html("div.site", {},
    finding.sites.length > 1 && html("p.share", {},
      html("span.bar", {}, html("i", { style: `width:${percent}%` })), site.words),
    holderView(site.holder, finding.sites.slice(0, finding.sites.indexOf(site))),
    stackView(site));
}

function findingView(finding) {
  const view = (sites) => sites.map((site) => siteView(site, finding));
  const rest = finding.sites.slice(SITES_OPEN);
  return html("section.finding", {},
    html("h3", {}, finding.words),
    view(finding.sites.slice(0, SITES_OPEN)),
    rest.length && folded(counted(rest.length, "more site"), () => view(rest)),
    finding.targets.length && html("ol.stack", {}, finding.targets.map(([name, count]) =>
      html("li.own", {}, html("span.function", {}, name), " ",
        html("span.place", {}, `${whole(count)} left behind`)))),
    finding.holderNote && html("p.note", {}, `Holders: ${finding.holderNote}`));
}

function factsView(facts) {
  return facts.length && html("dl.facts", {}, facts.map(([label, value]) =>
    html("div", {}, html("dt", {}, label), html("dd", { title: value }, shortCommits(value)))));
}

function metersView(entry) {
  const { loop } = entry;
  const meters = loop.meters.map(shared).filter((meter) => meter.samples.length);
  const leaking = meters.filter((meter) => findingOn(loop, meter));
  const view = (list) => list.map((meter) => meterChart(loop, meter, toneOf(entry)));
  const others = meters.filter((meter) => !leaking.includes(meter));
  return {
    leaking: view(leaking),
    others: others.length && html("div.charts.small", {}, view(others)),
  };
}

function historyView(entry) {
  const runs = report.lanes[entry.trend.lane].runs.length;
  const tone = entry.standing === "Footprint jumped" ? "warn" : "plain";
  return html("section.history", {},
    html("h3", {}, `History of ${counted(runs, "run")}`),
    html("p.verdicts", {}, verdictStrip(entry.trend, RUNS_IN_STRIP),
      html("span.note", {}, `verdicts of the last ${Math.min(runs, RUNS_IN_STRIP)}; tall is a failure`)),
    html("div.charts", {}, trendCharts(entry.trend, tone)));
}

function footnotes(loop) {
  const notMeasured = shared(loop.notMeasured);
  const reasons = [...new Set(notMeasured.map((each) => `${each.meter}: ${each.words}`))];
  const extent = [
    counted(loop.iterations, "iteration"),
    loop.quick ? "quick: it catches only growth in every iteration" : loop.horizon && `horizon ${whole(loop.horizon)}`,
    loop.seconds && `${quantity(loop.seconds, false)} s`,
    loop.reason && `reason: ${loop.reason}`,
  ];
  return html("footer", {},
    shared(loop.suppressed).map((each) => html("p.note", {},
      `Suppressed on ${each.meter}: ${rate(each)}, by leak:${each.words}`)),
    html("p.note", {}, extent.filter(Boolean).join(" · ")),
    reasons.length && folded(`${counted(reasons.length, "meter")} not measured`, () =>
      reasons.map((reason) => html("p.note", {}, reason))));
}

function detailsView(entry) {
  const { loop } = entry;
  const meters = loop ? metersView(entry) : {};
  const hasFindings = loop?.findings.length > 0;
  return html("div.body", {},
    loop?.cause.includes("\n") && html("p.cause", {}, loop.cause),
    factsView(entry.facts),
    hasFindings && html("div.evidence", {},
      html("div", {}, loop.findings.map(findingView)),
      html("div.meters", {}, html("div.leaking", {}, meters.leaking), meters.others)),
    entry.trend && historyView(entry),
    !hasFindings && meters.others && html("section", {}, html("h3", {}, "Meters"), meters.others),
    loop && footnotes(loop));
}
