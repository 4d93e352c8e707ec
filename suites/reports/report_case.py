"""Runs the command as a CI job would, and reads back what it wrote. COMMAND names it."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import made_up
from made_up import Json

COMMAND = os.environ["COMMAND"]
CLEAN, LEAK, ERROR, INCONCLUSIVE = range(4)
ALL_FORMATS = ["--html", "out.html", "--junit", "out.xml", "--markdown", "out.md", "--github"]


@dataclass
class Reports:
    terminal: str
    annotations: list[str]
    markdown: str
    junit: ElementTree.Element
    page: str

    @property
    def entries(self) -> list[Json]:
        data = re.search(r'<script id="data"[^>]*>(.*?)</script>', self.page, re.DOTALL)
        assert data
        return list(json.loads(data[1])["entries"])

    @property
    def categories(self) -> dict[str, str]:
        return {entry["title"]: entry["category"] for entry in self.entries}

    def facts(self, title: str) -> dict[str, str]:
        (entry,) = [each for each in self.entries if each["title"] == title]
        return dict(entry["facts"])


class ReportCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name).resolve()

    def folder(self, *files: Json) -> Path:
        return made_up.write(Path(tempfile.mkdtemp(dir=self.scratch)), *files)

    def start(self, *command: object, **variables: object) -> "subprocess.Popen[str]":
        foreign = "LEAKLOOP_", "GITHUB_", "CI_"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        # A sanitizer's own status would pass for a leak.
        options = "exitcode=99:verify_asan_link_order=0"
        return subprocess.Popen(
            [str(word) for word in command],
            env=inherited
            | {"ASAN_OPTIONS": options, "UBSAN_OPTIONS": "halt_on_error=1:exitcode=99"}
            | {key: str(value) for key, value in variables.items()},
            cwd=self.scratch,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def finish(self, process: "subprocess.Popen[str]", *statuses: int) -> tuple[str, str]:
        out, errors = process.communicate()
        self.assertIn(process.returncode, statuses, errors[-3000:])
        return out, errors

    def leakloop(self, *arguments: object, status: int) -> str:
        return "".join(self.finish(self.start(COMMAND, *arguments), status))

    def publish(self, *arguments: object, status: int) -> Reports:
        out, errors = self.finish(self.start(COMMAND, *arguments, *ALL_FORMATS), status)
        markdown, page = ((self.scratch / name).read_bytes() for name in ("out.md", "out.html"))
        junit = ElementTree.parse(self.scratch / "out.xml").getroot()
        return Reports(errors, out.split("\n")[:-1], markdown.decode(), junit, page.decode())

    def report(self, *arguments: object, status: int) -> Reports:
        return self.publish("report", *arguments, status=status)

    def record(self, night: int, *files: Json, lane: str = "") -> None:
        """Records the files at the commit "c<night>", on that day of March 2025."""
        flags = ["--commit", f"c{night}", "--date", f"2025-03-{night:02}"]
        flags += ["--lane", lane] if lane else []
        self.leakloop("history", "record", "h.db", self.folder(*files), *flags, status=CLEAN)

    def nightly(self, *flags: object, status: int) -> Reports:
        return self.publish("history", "report", "h.db", *flags, status=status)
