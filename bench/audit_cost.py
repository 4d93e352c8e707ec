"""Times `leakloop audit` against the import of its target."""

import os
import re
import subprocess
import sys

# Each with the most CPU seconds that it should take beyond the import.
TARGETS = {"torch.optim": 15, "pytorch_optimizer": 180}


def cpu_seconds(*command: object) -> tuple[float, str]:
    before = os.times()
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"LEAKLOOP_PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    return sum(os.times()[2:4]) - sum(before[2:4]), done.stderr


def compare_audits(launcher: list[object]) -> None:
    print("An audit: CPU time beyond that of importing its target and building one optimizer")
    for target, limit in TARGETS.items():
        program = f"import torch, {target}; torch.optim.SGD([torch.zeros(1)], lr=1)"
        imported, _ = cpu_seconds(sys.executable, "-c", program)
        whole, output = cpu_seconds(launcher[0], "audit", target)
        counts = re.search(r"Checked (\d+) of.*\((\d+) loops", output, re.DOTALL)
        if not counts:
            sys.exit(f"the audit of {target} failed:\n{output}")
        words = f"{counts[1]} classes, {counts[2]} loops"
        figures = f"{whole - imported:.0f} s, {whole / imported - 1:.1f} imports"
        print(f"  {target:<20}{words:<28}{figures}   at most {limit} s", flush=True)
