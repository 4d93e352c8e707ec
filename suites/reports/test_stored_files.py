"""Files that are old, reformatted, damaged or foreign. FIXTURES is fixtures/formats."""

import json
import os
import shutil
import sqlite3
import unittest
from contextlib import closing
from pathlib import Path

from made_up import clean, leak, outcome
from report_case import CLEAN, ERROR, LEAK, ReportCase

FIXTURES = Path(os.environ["FIXTURES"])
LOSS, RELOAD, ADD = "train/running_loss", "data/reload", "ops/add"


class FormatOne(ReportCase):
    def test_the_results_open(self):
        reports = self.report(FIXTURES / "results-1", status=LEAK)
        expected = {LOSS: "Leak", RELOAD: "Leak", ADD: "Clean"}
        self.assertEqual(reports.categories, {f"{k} [device=cpu]": v for k, v in expected.items()})
        self.assertRegex(reports.annotations[0], "file=/src/train.c,line=8,.*keep_loss.*48 B")

    def test_results_with_causes_open_whole(self):
        reports = self.report(FIXTURES / "results-1-causes", status=ERROR)
        for fact in (
            "error: the loop was left before it had a verdict",
            "inconclusive: the time limit of 1 s ran out",
            "suspect: /src/varied.py:9",
            "heap peaks at 6 MiB, 100% of it from here; the limit is 1 MiB",
            "`dl.dataset.seen` holds a growing list of length 352",
            "in DataLoader workers 1, 0",
            "fds grows by 1 per iteration",
            "descriptors run out in 9 minutes",
            "32 left behind:  /dev/null",
            "fix: close each when it is done with",
            "gauge:pool grows by 4096 B per iteration",
            "Remark: heap grows by 966 B per iteration",
        ):
            self.assertIn(fact, reports.terminal)

    def test_the_results_serve_as_a_baseline(self):
        loops = shutil.copytree(FIXTURES / "results-1", self.scratch / "loops")
        for path in loops.glob("*.outcome"):
            path.unlink()
        reports = self.report(loops, "--baseline", FIXTURES / "results-1", status=CLEAN)
        self.assertEqual(sorted(reports.categories.values()), ["Clean", "Known", "Known"])

    def test_the_history_opens_and_can_be_continued(self):
        shutil.copyfile(FIXTURES / "history-1.db", self.scratch / "h.db")
        title = f"{LOSS} [device=cpu, lane=gcc]"
        bounds = {"Last good": "1111111 (2025-03-01)", "First bad": "2222222 (2025-03-02)"}
        for date, said, category in ("02", "already", "New"), ("03", "recorded", "Still open"):
            flags = ["--commit", "2222222", "--lane", "gcc", "--date", f"2025-03-{date}"]
            record = ["history", "record", "h.db", FIXTURES / "results-1", *flags]
            self.assertIn(f"leakloop: {said}", self.leakloop(*record, status=CLEAN))
            reports = self.nightly(status=LEAK)
            facts = reports.facts(title)
            self.assertIn("bisect start 2222222 1111111", facts.pop("To find the commit"))
            self.assertEqual((reports.categories[title], facts), (category, bounds))


class Results(ReportCase):
    def test_reformatted_files_read_the_same(self):
        original = self.report(FIXTURES / "results-1", status=LEAK)
        for name, rewrite in {
            "bom": lambda text: "\ufeff" + text,
            "crlf": lambda text: text.replace("\n", "\r\n"),
            "sorted": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True),
            "floats": lambda text: json.dumps(json.loads(text, parse_int=float)),
            "integers": lambda text: text.replace(".000000,", ","),
            "more fields": lambda text: json.dumps(json.loads(text) | {"later": [{"a": 2**70}]}),
        }.items():
            with self.subTest(name):
                folder = self.folder()
                for path in (FIXTURES / "results-1").iterdir():
                    (folder / path.name).write_bytes(rewrite(path.read_text()).encode())
                self.assertEqual(self.report(folder, status=LEAK).page, original.page)

    def test_each_bad_file_is_named_with_its_cause_and_the_rest_is_reported(self):
        whole = json.dumps(clean("a"))
        bad = {
            "empty.json": ("", "empty"),
            "cut.json": (whole[:-1], "cut short"),
            "cut.outcome": (json.dumps(outcome())[:30], "cut short"),
            "package.json": ('{"name": "app"}', '"format" is missing'),
            "list.json": ("[]", '"format" is missing'),
            "newer.json": ('{"format": 2}', "it has format 2"),
            "newer.outcome": (json.dumps(outcome(format=2)), "it has format 2"),
            "verdict.json": (json.dumps(clean("a", verdict="fine")), "'fine' is not a verdict"),
            "type.json": (json.dumps(leak("a", expect_leak="no")), '"expect_leak" should be'),
            "twice.json": (whole[:-1] + ', "verdict": "leak"}', "duplicate"),
            "two.json": (whole + whole, "not valid JSON"),
            "denial.json": (json.dumps(leak("a", verdict="clean")), "has findings"),
            "denial.outcome": (json.dumps(outcome(signal=11)), "has a signal"),
            "deep.json": ("[" * 100_000, "limit of 2048"),
            "lone.json.part": (whole, "killed while it wrote"),
            "asan.1.checker": ("", "invalid access"),
        }
        folder = self.folder(clean("good"))
        for name, (content, _) in bad.items():
            (folder / name).write_text(content)
        (folder / "wide.json").write_text(whole, encoding="utf-16")
        (folder / "dangling.json").symlink_to("nowhere")
        os.mkfifo(folder / "pipe.json")
        with open(folder / "huge.json", "wb") as huge:
            huge.truncate(1 << 32)
        (folder / "notes.txt").write_text("not a result")
        causes = {name: cause for name, (_, cause) in bad.items()} | {
            "wide.json": "not UTF-8",
            "dangling.json": "No such file",
            "pipe.json": "not a regular file",
            "huge.json": "limit of 16 MiB",
        }
        reports = self.report(folder.name, status=ERROR)
        errors = {f"{folder.name}/{name}": "Error" for name in causes}
        self.assertEqual(reports.categories, errors | {"good": "Clean"})
        for name, cause in causes.items():
            self.assertRegex(reports.terminal, f"/{name}: .*{cause}")
        self.leakloop("history", "record", "h.db", folder.name, "--commit", "c1", status=ERROR)
        self.assertEqual(self.nightly(status=ERROR).categories, reports.categories)


class Histories(ReportCase):
    def changed(self, sql):
        shutil.copyfile(FIXTURES / "history-1.db", self.scratch / "changed.db")
        with closing(sqlite3.connect(self.scratch / "changed.db")) as history:
            history.executescript(sql)
        return (self.scratch / "changed.db").read_bytes()

    def test_a_bad_history_is_named_and_left_alone(self):
        whole, folder = (FIXTURES / "history-1.db").read_bytes(), self.folder(clean("a"))
        for content, cause in (
            (whole[:-1], "cut short"),
            (whole[:8192], "cut short"),
            (whole[:4096] + bytes(4096) + whole[8192:], "damaged"),
            (b"date,commit\n" * 100, "not a leakloop history"),
            (b"\n", "not a leakloop history"),
            (self.changed("PRAGMA application_id = 0"), "not a leakloop history"),
            (self.changed("PRAGMA user_version = 2"), "it has format 2"),
        ):
            (self.scratch / "h.db").write_bytes(content)
            self.assertRegex(self.nightly(status=ERROR).markdown, f"'h.db' .*{cause}")
            for action in (
                ["record", "h.db", folder, "--commit=c"],
                ["prune", "h.db", "--keep-days=1"],
            ):
                self.assertRegex(self.leakloop("history", *action, status=ERROR), cause)
            self.assertEqual((self.scratch / "h.db").read_bytes(), content)

    def test_a_history_that_lost_a_leak_does_not_pass(self):
        for sql in "DELETE FROM files WHERE name NOT LIKE 'ops%'", "DELETE FROM observations":
            (self.scratch / "h.db").write_bytes(self.changed(sql))
            self.assertIn("does not agree", self.nightly(status=ERROR).terminal)

    def test_reading_does_not_create_one(self):
        self.assertIn("No such file", self.nightly(status=ERROR).terminal)
        self.leakloop("history", "prune", "h.db", "--keep-days", "1", status=ERROR)
        self.assertFalse((self.scratch / "h.db").exists())


if __name__ == "__main__":
    unittest.main()
