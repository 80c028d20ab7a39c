"""Epochs of one step that take not much longer than the call of a program. Several share a call."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import keras
import numpy as np
import tensorflow as tf

from utils.batches.loader import Example
from utils.ops import tuning
from utils.ops.xla import repeated
from utils.runs import devices
from utils.runs.evaluate import HeldOut, scorer
from utils.runs.learner import Learner, Values, read
from utils.tasks.task import Metric

Tables = Callable[..., list[tf.Tensor]]  # from a number of epochs, to tables with a row for each

_validator = ThreadPoolExecutor(1)
_after_tracing: ContextVar[Callable[[], object]] = ContextVar("after_tracing")


def several_epochs(
    learner: Learner, validation: HeldOut | None, keeps_before: bool, most: int
) -> list[tuple[list[float], Values]]:
    """At `most` that many epochs: the loss and validation of each, and its weights.

    Such epochs leave cores idle, so one call's weights are validated during the next call's updates.
    """
    size, device, calls = tuning.SHORT_EPOCHS_PER_CALL, devices.current(), []

    def validated(count: int, weights: list[tf.Tensor]) -> list[list[float]]:
        if not validation:
            return [[]] * count
        with tf.device(device):  # the caller's device scope does not reach this thread
            (table,) = _validations(learner.model, validation.metrics)(count, weights, validation.example)
        return table.numpy().tolist()

    # If the updates need compiling, a validation of no epochs has the other program compile beside them.
    shapes = [(size, *weight.shape) for weight in learner.model.weights]
    _after_tracing.set(lambda: _validator.submit(lambda: validated(0, list(map(tf.zeros, shapes)))))
    for start in range(0, min(most, size * (tuning.OVERLAPPED_CALLS if validation else 1)), size):
        count = min(size, most - start)
        losses, *weights = _updates(learner, keeps_before)(count, learner.data)
        calls.append((losses.numpy()[:count].tolist(), _validator.submit(validated, count, weights), weights))
    return [
        ([loss, *measures], kept)
        for losses, validations, weights in calls
        for loss, measures, *kept in zip(
            losses, validations.result(), *map(np.asarray, weights), strict=False
        )
    ]


@functools.cache
def _updates(learner: Learner, keeps_before: bool) -> Tables:
    weights = learner.model.weights

    def epoch(_: tf.Tensor, example: Example) -> list[tf.Tensor]:
        before, loss = read(weights), learner.update(example)
        results = [loss, *(before if keeps_before else read(weights))]
        _after_tracing.get()()
        return results

    return repeated(epoch, [(), *(weight.shape for weight in weights)], tuning.SHORT_EPOCHS_PER_CALL)


@functools.cache
def _validations(model: keras.Model, metrics: tuple[Metric, ...]) -> Tables:
    def epoch(row: tf.Tensor, tables: list[tf.Tensor], example: Example) -> list[tf.Tensor]:
        weights = zip(model.weights, (table[row] for table in tables), strict=True)
        with keras.StatelessScope(weights, initialize_variables=False):
            return [scorer(model, metrics)(example)]

    return repeated(epoch, [(len(metrics),)], tuning.SHORT_EPOCHS_PER_CALL)
