"""A scenario is source code, so the test that a finding offers is just what has run."""

import dataclasses
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

DEFAULTS = "defaults"


@dataclass(frozen=True)
class Scenario:
    set_up: str
    step: str  # It may use `i`, the number of the iteration.
    changes: tuple[str, ...] = ()
    # Imports and helpers.
    preamble: str = ""
    # Of its loop. Most are quick, since there are so many.
    options: dict[str, Any] = dataclasses.field(default_factory=lambda: {"quick": True})

    @property
    def name(self) -> str:
        return ",".join(self.changes) or DEFAULTS

    def thorough(self) -> "Scenario":
        """It also looks for growth now and then."""
        return dataclasses.replace(self, options={})

    def built_and_dropped(self) -> "Scenario":
        step = f"{self.set_up}\n{self.step}"
        return dataclasses.replace(self, set_up="", step=step, changes=("built_and_dropped",))

    def as_test(self, loop_name: str) -> str:
        words = re.sub(r"\W+", "_", f"{loop_name.split('/')[1].rpartition('.')[2]} {self.name}")
        arguments = "".join(f", {name}={value!r}" for name, value in self.options.items())
        body = f"{self.set_up}\nfor i in leakloop.loop({loop_name!r}{arguments}):\n"
        body += indented(self.step)
        imports = f"import leakloop\nimport torch\n{self.preamble}".strip()
        return f"{imports}\n\ndef test_{words.lower().strip('_')}():\n{indented(body.strip())}"


# All the scenarios for one guess at how a subject is built and called. The first is its defaults,
# and the rest are tried only if the subject accepts that.
Plan = Iterator[Scenario]


def indented(code: str) -> str:
    return textwrap.indent(code, "    ")


def on_device(expression: str, device: str) -> str:
    return f"{expression}.to({device!r})" if device else expression
