"""What must come of each loop in fixtures/gpu. The loops of one job share a process."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Truth:
    name: str  # or a shell pattern for several
    meter: str | None = None  # the one that leaks, on a GPU
    rate: float | None = None
    place: str | None = None  # a function on the first site's stack, or the comment on its line
    holder: str | None = None
    is_flat: bool = False  # so no host meter moves either
    reason: str | None = None
    most_iterations: int | None = None
    needs_driver: bool = True  # the cuda meter must have measured
    runs_out: str | None = None  # the variable that holds the most when a request is refused
    may_leak_in: str | None = None  # the holder of a real leak that some releases of a library have


@dataclass(frozen=True)
class Job:
    group: str
    program: str
    truths: list[Truth]
    variables: dict[str, str] = field(default_factory=dict)
    title: str = ""
    arguments: list[str] | None = None  # the truths' names, unless given
    command: tuple[str, ...] = ("run",)  # of leakloop, with its flags
    fills_the_device: bool = False  # so it runs alone


QUICK = ("run", "--quick", "--patience", "8")
PEAK_LIMIT = ("run", "--quick", "--peak-limit", "16M")


def _in_every_mode(group, program, healthy, leaking, step=None, **variables):
    """With quick, with a peak limit, and watched as a program that knows nothing of leakloop."""
    most = 8 if healthy.is_flat else None
    healthy = replace(healthy, is_flat=False)
    quickly = [replace(healthy, most_iterations=most), replace(leaking, most_iterations=32)]
    yield Job(group, program, quickly, variables, "quick", command=QUICK)
    borrows = Truth("borrows", leaking.meter, reason="peak", needs_driver=leaking.needs_driver)
    yield Job(group, program, [healthy, borrows], variables, "peak", command=PEAK_LIMIT)
    for truth in (healthy, leaking):
        watch = ("watch", "--step", step) if step else ("watch",)
        arguments = ["--unaware", truth.name]
        yield Job(group, program, [truth], variables, "watch", arguments, watch)


def _runtime_jobs(linkage):
    def job(*truths, arguments=None):
        return Job("cudart", linkage, list(truths), title=linkage, arguments=arguments)

    for kind in ("device", "async", "pinned", "managed", "registered"):
        yield job(Truth(kind, is_flat=True), Truth(f"leak_{kind}", "cuda", 4096, "memory_step"))
    yield job(*(Truth(f"{kind}_ring") for kind in ("device", "async", "pinned", "registered")))
    for kind in ("event", "graph"):
        yield job(Truth(kind, is_flat=True), Truth(f"leak_{kind}", "heap", None, f"{kind}_step"))
    yield job(
        Truth("stream", is_flat=True),
        Truth("host_function", is_flat=True),
        Truth("failed_capture", is_flat=True),
        Truth("context_release"),
        Truth("leak_host_function", "heap", 4096, "finishes_late"),
    )
    yield job(Truth("reset"))
    child = Truth("forked_child", "heap", 4096, "child_step", needs_driver=False)
    yield job(Truth("fork"), child, arguments=["fork"])


def _pytorch_jobs():
    pool, row = "gauge:torch.cuda:0", 1024

    def job(*truths, title="", **variables):
        return Job("pytorch", "on_pytorch.py", list(truths), variables, title)

    def leak(name, rate, holder, meter=pool, place=None, **more):
        return Truth(name, meter, rate, place or name, holder, **more)

    outputs = leak("leak_outputs", 16 * row, "`outputs` holds a growing list")
    outside = leak("leak_outside_the_pool", 4096, None, "cuda")
    yield job(Truth("compiled"))
    yield job(Truth("adam", is_flat=True), outputs, Truth("emptied_cache"))
    yield job(Truth("variable_batches"))
    yield job(outside)
    yield job(Truth("graph_replay"), Truth("graph_capture"))
    yield job(leak("leak_large_outputs", None, outputs.holder, place="leak_outputs"))
    yield job(leak("leak_evaluation", None, "`total` holds an autograd graph"))
    yield job(
        leak("leak_concatenation", row, "`seen` holds a growing Tensor"),
        leak("leak_beside_a_list", row, "`kept` holds a growing list"),
    )
    yield job(
        Truth("pinned_batches"),
        leak("leak_pinned", 4096, "`kept` holds a growing list", "gauge:torch.cuda:pinned"),
    )
    displaced = leak(outputs.name, outputs.rate, outputs.holder, needs_driver=False)
    yield job(
        Truth("adam"), Truth("after_profiler", needs_driver=False), displaced, title="profiler"
    )
    yield job(Truth("with_profiler", needs_driver=False), title="profiler")
    for title, setting in (
        ("expandable", "expandable_segments:True"),
        ("async", "backend:cudaMallocAsync"),
    ):
        yield job(Truth("variable_batches"), outputs, title=title, PYTORCH_CUDA_ALLOC_CONF=setting)
    yield from _in_every_mode("pytorch", "on_pytorch.py", Truth("adam", is_flat=True), outputs)
    uncached = Truth(outputs.name, "cuda", outputs.rate, outputs.place)
    yield job(Truth("adam"), uncached, title="no cache", PYTORCH_NO_CUDA_MEMORY_CACHING="1")


def _training_jobs():
    pool = "gauge:torch.cuda:0"

    def watched(truth, fills_the_device=False, **variables):
        arguments = ["--unaware", truth.name]
        return Job(
            "training",
            "training.py",
            [truth],
            variables,
            "watch",
            arguments,
            ("watch",),
            fills_the_device,
        )

    for name in (
        "cuda_graphs",
        "pinned_loader",
        "conv_shapes",
        "attention_shapes",
        "matmul_shapes",
        "data_parallel",
        "late_streams",
        "profiled_cpu",
        "full_card",
    ):
        truth = Truth(name, needs_driver=name != "profiled_cpu")
        variables = (
            {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
            if name == "late_streams"
            else {}
        )
        yield Job(
            "training", "training.py", [truth], variables, fills_the_device=name == "full_card"
        )
        yield watched(truth, name == "full_card", **variables)
    yield watched(Truth("too_large_a_batch", runs_out="features"), fills_the_device=True)
    holder = "`outputs` holds a growing list"
    leaking = Truth("leak_until_full", pool, None, "leak_until_full", holder, runs_out="outputs")
    yield watched(leaking, fills_the_device=True)

    tests = [
        Truth("*::test_cpu", needs_driver=False),
        Truth("*::test_device"),
        Truth("*::test_side_stream"),
        Truth("*::test_leak", pool, 4096, "test_leak", "`kept` holds a growing list"),
        # In PyTorch 2.16 the profiler keeps 32 bytes for each profile.
        Truth("*::test_profiler", needs_driver=False, may_leak_in="`libkineto::api()::instance`"),
        Truth("*::test_cpu_afterwards", needs_driver=False),
    ]
    arguments = ["--leakloop-all", "-p", "no:cacheprovider"]
    yield Job("pytest", "suite.py", tests, arguments=arguments)

    audited = [
        Truth("audit/*.AdamW/*"),
        Truth("audit/*.Forgetful/*"),
        Truth("audit/*.Hoarding/defaults", pool, None, "hoards"),
    ]
    targets = ["torch.optim:AdamW", "optimizers"]
    yield Job("audit", "optimizers.py", audited, arguments=targets, command=("audit",))


def jobs():
    """The slowest first."""
    yield from _training_jobs()
    yield from _pytorch_jobs()
    history = Truth("leak_history", "gauge:jax:0", 16384, "leak_history", "`history` holds a grow")
    # Its usual three quarters would leave no room for the other jobs.
    for title, variables in (
        ("", {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05"}),
        ("on demand", {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}),
    ):
        yield Job("jax", "on_jax.py", [Truth("descent"), history], variables, title)
    yield from _in_every_mode(
        "jax", "on_jax.py", Truth("descent"), history, "step", XLA_PYTHON_CLIENT_PREALLOCATE="false"
    )
    results = Truth("leak_results", "gauge:cupy:0", 4096, "leak_results", "`results` holds a grow")
    outside = Truth("leak_outside_the_pool", "cuda", 4096, "leak_outside_the_pool")
    yield Job(
        "cupy", "on_cupy.py", [Truth("fixed_sizes"), results, Truth("variable_sizes"), outside]
    )
    fixed = Truth("fixed_sizes", is_flat=True)
    yield from _in_every_mode("cupy", "on_cupy.py", fixed, results, "step")
    yield from _runtime_jobs("shared")
    yield from _runtime_jobs("static")
    healthy = Truth("device", is_flat=True)
    leaking = Truth("leak_device", "cuda", 4096, "memory_step")
    yield from _in_every_mode("cudart", "shared", healthy, leaking, "memory_step")
    leaking = Truth("leak_buffers", "opencl", 4096, "leak_buffers", needs_driver=False)
    healthy = Truth("buffers", needs_driver=False)
    yield Job("opencl", "on_opencl.py", [healthy, leaking])
    yield from _in_every_mode("opencl", "on_opencl.py", healthy, leaking, "step")


COSTS = {
    "allocate, set and free": Job("cudart", "shared", [], arguments=["cost"]),
    "small Adam step": Job("pytorch", "on_pytorch.py", [], arguments=["cost_of_a_small_step"]),
    "transformer step": Job(
        "pytorch", "on_pytorch.py", [], arguments=["cost_of_a_transformer_step"]
    ),
}
