"""JUnit, Markdown and annotations, and that users' text stays text in each."""

import re
import unittest
from urllib.parse import unquote

from made_up import cause, caused, clean, error, finding, frame, inconclusive, leak, line, site
from report_case import CLEAN, COMMAND, ERROR, LEAK, ReportCase

HOLDER = {"kind": "held", "text": "held by `optimizer` -> a chain", "hint": "detach it", "path": []}
AWKWARD = [
    "</script><img src=x onerror=alert(1)>",
    "]]><!-- &amp; \"q\" 'q'",
    "a`b``c```d````",
    "`",
    "| *a* _b_ [c](d) @someone #1 GH-2 :smile: www.example.com",
    "100%0A, x: y",
    "##[error]forged",
    "%s%n ü 損失 🙂",
]


def leak_named(words):
    stack = site(8, frame(words, words), holder=HOLDER | {"text": words, "hint": words})
    targets = [{"target": words, "count": 1}]
    return leak(words, finding(stack, holder_note=words, targets=targets))


def without_code(markdown):
    """What CommonMark would go on to read as markup."""
    markdown = re.sub(r"(?ms)^  (`{3,})text\n.*?^  \1`*$", "", markdown)
    markdown = re.sub(r"(?m)^  (<details><summary>[\w ]+</summary>|</details>)$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)", "", markdown)


class EveryFormat(ReportCase):
    def texts(self, reports):
        junit = "".join(reports.junit.itertext())
        return reports.markdown, junit, unquote("\n".join(reports.annotations))

    def test_each_says_what_a_quick_loop_rules_out(self):
        quick = clean("fast", quick=True, iterations=4, horizon=1)
        reports = self.report(self.folder(quick, clean("thorough")), status=CLEAN)
        for text in *self.texts(reports)[:2], reports.terminal, reports.page:
            self.assertIn("only growth in every iteration", text)
        self.assertIn("2 clean; 1 quick", reports.terminal)
        self.assertNotIn("quick", self.report(self.folder(clean("a")), status=CLEAN).markdown)

    def test_a_quick_pass_fixes_no_leak_that_took_a_thorough_loop(self):
        now = self.folder(clean("a", quick=True), clean("b", quick=True))
        before = self.folder(leak("a"), leak("b", quick=True))
        reports = self.report(now, "--baseline", before, status=CLEAN)
        self.assertEqual(reports.categories, {"a": "Missing", "b": "Fixed"})

    def test_a_name_can_neither_reverse_nor_break_a_line(self):
        reports = self.report(self.folder(leak("a\u202eb\u2028c\u2067")), status=LEAK)
        for text in *self.texts(reports)[::2], reports.terminal, *reports.categories:
            self.assertIn(r"a\u202eb\u2028c\u2067", text)

    def test_a_result_without_causes_is_told_by_its_holder_and_own_frame(self):
        native = frame("PyList_Append", "listobject.c", 3, own=False)
        python = frame("Trainer.step", "train.py", 12) | {"module": "python"}
        weak = site(240, native, python, holder=HOLDER | {"weak": True})
        found = finding(weak, holder_note="stopped at 1 GiB")
        for text in self.texts(self.report(self.folder(leak("a", found)), status=LEAK)):
            for words in HOLDER["text"], "detach it", "stopped at 1 GiB", "240 B":
                self.assertIn(words, text)
            self.assertIn("Trainer.step (train.py:12)", text)
            self.assertNotIn("PyList_Append", text.partition("Sites:")[0])

    def test_names_come_back_as_they_were(self):
        reports = self.report(self.folder(*map(leak_named, AWKWARD)), status=LEAK)
        self.assertCountEqual(reports.categories, AWKWARD)
        self.assertCountEqual([e.get("name") for e in reports.junit.iter("testcase")], AWKWARD)
        files = [re.match("::error file=([^,]*),line=41,", each)[1] for each in reports.annotations]
        self.assertCountEqual(map(unquote, files), AWKWARD)
        for words in AWKWARD:
            self.assertIn(words, reports.markdown)
        self.assertNotRegex(without_code(reports.markdown), r"[`<>@|&_\[]|#1|GH-2|www|:smile")
        self.assertEqual(reports.page.count("</script"), 2)
        self.assertNotIn("<img", reports.page)
        self.assertNotIn("##[", reports.terminal)

    def test_control_characters_cannot_start_a_line_or_break_a_parser(self):
        name = "a\n::error::forged\r\x1b[2J\x85\uffff"
        failed = error("b", message=f"b: error\n{name}")
        reports = self.report(self.folder(leak_named(name), failed), status=ERROR)
        self.assertEqual(len(reports.annotations), 2)
        for text in (reports.terminal, reports.markdown, *reports.annotations):
            self.assertNotRegex(text, r"[\r\x1b\x85]")
        self.assertNotRegex(reports.terminal, r"(?m)^\s*::")
        self.assertIn(r"a\x0a::error::forged\x0d\x1b[2J", reports.terminal)


class JUnit(ReportCase):
    def test_each_verdict_has_its_element_and_the_totals_agree(self):
        loops = [clean("a"), leak("b"), error("c"), inconclusive("d"), leak("e", expect_leak=True)]
        root = self.report(self.folder(*loops), status=ERROR).junit
        kinds = {case.get("name"): [each.tag for each in case] for case in root.iter("testcase")}
        self.assertEqual(
            kinds, {"a": [], "b": ["failure"], "c": ["error"], "d": ["failure"], "e": ["skipped"]}
        )
        totals = {"name": "leakloop", "tests": "5", "failures": "2", "errors": "1", "time": "1.250"}
        self.assertEqual(root.attrib, totals)
        self.assertEqual([suite.attrib for suite in root], [totals | {"skipped": "1"}])
        for case in root.iter("testcase"):  # Jenkins' schema refuses others, such as `file`.
            self.assertEqual(set(case.attrib), {"classname", "name", "time"})

    def test_no_two_cases_share_a_name(self):
        names = ["a", "a", "a #2", "a #2 (2)", "x" * 2000 + "1", "x" * 2000 + "2"]
        root = self.report(self.folder(*map(clean, names)), status=CLEAN).junit
        self.assertEqual(len({case.get("name") for case in root.iter("testcase")}), len(names))


class Markdown(ReportCase):
    def test_it_fits_a_comment_and_still_has_every_heading(self):
        for padding in "<", "`", "損":
            long = padding * 700
            before = [leak(f"{kind}{i}{long}") for kind in ("fixed", "gone") for i in range(30)]
            now = [leak_named(f"new{i}{long}") for i in range(150)]
            now += [clean(f"fixed{i}{long}") for i in range(30)]
            reports = self.report(self.folder(*now), "--baseline", self.folder(*before), status=1)
            self.assertLess(len(reports.markdown.encode()), 65536)
            self.assertNotIn(padding * 2, without_code(reports.markdown))
            sections = re.findall(r"(?s)### (\w+) \((\d+)\)(.*?)- and (\d+) more", reports.markdown)
            self.assertEqual([each[0] for each in sections], ["New", "Missing", "Fixed"])
            for _, count, shown, more in sections:
                self.assertEqual(shown.count("\n- **") + int(more), int(count))


class SourceLinks(ReportCase):
    GITHUB = {
        "GITHUB_SERVER_URL": "https://hub.example",
        "GITHUB_REPOSITORY": "us/it",
        "GITHUB_SHA": "abc",
    }
    GITLAB = {
        "CI_SERVER_URL": "http://lab.example:8080/git",
        "CI_PROJECT_PATH": "us/team/it",
        "CI_COMMIT_SHA": "abc",
    }

    def result(self, path, source="keep(x)"):
        (self.scratch / path).parent.mkdir(parents=True, exist_ok=True)
        (self.scratch / path).touch()
        at, origin = (line(str(self.scratch / path), number, source) for number in (1, 12))
        return caused("a", cause(at=at, origin=origin))

    def markdown(self, *arguments, **variables):
        process = self.start(COMMAND, *arguments, "--markdown", "/dev/stdout", **variables)
        return self.finish(process, LEAK)[0]

    def links(self, *arguments, **variables):
        return re.findall(r"\[\]\((.*?)\)", without_code(self.markdown(*arguments, **variables)))

    def test_each_service_has_its_address_and_others_have_none(self):
        report = "report", self.folder(self.result("src/a.py"))
        for variables, start in (
            (self.GITHUB, "https://hub.example/us/it/blob/abc"),
            (self.GITLAB, "http://lab.example:8080/git/us/team/it/-/blob/abc"),
        ):
            expected = [f"{start}/src/a.py#L{number}" for number in (1, 12)]
            self.assertEqual(self.links(*report, **variables), expected)
            for name in variables:
                self.assertEqual(self.links(*report, **variables | {name: ""}), [])
        self.assertEqual(self.links(*report, **self.GITHUB | {"GITHUB_SERVER_URL": "data:"}), [])

    def test_only_the_checkouts_own_files_are_linked(self):
        variables = self.GITHUB | {"GITHUB_WORKSPACE": self.scratch / "it"}
        for sign in "vendor/.git", "env/pyvenv.cfg", "build/CMakeCache.txt":
            self.result(f"it/{sign}")
        (self.scratch / "it/out").symlink_to(self.scratch)
        for path in "item/a.py", "it/out/a.py", "it/vendor/a.py", "it/env/x/a.py", "it/build/a.c":
            self.assertEqual(self.links("report", self.folder(self.result(path)), **variables), [])
        self.assertEqual(self.links("report", self.folder(caused("a")), **variables), [])
        links = self.links("report", self.folder(self.result("it/a.py")), **variables)
        self.assertEqual(links[0], "https://hub.example/us/it/blob/abc/a.py#L1")

    def test_paths_and_source_stay_text(self):
        for words in AWKWARD:
            path = words.replace("/", "")
            report = "report", self.folder(self.result(path, words))
            rest, links = re.subn(
                r"\[\]\(https://hub.example/us/it/blob/abc/([\w%.-]+)#L\d+\)",
                lambda link, path=path: self.assertEqual(unquote(link[1]), path) or "",
                without_code(self.markdown(*report, **self.GITHUB)),
            )
            self.assertEqual(links, 2)
            self.assertNotRegex(rest, r"[`<>@|&_\[]|#1|GH-2|www|:smile")

    def test_the_nightly_links_to_the_commit_that_ran(self):
        self.record(1, self.result("a.py"))
        links = self.links("history", "report", "h.db", **self.GITHUB)
        self.assertEqual(links[0], "https://hub.example/us/it/blob/c1/a.py#L1")


class Annotations(ReportCase):
    def annotated_file(self, path):
        found = finding(site(8, frame("malloc", "", 0, own=False), frame("f", path)))
        (annotation,) = self.report(self.folder(leak("a", found)), status=LEAK).annotations
        return re.match("::error file=(.*?),line=41,", annotation)[1]

    def test_paths_are_relative_to_the_checkout_wherever_the_loops_ran(self):
        (self.scratch / "src").mkdir()
        (self.scratch / "src/sgd.c").touch()
        (self.scratch / "sgd.c").touch()
        for start in self.scratch, f"{self.scratch}/build/..", "/another/runner", "..":
            self.assertEqual(self.annotated_file(f"{start}/src/sgd.c"), "src/sgd.c")
        self.assertEqual(self.annotated_file("/opt/lib/other.c"), "/opt/lib/other.c")

    def test_a_line_is_annotated_once_and_what_does_not_fit_is_counted(self):
        ranks = [leak("a", labels={"rank": str(rank)}) for rank in range(20)]
        others = [leak(f"b{i}", finding(site(1, frame("f", line=i)))) for i in range(1, 13)]
        annotations = self.report(self.folder(*ranks, *others), status=LEAK).annotations
        self.assertEqual(
            [each.split()[0] for each in annotations], ["::error"] * 10 + ["::warning"]
        )
        self.assertIn("In 20 loops", annotations[0])
        self.assertIn("3 more failures", annotations[-1])


if __name__ == "__main__":
    unittest.main()
