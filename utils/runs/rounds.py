"""Ways to advance a learner: functions of (seed, first step) that yield rounds of one step or more."""

import functools
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import keras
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


def several_by_loss(learner: Learner) -> Rounds:
    """`judged_by_loss`, for epochs not much longer than the call of a program."""

    def epoch() -> tuple[tf.Tensor, list[tf.Tensor]]:
        before = read(learner.weights)
        return learner.update(learner.data), before

    epochs = compiled(lambda: _repeated(epoch, learner))

    def rounds(seed: int, start: int) -> Generator[list[Step], None, None]:
        while True:
            losses, weights = epochs()
            yield _steps(losses, weights, [{}] * EPOCHS_AT_ONCE)

    return rounds


def several_validated(learner: Learner, validate: Callable[[], tf.Tensor], names: Sequence[str]) -> Rounds:
    """`judged_after`, for epochs not much longer than the call of a program.

    Such epochs leave cores idle, so a round's weights are validated during the next round's updates.
    """
    validator, device = ThreadPoolExecutor(1), learner.weights[0].value.device

    def validate_with(values: list[tf.Tensor]) -> tf.Tensor:
        with keras.StatelessScope(zip(learner.weights, values, strict=True), initialize_variables=False):
            return validate()

    validate_each = compiled(functools.partial(_each, validate_with, types=tf.TensorSpec([len(names)])))

    def measure(weights: list[Any]) -> list[Record]:
        with tf.device(device):  # the caller's device scope does not reach this thread
            rows = validate_each(list(map(tf.convert_to_tensor, weights))).numpy().tolist()
        return [dict(zip(names, row, strict=True)) for row in rows]

    @compiled
    def epochs() -> tuple[Any, ...]:
        losses, weights = _repeated(lambda: (learner.update(learner.data), read(learner.weights)), learner)
        # A warm-up whose result is dropped. It starts as tracing ends, so both programs compile at once.
        validator.submit(measure, [np.zeros(w.shape, np.float32) for w in weights])
        return losses, weights, read(learner.variables)

    def rounds(seed: int, start: int) -> Generator[list[Step], None, None]:
        ahead = epochs()
        while True:
            losses, weights, variables = ahead
            learner.reported = variables
            records, ahead = validator.submit(measure, weights), epochs()
            yield _steps(losses, weights, records.result())

    return rounds


def _repeated(epoch: Callable[[], Any], learner: Learner) -> Any:
    types = tf.TensorSpec([]), [tf.TensorSpec(w.shape) for w in learner.weights]
    return _each(lambda _: epoch(), tf.range(EPOCHS_AT_ONCE), types)


def _each(function: Callable[[Any], Any], items: Any, types: Any) -> Any:
    # Without the shapes in `types`, TensorFlow converts the loop's body to XLA twice.
    return tf.map_fn(function, items, parallel_iterations=1, fn_output_signature=types)


def _steps(losses: tf.Tensor, weights: list[tf.Tensor], records: list[Record]) -> list[Step]:
    return [
        Step(loss, functools.partial(_outcome, record, kept))
        for loss, record, *kept in zip(
            losses.numpy().tolist(), records, *map(np.asarray, weights), strict=True
        )
    ]


def _outcome(record: Record, weights: list[Any]) -> tuple[Record, list[Any]]:
    return record, weights
