"""Words the table and its totals."""

import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from judge import FAULTS, Judgement
from rows import Case

COLUMNS = {"case": 36, "tool": 11, "truth": 18, "verdict": 32, "LEAK": 4, "line": 6}
COLUMNS |= {"CPU time": 8, "CPU": 7, "pause": 7, "peak": 6, "status": 0}

TOTALS = {"": 20, "tool": 11, "leaks caught": 12, "line first": 10, "or inside": 9}
TOTALS |= {"healthy": 7, "false alarms": 12, "LEAK printed": 12, "no verdict": 10}
TOTALS |= {"CPU time": 17, "CPU": 15, "pause": 17, "peak": 0}

UNITS = ("x", " s", "x")


@dataclass
class Line:
    case: Case
    tool: str
    # "right", "known", "WORSE", "FIXED" or "ERROR"; nothing for a peer.
    status: str
    note: str = ""
    found: Judgement = field(default_factory=lambda: Judgement({}))
    cpu_seconds: float = 0
    # leakloop's against the plain run: the ratio of CPU time, the longest pause, that of the peak.
    costs: tuple[float, ...] = ()

    @property
    def fails(self) -> bool:
        return self.status.isupper()


def aligned(columns: Mapping[str, int], cells: Iterable[object]) -> str:
    pairs = zip(columns.values(), cells, strict=True)
    return "  ".join(f"{cell!s:<{width}}" for width, cell in pairs).rstrip()


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())


def faults_in_words(faults: Mapping[str, int]) -> str:
    return counted({name: faults[name] for name in FAULTS if name in faults})


def line_in_words(line: Line) -> str:
    case, found = line.case, line.found
    truth = f"leaks {case.grows:,} B" if case.grows else "healthy"
    verdict = found.verdicts.get("", "")
    if case.kind in ("suite", "audit"):
        truth = f"{len(case.truth)} of {len(found.verdicts)} leak"
        verdict = counted(Counter(found.verdicts.values()))
    printed = ("yes" if found.printed_leak else "no") if line.tool == "leakloop" else ""
    seconds = f"{line.cpu_seconds:.2f} s" if line.cpu_seconds else ""
    costs = [f"{cost:.2f}{unit}" for cost, unit in zip(line.costs, UNITS, strict=False)]
    costs = [seconds, *(costs or [""] * len(UNITS))]
    status = ": ".join(filter(None, (line.status, line.note)))
    cells = (case.name, line.tool, truth, verdict, printed, found.line, *costs, status)
    return aligned(COLUMNS, cells)


def spread(values: Sequence[float], unit: str) -> str:
    return f"{statistics.median(values):.2f}{unit}, {max(values):.2f}{unit}" if values else ""


def total_of(lines: list[Line]) -> list[object]:
    verdicts = [
        (name in line.case.truth, verdict)
        for line in lines
        for name, verdict in line.found.verdicts.items()
    ]
    leaking = [verdict for leaks, verdict in verdicts if leaks]
    healthy = [verdict for leaks, verdict in verdicts if not leaks]
    places = Counter(line.found.line for line in lines)
    printed = sum(line.found.printed_leak and not line.case.truth for line in lines)
    costs = zip(*(line.costs for line in lines if line.costs), strict=True)
    spreads = [spread(each, unit) for each, unit in zip(costs, UNITS, strict=False)]
    return [
        f"{leaking.count('leak')} of {len(leaking)}",
        *((places["first"], places["inside"]) if any(places) else ("", "")),
        len(healthy),
        healthy.count("leak"),
        printed if lines[0].tool == "leakloop" else "",
        sum(verdict not in ("clean", "leak") for _, verdict in verdicts),
        spread([line.cpu_seconds for line in lines if line.cpu_seconds], " s"),
        *(spreads or [""] * len(UNITS)),
    ]


def totals_in_words(lines: list[Line]) -> str:
    parts: dict[tuple[str, str], list[Line]] = {}
    for line in lines:
        case = line.case
        part = case.group + (f", {case.name.rpartition('/')[2]}" if case.kind == "suite" else "")
        # Native leaks stand apart, so that the peers are compared on the same ones.
        part += ", native" if case.build and case.group == "leaks" else ""
        parts.setdefault((part, line.tool), []).append(line)
    rows = [aligned(TOTALS, (*key, *total_of(part))) for key, part in parts.items()]
    statuses = counted(Counter(line.status for line in lines if line.status))
    heading = "Totals. Suites count tests, and audits classes; a cost is the median and the worst."
    return "\n".join([heading, aligned(TOTALS, TOTALS), *rows, "", statuses]).rstrip()
