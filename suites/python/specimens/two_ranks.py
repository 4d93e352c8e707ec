"""Runs the loops that the arguments name, on each rank. Rank 1 is the one at fault."""

import contextlib
import sys

import leakloop
import torch
import torch.distributed as dist


def train():
    optimizer.zero_grad()
    loss = model(torch.randn(8, 16)).square().mean()
    loss.backward()  # a collective
    optimizer.step()
    return loss


def healthy():
    for _ in leakloop.loop("healthy"):
        train()


def alone():
    if rank == 0:
        for _ in leakloop.loop("alone", ranks=False):
            torch.ones(4)


def one_leaks():
    total = torch.zeros(())
    for _ in leakloop.loop("one_leaks"):
        total += train() if rank == 1 else train().detach()


def quickly():
    for _ in leakloop.loop("quickly_healthy", quick=True):
        train()
    total = torch.zeros(())
    with contextlib.suppress(leakloop.LeakError):
        for _ in leakloop.loop("quickly_leaking", quick=True):
            total += train() if rank == 1 else train().detach()


def one_hits_the_cap():
    kept = []
    with contextlib.suppress(leakloop.LeakError):
        for _ in leakloop.loop("one_hits_the_cap", cap=2**22):
            train()
            kept += [bytes(200_000)] * rank


def one_leaves():
    with contextlib.suppress(leakloop.LeakError):
        for i in leakloop.loop("one_leaves"):
            train()
            if rank == 1 and i == 10:
                break
    dist.barrier()


def as_if_on_mpi():
    """Gloo can send messages too, and unlike MPI it is in every build."""
    dist.get_backend = lambda group: "mpi"
    dist.distributed_c10d._get_default_store = None


dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 4))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for scenario in sys.argv[1:]:
    globals()[scenario]()
dist.destroy_process_group()
