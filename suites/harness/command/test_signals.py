"""Under `leakloop run` a program gets each signal once. COMMAND and LISTENER name the programs."""

import contextlib
import ctypes
import json
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import time
import unittest
from pathlib import Path
from signal import SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1

from harness import CommandTest

COMMAND, LISTENER = os.environ["COMMAND"], os.environ["LISTENER"]
# Pending signals are taken from the lowest up, so this one arrives after any that were sent before.
MARK = signal.SIGRTMAX
HEARD = sorted(signal.valid_signals() - {SIGKILL, SIGSTOP, SIGTSTP, signal.SIGTTIN, MARK})
SECONDS_TO_GIVE_UP = 60


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def processes_in(session):
    found = []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) == session and state_of(pid) != "Z":
                found.append(pid)
    return found


class SignalTest(CommandTest):
    def command(self, *arguments):
        return [COMMAND, "run", "--results", str(self.folder), "--", LISTENER, *arguments]

    def listen_to(self, output):
        self.output, self.unread = output, ""

    def expect(self, pattern):
        """Returns the match, and keeps what came before it in `skipped`."""
        while not (match := re.search(pattern, self.unread)):
            is_ready = select.select([self.output], [], [], SECONDS_TO_GIVE_UP)[0]
            chunk = os.read(self.output, 4096) if is_ready else b""
            self.assertTrue(chunk, f"no {pattern!r} in {self.unread!r}")
            self.unread += chunk.decode().replace("\r", "")
        self.skipped, self.unread = self.unread[: match.start()], self.unread[match.end() :]
        return match

    def await_listener(self):
        self.program = int(self.expect(r"ready (\d+)\n")[1])
        status = Path(f"/proc/{self.program}/status").read_text()
        self.leakloop = int(re.search(r"PPid:\s*(\d+)", status)[1])

    def received(self):
        """The signals since the last call."""
        os.kill(self.leakloop, MARK)
        self.expect(rf"signal {MARK:d} value 0\n")
        return [int(number) for number in re.findall(r"signal (\d+)", self.skipped)]

    def wait_until(self, condition):
        deadline = time.monotonic() + SECONDS_TO_GIVE_UP
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.005)

    def await_state(self, states, *pids):
        self.wait_until(lambda: all(state_of(pid) in states for pid in pids))

    def outcome(self):
        (path,) = self.folder.glob("*.outcome")
        return json.loads(path.read_bytes())


class Killing(SignalTest):
    def start(self, *arguments, prepare=lambda: None):
        self.job = subprocess.Popen(
            self.command(*arguments),
            env=self.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: (os.setpgid(0, 0), prepare()),
        )
        self.addCleanup(self.kill_job)
        self.listen_to(self.job.stdout.fileno())
        self.inherited = self.expect("inherited(.*)\n")[1].split()
        self.await_listener()
        group = [pid for pid in processes_in(os.getsid(0)) if self.is_in_group(pid)]
        (self.witness,) = set(group) - {self.leakloop, self.program}

    def is_in_group(self, pid):
        with contextlib.suppress(ProcessLookupError):
            return os.getpgid(pid) == self.leakloop

    def kill_job(self):
        if self.job.poll() is None:
            os.killpg(self.job.pid, SIGKILL)
        self.job.stdin.close()
        self.job.stdout.close()
        self.job.wait()

    def finish(self, verdict="clean"):
        self.job.stdin.close()
        self.assertEqual(self.job.wait(), 0 if verdict == "clean" else 2)
        self.assertEqual((self.outcome()["verdict"], self.outcome()["exit_status"]), (verdict, 0))
        self.assertEqual(state_of(self.witness), "Z")

    def assert_once_while_held(self, send):
        """With leakloop held back, a second copy cannot merge with the first."""
        os.kill(self.leakloop, SIGSTOP)
        self.await_state("T", self.leakloop)
        send(SIGTERM)
        self.expect(f"signal {SIGTERM:d} ")
        os.kill(self.leakloop, SIGCONT)
        self.assertEqual(self.received(), [SIGCONT])

    def test_every_signal_arrives_once_by_the_pid_and_by_the_group(self):
        self.start()
        for number in HEARD:
            for send in os.killpg, os.kill:
                send(self.leakloop, number)
                self.assertEqual(self.received(), [number], send)
        self.finish("error")
        self.assertIn("cancelled", self.outcome()["message"])

    def test_the_pid_and_then_the_group_as_timeout_does(self):
        self.start()
        job = self.leakloop
        self.assert_once_while_held(lambda number: (os.kill(job, number), os.killpg(job, number)))
        os.kill(job, SIGTERM)
        self.assertEqual(self.received(), [SIGTERM])

    def test_each_process_in_turn_as_a_scheduler_does(self):
        self.start()
        everyone = self.leakloop, self.program, self.witness
        self.assert_once_while_held(lambda number: [os.kill(pid, number) for pid in everyone])

    def test_what_selects_leakloop_by_name_does_not_select_the_witness(self):
        self.start()
        self.assertEqual(Path(f"/proc/{self.witness}/comm").read_text(), "witness\n")
        words = Path(f"/proc/{self.witness}/cmdline").read_text().replace("\0", " ")
        self.assertEqual(words.split(), ["witness", *LISTENER.split()])

    def test_a_signal_that_only_the_witness_got_hides_no_other(self):
        self.start()
        subprocess.run(["sh", "-c", f"kill -USR1 {self.witness}"], check=True)
        os.kill(self.leakloop, SIGUSR1)
        self.assertEqual(self.received(), [SIGUSR1])

    def test_signals_are_passed_on_without_the_witness(self):
        self.start()
        os.kill(self.witness, SIGKILL)
        os.kill(self.leakloop, SIGUSR1)
        self.assertEqual(self.received(), [SIGUSR1])
        self.finish()

    def test_real_time_signals_queue_and_keep_their_value(self):
        self.start()
        for send in [os.kill, os.killpg] * 10:
            send(self.leakloop, signal.SIGRTMIN)
        self.assertEqual(self.received(), [signal.SIGRTMIN] * 20)
        ctypes.CDLL(None).sigqueue(self.leakloop, signal.SIGRTMIN, ctypes.c_void_p(42))
        self.expect(f"signal {signal.SIGRTMIN:d} value 42")

    def test_a_program_in_a_group_of_its_own_is_still_reached(self):
        self.start("apart")
        for send in os.killpg, os.kill:
            send(self.leakloop, SIGINT)
            self.assertEqual(self.received(), [SIGINT])

    def test_an_interrupt_that_kills_the_program_ends_the_run_in_the_same_way(self):
        self.start("interruptible", prepare=lambda: signal.signal(SIGINT, signal.SIG_DFL))
        os.killpg(self.leakloop, SIGINT)
        self.assertEqual((self.job.wait(), self.outcome()["verdict"]), (-SIGINT, "error"))

    def test_stopping_and_continuing(self):
        self.start()
        for stop, number in (os.kill, SIGTSTP), (os.killpg, SIGTSTP), (os.killpg, SIGSTOP):
            for resume in os.kill, os.killpg:
                stop(self.leakloop, number)
                self.await_state("T", self.leakloop, self.program)
                resume(self.leakloop, SIGCONT)
                self.assertEqual(self.received(), [SIGCONT])
        self.finish()

    def test_a_stop_that_is_taken_back_at_once_leaves_nothing_stopped(self):
        self.start()
        for send in [os.kill, os.killpg] * 5:
            send(self.leakloop, SIGTSTP)
            send(self.leakloop, SIGCONT)
            self.assertEqual(self.received(), [SIGCONT])

    def test_a_program_that_is_stopped_alone_can_be_continued_alone(self):
        self.start()
        os.kill(self.program, SIGSTOP)
        self.await_state("T", self.program)
        os.kill(self.program, SIGCONT)
        self.assertEqual(self.received(), [SIGCONT])

    def test_killing_leakloop_leaves_nothing_running_and_is_recorded(self):
        self.start()
        self.job.kill()
        self.await_state("Z", self.program, self.witness)
        self.assertEqual(self.outcome()["message"], "the command never finished")

    def test_what_was_ignored_or_blocked_still_is_and_nothing_else(self):
        def prepare():
            for number in SIGHUP, SIGCHLD:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [SIGUSR1])

        alone = subprocess.run(
            [LISTENER], env=self.environment(), input=b"", capture_output=True, preexec_fn=prepare
        )
        self.start(prepare=prepare)
        self.assertEqual(self.inherited, alone.stdout.decode().splitlines()[0].split()[1:])
        self.assertIn(f"ignored={SIGCHLD:d}", self.inherited)
        os.kill(self.leakloop, SIGHUP)  # The program has since asked for it.
        self.assertEqual(self.received(), [SIGHUP])
        self.finish()


class Terminal(SignalTest):
    def start(self, *command):
        environment = self.environment(PS1="prompt> ", TERM="dumb", HISTFILE="")
        self.session, self.terminal = pty.fork()
        if self.session == 0:
            try:
                for number in SIGTSTP, signal.SIGTTIN:
                    signal.signal(number, signal.SIG_DFL)
                os.execvpe(command[0], command, environment)
            finally:
                os._exit(127)
        self.addCleanup(self.end_session)
        self.listen_to(self.terminal)

    def end_session(self):
        for pid in processes_in(self.session):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, SIGKILL)
        os.waitpid(self.session, 0)
        os.close(self.terminal)

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def assert_reads(self):
        self.type("words\n")
        self.expect("heard words\n")

    def test_each_key_is_one_signal(self):
        self.start(*self.command())
        self.await_listener()
        for key, number in [("\x03", SIGINT), ("\x1c", signal.SIGQUIT)] * 10:
            self.type(key)
            self.expect(f"signal {number:d} ")
            self.assertEqual(self.received(), [])
        self.assert_reads()
        self.type("\x04")
        self.expect("leakloop: .*clean")

    def test_a_shell_can_stop_and_resume_the_job(self):
        self.start("bash", "--norc", "--noediting", "-ib")
        self.expect("prompt> ")
        self.type(shlex.join(self.command()) + "\n")
        self.await_listener()
        for _ in range(3):
            self.type("\x1a")
            self.expect("(?s)Stopped.*prompt> ")
            self.assertEqual(state_of(self.program), "T")
            self.type("fg\n")
            self.expect(f"signal {SIGCONT:d} ")
            self.assertEqual(self.received(), [])
            self.assert_reads()
        self.type("\x04")
        self.expect("(?s)leakloop: .*clean.*prompt> ")


if __name__ == "__main__":
    unittest.main()
