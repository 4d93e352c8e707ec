"""When a leak is no longer the one that the baseline knows. KNOWN is a test with such loops."""

import itertools
import json
import os
import random
import re
import unittest

from made_up import cause, caused, clean, finding, frame, leak, line, meter, site
from report_case import CLEAN, COMMAND, INCONCLUSIVE, LEAK, ReportCase


def added_up(name, sizes):
    """A leak of these sizes, one for each iteration."""
    levels = list(itertools.accumulate(sizes))
    blocks = {"blocks_per_iteration": sum(map(bool, sizes)) / len(sizes)}
    found = finding(site(levels[-1] / len(sizes), "grow", **blocks), **blocks)
    samples = [[i + 1, level] for i, level in enumerate(levels)][::8]
    return leak(name, found, meters=[meter("heap", samples)])


def descriptors(rate, targets):
    listed = [{"target": name, "count": count} for name, count in targets.items()]
    return finding(meter="fds", unit="objects", per_iteration=rate, targets=listed)


class Comparing(ReportCase):
    def compare(self, before, now, status):
        return self.report(self.folder(*now), "--baseline", self.folder(*before), status=status)

    def change(self, before, now):
        return self.compare([leak("a", before)], [leak("a", now)], LEAK).facts("a")["What changed"]

    def assert_known(self, before, now):
        self.compare([leak("a", before)], [leak("a", now)], CLEAN)


class Causes(Comparing):
    def category(self, before, now):
        status = self.start(COMMAND, "report", self.folder(now), "--baseline", self.folder(before))
        return re.match(r" *(\w+):", self.finish(status, CLEAN, LEAK)[1])[1]

    def test_a_short_loop_at_a_flagged_holder_is_known_by_that_holder(self):
        def result(reason, rate, source="kept.append(x)"):
            made = caused(
                "a", cause(rate, at=line("/ci/train.py", 1, source, source)), reason=reason
            )
            made["findings"][0]["reason"] = reason
            return made

        long, short = result("steady", 9000), result("same_holder", 6000, "x = make()")
        self.assertEqual(self.category(long, short), "Known")
        self.assertEqual(self.category(short, long), "Known")  # which has the container's room
        self.assertEqual(self.category(short, result("same_holder", 9000)), "Worse")
        self.assertEqual(self.category(result("steady", 8000, "x = make()"), long), "Worse")

    def test_a_bug_is_known_by_two_of_its_function_line_holder_and_rate(self):
        def bug(function="step", source="total = total + loss", key="held total", rate=1000):
            return cause(
                rate, at=line(f"/{function}/train.py", len(source), source, function), key=key
            )

        for now, category in (
            ([bug(rate=1150)], "Known"),
            ([bug(function="run")], "Known"),
            ([bug(source="total += loss")], "Known"),
            ([bug(key="held self.total")], "Known"),
            ([bug(rate=1250)], "Worse"),
            ([bug(source="sum = sum + loss", key="held sum")], "Known"),
            ([bug(source="log.append(x)", key="held log", rate=900)], "Worse"),
            ([bug(), bug(source="log.append(x)", key="held log", rate=8)], "Worse"),
            ([bug(), bug(function="evaluate", rate=8)], "Worse"),
        ):
            with self.subTest(now):
                self.assertEqual(self.category(caused("a", bug()), caused("a", *now)), category)

    def test_two_lost_leaks_in_one_function_are_told_apart_by_their_lines(self):
        def lost(source, rate):
            holder = {"kind": "lost", "text": "lost", "path": []}
            return caused("a", cause(rate, at=line("/a.c", 3, source), key="lost", holder=holder))

        self.assertEqual(self.category(lost("malloc(n)", 99), lost("malloc(n)", 50)), "Known")
        self.assertEqual(self.category(lost("malloc(n)", 99), lost("strdup(s)", 50)), "Worse")

    def test_a_baseline_without_causes_is_compared_by_its_sites(self):
        now = caused("a")
        self.assertEqual(self.category(leak("a", *now["findings"]), now), "Known")
        self.assertEqual(self.category(leak("a"), now), "Worse")


class Sites(Comparing):
    def test_a_function_is_known_by_its_file_too(self):
        for known, other in ("enc.py", "dec.py"), ("/a/enc/model.py", "/b/dec/model.py"):
            before = site(4000, frame("forward", known))
            same = site(4000, frame("forward", known.replace("/a/", "/b/")))
            now = finding(same, site(600, frame("forward", other)))
            self.assertIn(f"forward ({other}:41) is new", self.change(finding(before), now))
            self.assert_known(finding(before), finding(same | {"per_iteration": 3000}))

    def test_a_site_is_new_only_if_the_earlier_samples_have_no_room_for_it(self):
        known, rare = site(100, "grow"), site(1, "fail", blocks_per_iteration=0.01)
        self.assertIn("at fail", self.change(finding(known), finding(known, rare)))
        self.assert_known(finding(known, per_iteration=100.9), finding(known, rare))

    def test_growth_that_only_one_run_blamed_is_the_same_leak(self):
        whole = leak("a", finding(site(5, "make"), site(30, "make"), site(9, "append")))
        part = whole | {"findings": [finding(site(5, "make"))]}
        self.compare([whole], [part], CLEAN)
        self.compare([part], [whole], CLEAN)

    def test_descriptors_are_known_by_their_kind(self):
        before = descriptors(0.5, {"/tmp/a1b2/train.bin": 256, "/dev/nvidia0": 256})
        self.assert_known(before, descriptors(0.5, {"/tmp/x/test.bin": 256, "/dev/nvidia1": 256}))
        self.assert_known(before, descriptors(0.5, {"/tmp/x/train.bin": 512, "pipe": 16}))
        for other in "socket", "/tmp/x/train.log":
            now = descriptors(0.52, {"/tmp/x/train.bin": 512, other: 20})
            self.assertIn(other, self.change(before, now))


class Samples(Comparing):
    def test_random_leaks_are_known_until_they_grow_beyond_chance(self):
        chance = random.Random(1)

        def run(factor):
            draws = {
                "sizes": lambda: int(factor * chance.lognormvariate(6, 1.5)),
                "path": lambda: 500 * (chance.random() < factor * 0.1),
            }
            return [
                added_up(f"{name}/{i}", [draw() for _ in range(1024)])
                for name, draw in draws.items()
                for i in range(20)
            ]

        before = run(1)
        self.compare(before, run(1), CLEAN)
        self.assertEqual(set(self.compare(before, run(3), LEAK).categories.values()), {"Worse"})

    def test_a_regular_leak_has_no_chance_to_plead(self):
        before, now = ([64 * (i % period == 0) for i in range(1024)] for period in (8, 6))
        self.compare([added_up("a", before)], [added_up("a", now)], LEAK)

    def test_a_container_that_doubles_may_be_anywhere_between_two_steps(self):
        def doubling(first):
            steps = {first << k: first << k for k in range(11)}
            return added_up("a", [8 * steps.get(i, 0) for i in range(1024)])

        self.compare([doubling(17)], [doubling(31)], CLEAN)

    def test_a_leak_that_ends_its_loop_early_says_so(self):
        capped = leak("a", finding(site(16 << 20, "grow"), reason="cap"), iterations=65)
        self.assertIn("65 iterations, too few", self.compare([capped], [capped], CLEAN).markdown)

    def test_a_leak_is_not_fixed_by_not_measuring_it(self):
        for name in "cuda", "gauge:removed":
            before = leak("a", finding(site(8, "f"), meter=name))
            reports = self.compare([before], [clean("a")], CLEAN)
            self.assertIn(f"Missing: a: {name} was not measured", reports.terminal)

    def test_real_leaks_show_beside_a_known_one_and_bounded_growth_passes(self):
        known = os.environ["KNOWN"]
        self.leakloop("run", "--results", "before", known, status=LEAK)
        self.leakloop("run", "--results", "untold", known, "more", status=LEAK)
        for each in (self.scratch / "untold").iterdir():
            if not each.name.startswith("doubling."):
                each.unlink()
        self.report("untold", "--baseline", "before", status=INCONCLUSIVE)
        self.leakloop("run", "--results=now", "--baseline=before", known, "more", status=LEAK)
        worse = dict.fromkeys(["doubling", "rare", "fds/doubling", "fds/swapped"], "Worse")
        reports = self.report("now", "--baseline", "before", status=LEAK)
        self.assertEqual(reports.categories, worse | {"filling": "Known", "once": "Known"})
        (rare,) = (self.scratch / "now").glob("rare.*")
        sites = json.loads(rare.read_text())["findings"][0]["sites"]
        self.assertEqual(len(sites), 2)
        self.assertIn("fresh", [each["function"] for each in sites[1]["stack"]])


if __name__ == "__main__":
    unittest.main()
