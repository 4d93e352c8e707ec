"""The HTML report in headless Chromium, which CHROMIUM names."""

import os
import shlex
import sys
import unittest

from chromium import Chromium
from made_up import cause, caused, clean, error, finding, frame, leak, line, outcome, site
from report_case import CLEAN, ERROR, LEAK, ReportCase

HOLDER = {"kind": "held", "text": "held by `cache`", "hint": "clear it", "path": []}
NAMES = ".entry .name b"


class Page(ReportCase):
    @classmethod
    def setUpClass(cls):
        cls.browser = Chromium(os.environ["CHROMIUM"])
        cls.addClassCleanup(cls.browser.close)

    def tearDown(self):
        self.browser.evaluate("0")
        self.assertEqual(self.browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(self.browser.seen("Log.entryAdded"), [])

    def open(self, *fragment, **settings):
        self.browser.open(self.scratch / "out.html", *fragment, **settings)

    def open_sample(self, *fragment, **settings):
        stack = site(240, frame("_int_malloc", "", 0, own=False), "sgd_step", holder=HOLDER)
        loops = [clean("ops/add"), clean("ops/mul"), leak("sgd", finding(stack)), error("oom")]
        self.report(self.folder(*loops), status=ERROR)
        self.open(*fragment, **settings)

    def each(self, selector, expression):
        nodes = f"[...document.querySelectorAll({selector!r})]"
        return self.browser.evaluate(f"{nodes}.map((node) => {expression})")

    def texts(self, selector):
        return self.each(selector, "node.textContent")

    def click(self, selector):
        """Waits for what opens, which is built in a later task."""
        self.each(selector, "node.click()")
        self.browser.evaluate(
            "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        )

    def test_the_nightly_says_what_is_new_and_since_when_in_closed_rows(self):
        self.record(1, leak("old"), clean("new"), clean("gone"), lane="gcc")
        self.record(2, leak("old"), leak("new"), lane="gcc")
        self.nightly(status=LEAK)
        self.open()
        self.assertEqual(self.texts("h1"), ["Failed 2 leaks (1 new)"])
        self.assertIn("2 loops and 1 other entry", self.texts("#scope")[0])
        self.assertEqual(self.texts(NAMES), ["new", "old", "gone"])
        self.assertEqual(self.texts(".entry:not([open]) .commits"), ["First bad c1 (2025-03-01)"])

    def test_a_bug_shows_one_command_as_it_is_to_be_pasted(self):
        words = f"./tests 'a  {'f' * 40}'"
        for night, make in (1, clean), (2, caused):
            self.record(night, make("a"), make("b"), outcome() | {"command": shlex.split(words)})
        self.nightly(status=LEAK)
        self.open()
        self.click(".entry:not([open]) > summary")
        self.click(".member > summary")
        self.assertEqual(len(self.texts(".member .facts")), 2)
        (command,) = self.each(".command dd", "node.innerText")
        self.assertTrue(command.endswith(f"--only '^a$' -- {words}"), command)

    def test_a_watched_run_leads_with_its_memory_over_the_steps(self):
        worker = {"worker": "0", "processes": 3, "grows": False, "samples": [[1, 0], [900, 64]]}
        watch = {"step": "a call of <b>", "convicted_at": 512, "epoch_count": 2}
        watch |= {"epochs": [[1, 1], [2, 257]], "workers": [worker], "passes": [[1, 256]]}
        watch |= {"resident": [[1, 100 << 20], [1024, 101 << 20]]}
        watch |= {"peaks": [{"phase": "passes", "step": 256, "bytes": 102 << 20}]}
        remarks = [{"kind": "slow_growth", "text": "heap grows by 8 B"}]
        self.report(self.folder(caused("train.py", watch=watch, remarks=remarks)), status=LEAK)
        self.open()
        self.assertEqual(self.texts(".body > :first-child h3"), ["1,024 steps in 2 epochs"])
        self.assertEqual(self.texts(".timeline .note"), ["A step is a call of <b>."])
        titles = ["Resident memory", "Heap of worker 0"]
        self.assertEqual(self.texts(".timeline figcaption b"), titles)
        marks = ["epoch 1", "2", "", "leak found", "peak 102 MiB"]
        self.assertEqual(self.texts(".memory .mark"), marks)
        places = self.each(".mark.passes, .mark.flagged, .mark.peak", "node.style.left")
        self.assertEqual(places, ["25%", "50%", "25%"])
        self.assertRegex(self.texts(".memory .key")[1], r"^leaked: [\d.,]+ [KM]iB at the end$")
        self.assertEqual(len(self.texts(".memory .band")), 1)
        self.assertIn("2 restarts", self.texts(".timeline .readout")[1])
        self.assertIn("total = total + loss", self.texts(".cause h3")[0])
        self.assertIn("heap grows by 8 B", self.texts(".facts dd"))

    def test_an_audit_is_a_table_of_classes_and_scenarios(self):
        test = {"changes": 1, "test": ["def test():", "    step('<b>')"]}
        loops = [clean(f"audit/zoo.{each}/defaults") for each in ("Adam", "Lion")]
        loops += [
            clean("audit/zoo.Lion/closure"),
            caused("audit/zoo.Lion/decay=0.1", scenario=test),
        ]
        self.report(self.folder(*loops, clean("other")), status=LEAK)
        self.open(size=(340, 700))
        self.assertEqual(self.texts("tbody th"), ["Lion", "Adam"])
        self.assertEqual(self.texts("tbody .count"), ["3", "1"])
        self.assertEqual(self.texts("tbody .summary"), ["decay=0.1"])
        self.assertEqual(self.texts(NAMES), ["audit/zoo.Lion/decay=0.1", "other"])
        self.click(".entry.leak > summary")
        self.assertEqual(self.each(".command dd", "node.innerText"), ["\n".join(test["test"])])
        self.assertLessEqual(max(self.each("body *", "node.getBoundingClientRect().right")), 340)
        self.click("tbody tr:last-child button")
        self.assertEqual(self.texts(NAMES), ["audit/zoo.Adam/defaults"])

    def test_what_needs_attention_comes_first_with_its_evidence_and_no_request(self):
        self.open_sample()
        self.assertEqual(self.texts("h1"), ["Failed 1 error, 1 leak"])
        self.assertEqual(self.texts(NAMES), ["oom", "sgd", "ops/add", "ops/mul"])
        self.assertEqual(self.texts(".holder p"), ["Holder held by cache", "Fix clear it"])
        self.assertEqual(self.texts(".holder code"), ["cache"])
        self.assertEqual(self.texts("figcaption b"), ["Heap"])
        self.assertIn("malloc", self.texts(".about")[0])
        self.click(".meters > .fold > summary")
        titles = ["Heap", "Mapped memory", "Open files", "Threads", "Resident memory"]
        self.assertEqual(self.texts("figcaption b"), titles)
        self.assertEqual(self.texts(".leaking .readout"), ["+240 B/iter"])
        heights = self.each(".chart .line", "node.getBoundingClientRect().height")
        self.assertTrue(heights[0] > 100 and heights[1] < 5, heights)
        self.assertEqual(self.texts("h3.source"), ["sgd_step (/ci/src/model.c:41)"])
        self.assertEqual(self.texts(".function"), [])
        self.click(".sites > .fold > summary")
        self.assertEqual(self.texts(".function"), ["sgd_step"])
        self.click(".site .fold > summary")
        self.assertEqual(self.texts(".site .fold .function"), ["_int_malloc", "sgd_step"])
        addresses = [
            each["request"]["url"] for each in self.browser.seen("Network.requestWillBeSent")
        ]
        self.assertEqual(addresses, [(self.scratch / "out.html").as_uri()])

    def open_shared_cause(self, *fragment, **settings):
        other = cause(64, key="held log", at=line("/ci/log.py", 3, "log.append('<b>')"))
        loops = [caused(f"loop{i}", cause(1000 - i)) for i in range(59)]
        self.report(self.folder(*loops, caused("both", cause(100), other)), status=LEAK)
        self.open(*fragment, **settings)

    def test_a_cause_is_one_row_in_which_every_loop_has_its_charts_and_sites(self):
        self.open_shared_cause()
        self.assertEqual(self.texts("h1"), ["Failed 60 leaks"])
        self.assertEqual(self.texts(".names"), ["loop0, loop1, loop2 and 57 more", "both"])
        self.assertEqual(self.texts(".brief.source")[1], "/ci/log.py:3  log.append('<b>')")
        self.click("section > .fold > summary")
        self.assertEqual(len(self.texts(".member")), 60)
        self.click(".fold > .member:last-child > summary")
        self.assertEqual(self.texts(".member[open] .name"), ["both"])
        self.assertEqual(self.texts(".leaking .readout"), ["+164 B/iter"])
        self.click(".sites > .fold > summary")
        self.assertEqual(self.texts(".function"), ["forward0", "backward0"])
        self.assertEqual(self.texts("h3.source"), ["/ci/train.py:18  total = total + loss"])
        self.assertEqual(len(self.texts(".holder")), 1)

    def test_search_narrows_a_cause_to_its_loops_and_finds_source_text(self):
        self.open_shared_cause("#q=loop57")
        self.assertEqual(self.texts(NAMES), ["loop57"])
        self.assertEqual(self.texts(".leaking .readout"), ["+943 B/iter"])
        self.open("#q=log.append")
        self.assertEqual(self.texts(NAMES), ["both"])

    def test_a_cause_in_many_loops_fits_a_phone(self):
        self.open_shared_cause(size=(340, 700))
        self.click(".member:first-of-type > summary")
        self.assertLessEqual(max(self.each("body *", "node.getBoundingClientRect().right")), 340)

    def test_the_keyboard_reaches_search_rows_and_charts(self):
        self.open_sample()
        self.browser.press("/", *"OPS mul")
        self.assertEqual(self.texts(NAMES), ["ops/mul"])
        self.open_sample()
        self.browser.press("j", "j", "j", "k")
        self.assertEqual(self.texts(":focus .name b"), ["sgd"])
        self.browser.press("Tab", "Tab", "Home", "ArrowRight")
        self.assertEqual(self.texts(".leaking .readout"), ["2,160 B at iteration 9"])
        self.browser.press("j", "Enter")
        self.assertEqual(self.texts("[open] .name b"), ["sgd", "ops/add"])

    def test_search_finds_stacks_and_filters_can_be_linked_to(self):
        self.open_sample("#q=_int_malloc")
        self.assertEqual(self.texts(NAMES), ["sgd"])
        self.click("[value=Clean]")
        self.assertEqual(self.texts("#tally"), ["Nothing matches."])
        self.assertEqual(self.browser.evaluate("location.hash"), "#q=_int_malloc&only=Clean")
        self.open("#only=Clean")
        self.assertEqual(self.texts(NAMES), ["ops/add", "ops/mul"])

    def test_the_theme_follows_the_system_and_the_button(self):
        def background():
            return self.each("body", "getComputedStyle(node).backgroundColor")

        self.open_sample(scheme="light")
        light = background()
        self.click("#theme")
        dark = background()
        self.assertNotEqual(light, dark)
        self.open(scheme="dark")
        self.assertEqual(background(), dark)
        self.click("#theme")
        self.assertEqual(background(), light)

    def test_users_text_stays_text_and_fits_a_phone(self):
        words = "</script><!--<script><img src=x onerror=\"document.title='ran'\">" + "x" * 200
        holder = {"kind": words, "text": words, "hint": words, "path": [{"text": words}] * 2}
        found = finding(
            site(8, frame(words, words), holder=holder),
            meter=words,
            holder_note=words,
            targets=[{"target": words, "count": 1}],
        )
        for night in 1, 2:
            self.record(night, leak(words, found, labels={words: words}), lane=words)
        self.nightly(status=LEAK)
        self.open(size=(340, 700))
        self.click(".fold > summary")
        self.assertEqual(self.texts("h3.source"), [f"{words} ({words[:197]}...:41)"])
        self.assertEqual(self.texts(f"{NAMES}, .function, .steps li"), [words] * 5)
        self.assertEqual(self.each("img, script", "node.tagName"), ["SCRIPT"] * 2)
        self.assertLessEqual(max(self.each("body *", "node.getBoundingClientRect().right")), 340)

    def test_many_loops_are_shown_a_page_at_a_time_and_all_are_searched(self):
        self.report(self.folder(*(clean(f"loop{i}") for i in range(250))), status=CLEAN)
        self.open()
        for shown in 100, 200, 250:
            self.assertEqual(len(self.texts(NAMES)), shown)
            self.click("#more")
        self.open("#q=loop249")
        self.assertEqual(self.texts(NAMES), ["loop249"])

    def test_the_nightly_page_shows_commits_and_trends(self):
        for night, size in enumerate((8000, 8000, 9000, 9000, 80 << 10), 1):
            gone = [clean("gone")] * (night < 5)
            self.record(night, clean("grown", steady=size), (clean, leak)[night > 3]("sgd"), *gone)
        self.nightly(status=LEAK)
        self.open()
        self.assertEqual(self.texts(".category"), ["Still open", "Missing", "Footprint jumped"])
        self.assertEqual(self.texts("dd"), ["c3 (2025-03-03)", "c4 (2025-03-04)"])
        self.assertEqual(self.each(".verdicts i", "node.className"), ["good"] * 3 + ["leak"] * 2)
        self.click(".entry > summary")
        self.open("#q=grown")
        self.each(".history .chart:first-child .plot", "node.focus()")
        self.browser.press("End", "ArrowLeft")
        readout = "steady 9,000 B, peak 9,000 B at c4 (2025-03-04)"
        self.assertEqual(self.texts(".history .readout")[0], readout)

    def test_without_scripts_the_failures_are_still_there(self):
        self.browser.call("Emulation.setScriptExecutionDisabled", value=True)
        self.addCleanup(self.browser.call, "Emulation.setScriptExecutionDisabled", value=False)
        self.open_sample()
        self.assertIn("at sgd_step (/ci/src/model.c:41)", self.texts("#fallback")[0])


if __name__ == "__main__":
    if not os.environ["CHROMIUM"] and not os.environ.get("CI"):
        print("Skipped: Chromium is not installed.", file=sys.stderr)
        sys.exit(77)
    unittest.main()
