// A cause, and the sites and stacks that are folded under it.

const OWN_FRAMES_OPEN = 6;

function placeOf(frame) {
  if (frame.file) return `${frame.file}:${frame.line}`;
  return frame.module ? `${frame.module.split("/").at(-1)}+${frame.offset}` : "";
}

function frameList(frames) {
  return html("ol.stack", {}, frames.map((frame) =>
    html(frame.own ? "li.own" : "li", {},
      html("span.function", {}, frame.name || "?"), " ", html("span.place", {}, placeOf(frame)))));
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

function sitesView({ sites }) {
  const total = sites.reduce((sum, each) => sum + each.rate, 0);
  const percent = (site) => (total > 0 ? Math.round((100 * site.rate) / total) : 0);
  const view = (site) => html("div.site", {},
    html("p.share", {},
      sites.length > 1 && html("span.bar", {}, html("i", { style: `width:${percent(site)}%` })),
      site.words),
    stackView(site));
  return sites.length && html("div.sites", {},
    folded(counted(sites.length, "site"), () => sites.map(view)));
}

function holderView({ holder, hint, steps }) {
  const [root, ...links] = holder.split(" -> ");
  return (holder || hint) && html("div.holder", {},
    holder && html("p", {}, html("b", {}, "Holder"), " ", withCode(root),
      links.map((link) => html("span.link", {}, withCode(link)))),
    hint && html("p.hint", {}, html("b", {}, "Fix"), " ", withCode(hint)),
    steps.length > links.length + 1 && folded(`Path, ${counted(steps.length, "step")}`, () =>
      html("ol.steps", {}, steps.map((step) => html("li", {}, withCode(step))))));
}

// The callers and the sites are one loop's, so a cause that stands for several leaves them out.
function causeView(cause, isOfOneLoop) {
  const trail = [cause.origin, cause.inside, isOfOneLoop && cause.callers, ...cause.notes];
  return html("section.cause", {},
    cause.place && html("h3.source", {}, cause.place),
    html("p.growth", {}, cause.growth),
    holderView(cause),
    trail.map((words) => words && html("p.trail", {}, words)),
    isOfOneLoop && sitesView(cause));
}

function causeSearchText(cause) {
  const frames = cause.sites.flatMap((site) => site.stack.map(shared));
  return [
    cause.place, cause.growth, cause.holder, cause.origin, cause.inside, cause.callers, cause.notes,
    frames.map((frame) => `${frame.name} ${placeOf(frame)}`),
  ].flat();
}
