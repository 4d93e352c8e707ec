"""Learns of epochs from PyTorch's DataLoader, and has its workers watched batch by batch."""

import functools
import importlib
import os
import sys
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from leakloop._watch.session import Worker
from leakloop._watch.steps import Kind, steps

_WORKER = "torch.utils.data._utils.worker"
_PASS = "_leakloop_pass"

# The data sets whose workers have been judged for a whole pass, by their ids.
_gone_through: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()


@dataclass
class _WorkerLoop:
    """Takes the place of a worker's main function. A spawned one gets a copy."""

    own: ClassVar[Any]
    parent: int = 0
    is_restart: bool = False

    def __call__(self, *arguments: object, **keywords: object) -> None:
        module: Any = importlib.import_module(_WORKER)
        fetchers = importlib.import_module("torch.utils.data._utils.fetch")
        steps.worker, steps.kind = Worker(self.parent, 0, self.is_restart), Kind.BATCH
        for kind in (fetchers._MapDatasetFetcher, fetchers._IterableDatasetFetcher):
            kind.fetch = self._counting(kind.fetch, module.get_worker_info)
        try:
            _WorkerLoop.own(*arguments, **keywords)
        finally:
            steps.end()

    def _counting(self, fetch: Callable[..., Any], about: Callable[[], Any]) -> Callable[..., Any]:
        @functools.wraps(fetch)
        def counted(*arguments: object) -> Any:
            batch = fetch(*arguments)
            steps.worker = Worker(self.parent, about().id, self.is_restart)
            steps.take(Kind.BATCH, "a batch")
            return batch

        return counted


def _follow_workers(loader_type: Any) -> None:
    module: Any = sys.modules[_WORKER]
    _WorkerLoop.own, loop = module._worker_loop, _WorkerLoop()
    module._worker_loop = loop
    get_iterator = loader_type._get_iterator

    @functools.wraps(get_iterator)
    def _get_iterator(loader: Any) -> Any:
        loop.parent = os.getpid()
        loop.is_restart = not loader.persistent_workers and id(loader.dataset) in _gone_through
        return get_iterator(loader)

    loader_type._get_iterator = _get_iterator


def _follow_passes(iterator_type: Any) -> None:
    """An epoch begins where a step's batch is from another pass than that of the step before."""
    reset, take_next = iterator_type._reset, iterator_type.__next__

    @functools.wraps(reset)
    def _reset(iterator: Any, *arguments: object, **keywords: object) -> None:
        vars(iterator).pop(_PASS, None)
        reset(iterator, *arguments, **keywords)

    @functools.wraps(take_next)
    def __next__(iterator: Any) -> Any:  # noqa: N807
        try:
            batch = take_next(iterator)
        except StopIteration:
            if iterator._num_workers and hasattr(iterator._dataset, "__weakref__"):
                _gone_through[id(iterator._dataset)] = iterator._dataset
            raise
        steps.source = vars(iterator).setdefault(_PASS, object())
        return batch

    iterator_type._reset, iterator_type.__next__ = _reset, __next__


def follow(module: Any) -> None:
    if hasattr(module.DataLoader, "_get_iterator"):  # from 1.7 on
        _follow_workers(module.DataLoader)
        _follow_passes(module._BaseDataLoaderIter)
