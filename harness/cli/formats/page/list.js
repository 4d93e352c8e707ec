// The list of groups, with its search, filters and keys.

// Rows are made a page at a time, so thousands of loops open as fast as a few.
const PAGE = 100;
const RUNS_IN_ROW = 12;
const LOOPS_NAMED = 3;
const FACTS_IN_ROW = ["First bad", "Worse since", "Fixed in", "Remark"];

const state = { words: [], category: "", matches: [], shown: 0, opened: null };

// A leak's summary tells all of its causes, and each has a row of its own.
const needsSummary = ({ entry, cause }) => !cause || !entry.loop.leaks;

function searchText(member) {
  const { entry, cause } = member;
  return [
    entry.category, entry.title, needsSummary(member) ? entry.summary : "", entry.facts.flat(),
    cause ? causeSearchText(cause) : [],
    entry.loop?.findings.flatMap((finding) => finding.targets.map(([name]) => name)) ?? [],
  ].flat().join("\n").toLowerCase();
}

function matches(member) {
  if (state.category && member.entry.category !== state.category) return false;
  return state.words.every((word) => (member.searchText ??= searchText(member)).includes(word));
}

// The group with only those of its loops that match.
const narrowed = ({ members, facts }) => ({ members: members.filter(matches), facts });
const leaderOf = (group) => group.members[0].entry;

function nameView({ identity, title }) {
  return html("span.name", {},
    html("b", {}, identity?.name || title),
    identity?.occurrence > 1 && [" ", html("span.label", {}, `#${identity.occurrence}`)],
    identity?.labels.map((label) => [" ", html("span.label", {}, label)]));
}

function namesView(members) {
  // An audit's first scenario is its simplest, and the others only add to it.
  const named = scenarioOf(members[0].entry) ? 1 : LOOPS_NAMED;
  const unnamed = members.length - named;
  return html("span.names", {},
    members.slice(0, named).map(({ entry }, i) => [i > 0 && ", ", nameView(entry)]),
    unnamed > 0 && ` and ${whole(unnamed)} more`);
}

function commitsView(members) {
  const facts = members.flatMap(({ entry }) => entry.facts);
  const shown = facts.filter(([label]) => FACTS_IN_ROW.includes(label));
  const words = new Set(shown.map(([label, value]) => `${label} ${shortCommits(value)}`));
  return words.size && html("span.summary.commits", {}, [...words].join(" · "));
}

function figuresView({ entry, cause }) {
  const { loop, trend } = entry;
  return [
    trend && verdictStrip(trend, RUNS_IN_ROW),
    html("span.spark", {}, entry.category === "Footprint jumped" ? jumpSparkline(entry) :
      loop && sparkline(loop)),
    html("span.rate", {}, cause && rate(cause)),
  ];
}

function rowView(group, isOpen) {
  const [leader] = group.members;
  const { entry, cause } = leader;
  const isPlain = entry.category === "Clean" && !entry.summary.includes(",");
  const build = () => row.children.length === 1 && row.append(detailsView(group));
  const row = html(`details.entry.${toneOf(entry)}`, { toggle: build, open: isOpen },
    html("summary", {},
      html(entry.fails ? "span.category.fails" : "span.category", {}, entry.category),
      html("span.what", {}, namesView(group.members),
        !isPlain && needsSummary(leader) && html("span.summary", {}, entry.summary),
        cause && html(cause.place ? "span.summary.brief.source" : "span.summary.brief", {},
          cause.place || cause.growth),
        cause?.holder && html("span.summary.brief", {}, withCode(cause.holder)),
        commitsView(group.members)),
      figuresView(leader)));
  if (isOpen) build();
  return row;
}

function headingOf(group) {
  const entry = leaderOf(group);
  if (entry.fails) return "Needs attention";
  return entry.category === "Clean" ? "Clean" : "Worth knowing";
}

const rows = html("div", { id: "rows" });
const audit = auditView((words) => {
  search.value = words;
  choose("");
  search.focus();
});
const tally = html("p.note", { id: "tally", role: "status" });
const more = html("button", { id: "more", click: () => showMore()?.focus() }, "Show more");

// Returns the first new row's summary.
function showMore() {
  const end = Math.min(state.matches.length, Math.max(state.shown * 2, PAGE));
  let first = null;
  for (; state.shown < end; state.shown++) {
    const group = state.matches[state.shown];
    const before = state.matches[state.shown - 1];
    if (!before || headingOf(before) !== headingOf(group)) {
      rows.append(html("h2", {}, headingOf(group)), html("div.group"));
    }
    const row = rowView(group, group === state.opened);
    rows.lastChild.append(row);
    first ??= row.firstChild;
  }
  more.hidden = end === state.matches.length;
  const nothing = audit && !audit.hidden ? "" : "Nothing matches.";
  tally.textContent = end ? `${whole(end)} of ${whole(state.matches.length)} shown` : nothing;
  return first;
}

const search = html("input", {
  type: "search",
  placeholder: "Search loops, functions, files",
  "aria-label": "Search",
  input: () => choose(state.category),
});

function filterView(category, entries) {
  const tone = category ? toneOf(entries[0]) : "plain";
  const click = () => choose(state.category === category ? "" : category);
  return html(`button.filter.${tone}`, { value: category, click },
    html("b", {}, whole(entries.length)), " ", category || "All");
}

const categories = [...new Set(report.entries.map((entry) => entry.category))];
const filters = [
  filterView("", report.entries),
  ...categories.map((each) => filterView(each, report.entries.filter((e) => e.category === each))),
];

function choose(category) {
  state.category = category;
  state.words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  // Until the reader asks for some, the table stands for an audit's scenarios that pass.
  const showsTable = Boolean(audit) && !category && !state.words.length;
  const isInTable = ({ entry }) => showsTable && !entry.fails && scenarioOf(entry);
  const found = report.groups.map(narrowed)
    .filter((group) => group.members.length && !group.members.every(isInTable));
  if (audit) audit.hidden = !showsTable;
  const failing = found.filter((group) => leaderOf(group).fails);
  state.matches = [...failing, ...found.filter((group) => !leaderOf(group).fails)];
  state.opened = showsTable ? null : found.length === 1 ? found[0] :
    failing.find((group) => !needsSummary(group.members[0]));
  state.shown = 0;
  for (const filter of filters) filter.setAttribute("aria-pressed", filter.value === category);
  rows.replaceChildren();
  showMore();
  remember();
}

// The address keeps the search and the filter, so that a link leads to the same view.
function remember() {
  const choices = Object.entries({ q: search.value, only: state.category }).filter(([, v]) => v);
  const fragment = String(new URLSearchParams(choices));
  try {
    if (fragment !== location.hash.slice(1)) history.replaceState(null, "", `#${fragment}`);
  } catch {
    // A sandboxed frame may not change its address, and the page works without.
  }
}

function recall() {
  const choices = new URLSearchParams(location.hash.slice(1));
  search.value = choices.get("q") ?? "";
  choose(categories.includes(choices.get("only")) ? choices.get("only") : "");
}

function step(distance) {
  const summaries = [...rows.querySelectorAll(".entry > summary")];
  const at = summaries.indexOf(document.activeElement.closest(".entry")?.firstChild);
  const next = summaries[Math.max(0, at + distance)] ?? (more.hidden ? null : showMore());
  next?.focus();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const actions = event.target === search ?
    { Enter: () => step(1), ArrowDown: () => step(1) } :
    { "/": () => search.focus(), j: () => step(1), k: () => step(-1) };
  if (event.key in actions) {
    event.preventDefault();
    actions[event.key]();
  }
}

function switchTheme() {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark;
  root.dataset.theme = isDark ? "light" : "dark";
}

// Lanes that ran at one commit are named together.
function scopeOfLanes() {
  const byRun = new Map();
  for (const { name, runs } of report.lanes) {
    const run = runName(runs.at(-1));
    byRun.set(run, [...(byRun.get(run) ?? []), name].filter(Boolean));
  }
  return [...byRun].map(([run, names]) => ` · ${names.join(", ")} at ${run}`);
}

const key = (name) => html("kbd", {}, name);

document.getElementById("scope").append(...scopeOfLanes());
document.querySelector("header").append(
  html("button", { id: "theme", click: switchTheme, "aria-label": "Switch between light and dark" }));
document.getElementById("fallback").replaceWith(
  html("nav", {}, html("div.filters", { role: "group", "aria-label": "Filter" }, filters), search),
  rows,
  audit || "",
  html("div.end", {}, more, tally,
    html("p.note.keys", {}, key("/"), " search ", key("j"), key("k"), " move ", key("Enter"),
      " open ", key("←"), key("→"), " read a chart")));
addEventListener("keydown", onKey);
addEventListener("hashchange", recall);
recall();
