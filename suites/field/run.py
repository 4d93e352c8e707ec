"""Measures leakloop on real code. See docs/contributing/field.md."""

import argparse
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import table
import tools
from install import Installed, RowError, install
from judge import FAULTS, growth_of, judge, judge_audit, longest_pause, status_of
from rows import HOME, ROOT, Case, read_cases


def working(run: tools.Run) -> tools.Run:
    if run.status != 0 or not run.ticks:
        where = run.folder.relative_to(ROOT)
        raise RowError(f"fails without leakloop, with status {run.status}; see {where}")
    return run


def truth_line(case: Case, installed: Installed, folder: Path) -> table.Line:
    run = working(tools.run("truth", case, installed, folder / "truth", case.steps))
    found, rates = judge("truth", case, run, run), growth_of(case, run)
    shown = (
        name for name in rates if not name or name in case.truth or found.verdicts[name] == "leak"
    )
    note = ", ".join(f"{name} {rates[name]:,} B a step".strip() for name in shown)
    return table.Line(case, "truth", "ERROR" if found.faults else "right", note, found)


def peer_line(tool: str, case: Case, installed: Installed, folder: Path) -> table.Line:
    plain = working(tools.run("plain", case, installed, folder / f"{tool}-plain", 1))
    run = tools.run(tool, case, installed, folder / tool, case.steps)
    found = judge(tool, case, run, plain)
    return table.Line(case, tool, "", table.faults_in_words(found.faults), found, run.cpu_seconds)


def leakloop_line(case: Case, installed: Installed, folder: Path) -> table.Line:
    run = tools.run("leakloop", case, installed, folder / "leakloop", case.steps)
    # leakloop decides how long a loop is, and the plain run takes as many steps.
    steps = max(1, len(run.ticks.get("", []))) if case.kind == "loop" else case.steps
    is_audit = case.kind == "audit"
    plain = working(
        tools.run("truth" if is_audit else "plain", case, installed, folder / "plain", steps)
    )

    found = judge_audit(case, run, plain) if is_audit else judge("leakloop", case, run, plain)
    is_lucky = case.sometimes and not found.faults
    status = "known" if is_lucky else status_of(found.faults, case.wrong)
    if status == "right" and case.name.endswith("/healthy"):
        shutil.copytree(run.folder / "results", HOME / "results", dirs_exist_ok=True)
    faults = table.faults_in_words(found.faults)
    note = {
        "right": "",
        "known": f"{faults or 'right this time'}. {case.why}",
        "WORSE": f"{faults}; see {run.folder.relative_to(ROOT)}",
        "FIXED": "it is right now, so remove `wrong` and `why` from its row",
    }[status]
    cpu, peak = run.cpu_seconds / plain.cpu_seconds, run.peak_bytes / plain.peak_bytes
    costs = () if is_audit else (cpu, longest_pause(run, plain), peak)
    return table.Line(case, "leakloop", status, note, found, run.cpu_seconds, costs)


def measure(job: tuple[str, Case]) -> table.Line:
    tool, case = job
    try:
        installed, folder = install(case), HOME / "runs" / case.name
        if tool in tools.PEERS:
            return peer_line(tool, case, installed, folder)
        return (truth_line if tool == "truth" else leakloop_line)(case, installed, folder)
    except RowError as error:
        return table.Line(case, tool, "ERROR", str(error))


def parse_request() -> tuple[list[tuple[str, Case]], int]:
    parser = argparse.ArgumentParser("ci/field", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="GROUP[/ROW[/CASE]]", help="all by default")
    parser.add_argument("--tool", action="append", choices=tools.TOOLS, help="may be repeated")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N")
    parser.add_argument("--list", action="store_true", help="name the cases, and their marks")
    request = parser.parse_args()
    try:
        cases = read_cases()
    except ValueError as error:
        parser.error(str(error))
    for case in cases:
        if unknown := case.wrong.keys() - FAULTS:
            parser.error(f"{case.name}: {min(unknown)!r} is none of {', '.join(FAULTS)}")
    for selection in request.rows:
        if not any(case.is_in(selection) for case in cases):
            parser.error(f"there is no {selection!r}; --list names the cases")
    cases = [case for case in cases if any(map(case.is_in, request.rows or [case.name]))]
    if request.list:
        for case in cases:
            print(f"{case.name:36}  {table.faults_in_words(case.wrong)}".rstrip())
        parser.exit()
    chosen = dict.fromkeys(request.tool or ["leakloop"])
    jobs = [(tool, case) for case in cases for tool in chosen if tools.can_run(tool, case)]
    if not jobs:
        parser.error(f"{' and '.join(chosen)} can run none of these cases")
    if request.jobs < 1:
        parser.error("--jobs must be 1 or more")
    return jobs, request.jobs


def main() -> int:
    jobs, at_once = parse_request()
    # For the nightly: the results of what is healthy and right, and a line for each failure.
    results, failures = HOME / "results", HOME / "failures"
    shutil.rmtree(results, ignore_errors=True)
    results.mkdir(parents=True)
    lines = []
    print(table.aligned(table.COLUMNS, table.COLUMNS), flush=True)
    with ThreadPoolExecutor(at_once) as pool, failures.open("w", buffering=1) as failed:
        for line in pool.map(measure, jobs):
            lines.append(line)
            print(table.line_in_words(line), flush=True)
            if line.fails:
                print(line.case.name, f"{line.status}: {line.note}", file=failed)
    print(f"\n{table.totals_in_words(lines)}")
    return 2 if any(line.status == "ERROR" for line in lines) else any(line.fails for line in lines)


if __name__ == "__main__":
    sys.exit(main())
