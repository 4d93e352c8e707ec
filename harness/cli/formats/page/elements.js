// The report's data, and what the other parts build with. Text from the data only ever becomes a
// text node or an attribute's value.

const report = JSON.parse(document.getElementById("data").textContent);
const shared = (index) => report.shared[index];

// A row shows a group: a cause with the loops that it is in, or one entry that has no cause.
for (const member of report.groups.flatMap((group) => group.members)) {
  member.entry = report.entries[member.entry];
}

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      node.addEventListener(name, value);
    } else if (value !== false) {
      node.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

// `selector` is a tag with its classes, such as "p.note". Children that are falsy are left out.
function html(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, attributes, children);
}

function folded(label, build) {
  const toggle = () => node.children.length === 1 && fill(node, {}, [build()]);
  const node = html("details.fold", { toggle }, html("summary", {}, label));
  return node;
}

// A holder's text has names between backticks.
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const whole = (number) => Math.round(number).toLocaleString("en-US");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function quantity(value, isBytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let power = 0;
  while (isBytes && power + 1 < units.length && Math.abs(value) >= (power ? 1024 : 10000)) {
    value /= 1024;
    power++;
  }
  const digits = Math.abs(value) >= 100 ? whole(value) : String(Number(value.toPrecision(3)));
  return isBytes ? `${digits} ${units[power]}` : digits;
}

const rate = (finding) => `+${quantity(finding.rate, finding.bytes)}/iter`;

// A whole hash is long to read, and its first ten digits name the same commit.
const shortCommits = (text) => text.replace(/\b([0-9a-f]{10})[0-9a-f]{30}(?:[0-9a-f]{24})?\b/g, "$1");

// Colour follows the consequence: what fails the report is never in a quiet tone.
function toneOf(entry) {
  if (entry.category === "Error") return "error";
  if (entry.fails) return entry.category === "Inconclusive" ? "warn" : "leak";
  if (["Clean", "Fixed", "Lower peak"].includes(entry.category)) return "good";
  return ["Known", "Expected", "Clean with remarks"].includes(entry.category) ? "quiet" : "warn";
}

function findingOn(loop, meter) {
  return loop.findings.find((each) => each.meter === meter.meter && each.bytes === meter.bytes);
}

function pairs(flat) {
  return Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i], flat[2 * i + 1]]);
}
