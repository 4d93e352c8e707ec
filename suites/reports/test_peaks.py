"""Memory that a step needs and gives back. SPECIMEN is a test."""

import os
import unittest

from made_up import clean, leak
from report_case import CLEAN, LEAK, ReportCase

SPECIMEN = os.environ["SPECIMEN"]
MIB = 1 << 20
LINE = r"specimen\.c:\d+ .*scratch = malloc"


class Limit(ReportCase):
    def test_a_peak_over_the_limit_is_a_leak_at_its_line(self):
        for flags in [], ["--quick"]:
            run = ["run", "--results", self.folder(), *flags, "--peak-limit", "1 MiB", SPECIMEN]
            self.leakloop(*run, f"peak+{MIB}", status=CLEAN)
            self.assertRegex(self.leakloop(*run, f"peak+{MIB + 1}", status=LEAK), LINE)
            reports = self.report(run[2], status=LEAK)
            self.assertIn("heap peaks at 1 MiB", reports.markdown)
            self.assertRegex(reports.annotations[0], r"file=[^,]*specimen\.c")

    def test_it_hides_no_growth(self):
        said = self.leakloop("run", "--peak-limit", "1KB", SPECIMEN, "leak", status=LEAK)
        self.assertIn("grows by 40 B", said)

    def test_a_known_leak_does_not_count_towards_it(self):
        self.leakloop("run", "--results", "main", SPECIMEN, "leak", status=LEAK)
        self.leakloop("run", "--baseline=main", "--peak-limit=1KB", SPECIMEN, "leak", status=CLEAN)


class Margin(ReportCase):
    def test_a_known_or_fixed_leak_hides_no_rise(self):
        def known(spike=0, length=1):
            result = leak("a")
            heap = result["meters"][0]
            heap |= {"final": length * heap["final"], "peak": length * heap["peak"] + spike}
            return result

        over = known() | {
            "unsettled": ["heap is over the limit of its peak, even without the leak"]
        }
        for now, status in (
            (known(length=4), CLEAN),
            (known(spike=MIB), LEAK),
            (over, LEAK),
            (clean("a", peak=4096), CLEAN),
            (clean("a", peak=MIB), LEAK),
        ):
            baseline = ["--baseline", self.folder(known()), "--peak-margin", 10]
            reports = self.report(self.folder(now), *baseline, status=status)
            self.assertEqual("peak" in reports.terminal, status == LEAK)

    def test_a_real_rise_is_listed_with_its_line_and_fails_beyond_the_margin(self):
        self.leakloop("run", "--results", "main", SPECIMEN, "peak+4096", status=CLEAN)
        now = ["run", "--results", "now", "--baseline", "main", "--peak-margin", "20%"]
        self.assertRegex(self.leakloop(*now, SPECIMEN, f"peak+{64 * MIB}", status=LEAK), LINE)
        listed = self.report("now", "--baseline", "main", status=CLEAN)
        self.assertIn("the peak of heap went from 4096 B to 64 MiB", listed.terminal)
        failed = self.report("now", "--baseline", "main", "--peak-margin", 20, status=LEAK)
        self.assertRegex(failed.facts("peak")["At the peak"], LINE)
        self.assertRegex(failed.annotations[0], r"^::error file=[^,]*specimen\.c")

    def test_a_peak_in_any_iteration_counts(self):
        self.leakloop("run", "--results", "main", SPECIMEN, "tenth+40000", status=CLEAN)
        now = ["run", "--baseline", "main", "--peak-margin", "10", SPECIMEN]
        self.leakloop(*now, "tenth+40000", status=CLEAN)
        self.leakloop(*now, "tenth+50000", status=LEAK)
        self.assertRegex(self.leakloop(*now, f"tenth+{64 * MIB}", status=LEAK), LINE)

    def test_each_change_gets_its_category(self):
        changes = {
            "within": (MIB, 1.09 * MIB, "Clean"),
            "beyond": (MIB, 1.11 * MIB, "Higher peak"),
            "tiny": (100, 900, "Clean"),
            "lower": (2 * MIB, MIB, "Lower peak"),
        }
        before, now = (
            self.folder(*(clean(name, peak=int(each[i])) for name, each in changes.items()))
            for i in (0, 1)
        )
        reports = self.report(now, "--baseline", before, "--peak-margin", 10, status=LEAK)
        self.assertEqual(reports.categories, {name: each[2] for name, each in changes.items()})

    def test_a_thorough_peak_is_not_held_to_a_quick_one(self):
        before, now = self.folder(clean("a", quick=True)), self.folder(clean("a", peak=MIB))
        reports = self.report(now, "--baseline", before, "--peak-margin", 10, status=CLEAN)
        self.assertIn("its peak is not compared", reports.terminal)


if __name__ == "__main__":
    unittest.main()
