"""Writers that are killed, run out of room or run at once. MISHAP_LIBRARY is mishap.c, built."""

import itertools
import os
import shutil
import signal
import sqlite3
import unittest
from contextlib import closing

from made_up import clean, leak
from report_case import CLEAN, COMMAND, ERROR, LEAK, ReportCase

SPECIMEN, MISHAP_LIBRARY = os.environ["SPECIMEN"], os.environ["MISHAP_LIBRARY"]
KILLED = -signal.SIGKILL


class MishapCase(ReportCase):
    def at_every_point(self, *command, status=CLEAN, fewest, **variables):
        """Stops the command at each change that it makes, in each way, and yields after each."""
        for mishap in "kill", "full":
            for point in itertools.count():
                settings = {"LD_PRELOAD": MISHAP_LIBRARY, "MISHAP": mishap, "MISHAP_AT": point}
                process = self.start(*command, **settings, **variables)
                _, errors = self.finish(process, status, KILLED if mishap == "kill" else ERROR)
                if process.returncode == ERROR:
                    self.assertRegex(errors, "No space left|disk is full")
                yield process.returncode == status
                if process.returncode == status:
                    self.assertGreaterEqual(point, fewest)
                    break


class History(MishapCase):
    def content(self):
        with closing(sqlite3.connect(self.scratch / "h.db")) as history:
            self.assertEqual(history.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
            return list(history.iterdump())

    def check_all_or_nothing(self, *action):
        saved = shutil.copyfile(self.scratch / "h.db", self.scratch / "saved.db")
        before = self.content()
        self.leakloop("history", *action, status=CLEAN)
        after = self.content()
        self.assertNotEqual(after, before)
        shutil.copyfile(saved, self.scratch / "h.db")
        for finished in self.at_every_point(COMMAND, "history", *action, fewest=10):
            self.leakloop("history", "report", "h.db", status=LEAK)
            self.assertIn(self.content(), [after] if finished else [before, after])
            (self.scratch / "h.db-journal").unlink(missing_ok=True)
            shutil.copyfile(saved, self.scratch / "h.db")

    def test_a_record_is_whole_or_absent(self):
        self.record(1, leak("a"))
        self.check_all_or_nothing("record", "h.db", self.folder(leak("b")), "--commit", "c2")

    def test_a_prune_is_whole_or_absent(self):
        self.record(1, clean("retired"))
        self.record(9, leak("a"))
        self.check_all_or_nothing("prune", "h.db", "--keep-days", "1")

    def test_a_first_record_that_was_stopped_can_be_repeated(self):
        action = ["history", "record", "h.db", self.folder(leak("a")), "--commit", "c1"]
        for _ in self.at_every_point(COMMAND, *action, fewest=5):
            self.leakloop(*action, status=CLEAN)
            self.assertEqual(sum('INTO "runs"' in line for line in self.content()), 1)
            (self.scratch / "h.db").unlink()

    def test_writers_at_once_all_get_in_and_a_repeat_only_once(self):
        folder = self.folder(*(clean(f"a{i}") for i in range(100)))
        record = [COMMAND, "history", "record", "h.db", folder, "--commit", "c1", "--lane"]
        for writer in [self.start(*record, lane % 4) for lane in range(8)]:
            self.finish(writer, CLEAN)
        self.assertEqual(sum('INTO "runs"' in line for line in self.content()), 4)
        self.assertEqual(len(self.nightly(status=CLEAN).categories), 400)


class Reports(MishapCase):
    def page_of(self, folder):
        return self.report(folder, status=CLEAN).page

    def test_a_report_is_the_old_one_or_the_new(self):
        folder = self.folder(clean("new"))
        new, old = self.page_of(folder), self.page_of(self.folder(clean("old")))
        for finished in self.at_every_point(COMMAND, "report", folder, "--html=out.html", fewest=1):
            self.assertEqual((self.scratch / "out.html").read_text(), new if finished else old)
            (self.scratch / "out.html").write_text(old)

    def test_writers_at_once_leave_one_whole_report(self):
        folders = [self.folder(*(clean(f"a{i}") for i in range(size))) for size in (1, 50, 200)]
        pages = [self.page_of(folder) for folder in folders]
        for writer in [self.start(COMMAND, "report", f, "--html=out.html") for f in folders * 3]:
            self.finish(writer, CLEAN)
        self.assertIn((self.scratch / "out.html").read_text(), pages)

    def test_one_report_that_cannot_be_written_does_not_stop_the_others(self):
        flags = ["--html", "/dev/full", "--markdown", "new/folder/out.md"]
        said = self.leakloop("report", self.folder(clean("a")), *flags, status=ERROR)
        self.assertIn("'/dev/full' cannot be written: No space left", said)
        self.assertIn("1 clean", (self.scratch / "new/folder/out.md").read_text())


class Results(MishapCase):
    def test_a_stopped_loop_never_passes_and_earlier_results_stay(self):
        folder = self.folder(clean("earlier"))
        earlier = set(folder.iterdir())
        loop = self.at_every_point(SPECIMEN, "leak", status=LEAK, fewest=3, LEAKLOOP_RESULTS=folder)
        for finished in loop:
            # The last change only removes the unfinished result, which is replaced by then.
            has_verdict = any(
                '"verdict": "leak"' in each.read_text() for each in folder.glob("leak.*.json")
            )
            self.assertTrue(has_verdict or not finished)
            reports = self.report(folder, status=LEAK if has_verdict else ERROR)
            self.assertEqual(reports.categories["earlier"], "Clean")
            for path in set(folder.iterdir()) - earlier:
                path.unlink()

    def test_runs_at_once_share_a_folder(self):
        run = [COMMAND, "run", "--results", "shared", SPECIMEN, "a", "b"]
        for writer in [self.start(*run) for _ in range(4)]:
            self.finish(writer, CLEAN)
        self.assertEqual(len(self.report("shared", status=CLEAN).categories), 8)


if __name__ == "__main__":
    unittest.main()
