"""Holds the rule for what may run inside an interposed call, on the library's machine code."""

import collections
import os
import re
import subprocess
import unittest

LIBRARY = os.environ["LIBRARY"]

# None of these takes a lock of the loader or of libc, allocates, or is a cancellation point.
HARMLESS = re.compile(
    r"(__)?(mem(cpy|set|cmp|move)|str(cmp|ncmp|len|r?chr|str|cspn))(_chk)?|bcmp|syscall|getpid"
    r"|getpagesize|madvise|__sbrk|__errno_location|__stack_chk_fail|_dl_find_object"
    r"|malloc_usable_size|__asan_get_alloc_stack"
    r"|pthread_(self|equal|setcancelstate|attr_get(detachstate|stacksize)|mutex_(un)?lock)"
    r"|__sigsetjmp|__pthread_(register_cancel|unregister_cancel|unwind_next)"
)

# The rule's exceptions, which docs/contributing/architecture.md explains. A watch's listener
# to the heap's profile is one too, and is reached through a pointer.
EXCEPTIONS = {"resolve_next", "late_operator", "search_under_the_loaders_lock"}


def run(*command):
    return subprocess.run([*command, LIBRARY], capture_output=True, text=True, check=True).stdout


def call_graph():
    """From each function's address to its name and to the addresses that it refers to."""
    names, references, function = {}, collections.defaultdict(set), None
    for line in run("objdump", "--disassemble", "--no-show-raw-insn").splitlines():
        if start := re.fullmatch(r"0*(\w+) <(.+)>:", line):
            function = start[1]
            names[function] = start[2]
        elif target := re.search(r"\b(\w+) <([^+]+)>$", line):
            references[function].add(target[1])
    return names, references


class Hooks(unittest.TestCase):
    def test_an_interposed_call_reaches_only_harmless_functions(self):
        names, references = call_graph()
        exported = re.findall(r" T (\w+)", run("nm", "--dynamic", "--defined-only"))
        hooks = {name for name in exported if not name.startswith(("leakloop_", "cl"))}
        self.assertLessEqual({"malloc", "_Znwm", "mmap", "pthread_create", "waitpid"}, hooks)
        # A sanitizer calls the last two in place of malloc and free.
        starts = hooks | {"on_malloc", "on_free"}
        paths = {address: name for address, name in names.items() if name in starts}
        queue, reached = collections.deque(paths), set()
        while queue:
            caller = queue.popleft()
            for address in references[caller] & names.keys() - paths.keys():
                name = re.split(r"[.@]", names[address])[0]
                paths[address] = f"{paths[caller]} -> {name}"
                reached.add(name)
                if names[address].endswith("@plt"):
                    self.assertTrue(HARMLESS.fullmatch(name) or name in hooks, paths[address])
                elif name not in EXCEPTIONS:
                    queue.append(address)
        self.assertLessEqual({"walk_stack", "modules_locate", "_dl_find_object"}, reached)


if __name__ == "__main__":
    unittest.main()
