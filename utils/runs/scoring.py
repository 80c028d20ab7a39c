"""Scores against a graph's labels: of a model's logits, and of linear probes on any representation."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.loader import tensors
from utils.data.features import Matrix, to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.nn import metrics
from utils.nn.probe import LogReg
from utils.ops.layouts import from_scipy, with_layouts
from utils.runs.learner import Learner, TorchAdam

PROBE_LR = 0.01
LINEAR_MODEL_PENALTIES = (1e-3, 1e-5, 1e-2, 1e-1)
PROBE_MAX_NODES = 200_000  # of each split
PROBE_MAX_LOGITS = 2_000_000  # larger problems get fewer probes
DENSE_VALUES = 1_000_000  # up to here, a sparse product saves less than it takes to compile


def metric_name(graph: Graph) -> str:
    return "micro_f1" if graph.multilabel else "accuracy"


def loss_and_score(logits: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`labels` are rows of `Graph.labels`: classes [N] or flags [N, L]. Rows of -1 do not count."""
    if labels.shape.rank == 2:
        arguments = (logits, labels, labels[:, 0] >= 0)
        return metrics.masked_sigmoid_cross_entropy(*arguments), metrics.micro_f1(*arguments)
    arguments = (logits, tf.one_hot(labels, logits.shape[-1]), labels >= 0)
    return metrics.masked_softmax_cross_entropy(*arguments), metrics.masked_accuracy(*arguments)


class Probes:
    """Linear classifiers that are trained together on a graph's training nodes: one for each L2 penalty."""

    def __init__(self, graph: Graph, width: int, penalties: Sequence[float], steps: int) -> None:
        masks = {"train": graph.train_mask, "val": graph.val_mask, "test": graph.test_mask}
        self.nodes = {split: _at_most(np.flatnonzero(mask)) for split, mask in masks.items() if mask.any()}
        self.labels, self.steps, classes = np.asarray(graph.labels), steps, len(graph.class_names)
        self.count = int(np.clip(PROBE_MAX_LOGITS // (len(self.nodes["train"]) * classes), 1, len(penalties)))

        def build() -> LogReg:
            probes = LogReg(classes, self.count)
            probes.build((width,))
            return probes

        def loss(probes: LogReg, batch: Any) -> tf.Tensor:
            total = self.count * loss_and_score(probes(batch[0]), batch[1])[0]  # the sum of their losses
            if any(penalties):
                total += tf.reduce_sum(tf.square(probes.kernel) * [[p / 2] for p in penalties[: self.count]])
            return total

        self.learner = Learner(build, functools.partial(TorchAdam, PROBE_LR), loss, ())

    def scores(self, rows: Callable[[np.ndarray], Matrix], seed: int) -> dict[str, np.ndarray]:
        """Each probe's score on "val" and "test", where `rows(nodes)` is the representation."""
        self.learner.reset(seed)
        x, labels = rows(self.nodes["train"]), self.labels[self.nodes["train"]]
        sparse = sp.issparse(x) and x.shape[0] * x.shape[1] > DENSE_VALUES
        batch = tensors((with_layouts(from_scipy(x)) if sparse else to_dense(x), labels))
        for _ in range(self.steps):
            self.learner.compiled_update(batch)
        return {
            split: self._score(rows(nodes), nodes) for split, nodes in self.nodes.items() if split != "train"
        }

    def _score(self, x: Matrix, nodes: np.ndarray) -> np.ndarray:
        kernel, bias = self.learner.model.get_weights()  # one product is not worth compiling
        logits = (x @ kernel.reshape(len(kernel), -1)).reshape(-1, *bias.shape) + bias
        labels = tf.constant(self.labels[nodes])
        return np.array([loss_and_score(tf.constant(each), labels)[1] for each in logits.swapaxes(0, 1)])


def can_probe(graph: Graph) -> bool:
    return bool(graph.train_mask.any() and graph.test_mask.any() and len(graph.class_names) > 1)


def linear_model_score(graph: Graph) -> float | None:
    """The test score that the features give without the graph, with the penalty that validates best."""
    if not can_probe(graph):
        return None
    scaling = Scaling.fit("auto", graph)
    probes = Probes(graph, graph.features.shape[1], LINEAR_MODEL_PENALTIES, steps=200)
    scores = probes.scores(lambda nodes: scaling.apply(graph.features[nodes]), seed=0)
    return float(scores["test"][scores["val"].argmax() if "val" in scores else 0])


def _at_most(nodes: np.ndarray) -> np.ndarray:
    if len(nodes) <= PROBE_MAX_NODES:
        return nodes
    return np.sort(np.random.default_rng(0).choice(nodes, PROBE_MAX_NODES, replace=False))
