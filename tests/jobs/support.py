import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

import gat
from utils.batches.loader import tensors
from utils.batches.streams import Stream
from utils.data.graph import Graph

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "example"
TABLES = ["--edges", EXAMPLE / "edges.csv", "--nodes", EXAMPLE / "nodes.csv"]
TABLES += ["--id", "paper", "--label", "topic"]
NO_DROPOUT = {"ffd_drop": 0.0, "attn_drop": 0.0}
ONE_LAYER = gat.RECIPES["cora"].changed(hid_units=(), n_heads=(2,), scaling="none", epochs=5)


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


def killed_at(save, command, by="SIGKILL"):
    """Code that runs `command` with a checkpoint after every round, and is killed before the `save`-th."""
    return f"""
import itertools, os, signal, sys
from utils.runs.state import Checkpoint
from {command}.cli import main

save, count = Checkpoint.save, itertools.count(1)

def dying(*args):
    if next(count) == {save}:
        os.kill(os.getpid(), signal.{by})
    save(*args)

Checkpoint.is_due, Checkpoint.save = True, dying
main(sys.argv[1:])
"""


def first_example(plan):
    batches = plan.batches
    return tensors(next(batches.shares(0, 0, range(1), 1))[0]) if isinstance(batches, Stream) else batches


def assert_same_weights(ours, expected, atol=0.0):
    for a, b in zip(ours.model.get_weights(), expected.model.get_weights(), strict=True):
        np.testing.assert_allclose(a, b, atol=atol, rtol=0)


def refused(capsys, main, *args):
    with pytest.raises(SystemExit) as stop:
        run(main, *args)
    message = capsys.readouterr().err
    assert stop.value.code == 2 and "Traceback" not in message
    return message


def run(main, *args):
    main(list(map(str, args)))
