// An audit's table: a row for each class, and in it a cell for each scenario.

// The parts of a name such as "audit/zoo.Adam/defaults", or null.
const scenarioOf = (entry) => entry.identity?.name.match(/^audit\/([^/]+)\/(.+)$/s)?.slice(1);

const SCENARIOS_NAMED = 3;

function classRow(name, entries, show) {
  const count = (entry) => scenarioOf(entry)[1].replace("defaults", "").split(",").filter(Boolean).length;
  entries.sort((a, b) => count(a) - count(b));
  const notClean = entries.filter((entry) => entry.category !== "Clean");
  const worst = notClean.find((entry) => entry.fails) ?? notClean[0] ?? entries[0];
  const alike = notClean.filter((entry) => entry.category === worst.category);
  const cell = (entry) => html(`i.${toneOf(entry)}`,
    { title: `${scenarioOf(entry)[1]}: ${entry.category}`, click: () => show(entry.identity.name) });
  const named = alike.slice(0, SCENARIOS_NAMED).map((entry) => scenarioOf(entry)[1]).join("; ");
  const more = alike.length - SCENARIOS_NAMED;
  const looped = entries.filter((entry) => entry.loop);
  const view = html(`tr.${toneOf(worst)}`, {},
    html("td", {}, html(worst.fails ? "span.category.fails" : "span.category", {}, worst.category)),
    html("th", { scope: "row" },
      html("button", { click: () => show(`audit/${name}/`), title: name }, name.split(".").at(-1))),
    html("td.count", {}, whole(looped.length)),
    html("td", {},
      html("span.cells", {}, looped.map(cell)),
      alike.length && html("span.summary", {},
        worst.loop ? named + (more > 0 ? ` and ${whole(more)} more` : "") : worst.summary)));
  return { view, rank: worst.fails ? 0 : notClean.length ? 1 : 2, name };
}

// `show` lists the loops whose names have its argument in them.
function auditView(show) {
  const classes = new Map();
  for (const entry of report.entries.filter(scenarioOf)) {
    const [name] = scenarioOf(entry);
    (classes.get(name) ?? classes.set(name, []).get(name)).push(entry);
  }
  const rows = [...classes].map(([name, entries]) => classRow(name, entries, show));
  rows.sort((a, b) => a.rank - b.rank || a.name.localeCompare(b.name));
  const heading = (words) => html("th", { scope: "col" }, words);
  return rows.length > 0 && html("section", { id: "audit" },
    html("h2", {}, `${whole(rows.length)} audited ${rows.length === 1 ? "class" : "classes"}`),
    html("div.group", {}, html("table", {},
      html("thead", {}, html("tr", {}, ["Verdict", "Class", "Loops", "Scenarios"].map(heading))),
      html("tbody", {}, rows.map((row) => row.view)))));
}
