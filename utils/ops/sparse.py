"""Sparse times dense, from gathers and sums that XLA fuses. Nothing of size entries x width is stored."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from utils.ops import tuning
from utils.ops.xla import Size, length, stored


class Chunks(NamedTuple):
    """Entries of one row, K at a time."""

    entries: tf.Tensor  # [C, K]; an empty slot points at the last entry
    columns: tf.Tensor  # [C, K]


class Layout(NamedTuple):
    """A chunk for each row, in order, and further chunks for the rows that have more entries."""

    first: Chunks
    further: Chunks
    further_rows: tf.Tensor


class SparseMatrix(NamedTuple):
    """A matrix of R x S with E stored entries, as plain tensors."""

    rows: tf.Tensor  # [E] int32
    columns: tf.Tensor  # [E] int32
    values: tf.Tensor  # [E]
    shape_holder: tf.Tensor  # [R, S, 0]: holds nothing, but gives XLA the shape
    layouts: tuple[Layout, ...] = ()  # of the matrix, then of its transpose, as far as they were prepared
    padding: tf.Tensor | tuple[()] = ()  # with layouts [count, 0]: how many entries they added

    @property
    def num_rows(self) -> Size:
        return length(self.shape_holder, 0)

    @property
    def num_columns(self) -> Size:
        return length(self.shape_holder, 1)

    def with_self_loops(self, nodes: tf.Tensor, weights: tf.Tensor, concat: Callable) -> "SparseMatrix":
        """Append an entry (i, i) for each of the `nodes`, with TensorFlow's `concat` or with NumPy's."""
        rows, columns = concat([self.rows, nodes], 0), concat([self.columns, nodes], 0)
        return SparseMatrix(rows, columns, concat([self.values, weights], 0), self.shape_holder)

    def transposed(self) -> "SparseMatrix":
        shape_holder = tf.zeros([self.num_columns, self.num_rows, 0])
        layouts = self.layouts[::-1] if len(self.layouts) == 2 else ()
        return SparseMatrix(self.columns, self.rows, self.values, shape_holder, layouts, self.padding)


class ProjectedRows(NamedTuple):
    """Features [S, D] whose product with a layer's kernel was taken ahead, by `for_reuse`."""

    values: tf.Tensor  # [S, F]
    shape_holder: tf.Tensor  # [S, D, 0]


Features: TypeAlias = tf.Tensor | SparseMatrix | ProjectedRows


def matmul(matrix: SparseMatrix, weights: tf.Tensor, dense: tf.Tensor) -> tf.Tensor:
    """For each head, `matrix` with the values `weights` [E, H or 1], times `dense` [S, H, F]: [R, H, F]."""

    @tf.custom_gradient
    def product(weights: tf.Tensor, dense: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        weights, dense = stored(weights), stored(dense)

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            upstream = stored(upstream)
            by_weight = _dots(upstream, matrix.rows, dense, matrix.columns)
            if weights.shape[1] == 1:
                by_weight = tf.reduce_sum(by_weight, axis=1, keepdims=True)
            return by_weight, _product(matrix.transposed(), weights, upstream)

        return _product(matrix, weights, dense), gradient

    return product(weights, tf.convert_to_tensor(dense))


def gather(table: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`table[rows]`, with a dense gradient."""

    @tf.custom_gradient
    def take(table: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        return tf.gather(table, rows), lambda up: tf.math.unsorted_segment_sum(up, rows, length(table))

    return take(table)


def _product(matrix: SparseMatrix, weights: tf.Tensor, dense: tf.Tensor) -> tf.Tensor:
    weights, num_rows = weights[..., tf.newaxis], matrix.num_rows
    if not matrix.layouts:
        return tf.math.unsorted_segment_sum(weights * tf.gather(dense, matrix.columns), matrix.rows, num_rows)
    first, further, further_rows = matrix.layouts[0]

    def sums(chunks: Chunks) -> tf.Tensor:
        # XLA fuses a written-out sum with its gathers. With reduce_sum it would store them first.
        by_slot = tf.unstack(tf.gather(weights, chunks.entries), axis=1)
        slots = zip(by_slot, tf.unstack(chunks.columns, axis=1), strict=True)
        return tf.add_n([weight * tf.gather(dense, column) for weight, column in slots])

    # XLA drops a scatter of too few chunks, and would then repeat the sums for each reader.
    return stored(tf.tensor_scatter_nd_add(sums(first), further_rows[:, tf.newaxis], sums(further)))


def _dots(left: tf.Tensor, rows: tf.Tensor, right: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """`left[rows] . right[columns]` over the last axis, written out in vector-wide slices to fuse."""
    _, heads, width = right.shape
    narrow = width <= tuning.NARROW_HEAD
    count = min(width, -(-width * heads // (2 * tuning.LANES))) if narrow else -(-width // tuning.LANES)
    lanes = -(-width // count)

    def slices(side: tf.Tensor) -> list[tf.Tensor]:
        side = tf.pad(side, [[0, 0], [0, 0], [0, lanes * count - width]])
        if narrow:
            side = stored(tf.reshape(tf.transpose(side, [0, 2, 1]), [length(side), lanes * count * heads]))
        return tf.split(side, count, -1)

    pairs = zip(slices(left), slices(right), strict=True)
    sums = stored(tf.add_n([tf.gather(a, rows) * tf.gather(b, columns) for a, b in pairs]))
    return stored(tf.add_n(tf.split(sums, lanes, 1) if narrow else tf.unstack(sums, axis=2)))
