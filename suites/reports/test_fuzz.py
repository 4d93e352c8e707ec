"""Seeded mutations of every input. For a longer run, set FUZZ_SEED and FUZZ_SCALE."""

import copy
import json
import os
import random
import sqlite3
import unittest
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

from made_up import cause, caused, clean, error, finding, inconclusive, leak, outcome, site
from report_case import CLEAN, COMMAND, ERROR, INCONCLUSIVE, LEAK, ReportCase

FIXTURES = Path(os.environ["FIXTURES"])
SEED, SCALE = int(os.environ.get("FUZZ_SEED", "1")), int(os.environ.get("FUZZ_SCALE", "1"))
ODD_VALUES = [None, True, 0, -1, 1e-300, 1.9e19, -1.9e19, 1e308, [], {}, [[]], [{}], [None], ""]
ODD_VALUES += ["leak", "clean", "<!--</script>", "\n\r\x1b\uffff", "`" * 500, "é" * 3000, "/../"]


def places_in(value):
    for key in value if isinstance(value, dict) else range(min(len(value), 3)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places_in(value[key])


class Fuzz(ReportCase):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)

    def mutate_fields(self, document):
        document = copy.deepcopy(document)
        for _ in range(self.random.randint(1, 3)):
            parent, key = self.random.choice(list(places_in(document)))
            alike = [each for each in ODD_VALUES if type(each) is type(parent[key])]
            parent[key] = copy.deepcopy(self.random.choice(ODD_VALUES + alike * 8))
            if self.random.random() < 0.2:
                del parent[key]
        return json.dumps(document).encode()

    def mutate_bytes(self, content, keep_length=False):
        content = bytearray(content)
        for _ in range(self.random.randint(1, 4)):
            at, length = self.random.randrange(len(content)), self.random.randint(1, 4)
            added = length if keep_length else self.random.randint(0, 4)
            content[at : at + length] = self.random.randbytes(added)
        return bytes(content)

    def mutants(self, count):
        holder = {"kind": "held", "text": "held", "hint": "free", "path": [{"text": "a"}]}
        targets = [{"target": "/dev/null", "count": 3}]
        suppressed = [{"meter": "heap", "unit": "bytes", "pattern": "p", "per_iteration": 1.0}]
        found = finding(site(8.0, "f", "g", holder=holder), site(4.0, "h"), targets=targets)
        also = [{"meter": "fds", "unit": "objects", "per_iteration": 1.0}]
        causes = [cause(also=also), cause(8.0, key="lost", at=None, holder=holder)]
        seeds = [leak("", found, suppressed=suppressed), clean(""), error(""), caused("", *causes)]
        seeds += [inconclusive("", suspects=[found], causes=causes, meters=[], not_measured=[])]
        folder = self.folder()
        for i in range(count):
            seed = self.random.choice(seeds) | {"run": f"run {i}"}  # so that none is a copy
            seed |= {"name": f"loop {i}", "labels": {"rank": "0"}}
            if self.random.random() < 0.8:
                content = self.mutate_fields(seed)
            else:
                content = self.mutate_bytes(json.dumps(seed).encode())
            (folder / f"{i}.json").write_bytes(content)
        return folder

    def test_every_result_is_a_loop_or_a_named_error_in_well_formed_reports(self):
        for night in range(SCALE):
            count, folders = 400, []
            for commit in "before", "after":
                folders.append(self.mutants(count))
                flags = ["--commit", commit, "--date", f"{2000 + night}-01-0{len(folders)}"]
                self.leakloop("history", "record", "h.db", folders[-1], *flags, status=ERROR)
            gate = self.report(folders[1], "--baseline", folders[0], status=ERROR)
            for reports in gate, self.nightly(status=ERROR):
                loops = sum(each["loop"] is not None for each in reports.entries)
                refused = sum(title.startswith(str(folders[1])) for title in reports.categories)
                self.assertEqual(loops + refused, count)
                self.assertGreater(min(loops, refused), count / 5)
                self.assertEqual(len(reports.junit[0]), len(reports.entries))
                self.assertLess(len(reports.markdown.encode()), 65536)
                self.assertTrue(all(line.startswith("::") for line in reports.annotations))

    def test_a_result_or_outcome_cut_anywhere_is_an_error(self):
        folder = self.folder(clean("whole"))
        for suffix, document in ("json", clean("a", meters=[])), ("outcome", outcome()):
            whole = json.dumps(document)
            for length in range(len(whole)):
                (folder / f"{length}.{suffix}").write_text(whole[:length])
        categories = list(self.report(folder, status=ERROR).categories.values())
        self.assertEqual(categories.count("Error"), len(list(folder.iterdir())) - 1)

    def test_odd_outcomes_keep_the_reports_well_formed(self):
        folder = self.folder(leak("a"))
        for i in range(200 * SCALE):
            (folder / f"{i}.outcome").write_bytes(self.mutate_fields(outcome(1, run=f"run {i}")))
        reports = self.report(folder, "--baseline", self.folder(leak("a")), status=ERROR)
        self.assertEqual(len(reports.junit[0]), len(reports.entries))

    def test_a_damaged_history_never_crashes_or_passes(self):
        whole = (FIXTURES / "history-1.db").read_bytes()
        used = [at for at in range(0, len(whole), 64) if any(whole[at : at + 64])]
        for _ in range(40 * SCALE):
            at = self.random.choice(used)
            damage = self.mutate_bytes(whole[at : at + 64], keep_length=True)[:64]
            (self.scratch / "h.db").write_bytes(whole[:at] + damage + whole[at + 64 :])
            report = self.start(COMMAND, "history", "report", "h.db", "--html", "out.html")
            self.assertNotIn("out of memory", self.finish(report, LEAK, ERROR, INCONCLUSIVE)[1])

    def test_dates_agree_with_pythons(self):
        folder, expected = self.folder(clean("a")), []
        for i in range(12 * SCALE):
            zone = timezone(timedelta(minutes=15 * self.random.randint(-48, 56)))
            expected.append((str(i), self.random.randrange(86400, 1 << 33)))
            spelled = datetime.fromtimestamp(expected[-1][1], zone).isoformat()
            flags = ["--commit", i, "--lane", i, "--date", spelled]
            self.leakloop("history", "record", "h.db", folder, *flags, status=CLEAN)
        with closing(sqlite3.connect(self.scratch / "h.db")) as history:
            stored = history.execute("SELECT commit_id, date FROM runs ORDER BY id").fetchall()
        self.assertEqual(stored, expected)


if __name__ == "__main__":
    unittest.main()
