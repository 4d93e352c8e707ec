"""Knows a compiler's caches by the stacks that fill them.

There are dozens, most of them in C++, and any array may lead to some. None is the user's to empty.
"""

from dataclasses import dataclass

from leakloop._holders.facts import Holder, Step
from leakloop._library import encode, library


@dataclass(frozen=True)
class Compiler:
    name: str
    # A growing site that passes through one of these shows that the step is compiled anew.
    files: tuple[str, ...]
    folders: tuple[str, ...]
    hint: str

    @property
    def holder(self) -> Holder:
        what = f"the compile caches of {self.name}"
        text = f"{what} hold it, since the step is compiled again and again"
        return Holder("held", text, [Step(what)], f"held by {what}", self.hint, identity=id(self))

    def has_made(self, stack: int) -> bool:
        return _passes(stack, self.folders)

    def outranks(self, holder: Holder) -> bool:
        """Only what the program itself has stored is better evidence."""
        return all(map(self.has_made, holder.allocation_stacks))


_COMPILERS = (
    Compiler(
        "JAX",
        ("/jax/_src/compiler.py", "/jax/_src/interpreters/partial_eval.py"),
        ("/jax/", "/jaxlib/"),
        "the step recompiles: make each jitted function once, outside it, and keep shapes and "
        "static arguments the same. JAX_EXPLAIN_CACHE_MISSES=1 says what changes",
    ),
    Compiler(
        "torch.compile",
        ("/torch/_dynamo/convert_frame.py",),
        ("/torch/_dynamo/", "/torch/_inductor/", "/torch/_functorch/", "/torch/fx/"),
        "the step recompiles: call torch.compile once, outside it, and keep shapes and Python "
        "constants the same. TORCH_LOGS=recompiles says what changes",
    ),
)


def _passes(stack: int, paths: tuple[str, ...]) -> bool:
    return any(library().leakloop_python_stack_passes(stack, encode(each)) for each in paths)


def at_work(stacks: list[int]) -> list[Compiler]:
    """`stacks` are those that grow."""
    return [each for each in _COMPILERS if any(_passes(stack, each.files) for stack in stacks)]
