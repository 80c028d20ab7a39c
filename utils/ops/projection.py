"""Dense or sparse features times the kernels of several heads, each with its own dropout."""

import tensorflow as tf

from utils.ops.random import dropout
from utils.ops.sparse import Features, SparseMatrix, matmul
from utils.ops.xla import length


def project(x: Features, kernel: tf.Tensor, rate: float = 0, key: tf.Tensor | None = None) -> tf.Tensor:
    """From `x` [S, D] and `kernel` [D, H, F] to [S, H, F], in the kernel's dtype."""
    width, heads, units = kernel.shape
    masks = heads if rate and key is not None else 1
    if isinstance(x, SparseMatrix):
        values = tf.broadcast_to(x.values[:, tf.newaxis], [length(x.values), masks])
        return matmul(x, dropout(values, rate, key), kernel)
    copies = dropout(tf.broadcast_to(tf.cast(x, kernel.dtype), [masks, length(x), width]), rate, key)
    if masks == 1:
        return tf.reshape(copies[0] @ tf.reshape(kernel, [width, heads * units]), [length(x), heads, units])
    return tf.einsum("hsd,dhf->shf", copies, kernel)
