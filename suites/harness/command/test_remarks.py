"""What a clean result says of growth that is no leak, and where that is shown."""

import unittest
import xml.etree.ElementTree as ET

from programs import COMMAND, ProgramTest

KEPT = "void *volatile kept, *batch[4096];"
EPOCH = """
    batch[i % 300] = malloc(2000);
    if (i % 300 == 299) for (int k = 0; k < 300; k++) free(batch[k]);
"""


class Remarks(ProgramTest):
    def test_an_ordinary_loop_gets_none(self):
        for step in ("", "free(malloc(1 << 20));", EPOCH.replace("300", "32").replace("299", "31")):
            with self.subTest(step):
                self.build("", step, KEPT)
                self.assertEqual(self.judge("clean")["remarks"], [])

    def test_growth_that_is_let_go(self):
        self.build("", EPOCH, KEPT)
        self.assertRegex(
            self.remarks_of(self.judge("clean"))["released_growth"],
            r"^heap grew by (19|20)\d\d B .*malloc\(2000\).* for about (2[789]\d|30\d) iterations",
        )

    def test_fragmentation(self):
        # The first leaves a hole that is just too small for the next.
        step = """
            char *first = memset(malloc(100000), 1, 100000), *second = malloc(100000);
            free(batch[i % 400]), free(batch[400 + i % 400]);
            batch[i % 400] = realloc(first, 2000), batch[400 + i % 400] = realloc(second, 2000);
        """
        self.build("", step, KEPT)
        self.assertRegex(
            self.remarks_of(self.judge("clean", LD_PRELOAD=""))["resident_growth"],
            r"^resident memory grew by .* MiB in \d+ iterations",
        )

    def test_a_child_that_copies_pages(self):
        setup = """
            char *shared = memset(malloc(64 << 20), 1, 64 << 20), byte;
            pipe(down), pipe(up);
            if (fork() == 0) {
                close(down[1]);
                for (long at = 0; read(down[0], &byte, 1) == 1; at += 200000) {
                    memset(shared + at % (60 << 20), 2, 200000);
                    write(up[1], &byte, 1);
                }
                _exit(0);
            }
        """
        self.build(setup, "write(down[1], &i, 1); read(up[0], &i, 1);", "int down[2], up[2];")
        remark = self.remarks_of(self.judge("clean"))["resident_growth"]
        self.assertRegex(remark, r"^the private memory of child processes grew by 2\d.* MiB")

    def test_growth_that_is_excused(self):
        self.build("", "kept = malloc(64);", KEPT)
        self.assertRegex(
            self.remarks_of(self.judge("clean", "--allowed-growth", 100))["suppressed"],
            r"^heap grows by 64 B .*malloc\(64\).* allowed_growth of 100 B",
        )
        (self.scratch / "known").write_text("leak:step\nleak:long_gone\n")
        hidden, idle = self.judge("clean", "--suppressions", "known")["remarks"]
        self.assertEqual((hidden["kind"], idle["kind"]), ("suppressed", "suppressed"))
        self.assertRegex(hidden["text"], r"^heap grows by 64 B .*malloc\(64\).* by leak:step")
        self.assertRegex(idle["text"], "^leak:long_gone matched nothing")

    def test_every_report_shows_them(self):
        self.build("", EPOCH, KEPT)
        (remark,) = self.remarks_of(self.judge("clean")).values()
        self.assertIn(f"    remark: {remark}\n", self.output)
        self.assertIn(f"  remark       loop: {remark}\n", self.output)
        files = ("--markdown", "m", "--html", "h", "--junit", "j", "--github")
        printed = self.execute(COMMAND, "report", self.folder, *files, status=0)
        self.assertIn(f"Remark: {remark}", printed)
        self.assertIn("1 clean with remarks", printed)
        self.assertRegex(printed, "::notice .*and was then let go")
        self.assertIn(remark, (self.scratch / "m").read_text())
        self.assertIn(remark, (self.scratch / "h").read_text())
        self.assertIn(remark, ET.parse(self.scratch / "j").findtext(".//system-out"))


if __name__ == "__main__":
    unittest.main()
