"""Scores, baselines, folds and the classes' losses, against scikit-learn and plain formulas."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn import metrics
from support import random_graph

import gat
from utils.data.propagation import propagated
from utils.nn import scores
from utils.tasks import classify

rng = np.random.default_rng(0)


@pytest.mark.parametrize("compiled", [False, True])
def test_scores_of_two_classes_with_ties_and_padding(compiled):
    labels = rng.integers(-1, 2, 200)
    logits = (rng.normal(size=(200, 2)) + np.eye(2)[labels]).round().astype("f")
    truth, margins = labels[labels >= 0], np.diff(logits[labels >= 0]).ravel()
    for ours, expected in [
        (scores.roc_auc, metrics.roc_auc_score(truth, margins)),
        (scores.average_precision, metrics.average_precision_score(truth, margins)),
        (scores.macro_f1, metrics.f1_score(truth, margins > 0, average="macro")),
    ]:
        function = tf.function(ours, jit_compile=True) if compiled else ours
        assert_allclose(function(tf.constant(logits), tf.constant(labels)), expected, atol=1e-6)


def test_macro_f1_of_several_labels_and_of_an_absent_class():
    logits, labels = rng.normal(size=(50, 4)).astype("f"), rng.integers(2, size=(50, 4))
    expected = metrics.f1_score(labels, logits > 0, average="macro")
    assert_allclose(scores.macro_f1(tf.constant(logits), tf.constant(labels)), expected, atol=1e-6)
    logits[:, 3] = -9
    expected = metrics.f1_score(labels[:, 0], logits.argmax(axis=1), average="macro")
    assert_allclose(scores.macro_f1(tf.constant(logits), tf.constant(labels[:, 0])), expected, atol=1e-6)


def test_balancing_makes_the_loss_a_mean_over_classes():
    labels = (np.arange(60) % 6 == 0).astype(int)
    graph, logits = (
        gat.Graph.from_arrays(np.eye(60), np.eye(60), labels),
        rng.normal(size=(60, 2)).astype("f"),
    )
    loss = classify.task(graph, gat.Recipe(balance=True)).metrics[0].function
    losses = -log_softmax(logits, axis=1)[np.arange(60), labels]
    expected = np.mean([losses[graph.train_mask & (labels == label)].mean() for label in (0, 1)])
    assert_allclose(
        loss(tf.constant(logits), tf.constant(np.where(graph.train_mask, labels, -1))), expected, atol=1e-6
    )


def test_the_consistency_loss():
    logits, undropped = rng.normal(size=(2, 9, 3))
    sharpened = softmax(undropped[:7] / classify.TEMPERATURE, axis=1)
    targets = sharpened / (sharpened.sum(axis=0) + 1)
    expected = np.square(softmax(logits[:7], axis=1) - targets / targets.sum(axis=1, keepdims=True)).sum() / 7
    assert_allclose(
        classify.inconsistency(tf.constant(logits), tf.constant(undropped), tf.range(9) < 7),
        expected,
        atol=1e-6,
    )


def test_label_propagation_on_a_path_and_a_lone_node():
    path = sp.block_diag([np.eye(4, k=1), [[0]]])
    graph = gat.Graph.from_arrays(path, labels=[0, 1, 0, 1, 1], train_mask=[1, 0, 0, 1, 0])
    assert_allclose(propagated(graph)[:, 1], [0, 1 / 3, 2 / 3, 1, 0], atol=1e-4)
    assert classify.task(graph, gat.Recipe(propagate=True)).taught.tolist() == [0, 0, 1, 1, -1]


@pytest.mark.parametrize("settings", [{"consistency": 1}, {"propagate": True}, {}], ids=str)
def test_training_targets_know_no_held_out_label(settings):
    graph = random_graph()
    other = replace(graph, labels=np.where(graph.train_mask, graph.labels, (graph.labels + 1) % 3))
    (nodes, targets), (_, others) = (
        classify.task(g, gat.Recipe(**settings)).training() for g in (graph, other)
    )
    assert_array_equal(targets, others)
    assert_array_equal(targets[:-1][graph.train_mask], graph.labels[graph.train_mask])
    assert len(nodes) == (60 if settings else 36) and targets[-1] == -1


def test_each_labelled_node_is_tested_in_one_fold():
    labels = np.append(np.arange(90) % 9 // 8, [-1] * 10)
    splits = gat.Graph.from_arrays(np.eye(100), labels=labels).in_folds(5, seed=0).splits
    assert_array_equal((splits == 2).sum(axis=0), labels >= 0)
    assert (splits[:, 90:] == -1).all()
    for split in splits:
        assert [np.bincount(labels[split == part]).tolist() for part in range(3)] == [
            [51, 6],
            [13, 2],
            [16, 2],
        ]


@pytest.mark.parametrize("folds", [2, 5, 6])
def test_the_folds_of_a_set_are_of_whole_graphs(folds):
    graph = random_graph(graphs=6)
    splits = graph.in_folds(folds, seed=0).splits.reshape(folds, 6, 10)
    assert (splits == splits[..., :1]).all() and ((splits == 2).sum(axis=0) == 1).all()
    assert all(set(split.ravel()) == {0, 1, 2} for split in splits)
    with pytest.raises(gat.InputError, match="there are 6 labelled"):
        graph.in_folds(7, seed=0)


@pytest.mark.parametrize(("names", "positive"), [(["fraud", "ok"], 0), (["0", "1"], 1)])
def test_average_precision_is_of_class_1_or_else_of_the_rarer_class(names, positive):
    labels, logits = (np.arange(60) % 6 > 0).astype(int), rng.normal(size=(60, 2)).astype("f")
    graph = gat.Graph.from_arrays(np.eye(60), labels=labels, class_names=names)
    ours = classify.scores_for(graph)["average_precision"].function(tf.constant(logits), tf.constant(labels))
    expected = metrics.average_precision_score(labels == positive, softmax(logits, axis=1)[:, positive])
    assert_allclose(ours, expected, atol=1e-6)
