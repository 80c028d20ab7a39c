"""Products with the weights of several heads."""

from typing import Any

import tensorflow as tf

from utils.ops.random import dropout
from utils.ops.sparse import Features, SparseMatrix, matmul
from utils.ops.xla import length, stored

SMALL_KERNEL = 64  # rows and columns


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
    product = _small_product if max(width, heads * units) <= SMALL_KERNEL else tf.matmul
    return tf.reshape(product(copies[0], tf.reshape(kernel, [width, -1])), [length(x), heads, units])


@tf.custom_gradient
def dots(x: tf.Tensor, *vectors: tf.Tensor) -> Any:
    """For each of the `vectors` [H, F], `x` [..., H, F] times each head's vector: [..., H]."""

    def gradient(*upstream: tf.Tensor) -> list[tf.Tensor]:
        spread, leading = [up[..., tf.newaxis] for up in upstream], list(range(x.shape.rank - 2))
        by_x = tf.add_n([up * vector for up, vector in zip(spread, vectors, strict=True)])
        return [by_x, *(tf.reduce_sum(up * x, leading) for up in spread)]

    # One product with a block-diagonal matrix is far faster than sums over a short axis.
    diagonal = tf.eye(x.shape[-2], dtype=x.dtype)[:, tf.newaxis]
    matrix = tf.concat([vector[..., tf.newaxis] * diagonal for vector in vectors], axis=-1)
    return tf.split(tf.tensordot(x, matrix, 2), len(vectors), axis=-1), gradient


@tf.custom_gradient
def _small_product(x: tf.Tensor, kernel: tf.Tensor) -> Any:
    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # With a transposed left side XLA takes another library, which is slow for small results.
        return tf.matmul(upstream, kernel, transpose_b=True), stored(tf.transpose(x)) @ upstream

    return x @ kernel, gradient
