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
LINKED = [f"-L{LEAKLOOP}", f"-Wl,-rpath,{LEAKLOOP}", "-lleakloop"]
HEADERS = ROOT / "harness/include"
PROBE = FIXTURES / "native/probe.c"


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


def call_common(*command: object) -> None:
    call("bash", "-c", 'source "$0" && "$@"', ROOT / "ci/common.sh", *command)


def conda(packages: list[str]) -> Path:
    def make(folder: Path) -> None:
        call_common("conda_environment", folder, *packages)

    return made_once("conda", packages, make)


def debian(release: str) -> Path:
    def make(folder: Path) -> None:
        call_common("debian_source", folder, release.partition("_")[0])
        if not any(folder.glob(f"{release}.orig.tar.*")):
            raise RowError(f"cannot be installed: this system's packages do not have {release}")

    return made_once("debian", release, make)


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


def compiler_of(case: Case, prefix: Path, project: Path = Path()) -> tuple[str, list[str]]:
    compiler, *flags = (word.format(prefix=prefix, project=project) for word in case.build)
    flags += ["-isystem", f"{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    return compiler, flags


def built(case: Case, prefix: Path, source: Path) -> Path:
    compiler, flags = compiler_of(case, prefix)

    def make(folder: Path) -> None:
        program, hooks = folder / "program.o", folder / "probe.o"
        call(compiler, "-g", "-O2", f"-I{PROBE.parent}", "-c", source, "-o", program, *flags)
        for name, define, first in (("plain", [], []), ("leakloop", ["-DWITH_LEAKLOOP"], LINKED)):
            call("gcc", "-g", f"-I{HEADERS}", *define, "-c", PROBE, "-o", hooks)
            call(compiler, program, hooks, "-o", folder / name, *first, *flags)

    return made_once("programs", (source, compiler, flags, PROBE.read_text()), make)


def built_suite(case: Case, prefix: Path) -> Path:
    """Its own files are compiled once, and linked with a plain main and with leakloop's."""
    project = debian(case.debian)
    compiler, flags = compiler_of(case, prefix, project)
    flags = ["-g", "-O1", "-w", *flags]
    sources = sorted({path for pattern in case.files for path in project.glob(pattern)})
    sources = [path for path in sources if not any(map(path.match, case.without))]

    def compile_all(folder: Path) -> None:
        for number, source in enumerate(sources):
            # Some of a suite's files have a main of their own.
            renamed = f"-Dmain=main_{number}"
            call(compiler, "-c", source, "-o", folder / f"{number}.o", renamed, *flags)
        call("gcc", "-c", PROBE, "-o", folder / "probe.o")

    objects = made_once("objects", (compiler, flags, sources, PROBE.read_text()), compile_all)
    probe = FIXTURES / f"frameworks/{case.framework}.cc"
    main = ROOT / f"harness/mains/{case.framework}_main.cc"

    def link(folder: Path) -> None:
        ours = ["-DWITH_LEAKLOOP", f"-I{HEADERS}", main, *LINKED]
        for name, first in (("plain", []), ("leakloop", ours)):
            call(compiler, probe, *sorted(objects.glob("*.o")), "-o", folder / name, *first, *flags)

    parts = [main, *sorted(HEADERS.iterdir()), *sorted(probe.parent.iterdir())]
    return made_once("programs", (objects, [each.read_text() for each in parts]), link)


def install(case: Case) -> Installed:
    environment = conda(case.conda)
    if case.framework:
        return Installed(environment, built_suite(case, environment))
    if case.build:
        return Installed(environment, built(case, environment, edited(case)))
    if case.pip or case.sdist:
        environment = venv(environment, case.pip, case.sdist)
    if case.sdist:
        return Installed(environment, environment / "project")
    return Installed(environment, edited(case).parent if case.kind == "suite" else edited(case))
