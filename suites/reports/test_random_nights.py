"""Seeded nights of shards, retries, kills and dates, against a model of what stays open."""

import itertools
import random
import unittest
from dataclasses import dataclass, field

from made_up import clean, error, leak, outcome
from report_case import CLEAN, COMMAND, ERROR, LEAK, ReportCase

SHARDS = {shard: [f"{shard}/{i}" for i in range(2)] for shard in "abc"}
MAKERS = {CLEAN: clean, LEAK: leak, ERROR: error}
SEEDS, NIGHTS = 20, 6


@dataclass
class Attempt:
    """One shard's job. It has fewer verdicts than loops only if it has failed."""

    shard: str
    verdicts: list[int]
    has_failed: bool = False
    is_quick: bool = False


@dataclass
class Model:
    """Each debt says whether a quick result can pay it."""

    errors: dict[str, bool] = field(default_factory=dict)
    leaks: dict[str, bool] = field(default_factory=dict)
    failed_shards: dict[str, bool] = field(default_factory=dict)
    leaked_at: set[tuple[str, str]] = field(default_factory=set)
    leaking_tonight: set[str] = field(default_factory=set)
    # Whether each loop's result is quick.
    tonight: dict[str, bool] = field(default_factory=dict)
    last_night: dict[str, bool] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)  # at this commit
    commit: str = ""

    def begin_night(self, commit):
        for shard in self.failed_shards.keys() - self.finished:
            for loop, is_quick in (self.last_night | self.tonight).items():
                if loop in SHARDS[shard]:
                    self.errors[loop] = self.errors.get(loop, True) and is_quick
        self.last_night, self.tonight = self.tonight, {}
        self.finished = self.finished if commit == self.commit else set()
        self.failed_shards, self.leaking_tonight, self.commit = {}, set(), commit

    def take(self, attempt):
        def owe(debts, work):
            debts[work] = debts.get(work, True) and attempt.is_quick

        def pay(debts, work):
            if debts.get(work) or not attempt.is_quick:
                debts.pop(work, None)

        if attempt.has_failed:
            self.failed_shards[attempt.shard] = attempt.is_quick or not attempt.verdicts
        else:
            pay(self.failed_shards, attempt.shard)
            self.finished.add(attempt.shard)
        for loop, verdict in zip(SHARDS[attempt.shard], attempt.verdicts, strict=False):
            if verdict != LEAK and loop in self.leaking_tonight:
                continue
            self.tonight[loop] = attempt.is_quick
            (owe if verdict == ERROR else pay)(self.errors, loop)
            if verdict == LEAK:
                owe(self.leaks, loop)
                self.leaking_tonight.add(loop)
                self.leaked_at.add((loop, self.commit))
            elif verdict == CLEAN and (loop, self.commit) not in self.leaked_at:
                pay(self.leaks, loop)

    @property
    def status(self):
        return ERROR if self.errors or self.failed_shards else LEAK if self.leaks else CLEAN


def random_attempt(chance, shard, is_quick):
    verdicts = chance.choices([CLEAN, LEAK, ERROR], [16, 2, 1], k=len(SHARDS[shard]))
    has_failed = chance.random() < 0.15
    reached = chance.randint(0, len(verdicts)) if has_failed else len(verdicts)
    return Attempt(shard, verdicts[:reached], has_failed, is_quick)


class RandomNights(ReportCase):
    def setUp(self):
        super().setUp()
        self.jobs = itertools.count()

    def add(self, attempt, commit, date):
        run = f"job{next(self.jobs)}"
        loops = zip(SHARDS[attempt.shard], attempt.verdicts, strict=False)
        files = [MAKERS[verdict](name, run=run, quick=attempt.is_quick) for name, verdict in loops]
        ending = {"verdict": "error", "message": "killed"} if attempt.has_failed else {}
        files.append(outcome(int(any(attempt.verdicts)), f"./tests {attempt.shard}", run=run))
        files[-1] |= ending
        folder = self.scratch / attempt.shard
        folder.mkdir(exist_ok=True)
        for stale in folder.iterdir():
            stale.unlink()
        # A build that fails leaves nothing at all.
        if attempt.verdicts or run.endswith(tuple("02468")):
            for path in self.folder(*files).iterdir():
                path.rename(folder / path.name)
        record = ["history", "record", self.history, attempt.shard, "--commit", commit]
        self.finish(self.start(COMMAND, *record, "--date", date), CLEAN, ERROR)

    def status(self):
        report = self.start(COMMAND, "history", "report", self.history)
        self.said = report.communicate()[1]
        return report.returncode

    def play(self, seed):
        chance, model, story, commit = random.Random(seed), Model(), [], "c0"
        self.history = f"{seed}.db"
        for shard, loops in SHARDS.items():
            self.add(Attempt(shard, [CLEAN] * len(loops)), commit, "2025-03-01")
            model.take(Attempt(shard, [CLEAN] * len(loops)))
        for night in range(2, 2 + NIGHTS):
            commit = commit if chance.random() < 0.25 else f"c{night}"
            model.begin_night(commit)
            year = 2999 if chance.random() < 0.1 else 2025
            shards = chance.sample(list(SHARDS), chance.choice([2, 3, 3]))
            is_whole, quickness = len(shards) == len(SHARDS), chance.choice([0, 0, 0.5])
            for hour, shard in enumerate(shards + chance.choices(shards, k=chance.randint(0, 2))):
                attempt = random_attempt(chance, shard, chance.random() < quickness)
                date = f"{year}-03-{night:02}T{hour:02}:00"
                story.append(f"{date} {commit} {attempt}")
                self.add(attempt, commit, date)
                model.take(attempt)
                status, told = self.status(), "\n".join([*story, str(model)])
                self.assertGreaterEqual(status, model.status, f"{told}\n{self.said}")
            # Until all has run, the history may ask for more: it cannot know whose a loop is.
            if is_whole and not quickness:
                self.assertEqual(status == CLEAN, model.status == CLEAN, f"{told}\n{self.said}")
                yield status
            if chance.random() < 0.3:
                self.leakloop("history", "prune", self.history, "--keep-days", 1, status=CLEAN)

    def test_the_report_never_passes_what_the_rules_do_not_and_recovers_when_they_do(self):
        seen = set()
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                seen.update(self.play(seed))
        self.assertEqual(seen, {CLEAN, LEAK, ERROR})


if __name__ == "__main__":
    unittest.main()
