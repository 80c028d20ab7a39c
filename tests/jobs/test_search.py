"""Many calls of `train` in one process."""

from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from support import ONE_LAYER, assert_same_weights, random_graph

import dgi
import gat
from utils.ops import process
from utils.runs import learner


def other_split(graph, seed):
    order = np.random.default_rng(seed).permutation(graph.num_nodes)  # the graph still counts as drawn
    return replace(
        graph, **{name: getattr(graph, name)[order] for name in ("train_mask", "val_mask", "test_mask")}
    )


@pytest.fixture
def traces(monkeypatch):
    """Python runs an update only to compile it."""
    calls, update = [], learner.Learner.update
    monkeypatch.setattr(learner, "_idle", {})
    monkeypatch.setattr(learner.Learner, "update", lambda *args: calls.append(1) or update(*args))
    return calls


def test_other_seeds_rates_and_splits_reuse_the_program_and_forget_earlier_runs(traces):
    graph = random_graph(400)

    def trained(seed):
        rates = {"lr": 0.01 * seed, "ffd_drop": 0.1 * seed, "attn_drop": 0.2 * seed, "l2_coef": 1e-3 * seed}
        return gat.train(other_split(graph, seed), ONE_LAYER, seed=seed, epochs=seed + 2, quiet=True, **rates)

    first, compiled = trained(1), len(traces)
    kept = first.model.get_weights()
    others = [trained(seed) for seed in (2, 3, 4)]
    assert len(traces) == compiled > 0
    assert len({result.history[0]["loss"] for result in [first, *others]}) == 4
    assert all((a == b).all() for a, b in zip(first.model.get_weights(), kept, strict=True))
    assert_same_weights(trained(1), first)


def test_a_reused_program_follows_each_rate(traces):
    def loss(**rates):
        return gat.train(random_graph(400), ONE_LAYER, quiet=True, **rates).history[-1]["loss"]

    changes = [{}, {"lr": 0.1}, {"ffd_drop": 0.1}, {"attn_drop": 0.1}, {"l2_coef": 10.0}]
    assert len({loss(**change) for change in changes}) == len(changes)


def test_dgi_reuses_its_program(traces):
    counts = []
    for seed in (1, 2):
        dgi.train(
            random_graph(), "cora", hid_units=4, epochs=2, probes=2, seed=seed, lr=seed / 100, quiet=True
        )
        counts.append(len(traces))
    assert counts[0] == counts[1] > 0


def test_a_process_that_is_nearly_out_of_maps_gets_an_error(tmp_path, monkeypatch):
    for name, text in (("OWN_MAPS", "a map\n" * 90), ("MOST_MAPS", "100")):
        (tmp_path / name).write_text(text)
        monkeypatch.setattr(process, name, tmp_path / name)
    with pytest.raises(gat.InputError, match="Carry on in a new process"):
        gat.train(random_graph(), ONE_LAYER, quiet=True)


def test_given_splits_after_the_first_share_their_shapes():
    graph = replace(random_graph(500), split_drawn=False)
    plans = [gat.training.plan(other_split(graph, seed), gat.RECIPES["cora"]) for seed in (0, 1, 2, 3, 0)]
    first, *later, again = (tuple(tuple(x.shape) for x in tf.nest.flatten(plan.batches)) for plan in plans)
    assert len(set(later)) == 1 and first == again != later[0]
