"""A leak from deep Python stacks: outside jit, optax 0.2.2's RAdam has JAX compile in each step."""

from collections.abc import Callable

import jax
import optax


def setup() -> Callable[[int], None]:
    radam = optax.radam(learning_rate=0.01)
    gradient_at = jax.jit(jax.grad(lambda weights: (weights**2).sum()))
    current = {"weights": jax.numpy.ones(4)}
    current["state"] = radam.init(current["weights"])

    def step(_: int) -> None:
        change, current["state"] = radam.update(gradient_at(current["weights"]), current["state"])
        current["weights"] = optax.apply_updates(current["weights"], change)

    return step
