"""Finds where tracking enters the state of an optimizer or a metric.

That is the earliest operation that no backward goes through. The updates after it only inherit its
graph, and a sum of losses has none before the sum.
"""

import collections
import itertools
from typing import Any

from leakloop import _tensors
from leakloop._holders import autograd, blocks
from leakloop._holders.source import Sources, name_of
from leakloop._holders.stacks import Frame, frames_of, shared_calls
from leakloop._signals import unless_signalled

# The latest steps have all that there is to see.
_MOST_NODES = 512
_NODES_OF_A_MODEL = 64


def is_in_layer(frames: list[Frame]) -> bool:
    return any(each.function == "_call_impl" for each in frames)  # torch.nn.Module's


def _may_get_backward(sources: Sources, frames: list[Frame], update: list[Frame]) -> bool:
    """A node that saves nothing cannot tell, so this goes by what becomes of the result."""
    shared = shared_calls(frames, update)
    uses = [each for each, _ in sources.carrying(frames[-shared])] if shared else []
    return (
        is_in_layer(frames[: len(frames) - shared])
        or not uses
        or any(each.returns for each in uses)
        or any(name_of(call.func) in ("backward", "grad") for each in uses for call in each.calls)
    )


def _shape_of(node: Any, output: int) -> tuple[int, ...]:
    """Empty for a single number, and in an old release."""
    with unless_signalled(AttributeError, IndexError, RuntimeError):
        return tuple(node._input_metadata[output].shape)
    return ()


def _feeds_state(node: Any, output: int, state: tuple[int, ...]) -> bool:
    """Whether it is a weight that the state mirrors, or an output that backward has reached. A loss
    is neither."""
    shape = _shape_of(node, output)
    if hasattr(node, "variable") or not shape:
        return shape == state != ()
    return any(
        map(_tensors.is_spent, itertools.islice(_tensors.nodes_from(node), _NODES_OF_A_MODEL))
    )


def entry_of(sources: Sources, root: Any, is_optimizers: bool) -> int:
    """The stack of the earliest operation in a step that takes a tracked input, or 0."""
    update, state = frames_of(blocks.stack_of_node(root)), _shape_of(root, 0)
    gets_backward: dict[int, bool] = {blocks.stack_of_node(root): False, 0: True}
    found: dict[int, int] = {}  # the number of each one's latest node
    queue, seen = collections.deque([root]), {root}
    while queue and len(seen) < _MOST_NODES and update:
        node = queue.popleft()
        for earlier, output in node.next_functions:
            if earlier is None:
                continue
            is_leaf = hasattr(earlier, "variable")
            stack = 0 if is_leaf else blocks.stack_of_node(earlier)
            if stack not in gets_backward:
                gets_backward[stack] = _may_get_backward(sources, frames_of(stack), update)
            if not gets_backward[stack] and not _tensors.is_spent(earlier):
                queue.extend([earlier] * (earlier not in seen))
                seen.add(earlier)
            elif (is_leaf or stack) and (is_optimizers or _feeds_state(earlier, output, state)):
                own = blocks.stack_of_node(node)
                found[own] = max(found.get(own, 0), autograd.number_of(node))
    return min(found, key=found.__getitem__, default=0)
