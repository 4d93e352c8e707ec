"""`leakloop watch --step` on C and C++ programs that know nothing of leakloop."""

import os
import shutil
import textwrap
import unittest
from pathlib import Path

from harness import CommandTest

COMMAND = os.environ["COMMAND"]

ON_JEMALLOC = "jemalloc" in os.environ.get("LD_PRELOAD", "")

TRAINER = """
#include <stdio.h>
#include <stdlib.h>
static double weights[64];
static float *volatile gradient;
ATTRIBUTES static double train_batch(int batch, double rate, long double decay) {
    gradient = calloc(64, sizeof(float));
    for (int i = 0; i < 64; i++) weights[i] -= rate * (gradient[i] + batch) * decay;
    if (!getenv("LEAK")) free(gradient);
    return weights[batch % 64];
}
int main(int argc, char **argv) {
    double sum = 0;
    for (int batch = 0; batch < 300; batch++) sum += train_batch(batch, 0.1 * argc, 0.9L);
    printf("sum %a\\n", sum);
}
"""

IS_ARM = os.uname().machine == "aarch64"

# Each begins with instructions that have to be rewritten when they are moved.
PROLOGUES = r"""
#include <stdio.h>
long counter = 5;
long relative(void), conditional(long), calling(void), jumping(void), tiny(long), looping(long);
long helper(void) { return 3; }
#define FUNCTION(name, code) __asm__(".text; .p2align 4; .type " #name ", @function; " #name ": " \
                                     code "; .size " #name ", . - " #name "; .p2align 4")
#ifdef __aarch64__
FUNCTION(relative, "adrp x1, counter; ldr x0, [x1, :lo12:counter]; ret");
FUNCTION(conditional, "cbz x0, 1f; mov x0, 7; ret; 1: mov x0, 9; ret");
FUNCTION(calling, "hint 25; stp x29, x30, [sp, -16]!; bl helper;"
                  "ldp x29, x30, [sp], 16; hint 29; ret");
FUNCTION(jumping, "b helper");
FUNCTION(tiny, "ret");
FUNCTION(looping, "hint 34; 1: subs x0, x0, 1; b.gt 1b; ret");
#else
FUNCTION(relative, "addq $2, counter(%rip); mov counter(%rip), %rax; ret");
FUNCTION(conditional, "test %edi, %edi; jz 1f; mov $7, %eax; ret; 1: mov $9, %eax; ret");
FUNCTION(calling, "push %rax; call helper; pop %rdx; inc %rax; ret");
FUNCTION(jumping, "jmp helper");
FUNCTION(tiny, "mov %edi, %eax; ret");
FUNCTION(looping, "xor %eax, %eax; 1: add %edi, %eax; dec %edi; jg 1b; ret");
#endif
int main(void) {
    long sum = 0;
    for (long i = 0; i < 50; i++)
        sum = 3 * sum % 1000003 + relative() + conditional(i % 2) + calling() + jumping() +
              tiny(i) + looping(i);
    printf("sum %ld\n", sum);
}
"""

# `inlined` begins in the middle of `around`, where any register may be in use.
ARM_PLACES = r"""
#include <stdio.h>
long helper(void) { return 3; }
static inline __attribute__((always_inline)) void inlined(void) { __asm__ volatile(PLACE); }
__attribute__((noinline)) long around(long i) {
    register long sum __asm__("x9") = i;
    __asm__ volatile("mov x16, x9; mov x17, 5; mov x0, 1; dup v31.2d, x9; tst x9, 1;" BEFORE
                     : "+r"(sum) : : "x0", "x16", "x17", "x30", "v31");
    inlined();
    __asm__ volatile(AFTER "; cinc x9, x9, ne; add x9, x9, x16; add x9, x9, x17; add x9, x9, x0;"
                     "mov x16, v31.d[1]; add x9, x9, x16" : "+r"(sum));
    return sum;
}
int main(void) {
    long sum = 0;
    for (long i = 0; i < 50; i++) sum = 3 * sum % 1000003 + around(i);
    printf("sum %ld\n", sum);
}
"""

CLASSES = """
#include <cstdio>
#include <stdexcept>
#include <vector>
namespace net {
template <class T> struct Trainer {
    std::vector<std::vector<T>> history;
    __attribute__((noinline)) void step(int batch) {
        history.push_back(std::vector<T>(1000));
        if (batch % 2) throw std::runtime_error("skipped");
    }
};
}
int main() {
    auto *trainer = new net::Trainer<float>;
    int caught = 0;
    for (int batch = 0; batch < 100; batch++) {
        try { trainer->step(batch); } catch (const std::exception &) { caught++; }
    }
    std::printf("sum %d\\n", caught);
    delete trainer;
}
"""


class NativeTest(CommandTest):
    def build(self, text, *flags, compiler="gcc", output="trainer"):
        if not shutil.which(compiler) and not os.environ.get("CI"):
            self.skipTest(f"{compiler} is not installed")
        source = self.scratch / (output + (".cc" if "++" in compiler else ".c"))
        source.write_text(textwrap.dedent(text))
        self.execute(compiler, "-g", "-O2", source, *flags, "-o", self.scratch / output, status=0)
        return self.scratch / output

    def watch(self, program, step, *options, status, **variables):
        """Checks that the program gives the same sum as ever, and returns the one result."""
        shutil.rmtree(self.folder, ignore_errors=True)
        command = (
            COMMAND,
            "watch",
            "--results",
            self.folder,
            "--step",
            step,
            *options,
            "--",
            program,
        )
        self.output = self.execute(*command, status=status, **variables)
        if not options:
            self.assertIn(self.execute(program, status=0), self.output)
        (result,) = self.results()
        return result


class Builds(NativeTest):
    def test_any_compiler_and_flags_inlined_or_not(self):
        protection = "-mbranch-protection=standard" if IS_ARM else "-fcf-protection"
        for compiler in ("gcc", "clang"):
            for attributes in ("__attribute__((noinline))", ""):
                for flags in ((), ("-O0",), ("-O3", "-no-pie", protection)):
                    with self.subTest(compiler=compiler, attributes=attributes, flags=flags):
                        program = self.build(
                            TRAINER, f"-DATTRIBUTES={attributes}", *flags, compiler=compiler
                        )
                        self.assertEqual(
                            self.watch(program, "train_batch", status=0)["iterations"], 300
                        )
                        (cause,) = self.watch(program, "train_batch", status=1, LEAK="1")["causes"]
                        self.assertEqual((cause["per_iteration"], cause["at"]["line"]), (256, 7))

    def test_instructions_that_depend_on_their_place(self):
        program = self.build(PROLOGUES)
        for step in ("relative", "conditional", "calling", "jumping", "tiny"):
            with self.subTest(step):
                self.assertEqual(self.watch(program, step, status=0)["iterations"], 50)
        self.assertEqual(self.watch(program, "looping", status=2)["reason"], "no_step")
        self.assertIn("-fpatchable-function-entry", self.output)

    @unittest.skipUnless(IS_ARM, "these are Arm's instructions")
    def test_any_instruction_and_register_where_a_call_is_inlined(self):
        cases = [
            ("", "bl helper", ""),
            ("", "b.eq 1f; mov x0, 8; 1:", ""),
            ("", "tbnz x9, 1, 1f; mov x0, 8; 1:", ""),
            ("", "1: adr x0, 1b + 9", "adr x1, 1b; sub x0, x0, x1"),
            ("", "ldr x0, 1f; b 2f; 1: .quad 77; 2:", ""),
        ]
        if " sve" in Path("/proc/cpuinfo").read_text():
            before = ".arch_extension sve; index z30.d, x9, 3; ptrue p7.d"
            cases.append((before, "nop", "lastb x0, p7, z30.d"))
        for before, place, after in cases:
            with self.subTest(place):
                texts = f'-DBEFORE="{before}"', f'-DPLACE="{place}"', f'-DAFTER="{after}"'
                program = self.build(ARM_PLACES, *texts)
                self.assertEqual(self.watch(program, "inlined", status=0)["iterations"], 50)

    def test_a_method_that_throws(self):
        program = self.build(CLASSES, compiler="g++")
        for step in ("step", "Trainer::step", "net::Trainer<float>::step(int)"):
            with self.subTest(step):
                result = self.watch(program, step, status=1)
                self.assertEqual(result["iterations"], 100)
                self.assertIn("history", result["causes"][0]["holder"]["text"])

    def test_functions_of_one_name_make_one_step(self):
        text = """
            #include <vector>
            #define APART __attribute__((noinline))
            struct Layer { double weight = 1; APART void step(int i) { weight -= i; } };
            struct Schedule { int count = 0; APART void step() { count++; } } schedule;
            volatile long latest;
            struct Trainer {
                std::vector<Layer> layers{24};
                std::vector<std::vector<char>> kept;
                OUTER void step(int i) {
                    latest = i;
                    for (auto &layer : layers) layer.step(i);
                    kept.emplace_back(1500, 1);
                }
            };
            int main() {
                Trainer trainer;
                for (int i = 0; i < 200; i++) trainer.step(i), schedule.step();
            }
        """
        for outer in ("APART", "__attribute__((always_inline))"):
            with self.subTest(outer):
                program = self.build(text, f"-DOUTER={outer}", "-O0", compiler="g++")
                self.assertEqual(self.watch(program, "step", status=1)["iterations"], 200)

    def test_a_library_that_is_linked_or_loaded_later(self):
        body = TRAINER.replace("int main(", "int train(")
        library = self.build(
            body, "-DATTRIBUTES=__attribute__((noinline))", "-shared", "-fPIC", output="libtrain.so"
        )
        linked = self.build("int train(int, char **); int main(void) { train(1, 0); }", library)
        self.assertEqual(self.watch(linked, "train_batch", status=0)["iterations"], 300)
        loading = f"""
            #include <dlfcn.h>
            int main(void) {{
                ((int (*)(int, char **))dlsym(dlopen("{library}", RTLD_NOW), "train"))(1, 0);
            }}
        """
        result = self.watch(self.build(loading, "-ldl"), "train_batch", status=1, LEAK="1")
        self.assertEqual(result["causes"][0]["holder"]["kind"], "lost")


class InCharge(NativeTest):
    def test_what_only_an_argument_points_to_is_not_lost(self):
        text = """
            #include <stdlib.h>
            __attribute__((noinline)) void **push(void **list) {
                void **node = malloc(sizeof *node);
                *node = list;
                return node;
            }
            int main(void) {
                void **list = NULL;
                for (int i = 0; i < 300; i++) list = push(list);
                return !list;
            }
        """
        result = self.watch(self.build(text), "push", status=0)
        self.assertEqual([each["kind"] for each in result["remarks"]], ["slow_growth"])

    def test_threads_that_block_every_signal(self):
        text = """
            #include <pthread.h>
            #include <signal.h>
            #include <stdlib.h>
            __attribute__((noinline)) void step(void) { void *volatile p = malloc(9); free(p); }
            void *work(void *unused) { for (int i = 0; i < 500; i++) step(); return unused; }
            int main(void) {
                sigset_t all;
                pthread_t threads[4];
                sigfillset(&all);
                pthread_sigmask(SIG_BLOCK, &all, NULL);
                step();
                for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, NULL);
                for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
                step();
            }
        """
        self.assertEqual(
            self.watch(self.build(text, "-pthread"), "step", status=0)["iterations"], 2002
        )

    def test_a_forked_worker_goes_by_its_parents_steps(self):
        text = """
            #include <stdlib.h>
            #include <sys/wait.h>
            #include <unistd.h>
            int down[2], up[2];
            char byte, *volatile batch;
            __attribute__((noinline)) void step(void) {
                write(down[1], "", 1), read(up[0], &byte, 1);
            }
            int main(void) {
                pipe(down), pipe(up);
                if (fork() == 0) {
                    for (close(down[1]); read(down[0], &byte, 1) == 1; write(up[1], "", 1)) {
                        free(getenv("LEAK") ? NULL : batch);
                        batch = malloc(100000);
                    }
                    _exit(0);
                }
                for (int i = 0; i < 300; i++) step();
                close(down[1]);
                wait(NULL);
            }
        """
        program = self.build(text, "-w")
        self.watch(program, "step", status=0)
        (cause,) = self.watch(program, "step", status=1, LEAK="1")["causes"]
        self.assertEqual(cause["at"]["source"], "batch = malloc(100000);")

    @unittest.skipIf(ON_JEMALLOC, "its own operator new throws, and leakloop does not see that")
    def test_a_refusal_that_ends_in_a_crash_has_its_lines(self):
        text = """
            #include <vector>
            std::vector<char> data, batch;
            __attribute__((noinline)) void step(long i) {
                batch.resize(i < 50 ? 100 : 1L << 46);
                batch[0] = 1;
            }
            int main() {
                data.resize(64 << 20);
                for (int i = 0; i < 99; i++) step(i);
            }
        """
        result = self.watch(self.build(text, compiler="g++"), "step", "--warmup", "0", status=2)
        shortage = result["watch"]["shortage"]
        self.assertEqual((result["reason"], shortage["at"]["line"]), ("out_of_memory", 5))
        self.assertEqual(shortage["refusals"], 1)
        self.assertIn("data.resize(64 << 20)", shortage["largest"][0]["at"]["source"])

    @unittest.skipIf(ON_JEMALLOC, "a sanitizer cannot run on another allocator")
    def test_meters_that_a_sanitizer_rules_out_are_named(self):
        program = self.build(
            TRAINER, "-DATTRIBUTES=__attribute__((noinline))", "-fsanitize=address"
        )
        self.watch(program, "train_batch", status=0)
        self.assertIn("touched is not measured: a sanitizer", self.output)

    def test_iterations_end_it(self):
        program = self.build(TRAINER, "-DATTRIBUTES=")
        result = self.watch(program, "train_batch", "--iterations", "40", status=0)
        self.assertEqual(result["iterations"], 40)
        self.assertNotIn("sum", self.output)

    def test_a_name_that_matches_nothing(self):
        program = self.build(TRAINER, "-DATTRIBUTES=")
        output = self.execute(COMMAND, "watch", "--step", "train", "--", program, status=2)
        self.assertIn("no function called 'train' ran", output)


if __name__ == "__main__":
    unittest.main()
