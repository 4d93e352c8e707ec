// What a row shows when it is opened.

const RUNS_IN_STRIP = 60;
const LOOPS_AT_ONCE = 50;

const isCommand = ([label]) => label.startsWith("To ");

function factView(fact) {
  const [label, value, loops] = fact;
  return isCommand(fact)
    ? html("div.command", {}, html("dt", {}, label), html("dd", {}, html("code", {}, value)))
    : html("div", {}, html("dt", {}, label),
      html("dd", { title: value }, shortCommits(value), loops && `, in ${loops}`));
}

const factsView = (facts) => facts.length && html("dl.facts", {}, facts.map(factView));

function targetsView({ findings }) {
  const targets = findings.flatMap((finding) => finding.targets);
  return targets.length && folded("All that is left behind", () =>
    html("ol.stack", {}, targets.map(([name, count]) =>
      html("li.own", {}, html("span.function", {}, name), " ",
        html("span.place", {}, `${whole(count)} left behind`)))));
}

function historyView(entry) {
  const runs = report.lanes[entry.trend.lane].runs.length;
  const tone = entry.category === "Footprint jumped" ? "warn" : "plain";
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

// `lead` goes beside the charts of a loop that has a cause.
function loopView({ entry, cause }, lead, facts = entry.facts) {
  const { loop } = entry;
  const meters = loop ? metersView(entry) : {};
  return html("div.body", {},
    loop?.watch && timelineView(entry),
    cause && html("div.evidence", {},
      html("div", {}, lead, targetsView(loop), factsView(facts)),
      html("div.meters", {}, html("div.leaking", {}, meters.leaking), meters.others)),
    !cause && factsView(facts),
    entry.trend && historyView(entry),
    !cause && meters.others && html("section", {}, html("h3", {}, "Meters"), meters.others),
    loop && footnotes(loop));
}

// Says of the cause only what may differ from the first loop's.
function memberView(member, first) {
  const { entry, cause } = member;
  const differing = ["holder", "origin", "inside"].filter((key) => cause[key] !== first[key]);
  const lead = () => [
    html("p.growth", {}, cause.growth),
    [...differing, "callers"].map((key) => cause[key] && html("p.trail", {}, cause[key])),
    sitesView(cause),
  ];
  const facts = entry.facts.filter((fact) => !isCommand(fact)); // Those stand above, for all.
  const toggle = () => row.children.length === 1 && row.append(loopView(member, lead(), facts));
  const row = html("details.member", { toggle },
    html("summary", {}, html("span.what", {}, nameView(entry)), figuresView(member)));
  return row;
}

function membersView(members, first) {
  const rest = members.slice(LOOPS_AT_ONCE);
  return [
    members.slice(0, LOOPS_AT_ONCE).map((member) => memberView(member, first)),
    rest.length && folded(counted(rest.length, "more loop"), () => membersView(rest, first)),
  ];
}

function detailsView({ members, facts }) {
  const [{ cause }] = members;
  if (members.length === 1) return loopView(members[0], cause && causeView(cause, true));
  return html("div.body", {},
    causeView(cause, false),
    factsView(facts),
    html("section", {}, html("h3", {}, `In ${counted(members.length, "loop")}`),
      membersView(members, cause)));
}
