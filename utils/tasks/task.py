"""The record that tells the loop what is predicted."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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

    @property
    def outputs(self) -> int:
        return len(self.names)

    @property
    def score(self) -> Metric:
        return self.metrics[1]

    def targets_of(self, nodes: np.ndarray, split: str) -> np.ndarray:
        targets = self.targets[nodes]
        targets[~self._in_split[split][nodes]] = self.unknown
        return targets

    @cached_property
    def _in_split(self) -> dict[str, np.ndarray]:
        """Masks with one more entry, which padding reads."""
        count = len(self.targets) + 1
        return {split: np.bincount(nodes, minlength=count) > 0 for split, nodes in self.examples.items()}


def module(name: str) -> ModuleType:
    """A task's file, which defines `task(graph)` and, for predictions, `probabilities` and `columns`."""
    return importlib.import_module(f".{name}", __package__)
