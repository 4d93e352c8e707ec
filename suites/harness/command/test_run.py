"""`leakloop run`, and what a loop writes on a terminal. COMMAND and SPECIMEN name the programs."""

import json
import os
import pty
import signal
import subprocess
import time
import unittest

from harness import CommandTest

COMMAND, SPECIMEN = os.environ["COMMAND"], os.environ["SPECIMEN"]


class RunTest(CommandTest):
    def run_specimen(self, *actions, status, flags=(), **variables):
        command = [COMMAND, "run", "--results", self.folder, *flags, "--", SPECIMEN, *actions]
        return self.execute(*command, status=status, **variables)

    def outcome(self):
        (path,) = self.folder.glob("*.outcome")
        return json.loads(path.read_bytes())


class ExitStatus(RunTest):
    def test_error_outranks_leak_which_outranks_inconclusive(self):
        self.assertIn("leakloop: clean (2 loops: 2 clean)", self.run_specimen("a", "a", status=0))
        self.run_specimen("clean", "late", status=3)
        self.run_specimen("leak", "late", status=1)
        self.run_specimen("leak", "", "late", status=2)

    def test_the_verdicts_count_whatever_the_command_says(self):
        output = self.run_specimen("clean", "leak", "exit=0", status=1)
        self.assertRegex(output, r"LEAK +leak: heap grows by 40 B")

    def test_no_loop_is_an_error(self):
        self.assertIn("ran no loop", self.run_specimen(status=2))

    def test_a_failure_that_no_verdict_accounts_for_is_an_error(self):
        self.assertIn("status 1", self.run_specimen("clean", "exit=1", status=2))
        self.assertEqual(self.outcome()["exit_status"], 1)

    def test_a_crash_after_a_leak_is_an_error_and_is_stored(self):
        self.assertIn("signal 6", self.run_specimen("leak", "abort", status=2))
        self.assertEqual((self.outcome()["verdict"], self.outcome()["signal"]), ("error", 6))
        self.assertEqual([result["verdict"] for result in self.results()], ["leak"])

    def test_a_crash_reported_by_a_shell_is_an_error_too(self):
        self.run_specimen("leak", "exit=139", status=2)

    def test_a_killed_loop_is_never_absent(self):
        self.assertIn("never ended", self.run_specimen("clean", "crash", status=2))
        self.assertEqual([result["reason"] for result in self.results()], ["flat", "unfinished"])

    def test_an_exit_inside_a_loop_is_said_and_is_an_error(self):
        self.assertIn("exited without ending the loop 'quit'", self.run_specimen("quit", status=2))

    def test_only_this_run_is_judged_and_earlier_results_stay(self):
        self.run_specimen("leak", status=1)
        (self.folder / "foreign.json").write_text("{")
        self.run_specimen("leak", "exit=0", status=1)
        self.run_specimen("clean", status=0)
        (self.folder / "foreign.json").unlink()
        self.assertEqual(len({result["run"] for result in self.results()}), 3)

    def test_a_missing_command_is_named(self):
        output = self.execute(COMMAND, "run", "--", "./absent", status=2)
        self.assertIn("'./absent' cannot be run: No such file", output)

    def test_termination_is_passed_on_and_recorded(self):
        command = [COMMAND, "run", "--results", self.folder, "--warmup", "9999", SPECIMEN, "slow"]
        with subprocess.Popen(command, env=self.environment(), stderr=subprocess.DEVNULL) as run:
            while not list(self.folder.glob("*.json")) and run.poll() is None:
                time.sleep(0.01)
            run.terminate()
        self.assertEqual(run.returncode, 2)
        self.assertEqual(self.outcome()["signal"], signal.SIGTERM)


class Flags(RunTest):
    def test_a_flag_beats_a_variable(self):
        flags = ["--iterations=20", "--warmup", "3", "--label", "a=flag", "--label", "b=2"]
        variables = {"LEAKLOOP_ITERATIONS": "bad", "LEAKLOOP_LABELS": "a=variable,c=3"}
        self.run_specimen("clean", status=0, flags=flags, LEAKLOOP_RESULTS="other", **variables)
        (result,) = self.results()
        self.assertEqual((result["iterations"], result["warmup"]), (20, 3))
        self.assertEqual(result["labels"], {"a": "flag", "b": "2", "c": "3"})

    def test_each_flag_reaches_the_loop(self):
        (self.scratch / "known.supp").write_bytes(b"\xef\xbb\xbf# known\r\n leak:remember \r\n")
        for flags, status, reason in (
            (["--allowed-growth", "40"], 0, "allowed"),
            (["--cap", "1K"], 1, "cap"),
            (["--time-limit", "0.000001"], 3, "time_limit"),
            (["--suppressions", "known.supp"], 0, "flat"),
            (["--settle", "missing"], 2, "bad_option"),
            (["--horizon", "200"], 1, "steady"),
        ):
            self.run_specimen("leak", status=status, flags=flags)
            self.assertEqual(self.results()[-1]["reason"], reason)
        self.assertEqual(self.results()[-1]["horizon"], 200)

    def test_bad_flags_run_nothing(self):
        (self.scratch / "bad.supp").write_text("leak:a\n\nlek:b\n")
        for flags, cause in (
            (["--iterations", "15"], "--iterations is '15'"),
            (["--frobnicate"], "'--frobnicate' is not an option"),
            (["--results="], "needs a value"),
            (["--label", "plain"], "key=value"),
            (["--suppressions", "bad.supp"], "line 3, 'lek:b'"),
            (["--results", "bad.supp/below"], "cannot be written to 'bad.supp/below'"),
        ):
            self.assertIn(cause, self.run_specimen("clean", status=2, flags=flags))
        self.assertEqual(self.results(), [])
        self.assertIn("no command", self.execute(COMMAND, "run", status=2))
        self.assertIn("not a command", self.execute(COMMAND, "walk", status=2))

    def test_help_and_version(self):
        self.assertIn("--horizon N", self.execute(COMMAND, "run", "--help", status=0))
        self.assertRegex(self.execute(COMMAND, "--version", status=0), r"^leakloop \d+\.\d+")

    def test_without_a_folder_nothing_is_left_behind(self):
        self.execute(COMMAND, "run", SPECIMEN, "leak", status=1, TMPDIR=self.scratch)
        self.assertEqual(list(self.scratch.iterdir()), [])


class Terminal(RunTest):
    def on_terminal(self, *actions, **variables):
        settings = {"TERM": "xterm", "LC_ALL": "C.UTF-8", "NO_COLOR": ""} | variables
        reader, writer = pty.openpty()
        output = b""
        with subprocess.Popen(
            [SPECIMEN, *actions], env=self.environment(**settings), stderr=writer
        ):
            os.close(writer)
            with open(reader, "rb", buffering=0) as screen:
                try:
                    while chunk := screen.read(4096):
                        output += chunk
                except OSError:  # How Linux says that the other end has closed.
                    pass
        return output.decode()

    def test_a_pipe_gets_plain_text(self):
        output = self.execute(SPECIMEN, "slow", "leak", status=1, LC_ALL="C.UTF-8")
        self.assertTrue(output.isascii() and "\x1b" not in output and "running" not in output)
        self.assertRegex(output, r"clean +128 iterations +0 B/iter  _{16}  slow\n")
        self.assertRegex(output, r"LEAK +1024 iterations +\+40 B/iter  _.{14}#  leak\n")
        self.assertRegex(output, r"specimen\.c:\d+  .*node.*;\n")

    def test_a_terminal_gets_colour_a_sparkline_and_progress(self):
        output = self.on_terminal("slow", "leak")
        self.assertIn("\x1b[1;31mLEAK\x1b[0m", output)
        self.assertIn("▁▁▂▂▃▃▄▄▅▅▆▆▇▇██", output)
        self.assertRegex(output, r"running +\d+ of at most 4096")

    def test_no_color_is_respected(self):
        self.assertNotIn("\x1b", self.on_terminal("leak", NO_COLOR="1"))


if __name__ == "__main__":
    unittest.main()
