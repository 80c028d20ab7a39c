"""What `fit` keeps, adds to the loss and does about a run that diverges."""

import json
import random
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from support import ONE_LAYER, assert_same_weights, random_graph

import dgi
import gat
from gat import training
from utils.ops import tuning
from utils.runs import job
from utils.runs.learner import seeded
from utils.runs.loop import Schedule
from utils.runs.run import run
from utils.runs.stopping import EarlyStopping

ALONE = tf.distribute.get_strategy()


class Counter(keras.Model):
    """It counts its steps in a weight that is not trained, as batch norm keeps its means."""

    def __init__(self):
        super().__init__()
        self.steps = self.add_weight((), "zeros", trainable=False)
        self.pulled = self.add_weight((), "zeros")
        self.built = True

    def call(self, _):
        self.steps.assign_add(1)
        self.add_loss((self.pulled - 100) ** 2)
        return self.steps + 0 * self.pulled


def lowest_in_step_3(model, example):
    return abs(model(tf.zeros(1)) - 3)


def infinite_from_step_5(model, example):
    return lowest_in_step_3(model, example) / tf.cast(model.steps < 5, tf.float32)


def counted(loss, short):
    plan = training.plan(random_graph(), ONE_LAYER.changed(ffd_drop=0, attn_drop=0, l2_coef=0, lr=0.5))
    stopping = EarlyStopping(12, 100, {"loss": False}, ("loss",), ("loss",))
    parts = {"build": lambda *_: Counter(), "schedule": Schedule(stopping, short=short)}
    return run(replace(plan, task=replace(plan.task, loss=loss), **parts), 0, ALONE)


@pytest.mark.parametrize("short", [False, True])
def test_the_best_weights_include_untrained_ones_and_added_losses_train(short):
    result = counted(lowest_in_step_3, short)
    assert [record["loss"] for record in result.state.history] == [2, 1, *range(10)]
    assert result.model.steps.numpy() == 3
    assert result.model.pulled.numpy() == pytest.approx(3 * 0.5, abs=1e-2)  # Adam's steps are its rate


@pytest.mark.parametrize("short", [False, True])
def test_a_run_that_diverges_keeps_its_best_epoch(short):
    result = counted(infinite_from_step_5, short)
    assert result.state.diverged and result.finished and not result.failed
    assert len(result.state.history) == 4 and result.model.steps.numpy() == 3


def test_a_seed_that_diverges_at_once_spares_the_others(tmp_path, monkeypatch):
    def spoilt(build, seed):
        model = seeded(build, seed)
        model.set_weights([weight * (np.nan if seed == 0 else 1) for weight in model.get_weights()])
        return model

    monkeypatch.setattr("utils.runs.run.seeded", spoilt)
    result = gat.train(random_graph(), ONE_LAYER, runs=2, out=tmp_path, quiet=True)
    runs = json.loads((tmp_path / "metrics.json").read_text())["runs"]
    assert [(each["diverged"], each["epochs"]) for each in runs] == [(True, 0), (False, 5)]
    assert result.model_seed == 1 and result.scores == [runs[1]["test"]]
    assert_same_weights(gat.load(tmp_path), gat.train(random_graph(), ONE_LAYER, seed=1, quiet=True))
    with pytest.raises(gat.InputError, match="from the first epoch on. Lower --lr"):
        gat.train(random_graph(), ONE_LAYER, quiet=True)


def test_epochs_that_share_a_call_give_the_history_of_single_ones(monkeypatch):
    recipe = ONE_LAYER.changed(epochs=25, patience=3, lr=0.5)
    together = gat.train(random_graph(), recipe, quiet=True)
    monkeypatch.setattr(tuning, "SHORT_GAT_EPOCH", 0)
    single = gat.train(random_graph(), recipe, quiet=True)
    assert 3 < len(single.history) < 25
    assert together.history == [pytest.approx(record, rel=1e-4) for record in single.history]
    assert_same_weights(together, single, atol=1e-4)


@pytest.mark.parametrize("short", [0, 10**6])
def test_dgi_keeps_the_weights_that_gave_the_best_loss_or_else_the_last(short, monkeypatch):
    monkeypatch.setattr(tuning, "SHORT_DGI_EPOCH", short)
    graph = gat.Graph.from_arrays(random_graph().adjacency, random_graph().features)

    def kernel(epochs=1, **settings):
        return dgi.train(
            graph, "cora", hid_units=4, epochs=epochs, quiet=True, **settings
        ).model.get_weights()[0]

    untrained = kernel(epochs=0, seed=5)
    assert_array_equal(kernel(seed=5), untrained)
    assert (kernel(seed=6) != untrained).all()
    assert_allclose(abs(kernel(seed=5, keep_last=True) - untrained), 0.001, rtol=0.05)  # one step of Adam


def test_dgi_probes_raw_features_and_standardises_them(monkeypatch):
    monkeypatch.setattr(job, "baseline_scores", lambda *_: {})
    graph = random_graph(300)
    faint = replace(graph, features=graph.features / 1000 + 5)
    settings = {"encoder": "raw", "scaling": "none", "probes": 2, "quiet": True}
    plain, standardised = (dgi.train(faint, "cora", standardize=flag, **settings) for flag in (False, True))
    assert plain.mean < 0.5 < 0.8 < standardised.mean
    assert not plain.history
    assert_allclose(dgi.embed(plain, faint), faint.features, rtol=1e-6)


def test_training_leaves_the_users_random_numbers_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    gat.train(random_graph(), ONE_LAYER, quiet=True)
    assert before == (random.getstate(), np.random.get_state()[1].tolist())


def test_a_result_prints_in_a_line_and_a_log_gets_no_bar(capsys):
    result = gat.train(random_graph(), ONE_LAYER, epochs=200)
    assert len(repr(result)) < 120 and f"{result.mean:.4f}" in repr(result)
    assert capsys.readouterr().err.strip() == "Device: cpu:0"
