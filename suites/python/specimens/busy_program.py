"""Leaks beside threads, signals and forks, and prints all that a search could disturb.

Usage: busy_program.py SEED

What it prints depends on the seed alone, however its threads are scheduled.
"""

import collections
import gc
import hashlib
import io
import os
import queue
import random
import signal
import sys
import threading
import weakref

STEPS, ROUNDS_A_STEP = 260, 6
SEED = int(sys.argv[1])
kept = []
ballast = [{"id": each, "tags": [str(each)]} for each in range(20_000)]
faults = collections.Counter()


class Thing:
    def __init__(self, value):
        self.value = value


class Touchy:
    """Counts any use of itself by code that looks at objects."""

    def _touch(self, *_):
        faults["an object's own code ran"] += 1
        return 0

    __getattr__ = __len__ = __hash__ = __eq__ = __bool__ = __iter__ = __repr__ = _touch
    __class__ = property(_touch)


class Sink(io.BytesIO):
    def __init__(self, published):
        super().__init__()
        self.published = published

    def close(self):
        self.published.append(self.getvalue())
        super().close()


def close_by_dropping(draw):
    text, published = str(draw.random()), []
    file = io.TextIOWrapper(io.BufferedWriter(Sink(published)))
    file.write(text)
    yield
    del file
    return published == [text.encode()]


def resize_after_export(draw):
    data = bytearray(draw.randrange(1, 9000))
    view = memoryview(data)
    yield
    del view
    data.extend(b"more")
    return len(data)


def die_at_once(draw):
    thing = Thing([draw.random()])
    watcher, count = weakref.ref(thing), sys.getrefcount(thing)
    yield
    is_unshared = sys.getrefcount(thing) == count
    del thing
    return is_unshared and watcher() is None


def change_containers(draw):
    table, ring = {}, collections.deque(maxlen=40)
    for each in range(draw.randrange(200)):
        table[each] = Thing((each, Touchy()))
        ring.append(table.pop(draw.choice(list(table))) if each % 3 == 2 else each)
    items = iter(table)
    yield
    return list(items), len(ring), gc.isenabled()


def work(number, turns, digests):
    """It is halfway through a job whenever it waits, so a search finds it there."""
    draw, digest = random.Random(SEED * 100 + number), hashlib.sha256()
    jobs = [close_by_dropping, resize_after_export, die_at_once, change_containers]
    for _ in range(STEPS * ROUNDS_A_STEP):
        job = draw.choice(jobs)(draw)
        next(job)
        turns.get()
        try:
            next(job)
        except StopIteration as end:
            faults[job.__name__] += end.value is False
            digest.update(repr(end.value).encode())
    digests[number] = digest.hexdigest()


def fork(turns):
    for _ in range(STEPS // 10):
        for _ in range(10 * ROUNDS_A_STEP):
            turns.get()
        child = os.fork()
        if child == 0:
            os._exit(0 if gc.isenabled() else 1)
        faults["a child's collector"] += os.waitpid(child, 0)[1] != 0


class Timeout(Exception):  # noqa: N818
    pass


class Alarm:
    is_armed, raised, caught = False, 0, 0

    def __call__(self, *_):
        if self.is_armed:
            self.is_armed = False
            self.raised += 1
            raise Timeout


def step():
    kept.append(Thing([bytes(4000), Touchy()]))


def main():
    sys.setswitchinterval(1e-4)
    draw, alarm, digests = random.Random(SEED), Alarm(), {}
    turns = [queue.SimpleQueue() for _ in range(4)]
    threads = [threading.Thread(target=work, args=(n, turns[n], digests)) for n in range(3)]
    threads.append(threading.Thread(target=fork, args=(turns[3],)))
    signal.signal(signal.SIGALRM, alarm)
    for thread in threads:
        thread.start()
    for _ in range(STEPS):
        for each in turns * ROUNDS_A_STEP:
            each.put(None)
        try:
            # A plain step is over sooner, so most of these end in a pause.
            signal.setitimer(signal.ITIMER_REAL, draw.uniform(1e-4, 8e-3))
            alarm.is_armed = True
            step()
            alarm.is_armed = False
        except Timeout:
            alarm.caught += 1
    signal.setitimer(signal.ITIMER_REAL, 0)
    for thread in threads:
        thread.join()
    print("digests", sorted(digests.items()))
    print("faults", sorted((+faults).items()))
    print("swallowed", alarm.raised - alarm.caught)
    print("interrupted", alarm.raised, file=sys.stderr)


main()
