"""The papers' activations, in the forms that XLA runs fastest."""

import math
from collections.abc import Callable

import tensorflow as tf

from utils.ops.xla import stored


def leaky_relu(scores: tf.Tensor, slope: float) -> tf.Tensor:
    # For a list of edges' scores [E, H], XLA would store each of their gathered terms instead.
    return tf.nn.leaky_relu(stored(scores) if scores.shape.rank == 2 else scores, slope)


@tf.custom_gradient
def prelu(x: tf.Tensor, slope: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # The automatic gradient stores three more arrays. A written-out sum fuses with its terms.
        parts = tf.split(upstream * tf.minimum(x, 0), math.gcd(x.shape[-1], 8), axis=-1)
        return tf.where(x > 0, upstream, slope * upstream), tf.reduce_sum(stored(tf.add_n(parts)))

    return tf.where(x > 0, x, slope * x), gradient


@tf.custom_gradient
def elu(x: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    # exp(x) - 1 = 2t / (1 - t), which is exact near 0 too. XLA's ELU and its gradient add two exps.
    t = tf.tanh(tf.minimum(x, 0) / 2)
    y = tf.where(x < 0, 2 * t / (1 - t), x)
    return y, lambda upstream: upstream * tf.where(y < 0, y + 1, 1)
