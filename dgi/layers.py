"""The readout and the discriminator."""

from typing import TypeAlias

import keras
import tensorflow as tf

from utils.nn.base import glorot, serializable

Bias: TypeAlias = tf.Tensor | float | None


@serializable
class AvgReadout(keras.layers.Layer):
    """The mean of each graph's rows, over the nodes of `msk` [..., N] if given: [..., N, F] to [..., F]."""

    def call(self, seq: tf.Tensor, msk: tf.Tensor | None = None, mask: tf.Tensor | None = None) -> tf.Tensor:
        msk = mask if msk is None else msk
        dtype = keras.backend.result_type(seq.dtype.name, "float32")  # half-precision sums stall
        weights = tf.ones(tf.shape(seq)[:-1], dtype) if msk is None else tf.cast(msk, dtype)
        weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=-1, keepdims=True))
        return tf.cast(tf.linalg.matvec(tf.cast(seq, dtype), weights, transpose_a=True), seq.dtype)

    def compute_mask(self, inputs: tf.Tensor, previous_mask: tf.Tensor | None) -> None:
        return None


@serializable
class Discriminator(keras.layers.Layer):
    """`score(h) = h . (B c) + bias` for a summary `c` [..., F].

    It returns the scores of `h_pl` [..., N, F], then those of `h_mi` [..., M, F]: [..., N + M]. `s_bias1` and
    `s_bias2` are added to the two.
    """

    def build(self, c_shape: tuple[int, ...]) -> None:
        width = c_shape[-1]
        # The original's fans are PyTorch's for a [1, F, F] weight.
        self.kernel = self.add_weight((width, width), glorot(width**2, width), name="kernel")
        self.bias = self.add_weight((), "zeros", name="bias")

    def call(
        self, c: tf.Tensor, h_pl: tf.Tensor, h_mi: tf.Tensor, s_bias1: Bias = None, s_bias2: Bias = None
    ) -> tf.Tensor:
        direction = tf.linalg.matvec(self.kernel, c)

        def score(h: tf.Tensor, extra: Bias) -> tf.Tensor:
            scores = tf.linalg.matvec(h, direction) + self.bias
            return scores if extra is None else scores + tf.cast(extra, scores.dtype)

        return tf.concat([score(h_pl, s_bias1), score(h_mi, s_bias2)], axis=-1)
