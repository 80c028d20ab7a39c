"""From what users pass to a graph layer to the one form that the formulas are written for."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import keras
import tensorflow as tf

from utils.ops import adjacency as forms
from utils.ops.adjacency import Adjacency, Input, Tensor
from utils.ops.blocks import Block, SparseBlock
from utils.ops.checks import require_real, require_shape
from utils.ops.sparse import Features, ProjectedRows, SparseMatrix
from utils.ops.xla import Size, length, pad_rows, padded_tensor_size

Shape: TypeAlias = tuple[int | None, ...]
Mask: TypeAlias = list[tf.Tensor | None] | tf.Tensor | None  # Keras gives one for each of the inputs
# The features, the adjacency, and perhaps a third, each as a tensor or as a record of tensors.
Inputs: TypeAlias = Sequence[Tensor]


class TakesGraphs(keras.layers.Layer):
    """Lets a layer or model be called on `[features, adjacency, ...]` with SciPy matrices and blocks."""

    def __call__(self, inputs: Sequence[Input], *args: Any, **kwargs: Any) -> Any:
        tensors = as_tensors(inputs, self.name)
        if not self.built:
            self.build([static_shape(value) for value in tensors])
        if isinstance(tensors[0], keras.KerasTensor):
            tensors[1] = _as_constant(tensors[1])
        return super().__call__(tensors, *args, **tf.nest.map_structure(forms.as_tensor, kwargs))

    def compute_mask(self, inputs: Inputs, previous_mask: Mask) -> tf.Tensor | None:
        return node_mask(previous_mask)


class Hop(NamedTuple):
    """A layer's inputs, with the graphs of a batch joined into one."""

    x: Features  # [S, width]
    block: Block
    edge_features: tf.Tensor | None  # [edges, width]
    receivers: list[Size]  # the leading sizes of the output, [R] or [B, N], without the padding added here


def node_mask(mask: Mask) -> tf.Tensor | None:
    return tf.nest.flatten(mask)[0]


def as_tensors(inputs: Sequence[Input], taker: str) -> list[Tensor]:
    if type(inputs) not in (list, tuple) or len(inputs) not in (2, 3):
        raise TypeError(f"{taker} takes a list, [features, adjacency], not {_described(inputs)}.")
    tensors = [tf.SparseTensor(**x) if type(x) is dict else forms.as_tensor(x) for x in inputs]
    for name, value in zip(("features", "adjacency"), tensors, strict=False):
        if not (isinstance(value, keras.KerasTensor) or all(map(tf.is_tensor, tf.nest.flatten(value)))):
            raise TypeError(f"The {name} must be a tensor, array or SciPy matrix, not {_described(value)}.")
    return tensors


def _as_constant(adjacency: Adjacency) -> Adjacency | dict[str, tf.Tensor]:
    """A functional model's fixed graph, in parts that `as_tensors` joins. Keras would save it dense."""
    if isinstance(adjacency, forms.PreparedGraph):
        adjacency = adjacency.as_given()
    if not isinstance(adjacency, tf.SparseTensor):
        return adjacency
    return {part: getattr(adjacency, part) for part in ("indices", "values", "dense_shape")}


def static_shape(value: Adjacency | Features | None) -> Shape:
    if isinstance(value, SparseMatrix | ProjectedRows):
        return tuple(value.shape_holder.shape[:2])
    return (None, None) if isinstance(value, tuple) else () if value is None else tuple(value.shape)


def as_hop(inputs: Inputs, mask: tf.Tensor | None, width: int, dtype: tf.DType, preprocessed: bool) -> Hop:
    features, adjacency, edge_features = (*inputs, None)[:3]
    if preprocessed and isinstance(adjacency, Block):
        raise TypeError("A prepared graph has self-loops added, so it needs a layer with preprocessed=False.")
    nodes = forms.shape_of(features)[:-1]
    x, adjacency = _flat_features(features, [*nodes, width], dtype), forms.for_each_graph(adjacency, nodes)
    if isinstance(adjacency, Block):
        block = tf.nest.map_structure(lambda t: tf.cast(t, dtype) if t.dtype.is_floating else t, adjacency)
    else:
        make = forms.sparse_block if isinstance(adjacency, tf.SparseTensor) else forms.dense_block
        block = make(adjacency, nodes, dtype, preprocessed)
    receivers = nodes if len(nodes) == 2 else [block.num_receivers]

    if mask is not None:  # no other node hears a masked one
        block = block.only((block.at_senders(tf.reshape(tf.cast(mask, dtype), [-1])) > 0) | block.is_loop())
    if isinstance(adjacency, tf.SparseTensor):
        x, block = _padded(x, block, width)
    if edge_features is not None:
        edge_features = _on_edges(tf.cast(edge_features, dtype), adjacency, block)
    return Hop(x, block, edge_features, receivers)


def _flat_features(features: Tensor | Features, shape: list[Size], dtype: tf.DType) -> Features:
    if not isinstance(features, SparseMatrix | ProjectedRows):
        require_real(features, "features")
        if not isinstance(features, tf.SparseTensor):
            return tf.reshape(tf.cast(features, dtype), [math.prod(shape[:-1]), shape[-1]])
        features = forms.flat_matrix(features, shape)
    return features._replace(values=tf.cast(features.values, dtype))


def _padded(x: Features, block: SparseBlock, width: int) -> tuple[Features, SparseBlock]:
    """Graphs of many sizes as a few, so that they share compiled programs."""
    size = block.num_receivers
    # A traced function with a fixed node count has no other counts to share a program with.
    if tf.executing_eagerly() or not isinstance(size, int) or size == 0:
        size = padded_tensor_size(size)

    def padded(matrix: SparseMatrix, num_columns: Size) -> SparseMatrix:
        entries = padded_tensor_size(length(matrix.rows))
        rows, columns, values = (pad_rows(part, entries) for part in matrix[:3])
        return SparseMatrix(rows, columns, values, tf.zeros([size, num_columns, 0]))

    matrix = padded(block.matrix, size)
    block = SparseBlock(matrix, pad_rows(block.present, length(matrix.rows)), pad_rows(block.degrees, size))
    return padded(x, width) if isinstance(x, SparseMatrix) else pad_rows(x, size), block


def _on_edges(features: tf.Tensor, adjacency: Adjacency, block: Block) -> tf.Tensor:
    if isinstance(adjacency, SparseBlock):
        entries = [forms.given_entries(adjacency)]
    else:
        entries = forms.shape_of(adjacency.values if isinstance(adjacency, tf.SparseTensor) else adjacency)
    message = "The edge features have shape {}, where {} was expected: a row for each entry of the adjacency."
    require_shape(forms.shape_of(features), [*entries, features.shape[-1]], message)
    if isinstance(block, SparseBlock):
        return pad_rows(features, length(block.present))
    return features if len(entries) == 3 else features[tf.newaxis]


def _described(value: object) -> str:
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, list | tuple) else "")
