"""Installs and builds what a case needs. Cases that need the same things share them."""

import fcntl
import hashlib
import re
import shutil
import subprocess
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rows import FIXTURES, HOME, PYTORCH, ROOT, Case

# Pins the dependencies of the pinned releases too.
AS_OF = "--uploaded-prior-to=2026-12-31T00:00:00Z"
PEERS = ["psleak==0.1.7", "pytest-memray==1.11.0"]
LEAKLOOP = ROOT / "build/harness"


class RowError(Exception):
    """The case cannot be run, whatever leakloop does."""


@dataclass(frozen=True)
class Installed:
    environment: Path
    # A script, a suite's folder, or a folder with the programs `plain` and `leakloop`.
    target: Path


def call(*command: object) -> None:
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if done.returncode != 0:
        lines = done.stdout.splitlines() or [f"{command[0]} exited with {done.returncode}"]
        causes = [line for line in lines if re.search("error|critical", line, re.IGNORECASE)]
        raise RowError(f"cannot be installed: {(causes or lines)[-1].strip()}")


def made_once(kind: str, inputs: object, make: Callable[[Path], None]) -> Path:
    folder = HOME / kind / hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / "complete").write_text(f"{inputs}\n")
    return folder


def conda(packages: list[str]) -> Path:
    def make(folder: Path) -> None:
        script = 'source "$0" && conda_environment "$@"'
        call("bash", "-c", script, ROOT / "ci/common.sh", folder, *packages)

    return made_once("conda", packages, make)


def venv(base: Path, packages: list[str], sdist: str = "") -> Path:
    def make(folder: Path) -> None:
        call(base / "bin/python", "-m", "venv", "--system-site-packages", "--without-pip", folder)
        pip, editable = [folder / "bin/python", "-m", "pip", "--quiet"], []
        if sdist:
            name = sdist.partition("==")[0]
            call(*pip, "download", AS_OF, "--no-deps", "--no-binary", name, "-d", folder, sdist)
            with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
                archive.extractall(folder, filter="data")
                (folder / archive.getnames()[0].partition("/")[0]).rename(folder / "project")
            call(folder / "bin/python", "-m", "compileall", "-q", folder / "project")
            editable = ["--editable", str(folder / "project")]
        call(*pip, "install", AS_OF, *packages, *editable)

    return made_once("venv", (base, packages, sdist, AS_OF), make)


def peers() -> Path:
    """A folder for PYTHONPATH, so that their plugins are absent from every other run."""
    return next(venv(conda(PYTORCH), PEERS).glob("lib/python*/site-packages"))


def edited(case: Case) -> Path:
    source = FIXTURES / case.source
    text = source.read_text()
    if case.edit:
        old, new = case.edit
        if text.count(old) != 1:
            raise RowError(f"{case.source} has {old!r} {text.count(old)} times, not once")
        text = text.replace(old, new)

    def make(folder: Path) -> None:
        (folder / source.name).write_text(text)

    return made_once("sources", (case.source, text), make) / source.name


def built(case: Case, prefix: Path, source: Path) -> Path:
    probe = FIXTURES / "native/probe.c"
    compiler, *flags = (word.format(prefix=prefix) for word in case.build)
    flags += ["-isystem", f"{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    linked = [f"-L{LEAKLOOP}", f"-Wl,-rpath,{LEAKLOOP}", "-lleakloop"]

    def make(folder: Path) -> None:
        program, hooks = folder / "program.o", folder / "probe.o"
        call(compiler, "-g", "-O2", f"-I{probe.parent}", "-c", source, "-o", program, *flags)
        for name, define, first in (("plain", [], []), ("leakloop", ["-DWITH_LEAKLOOP"], linked)):
            call("gcc", "-g", f"-I{ROOT}/harness/include", *define, "-c", probe, "-o", hooks)
            call(compiler, program, hooks, "-o", folder / name, *first, *flags)

    return made_once("programs", (source, compiler, flags, probe.read_text()), make)


def install(case: Case) -> Installed:
    environment = conda(case.conda)
    if case.build:
        return Installed(environment, built(case, environment, edited(case)))
    if case.pip or case.sdist:
        environment = venv(environment, case.pip, case.sdist)
    if case.sdist:
        return Installed(environment, environment / "project")
    return Installed(environment, edited(case).parent if case.kind == "suite" else edited(case))
