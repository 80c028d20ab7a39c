import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from utils.data.graph import Graph

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "example"
TABLES = [
    "--edges",
    EXAMPLE / "edges.csv",
    "--nodes",
    EXAMPLE / "nodes.csv",
    "--id",
    "paper",
    "--label",
    "topic",
]
NO_DROPOUT = {"ffd_drop": 0.0, "attn_drop": 0.0}


def random_graph(nodes=60, degree=3, width=6, graphs=0, labels=0, directed=False, seed=0):
    """Weighted edges with some self-loops. The features tell the labels."""
    rng = np.random.default_rng(seed)
    size = nodes // max(graphs, 1)
    blocks = [sp.random_array((size, size), density=degree / size, rng=rng) for _ in range(max(graphs, 1))]
    features = rng.normal(size=(nodes, width))
    targets = features[:, :labels] > 0 if labels else features[:, :3].argmax(axis=1)
    graph_ids = np.arange(nodes) // size if graphs else None
    return Graph.from_arrays(sp.block_diag(blocks), features, targets, graph_ids=graph_ids, directed=directed)


def python(code, *args, env=None, **options):
    """Start `code` in a new process that imports this clone."""
    env = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def killed_at(step, command):
    """Code that runs `command` with a checkpoint after every round, and is killed in its `step`-th round."""
    return f"""
import itertools, math, os, signal, sys
from utils.runs import loop
from {command}.cli import main

loop.CHECKPOINT_SECONDS, loop.CHECKPOINT_SHARE_OF_TIME = 0, math.inf
saver, count = loop._saver, itertools.count(1)

def dying(*args):
    save = saver(*args)
    return lambda now: os.kill(os.getpid(), signal.SIGKILL) if next(count) == {step} else save(now)

loop._saver = dying
main(sys.argv[1:])
"""


def run(main, *args):
    main(list(map(str, args)))
