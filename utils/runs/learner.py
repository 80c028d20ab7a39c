"""A model with its optimiser and its compiled update."""

import random
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import keras
import numpy as np
import tensorflow as tf

from utils.batches.loader import Example, tensors
from utils.batches.streams import Stream
from utils.ops.process import require_space_for_programs, reserve_scratch
from utils.ops.xla import compiled
from utils.runs import devices
from utils.tasks.task import Loss

EPSILON = 1e-8

Values: TypeAlias = Sequence[tf.Tensor | np.ndarray]  # of a list of variables


def adam(lr: float) -> keras.optimizers.Adam:
    return keras.optimizers.Adam(lr, epsilon=EPSILON)


class TorchAdam(keras.optimizers.Adam):
    """Adam in PyTorch's form, which adds epsilon after the bias correction."""

    def update_step(self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor) -> None:
        step = tf.cast(self.iterations + 1, variable.dtype)
        self.epsilon = EPSILON * tf.sqrt(1 - self.beta_2**step)
        super().update_step(gradient, variable, learning_rate)
        self.epsilon = EPSILON


class Learner:
    """`data` is a stream of batches, or the one example of every step.

    The model is built with a variable for each of `rates`, so one program serves all their values.
    """

    def __init__(
        self,
        build: Callable[..., keras.Model],
        optimizer: Callable[[], keras.Optimizer],
        loss: Loss,
        data: Stream | Example,
        strategy: tf.distribute.Strategy | None = None,
        rates: Sequence[str] = (),
    ) -> None:
        self.loss, self.strategy = loss, strategy or tf.distribute.get_strategy()
        self.data = data if isinstance(data, Stream) else tensors(data)
        self.rates = {name: tf.Variable(0, trainable=False, dtype=tf.float64) for name in rates}
        with self.strategy.scope():
            self.model, self.optimizer = build(**self.rates), optimizer()
            self.optimizer.build(self.model.trainable_variables)
        self.variables = [*self.model.variables, *self.optimizer.variables]
        self._fresh_optimizer = read(self.optimizer.variables)
        self.compiled_update = compiled(self.update)
        self._stream_updates = tf.function(self._next_updates, autograph=False)

    @property
    def steps_per_epoch(self) -> int:
        return self.data.steps_per_epoch if isinstance(self.data, Stream) else 1

    def start(self, model: keras.Model, rates: dict[str, float]) -> None:
        """Start afresh from this model's weights and random streams. `rates` may also hold "lr"."""
        write(self.variables, [*read(model.variables), *self._fresh_optimizer])
        for name, value in rates.items():
            (self.optimizer.learning_rate if name == "lr" else self.rates[name]).assign(value)

    def update(self, example: Example, share: float | tf.Tensor = 1.0) -> tf.Tensor:
        """One step. It returns the task's loss, without the penalties and other losses of the model."""
        with tf.GradientTape() as tape:
            loss = self.loss(self.model, example)
            # DGI's loss is also among its model's own, and must count once.
            objective = share * (loss + sum(other for other in self.model.losses if other is not loss))
        weights = self.model.trainable_variables
        self.optimizer.apply(tape.gradient(objective, weights), weights)
        return share * loss

    def updates(self, seed: int, start: int = 0) -> Generator[list[float], None, None]:
        """From step `start` on, take some steps of one epoch for each item asked for: their losses."""
        while not isinstance(self.data, Stream):
            yield [float(self.compiled_update(self.data))]
        reserve_scratch()
        batches = iter(self.data.distributed(self.strategy, seed, start))
        while True:
            count = min(self.data.steps_per_call, self.steps_per_epoch - start % self.steps_per_epoch)
            yield self._stream_updates(batches, tf.constant(count)).numpy().tolist()
            start += count

    def _next_updates(self, batches: Iterator[Example], count: tf.Tensor) -> tf.Tensor:
        def step(_: tf.Tensor) -> tf.Tensor:
            if self.strategy is tf.distribute.get_strategy():
                return self.compiled_update(*next(batches))
            # XLA cannot compile the exchange of gradients, so here each layer compiles itself.
            return self.strategy.reduce("SUM", self.strategy.run(self.update, next(batches)), axis=None)

        return tf.map_fn(step, tf.range(count), parallel_iterations=1, fn_output_signature=tf.float32)


_idle: dict[Hashable, Learner] = {}


@contextmanager
def shared(key: Hashable, make: Callable[[], Learner], data: Stream | Example) -> Iterator[Learner]:
    """The learner of an earlier run with this key, or a new one. TensorFlow never frees a program."""
    require_space_for_programs()
    key = key, devices.current()
    learner = _idle.pop(key, None) or make()
    learner.data = data
    try:
        yield learner
    finally:
        learner.data, _idle[key] = (), learner


def seeded(build: Callable[[], keras.Model], seed: int) -> keras.Model:
    """Keras seeds a new model's initialisers and dropout from Python's generator."""
    before = random.getstate()
    random.seed(seed)
    try:
        return build()
    finally:
        random.setstate(before)


def read(variables: Sequence[keras.Variable]) -> Values:
    """The variables' values now. TensorFlow copies one only when it next changes."""
    return [variable.value.read_value() for variable in variables]


def write(variables: Sequence[keras.Variable], values: Values) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
