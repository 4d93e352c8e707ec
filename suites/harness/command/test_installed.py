"""An installed harness in users' programs: any compiler, allocator or checker.

SOURCE is the checkout. A test is skipped if its tool is missing, unless CI is set.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import CommandTest

SOURCE = Path(os.environ["SOURCE"])
HERE = Path(__file__).resolve().parent
JEMALLOC_FIRST = ["-Wl,--no-as-needed", "-ljemalloc"]

home = tempfile.TemporaryDirectory()
PREFIX = Path(home.name) / "any prefix"
COMMAND = PREFIX / "bin/leakloop"


def setUpModule():
    unittest.addModuleCleanup(home.cleanup)
    build = Path(home.name) / "build"
    options = ["-Dengine=disabled", "-Dtests=disabled", f"--prefix={PREFIX}", "--libdir=lib"]
    for command in (["setup", build, SOURCE, *options], ["install", "-C", build]):
        subprocess.run(["meson", *command], check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(build)


class InstalledTest(CommandTest):
    def environment(self, **variables):
        environment = super().environment()
        for name in ("LD_LIBRARY_PATH", "LD_PRELOAD", "ASAN_OPTIONS", "UBSAN_OPTIONS"):
            environment.pop(name, None)
        fixed = {"PKG_CONFIG_PATH": PREFIX / "lib/pkgconfig", "LEAKLOOP_RESULTS": self.folder}
        return environment | {key: str(value) for key, value in (fixed | variables).items()}

    def need(self, present, what):
        if not present and not os.environ.get("CI"):
            self.skipTest(f"{what} is not installed")

    def build(self, compiler="gcc", before=(), after=(), source="specimen.c"):
        self.need(shutil.which(compiler), compiler)
        flags = shlex.split(self.execute("pkg-config", "--cflags", "--libs", "leakloop", status=0))
        program = self.scratch / "program"
        command = [compiler, "-g", "-O2", "-o", program, HERE / source, *before, *flags, *after]
        self.execute(*command, status=0)
        return program

    def assert_names_the_line(self):
        (finding,) = self.results()[-1]["findings"]
        frame = finding["sites"][0]["stack"][0]
        self.assertEqual(finding["per_iteration"], 40)
        self.assertEqual((frame["function"], frame["file"]), ("remember", str(HERE / "specimen.c")))
        self.assertIn(
            "node = malloc", Path(frame["file"]).read_text().splitlines()[frame["line"] - 1]
        )


class Linking(InstalledTest):
    def test_gcc_and_clang_builds_name_the_line(self):
        for compiler, flags in (("gcc", []), ("clang", []), ("gcc", ["-no-pie", "-gdwarf-4"])):
            self.execute(self.build(compiler, after=flags), "leak", status=1)
            self.assert_names_the_line()

    def test_a_stripped_program_gets_module_and_offset(self):
        program = self.build()
        shutil.copy(program, self.scratch / "unstripped")
        self.execute("strip", program, status=0)
        self.assertRegex(self.execute(program, "leak", status=1), r"program\+0x[0-9a-f]+")
        frame = self.results()[0]["findings"][0]["sites"][0]["stack"][0]
        self.assertEqual((frame["function"], frame["module"]), ("", str(program)))
        named = self.execute("addr2line", "-f", "-e", "unstripped", frame["offset"], status=0)
        self.assertIn("remember", named)

    def test_the_library_needs_only_libc(self):
        dynamic = self.execute("readelf", "-d", PREFIX / "lib/libleakloop.so", status=0)
        for line in dynamic.splitlines():
            if "NEEDED" in line:
                self.assertRegex(line, r"\[(libc|libdl|libpthread|ld-linux.*)\.so")

    def test_the_headers_are_valid_in_each_language(self):
        for compiler, standard, header in (
            ("gcc", "c11", "leakloop.h"),
            ("g++", "c++11", "leakloop.hpp"),
            ("g++", "c++20", "leakloop.hpp"),
            ("gcc", "c11", "leakloop-check.h"),
            ("g++", "c++14", "leakloop-check.h"),
        ):
            (self.scratch / "use.c").write_text(f"#include <{header}>\n")
            strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-std={standard}"]
            self.execute(compiler, *strict, f"-I{PREFIX}/include", "-c", "use.c", status=0)

    def test_the_command_works_from_a_moved_tree_and_through_a_shell(self):
        program = self.build()
        moved = shutil.copytree(PREFIX, self.scratch / "moved", symlinks=True)
        script = f"cd / && {program} clean && {program} leak | cat"
        self.execute(
            moved / "bin/leakloop", "run", "--results", "out", "sh", "-c", script, status=1
        )
        self.assertEqual(len(list((self.scratch / "out").glob("*.json"))), 2)

    def test_the_package_finds_the_command_in_a_moved_tree(self):
        moved = shutil.copytree(PREFIX, self.scratch / "moved tree", symlinks=True)
        script = (
            "import leakloop, leakloop._launch, os\n"
            "leakloop._library.is_loaded() or leakloop._launch.restart_with_meters()\n"
            "for _ in leakloop.loop('x'): pass\n"
            "print(os.path.realpath(os.environ['LD_PRELOAD']))"
        )
        path = moved / "lib/leakloop-python"
        output = self.execute("python3", "-c", script, status=0, PYTHONPATH=path)
        self.assertIn("moved tree/lib/libleakloop.so", output)

    def test_a_damaged_result_is_an_error(self):
        script = f'{self.build()} clean clean; truncate -s 20 "$(ls results/*.json | head -n 1)"'
        output = self.execute(COMMAND, "run", "sh", "-c", script, status=2)
        self.assertIn("is not a result that can be read", output)


class Allocators(InstalledTest):
    def need_jemalloc(self):
        self.need(subprocess.run(["pkg-config", "jemalloc"]).returncode == 0, "jemalloc")

    def test_jemalloc_in_front_is_blind_until_run_cures_it(self):
        self.need_jemalloc()
        for linked, preloaded in ((JEMALLOC_FIRST, ""), ([], "libjemalloc.so.2")):
            program = self.build(before=linked)
            output = self.execute(program, "leak", status=2, LD_PRELOAD=preloaded)
            self.assertRegex(output, r"blind: malloc is taken from .*libjemalloc.*`leakloop run")
            self.execute(COMMAND, "run", program, "leak", status=1, LD_PRELOAD=preloaded)
            self.assert_names_the_line()
            meters = {meter["meter"]: meter["final"] for meter in self.results()[-1]["meters"]}
            sizes = [meters[f"jemalloc:{name}"] for name in ("allocated", "active", "resident")]
            self.assertTrue(40 * 1024 < sizes[0] <= sizes[1] <= sizes[2], sizes)

    def test_jemalloc_behind_needs_no_launcher(self):
        self.need_jemalloc()
        self.execute(self.build(after=JEMALLOC_FIRST), "leak", status=1)
        self.assert_names_the_line()

    def test_a_library_that_is_loaded_late_is_blind(self):
        script = (
            f"import ctypes as c, sys; lib = c.CDLL('{PREFIX}/lib/libleakloop.so');"
            "lib.leakloop_begin.restype = c.c_void_p;"
            "sys.exit(lib.leakloop_end(c.c_void_p(lib.leakloop_begin(b'late', None))))"
        )
        self.assertIn("is blind", self.execute("python3", "-c", script, status=2))

    def test_the_programs_own_operator_new_is_respected(self):
        self.execute(self.build("g++", source="own_new.cc"), status=0)
        pooled = self.build("g++", source="own_new.cc", after=["-DOWN_POOL"])
        self.assertIn("its own operator new", self.execute(pooled, status=2))

    def test_a_librarys_own_operator_new_is_reached_too(self):
        library = self.scratch / "libown.so"
        for more, status in (([], 0), (["-DOWN_POOL"], 2)):
            flags = ["-shared", "-fPIC", "-DONLY_OPERATORS", *more]
            self.build("g++", flags, source="own_new.cc").rename(library)
            program = self.build("g++", after=["-DONLY_MAIN", library], source="own_new.cc")
            output = self.execute(program, status=status)
        self.assertIn("has its own operator new", output)

    def test_a_library_that_binds_only_to_itself_is_blind(self):
        (library,) = Path(COMMAND).parents[1].rglob("libleakloop.so")
        script = (
            "import ctypes, os, sys; it = ctypes.CDLL(sys.argv[1], os.RTLD_DEEPBIND); "
            "it.leakloop_begin.restype = ctypes.c_void_p; "
            "it.leakloop_end(ctypes.c_void_p(it.leakloop_begin(b'late', None)))"
        )
        self.assertIn("is blind", self.execute(sys.executable, "-c", script, library, status=0))


class Checkers(InstalledTest):
    def test_address_sanitizer_and_leakloop_both_work(self):
        for compiler in ("gcc", "clang"):
            program = self.build(compiler, after=["-fsanitize=address,undefined"])
            for launcher in ([], [COMMAND, "run"]):
                self.execute(*launcher, program, "clean", status=0)
                self.assertNotIn("Sanitizer", self.execute(*launcher, program, "leak", status=1))
                self.assert_names_the_line()
            self.assertIn("heap-buffer-overflow", self.execute(program, "overflow", status=1))
            output = self.execute(COMMAND, "run", program, "leak", "overflow", status=2)
            self.assertIn("reported an invalid access", output)
            self.execute(COMMAND, "run", program, "clean", "undefined", status=2)
            self.assertIn(
                "LeakSanitizer", self.execute(COMMAND, "run", program, "a", "lose", status=2)
            )

    def test_valgrind_and_leakloop_both_work(self):
        self.need(shutil.which("valgrind"), "valgrind")
        under_valgrind = [COMMAND, "run", "--valgrind", "--", self.build()]
        self.execute(*under_valgrind, "clean", status=0)
        self.assertNotIn("definitely", self.execute(*under_valgrind, "leak", status=1))
        self.assert_names_the_line()
        self.assertIn("definitely lost", self.execute(*under_valgrind, "clean", "lose", status=1))
        self.assertIn("Invalid write", self.execute(*under_valgrind, "leak", "overflow", status=2))

    def test_plain_valgrind_is_blind_and_names_the_cure(self):
        self.need(shutil.which("valgrind"), "valgrind")
        self.assertIn("run --valgrind", self.execute("valgrind", self.build(), "clean", status=2))


if __name__ == "__main__":
    unittest.main()
