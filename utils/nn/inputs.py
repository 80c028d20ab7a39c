"""From what users pass to a graph layer to the one form that the formulas are written for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from utils.ops import adjacency as forms
from utils.ops.blocks import Block, SparseBlock
from utils.ops.checks import require, require_real, require_shape
from utils.ops.sparse import Features, ProjectedRows, SparseMatrix
from utils.ops.xla import length, pad_rows, padded_tensor_size

Shape = tuple[int | None, ...]


class TakesGraphs(keras.layers.Layer):
    """Lets a layer or model be called on `[features, adjacency, ...]` with SciPy matrices and blocks."""

    def __call__(self, inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        inputs = as_tensors(inputs, self.name)
        if not self.built:
            self.build([static_shape(value) for value in inputs])
        return super().__call__(inputs, *args, **tf.nest.map_structure(forms.as_tensor, kwargs))


class Hop(NamedTuple):
    """A layer's inputs, with the graphs of a batch joined into one."""

    x: Features  # [S, width]
    block: Block
    edge_features: tf.Tensor | None  # [edges, width]
    receivers: list[Any]  # the leading sizes of the output, [R] or [B, N], without the padding added here


def as_tensors(inputs: Sequence[Any], taker: str) -> list[Any]:
    if type(inputs) not in (list, tuple) or len(inputs) not in (2, 3):
        raise TypeError(f"{taker} takes a list, [features, adjacency], not {_described(inputs)}.")
    inputs = [forms.as_tensor(value) for value in inputs]
    for name, value in zip(("features", "adjacency"), inputs, strict=False):
        if not (isinstance(value, keras.KerasTensor) or all(map(tf.is_tensor, tf.nest.flatten(value)))):
            raise TypeError(
                f"The {name} must be a tensor, an array or a SciPy matrix, not {_described(value)}."
            )
    return inputs


def static_shape(value: Any) -> Shape:
    if value is None:
        return ()
    if isinstance(value, SparseMatrix | ProjectedRows):
        return tuple(value.shape_holder.shape[:2])
    return (None, None) if isinstance(value, tuple) else tuple(value.shape)


def as_hop(
    features: Any, adjacency: Any, edge_features: Any, width: int, dtype: tf.DType, preprocessed: bool
) -> Hop:
    nodes = forms.shape_of(features)[:-1]
    x = _flat_features(features, nodes, width, dtype)
    if isinstance(adjacency, Block):
        block = _given_block(adjacency, nodes, dtype, preprocessed)
    else:
        adjacency = forms.for_each_graph(adjacency, nodes)
        make = forms.sparse_block if isinstance(adjacency, tf.SparseTensor) else forms.dense_block
        block = make(adjacency, nodes, dtype, preprocessed)
    receivers = nodes if len(nodes) == 2 else [block.num_receivers]

    if isinstance(adjacency, tf.SparseTensor):
        x, block = _padded(x, block, width)
    if edge_features is not None:
        edge_features = _on_edges(tf.cast(edge_features, dtype), adjacency, block)
    return Hop(x, block, edge_features, receivers)


def _flat_features(features: Any, nodes: list[Any], width: int, dtype: tf.DType) -> Features:
    if isinstance(features, SparseMatrix | ProjectedRows):
        return features._replace(values=tf.cast(features.values, dtype))
    require_real(features, "features")
    if isinstance(features, tf.SparseTensor):
        return forms.flat_matrix(features, dtype, [*nodes, width], diagonal=False)
    return tf.reshape(tf.cast(features, dtype), [math.prod(nodes), width])


def _given_block(block: Block, nodes: list[Any], dtype: tf.DType, preprocessed: bool) -> Block:
    if preprocessed:
        raise TypeError("A prepared graph has self-loops added, so it needs a layer with preprocessed=False.")
    senders, rows = length(block.degrees), math.prod(nodes)
    require(senders == rows, "The graph has {} nodes, but the features have {} rows.", senders, rows)
    return tf.nest.map_structure(lambda part: tf.cast(part, dtype) if part.dtype.is_floating else part, block)


def _padded(x: Features, block: Any, width: int) -> tuple[Features, SparseBlock]:
    """Graphs of many sizes as a few, so that they share compiled programs."""
    size = block.num_receivers
    # A traced function with a fixed node count has no other counts to share a program with.
    if tf.executing_eagerly() or not isinstance(size, int) or size == 0:
        size = padded_tensor_size(size)
    matrix = _padded_matrix(block.matrix, size, size)
    block = SparseBlock(matrix, pad_rows(block.present, length(matrix.rows)), pad_rows(block.degrees, size))
    return _padded_matrix(x, size, width) if isinstance(x, SparseMatrix) else pad_rows(x, size), block


def _padded_matrix(matrix: SparseMatrix, num_rows: Any, num_columns: Any) -> SparseMatrix:
    size = padded_tensor_size(length(matrix.rows))
    rows, columns, values = (pad_rows(part, size) for part in matrix[:3])
    return SparseMatrix(rows, columns, values, tf.zeros([num_rows, num_columns, 0]))


def _on_edges(features: tf.Tensor, adjacency: Any, block: Block) -> tf.Tensor:
    if isinstance(adjacency, SparseBlock):
        entries = [length(adjacency.present) - adjacency.num_receivers - length(adjacency.matrix.padding)]
    elif isinstance(adjacency, tf.SparseTensor):
        entries = [length(adjacency.values)]
    else:
        entries = forms.shape_of(adjacency)
    require_shape(
        forms.shape_of(features),
        [*entries, features.shape[-1]],
        "The edge features have shape {}, where {} was expected: a row for each entry of the adjacency.",
    )
    if isinstance(block, SparseBlock):
        return pad_rows(features, length(block.present))
    return features if len(entries) == 3 else features[tf.newaxis]


def _described(value: Any) -> str:
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, list | tuple) else "")
