"""Ways to advance a learner: functions of (seed, first step) that yield rounds of one step or more."""

import functools
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from utils.ops.xla import compiled
from utils.runs.learner import Learner, read
from utils.runs.stopping import Record

EPOCHS_AT_ONCE = 10


class Step(NamedTuple):
    loss: float
    outcome: Callable[[], tuple[Record, list[Any]]]  # for the end of an epoch: measures, and their weights


Rounds = Callable[[int, int], Generator[list[Step], None, None]]


def judged_after(learner: Learner, validate: Callable[[], Record] = dict) -> Rounds:
    """An epoch is judged by the weights that it ends with."""

    def rounds(seed: int, start: int) -> Generator[list[Step], None, None]:
        for losses in learner.updates(seed, start):
            yield [Step(loss, lambda: (validate(), read(learner.weights))) for loss in losses]

    return rounds


def judged_by_loss(learner: Learner) -> Rounds:
    """A one-step epoch is judged by its loss, which the weights from before its update produced."""

    def rounds(seed: int, start: int) -> Generator[list[Step], None, None]:
        updates = learner.updates(seed, start)
        while True:
            before = read(learner.weights)
            yield [Step(next(updates)[0], functools.partial(_outcome, {}, before))]

    return rounds


def several_at_once(
    learner: Learner, validate: Callable[[], tf.Tensor] | None = None, names: Sequence[str] = ()
) -> Rounds:
    """`judged_after`, or without `validate` `judged_by_loss`, for epochs not much longer than a call."""

    def epoch(_: tf.Tensor) -> tuple[Any, ...]:
        before, loss = read(learner.weights), learner.update(learner.data)
        return (loss, validate(), read(learner.weights)) if validate else (loss, tf.zeros([0]), before)

    # Without the shapes, TensorFlow converts the loop's body to XLA twice.
    types = (
        tf.TensorSpec([]),
        tf.TensorSpec([len(names)]),
        [tf.TensorSpec(w.shape) for w in learner.weights],
    )
    epochs = compiled(
        lambda: tf.map_fn(epoch, tf.range(EPOCHS_AT_ONCE), parallel_iterations=1, fn_output_signature=types)
    )

    def rounds(seed: int, start: int) -> Generator[list[Step], None, None]:
        while True:
            losses, measures, weights = tf.nest.map_structure(np.asarray, epochs())
            records = [dict(zip(names, row, strict=True)) for row in measures.tolist()]
            yield [
                Step(loss, functools.partial(_outcome, record, kept))
                for loss, record, *kept in zip(losses.tolist(), records, *weights, strict=True)
            ]

    return rounds


def _outcome(record: Record, weights: list[Any]) -> tuple[Record, list[Any]]:
    return record, weights
