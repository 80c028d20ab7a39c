"""From an adjacency in any form that users hold to a block."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.ops.blocks import MASKED_BELOW, DenseBlock, SparseBlock
from utils.ops.checks import require, require_indices
from utils.ops.sparse import SparseMatrix
from utils.ops.xla import length, lengths, pad_rows, padded_tensor_size
from utils.process import MASKED


def prepare_graph(adjacency: Any) -> SparseBlock:
    """Lay a fixed graph out for the fastest products. Layers and models take the result as its adjacency.

    `adjacency` is a SciPy matrix, a `tf.SparseTensor` or an array, [N, N] or [B, N, N].
    """
    adjacency = as_tensor(adjacency)
    if not isinstance(adjacency, tf.SparseTensor):
        adjacency = tf.sparse.from_dense(adjacency)
    require_adjacency_of(adjacency.shape.as_list()[:-1], adjacency)
    block = sparse_block(adjacency, tf.float64 if adjacency.dtype == tf.float64 else tf.float32)
    return tf.nest.map_structure(tf.constant, tf.nest.map_structure(np.asarray, block).prepared())


def as_tensor(value: Any) -> Any:
    """Arrays and SciPy matrices as tensors. A sparse matrix keeps the stored order of its entries."""
    if sp.issparse(value):
        entries = value.tocoo()
        return tf.SparseTensor(np.column_stack(entries.coords).astype(np.int64), entries.data, entries.shape)
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray | tf.Variable) else value


def shape_of(x: Any) -> list[Any]:
    """The sizes of a dense or sparse tensor's axes, as numbers where they are known."""
    if isinstance(x, SparseMatrix):
        return [x.num_rows, x.num_columns]
    if isinstance(x, tf.SparseTensor):
        sizes = tf.cast(x.dense_shape, tf.int32)
        return [sizes[axis] if size is None else size for axis, size in enumerate(x.shape)]
    return lengths(x)


def require_adjacency_of(nodes: list[Any], adjacency: Any) -> None:
    """`nodes` is [N] or [B, N]."""
    expected, shape = [*nodes, *nodes[-1:]], shape_of(adjacency)
    require(
        len(shape) == len(expected) in (2, 3) and tf.reduce_all(tf.equal(shape, expected)),
        "The adjacency has shape {}, where {} was expected: [nodes, nodes], or [graphs, nodes, nodes]. "
        "If Keras cut one graph into batches of rows, give it graph_dataset(graph) instead.",
        shape,
        expected,
    )


def flat_matrix(tensor: tf.SparseTensor, dtype: tf.DType, shape: list[Any], diagonal: bool) -> SparseMatrix:
    """The matrices of a batch, one below the other, or along the `diagonal` of a larger one."""
    require_indices(tensor.indices[:, -2], shape[-2], "The row indices of a sparse tensor")
    require_indices(tensor.indices[:, -1], shape[-1], "The column indices of a sparse tensor")
    *batch, rows, columns = tf.unstack(tf.cast(tensor.indices, tf.int32), len(shape), axis=1)
    num_rows, num_columns = shape[-2:]
    if batch:
        require_indices(batch[0], shape[0], "The graph indices of a sparse tensor")
        rows, num_rows = rows + batch[0] * num_rows, shape[0] * num_rows
        if diagonal:
            columns, num_columns = columns + batch[0] * num_columns, num_rows
    return SparseMatrix(rows, columns, tf.cast(tensor.values, dtype), tf.zeros([num_rows, num_columns, 0]))


def sparse_block(
    adjacency: tf.SparseTensor, dtype: tf.DType, preprocessed: bool = False, shape: list[Any] | None = None
) -> SparseBlock:
    """The given entries in their order, then a self-loop for each node unless it is `preprocessed`."""
    rows, columns, values, frame, _ = flat_matrix(adjacency, dtype, shape or shape_of(adjacency), True)
    nodes = tf.range(length(frame))
    first = first_entries(rows, columns)  # takes the weight of its repeats
    values, present = (
        tf.math.unsorted_segment_sum(values, first, length(rows)),
        first == tf.range(length(rows)),
    )
    if not preprocessed:
        is_loop = rows == columns
        loops = 1 + tf.math.unsorted_segment_sum(values * tf.cast(is_loop, dtype), rows, length(frame))
        present = tf.concat([(values != 0) & ~is_loop, tf.ones_like(nodes, tf.bool)], 0)
        values = tf.concat([tf.where(is_loop, tf.zeros_like(values), values), loops], 0)
        rows, columns = tf.concat([rows, nodes], 0), tf.concat([columns, nodes], 0)
    degrees = tf.math.unsorted_segment_sum(values, rows, length(frame))
    return SparseBlock(SparseMatrix(rows, columns, values, frame), present, degrees)


def first_entries(rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """For each entry, the first one with the same row and column."""
    keys = tf.cast(rows, tf.int64) * 2**31 + tf.cast(columns, tf.int64)
    entries = tf.range(length(keys))

    def by_sorting() -> tf.Tensor:
        order = tf.argsort(keys)
        ordered = tf.gather(keys, order)
        edge = tf.cumsum(tf.cast(ordered != tf.roll(ordered, 1, 0), tf.int32) * tf.minimum(entries, 1))
        first = tf.gather(tf.math.unsorted_segment_min(order, edge, length(keys)), edge)
        return tf.math.unsorted_segment_sum(first, order, length(keys))

    return tf.cond(tf.reduce_all(keys[1:] > keys[:-1]), lambda: entries, by_sorting)


def padded_matrix(matrix: SparseMatrix, num_rows: Any, num_columns: Any) -> SparseMatrix:
    size = padded_tensor_size(length(matrix.rows))
    rows, columns, values = (pad_rows(part, size) for part in matrix[:3])
    return SparseMatrix(rows, columns, values, tf.zeros([num_rows, num_columns, 0]))


def padded_block(block: SparseBlock, size: Any) -> SparseBlock:
    matrix = padded_matrix(block.matrix, size, size)
    return SparseBlock(matrix, pad_rows(block.present, length(matrix.rows)), pad_rows(block.degrees, size))


def dense_block(adjacency: tf.Tensor, dtype: tf.DType, preprocessed: bool = False) -> DenseBlock:
    weights = bias = tf.cast(adjacency if adjacency.shape.rank == 3 else adjacency[tf.newaxis], dtype)
    if not preprocessed:
        # No graph has weights this low: it is a bias matrix from adj_to_bias, whose zeros are the edges.
        is_bias = tf.reduce_min(weights) < MASKED_BELOW
        loops = tf.eye(length(weights, 1), dtype=dtype)
        weights = tf.where(is_bias, tf.cast(weights > MASKED_BELOW, dtype) * (1 - loops), weights)
        bias = MASKED * tf.cast((weights == 0) & (loops == 0), dtype)
        weights += loops
    return DenseBlock(weights, bias, tf.reshape(tf.reduce_sum(weights, axis=2), [-1]))
