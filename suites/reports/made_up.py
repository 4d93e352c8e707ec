"""Results as the library writes them, for cases that would be slow or hard to bring about."""

import itertools
import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

FIRST_NIGHT_US = 1_740_787_200_000_000  # 2025-03-01
_serial = itertools.count(1)


def frame(function: str, file: str = "/ci/src/model.c", line: int = 41, own: bool = True) -> Json:
    module = "/ci/build/tests" if own else "/lib/libc.so.6"
    place = {"function": function, "file": file, "line": line}
    return place | {"own": own, "module": module, "offset": "0x11a4"}


def site(rate: float, *stack: Json | str, **fields: Any) -> Json:
    frames = [frame(each) if isinstance(each, str) else each for each in stack]
    return {"per_iteration": rate, "blocks_per_iteration": 1.0, "stack": frames} | fields


def finding(*sites: Json, meter: str = "heap", unit: str = "bytes", **fields: Any) -> Json:
    return {
        "meter": meter,
        "unit": unit,
        "reason": "steady",
        "per_iteration": sum(each["per_iteration"] for each in sites),
        "blocks_per_iteration": float(len(sites)),
        "targets": [],
        "sites": list(sites),
    } | fields


def line(file: str, number: int, source: str, function: str = "step") -> Json:
    return frame(function, file, number) | {"source": source, "module": "python", "offset": "0x0"}


def cause(rate: float = 35200.0, **fields: Any) -> Json:
    """A running total that keeps its graph. A field that is None is left out."""
    holder = {"text": "`total` holds an autograd graph", "hint": "add loss.item()", "path": []}
    whole = {
        "meter": "heap",
        "unit": "bytes",
        "per_iteration": rate,
        "blocks_per_iteration": 61.0,
        "share": 0.98,
        "sites": 2,
        "pace": "memory runs out in 3 hours at this pace",
        "key": "held total",
        "at": line("/ci/train.py", 18, "total = total + loss"),
        "origin": line("/ci/train.py", 16, "loss = model(x).sum()"),
        "inside": frame("at::native::addmm", "", 0, own=False),
        "callers": [line("/ci/main.py", 7, "step()", "epoch")],
        "holder": holder | {"kind": "held", "weak": False},
    } | fields
    return {key: value for key, value in whole.items() if value is not None}


def finding_of(*causes: Json) -> Json:
    """Two sites for each cause, which both repeat its holder."""
    native = frame("c10::alloc_cpu", "", 0, own=False)
    sites = []
    for i, each in enumerate(causes):
        for name in f"forward{i}", f"backward{i}":
            rate = each["per_iteration"] / 2
            sites.append(site(rate, native, name, cause=i, holder=each.get("holder")))
    return finding(*sites)


def meter(name: str, samples: list[list[int]], unit: str = "bytes", peak: int = 0) -> Json:
    levels = {"final": samples[-1][1], "peak": max(peak, *(value for _, value in samples))}
    identity = {"meter": name, "unit": unit, "judged": name != "rss", "cap": 1 << 30}
    return identity | levels | {"samples": samples}


def meters(length: int, steady: int, peak: int, resident: int) -> list[Json]:
    none = [[1, 0], [length, 0]]
    return [
        meter("heap", [[1, steady], [length, steady]], peak=peak),
        meter("mmap", none),
        meter("fds", none, "objects"),
        meter("threads", none, "objects"),
        meter("rss", [[i, resident] for i in (0, 1, 2, 4, 8, 16, 32, 64, length)]),
    ]


def clean(
    name: str, steady: int = 0, peak: int = 0, resident: int = 2 << 20, **fields: Any
) -> Json:
    unused = ["opencl", "cuda", "jemalloc:allocated", "jemalloc:active", "jemalloc:resident"]
    return {
        "format": 1,
        "run": "made-up",
        "name": name,
        "labels": {},
        "verdict": "clean",
        "reason": "flat",
        "expect_leak": False,
        "message": f"{name}: clean after 128 iterations",
        "iterations": 128,
        "warmup": 0,
        "horizon": 100,
        "pid": 1,
        "started_us": FIRST_NIGHT_US + next(_serial),
        "seconds": 0.25,
        "findings": [],
        "suppressed": [],
        "meters": meters(128, steady, peak, resident),
        "not_measured": [
            {"meter": each, "unit": "bytes", "why": "the program does not use it"}
            for each in unused
        ],
    } | fields


def leak(name: str, *findings: Json, **fields: Any) -> Json:
    findings = findings or (finding(site(240, "sgd_step", "main")),)
    measured = {each["meter"]: each for each in meters(1024, 0, 0, 2 << 20)}
    for each in findings:
        samples = [[i, round(i * each["per_iteration"])] for i in range(1, 1025, 8)]
        measured[each["meter"]] = meter(each["meter"], samples, each["unit"])
    verdict = {"verdict": "leak", "reason": "steady", "message": f"{name}: leak"}
    evidence = {"iterations": 1024, "findings": list(findings), "meters": list(measured.values())}
    return clean(name) | verdict | evidence | fields


def caused(name: str, *causes: Json, **fields: Any) -> Json:
    causes = causes or (cause(),)
    return leak(name, finding_of(*causes), causes=list(causes)) | fields


def inconclusive(name: str, **fields: Any) -> Json:
    message = f"{name}: inconclusive\n    heap is still growing, but not steadily"
    return clean(name, verdict="inconclusive", reason="unsettled", message=message) | fields


def error(name: str, **fields: Any) -> Json:
    message = f"{name}: error\n    the loop never ended"
    return clean(name, verdict="error", reason="unfinished", message=message, meters=[]) | fields


def outcome(exit_status: int = 0, command: str = "./tests", **fields: Any) -> Json:
    ending = {"exit_status": exit_status, "verdict": "clean", "message": ""}
    return {"format": 1, "run": "made-up", "command": command.split()} | ending | fields


def write(folder: Path, *files: Json) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for each in files:
        suffix = "outcome" if "command" in each else "json"
        (folder / f"{next(_serial):06}.{suffix}").write_text(json.dumps(each))
    return folder
