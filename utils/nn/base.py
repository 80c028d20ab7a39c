"""What graph layers share besides their formulas, and a stack of such layers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from utils.nn.inputs import Hop, Shape, TakesGraphs, as_hop, static_shape
from utils.ops.adjacency import shape_of
from utils.ops.blocks import Block, DenseBlock
from utils.ops.checks import checked_size, require_shape
from utils.ops.projection import project
from utils.ops.random import next_key
from utils.ops.sparse import Features, SparseMatrix
from utils.ops.xla import differentiable, first_rows, stored

# Keras cannot reload `tf.nn.elu`, which the originals pass, so its own equal is taken.
TF_ACTIVATIONS = ("elu", "relu", "selu", "leaky_relu", "sigmoid", "softplus", "tanh")

# The package name is fixed, so that a model saved from a clone loads in an install.
serializable = keras.saving.register_keras_serializable(package="gat_dgi")


def glorot(fan_in: int, fan_out: int) -> keras.Initializer:
    """Glorot uniform with the given fans, which Keras would take from the shape of a fused weight."""
    limit = math.sqrt(6 / (fan_in + fan_out))
    return keras.initializers.RandomUniform(-limit, limit)


@tf.custom_gradient
def prelu(x: tf.Tensor, slope: tf.Tensor) -> Any:
    def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # The automatic gradient stores three more arrays. A written-out sum fuses with its terms.
        parts = tf.split(upstream * tf.minimum(x, 0), math.gcd(x.shape[-1], 8), axis=-1)
        return tf.where(x > 0, upstream, slope * upstream), tf.reduce_sum(stored(tf.add_n(parts)))

    return tf.where(x > 0, x, slope * x), gradient


@tf.custom_gradient
def elu(x: tf.Tensor) -> Any:
    # exp(x) - 1 = 2t / (1 - t), which is exact near 0 too. XLA's ELU and its gradient add two exps.
    t = tf.tanh(tf.minimum(x, 0) / 2)
    y = tf.where(x < 0, 2 * t / (1 - t), x)
    return y, lambda upstream: upstream * tf.where(y < 0, y + 1, 1)


class GraphLayer(TakesGraphs):
    """A layer of one hop. Subclasses make their weights in `add_weights` and compute in `propagate`."""

    def __init__(
        self, units: int, activation: Any, regularizer: Any, preprocessed: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.units = checked_size("units", units)
        activation = next((name for name in TF_ACTIVATIONS if activation is getattr(tf.nn, name)), activation)
        self.activation = activation if activation == "prelu" else keras.activations.get(activation)
        self.regularizer = keras.regularizers.get(regularizer)
        self.preprocessed = preprocessed
        self.seed_generator = keras.random.SeedGenerator()
        # Sums over neighbours need more than half precision, so only the projections use that.
        self.sum_dtype = tf.float64 if self.compute_dtype == "float64" else tf.float32
        self._compiled_propagate = self.program(self.propagate)

    @property
    def output_width(self) -> int:
        return self.units

    def add_weights(self, width: int, edge_width: int | None) -> None:
        raise NotImplementedError

    def propagate(self, x: Features, block: Block, key: Any, edge_features: Any) -> tf.Tensor:
        """From `x` [S, width] to [R, output_width]. `key` seeds the dropout, and is None outside training."""
        raise NotImplementedError

    def call(self, inputs: Sequence[Any], training: bool = False) -> tf.Tensor:
        hop = self.hop(*inputs)
        # Dense matrices are too large to pad, and compiling for each of their sizes would not pay.
        propagate = self.propagate if isinstance(hop.block, DenseBlock) else self._compiled_propagate
        return self.shaped(propagate(hop.x, hop.block, self.key(training), hop.edge_features), hop)

    def program(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """A method compiled by XLA, with the weights among its arguments."""

        @differentiable
        def run(values: list[tf.Tensor], *args: Any) -> Any:
            with keras.StatelessScope(zip(self.weights, values, strict=True), initialize_variables=False):
                return method(*args)

        return lambda *args: run([tf.convert_to_tensor(weight) for weight in self.weights], *args)

    def hop(self, features: Any, adjacency: Any, edge_features: Any = None) -> Hop:
        shape = shape_of(features)
        nodes = shape[:-1] if len(shape) == 3 else shape[:1]
        message = f"The features have shape {{}}, where {self.name} expects {{}}."
        require_shape(shape, [*nodes, self.width], message)
        edge_width = _edge_width(static_shape(edge_features))
        if edge_width != self.edge_width:
            raise ValueError(
                f"{self.name} was built for {self.edge_width or 0} edge features, not {edge_width or 0}."
            )
        return as_hop(features, adjacency, edge_features, self.width, self.sum_dtype, self.preprocessed)

    def key(self, training: bool) -> tf.Tensor | None:
        return next_key(self.seed_generator) if training else None

    def shaped(self, output: tf.Tensor, hop: Hop) -> tf.Tensor:
        """The result of `propagate` in the form of the inputs."""
        output = first_rows(output, math.prod(hop.receivers))
        return tf.cast(tf.reshape(output, [*hop.receivers, self.output_width]), self.compute_dtype)

    def project(self, x: Features, kernel: Any, rate: float = 0, key: Any = None) -> tf.Tensor:
        """`dropout(x) @ kernel` for a kernel [D, H, F], with a mask for each head: [S, H, F]."""
        dtype = self.sum_dtype if isinstance(x, SparseMatrix) else self.compute_dtype
        return tf.cast(project(x, tf.cast(kernel, dtype), rate, key), self.sum_dtype)

    def project_receivers(
        self, x: Features, kernel: Any, block: Block, rate: float = 0, key: Any = None
    ) -> tf.Tensor:
        """The receivers' rows of `project`, under the same masks."""
        rows = x if isinstance(x, SparseMatrix) else x[: block.num_receivers]
        return self.project(rows, kernel, rate, key)[: block.num_receivers]

    def activate(self, x: tf.Tensor) -> tf.Tensor:
        if self.activation == "prelu":
            return prelu(x, self.read(self.slope))
        return elu(x) if self.activation is keras.activations.elu else self.activation(x)

    def read(self, weight: keras.Variable) -> tf.Tensor:
        return tf.cast(weight, self.sum_dtype)

    def build(self, input_shape: Sequence[Shape]) -> None:
        features, _, edge_features = (*input_shape, ())[:3]
        if len(features) not in (2, 3) or not features[-1]:
            raise ValueError(
                f"The features have shape {features}, where [nodes, width] or [graphs, nodes, width] with a "
                "known width was expected."
            )
        self.width, self.edge_width = features[-1], _edge_width(edge_features)
        self.add_weights(self.width, self.edge_width)
        if self.activation == "prelu":
            self.slope = self.new_weight("slope", [], keras.initializers.Constant(0.25))
        elif isinstance(self.activation, keras.Layer) and not self.activation.built:
            self.activation.build((None, self.output_width))

    def new_weight(self, name: str, shape: Sequence[int], initializer: Any = "zeros") -> keras.Variable:
        return self.add_weight(shape, initializer, regularizer=self.regularizer, autocast=False, name=name)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:-1], self.output_width)

    def compute_output_spec(self, inputs: Sequence[Any], **_: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape([inputs[0].shape]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        prelu = self.activation == "prelu"
        return super().get_config() | {
            "units": self.units,
            "activation": "prelu" if prelu else keras.activations.serialize(self.activation),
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


def _edge_width(shape: Shape) -> int | None:
    if shape and (len(shape) < 2 or not shape[-1]):
        raise ValueError(f"The edge features have shape {shape}, where [edges, width] was expected.")
    return shape[-1] if shape else None
