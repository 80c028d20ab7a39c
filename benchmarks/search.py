"""A parameter search in one process: what later calls of `train` cost beside the first.

python -m benchmarks.search gat|dgi [CALLS]
"""

import importlib
import statistics
import sys
import time

import numpy as np
import psutil

from utils.data.graph import Graph

NODES, EDGES, FEATURES, CLASSES, EPOCHS = 1000, 5000, 32, 4, 50


def main(kind: str, calls: str = "200") -> None:
    package, rng = importlib.import_module(kind), np.random.default_rng(0)
    edges, features = rng.integers(NODES, size=(2, EDGES)), rng.normal(size=(NODES, FEATURES))
    seconds, megabytes = [], []
    for seed in range(int(calls)):
        graph = Graph.from_edges(edges, features, features[:, :CLASSES].argmax(axis=1), seed=seed)
        settings = {"lr": 10 ** rng.uniform(-3, -2), "epochs": EPOCHS}
        if kind == "gat":
            settings |= {name: rng.uniform(0.1, 0.6) for name in ("ffd_drop", "attn_drop")}
            settings |= {"l2_coef": 10 ** rng.uniform(-5, -2)}
        else:
            settings |= {"hid_units": 64}
        start = time.perf_counter()
        package.train(graph, "cora", seed=seed, quiet=True, **settings)
        seconds.append(time.perf_counter() - start)
        megabytes.append(psutil.Process().memory_info().rss / 1e6)
    first, *later = seconds
    print(f"The first call of {kind}.train took {first:.2f} s.")
    print(f"The others took {statistics.median(later):.2f} s in the median and {max(later):.2f} s at most,")
    print(f"and grew the process by {megabytes[-1] - megabytes[0]:.0f} MB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
