"""What `leakloop audit` runs. The command judges the results, so this exits with 0 or 2."""

import argparse
import contextlib
import functools
import os
import re
import sys

from leakloop import _library
from leakloop._audit import runner, targets
from leakloop._audit.worker import Worker
from leakloop._error import LeakError, quoted


def _say(line: str) -> None:
    print(quoted(line)[1:-1] if not line.isprintable() or "##[" in line else line, file=sys.stderr)


def _parse_shard(shard: str) -> tuple[int, int]:
    numbers = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", shard)
    if not numbers or not 1 <= int(numbers[1]) <= int(numbers[2]):
        raise LeakError(f"--shard is {quoted(shard)}, but must be like 1/4, from 1/4 to 4/4")
    return int(numbers[1]), int(numbers[2])


def _import_pytorch() -> None:
    # The tensors are tiny, and the threads of a pool do not survive a fork.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")
    # Compiling each of an optimizer's scenarios would take hours.
    os.environ.setdefault("TORCHDYNAMO_DISABLE", "1")
    try:
        import torch
    except ImportError as fault:
        raise LeakError(
            f"an audit needs PyTorch, and {sys.executable} has none ({fault})"
        ) from None
    # The first optimizer imports much more, which no child should do again.
    torch.optim.SGD([torch.zeros(1)], lr=1).step()


def _progress(tally: runner.Tally) -> str:
    if tally.why_unchecked:
        return "unchecked"
    verdict = tally.failures[0].verdict if tally.failures else "clean"
    return f"{verdict}, {tally.looped} scenarios" + f", {tally.refused} refused" * bool(
        tally.refused
    )


def _audit(request: argparse.Namespace) -> None:
    _library.library()
    part, parts = _parse_shard(request.shard)
    names = list(map(targets.checked, request.targets))
    _import_pytorch()
    faults: dict[str, str] = {}
    with contextlib.redirect_stdout(sys.stderr):
        found = targets.subjects_of(names, request.device, faults.__setitem__)
    subjects, tallies = found[part - 1 :: parts], []
    if not subjects:
        raise LeakError(f"shard {part}/{parts} is empty, since there are only {len(found)} classes")
    for module, why in faults.items() if part == 1 else ():
        runner.note_unchecked(f"audit/{module}/import", why)
    with contextlib.closing(Worker(subjects, runner.options_for(subjects[0], {}))) as worker:
        for number, subject in enumerate(subjects):
            tallies.append(runner.audit_subject(subject, functools.partial(worker.run, number)))
            _say(f"[{number + 1}/{len(subjects)}] {subject.name}: {_progress(tallies[-1])}")
            if tallies[-1].failures:
                worker.close()  # What it has leaked would slow the searches of the next.
    checked = sum(not each.why_unchecked for each in tallies)
    refused = sum(each.refused for each in tallies)
    _say(f"Checked {checked} of {len(subjects)} classes. They refused {refused} scenarios.")


def main() -> int:
    parser = argparse.ArgumentParser("leakloop audit")
    parser.add_argument("--shard", default="1/1")
    parser.add_argument("--device", default="")
    parser.add_argument("targets", nargs="+")
    try:
        _audit(parser.parse_args())
    except (LeakError, TypeError) as fault:
        _say(f"leakloop: {fault}")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
