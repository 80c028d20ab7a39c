"""Time whole commands, start-up included, and print a Markdown table. Linux only.

python -m benchmarks.commands [small] [large]
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
SAMPLED = "--batch-size 1024 --hid-units 32 --n-heads 4 1 --ffd-drop 0 --attn-drop 0 --epochs 1"
# Graphs are made in a process of their own, because a child's peak memory starts from its parent's.
WRITE_GRAPH = """
import sys, numpy as np, scipy.sparse as sp
from benchmarks import generators, inputs
graph = generators.training(int(sys.argv[1]), inputs.Recipe(), degree=20, features=128)
edges = np.column_stack(sp.triu(graph.adjacency).coords)
np.savez(sys.argv[1], edges=edges, features=graph.features, labels=graph.labels)
"""


def run(arguments: list[str], folder: str) -> tuple[float, float]:
    """The seconds and the peak megabytes of a Python process."""
    arguments = [str(ROOT / word) if word.endswith(".py") else word for word in arguments]
    env, start = os.environ | {"PYTHONPATH": str(ROOT)}, time.perf_counter()
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=folder, env=env, stdout=nowhere, stderr=nowhere
        )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"python {shlex.join(arguments)} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def row(command: str, folder: str, repeats: int = 1) -> None:
    seconds, peaks = zip(*(run(shlex.split(command), folder) for _ in range(repeats)), strict=True)
    print(f"| `python {command}` | {statistics.median(seconds):.2f} | {max(peaks):,.0f} |", flush=True)


def main(parts: list[str]) -> None:
    print("| Command | Seconds | Peak MB |\n|---|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        if "small" in parts:
            for command in (
                "-m gat train --help",
                '-c "import tensorflow"',
                "execute_cora_sparse.py",
                "execute_dgi.py",
            ):
                row(command, folder, repeats=3)
            row("-m gat train --dataset citeseer", folder)
            row("-m gat train --dataset pubmed", folder)
            row("-m dgi train --dataset pubmed --hid-units 512 --epochs 20", folder)
        if "large" in parts:
            for nodes in ("100000", "1000000"):
                run(["-c", WRITE_GRAPH, nodes], folder)
                row(f"-m gat train --graph {nodes}.npz {SAMPLED}", folder)


if __name__ == "__main__":
    main(sys.argv[1:] or ["small", "large"])
