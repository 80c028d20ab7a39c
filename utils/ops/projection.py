"""Products with weights. Sums over neighbours commute with them, so here is chosen which comes first."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import keras
import tensorflow as tf

from utils.ops import tuning
from utils.ops.blocks import Block, SparseBlock
from utils.ops.random import NO_DROPOUT, Dropout
from utils.ops.sparse import Chunks, Features, ProjectedRows, SparseMatrix, gather, matmul
from utils.ops.xla import length, lengths, stored


@dataclass(eq=False)
class Projection:
    """z = `drop(x)` [S, D] times `kernel` [D, H, F], for a block's senders. Each head has its own mask.

    Nothing is computed until it is asked for, since sums of x may serve in place of z.
    """

    x: Features
    kernel: tf.Tensor
    block: Block
    drop: Dropout
    dtype: str  # of a dense product; the results have the kernel's

    @functools.cached_property
    def values(self) -> tf.Tensor:
        """z itself, [S, H, F]."""
        return _project(self.x, self.kernel, self.drop, self.dtype)

    def of_receivers(self) -> tf.Tensor:
        """Its first rows, [R, H, F]."""
        count = self.block.num_receivers
        x = self.x[:count] if isinstance(self.x, tf.Tensor) else self.x
        return _project(x, self.kernel, self.drop, self.dtype)[:count]

    def dots(self, *vectors: keras.Variable) -> list[tf.Tensor]:
        """z . a for each a [H, F] of the vectors: [S, H]."""
        if not self._comes_last():
            return dots(self.values, *vectors)
        return tf.split(self.x @ tf.concat(dots(self.kernel, *vectors), axis=1), len(vectors), axis=1)

    def weighted_sum(self, alpha: tf.Tensor, drop: Dropout) -> tf.Tensor:
        """sum_j alpha_ij drop(z)_j for `alpha` [edges, H]: [R, H, F]."""
        heads = self.kernel.shape[1]
        if drop.active or not self._comes_last():
            return self.block.weighted_sum(alpha, drop(self.values))
        if table := self._table():
            by_head = stored(tf.transpose(gather(alpha, table.entries), [0, 2, 1]))
            sums = by_head @ gather(self.x, table.columns)
        else:
            sums = self.block.weighted_sum(alpha, tf.stack([self.x] * heads, axis=1))
        return tf.stack([sums[:, head] @ self.kernel[:, head] for head in range(heads)], axis=1)

    def pooled(self, weights: tf.Tensor) -> tf.Tensor:
        """sum_j weights_ij z_j for one head and fixed `weights` [edges]: [R, F]."""
        (width, _, units), weights = self.kernel.shape, weights[..., tf.newaxis]
        if not isinstance(self.x, tf.Tensor) or width > tuning.NARROWING * units:
            return self.block.weighted_sum(weights, self.values)[:, 0]
        sums = self.block.weighted_sum(weights, self.drop(self.x)[:, tf.newaxis])[:, 0]
        return _project(sums, self.kernel, NO_DROPOUT, self.dtype)[:, 0]

    def _comes_last(self) -> bool:
        """That pays if x is far narrower than z, or in a sample's table, where the receivers are few."""
        if "values" in vars(self) or self.drop.active or not isinstance(self.x, tf.Tensor):
            return False
        width, _, units = self.kernel.shape
        return bool(self._table()) or units >= max(tuning.WIDENING * width, tuning.WIDE_HEAD)

    def _table(self) -> Chunks | None:
        block = self.block
        return block.matrix.layouts[0].first if isinstance(block, SparseBlock) and block.is_table else None


def for_reuse(x: Features, kernel: keras.Variable, dtype: str) -> Features:
    """`x` [S, D] for a `kernel` [D, F] that will meet its rows in two orders. One product serves both."""
    width, units = kernel.shape
    narrows = isinstance(x, tf.Tensor) and x.shape[1:] == [width] and width > units
    if not (narrows or isinstance(x, SparseMatrix)):
        return x
    z = _project(x, kernel[:, tf.newaxis], NO_DROPOUT, dtype)[:, 0]
    return ProjectedRows(z, tf.zeros([length(z), width, 0]))


def _project(x: Features, kernel: tf.Tensor, drop: Dropout, dtype: str) -> tf.Tensor:
    width, heads, units = kernel.shape
    masks = heads if drop.active else 1
    if isinstance(x, ProjectedRows):
        return x.values[:, tf.newaxis]
    if isinstance(x, SparseMatrix):
        values = tf.broadcast_to(tf.cast(x.values, kernel.dtype)[:, tf.newaxis], [length(x.values), masks])
        return matmul(x, drop(values), kernel)
    copies = drop(tf.broadcast_to(tf.cast(x, dtype), [masks, length(x), width]))
    if masks > 1:
        return tf.cast(tf.einsum("hsd,dhf->shf", copies, tf.cast(kernel, dtype)), kernel.dtype)
    product = _small_product if max(width, heads * units) <= tuning.SMALL_KERNEL else tf.matmul
    z = product(copies[0], tf.reshape(tf.cast(kernel, dtype), [width, -1]))
    return tf.cast(tf.reshape(z, [length(x), heads, units]), kernel.dtype)


def dots(x: tf.Tensor, *vectors: tf.Tensor) -> list[tf.Tensor]:
    """For each of the `vectors` [H, F], `x` [..., H, F] times each head's vector: [..., H]."""
    return _dots(*map(tf.convert_to_tensor, (x, *vectors)))


@tf.custom_gradient
def _dots(x: tf.Tensor, *vectors: tf.Tensor) -> tuple[list[tf.Tensor], Callable]:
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
def _small_product(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    return x @ kernel, lambda up: (tf.matmul(up, kernel, transpose_b=True), stored(tf.transpose(x)) @ up)
