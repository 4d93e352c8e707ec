"""Builds a step into a C program that runs it in a loop."""

import os
import shutil
from pathlib import Path

from harness import CommandTest

COMMAND = Path(os.environ["COMMAND"])
INCLUDE = Path(__file__).resolve().parents[3] / "harness/include"
PAGE = os.sysconf("SC_PAGE_SIZE")
STATUS = {"clean": 0, "leak": 1, "error": 2, "inconclusive": 3}

HEADERS = "dlfcn fcntl leakloop pthread stdio stdlib string unistd sys/mman sys/shm sys/syscall"

MAIN = """
int main(int count, char **words) {
    srandom(count > 1 ? atoi(words[1]) : 1);
    setup();
    leakloop_run *run = leakloop_begin("loop", NULL);
    for (long i = 0; leakloop_next(run); i++) step(i);
    return leakloop_end(run);
}
"""


class ProgramTest(CommandTest):
    def compile(self, name, source, *flags):
        headers = "".join(f"#include <{each}.h>\n" for each in HEADERS.split())
        (self.scratch / f"{name}.c").write_text(headers + source)
        self.execute(
            *("gcc", "-g", "-O1", "-fno-builtin", "-fno-inline", "-D_GNU_SOURCE", f"-I{INCLUDE}"),
            *(f"{name}.c", "-o", name, f"-L{COMMAND.parent}", f"-Wl,-rpath,{COMMAND.parent}"),
            *flags,
            status=0,
        )

    def build(self, setup, step, declarations="", flags=()):
        functions = f"void setup(void) {{\n{setup}\n}}\nvoid step(long i) {{\n{step}\n}}"
        self.compile("program", f"{declarations}\n{functions}{MAIN}", "-lleakloop", *flags)

    def judge(self, verdict, *options, seed=1, **variables):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.output = self.execute(
            *(COMMAND, "run", "--results", self.folder, *options, "--", "./program", seed),
            status=STATUS[verdict],
            **variables,
        )
        (result,) = self.results()
        return result

    def assert_cause(self, result, meter, rate, line):
        self.assertEqual(len(result["causes"]), 1, self.output)
        (cause,) = result["causes"]
        self.assertEqual(cause["meter"], meter, self.output)
        self.assertAlmostEqual(cause["per_iteration"], rate, delta=0.03 * rate, msg=self.output)
        self.assertIn(line, cause.get("at", {}).get("source", ""), self.output)
        return cause

    def remarks_of(self, result):
        return {each["kind"]: each["text"] for each in result["remarks"]}
