"""The wheel of ci/wheel, with no compiler and none of the system's libraries but glibc.

WHEEL is that file, PYTHON_3_N are interpreters, and SYSROOT holds a glibc 2.28."""

import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
import zipfile
from pathlib import Path

WHEEL, SYSROOT = Path(os.environ["WHEEL"]), Path(os.environ["SYSROOT"])

LEAKY = """
    history = []
    def step():
        history.append(bytes(4000))
"""
NATIVE = """
    #include <stdlib.h>
    struct log { void *newest; };
    void step(struct log *log) {
        void **node = malloc(4000);
        *node = log->newest;
        log->newest = node;
    }
    int main(void) {
        struct log *volatile kept = calloc(1, sizeof *kept);
        for (int i = 0; i < 3000; i++) step(kept);
    }
"""


class WheelTest(unittest.TestCase):
    def make_folder(self):
        scratch = tempfile.TemporaryDirectory(suffix=" with a space")
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.programs = self.folder / "venv/bin"

    def write(self, name, *texts):
        (self.folder / name).write_text("".join(map(textwrap.dedent, texts)))

    def execute(self, *command, status, **variables):
        done = subprocess.run(
            command,
            env={"PATH": str(self.programs)} | variables,
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def assert_names_line_and_holder(self):
        self.write("loop.py", LEAKY, "import leakloop\nfor i in leakloop.loop('a'): step()")
        self.write("train.py", LEAKY, "for i in range(3000): step()")
        self.write("test_it.py", LEAKY, "def test_it(): step()")
        for command in (
            "leakloop run --results r -- python loop.py",
            "leakloop report r",
            "leakloop watch --step step -- python train.py",
            "python -m pytest --leakloop-all",
        ):
            said = self.execute(*command.split(), status=1)
            self.assertIn(".py:4  history.append(bytes(4000))", said)
            self.assertIn("`history` holds", said)
        self.execute("leakloop", "history", "record", "h.db", "r", "--commit", "1", status=0)

    def assert_watches_native_code(self):
        said = self.execute("leakloop", "watch", "--step", "step", "--", "./trainer", status=1)
        self.assertIn("trainer.c:5  void **node = malloc(4000);", said)
        self.assertRegex(said, "held by `(kept|log)->newest` in ")

    def test_it_has_one_tag_and_a_licence_for_each_library(self):
        self.assertRegex(WHEEL.name, r"-py3-none-manylinux_2_28_\w+\.whl$")
        names = "\n".join(zipfile.ZipFile(WHEEL).namelist())
        for library in "elfutils", "jansson", "zlib", "bzip2", "liblzma", "zstd":
            self.assertRegex(names, f"licenses/{library}/(COPYING|LICENSE)")


class Emulated(WheelTest):
    """On the machine of ci/arm, which has one Python and no network."""

    def test_python_and_native_code_on_both_glibcs(self):
        self.make_folder()
        venv = [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip"]
        subprocess.run([*venv, self.programs.parent], check=True)
        (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
        self.execute("python", pip / "pip", "install", "-q", "--no-index", WHEEL, status=0)
        self.assert_names_line_and_holder()
        self.write("trainer.c", NATIVE)
        (loader,) = SYSROOT.glob("lib64/ld-linux*")
        old = [f"-B{SYSROOT}/usr/lib64", f"--sysroot={SYSROOT}", f"-L{SYSROOT}/usr/lib64"]
        old += [f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={loader.parent}"]
        for flags in [], old:
            command = ["gcc", "-g", "-O1", "-fno-inline", "trainer.c", "-o", "trainer", *flags]
            subprocess.run(command, cwd=self.folder, check=True)
            self.assert_watches_native_code()


class Installed(WheelTest):
    def install(self, version, pytest="pytest"):
        self.make_folder()
        python = os.environ["PYTHON_" + version.replace(".", "_")]
        subprocess.run([python, "-m", "venv", "--copies", self.programs.parent], check=True)
        pip = [self.programs / "python", "-m", "pip", "install", "-q", "--only-binary=:all:"]
        subprocess.run([*pip, "--ignore-requires-python", WHEEL], check=True)
        subprocess.run([*pip, pytest], check=True)

    def compile(self, source, *flags):
        self.write("trainer.c", source)
        compiler = next(SYSROOT.parents[1].glob("bin/*-gnu-gcc"))
        command = [compiler, "-g", "-O1", "-fno-inline", "trainer.c", "-o", "trainer", *flags]
        subprocess.run(command, cwd=self.folder, check=True)

    def test_the_oldest_python(self):
        self.install("3.10", "pytest==7.0.*")
        self.assert_names_line_and_holder()

    def test_the_newest_python(self):
        self.install("3.14")
        self.assert_names_line_and_holder()
        self.write("test_it.py", "import warnings\ndef test_it(): warnings.warn('old')")
        for flag in "01":
            self.execute("pytest", "--leakloop-all", status=0, PYTHON_CONTEXT_AWARE_WARNINGS=flag)

    def test_glibc_2_28(self):
        self.install("3.10")
        self.compile(NATIVE)
        (loader,) = SYSROOT.glob("lib64/ld-linux*")
        (command,) = self.programs.parent.glob("lib/python3.10/*/leakloop/_native/leakloop")
        for program in self.programs / "python", command, self.folder / "trainer":
            path = subprocess.check_output(["patchelf", "--print-rpath", program], text=True)
            for change in (
                ["--set-interpreter", loader],
                ["--force-rpath", "--set-rpath", f"{loader.parent}:{path.strip()}"],
            ):
                subprocess.run(["patchelf", *change, program], check=True)
        asked = "import os; print(os.confstr('CS_GNU_LIBC_VERSION'))"
        self.assertEqual(self.execute("python", "-c", asked, status=0), "glibc 2.28\n")
        self.assert_names_line_and_holder()
        self.assert_watches_native_code()

    def test_a_programs_own_libraries_are_never_called_or_replaced(self):
        self.install("3.14")
        names = "elf_version elf_begin dwarf_begin_elf dwfl_errno inflate ZydisDecoderEnableMode"
        traps = "".join(f"void {name}(void) {{ abort(); }}\n" for name in names.split())
        self.compile(textwrap.dedent(NATIVE) + traps, "-rdynamic", "-gz")
        self.assert_watches_native_code()
        opened = self.execute(
            *["leakloop", "watch", "--step", "step", "./trainer"], status=1, LD_DEBUG="files"
        )
        self.assertNotRegex(opened, r"file=lib(dw|elf|Zydis|z|jansson|sqlite3)\.so.* by .*leakloop")
        self.assertIn("libleakloop-dw.so", opened)

    def test_what_is_too_old_gets_one_line_and_only_when_it_is_used(self):
        for version, pytest, line in (
            ("3.9", "pytest<9", "leakloop needs Python 3.10 or later, and this is 3.9."),
            ("3.10", "pytest<7", "leakloop needs pytest 7 or later, and this is 6."),
        ):
            self.install(version, pytest)
            self.write("test_it.py", "def test_it(): pass")
            self.execute("pytest", status=0)
            self.assertIn(line, self.execute("pytest", "--leakloop-all", status=4))
            self.write("test_it.py", "import pytest\n@pytest.mark.leakloop\ndef test_it(): pass")
            self.assertIn(line, self.execute("pytest", status=4))
            if version == "3.9":
                said = self.execute("python", "-c", "from leakloop import loop", status=2)
                self.assertEqual((said.count("\n"), said[: len(line)]), (1, line))


if __name__ == "__main__":
    unittest.main()
