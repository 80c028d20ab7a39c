"""Products with the weights of several heads."""

from typing import Any

import tensorflow as tf

from utils.ops import tuning
from utils.ops.random import dropout
from utils.ops.sparse import Features, SparseMatrix, matmul
from utils.ops.xla import length, lengths, stored


def project(x: Features, kernel: tf.Tensor, rate: float = 0, key: tf.Tensor | None = None) -> tf.Tensor:
    """`x` [S, D] times `kernel` [D, H, F], in the kernel's dtype and with a mask for each head: [S, H, F]."""
    width, heads, units = kernel.shape
    masks = heads if rate and key is not None else 1
    if isinstance(x, SparseMatrix):
        values = tf.broadcast_to(x.values[:, tf.newaxis], [length(x.values), masks])
        return matmul(x, dropout(values, rate, key), kernel)
    copies = dropout(tf.broadcast_to(tf.cast(x, kernel.dtype), [masks, length(x), width]), rate, key)
    if masks > 1:
        return tf.einsum("hsd,dhf->shf", copies, kernel)
    product = _small_product if max(width, heads * units) <= tuning.SMALL_KERNEL else tf.matmul
    return tf.reshape(product(copies[0], tf.reshape(kernel, [width, -1])), [length(x), heads, units])


@tf.custom_gradient
def dots(x: tf.Tensor, *vectors: tf.Tensor) -> Any:
    """For each of the `vectors` [H, F], `x` [..., H, F] times each head's vector: [..., H]."""
    *leading, heads, units = lengths(x)
    # Products with a block-diagonal matrix are far faster than sums over a short or a leading axis.
    rows, diagonal = tf.reshape(x, [-1, heads * units]), tf.eye(heads, dtype=x.dtype)[:, :, tf.newaxis]

    def gradient(*upstream: tf.Tensor) -> list[tf.Tensor]:
        by_x = tf.add_n([up[..., tf.newaxis] * vector for up, vector in zip(upstream, vectors, strict=True)])
        columns = tf.reshape(tf.concat(upstream, -1), [-1, len(vectors) * heads])
        blocks = tf.reshape(stored(tf.transpose(columns)) @ rows, [-1, heads, heads, units])
        return [by_x, *tf.unstack(tf.reduce_sum(blocks * diagonal, axis=2))]

    matrix = tf.reshape(tf.stack(vectors)[:, tf.newaxis] * diagonal, [-1, heads * units])
    product = tf.reshape(rows @ tf.transpose(matrix), [*leading, len(vectors) * heads])
    return tf.split(product, len(vectors), axis=-1), gradient


@tf.custom_gradient
def _small_product(x: tf.Tensor, kernel: tf.Tensor) -> Any:
    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.matmul(upstream, kernel, transpose_b=True), stored(tf.transpose(x)) @ upstream

    return x @ kernel, gradient
