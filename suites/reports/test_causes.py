"""Every format leads with causes, says each once, and keeps the sites a step away."""

import json
import re
import sys
import unittest
from urllib.parse import unquote

from made_up import (
    cause,
    caused,
    clean,
    error,
    finding,
    finding_of,
    frame,
    inconclusive,
    leak,
    line,
    site,
)
from report_case import CLEAN, ERROR, INCONCLUSIVE, LEAK, ReportCase
from test_formats import AWKWARD, without_code

PLACE = "/ci/train.py:18  total = total + loss"
TOLD = [
    PLACE,
    "heap grows by 34.4 KiB in 61 blocks per iteration; memory runs out in 3 hours at this pace",
    "`total` holds an autograd graph",
    "the memory comes from /ci/train.py:16  loss = model(x).sum()",
    "inside at::native::addmm (libc.so.6+0x11a4)",
    "called from epoch (main.py:7)",
    "fix: add loss.item()",
]
LOG = cause(720, key="held log", at=line("/ci/log.py", 3, "log.append(x)"), share=0.02, holder=None)
DESCRIPTORS = finding(
    meter="fds", unit="objects", per_iteration=1.0, targets=[{"target": "/dev/null", "count": 9}]
)

# Stands in for a program, so that the results are the test's own whatever the library writes.
WRITE_RESULTS = """
import json, os, sys
for i, result in enumerate(json.loads(sys.argv[1])):
    with open("{LEAKLOOP_RESULTS}/{}.{LEAKLOOP_RUN}.0.json".format(i, **os.environ), "w") as file:
        json.dump(result, file)
"""


def merging_texts(reports):
    return reports.terminal, reports.markdown, unquote("\n".join(reports.annotations))


def texts(reports):
    return *merging_texts(reports), "".join(reports.junit.itertext())


def annotated_lines(reports):
    return re.findall(r"(?m)^::error file=(.*?),line=(\d+),", "\n".join(reports.annotations))


class OneLoop(ReportCase):
    def test_a_cause_is_told_once_and_in_order(self):
        for text in texts(self.report(self.folder(caused("a")), status=LEAK)):
            self.assertEqual([text.count(words) for words in TOLD], [1] * len(TOLD), text)
            self.assertEqual(sorted(TOLD, key=text.index), TOLD)
            self.assertNotIn("98%", text)

    def test_two_bugs_get_their_shares_and_an_annotation_each(self):
        reports = self.report(self.folder(caused("a", cause(), LOG)), status=LEAK)
        self.assertEqual(annotated_lines(reports), [("/ci/train.py", "18"), ("/ci/log.py", "3")])
        for text in texts(reports):
            self.assertRegex(text, r"(?s)\(98% of its growth\).*log\.append.*\(2% of its growth\)")
        self.assertIn("(1 loop: 1 leak)", reports.terminal)

    def test_sites_are_one_step_away(self):
        folder = self.folder(caused("a", cause(), LOG))
        terminal, markdown, annotations, junit = texts(self.report(folder, status=LEAK))
        self.assertNotIn("forward0", terminal + annotations)
        self.assertRegex(markdown, "(?s)<details>.*forward0.*</details>.*log.append.*forward1")
        self.assertRegex(junit, "(?s)log.append.*alloc_cpu.*forward0.*forward1")
        listed = self.leakloop("report", folder, "--sites", status=LEAK)
        self.assertRegex(listed, "(?s)alloc_cpu.*forward0.*backward0.*log.append.*forward1")
        self.assertEqual(listed.count("`total` holds"), 1)

    def test_a_site_of_no_cause_is_listed_as_such(self):
        loop = caused("a")
        del loop["findings"][0]["sites"][1]["cause"]
        listed = self.leakloop("report", self.folder(loop), "--sites", status=LEAK)
        self.assertRegex(listed, "(?s)forward0.*of no known cause.*backward0")

    def test_suspects_are_no_verdict_and_have_sites_too(self):
        for causes in [cause()], None:
            loop = inconclusive("a", suspects=[finding_of(cause())], causes=causes)
            reports = self.report(self.folder(loop), "--sites", status=INCONCLUSIVE)
            for text in texts(reports):
                self.assertRegex(text, "(?s)not steadily.*suspect: .*heap grows by 34.4 KiB")
            self.assertIn("from backward0", reports.terminal)

    def test_no_meter_that_leaks_goes_untold(self):
        also = [{"meter": "fds", "unit": "objects", "per_iteration": 1.0}]
        for others in also, None:
            loop = leak("a", finding_of(cause()), DESCRIPTORS, causes=[cause(also=others)])
            reports = self.report(self.folder(loop), status=LEAK)
            self.assertEqual(len(reports.annotations), 1 if others else 2)
            for text in texts(reports):
                self.assertRegex(text, "(?s)fds grows by 1 per.*9 left behind: +/dev/null")

    def test_a_cause_needs_only_its_rate(self):
        loop = leak("a", causes=[{"per_iteration": 240}])
        reports = self.report(self.folder(loop), status=LEAK)
        self.assertEqual(
            reports.annotations, ["::error title=Leak%3A a::heap grows by 240 B per iteration%0A"]
        )

    def test_paths_are_relative_to_the_checkout(self):
        for name in "train.py", "main.py":
            (self.scratch / name).touch()
        reports = self.report(self.folder(caused("a")), status=LEAK)
        self.assertEqual(annotated_lines(reports), [("train.py", "18")])
        self.assertNotIn("/ci/", reports.terminal)

    def test_source_text_stays_text(self):
        for words in *AWKWARD, "::error::forged", "\u3000::error::forged", "\x1b[2J\n::error::x":
            place = line(words, 1, words + "x" * 5000)
            holder = {"text": words, "hint": words}
            odd = cause(at=place, origin=place, pace=words, holder=holder)
            reports = self.report(self.folder(caused("a", odd)), "--sites", status=LEAK)
            self.assertNotRegex(reports.terminal, r"(?m)^\s*::|##\[|\x1b|x{201}")
            self.assertNotRegex(without_code(reports.markdown), r"[`<>@|&_\[]|#1|GH-2|www|:smile")
            self.assertEqual(len(reports.annotations), 1)
            self.assertEqual(reports.page.count("</script"), 2)

    def test_a_bad_field_is_named(self):
        stray = finding(site(8, "f", cause=1))
        for loop, fault in (
            (leak("a", causes={}), '"causes" should be a list'),
            (leak("a", causes=[7]), '"causes" should be objects'),
            (leak("a", causes=[cause(per_iteration=None)]), 'a number in "per_iteration"'),
            (leak("a", causes=[cause(at="train.py")]), '"at" should be an object'),
            (leak("a", causes=[cause(at={"source": 1})]), '"source" should hold text'),
            (leak("a", causes=[cause(share="most")]), '"share" should hold a number'),
            (leak("a", causes=[cause(also=[1])]), "should be inside an object"),
            (leak("a", stray, causes=[cause()]), '"cause" should be an index'),
        ):
            self.assertIn(fault, self.leakloop("report", self.folder(loop), status=ERROR))


class ManyLoops(ReportCase):
    def test_a_cause_is_one_entry_that_names_its_loops(self):
        ranks = [caused("a", cause(900 - i), labels={"rank": str(i)}) for i in range(12)]
        reports = self.report(self.folder(*ranks), status=LEAK)
        for text in merging_texts(reports):
            self.assertEqual(text.count(PLACE), 1)
            self.assertRegex(text, r"(?s)grows by 900 B.*Slowest: 889 B.*rank=11")
        self.assertIn("Leak: a [rank=0], a [rank=1], a [rank=2] and 9 more\n", reports.terminal)
        self.assertIn("(12 loops: 12 leaks)", reports.terminal)
        self.assertIn("### Leak (12)", reports.markdown)
        self.assertEqual(len(list(reports.junit.iter("failure"))), 12)

    def test_another_key_or_place_is_another_cause(self):
        places = [line("/ci/train.py", 19, ""), line("/ci/eval.py", 18, "")]
        places += [frame(name, "", 0) for name in ("stripped", "another")]
        causes = [cause(), cause(key="held other"), *(cause(at=each) for each in places)]
        causes += [cause(key=None, at=None)] * 2
        loops = [caused(f"loop{i}", each) for i, each in enumerate(causes)]
        self.assertEqual(len(self.report(self.folder(*loops), status=LEAK).annotations), len(loops))

    def test_a_loop_that_has_missed_the_store_goes_with_one_that_has_seen_it(self):
        holder = cause()["holder"] | {"lacks_store": True}
        short = cause(90_000, holder=holder, at=line("/ci/model.py", 5, "y = layer(x)"))
        reports = self.report(self.folder(caused("a", short), caused("b")), status=LEAK)
        self.assertEqual(annotated_lines(reports), [("/ci/train.py", "18")])
        self.assertIn("Leak: b, a\n", reports.terminal)

    def test_what_differs_within_a_cause_is_said(self):
        other = cause(8, meter="cuda", origin=line("/ci/eval.py", 5, "", "score"))
        loops = [caused("a"), leak("b", finding(meter="cuda", per_iteration=8), causes=[other])]
        for text in merging_texts(self.report(self.folder(*loops), status=LEAK)):
            self.assertRegex(text, "Another meter: cuda, in `?b")
            self.assertRegex(text, r"Another origin: `?score \(/ci/eval.py:5\)`?, in `?b")

    def test_categories_are_never_merged(self):
        now, before = self.folder(*map(caused, "abc")), self.folder(caused("c"))
        reports = self.report(now, "--baseline", before, status=LEAK)
        self.assertEqual(
            re.findall(r"(?m)^  (\w+: .*)", reports.terminal), ["New: a, b", "Known: c"]
        )
        self.assertEqual(reports.markdown.count(PLACE), 2)

    def test_a_known_leak_keeps_its_caveat(self):
        capped = caused("b", iterations=8)
        capped["findings"][0]["reason"] = "cap"
        folder = self.folder(caused("a"), capped)
        reports = self.report(folder, "--baseline", folder, status=CLEAN)
        self.assertRegex(reports.terminal, "stopped after 8 iterations.*, in b\n")

    def test_the_nightly_keeps_each_first_bad_commit(self):
        for night in range(1, 5):
            for lane, first_bad in ("gcc", 2), ("asan", 3):
                self.record(night, caused("a") if night >= first_bad else clean("a"), lane=lane)
        for text in merging_texts(self.nightly(status=LEAK)):
            self.assertEqual(text.count(PLACE), 1)
            self.assertRegex(text, r"First bad: c2 \S+, in `?a \[lane=gcc\]")
            self.assertRegex(text, r"First bad: c3 \S+, in `?a \[lane=asan\]")

    def test_every_error_is_named(self):
        killed = [error(f"loop{i}", causes=[cause()]) for i in range(5)]
        terminal = self.report(self.folder(*killed), status=ERROR).terminal
        self.assertIn("loop0, loop1, loop2, loop3, loop4: the loop never ended", terminal)

    def test_every_loop_has_its_sites(self):
        other = leak("c", finding(site(8, "elsewhere", cause=0)), causes=[cause(8)])
        folder = self.folder(caused("a"), caused("b"), other)
        listed = self.leakloop("report", folder, "--sites", status=LEAK)
        self.assertRegex(listed, "(?s)in a:.*forward0.*in b: as above.*in c:.*elsewhere")


class OldResults(ReportCase):
    def test_sites_are_grouped_by_holder_or_else_by_own_frame(self):
        held, lost = {"kind": "held", "text": "held by `cache`"}, {"kind": "lost", "text": "lost"}
        sites = [
            site(40, frame("f", line=1), holder=lost),
            site(30, frame("g", line=2), holder=held),
            site(20, frame("h", line=3), holder=held),
            site(6, frame("i", line=4), holder=lost),
            site(2, frame("strdup", own=False), frame("j", line=5)),
            site(2, frame("j", line=5)),
        ]
        reports = self.report(self.folder(leak("a", finding(*sites))), status=LEAK)
        self.assertEqual([number for _, number in annotated_lines(reports)], ["2", "1", "4", "5"])
        self.assertEqual(re.findall(r"\((\d+)% of", reports.terminal), ["50", "40", "6", "4"])

    def test_one_line_on_two_meters_is_one_cause(self):
        loop = leak("a", finding(site(8, "f")), finding(site(4096, "f"), meter="mmap"))
        (annotation,) = self.report(self.folder(loop), status=LEAK).annotations
        self.assertRegex(annotation, "heap grows by 8 B.*mmap grows by 4096 B")

    def test_a_baseline_without_causes_still_knows_the_leak(self):
        before = self.folder(leak("a", finding(site(240, "f"))))
        now = self.folder(leak("a", finding(site(240, "f", cause=0)), causes=[cause(240)]))
        self.assertEqual(
            self.report(now, "--baseline", before, status=CLEAN).categories, {"a": "Known"}
        )


class RunSummary(ReportCase):
    def summary(self, *results, status):
        program = [sys.executable, "-c", WRITE_RESULTS, json.dumps(results)]
        return self.leakloop("run", "--", "env", "-u", "LD_PRELOAD", *program, status=status)

    def test_each_cause_has_one_line_whatever_the_message_says(self):
        (self.scratch / "train.py").touch()
        message = "a: leak\n    and 3 more in the result file"
        loops = [caused("a", cause(), LOG, message=message), caused("b", message=message)]
        first, second, total = self.summary(*loops, clean("c"), status=LEAK).strip().split("\n")
        self.assertRegex(first, r"^LEAK +a, b: heap grows by 34.4 KiB.*, at train.py:18  total = ")
        self.assertRegex(second, r"LEAK +a: heap grows by 720 B.*/ci/log.py:3  log.append\(x\)$")
        self.assertEqual(total, "leakloop: leak (3 loops: 1 clean, 2 leak)")

    def test_a_loop_without_a_verdict_says_why_and_what_is_suspected(self):
        said = self.summary(inconclusive("a", causes=[cause()]), status=INCONCLUSIVE)
        self.assertRegex(said, f"a: .*not steadily; suspect: heap .*{re.escape(PLACE)}")

    def test_it_neither_commands_a_runner_nor_points_into_a_temporary_folder(self):
        odd = caused("a", cause(at=line("a.py", 1, "##[error]forged")))
        said = self.summary(odd, leak("b", causes=7), status=ERROR)
        self.assertIn("is not a result that can be read", said)
        self.assertNotRegex(said, r"##\[|/leakloop-")


if __name__ == "__main__":
    unittest.main()
