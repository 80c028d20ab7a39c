"""What graph layers share besides their formulas, and a stack of such layers."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from utils.nn.inputs import Hop, Shape, TakesGraphs, as_hop, static_shape
from utils.ops.activations import elu, prelu
from utils.ops.adjacency import shape_of
from utils.ops.blocks import Block, DenseBlock
from utils.ops.checks import checked_size, require_shape
from utils.ops.projection import Projection
from utils.ops.random import NO_DROPOUT, Dropout, next_key
from utils.ops.sparse import Features
from utils.ops.xla import differentiable, first_rows

Activation: TypeAlias = str | Callable[[tf.Tensor], tf.Tensor] | None
Regularizer: TypeAlias = str | keras.Regularizer | None

# Keras cannot reload `tf.nn.elu`, which the originals pass, so its own equal is taken.
TF_ACTIVATIONS = ("elu", "relu", "selu", "leaky_relu", "sigmoid", "softplus", "tanh")

# The package name is fixed, so that a model saved from a clone loads in an install.
serializable = keras.saving.register_keras_serializable(package="gat_dgi")


def glorot(fan_in: int, fan_out: int) -> keras.Initializer:
    """Glorot uniform with the given fans, which Keras would take from the shape of a fused weight."""
    limit = math.sqrt(6 / (fan_in + fan_out))
    return keras.initializers.RandomUniform(-limit, limit)


class Program:
    """A layer's formula, compiled. The weights are among its arguments, so equal layers can share it."""

    layer: keras.Layer  # the latest caller

    def __init__(self, formula: Callable[..., Any], *_settings: object) -> None:
        @differentiable
        def run(values: list[tf.Tensor], *args: Any) -> Any:
            with keras.StatelessScope(
                zip(self.layer.weights, values, strict=True), initialize_variables=False
            ):
                return formula(self.layer, *args)

        self.run = run

    def __call__(self, layer: keras.Layer, *args: Any) -> Any:
        self.layer = layer
        return self.run([tf.convert_to_tensor(weight) for weight in layer.weights], *args)


# TensorFlow never frees a compiled program, so a search over many models must not make one for each.
_shared_program = functools.cache(Program)


class GraphLayer(TakesGraphs):
    """A layer of one hop. Subclasses make their weights in `add_weights` and compute in `propagate`."""

    settings: tuple[str, ...] = ()  # the further arguments that choose what `propagate` computes
    rates: tuple[str, ...] = ()  # the argument that sets the rate of each of its dropouts

    def __init__(
        self, units: int, activation: Activation, regularizer: Regularizer, preprocessed: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.units = checked_size("units", units)
        activation = next((name for name in TF_ACTIVATIONS if activation is getattr(tf.nn, name)), activation)
        self.activation: Any = activation if activation == "prelu" else keras.activations.get(activation)
        self.regularizer = keras.regularizers.get(regularizer)
        self.preprocessed = preprocessed
        self.seed_generator = keras.random.SeedGenerator()
        # Sums over neighbours need more than half precision, so only the projections use that.
        self.sum_dtype = tf.float64 if self.compute_dtype == "float64" else tf.float32
        self._own_program = functools.cache(Program)

    @property
    def output_width(self) -> int:
        return self.units

    def add_weights(self, width: int, edge_width: int | None) -> None:
        raise NotImplementedError

    def propagate(
        self, x: Features, block: Block, edge_features: tf.Tensor | None, *drops: Dropout
    ) -> tf.Tensor:
        """From `x` [S, width] to [R, output_width]."""
        raise NotImplementedError

    def call(self, inputs: Sequence[Any], training: bool = False) -> tf.Tensor:
        hop = self.hop(*inputs)
        return self.shaped(self.run(type(self).propagate, hop, training), hop)

    def run(self, formula: Callable[..., Any], hop: Hop, training: bool) -> Any:
        """Apply a method that has the arguments of `propagate`."""
        key = next_key(self.seed_generator) if training else None
        drops = [Dropout.of(getattr(self, rate), key, stream) for stream, rate in enumerate(self.rates)]
        # Dense matrices are too large to pad, and compiling for each of their sizes would not pay.
        program = formula if isinstance(hop.block, DenseBlock) else self._program(formula)
        return program(self, hop.x, hop.block, hop.edge_features, *drops)

    def _program(self, formula: Callable[..., Any]) -> Program:
        # A user's subclass or activation may depend on anything.
        built_in = keras.saving.get_registered_name(type(self)).startswith("gat_dgi>")
        name = getattr(self.activation, "__name__", "")
        if not built_in or self.activation not in ("prelu", getattr(keras.activations, name, None)):
            return self._own_program(formula)
        settings = [
            getattr(self, name) for name in ("activation", "compute_dtype", "preprocessed", *self.settings)
        ]
        return _shared_program(
            formula, id(type(self)), *settings, *(tuple(weight.shape) for weight in self.weights)
        )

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

    def shaped(self, output: tf.Tensor, hop: Hop) -> tf.Tensor:
        """The result of `propagate` in the form of the inputs."""
        output = first_rows(output, math.prod(hop.receivers))
        return tf.cast(tf.reshape(output, [*hop.receivers, self.output_width]), self.compute_dtype)

    def project(
        self, x: Features, kernel: keras.Variable, block: Block, drop: Dropout = NO_DROPOUT
    ) -> Projection:
        """`drop(x) @ kernel`, for a kernel [D, H, F], or [D, F] as one head."""
        by_head = tf.reshape(kernel, [kernel.shape[0], -1, kernel.shape[-1]])
        return Projection(x, by_head, block, drop, self.compute_dtype)

    def activate(self, x: tf.Tensor) -> tf.Tensor:
        if self.activation == "prelu":
            return prelu(x, tf.convert_to_tensor(self.slope))
        return elu(x) if self.activation is keras.activations.elu else self.activation(x)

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

    def new_weight(
        self, name: str, shape: Sequence[int], initializer: str | keras.Initializer = "zeros"
    ) -> keras.Variable:
        return self.add_weight(
            shape, initializer, self.sum_dtype.name, regularizer=self.regularizer, autocast=False, name=name
        )

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:-1], self.output_width)

    def compute_output_spec(self, inputs: Sequence[Any], **_: Any) -> Any:
        return keras.KerasTensor(self.compute_output_shape([inputs[0].shape]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "activation": "prelu"
            if self.activation == "prelu"
            else keras.activations.serialize(self.activation),
            "regularizer": keras.regularizers.serialize(self.regularizer),
            **{name: getattr(self, name) for name in ("units", "preprocessed", *self.settings)},
            **{name: float(getattr(self, name)) for name in self.rates},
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
