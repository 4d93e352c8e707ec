"""Reads the rows in rows/. docs/contributing/field.md says how to add one."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tomllib

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "fixtures/field"
HOME = ROOT / "build-field"

PYTORCH = ["python=3.12", "pytorch-cpu=2.13", "libblas=*=*openblas", "numpy=2.5", "scipy=1.18"]
PYTORCH += ["pytest=9.1", "pip=26.2"]

# The cases that each row of a group has, and what they start from.
GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "suites": {
        "thorough": {"kind": "suite"},
        "quick": {"kind": "suite", "flags": ["--leakloop-quick"]},
    },
    "frameworks": {"thorough": {"kind": "suite"}, "quick": {"kind": "suite", "flags": ["--quick"]}},
    "programs": {"healthy": {"kind": "watch"}, "leaking": {"kind": "watch"}},
    "native": {"healthy": {"kind": "loop"}, "leaking": {"kind": "loop"}},
    "leaks": {"healthy": {"kind": "loop"}, "leaking": {"kind": "loop"}},
    "cures": {"healthy": {"kind": "loop"}, "leaking": {"kind": "loop"}},
    "audits": {"all": {"kind": "audit", "source": "confirm_audit.py", "steps": 120}},
}


@dataclass(frozen=True)
class Case:
    name: str
    kind: Literal["suite", "watch", "loop", "audit"]

    conda: list[str] = field(default_factory=lambda: PYTORCH)
    pip: list[str] = field(default_factory=list)
    # A suite's release. It is unpacked and installed in place, as its maintainers would have it.
    sdist: str = ""
    # A file in fixtures/field, and the one text to replace in it, with its replacement.
    source: str = ""
    edit: list[str] = field(default_factory=list)
    # The compiler and its flags, in which {prefix} is the conda environment.
    build: list[str] = field(default_factory=list)
    # A native suite: its release as Debian's archive is named, patterns for the files to compile in
    # it and for those to leave out, and its framework, as fixtures/field/frameworks names them.
    debian: str = ""
    files: list[str] = field(default_factory=list)
    without: list[str] = field(default_factory=list)
    framework: str = ""

    # Arguments of Python before the source, and those of the program, pytest or an audit.
    launcher: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # What leakloop is told.
    flags: list[str] = field(default_factory=list)

    # The truth: bytes a step, or the same for each test or audited class that leaks.
    grows: int = 0
    leaking_tests: dict[str, int] = field(default_factory=dict)
    # Those of them that leak only now and then, which `quick` does not promise to see.
    may_pass: list[str] = field(default_factory=list)
    # How many steps are taken where no tool decides that, and Python that empties a known holder
    # before each sample of the truth.
    steps: int = 1024
    clear: str = ""
    # Patterns for the text or function of the line to change, and for the holder and its cure.
    fix: str = ""
    holder: str = ""
    # The fewest classes that an audit checks, and lines such as "sgd.py:12" that it names.
    checks: int = 0
    lines: list[str] = field(default_factory=list)
    # A watched program's optimizer steps and epochs.
    counts: list[int] = field(default_factory=list)

    # The faults that it has today, with how many of each, and their reason.
    wrong: dict[str, int] = field(default_factory=dict)
    why: str = ""
    # They depend on the timing of its threads, so one right run does not show that they are fixed.
    sometimes: bool = False

    def __post_init__(self) -> None:
        if bool(self.wrong) != bool(self.why):
            raise TypeError("`wrong` and `why` go together")
        if len({self.name.endswith("/leaking"), bool(self.grows), bool(self.fix)}) > 1:
            raise TypeError("a leaking case has `grows` and `fix`, and no other case has")

    @property
    def group(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_pytest(self) -> bool:
        return self.kind == "suite" and not self.framework

    @property
    def truth(self) -> dict[str, int]:
        """The growth of each thing that leaks. A program or a loop has the empty name."""
        return {"": self.grows} if self.grows else self.leaking_tests

    def is_in(self, selection: str) -> bool:
        return f"{self.name}/".startswith(f"{selection.rstrip('/')}/")


def read_cases() -> list[Case]:
    cases = []
    for group, defaults in GROUPS.items():
        path = Path(__file__).with_name("rows") / f"{group}.toml"
        for row, settings in tomllib.loads(path.read_text()).items():
            shared = {key: value for key, value in settings.items() if key not in defaults}
            for variant, default in defaults.items():
                name = f"{group}/{row}/{variant}"
                try:
                    cases.append(Case(name, **default | shared | settings.get(variant, {})))
                except TypeError as error:
                    raise ValueError(f"{path}: {name}: {error}") from None
    return cases
