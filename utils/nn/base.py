"""What every graph layer and model does with its inputs before its own formula begins."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from utils.ops import adjacency as forms
from utils.ops.blocks import Block, DenseBlock, SparseBlock
from utils.ops.checks import require
from utils.ops.random import dropout, next_key
from utils.ops.sparse import SparseMatrix, matmul
from utils.ops.xla import compiled, first_rows, length, pad_rows, padded_tensor_size

Features = tf.Tensor | SparseMatrix
Shape = tuple[int | None, ...]

# The package name is fixed, so that a model saved from a clone loads in an install.
serializable = keras.saving.register_keras_serializable(package="gat_dgi")


class TakesGraphs(keras.layers.Layer):
    """Lets a layer or model be called on `[features, adjacency, ...]` with SciPy matrices and blocks."""

    def __call__(self, inputs: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        if type(inputs) not in (list, tuple) or len(inputs) not in (2, 3):
            raise TypeError(f"{self.name} takes a list, [features, adjacency], not {_described(inputs)}.")
        inputs = [forms.as_tensor(value) for value in inputs]
        for name, value in zip(("features", "adjacency"), inputs, strict=False):
            if not all(map(keras.ops.is_tensor, tf.nest.flatten(value))) and not _is_symbolic(value):
                raise TypeError(
                    f"The {name} must be a tensor, an array or a SciPy matrix: {_described(value)}."
                )
        kwargs = tf.nest.map_structure(forms.as_tensor, kwargs)
        if not self.built:
            self.build([static_shape(value) for value in inputs])
        return super().__call__(inputs, *args, **kwargs)


class GraphLayer(TakesGraphs):
    """A layer of one hop. Subclasses make their weights in `add_weights` and compute in `propagate`."""

    def __init__(
        self, units: int, activation: Any, regularizer: Any, preprocessed: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.units = checked_size("units", units)
        self.activation = activation if activation == "prelu" else keras.activations.get(activation)
        self.regularizer = keras.regularizers.get(regularizer)
        self.preprocessed = preprocessed
        self.seed_generator = keras.random.SeedGenerator()
        # Sums over neighbours need more than half precision, so only the projections use that.
        self.sum_dtype = tf.float64 if self.compute_dtype == "float64" else tf.float32
        self._compiled_propagate = compiled(self.propagate)

    @property
    def output_width(self) -> int:
        return self.units

    @property
    def hops(self) -> list["GraphLayer"]:
        return [self]

    def add_weights(self, width: int, edge_width: int | None) -> None:
        raise NotImplementedError

    def propagate(self, x: Features, block: Block, key: Any, edge_features: Any) -> tuple[tf.Tensor, ...]:
        """From `x` [S, width] to the output [R, output_width], and any further results for each edge."""
        raise NotImplementedError

    def build(self, input_shape: Sequence[Shape]) -> None:
        features, _, *edges = input_shape
        if len(features) not in (2, 3) or features[-1] is None:
            raise ValueError(
                f"The features have shape {features}, where [nodes, width] or [graphs, nodes, width] with a "
                "known width was expected."
            )
        self.width, self.edge_width = features[-1], edges[0][-1] if edges else None
        self.add_weights(self.width, self.edge_width)
        if self.activation == "prelu":
            self.slope = self.new_weight("slope", [], keras.initializers.Constant(0.25))

    def new_weight(self, name: str, shape: Sequence[int], initializer: Any = "zeros") -> keras.Variable:
        return self.add_weight(shape, initializer, regularizer=self.regularizer, autocast=False, name=name)

    def new_kernel(self, name: str, shape: Sequence[int], fan_in: int, fan_out: int) -> keras.Variable:
        """Glorot uniform with the given fans, which for fused heads are those of one head."""
        limit = math.sqrt(6 / (fan_in + fan_out))
        return self.new_weight(name, shape, keras.initializers.RandomUniform(-limit, limit))

    def call(self, inputs: Sequence[Any], training: bool = False) -> tf.Tensor:
        return self.run(inputs, training)[0]

    def run(self, inputs: Sequence[Any], training: bool, method: Callable[..., Any] | None = None) -> Any:
        """Bring the inputs into one form, and return the output, the block and the results for each edge."""
        features, adjacency, edge_features = (*inputs, None)[:3]
        *nodes, width = forms.shape_of(features)
        require(width == self.width, f"{self.name} was built for {self.width} features, not {{}}.", width)
        x = self._flat_features(features, nodes)
        block = self._block(adjacency, nodes)
        edge_features = self._checked_edge_features(edge_features, adjacency)
        num_receivers, key = block.num_receivers, next_key(self.seed_generator) if training else None

        if isinstance(adjacency, tf.SparseTensor):
            # A traced function with a fixed node count has no other sizes to share a program with.
            size = num_receivers
            if tf.executing_eagerly() or not isinstance(size, int):
                size = padded_tensor_size(size)
            block = forms.padded_block(block, size)
            x = forms.padded_matrix(x, size, self.width) if isinstance(x, SparseMatrix) else pad_rows(x, size)
        if edge_features is not None and isinstance(block, SparseBlock):
            edge_features = pad_rows(edge_features, length(block.present))
        # Dense matrices are too large to pad, and compiling for each of their sizes would not pay.
        propagate = self.propagate if isinstance(block, DenseBlock) else self._compiled_propagate
        output, *on_edges = (method or propagate)(x, block, key, edge_features)

        shape = [*nodes, self.output_width] if len(nodes) == 2 else [num_receivers, self.output_width]
        return (
            tf.cast(tf.reshape(first_rows(output, num_receivers), shape), self.compute_dtype),
            block,
            *on_edges,
        )

    def project(self, x: Features, kernel: Any, rate: float = 0, key: Any = None) -> tf.Tensor:
        """`dropout(x) @ kernel` for a kernel [D, H, F], with a mask for each head: [S, H, F]."""
        width, heads, units = kernel.shape
        masks = heads if rate and key is not None else 1
        if isinstance(x, SparseMatrix):
            values = tf.broadcast_to(x.values[:, tf.newaxis], [length(x.values), masks])
            return matmul(x, dropout(values, rate, key), tf.cast(kernel, self.sum_dtype))
        x, kernel = self.copies(x, masks, rate, key), tf.cast(kernel, self.compute_dtype)
        if masks == 1:
            z = tf.reshape(x[0] @ tf.reshape(kernel, [width, heads * units]), [length(x, 1), heads, units])
        else:
            z = tf.einsum("hsd,dhf->shf", x, kernel)
        return tf.cast(z, self.sum_dtype)

    def project_receivers(
        self, x: Features, kernel: Any, block: Block, rate: float = 0, key: Any = None
    ) -> tf.Tensor:
        """The receivers' rows of `project`, under the same masks."""
        rows = x if isinstance(x, SparseMatrix) else x[: block.num_receivers]
        return self.project(rows, kernel, rate, key)[: block.num_receivers]

    def copies(self, x: tf.Tensor, count: int, rate: float, key: Any) -> tf.Tensor:
        """`count` copies of `x` [S, D], each with its own dropout: [count, S, D]."""
        x = tf.cast(x, self.compute_dtype)
        return dropout(tf.broadcast_to(x, [count, length(x), x.shape[1]]), rate, key)

    def activate(self, x: tf.Tensor) -> tf.Tensor:
        if self.activation == "prelu":
            return tf.where(x > 0, x, tf.cast(self.slope, x.dtype) * x)
        return self.activation(x)

    def _flat_features(self, features: Any, nodes: list[Any]) -> Features:
        if isinstance(features, SparseMatrix):
            return features._replace(values=tf.cast(features.values, self.sum_dtype))
        if not (features.dtype.is_floating or features.dtype.is_integer or features.dtype.is_bool):
            raise TypeError(f"The features must be real numbers, not {features.dtype.name}.")
        if isinstance(features, tf.SparseTensor):
            return forms.flat_matrix(features, self.sum_dtype, [*nodes, self.width], diagonal=False)
        return tf.reshape(tf.cast(features, self.sum_dtype), [math.prod(nodes), self.width])

    def _block(self, adjacency: Any, nodes: list[Any]) -> Block:
        if isinstance(adjacency, Block):
            senders, rows = length(adjacency.degrees), math.prod(nodes)
            require(senders == rows, "The graph has {} nodes, but the features have {} rows.", senders, rows)
            return tf.nest.map_structure(self._in_sum_dtype, adjacency)
        forms.require_adjacency_of(nodes, adjacency)
        if isinstance(adjacency, tf.SparseTensor):
            return forms.sparse_block(adjacency, self.sum_dtype, self.preprocessed, [*nodes, nodes[-1]])
        return forms.dense_block(adjacency, self.sum_dtype, self.preprocessed)

    def _in_sum_dtype(self, tensor: tf.Tensor) -> tf.Tensor:
        return tf.cast(tensor, self.sum_dtype) if tensor.dtype.is_floating else tensor

    def _checked_edge_features(self, features: Any, adjacency: Any) -> tf.Tensor | None:
        width = None if features is None else features.shape[-1]
        if width != self.edge_width:
            raise ValueError(
                f"{self.name} was built for {self.edge_width or 0} edge features, not {width or 0}."
            )
        if features is None:
            return None
        if isinstance(adjacency, SparseBlock):
            edges = [length(adjacency.present) - adjacency.num_receivers - 1]
        else:
            edges = (
                [length(adjacency.values)]
                if isinstance(adjacency, tf.SparseTensor)
                else forms.shape_of(adjacency)
            )
        shape, expected = forms.shape_of(features), [*edges, width]
        require(
            len(shape) == len(expected) and tf.reduce_all(tf.equal(shape, expected)),
            "The edge features have shape {}, where {} was expected: a row for each entry of the adjacency.",
            shape,
            expected,
        )
        return tf.cast(features[tf.newaxis] if len(edges) == 2 else features, self.sum_dtype)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:-1], self.output_width)

    def compute_output_spec(self, inputs: Sequence[Any], **_: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape([inputs[0].shape]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "units": self.units,
            "activation": "prelu"
            if self.activation == "prelu"
            else keras.activations.serialize(self.activation),
            "regularizer": keras.regularizers.serialize(self.regularizer),
            "preprocessed": self.preprocessed,
        }


class GraphStack(TakesGraphs, keras.Model):
    """Layers of one hop each, in sequence. Its adjacency may also be a tuple with a block for each layer."""

    def __init__(self, hops: Sequence[keras.layers.Layer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False
        self.hops = list(hops)

    def build(self, input_shape: Sequence[Shape]) -> None:
        features, *others = input_shape
        for hop in self.hops:
            hop.build([features, *others])
            features = hop.compute_output_shape([features, *others])

    def call(self, inputs: Sequence[Any], training: bool = False) -> tf.Tensor:
        x, adjacency, *others = inputs
        blocks = adjacency if type(adjacency) is tuple else [adjacency] * len(self.hops)
        for hop, block in zip(self.hops, blocks, strict=True):
            x = hop([x, block, *others], training=training)
        return x

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return self.hops[-1].compute_output_shape(input_shape)

    def compute_output_spec(self, inputs: Sequence[Any], **_: Any) -> Any:
        return self.hops[-1].compute_output_spec(inputs)


def static_shape(value: Any) -> Shape:
    if value is None:
        return ()
    if isinstance(value, SparseMatrix):
        return tuple(value.frame.shape[:2])
    return (None, None) if isinstance(value, tuple) else tuple(value.shape)


def checked_size(name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or value < 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def checked_rate(name: str, value: float) -> float:
    if not 0 <= value < 1:
        raise ValueError(f"{name} is the share of values dropped, from 0 to below 1, not {value!r}.")
    return float(value)


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, keras.KerasTensor)


def _described(value: Any) -> str:
    return f"a {type(value).__name__}" + (f" of {len(value)}" if isinstance(value, list | tuple) else "")
