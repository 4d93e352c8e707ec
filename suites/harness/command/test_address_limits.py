"""Under `ulimit -v` or `-d`, leakloop gives way before the program runs out."""

import itertools
import os
import shutil
import subprocess
import unittest

from programs import COMMAND, ProgramTest

LIMITS = ("-v", "-d")

# It fills 160 MiB with small blocks, which gives leakloop 50 MiB of tables, and then asks for all
# but 16 MiB of what a plain run has left under 300 MiB.
GROWER = r"""
#include <stdatomic.h>
enum { MIB = 1 << 20, WANTED = 116 * MIB };
void *volatile kept, *volatile block;
atomic_int stopping;
void step(int i) {
    free(malloc(100));
    if (getenv("LEAK")) kept = calloc(1, 3000);
}
void *churn(void *unused) {
    while (!stopping) free(malloc(200));
    return NULL;
}
void *idle(void *unused) {
    while (!stopping) usleep(1000);
    return NULL;
}
int start(pthread_t *id, void *(*run)(void *), size_t stack) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack);
    return pthread_create(id, &attributes, run, NULL) == 0;
}
int main(void) {
    pthread_t ids[4];
    for (int i = 0; i < THREADS; i++) start(&ids[i], i ? churn : idle, MIB / 4);
    for (int i = 0; i < 200; i++) step(i);
    for (int i = 0; i < 160 * 1024; i++) if (!(kept = malloc(1000))) return 10;
    if (!(REQUEST)) return 11;
    for (int i = 0; i < MORE_STEPS; i++) step(i);
    stopping = 1;
    for (int i = 0; i < THREADS; i++) pthread_join(ids[i], NULL);
    puts("saved");
}
"""

REQUESTS = (
    "block = malloc(WANTED)",
    "block = calloc(WANTED, 1)",
    "block = realloc(malloc(MIB), WANTED)",
    "block = aligned_alloc(4096, WANTED)",
    "posix_memalign((void **)&block, 64, WANTED) == 0",
    "mmap(NULL, WANTED, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED",
    "mremap(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MIB, WANTED,"
    " MREMAP_MAYMOVE) != MAP_FAILED",
    "sbrk(WANTED) != (void *)-1",
    "start(&ids[3], idle, WANTED)",
)

# It sets a limit that leaves it so many KiB, and runs a leaking loop on a stack of that size.
SQUEEZED = r"""
#include <sys/resource.h>
typedef struct entry { struct entry *next; char data[100]; } entry;
struct { long count; entry *newest; } history;
long kibibytes;
void *run_loop(void *unused) {
    long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (fscanf(statm, "%ld", &pages) != 1) exit(10);
    fclose(statm);
    rlim_t limit = pages * getpagesize() + kibibytes * 1024;
    setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit});
    leakloop_run *run = leakloop_begin("loop", NULL);
    while (leakloop_next(run)) {
        entry *added = malloc(sizeof *added);
        added->next = history.newest;
        history.newest = added;
    }
    printf("verdict %d\n", leakloop_end(run));
    if (kibibytes > 12288 && !malloc((kibibytes - 12288) * 1024)) exit(11);
    return NULL;
}
int main(int count, char **words) {
    kibibytes = atol(words[1]);
    pthread_t id;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, atol(words[2]) * 1024);
    pthread_create(&id, &attributes, run_loop, NULL);
    return pthread_join(id, NULL);
}
"""

# Without it each thread takes 64 MiB for an arena, if it can.
ONE_ARENA = {"MALLOC_ARENA_MAX": 1}


def limited(flag):
    return "sh", "-c", f'ulimit {flag} {300 * 1024}; exec "$@"', "sh"


class Watched(ProgramTest):
    def build_grower(self, request, threads=0, more_steps=50):
        flags = f"-DREQUEST={request}", f"-DTHREADS={threads}", f"-DMORE_STEPS={more_steps}"
        self.compile("grower", GROWER, *flags)

    def watch(self, flag, status, **variables):
        shutil.rmtree(self.folder, ignore_errors=True)
        self.execute(*limited(flag), "./grower", status=0, **ONE_ARENA, **variables)
        command = COMMAND, "watch", "--results", self.folder, "--step", "step", "./grower"
        self.output = self.execute(
            *limited(flag), *command, status=status, **ONE_ARENA, **variables
        )
        self.assertIn("saved", self.output)
        (result,) = self.results()
        return result

    def assert_blames_the_limit(self, flag):
        result = self.watch(flag, status=2)
        self.assertEqual(result["verdict"], "error")
        self.assertIn("Raise `ulimit -v` or `-d`", result["message"])

    def test_each_kind_of_request_is_given_way_to(self):
        for request in REQUESTS:
            self.build_grower(request)
            for flag in LIMITS:
                with self.subTest(request=request, flag=flag):
                    self.assert_blames_the_limit(flag)

    def test_also_beside_threads_that_sleep_or_allocate(self):
        self.build_grower(REQUESTS[0], threads=3)
        for _ in range(5):
            self.assert_blames_the_limit("-v")

    def test_it_is_no_pass_even_after_the_last_step(self):
        self.build_grower(REQUESTS[0], more_steps=0)
        self.assert_blames_the_limit("-v")

    def test_a_leak_that_was_found_before_stays_one(self):
        self.build_grower(REQUESTS[0])
        self.assertEqual(self.watch("-v", status=1, LEAK=1)["verdict"], "leak")

    def test_a_step_makes_room_for_the_loader_whose_refusals_go_unheard(self):
        self.compile("large.so", "char table[64 << 20];", "-shared", "-fPIC")
        self.build_grower('(malloc(48 * MIB) && (step(0), dlopen("./large.so", RTLD_NOW)))')
        self.assert_blames_the_limit("-v")


class Loops(ProgramTest):
    def test_a_request_that_nothing_would_help_costs_no_verdict(self):
        self.build("", "if (malloc(1L << 40)) abort();")
        self.execute(*limited("-v"), COMMAND, "run", "./program", status=0)

    def test_any_room_gives_a_leak_or_an_error_and_is_the_programs_again_afterwards(self):
        self.compile("squeezed", SQUEEZED, "-lleakloop")
        outputs = []
        for room, stack in itertools.product(range(1024, 64 * 1024, 1536), (128, 8192)):
            done = subprocess.run(
                [self.scratch / "squeezed", str(room), str(stack)],
                env=self.environment(**ONE_ARENA),
                capture_output=True,
                text=True,
            )
            output = done.stdout + done.stderr
            self.assertEqual(done.returncode, 0, f"{room} KiB: {output}")
            self.assertRegex(output, r"verdict [12]", room)
            if "squeezed.c:" not in output:
                self.assertIn("`ulimit -v`", output, room)
            outputs.append(output)
        self.assertIn("verdict 2", outputs[0])
        for output in outputs[-2:]:
            self.assertIn("`history.newest`", output)


if __name__ == "__main__":
    os.environ.pop("LD_PRELOAD", None)  # The limits are worked out for glibc's allocator.
    unittest.main()
