"""The default recipe's search."""

import io
import json
import math
import shlex
import signal
from contextlib import redirect_stdout
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn import metrics
from support import assert_same_weights, random_graph, run

import gat
from gat import training
from gat.cli import main as gat_main
from utils.runs import job, search
from utils.runs.state import Checkpoint

SETTINGS = {"layers": 1, "width": 4, "heads": 2, "patience": 10, "epochs": 40}
FLAGS = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]


def trained(*flags):
    with redirect_stdout(io.StringIO()) as output:
        run(gat_main, "train", *flags)
    return output.getvalue()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two classes that the features tell, and edges that tell nothing."""
    folder, graph = tmp_path_factory.mktemp("default"), random_graph(200)
    labels = (graph.features[:, 0] > 0.7).astype(int)
    np.savez(folder / "g.npz", edges=np.column_stack(graph.adjacency.nonzero()), x=graph.features, y=labels)
    output = trained("--graph", folder / "g.npz", *FLAGS, "--plot", "--out", folder / "run")
    figures = json.loads((folder / "run" / "metrics.json").read_text())
    return SimpleNamespace(
        folder=folder, graph=gat.read_graph(folder / "g.npz"), output=output, figures=figures
    )


def test_the_best_on_validation_wins_and_its_flags_repeat_it(home):
    candidates = home.figures["candidates"]
    (winner,) = (entry for entry in candidates if entry["chosen"])
    assert len(candidates) > 1 and winner["val"] == max(entry["val"] for entry in candidates)
    assert all(
        "--layers 1 --width 4" in entry["flags"] and entry["flags"] in home.output for entry in candidates
    )
    trained("--graph", home.folder / "g.npz", *shlex.split(winner["flags"]), "--out", home.folder / "again")
    assert_same_weights(gat.load(home.folder / "again"), gat.load(home.folder / "run"))


def test_other_test_labels_change_neither_the_choice_nor_the_weights(home):
    graph = home.graph
    result = gat.train(replace(graph, labels=graph.labels ^ graph.test_mask), quiet=True, **SETTINGS)
    assert result.candidates == home.figures["candidates"]
    assert_same_weights(result, gat.load(home.folder / "run"))
    assert result.mean == pytest.approx(1 - home.figures["mean"])


def test_an_interrupted_search_resumes_to_the_same_weights(home, monkeypatch, tmp_path):
    save = Checkpoint.save
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoint, "save", lambda *args: [save(*args), signal.raise_signal(signal.SIGINT)])
        assert gat.train(home.graph, out=tmp_path, quiet=True, **SETTINGS).interrupted
    result = gat.train(home.graph, out=tmp_path, resume=True, quiet=True, **SETTINGS)
    assert result.candidates == home.figures["candidates"] and not result.interrupted
    assert_same_weights(result, gat.load(home.folder / "run"))


def test_two_classes_are_scored_by_roc_auc_beside_baselines(home):
    truth = home.graph.labels[home.graph.test_mask]
    shares = gat.predict(home.folder / "run", home.graph)[home.graph.test_mask, 1]
    expected = {
        "accuracy": metrics.accuracy_score(truth, shares > 0.5),
        "macro_f1": metrics.f1_score(truth, shares > 0.5, average="macro"),
        "roc_auc": metrics.roc_auc_score(truth, shares),
        "average_precision": metrics.average_precision_score(truth, shares),
    }
    assert home.figures["scores"] == pytest.approx(expected, abs=1e-5)
    assert f"Test ROC AUC: {expected['roc_auc']:.4f}" in home.output
    baselines = home.figures["baselines"]
    assert (
        baselines["commonest_class"] == 0.5
        and baselines["label_propagation"] < 0.7 < baselines["linear_model"]
    )
    assert ("A baseline won: linear model" in home.output) == (
        baselines["linear_model"] > home.figures["mean"]
    )
    classes = pd.read_csv(home.folder / "run" / "classes.csv")
    assert_allclose(classes.recall, metrics.recall_score(truth, shares > 0.5, average=None), atol=1e-5)
    assert_allclose(
        classes.precision,
        metrics.precision_score(truth, shares > 0.5, average=None, zero_division=np.nan),
        atol=1e-5,
    )


def test_a_baseline_that_wins_is_named(home):
    output = trained("--graph", home.folder / "g.npz", *FLAGS, "--lr", 0, "--out", home.folder / "idle")
    assert "A baseline won: linear model on features" in output


def test_the_winner_is_plotted_exports_and_gives_its_attention(home, tmp_path):
    folder, graph = home.folder / "run", home.graph
    assert {"attention", "confusion", "tsne"} <= {path.stem for path in folder.glob("*.png")}
    gat.export(folder, tmp_path / "served")
    edges = np.column_stack(graph.adjacency.nonzero()).astype(np.int64)
    model = tf.saved_model.load(tmp_path / "served")
    served = model.serve(graph.features, edges, graph.adjacency.data)
    assert_allclose(served["probabilities"], gat.predict(folder, graph), atol=1e-5)
    weights = pd.DataFrame(gat.attention(folder, graph))
    assert_allclose(weights.groupby(["target", "head"]).weight.sum(), np.ones(200 * 2), atol=1e-5)


def test_each_fold_has_a_search_of_its_own(home):
    result = gat.train(home.graph, folds=4, quiet=True, **SETTINGS | {"epochs": 3})
    assert len(result.scores) == len({str(record["candidates"]) for record in result.runs}) == 4


def recipes(graph, **given):
    plans = search.planned(
        job.candidates_for(training.METHOD, graph, None, given), lambda recipe: training.plan(graph, recipe)
    )
    return [plan.recipe for plan in plans.values()]


def test_a_given_flag_holds_in_every_candidate_that_it_fits():
    graph = random_graph()
    assert {recipe.lr for recipe in recipes(graph, lr=0.123)} == {0.123}
    assert recipes(graph, hid_units=16) == [gat.RECIPES["simple"].changed(hid_units=16)]
    assert {recipe.model for recipe in recipes(graph, model="gcn")} == {"gcn"}
    assert {recipe.model for recipe in recipes(graph, layers=5)} == {"modern"}
    assert len(job.candidates_for(training.METHOD, graph, "modern", {})) == 1


def test_the_candidates_follow_general_facts():
    graph, labelled = random_graph(300), np.arange(300) < 30
    assert not any(recipe.consistency or recipe.propagate for recipe in recipes(graph))
    few = replace(graph, train_mask=labelled & graph.train_mask)
    assert any(recipe.consistency for recipe in recipes(few))
    assert any(
        recipe.propagate for recipe in recipes(gat.Graph.from_arrays(graph.adjacency, labels=graph.labels))
    )
    several = replace(random_graph(300, labels=2), train_mask=few.train_mask)
    assert not any(recipe.consistency for recipe in recipes(several))


def test_a_graph_too_large_to_train_whole_is_sampled(monkeypatch):
    nodes = 100_000
    graph = gat.Graph.from_arrays(sp.eye_array(nodes, k=1), np.ones((nodes, 1)), np.arange(nodes) % 3)
    memory = psutil.virtual_memory()._replace(total=10**8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert [recipe.batch_size for recipe in recipes(graph)] == [1024]


def test_weak_candidates_are_dropped_early_whatever_they_would_reach():
    curves = [
        lambda _: 0.5,
        lambda epoch: 0.1 + (epoch > 900),
        lambda _: 0.2,
        lambda epoch: 0.45 + (epoch > 100),
    ]

    def advance(place, plan, earlier, until):
        return SimpleNamespace(until=until, gain=curves[place])

    plans = dict.fromkeys(range(4), SimpleNamespace(recipe=gat.Recipe(patience=100)))
    runs, winner = search.search(plans, advance, lambda: False)
    assert winner == 3 and runs[1].until <= runs[2].until <= runs[0].until < runs[3].until == math.inf


def test_a_large_graph_is_sampled_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(gat.candidates, "LARGE_NODES", 10)
    for graph in (random_graph(), random_graph(graphs=3)):
        assert [recipe.batch_size for recipe in recipes(graph)] == [1024]
        assert min(recipe.epochs for recipe in recipes(graph, batch_size=0)) == 1000


def test_the_folds_of_a_small_graph_share_their_shapes(home):
    graph = home.graph.in_folds(7, seed=0)
    plans = [training.plan(graph.for_run(run), gat.RECIPES["modern"]) for run in range(7)]
    assert len({str([x.shape for x in tf.nest.flatten(plan.batches)]) for plan in plans}) == 1
    for plan in plans:
        batch, targets = plan.batches
        assert set(batch.nodes[targets >= 0].numpy()) == set(plan.task.examples["train"])
