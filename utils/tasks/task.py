"""The record that tells the loop what is predicted."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from utils.batches.loader import Example

Loss: TypeAlias = Callable[[keras.Model, Example], tf.Tensor]
Columns: TypeAlias = dict[str, np.ndarray]


class Metric(NamedTuple):
    name: str
    function: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of outputs and targets
    higher_is_better: bool


@dataclass(frozen=True, eq=False)
class Task:
    """Runs share a compiled program if their `loss` and `metrics` are the same objects."""

    examples: dict[str, np.ndarray]  # the nodes of "train", "val" and "test"
    targets: np.ndarray  # a row for each node
    unknown: float  # the target of padding and of nodes of other splits, which the loss and metrics skip
    names: tuple[str, ...]  # of the model's outputs
    loss: Loss  # for training, without the weight penalty
    metrics: tuple[Metric, Metric]  # the loss without dropout, and the score
    test_metrics: tuple[Metric, ...] = ()  # all that are reported
    taught: np.ndarray | None = None  # where training takes in all nodes, its own target for each
    baselines: Callable[[], dict[str, np.ndarray]] = dict  # simpler methods' outputs for the test nodes
    report: Callable[[np.ndarray, np.ndarray], Columns] | None = (
        None  # on the test nodes' outputs and targets
    )

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def score(self) -> Metric:
        return self.metrics[1]

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes to train on, and the target of every node, with a last row for padding."""
        nodes = self.examples["train"] if self.taught is None else np.arange(len(self.taught))
        targets = np.full_like(
            self.targets, self.unknown, shape=(len(self.targets) + 1, *self.targets.shape[1:])
        )
        targets[nodes] = self.targets[nodes] if self.taught is None else self.taught
        return nodes, targets


def module(name: str) -> ModuleType:
    """A task's file. It has `task(graph, recipe)` and, for predictions, `probabilities` and `columns`."""
    return importlib.import_module(f".{name}", __package__)
