"""A model's metrics on some nodes, exact at any size."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from utils.batches import layerwise
from utils.batches.any_split import padded_field
from utils.batches.loader import Example, Loader, tensors
from utils.batches.neighborhoods import pad
from utils.ops.xla import compiled
from utils.tasks.task import Metric, Task


class HeldOut(NamedTuple):
    """The nodes of one split, with what it takes to score them."""

    loader: Loader
    nodes: np.ndarray
    targets: np.ndarray
    unknown: float
    metrics: tuple[Metric, ...]
    names: tuple[str, ...]
    example: Example = ()  # the nodes' receptive field and their targets, once `at_once` has cut it

    @classmethod
    def of(cls, task: Task, split: str, loader: Loader) -> "HeldOut":
        nodes, names = task.examples[split], tuple(f"{split}_{metric.name}" for metric in task.metrics)
        return cls(loader, nodes, task.targets[nodes], task.unknown, task.metrics, names)

    def at_once(self, dense: bool) -> "HeldOut":
        """For nodes that are scored often, and fit in memory with all that they depend on."""
        batch = padded_field(self.loader, self.nodes, dense)
        targets = pad(self.targets, batch.blocks[-1].num_receivers, self.unknown)
        return self._replace(example=tensors((batch, targets)))


def evaluate(model: keras.Model, held_out: HeldOut) -> tf.Tensor:
    """The value of each metric: from one program if the nodes are taken at once, else layer by layer."""
    if held_out.example:
        return scorer(model, held_out.metrics)(held_out.example)
    outputs = layerwise.outputs(model.hops, held_out.loader, held_out.nodes)
    return _measures(held_out.metrics, tf.constant(outputs), tf.constant(held_out.targets))


@functools.cache
def scorer(model: keras.Model, metrics: tuple[Metric, ...]) -> Callable[[Example], tf.Tensor]:
    return compiled(lambda example: _measures(metrics, model(example[0].inputs), example[1]))


def _measures(metrics: tuple[Metric, ...], outputs: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.stack([metric.function(outputs, targets) for metric in metrics])
