"""Node classes: one to a node, with targets [N], or any number of labels, with targets [N, L]."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import keras
import numpy as np
import tensorflow as tf
from scipy.special import logit

from utils.batches.loader import Batch
from utils.data.graph import Graph
from utils.data.propagation import class_shares, propagated
from utils.errors import InputError
from utils.nn import metrics, scores
from utils.tasks.task import Columns, Loss, Metric, Task

UNKNOWN = -1
TEMPERATURE = 0.3  # of the sharpened predictions


class Settings(Protocol):
    """The fields of a recipe that shape this task."""

    @property
    def metric(self) -> str: ...
    @property
    def balance(self) -> bool: ...
    @property
    def consistency(self) -> float: ...
    @property
    def propagate(self) -> bool: ...


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor, weights: tuple[float, ...] = ()) -> tf.Tensor:
    """`weights` are those of each class, or of each label's ones."""
    if labels.shape.rank == 1:
        hot = tf.one_hot(labels, logits.shape[-1])
        return metrics.masked_softmax_cross_entropy(
            logits, hot * weights if weights else hot, labels != UNKNOWN
        )
    if weights:
        losses = tf.nn.weighted_cross_entropy_with_logits(
            tf.cast(labels, logits.dtype), logits, tf.constant(weights)
        )
        return metrics.masked_mean(tf.reduce_mean(losses, axis=1), labels[:, 0] != UNKNOWN)
    return metrics.masked_sigmoid_cross_entropy(logits, labels, labels[:, 0] != UNKNOWN)


def inconsistency(logits: tf.Tensor, undropped: tf.Tensor, real: tf.Tensor) -> tf.Tensor:
    """How far the predictions under dropout are from the model's own, sharpened (Feng et al. 2020)."""
    sharpened = tf.nn.softmax(tf.stop_gradient(undropped) / TEMPERATURE)
    # Dividing by each class's total keeps the large classes from swallowing the small ones.
    targets = sharpened / (tf.reduce_sum(tf.where(real[:, tf.newaxis], sharpened, 0), axis=0) + 1)
    targets /= tf.reduce_sum(targets, axis=1, keepdims=True)
    return metrics.masked_mean(tf.reduce_sum((tf.nn.softmax(logits) - targets) ** 2, axis=1), real)


def training_loss(
    model: keras.Model,
    example: tuple[Batch, tf.Tensor],
    weights: tuple[float, ...] = (),
    consistency: float = 0,
) -> tf.Tensor:
    batch, labels = example
    logits = model(batch.inputs, training=True)
    loss = cross_entropy(logits, labels, weights)
    if consistency:
        loss += consistency * inconsistency(
            logits, model(batch.inputs), batch.nodes[: batch.blocks[-1].num_receivers] >= 0
        )
    return loss


def scores_for(graph: Graph) -> dict[str, Metric]:
    """By name, the usual one first."""
    usual = scores.micro_f1 if graph.multilabel else scores.accuracy
    functions = {usual.__name__: usual, "macro_f1": scores.macro_f1}
    if len(graph.class_names) == 2 and not graph.multilabel:
        # Of numbers, the larger is the one sought. Of names, the rarer is.
        first = not graph.class_names[1].isdigit() and graph.train_mask.any() and class_shares(graph)[0] < 0.5
        precision = scores.average_precision_of_first if first else scores.average_precision
        functions |= {"roc_auc": scores.roc_auc, "average_precision": precision}
    return {name: Metric(name, function, True) for name, function in functions.items()}


LOSS = Metric("loss", cross_entropy, False)


def plain_task(graph: Graph) -> Task:
    """By the cross-entropy of the training nodes, and scored as in the papers."""
    masks = {"train": graph.train_mask, "val": graph.val_mask, "test": graph.test_mask}
    every_score = tuple(scores_for(graph).values())
    return Task(
        examples={split: np.flatnonzero(mask) for split, mask in masks.items()},
        targets=np.asarray(graph.labels),
        unknown=UNKNOWN,
        names=graph.class_names,
        loss=training_loss,
        metrics=(LOSS, every_score[0]),
        test_metrics=every_score,
        baselines=functools.partial(_baselines, graph),
        report=functools.partial(_report, graph.class_names),
    )


def task(graph: Graph, recipe: Settings) -> Task:
    if graph.labels is None:
        raise InputError(
            f"{graph.name} has no labels. Name their column with --label, or train `dgi` instead."
        )
    if len(graph.class_names) < 2:
        raise InputError(f"{graph.name} has {len(graph.class_names)} class. Classifying needs two or more.")
    if graph.multilabel and (recipe.consistency or recipe.propagate):
        raise InputError("--consistency and --propagate need one class to a node, not several labels.")
    plain, named = plain_task(graph), scores_for(graph)
    if recipe.metric not in ("auto", *named):
        raise InputError(f"{recipe.metric} cannot score these labels. Choose from {', '.join(named)}.")
    # By accuracy, a model does well to ignore a rare class.
    score = named.get("roc_auc" if recipe.metric == "auto" else recipe.metric, plain.score)

    taught = None
    if recipe.propagate:
        shares = propagated(graph)
        taught = np.where(shares.any(axis=1), shares.argmax(axis=1), UNKNOWN)
    elif recipe.consistency:
        taught = np.where(graph.train_mask, graph.labels, UNKNOWN)
    loss, held_out_loss = _losses(_balancing(graph) if recipe.balance else (), recipe.consistency)
    return replace(plain, loss=loss, metrics=(held_out_loss, score), taught=taught)


@functools.cache
def _losses(weights: tuple[float, ...], consistency: float) -> tuple[Loss, Metric]:
    """The same objects for the same settings, so that runs share a program."""
    held_out = LOSS._replace(function=functools.partial(cross_entropy, weights=weights)) if weights else LOSS
    return functools.partial(training_loss, weights=weights, consistency=consistency), held_out


def _balancing(graph: Graph) -> tuple[float, ...]:
    shares = class_shares(graph)
    wanted = 1 - shares if graph.multilabel else 1 / np.count_nonzero(shares)
    return tuple(np.divide(wanted, shares, out=np.ones_like(shares), where=shares % 1 > 0).tolist())


def _baselines(graph: Graph) -> dict[str, np.ndarray]:
    as_logits = logit if graph.multilabel else np.log
    usual, spread = class_shares(graph), propagated(graph)[graph.test_mask]
    if not graph.multilabel:
        spread[~spread.any(axis=1)] = usual
    shares = {"commonest_class": np.tile(usual, (len(spread), 1)), "label_propagation": spread}
    return {name: as_logits(each.clip(1e-7, 1 - 1e-7)) for name, each in shares.items()}


def _report(names: Sequence[str], logits: np.ndarray, labels: np.ndarray) -> Columns:
    hits, given, had = (each.numpy() for each in scores.counts(tf.constant(logits), tf.constant(labels)))
    with np.errstate(invalid="ignore"):
        table = {"precision": hits / given, "recall": hits / had}
    return {"class": np.array(names, object)} | table | {"test_nodes": had.astype(int)}


def probabilities(logits: tf.Tensor, multilabel: bool) -> tf.Tensor:
    return tf.sigmoid(logits) if multilabel else tf.nn.softmax(logits)


def columns(logits: np.ndarray, names: Sequence[str], multilabel: bool) -> Columns:
    """The prediction, then the probability of each class."""
    classes, shares = np.array(names, object), probabilities(logits, multilabel).numpy()
    if multilabel:
        table = {"prediction": np.array([";".join(classes[row]) for row in shares > 0.5], object)}
    else:
        table = {"prediction": classes[shares.argmax(axis=1)]}
    for name, column in zip(names, shares.T, strict=True):
        while name == "id" or name in table:
            name += "_"
        table[name] = column
    return table
