"""Two gloo ranks on loopback, under torchrun."""

import socket
import sys
import unittest
from pathlib import Path

from support import COMMAND, LoopTest, need

SPECIMEN = Path(__file__).resolve().parent / "specimens/two_ranks.py"


class Ranks(LoopTest):
    preparations = ()

    def torchrun(self, *scenarios, status):
        """Returns, for each loop's name, its results by rank."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        command = [COMMAND, "run", "--", *launcher, SPECIMEN, *self.preparations, *scenarios]
        self.output = self.execute(*command, status=status, GLOO_SOCKET_IFNAME="lo")
        by_name = {}
        for result in self.results():
            by_name.setdefault(result["name"], {})[int(result["labels"]["rank"])] = result
        return by_name

    def assert_ranks(self, results, *expected):
        found = [(results[rank]["verdict"], results[rank]["reason"]) for rank in sorted(results)]
        self.assertEqual(found, list(expected), self.output)
        self.assertEqual(len({each["iterations"] for each in results.values()}), 1)

    def test_a_healthy_rank_keeps_in_step_with_a_leaking_one(self):
        loops = self.torchrun("healthy", "alone", "quickly", "one_leaks", status=1)
        self.assertEqual([each["verdict"] for each in loops["healthy"].values()], ["clean"] * 2)
        self.assertEqual(list(loops["alone"]), [0])
        healthy, leaking = loops["one_leaks"][0], loops["one_leaks"][1]
        self.assertEqual((healthy["verdict"], leaking["verdict"]), ("clean", "leak"), self.output)
        self.assertEqual(healthy["iterations"], leaking["iterations"])
        self.assertIn("`total` holds an autograd graph", leaking["message"])
        self.assertLessEqual(loops["quickly_healthy"][0]["iterations"], 32)
        self.assertEqual(loops["quickly_leaking"][0]["verdict"], "clean")
        self.assertEqual(loops["quickly_leaking"][1]["reason"], "spent_graph")
        self.assertLessEqual(loops["quickly_leaking"][1]["iterations"], 64)

    def test_a_rank_that_has_to_stop_takes_the_other_with_it(self):
        loops = self.torchrun("one_hits_the_cap", "one_leaves", status=2)
        self.assert_ranks(
            loops["one_hits_the_cap"], ("inconclusive", "other_rank"), ("leak", "cap")
        )
        reasons = [loops["one_leaves"][rank]["reason"] for rank in (0, 1)]
        self.assertEqual(reasons, ["other_rank", "left_early"])


class RanksWithoutAStore(Ranks):
    preparations = ("as_if_on_mpi",)


class OneProcess(LoopTest):
    def run_script(self, change, status):
        script = f"""
            import leakloop, torch.distributed as dist
            from torch.testing._internal.distributed.fake_pg import FakeStore
            dist.init_process_group("fake", rank=1, world_size=4, store=FakeStore())
            {change}
            for _ in leakloop.loop("fake"):
                pass
        """
        return self.execute(
            COMMAND, "run", "--", sys.executable, self.write("a.py", script), status=status
        )

    def test_a_rank_of_a_fake_group_has_its_verdict_alone(self):
        self.run_script("", status=0)
        self.assertEqual(self.results()[0]["labels"], {"rank": "1"})

    def test_a_store_that_cannot_vote_is_no_timeout(self):
        output = self.run_script("dist.get_backend = lambda group: 'other'", status=2)
        self.assertIn("the ranks could not agree: ", output)
        self.assertIn("ranks=False", output)
        self.assertNotIn("within", output)


if __name__ == "__main__":
    need("torch", even_in_ci=False)
    unittest.main()
