"""Proves an install of leakloop on a GPU: runs loops of known truth, and prints what came of each.

Exits 0 if all were right, 1 if one was wrong, and 2 if there is no GPU or a group could not run.
"""

import argparse
import contextlib
import ctypes
import fnmatch
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scenarios import COSTS, jobs

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures/gpu"
GROUPS = ("cudart", "pytorch", "training", "pytest", "audit", "jax", "cupy", "opencl")
MODULES = {
    "pytorch": "torch",
    "training": "torch",
    "pytest": "torch, pytest",
    "audit": "torch",
    "jax": "jax",
    "cupy": "cupy",
}
RATE_TOLERANCE = 0.05


def fail(message):
    print(f"ci/gpu: {message}", file=sys.stderr)
    sys.exit(2)


def find_command(install, scratch):
    if zipfile.is_zipfile(install):
        with zipfile.ZipFile(install) as wheel:
            wheel.extractall(scratch / "wheel")
        install = scratch / "wheel/leakloop/_native"
        with contextlib.suppress(OSError):
            (install / "leakloop").chmod(0o755)
    for command in (install, install / "bin/leakloop", install / "leakloop"):
        if command.is_file() and os.access(command, os.X_OK):
            return command
    fail(f"{install} is neither the leakloop command, nor a prefix or a wheel that has it")


def name_of_gpu():
    with contextlib.suppress(OSError):
        driver, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(200)
        version = ctypes.c_int()
        if driver.cuInit(0) == 0 and driver.cuDeviceGetName(name, len(name), 0) == 0:
            driver.cuDriverGetVersion(ctypes.byref(version))
            return (
                f"{name.value.decode()}, CUDA {version.value // 1000}.{version.value // 10 % 100}"
            )
    fail("there is no NVIDIA GPU here, or no driver for it, so nothing was proven")


class Proof:
    def __init__(self, options, scratch):
        self.options, self.scratch = options, scratch
        self.command = find_command(options.install, scratch)
        self.programs = {"shared": options.stand_in}
        self.variables = os.environ | {"DEVICE": "cpu" if options.cpu else "cuda"}
        self.variables["PYTHONDONTWRITEBYTECODE"] = "1"
        if options.stand_in:
            self.variables["PYTHONPATH"] = str(FIXTURES / "stand_in/site-packages")

    def attempt(self, *command):
        """Returns the last line that it printed if it fails, or else None."""
        try:
            done = subprocess.run(command, env=self.variables, capture_output=True, text=True)
        except OSError as error:
            return str(error)
        return (done.stderr.strip().splitlines() or ["failed"])[-1] if done.returncode else None

    def prepare(self, group):
        """Returns why the group cannot run, or None."""
        if group in MODULES:
            return self.attempt(self.options.python, "-c", f"import {MODULES[group]}")
        if group == "opencl":
            return self.attempt(self.options.python, FIXTURES / "on_opencl.py")
        if self.options.stand_in:
            return None
        nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
        for linkage in ("shared", "static") if nvcc else ():
            program = self.programs[linkage] = self.scratch / linkage
            libraries = Path(nvcc).resolve().parents[1] / "lib64"
            flags = ["-g", "-D_GNU_SOURCE", "-cudart", linkage, "-Xlinker", f"-rpath={libraries}"]
            if fault := self.attempt(nvcc, *flags, FIXTURES / "runtime.c", "-o", program, "-ldl"):
                return fault
        return None if nvcc else "there is no nvcc to compile with"

    def can_run(self, job):
        return job.program.endswith(".py") or job.program in self.programs

    def command_for(self, job, folder):
        """Returns it with its variables."""
        start, variables = (
            [self.command, *job.command, "--results", folder],
            self.variables | job.variables,
        )
        names = job.arguments or [truth.name for truth in job.truths]
        if job.group == "audit":  # It takes the python3 on PATH.
            python = os.path.dirname(shutil.which(self.options.python))
            variables |= {"PATH": f"{python}:{variables['PATH']}", "PYTHONPATH": str(FIXTURES)}
            return [*start, "--device", variables["DEVICE"], *names], variables
        runner = ["-m", "pytest"] if job.group == "pytest" else []
        native = self.programs.get(job.program)
        program = [native] if native else [self.options.python, *runner, FIXTURES / job.program]
        return [*start, "--", *program, *names], variables

    def play(self, job):
        """Returns the results by name, and the output."""
        folder = Path(
            tempfile.mkdtemp(prefix=f"{job.group}-", dir=self.options.keep or self.scratch)
        )
        command, variables = self.command_for(job, folder)
        with (folder / "output").open("w") as output:
            process = subprocess.Popen(
                command,
                env=variables,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            try:
                process.wait(self.options.patience)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
        results = [json.loads(path.read_bytes()) for path in folder.glob("*.json")]
        results.sort(key=lambda each: "worker" not in each["labels"])
        # A watched program's result bears the program's name, and comes after its workers'.
        is_watched = job.command[0] == "watch"
        by_name = {job.truths[0].name if is_watched else each["name"]: each for each in results}
        return by_name, (folder / "output").read_text(errors="replace")


def is_at(site, place):
    for frame in site["stack"]:
        if frame["module"] == "python" and frame["own"]:
            line = Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
            if line.endswith(f"# {place}"):
                return True
        elif frame["function"] == place:
            return True
    return False


def fault_of_shortage(truth, result, on_cpu):
    shortage = result["watch"].get("shortage")
    if not shortage or not shortage.get("at", {}).get("own"):
        return "the line that asked is not named"
    largest = [share.get("holder", "") for share in shortage["largest"]][: None if on_cpu else 1]
    if not any(f"`{truth.runs_out}`" in each for each in largest):
        return f"the largest holder is not {truth.runs_out}"
    return None if truth.meter or result["reason"] == "out_of_memory" else "the reason is wrong"


def fault_of(truth, result, on_cpu):
    """What is wrong with the result, or None."""
    if truth.runs_out and ((fault := fault_of_shortage(truth, result, on_cpu)) or not truth.meter):
        return fault
    if truth.may_leak_in and result["verdict"] == "leak":
        holders = [cause.get("holder", {}).get("text", "") for cause in result["causes"]]
        is_theirs = holders and all(truth.may_leak_in in holder for holder in holders)
        return None if is_theirs else f"the holder is not {truth.may_leak_in}"
    if result["verdict"] != ("leak" if truth.meter else "clean"):
        return "the verdict is wrong"
    on_cpu = on_cpu and truth.meter != "opencl"  # Its meter works on any device.
    if truth.needs_driver and not on_cpu and "cuda" not in [m["meter"] for m in result["meters"]]:
        return "the cuda meter did not measure"
    if truth.most_iterations and result["iterations"] > truth.most_iterations:
        return f"it took more than {truth.most_iterations} iterations"
    if not truth.meter:
        return "a meter moved" if truth.is_flat and result["reason"] != "flat" else None
    meter = "heap" if on_cpu else truth.meter
    finding = next((each for each in result["findings"] if each["meter"] == meter), None)
    if not finding:
        return f"{meter} is not flagged"
    if truth.reason:
        return None if result["reason"] == truth.reason else f"the reason is not {truth.reason}"
    if meter != "cuda" and "cuda" in [each["meter"] for each in result["findings"]]:
        return "the driver's meter is flagged too"
    if (
        truth.rate
        and not on_cpu
        and abs(finding["per_iteration"] / truth.rate - 1) > RATE_TOLERANCE
    ):
        return f"the rate is not {truth.rate}"
    # On the heap an array shares its finding with everything else.
    sites = [site for site in finding["sites"][: None if on_cpu else 1] if is_at(site, truth.place)]
    if not sites:
        return f"the site is not {truth.place}"
    if truth.holder and not any(truth.holder in s.get("holder", {}).get("text", "") for s in sites):
        return f"the holder is not {truth.holder}"
    if any(f"# {truth.place}" in remark["text"] for remark in result["remarks"]):
        return "a remark repeats the cause"
    return fault_of_causes(truth, result["causes"], sites[0]) if truth.holder else None


def fault_of_causes(truth, causes, site):
    """The device's growth belongs to the one cause that has the arrays' objects on the heap."""
    named = [each for each in causes if truth.holder in each.get("holder", {}).get("text", "")]
    if len(named) != 1 or causes[site["cause"]] is not named[0]:
        return f"the growth is not in one cause with the holder {truth.holder}"
    if not named[0]["at"].get("source", "").endswith(f"# {truth.place}"):
        return f"the cause is not at {truth.place}"
    return None


def report(job, results, output, on_cpu):
    """Prints a row for each loop, and returns how many are wrong."""
    wrong = 0
    for truth in job.truths:
        matching = [results[name] for name in fnmatch.filter(results, truth.name)]
        result = max(matching, key=lambda each: bool(fault_of(truth, each, on_cpu)), default=None)
        fault = fault_of(truth, result, on_cpu) if result else "it did not run"
        if not fault and job.command[0] == "watch" and not truth.meter and "LEAK" in output:
            fault = "it was called a leak for a while"
        found = ""
        if result:
            found = f"{result['verdict']:12} {result['iterations']:5} {result['seconds']:6.1f} s"
            for first in result["findings"][:1]:
                found += f"  {first['meter']} +{first['per_iteration']:,.0f} B"
        mark, title = "WRONG" if fault else "ok", f"{job.group} {job.title}"
        print(f"{mark:6}{title:19}{truth.name:27}{found}  {fault or ''}".rstrip())
        wrong += bool(fault)
    if wrong:
        print(*(f"      | {line}" for line in output.splitlines()[-60:]), sep="\n")
    sys.stdout.flush()
    return wrong


def report_cost(title, output):
    found = re.search(r"^cost (\S+) (\S+)$", output, re.MULTILINE)
    if not found:
        print(f"WRONG cost of {title}: it was not measured\n{output[-2000:]}")
        return 1
    plain, in_loop = (float(each) * 1e6 for each in found.groups())
    print(f"cost  {title:24}{plain:9.1f} us, in a loop {in_loop:9.1f} us: {in_loop / plain:.2f}x")
    return 0


def parse_options():
    parser = argparse.ArgumentParser(prog="ci/gpu", description=__doc__)
    add = parser.add_argument
    add(
        "install", type=lambda path: Path(path).absolute(), help="a prefix, a wheel, or the command"
    )
    add("--python", default=sys.executable, help="the interpreter that has the frameworks")
    add("--only", action="append", choices=GROUPS, help="a group to run; by default, all")
    add("--keep", metavar="DIR", type=Path, help="where to leave the results and the output")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at a time")
    add("--patience", type=float, default=200, help="seconds after which a process is killed")
    without_gpu = parser.add_mutually_exclusive_group().add_argument
    without_gpu("--cpu", action="store_true", help="keep the arrays on the CPU; proves no GPU")
    without_gpu(
        "--stand-in",
        metavar="PROGRAM",
        type=os.path.abspath,
        help="runtime.c, linked with the stand-ins; proves no GPU",
    )
    return parser.parse_args()


def main():
    options, start = parse_options(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as workers:
        proof = Proof(options, Path(scratch))
        print(
            "On the CPU"
            if options.cpu
            else "On the stand-in"
            if options.stand_in
            else name_of_gpu()
        )
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
        groups = options.only or GROUPS
        obstacles = dict(zip(groups, workers.map(proof.prepare, groups), strict=True))

        def is_wanted(job):
            # A framework's settings for its pool change nothing on the CPU.
            is_idle = options.cpu and job.title and job.variables and job.command == ("run",)
            return obstacles.get(job.group, True) is None and proof.can_run(job) and not is_idle

        wanted = list(filter(is_wanted, jobs()))
        alone = [job for job in wanted if job.fills_the_device and not options.cpu]
        together = [job for job in wanted if job not in alone]
        played = zip(together, workers.map(proof.play, together), strict=True)
        wrong = sum(report(job, *outcome, options.cpu) for job, outcome in played)
        wrong += sum(report(job, *proof.play(job), options.cpu) for job in alone)
        for title, job in COSTS.items():
            wrong += report_cost(title, proof.play(job)[1]) if is_wanted(job) else 0
    for group, obstacle in obstacles.items():
        if obstacle:
            print(f"{group} could not run: {obstacle}. Leave it out with --only")
    loops = sum(len(job.truths) for job in wanted)
    print(f"{loops} loops, {wrong} wrong, in {time.monotonic() - start:.0f} s")
    return 1 if wrong else 2 if any(obstacles.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
