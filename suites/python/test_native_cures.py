"""The same for C++ as test_cures.py, at two levels of optimization. See native_cures.cc."""

import shutil
import sys
import unittest

from support import COMMAND, SKIPPED, SOURCE, LoopTest

CURES = {
    "update": "^each block keeps the next alive: carry on only the plain value",
    "update_by_reference": "carry on only the plain value",
    "ring": "std::weak_ptr",
    "ring_in_operator": "std::weak_ptr",
    "upgrade_config": "^(?!.*detach).*unlink and free",
    "container": "^remove entries",
    "owner": "std::unique_ptr",
    "destructor": "destructor never runs",
    "result": "^release what _*strdup returns",
    "argument": "^release what library::open_table puts into its argument",
    "argument_without_types": r"^release what \w*asprintf\w* puts into its argument",
    "inside_library": "^this is a bug inside library::forward",
    "stream": "^close the stream",
    "mapping": "^unmap it",
}


class NativeCures(LoopTest):
    def test_each_has_its_line_and_a_cure_that_works(self):
        for level in "-O0", "-O2":
            shutil.rmtree(self.folder, ignore_errors=True)
            source, library = SOURCE / "suites/python/native_cures.cc", COMMAND.parent
            flags = f"-I{SOURCE}/harness/include", f"-L{library}", f"-Wl,-rpath,{library}"
            self.execute("g++", "-g", level, source, *flags, "-lleakloop", status=0)
            self.execute(COMMAND, "run", "--patience", "64", "--", "./a.out", status=1)
            results = {each["name"]: each for each in self.results()}
            for name, cure in CURES.items():
                with self.subTest(name, level=level):
                    causes, message = results[name]["causes"], results[name]["message"]
                    self.assertEqual(len(causes), 1, message)
                    self.assertTrue(causes[0]["at"]["source"].endswith(f"// {name}"), message)
                    self.assertRegex(causes[0]["holder"]["hint"], cure, message)
                    self.assertEqual(results[f"{name}/cured"]["verdict"], "clean")


if __name__ == "__main__":
    if not shutil.which("g++"):
        sys.exit(SKIPPED)
    unittest.main()
