"""From an adjacency in any form that users hold to a block."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.constants import MASKED, MASKED_BELOW
from utils.ops.blocks import DenseBlock, SparseBlock
from utils.ops.checks import require_indices, require_real, require_shape
from utils.ops.sparse import ProjectedRows, SparseMatrix
from utils.ops.xla import length, lengths


def prepare_graph(adjacency: Any) -> SparseBlock:
    """Lay a fixed graph out for the fastest products. Layers and models take the result as its adjacency.

    `adjacency` is a SciPy matrix, a `tf.SparseTensor` or an array, [N, N] or [B, N, N].
    """
    if isinstance(adjacency, SparseBlock):
        return adjacency
    if not tf.executing_eagerly():
        raise TypeError("prepare_graph needs the graph's values. Call it once, outside any tf.function.")
    adjacency = as_tensor(adjacency)
    shape = shape_of(adjacency) if tf.is_tensor(adjacency) else type(adjacency).__name__
    if not isinstance(shape, list) or len(shape) not in (2, 3) or shape[-2] != shape[-1]:
        raise ValueError(f"The adjacency must be a matrix [N, N] or a batch [B, N, N], not {shape}.")
    require_real(adjacency, "adjacency")
    dtype = tf.float64 if adjacency.dtype == tf.float64 else tf.float32
    if not isinstance(adjacency, tf.SparseTensor):
        adjacency = tf.sparse.from_dense(_edge_weights(tf.cast(adjacency, dtype)))
    block = tf.nest.map_structure(np.asarray, sparse_block(adjacency, shape[:-1], dtype))
    return tf.nest.map_structure(tf.constant, block.prepared())


def as_tensor(value: Any) -> Any:
    """Arrays and SciPy matrices as tensors. A sparse matrix keeps the stored order of its entries."""
    if sp.issparse(value):
        entries = value.tocoo()
        return tf.SparseTensor(np.column_stack(entries.coords).astype(np.int64), entries.data, entries.shape)
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray | tf.Variable) else value


def shape_of(x: Any) -> list[Any]:
    """The sizes of a dense or sparse tensor's axes, as numbers where they are known."""
    if isinstance(x, SparseMatrix | ProjectedRows):
        return lengths(x.shape_holder)[:2]
    if isinstance(x, tf.SparseTensor):
        sizes = tf.cast(x.dense_shape, tf.int32)
        return [sizes[axis] if size is None else size for axis, size in enumerate(x.shape)]
    return lengths(x)


def for_each_graph(adjacency: Any, nodes: list[Any]) -> Any:
    """Check an adjacency against `nodes`, [N] or [B, N]. One matrix for a whole batch is repeated."""
    require_real(adjacency, "adjacency")
    shape = shape_of(adjacency)
    shared = len(nodes) == 2 and adjacency.shape[:-2].num_elements() == 1 and len(shape) in (2, 3)
    require_shape(
        shape,
        [*(shape[:-2] if shared else nodes[:-1]), nodes[-1], nodes[-1]],
        "The adjacency has shape {}, where {} was expected: [nodes, nodes], or [graphs, nodes, nodes]. "
        "If Keras cut one graph into batches of rows, give it graph_dataset(graph) instead.",
    )
    if not shared or (len(shape) == 3 and tf.get_static_value(nodes[0]) == 1):
        return adjacency
    if not isinstance(adjacency, tf.SparseTensor):
        return tf.broadcast_to(adjacency, [*nodes, nodes[-1]])
    entries = length(adjacency.values)
    graph, entry = tf.range(nodes[0] * entries) // entries, tf.range(nodes[0] * entries) % entries
    pairs = tf.gather(adjacency.indices[:, -2:], entry)
    indices = tf.concat([tf.cast(graph, tf.int64)[:, tf.newaxis], pairs], axis=1)
    return tf.SparseTensor(
        indices, tf.gather(adjacency.values, entry), tf.cast([*nodes, nodes[-1]], tf.int64)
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
    adjacency: tf.SparseTensor, nodes: list[Any], dtype: tf.DType, preprocessed: bool = False
) -> SparseBlock:
    """The given entries in their order, then a self-loop for each node unless it is `preprocessed`."""
    rows, columns, values, shape_holder, *_ = flat_matrix(
        adjacency, dtype, [*nodes, nodes[-1]], diagonal=True
    )
    first = first_entries(rows, columns)
    if preprocessed:
        present = first == tf.range(length(rows))
        values *= tf.cast(present, dtype)
    else:
        values = tf.math.unsorted_segment_sum(values, first, length(rows))  # repeats add up, as in SciPy
        is_loop, each = rows == columns, tf.range(length(shape_holder))
        loops = 1 + tf.math.unsorted_segment_sum(values * tf.cast(is_loop, dtype), rows, length(shape_holder))
        present = tf.concat([(values != 0) & ~is_loop, tf.ones_like(each, tf.bool)], 0)
        values = tf.concat([tf.where(is_loop, tf.zeros_like(values), values), loops], 0)
        rows, columns = tf.concat([rows, each], 0), tf.concat([columns, each], 0)
    degrees = tf.math.unsorted_segment_sum(values, rows, length(shape_holder))
    return SparseBlock(SparseMatrix(rows, columns, values, shape_holder), present, degrees)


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


def dense_block(
    adjacency: tf.Tensor, nodes: list[Any], dtype: tf.DType, preprocessed: bool = False
) -> DenseBlock:
    graphs, size = [1, *nodes][-2:]
    weights = bias = tf.reshape(tf.cast(adjacency, dtype), [graphs, size, size])
    if not preprocessed:
        weights, loops = _edge_weights(weights), tf.eye(size, dtype=dtype)
        bias = MASKED * tf.cast((weights == 0) & (loops == 0), dtype)
        weights += loops
    return DenseBlock(weights, bias, tf.reshape(tf.reduce_sum(weights, axis=2), [-1]))


def _edge_weights(matrix: tf.Tensor) -> tf.Tensor:
    # No graph has weights this low: it is a bias matrix from adj_to_bias, whose zeros are the edges.
    is_bias = tf.reduce_min(matrix) < MASKED_BELOW
    off_diagonal = 1 - tf.eye(length(matrix, -1), dtype=matrix.dtype)
    return tf.where(is_bias, tf.cast(matrix > MASKED_BELOW, matrix.dtype) * off_diagonal, matrix)
