"""A program for `leakloop watch` to be timed on. It knows nothing of leakloop.

Usage: watched_program.py mlp | transformer | endless
       watched_program.py healthy | leaking RECORDS
"""

import gc
import json
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable

STEPS = 600
MILLION = 1_000_000


def training(kind: str) -> Callable[[], None]:
    import torch

    torch.set_num_threads(1)
    nn = torch.nn
    if kind == "mlp":
        model = nn.Sequential(nn.Linear(512, 1024), nn.ReLU(), nn.Linear(1024, 512))
        batch = torch.randn(32, 512)
    else:
        layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
        model, batch = nn.TransformerEncoder(layer, 3), torch.randn(4, 24, 64)
    optimizer, losses = torch.optim.AdamW(model.parameters()), []

    def train() -> None:
        optimizer.zero_grad()
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    return train


def wall_seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def longest_pause(is_leaking: bool, record_count: int) -> float:
    """In full collections of this process. Batches of varying length make the heap restless."""
    import torch

    torch.set_num_threads(1)
    records = [{"file": f"{i}.png", "class": i, "box": [i / 2, 1.0]} for i in range(record_count)]
    nn, draw = torch.nn, random.Random(1)
    model = nn.Sequential(nn.Linear(48, 96), nn.GELU(), nn.Linear(96, 48))
    optimizer, losses = torch.optim.AdamW(model.parameters()), []

    def train() -> None:
        batch = torch.randn(4, draw.randint(4, 64), 48)
        optimizer.zero_grad()
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss if is_leaking else loss.item())

    collection = statistics.median(wall_seconds(gc.collect) for _ in range(3))
    longest = max(wall_seconds(train) for _ in range(STEPS // 2))
    del records
    return longest / collection


def tiny_step() -> None:
    sorted(str(each) for each in range(20))


def seconds_for(count: int, step: Callable[[], None]) -> float:
    began = time.process_time()
    for _ in range(count):
        step()
    return (time.process_time() - began) / count


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main() -> None:
    if sys.argv[1] == "endless":
        tenth = MILLION // 10
        times = {"first": seconds_for(tenth, tiny_step), "first_peak": peak_bytes()}
        seconds_for(8 * tenth, tiny_step)
        times |= {"last": seconds_for(tenth, tiny_step), "last_peak": peak_bytes()}
    elif sys.argv[1] in ("healthy", "leaking"):
        times = {"pause": longest_pause(sys.argv[1] == "leaking", int(sys.argv[2]))}
        times["peak"] = peak_bytes()
    else:
        step = training(sys.argv[1])
        seconds_for(STEPS // 2, step)
        times = {"step": seconds_for(STEPS // 2, step), "whole": time.process_time()}
    print("times:", json.dumps(times))


if __name__ == "__main__":
    main()
