"""Room that is reserved at once and filled bit by bit."""

import re
import unittest

from programs import COMMAND, PAGE, ProgramTest

ARENA = """
#define SIZE (256L << 20)
#define MAP(size, access, flags) mmap(0, size, access, MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0)
#define OPEN (PROT_READ | PROT_WRITE)
char *arena;
size_t used;
void take(size_t size, int byte) { memset(arena + used, byte, size); used += size; }
"""

# Stands in for a kernel before 6.7.
NO_SCAN = "int ioctl(int file, unsigned long request, ...) { return -1; }"


class Reserves(ProgramTest):
    def test_an_arena_that_fills_is_named_with_its_line_holder_and_time_left(self):
        for acquire in (
            "arena = malloc(SIZE);",
            "arena = calloc(1, SIZE);",
            "arena = aligned_alloc(4096, SIZE);",
            "arena = MAP(SIZE, OPEN, MAP_PRIVATE);",
            "arena = MAP(SIZE, OPEN, MAP_SHARED);",
        ):
            with self.subTest(acquire):
                self.build(acquire, "take(1000, 1);", ARENA)
                result = self.judge("leak")
                cause = self.assert_cause(result, "touched", 1000, acquire)
                self.assertRegex(cause["holder"]["text"], r"of its 256 MiB .* held by `arena`")
                left = int(re.search(r"full in (\d+) more", cause["pace"])[1])
                self.assertAlmostEqual(left + result["iterations"], 2**28 / 1000, delta=2000)

    def test_neither_huge_pages_nor_an_old_kernel_nor_perturbing_changes_the_result(self):
        huge = f"madvise((void *)((size_t)arena & -{PAGE}), SIZE, MADV_HUGEPAGE); used = 4 << 20;"
        for name, setup, more, variables in (
            ("huge", huge, "", {}),
            ("old", "", NO_SCAN, {}),
            ("huge and old", huge, NO_SCAN, {}),
            ("perturbed", "", "", {"MALLOC_PERTURB_": 77}),
        ):
            with self.subTest(name):
                setup = f"arena = malloc(SIZE);\n{setup}"
                self.build(setup, "take(24, 1);", ARENA + more, ["-rdynamic"])
                self.assert_cause(self.judge("leak", **variables), "touched", 24, "malloc(SIZE)")
                self.judge("leak", "--quick", "--patience", 8, **variables)
                self.build(
                    setup,
                    "if (i % 400 == 0) used = 4 << 20; take(9000, 1);",
                    ARENA + more,
                    ["-rdynamic"],
                )
                self.judge("clean", **variables)

    def test_an_arena_fills_within_one_huge_page_of_any_size(self):
        huge = PAGE * PAGE // 8
        setup = f"arena = MAP({3 * huge}, OPEN, MAP_PRIVATE);\n"
        setup += f"madvise(arena, {3 * huge}, MADV_HUGEPAGE); used = -(size_t)arena % {huge};"
        self.build(setup, "take(1000, 1);", ARENA)
        self.assert_cause(self.judge("leak", "--quick", "--patience", 8), "touched", 1000, "MAP")

    def test_any_way_of_filling_counts(self):
        for rate, step in (
            (4096, "take(4096, 0);"),
            (100, "used += 100; memset(arena + SIZE - used, 1, 100);"),
            (
                8 * 4096,
                "for (long k = 0; k < 8; k++) memset(arena + k * SIZE / 8 + i * 4096, 1, 4096);",
            ),
        ):
            with self.subTest(step):
                self.build("arena = malloc(SIZE);", step, ARENA)
                self.assert_cause(self.judge("leak"), "touched", rate, "malloc(SIZE)")

    def test_one_that_is_made_in_the_loop_counts(self):
        self.build("", "if (i == 0) arena = malloc(SIZE);\ntake(500, 1);", ARENA)
        self.assert_cause(self.judge("leak"), "touched", 500, "malloc(SIZE)")
        self.judge("leak", "--quick", "--patience", 8)

    def test_static_memory_is_named_by_its_variable(self):
        pool = "static char pool[64 << 20];"
        self.build("arena = pool;", "take(200, 1);", f"{ARENA}\n{pool}")
        cause = self.assert_cause(self.judge("leak"), "touched", 200, pool)
        self.assertRegex(cause["holder"]["text"], "of its 64 MiB .* static variable `pool`")

    def test_a_small_variable_beside_a_large_one_is_no_reserve(self):
        around = "struct { float losses[5000]; } small[2]; char before[1 << 20], after[1 << 20];"
        self.build("", "small[i % 2].losses[i / 2] = 1.1;", around, ["-fno-toplevel-reorder"])
        self.judge("clean")
        self.assertLessEqual(self.judge("clean", "--quick")["iterations"], 8)

    def test_two_arenas_are_two_causes(self):
        setup = "arena = malloc(SIZE);\nother = malloc(SIZE);"
        self.build(setup, "take(900, 1); memset(other + 300 * i, 1, 300);", ARENA + "char *other;")
        lines = [each["at"]["source"] for each in self.judge("leak")["causes"]]
        self.assertEqual(lines, setup.split("\n"))

    def test_leaked_large_blocks_are_only_the_heaps(self):
        self.build("", "memset(malloc(300000), 1, 300000);")
        result = self.judge("leak", "--patience", 32)
        self.assertEqual([each["meter"] for each in result["findings"]], ["heap"])

    def test_a_table_of_what_leaks_is_no_second_leak(self):
        self.build("", "table[i] = malloc(40);", "void *table[1 << 20];")
        self.assert_cause(self.judge("leak"), "heap", 40, "malloc(40)")
        (self.scratch / "known").write_text("leak:step\n")
        self.judge("clean", "--suppressions", "known")
        self.build("arena = malloc(SIZE);", "malloc(40); take(400, 1);", ARENA)
        self.assert_cause(self.judge("leak", "--suppressions", "known"), "touched", 400, "SIZE")

    def test_what_is_reset_wraps_or_gives_its_pages_back_is_clean(self):
        for step in (
            "used = 0; take(100000, 1);",
            "if (i % 500 == 0) used = 0; take(16384, i % 2);",
            f"take({PAGE}, 1);"
            f"if (i >= 9) madvise(arena + (i - 9) * {PAGE}, {PAGE}, MADV_DONTNEED);",
            "used += ((volatile char *)arena)[i * 4096];",
        ):
            with self.subTest(step):
                self.build("arena = MAP(SIZE, OPEN, MAP_PRIVATE);", step, ARENA)
                self.assertEqual(self.judge("clean")["remarks"], [])

    def test_high_water_marks_are_clean(self):
        for size in ("random() % 300000", "1000 * (random() % 99 + random() % 99 + random() % 99)"):
            self.build("arena = malloc(SIZE);", f"used = 0; take({size}, 1);", ARENA)
            for seed in range(40):
                with self.subTest(size, seed=seed):
                    self.judge("clean", *(["--quick"] if seed % 2 else []), seed=seed)

    def test_a_flat_quick_loop_leaves_as_soon_beside_a_huge_reservation(self):
        self.build("arena = MAP(64L << 30, OPEN, MAP_PRIVATE);", "used = 0; take(5000, 1);", ARENA)
        self.assertLessEqual(self.judge("clean", "--quick")["iterations"], 8)

    def test_a_program_that_aborts_when_it_is_full_has_said_why(self):
        step = "if (used + 1000000 > SIZE) abort(); take(1000000, 1);"
        self.build("arena = malloc(SIZE);", step, ARENA)
        result = self.judge("error")
        self.assertEqual(result["suspects"][0]["meter"], "touched")
        self.assertEqual(result["causes"][0]["at"]["source"], "arena = malloc(SIZE);")

    def test_it_reaches_the_cap(self):
        self.build("arena = malloc(SIZE);", "take(4 << 20, 1);", ARENA)
        result = self.judge("leak", "--cap", "64M")
        self.assertEqual(result["reason"], "cap")
        self.assertLess(result["iterations"], 24)

    def test_it_can_be_suppressed(self):
        self.build("arena = malloc(SIZE);", "take(1000, 1);", ARENA)
        (self.scratch / "known").write_text("leak:setup\n")
        remark = self.remarks_of(self.judge("clean", "--suppressions", "known"))["suppressed"]
        self.assertRegex(remark, r"^touched grows by .*malloc\(SIZE\).* by leak:setup")

    def test_a_gauge_is_flagged_before_it_reaches_its_capacity(self):
        gauge = """
            bool read_used(void *unused, int64_t *value) { *value = used; return true; }
            leakloop_gauge pool =
                LEAKLOOP_GAUGE(.name = "pool", .read = read_used, .capacity = 5000);
        """
        step = "if ((used += 100) >= 5000) abort();"
        self.build("leakloop_gauge_add(&pool);", step, ARENA + gauge)
        result = self.judge("leak")
        self.assertEqual((result["reason"], result["iterations"]), ("capacity", 48))
        self.assertIn("full in 2 more iterations", self.output)
        self.build("leakloop_gauge_add(&pool);", "used = i % 40 * 100;", ARENA + gauge)
        self.judge("clean")

    def test_under_watch_it_is_a_leak_or_if_it_is_slow_a_remark(self):
        main = """
            int main(int argc, char **argv) {
                arena = malloc(SIZE);
                for (int i = 0; i < 300; i++) take(atoi(argv[1]), 1);
                free(arena);
            }
        """
        self.compile("trainer", ARENA + main)
        command = (COMMAND, "watch", "--results", self.folder, "--step", "take", "--", "./trainer")
        if "Zydis" in self.execute("sh", "-c", '"$@"; true', "sh", *command, 500, status=0):
            self.skipTest("built without Zydis")
        (result,) = self.results()
        self.assertEqual(result["verdict"], "clean")
        self.assertRegex(
            self.remarks_of(result)["bounded_growth"],
            r"touched grows by 500 B .*arena = malloc.* full in 53\d{4} more steps",
        )
        self.assertRegex(
            self.execute(*command, 5000, status=1),
            r"arena = malloc.*\n +touched grows by [45]\d{3} B",
        )


if __name__ == "__main__":
    unittest.main()
