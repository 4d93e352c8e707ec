"""Carries the votes of verdict/decision.c between the ranks of torch.distributed.

They never go through a collective: a vote must not mix with the program's own collectives, and a
rank that leaves must be able to say so without waiting.
"""

import collections
import contextlib
import os
import sys
import time
import zlib
from datetime import timedelta
from typing import Any

# How long a rank waits for the others to begin the loop, and to write their results.
PATIENCE = timedelta(seconds=120)

_GONE = -1
# One sum counts the voters and each kind of vote, in a field each.
_FIELD_BITS = 20
# When the last rank votes, all have read the result before; the one after may be set by a leaver.
_KEYS_IN_TURN = 3
# Every MPI has these tags. A program's own are usually low.
_TAGS = range(2**14, 2**15)

_loops_begun: collections.Counter[str] = collections.Counter()


def _distributed() -> Any:
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None


def rank_labels() -> dict[str, object]:
    distributed = _distributed()
    is_spread = distributed and distributed.get_world_size() > 1
    return {"rank": distributed.get_rank()} if is_spread else {}


class _ThroughStore:
    """The store that the ranks met at."""

    def __init__(self, store: Any, voters: int, loop: str) -> None:
        self._keys = [(f"{loop}/sum{k}", f"{loop}/result{k}") for k in range(_KEYS_IN_TURN)]
        self._store, self._voters = store, voters
        self._turn = 0

    def count(self, vote: int, patience: timedelta | None) -> int:
        total_key, result_key = self._keys[self._turn]
        spent_keys = self._keys[self._turn - 1]
        self._turn = (self._turn + 1) % _KEYS_IN_TURN
        total = self._store.add(total_key, 1 + (vote and 1 << vote * _FIELD_BITS))
        if total % (1 << _FIELD_BITS) == self._voters:
            result = (total.bit_length() - 1) // _FIELD_BITS
            for key in spent_keys:
                self._store.delete_key(key)
            self._store.set(result_key, str(result))
            return int(result)
        if patience:
            self._store.wait([result_key], patience)
        return int(self._store.get(result_key))

    def leave(self) -> None:
        self._store.set(self._keys[self._turn][1], str(_GONE))


class _ThroughMessages:
    """For MPI, whose ranks have no store. The first rank gathers the votes and answers."""

    # A message must outlive its loop until it is received, which may be never.
    _farewells: collections.deque[object] = collections.deque(maxlen=4096)

    def __init__(self, group: Any, loop: str) -> None:
        self._group = group
        self._gathers = group.rank() == 0
        self._peers = range(1, group.size()) if self._gathers else range(1)
        self._tag = _TAGS[zlib.crc32(loop.encode()) % len(_TAGS)]
        torch = sys.modules["torch"]
        self._message, self._farewell = torch.tensor([[0], [_GONE]], device="cpu")

    def count(self, vote: int, patience: timedelta | None) -> int:
        if not self._gathers:
            self._send(vote, 0)
            return self._receive(0, patience)
        votes = {peer: self._receive(peer, patience) for peer in self._peers}
        result = _GONE if _GONE in votes.values() else max(vote, *votes.values())
        for peer in self._peers:
            if votes[peer] != _GONE:
                self._send(result, peer)
        return result

    def _send(self, value: int, peer: int) -> None:
        self._group.send([self._message.fill_(value)], peer, self._tag).wait()

    def _receive(self, peer: int, patience: timedelta | None) -> int:
        work = self._group.recv([self._message], peer, self._tag)
        work.wait(*[patience] if patience else [])
        return int(self._message)

    def leave(self) -> None:
        for peer in self._peers:
            self._farewells.append(self._group.send([self._farewell], peer, self._tag))


class Agreement:
    """One loop's votes among the ranks of one group."""

    @staticmethod
    def among(ranks: Any, name: str) -> "Agreement | None":
        """`ranks` is True for all of them, False for none, or a process group."""
        distributed = _distributed()
        if ranks is False or (ranks is True and not distributed):
            return None
        if not distributed or not (ranks is True or isinstance(ranks, distributed.ProcessGroup)):
            raise TypeError(f"ranks is {ranks!r}, but must be True, False or this rank's group")
        group = distributed.group.WORLD if ranks is True else ranks
        members, backend = (
            distributed.get_process_group_ranks(group),
            distributed.get_backend(group),
        )
        if len(members) == 1 or "fake" in backend:  # The others of a fake group do not exist.
            return None
        attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
        loop = f"leakloop/{attempt}/{members}/{name!a}"
        _loops_begun[loop] += 1
        loop = f"{loop}/{_loops_begun[loop]}"
        if backend == "mpi":
            return Agreement(_ThroughMessages(group, loop))
        store = distributed.distributed_c10d._get_default_store()
        return Agreement(_ThroughStore(store, len(members), loop))

    def __init__(self, carrier: _ThroughStore | _ThroughMessages) -> None:
        self._carrier = carrier
        self._has_met = False
        self._is_broken = False
        self.interruption: BaseException | None = None
        self.fault: str | None = None

    def agree(self, _context: int | None, vote: int) -> int:
        """Called from C, so it must not raise."""
        began = time.monotonic()
        try:
            result = self._carrier.count(vote, None if self._has_met else PATIENCE)
        except Exception as error:
            result = _GONE
            never_came = not self._has_met and time.monotonic() - began >= PATIENCE.total_seconds()
            cause = (
                f"the other ranks began no loop of this name within {PATIENCE.seconds} s"
                if never_came
                else f"the ranks could not agree: {error}"
            )
            cure = ". If it is for this rank alone, pass ranks=False"
            self.fault = cause if self._has_met else cause + cure
        except BaseException as error:
            result, self.interruption = _GONE, error
        self._has_met = True
        self._is_broken = result == _GONE
        return result

    def leave(self) -> None:
        """Tells the others, at their next vote, that this rank will not come."""
        with contextlib.suppress(Exception):
            self._carrier.leave()

    def wait_for_results(self) -> None:
        """A launcher kills every rank as soon as one fails, so none may raise before that."""
        if not self._is_broken:
            with contextlib.suppress(Exception):
                self._carrier.count(0, PATIENCE)
