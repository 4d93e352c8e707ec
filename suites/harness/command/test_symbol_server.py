"""Under `leakloop watch` the command reads debug information, and the program does not."""

import subprocess
import unittest

from programs import COMMAND, ProgramTest

TRAINER = r"""
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
typedef struct entry { struct entry *next; char data[2000]; } entry;
typedef struct history { long count; entry *newest; } history;
typedef struct trainer { double rate; history logs[3]; } trainer;
trainer *global;
void step(trainer *used) {
    entry *added = calloc(1, sizeof *added);
    added->next = used->logs[1].newest;
    used->logs[1].newest = added;
}
int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}
int has_libdw(void) {
    char line[4096];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, "libdw") != NULL;
    fclose(maps);
    return found;
}
void ignore(int number) {}
void interrupt_often(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
}
int main(void) {
    int before = 0;
    pid_t server = atoi(getenv("LEAKLOOP_SYMBOLS"));
    SETUP;
    trainer *local = calloc(1, sizeof *local);
    if (getenv("GLOBAL")) global = local;
    for (int i = 0; i < 300; i++) {
        step(local);
        before = i ? before : descriptors();
    }
    printf("done: %d more descriptors, libdw %d\n", descriptors() - before, has_libdw());
    while (wait(NULL) > 0 || errno == EINTR) {}
    return local->rate > 0;
}
"""

UNHARMED = "done: 0 more descriptors, libdw 0"


class Server(ProgramTest):
    def watch(self, setup="", *options, status=1, **variables):
        self.compile("trainer", TRAINER.replace("SETUP", setup), "-O0")
        command = COMMAND, "watch", "--results", self.folder, "--step", "step", *options
        self.output = self.execute(*command, "./trainer", status=status, **variables)
        self.assertIn(UNHARMED, self.output)

    def test_a_global_and_its_fields_are_named_without_libdw_in_the_program(self):
        self.watch(GLOBAL=1)
        self.assertIn("`global->logs[1].newest`", self.output)
        self.assertIn("entry *added = calloc(1, sizeof *added);", self.output)

    def test_so_is_a_local(self):
        self.watch()
        self.assertRegex(self.output, r"`(local|used)->logs\[1\]\.newest` in (main|step)")

    def test_many_processes_ask_at_once_while_signals_interrupt_them(self):
        self.watch("fork(); fork(); fork(); fork(); interrupt_often()", GLOBAL=1)
        self.assertEqual(self.output.count(UNHARMED), 16)
        self.assertEqual(len(self.results()), 16)
        for result in self.results():
            self.assertIn("`global->logs[1].newest`", result["message"])

    def test_a_stopped_or_crashed_server_costs_only_the_names(self):
        for signal in ("SIGSTOP", "SIGKILL"):
            with self.subTest(signal):
                self.watch(f"kill(server, {signal}); interrupt_often()")
                self.assertIn("trainer+0x", self.output)
                self.assertIn("`leakloop watch` did not answer", self.output)

    def test_a_suppression_that_cannot_be_matched_is_an_error_and_no_leak(self):
        (self.scratch / "known").write_text("leak:step\n")
        self.watch("", "--suppressions", "known", status=0)
        setup = "step(calloc(1, 999)); kill(server, SIGKILL)"
        self.watch(setup, "--suppressions", "known", status=2)
        self.assertIn("`leakloop watch` did not answer", self.output)

    def test_signals_that_are_meant_for_the_job_leave_the_server_alone(self):
        self.watch("kill(server, SIGTERM); kill(server, SIGUSR1)", GLOBAL=1)
        self.assertIn("`global->logs[1].newest`", self.output)

    def test_a_program_that_sees_other_files_than_the_server_reads_them_itself(self):
        self.compile("trainer", TRAINER.replace("SETUP", ""), "-O0")
        self.compile("other", "void step(void) {} int main(void) { step(); }")
        script = "mount --bind trainer other && exec ./other"
        contained = "unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", script
        if subprocess.run(contained[:-1] + ("true",), capture_output=True).returncode:
            self.skipTest("there are no user namespaces")
        command = COMMAND, "watch", "--step", "step", "--", *contained
        self.assertIn("`global->logs[1].newest`", self.execute(*command, status=1, GLOBAL=1))


class Lines(ProgramTest):
    def test_each_format_of_the_table_gives_the_line_deep_in_a_long_function(self):
        (self.scratch / "inner").mkdir()
        (self.scratch / "inner/make.h").write_text(
            "static inline __attribute__((always_inline)) void *make(void) {\n"
            "    return malloc(100);\n}\n"
        )
        filler = "counter++;\n" * 700
        declarations = '#include "inner/make.h"\nvolatile int counter; void *volatile last;'
        formats = "-gdwarf-2", "-gdwarf-4", "-gdwarf-5", "-gdwarf64", "-gz", "-flto"
        for flag in formats:
            with self.subTest(flag):
                self.build("", f"{filler}last = make();\n{filler}", declarations, [flag])
                (site,) = self.judge("leak")["findings"][0]["sites"]
                lines = (self.scratch / "program.c").read_text().splitlines()
                self.assertEqual(
                    [(each["function"], each["file"], each["line"]) for each in site["stack"][:2]],
                    [
                        ("make", f"{self.scratch}/inner/make.h", 2),
                        ("step", f"{self.scratch}/program.c", lines.index("last = make();") + 1),
                    ],
                )


if __name__ == "__main__":
    unittest.main()
