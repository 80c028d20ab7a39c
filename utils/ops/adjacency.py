"""From an adjacency in any form that users hold to a block."""

import math
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.constants import MASKED, MASKED_BELOW
from utils.ops.blocks import Block, DenseBlock, SparseBlock
from utils.ops.checks import require, require_indices, require_real, require_shape
from utils.ops.sparse import Features, ProjectedRows, SparseMatrix
from utils.ops.xla import Size, length, lengths

Tensor: TypeAlias = tf.Tensor | tf.SparseTensor
Adjacency: TypeAlias = Tensor | Block
# What users may pass for features or an adjacency.
Input: TypeAlias = np.ndarray | sp.sparray | sp.spmatrix | Adjacency | Features


class PreparedGraph(SparseBlock):
    """The block of one whole graph, which may serve each graph of a batch."""

    def as_given(self) -> tf.SparseTensor:
        rows, columns, values = (part[: given_entries(self)] for part in self.matrix[:3])
        return unflattened(rows, columns, values, shape_of(self.matrix))


def prepare_graph(adjacency: Input) -> SparseBlock:
    """Lay a fixed graph out for the fastest products. Layers and models take the result as its adjacency.

    `adjacency` is a SciPy matrix, a `tf.SparseTensor` or an array, [N, N] or [B, N, N].
    """
    if isinstance(adjacency, SparseBlock):
        return adjacency
    if not tf.executing_eagerly():
        raise TypeError("prepare_graph needs the graph's values. Call it once, outside any tf.function.")
    matrix = as_tensor(adjacency)
    shape = shape_of(matrix) if tf.is_tensor(matrix) else type(matrix).__name__
    if not isinstance(shape, list) or len(shape) not in (2, 3) or shape[-2] != shape[-1]:
        raise ValueError(f"The adjacency must be a matrix [N, N] or a batch [B, N, N], not {shape}.")
    require_real(matrix, "adjacency")
    dtype = tf.float64 if matrix.dtype == tf.float64 else tf.float32
    if not isinstance(matrix, tf.SparseTensor):
        matrix = tf.sparse.from_dense(_edge_weights(tf.cast(matrix, dtype)))
    block = tf.nest.map_structure(np.asarray, sparse_block(matrix, shape[:-1], dtype)).prepared()
    return tf.nest.map_structure(tf.constant, PreparedGraph(*block) if math.prod(shape[:-2]) == 1 else block)


def given_entries(prepared: SparseBlock) -> Size:
    return length(prepared.present) - prepared.num_receivers - length(prepared.matrix.padding)


def as_tensor(value: Input) -> Tensor:
    """Arrays and SciPy matrices as tensors. A sparse matrix keeps the stored order of its entries."""
    if isinstance(value, sp.sparray | sp.spmatrix):
        entries = value.tocoo()
        return tf.SparseTensor(np.column_stack(entries.coords).astype(np.int64), entries.data, entries.shape)
    return tf.convert_to_tensor(value) if isinstance(value, np.ndarray | tf.Variable) else value


def shape_of(x: Tensor | Features) -> list[Size]:
    """The sizes of a dense or sparse tensor's axes, as numbers where they are known."""
    if isinstance(x, SparseMatrix | ProjectedRows):
        return lengths(x.shape_holder)[:2]
    if isinstance(x, tf.SparseTensor):
        sizes = tf.cast(x.dense_shape, tf.int32)
        return [sizes[axis] if size is None else size for axis, size in enumerate(x.shape)]
    return lengths(x)


def for_each_graph(adjacency: Adjacency, nodes: list[Size]) -> Adjacency:
    """Check an adjacency against `nodes`, [N] or [B, N]. One graph for a whole batch is repeated."""
    one_graph = tf.get_static_value(math.prod(nodes[:-1])) == 1
    if isinstance(adjacency, PreparedGraph) and not one_graph:
        adjacency = adjacency.as_given()
    if isinstance(adjacency, Block):
        senders, rows = length(adjacency.degrees), math.prod(nodes)
        require(senders == rows, "The graph has {} nodes, but the features have {} rows.", senders, rows)
        return adjacency
    require_real(adjacency, "adjacency")
    shape = shape_of(adjacency)
    shared = len(nodes) == 2 and adjacency.shape[:-2].num_elements() == 1 and len(shape) in (2, 3)
    require_shape(
        shape,
        [*(shape[:-2] if shared else nodes[:-1]), nodes[-1], nodes[-1]],
        "The adjacency has shape {}, where {} was expected: [nodes, nodes], or [graphs, nodes, nodes]. "
        "If Keras cut one graph into batches of rows, give it graph_dataset(graph) instead.",
    )
    if not shared or (len(shape) == 3 and one_graph):
        return adjacency
    if not isinstance(adjacency, tf.SparseTensor):
        return tf.broadcast_to(adjacency, [*nodes, nodes[-1]])
    rows, columns, values = (tf.tile(part, nodes[:1]) for part in flat_matrix(adjacency, shape)[:3])
    rows += tf.range(length(rows)) // length(adjacency.values) * nodes[1]
    return unflattened(rows, columns, values, [*nodes, nodes[-1]])


def flat_matrix(tensor: tf.SparseTensor, shape: list[Size], diagonal: bool = False) -> SparseMatrix:
    """The matrices of a batch joined: one below the other, or along the `diagonal` of a larger one."""
    require_indices(tensor.indices[:, -2], shape[-2], "The row indices of a sparse tensor")
    require_indices(tensor.indices[:, -1], shape[-1], "The column indices of a sparse tensor")
    *batch, rows, columns = tf.unstack(tf.cast(tensor.indices, tf.int32), len(shape), axis=1)
    num_rows, num_columns = shape[-2:]
    if batch:
        require_indices(batch[0], shape[0], "The graph indices of a sparse tensor")
        rows, num_rows = rows + batch[0] * num_rows, shape[0] * num_rows
        if diagonal:
            columns, num_columns = columns + batch[0] * num_columns, num_rows
    return SparseMatrix(rows, columns, tensor.values, tf.zeros([num_rows, num_columns, 0]))


def unflattened(rows: tf.Tensor, columns: tf.Tensor, values: tf.Tensor, shape: list[Size]) -> tf.SparseTensor:
    """The reverse of `flat_matrix`."""
    indices = tf.stack([rows // shape[-2], rows % shape[-2], columns % shape[-1]][-len(shape) :], axis=1)
    return tf.SparseTensor(tf.cast(indices, tf.int64), values, tf.cast(shape, tf.int64))


def sparse_block(
    adjacency: tf.SparseTensor, nodes: list[Size], dtype: tf.DType, preprocessed: bool = False
) -> SparseBlock:
    """The given entries in their order, then a self-loop for each node unless it is `preprocessed`."""
    matrix = flat_matrix(adjacency, [*nodes, nodes[-1]], diagonal=True)
    values, first = tf.cast(matrix.values, dtype), first_entries(matrix.rows, matrix.columns)
    if preprocessed:
        values *= tf.cast(first == tf.range(length(first)), dtype)
    else:
        values = tf.math.unsorted_segment_sum(values, first, length(first))  # repeats add up, as in SciPy
    matrix, present = matrix._replace(values=values), values != 0
    if not preprocessed:
        each = tf.range(matrix.num_rows)
        present = tf.concat([present & (matrix.rows != matrix.columns), tf.ones_like(each, tf.bool)], 0)
        matrix = matrix.with_self_loops(each, tf.ones_like(each, dtype), tf.concat)
    degrees = tf.math.unsorted_segment_sum(matrix.values, matrix.rows, matrix.num_rows)
    return SparseBlock(matrix, present, degrees)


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


def dense_block(adjacency: tf.Tensor, nodes: list[Size], dtype: tf.DType, preprocessed: bool) -> DenseBlock:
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
