"""A model with its optimiser and one compiled update, which serves every seed."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from utils.batches.loader import tensors
from utils.batches.streams import Stream
from utils.errors import InputError
from utils.ops.xla import compiled

EPSILON = 1e-8
SCRATCH_BYTES = 1 << 30


def adam(lr: float) -> keras.optimizers.Adam:
    return keras.optimizers.Adam(lr, epsilon=EPSILON)


class TorchAdam(keras.optimizers.Adam):
    """Adam in PyTorch's form, which adds epsilon after the bias correction."""

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: Any) -> None:
        step = tf.cast(self.iterations + 1, variable.dtype)
        self.epsilon = EPSILON * tf.sqrt(1 - self.beta_2**step)
        super().update_step(gradient, variable, learning_rate)
        self.epsilon = EPSILON


class Learner:
    """`build` makes a fresh model. `loss(model, batch)` gives the loss without the weight penalty."""

    def __init__(
        self,
        build: Callable[[], Any],
        optimizer: Callable[[], keras.Optimizer],
        loss: Callable[[Any, Any], tf.Tensor],
        data: Any,
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        self.build, self.loss, self.strategy = build, loss, strategy or tf.distribute.get_strategy()
        self.data = data if isinstance(data, Stream) else tensors(data)
        self.steps_per_epoch = data.steps_per_epoch if isinstance(data, Stream) else 1
        if self.strategy.num_replicas_in_sync > 1 and not isinstance(data, Stream):
            raise InputError("Several devices share a batch. Give --batch-size or --graphs-per-batch.")
        with self.strategy.scope():
            self.model, self.optimizer = build(), optimizer()
            self.optimizer.build(self.model.trainable_variables)
        self.weights = self.model.trainable_variables
        self.variables = [*self.model.variables, *self.optimizer.variables]
        self.reported: list[tf.Tensor] = []  # what a checkpoint stores, where the variables run ahead
        self._fresh_optimizer = read(self.optimizer.variables)
        self.compiled_update = compiled(self.update)
        self._update_on_data = compiled(lambda: self.update(self.data))
        self._update_on_next = tf.function(self._several_updates, autograph=False)

    def reset(self, seed: int) -> None:
        """Start again from the weights and random streams of a new model."""
        keras.utils.set_random_seed(seed)
        write(self.variables, read(self.build().variables) + self._fresh_optimizer)
        self.reported = []

    def update(self, batch: Any, share: Any = 1.0) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = share * self.loss(self.model, batch)
            objective = loss + share * sum(w.regularizer(w) for w in self.weights if w.regularizer)
        self.optimizer.apply(tape.gradient(objective, self.weights), self.weights)
        return loss

    def updates(self, seed: int, start: int = 0) -> Iterator[list[float]]:
        """From step `start` on, take some steps of one epoch for each item asked for: their losses."""
        if not isinstance(self.data, Stream):
            return ([float(self._update_on_data())] for _ in itertools.count())
        return self._streamed_updates(seed, start)

    def _streamed_updates(self, seed: int, start: int) -> Iterator[list[float]]:
        _reserve_scratch()
        batches = iter(self.data.distributed(self.strategy, seed, start))
        while True:
            count = min(self.data.steps_per_call, self.steps_per_epoch - start % self.steps_per_epoch)
            yield self._update_on_next(batches, tf.constant(count)).numpy().tolist()
            start += count

    def _several_updates(self, batches: Iterator[Any], count: tf.Tensor) -> tf.Tensor:
        return tf.map_fn(
            lambda _: self._update_replicas(batches),
            tf.range(count),
            parallel_iterations=1,
            fn_output_signature=tf.float32,
        )

    def _update_replicas(self, batches: Iterator[Any]) -> tf.Tensor:
        shares = next(batches)
        if self.strategy is tf.distribute.get_strategy():
            return self.compiled_update(*shares)
        # XLA cannot compile the exchange of gradients, so here each layer compiles itself.
        return self.strategy.reduce("SUM", self.strategy.run(self.update, shares), axis=None)


def _reserve_scratch() -> None:
    """Have TensorFlow's allocator take one large region, whose pages cost nothing until they are used.

    Else it fits regions to the first steps, batches fragment them, and each larger step needs a new one.
    """
    with tf.device("cpu"):
        tf.raw_ops.Empty(shape=[SCRATCH_BYTES], dtype=tf.uint8)


def read(variables: Sequence[keras.Variable]) -> list[tf.Tensor]:
    """The variables' values now. TensorFlow copies one only when it next changes."""
    return [variable.value.read_value() for variable in variables]


def write(variables: Sequence[keras.Variable], values: Sequence[Any]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
