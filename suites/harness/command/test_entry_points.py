"""Ways to get memory that pass by malloc and mmap."""

import os
import re
import unittest

from programs import PAGE, ProgramTest

KEPT = "void *volatile kept;"
PRIVATE_CALLS = {
    "-lmimalloc": ("mi_malloc", "mi_realloc", "mi_free"),
    "-ltcmalloc_minimal": ("tc_malloc", "tc_realloc", "tc_free"),
    "-ltbbmalloc": ("scalable_malloc", "scalable_realloc", "scalable_free"),
    "-lc": ("__libc_malloc", "__libc_realloc", "__libc_free"),
}
RAW_MAP = (
    "(void *)syscall(SYS_mmap, 0, {}, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)"
)


class EntryPoints(ProgramTest):
    def library(self, flag):
        path = self.execute("gcc", f"-print-file-name=lib{flag[2:]}.so", status=0).strip()
        if not os.path.isabs(path) and not os.environ.get("CI"):
            self.skipTest(f"{path} is not installed")
        return path

    def test_an_allocators_own_calls_are_counted(self):
        for flag, (allocate, resize, free) in PRIVATE_CALLS.items():
            declared = (
                f"{KEPT} void *{allocate}(size_t), *{resize}(void *, size_t), {free}(void *);"
            )
            for binding in ("-Wl,-z,lazy", "-Wl,-z,now"):
                with self.subTest(flag, binding=binding):
                    self.library(flag)
                    flags = [binding, flag]
                    self.build("", f"kept = {allocate}(8);", declared, flags)
                    self.assert_cause(self.judge("leak", LD_PRELOAD=""), "heap", 8, allocate)
                    # A ring from before the loop, refilled through a resize.
                    fill = f"for (int k = 0; k < 3000; k++) ring[k] = {allocate}(64);"
                    step = f"{free}(ring[i % 3000]); ring[i % 3000] = {resize}({allocate}(8), 64);"
                    self.build(fill, step, declared + "void *ring[3000];", flags)
                    self.judge("clean", LD_PRELOAD="")

    def test_older_blocks_that_are_rounded_up_to_pages_are_only_replaced(self):
        fill = "for (int k = 0; k < 5000; k++) ring[k] = malloc(140000);"
        self.build(fill, "free(ring[i]); ring[i] = malloc(140000);", "void *ring[5000];")
        self.judge("clean")

    def test_tensors_from_pytorchs_own_allocator_are_counted_once(self):
        """As on Arm, where libc10 has a mimalloc that it does not export, and as elsewhere."""
        c10 = """
            static char *top;
            static void *spare[1 << 16];
            __attribute__((used)) static size_t mi_usable_size(size_t *block) { return block[-1]; }
            void *_ZN3c109alloc_cpuEm(size_t size) {
                if (getenv("PLAIN")) return aligned_alloc(64, size);
                void **block = spare[size / 64];
                if (block) return spare[size / 64] = *block, block;
                if (!top) top = mmap(0, 1L << 32, 3, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
                ((size_t *)(top += 64))[-1] = size;
                return (top += size) - size;
            }
            void _ZN3c108free_cpuEPv(void **block) {
                if (getenv("PLAIN")) return free(block);
                void **list = &spare[mi_usable_size((size_t *)block) / 64];
                *block = *list, *list = block;
            }
            void *tensor(size_t size) { return _ZN3c109alloc_cpuEm(size); }
        """
        self.compile("libc10.so", c10, "-shared", "-fPIC")
        declared = "void *tensor(size_t), _ZN3c108free_cpuEPv(void *), *kept[5000];"
        flags = [self.scratch / "libc10.so"]
        self.build("tensor(64);", "kept[i] = tensor(6400);", declared, flags)
        for variables in {}, {"PLAIN": 1}:
            cause = self.assert_cause(self.judge("leak", **variables), "heap", 6400, "")
            self.assertIn("`kept", cause["holder"]["text"])
        # Only the sizes of the older tensors show that this ring stays as it is.
        fill = "for (int k = 0; k < 5000; k++) kept[k] = tensor(640);"
        self.build(fill, "_ZN3c108free_cpuEPv(kept[i]); kept[i] = tensor(640);", declared, flags)
        self.judge("clean")

    def test_what_a_preloaded_allocator_does_for_itself_is_counted(self):
        preloaded = self.library("-lmimalloc")
        for call, rate in (("reallocarray(NULL, 5, 8)", 40), ('strdup("twelve bytes")', 13)):
            with self.subTest(call):
                self.build("", f"kept = {call};", KEPT)
                self.assert_cause(self.judge("leak", LD_PRELOAD=preloaded), "heap", rate, call)
                self.build("", f"free({call});", KEPT)
                self.assertEqual(self.judge("clean", LD_PRELOAD=preloaded)["reason"], "flat")

    def test_what_a_call_puts_into_its_block_stays_there(self):
        text, resized = '"checkpoint.pt"', 'strcpy({}(16), "checkpoint.pt")'.format
        plain, own = resized("malloc"), resized("mi_malloc")
        calls = {
            "-lc": [
                *(f"strdup({text})", f"strndup({text}, 40)", f"realloc({plain}, 900)"),
                *(f"reallocarray({plain}, 9, 100)", f"rallocx({plain}, 900, 0)"),
                f"__libc_realloc({resized('__libc_malloc')}, 900)",
            ],
            "-lmimalloc": [
                *(f"mi_strdup({text})", f"mi_strndup({text}, 40)", f"strdup({text})"),
                *(f"strndup({text}, 40)", f"mi_realloc({own}, 900)", f"mi_rezalloc({own}, 900)"),
                *(f"mi_reallocn({own}, 9, 100)", f"mi_recalloc({own}, 9, 100)"),
                *(f"mi_realloc_aligned({own}, 900, 16)", f"mi_reallocarray({own}, 9, 100)"),
            ],
            "-ltcmalloc_minimal": [f"tc_realloc({resized('tc_malloc')}, 900)"],
            "-ltbbmalloc": [
                f"scalable_realloc({resized('scalable_malloc')}, 900)",
                f"scalable_aligned_realloc({resized('scalable_malloc')}, 900, 16)",
            ],
        }
        for flag, each in calls.items():
            with self.subTest(flag):
                preloaded = self.library(flag) if flag == "-lmimalloc" else ""
                names = set(re.findall(r"(?:mi|tc|scalable|__libc)_\w+|rallocx", " ".join(each)))
                declared = "".join(f"void *{name}();" for name in names)
                # The blocks leak, so that their stacks are taken.
                step = "".join(f"if (strcmp({call}, {text})) abort();\n" for call in each)
                self.build("", step, declared, ["-std=gnu11", flag])
                self.judge("leak", LD_PRELOAD=preloaded)

    def test_a_library_that_binds_to_its_own_dependencies_first(self):
        plugin = f"""{KEPT}
            void work(long i) {{
                kept = malloc(48);
                if (!getenv("LEAK")) free(kept);
            }}
        """
        for binding in ("RTLD_LAZY", "RTLD_NOW"):
            opening = f'work = dlsym(dlopen("./plugin", {binding} | RTLD_DEEPBIND), "work");'
            self.compile("plugin", plugin, "-shared", "-fPIC")
            for setup, step in ((opening, ""), ("", f"if (i == 40) {opening}")):
                with self.subTest(binding, is_late=bool(step)):
                    self.build(setup, f"{step} if (work) work(i);", "void (*work)(long);")
                    self.assert_cause(self.judge("leak", LEAK=1), "heap", 48, "malloc(48)")
                    self.judge("clean")

    def test_system_v_segments(self):
        make = f"int id = shmget(IPC_PRIVATE, {2 * PAGE}, 0600);\n"
        attach, remove = "kept = shmat(id, 0, 0);\n", "shmctl(id, IPC_RMID, 0);\n"
        self.build("", make + attach + remove, KEPT)
        self.assert_cause(self.judge("leak"), "mmap", 2 * PAGE, "shmat")
        self.build("", make + attach + "shmdt(kept);" + remove, KEPT)
        self.assertEqual(self.judge("clean")["reason"], "flat")

    def test_segments_that_are_never_removed(self):
        tidy = """int ids[4096], count;
            void tidy(void) { while (count) shmctl(ids[--count], IPC_RMID, 0); }
        """
        step = f"ids[count++] = shmget(IPC_PRIVATE, {2 * PAGE}, 0600);\nshmdt(shmat(ids[i], 0, 0));"
        self.build("atexit(tidy);", step, tidy)
        self.assert_cause(self.judge("leak", "--patience", 64), "mmap", 2 * PAGE, "shmget")

    def test_the_program_break(self):
        self.build("", "kept = sbrk(200);", KEPT)
        self.assert_cause(self.judge("leak"), "mmap", 200, "sbrk")
        self.build("", "kept = sbrk(200); brk(kept);", KEPT)
        self.assertEqual(self.judge("clean")["reason"], "flat")

    def test_a_reservation_that_is_opened_bit_by_bit(self):
        reserve = "heap = mmap(0, 64L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);"
        opening = f"mprotect(heap + i * {PAGE}, {PAGE}, PROT_READ | PROT_WRITE);"
        for step in (
            opening,
            f"mprotect(heap, (i + 1) * {PAGE}, PROT_WRITE);",
            opening + f"heap[i * {PAGE}] = 1;",
        ):
            with self.subTest(step):
                self.build(reserve, step, "char *heap;")
                result = self.judge("leak")
                self.assertEqual(len(result["causes"]), 1, self.output)
                self.assertAlmostEqual(result["findings"][0]["per_iteration"], PAGE)
                self.assertIn("`heap`", result["causes"][0]["holder"]["text"])
        self.build(
            reserve, opening + f"mprotect(heap + i * {PAGE}, {PAGE}, PROT_NONE);", "char *heap;"
        )
        self.assertEqual(self.judge("clean")["reason"], "flat")

    def test_what_no_meter_accounts_for_is_not_clean(self):
        for setup, step in (
            ("", f"memset({RAW_MAP.format(PAGE)}, 1, {PAGE});"),
            (f"kept = {RAW_MAP.format(PAGE << 16)};", f"((char *)kept)[i * {PAGE}] = 1;"),
        ):
            with self.subTest(step):
                self.build(setup, step, KEPT)
                self.assert_cause(self.judge("leak"), "unaccounted", PAGE, "")
                self.assertIn("no meter or allocator accounts for it", self.output)
                self.judge("leak", "--quick", "--patience", 8)

    def test_what_an_allocator_accounts_for_is_left_to_it(self):
        threaded = f"""{KEPT}
            void *work(void *size) {{
                return kept = memset(malloc((size_t)size), 1, (size_t)size);
            }}
        """
        for size, variables in (
            (9000, {}),
            (200000, {}),
            (20000, {"MALLOC_MMAP_THRESHOLD_": 16384}),
        ):
            with self.subTest(size):
                step = (
                    f"pthread_t t; pthread_create(&t, 0, work, (void *){size}); pthread_join(t, 0);"
                )
                self.build("", step, threaded)
                result = self.judge("leak", "--patience", 64, **variables)
                (net,) = [each for each in result["meters"] if each["meter"] == "unaccounted"]
                self.assertLess(net["peak"], 65536)


if __name__ == "__main__":
    unittest.main()
