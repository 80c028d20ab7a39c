"""Node classes: one to a node, with targets [N], or any number of labels, with targets [N, L]."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from utils.batches.loader import Batch
from utils.data.graph import Graph
from utils.errors import InputError
from utils.nn import metrics
from utils.tasks.task import Columns, Metric, Task

UNKNOWN = -1


def cross_entropy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    if labels.shape.rank == 2:
        return metrics.masked_sigmoid_cross_entropy(logits, labels, labels[:, 0] != UNKNOWN)
    return metrics.masked_softmax_cross_entropy(
        logits, tf.one_hot(labels, logits.shape[-1]), labels != UNKNOWN
    )


def accuracy(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return metrics.masked_accuracy(logits, tf.one_hot(labels, logits.shape[-1]), labels != UNKNOWN)


def micro_f1(logits: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return metrics.micro_f1(logits, labels, labels[:, 0] != UNKNOWN)


def training_loss(model: keras.Model, example: tuple[Batch, tf.Tensor]) -> tf.Tensor:
    batch, labels = example
    return cross_entropy(model(batch.inputs, training=True), labels)


def metrics_for(graph: Graph) -> tuple[Metric, Metric]:
    score = micro_f1 if graph.multilabel else accuracy
    return Metric("loss", cross_entropy, False), Metric(score.__name__, score, True)


def task(graph: Graph) -> Task:
    if graph.labels is None:
        raise InputError(
            f"{graph.name} has no labels. Name their column with --label, or train `dgi` instead."
        )
    if len(graph.class_names) < 2:
        raise InputError(f"{graph.name} has {len(graph.class_names)} class. Classifying needs two or more.")
    masks = {"train": graph.train_mask, "val": graph.val_mask, "test": graph.test_mask}
    return Task(
        examples={split: np.flatnonzero(mask) for split, mask in masks.items()},
        targets=graph.labels,
        unknown=UNKNOWN,
        names=graph.class_names,
        loss=training_loss,
        metrics=metrics_for(graph),
    )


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
