"""What graph layers and models share besides their formulas."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from utils.nn.inputs import Hop, Inputs, Mask, Shape, TakesGraphs, as_hop, node_mask, static_shape
from utils.ops.activations import elu, prelu
from utils.ops.adjacency import shape_of
from utils.ops.blocks import Block, DenseBlock
from utils.ops.checks import checked_size, require_shape
from utils.ops.projection import Projection
from utils.ops.random import NO_DROPOUT, Dropout, next_key
from utils.ops.sparse import Features
from utils.ops.xla import Program, first_rows, shared_program

Activation: TypeAlias = str | Callable[[tf.Tensor], tf.Tensor] | None
Initializer: TypeAlias = str | keras.Initializer
Regularizer: TypeAlias = str | keras.Regularizer | None

# Keras cannot reload `tf.nn.elu`, which the originals pass, so its own equal is taken.
TF_ACTIVATIONS = ("elu", "relu", "selu", "leaky_relu", "sigmoid", "softplus", "tanh")

# The package name is fixed, so that a model saved from a clone loads in an install.
serializable = keras.saving.register_keras_serializable(package="gat_dgi")


def glorot(fan_in: int, fan_out: int) -> keras.Initializer:
    """Glorot uniform with the given fans, which Keras would take from the shape of a fused weight."""
    limit = math.sqrt(6 / (fan_in + fan_out))
    return keras.initializers.RandomUniform(-limit, limit)


class GraphLayer(TakesGraphs):
    """A layer of one hop. Subclasses make their weights in `add_weights` and compute in `propagate`."""

    settings: tuple[str, ...] = ()  # the arguments that choose what `propagate` computes
    rates: tuple[str, ...] = ()  # the argument that sets the rate of each of its dropouts

    def __init__(
        self, units: int, activation: Activation, regularizer: Regularizer, preprocessed: bool, **kwargs: Any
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
        self._own_program = functools.cache(Program)

    @property
    def output_width(self) -> int:
        return self.units

    def add_weights(self, width: int, edge_width: int) -> None:
        raise NotImplementedError

    def propagate(self, x: Features, block: Block, edges: tf.Tensor | None, *drops: Dropout) -> tf.Tensor:
        """From `x` [S, width], and the features of the `edges`, to [R, output_width]."""
        raise NotImplementedError

    def call(self, inputs: Inputs, training: bool = False, mask: Mask = None) -> tf.Tensor:
        hop = self.hop(inputs, mask)
        return self.shaped(self.run(type(self).propagate, hop, training), hop)

    def hop(self, inputs: Inputs, mask: Mask) -> Hop:
        shape, edge_width = shape_of(inputs[0]), _edge_width(*map(static_shape, inputs[2:]))
        message = f"The features have shape {{}}, where {self.name} expects {{}}."
        require_shape(shape, [*shape[: 2 if len(shape) == 3 else 1], self.width], message)
        if edge_width != self.edge_width:
            raise ValueError(f"{self.name} was built for {self.edge_width} edge features, not {edge_width}.")
        return as_hop(inputs, node_mask(mask), self.width, self.sum_dtype, self.preprocessed)

    def run(self, formula: Callable, hop: Hop, training: bool) -> tf.Tensor | list[tf.Tensor]:
        """Apply a method that has the arguments of `propagate`."""
        key = next_key(self.seed_generator) if training else None
        drops = [Dropout.of(getattr(self, rate), key, stream) for stream, rate in enumerate(self.rates)]
        # Dense matrices are too large to pad, and compiling for each of their sizes would not pay.
        program = formula if isinstance(hop.block, DenseBlock) else self._program(formula)
        return program(self, hop.x, hop.block, hop.edge_features, *drops)

    def _program(self, formula: Callable) -> Program:
        ours = keras.saving.get_registered_name(type(self)).startswith("gat_dgi>")
        if not ours or self.activation not in ("prelu", *vars(keras.activations).values()):
            return self._own_program(formula)  # a user's subclass or activation may depend on anything
        settings = [getattr(self, name) for name in ("activation", "compute_dtype", *self.settings)]
        return shared_program(
            formula, type(self).__name__, *settings, *(tuple(w.shape) for w in self.weights)
        )

    def shaped(self, output: tf.Tensor, hop: Hop) -> tf.Tensor:
        """The result of `propagate` in the form of the inputs."""
        output = first_rows(output, math.prod(hop.receivers))
        return tf.cast(tf.reshape(output, [*hop.receivers, self.output_width]), self.compute_dtype)

    def project(self, x: Features, kernel: tf.Tensor, block: Block, drop: Dropout = NO_DROPOUT) -> Projection:
        """`drop(x) @ kernel`, for a kernel [D, H, F], or [D, F] as one head."""
        by_head = tf.reshape(kernel, [kernel.shape[0], -1, kernel.shape[-1]])
        return Projection(x, by_head, block, drop, self.compute_dtype)

    def activate(self, x: tf.Tensor) -> tf.Tensor:
        if isinstance(self.activation, str):  # only "prelu" stays a name
            return prelu(x, tf.convert_to_tensor(self.slope))
        return elu(x) if self.activation is keras.activations.elu else self.activation(x)

    def build(self, input_shape: Sequence[Shape]) -> None:
        shape = input_shape[0]
        if len(shape) not in (2, 3) or not shape[-1]:
            expected = "[nodes, width] or [graphs, nodes, width] with a known width"
            raise ValueError(f"The features have shape {shape}, where {expected} was expected.")
        self.width, self.edge_width = shape[-1], _edge_width(*input_shape[2:])
        self.add_weights(self.width, self.edge_width)
        if self.activation == "prelu":
            self.slope = self.new_weight("slope", [], keras.initializers.Constant(0.25))
        elif isinstance(self.activation, keras.Layer) and not self.activation.built:
            self.activation.build((None, self.output_width))

    def new_weight(self, name: str, shape: list[int], start: Initializer = "zeros") -> keras.Variable:
        options = {"regularizer": self.regularizer, "autocast": False, "name": name}
        return self.add_weight(shape, start, self.sum_dtype.name, **options)

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:-1], self.output_width)

    def compute_output_spec(self, inputs: Inputs, **_: object) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape([inputs[0].shape]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        named = self.activation == "prelu"
        return super().get_config() | {
            "activation": self.activation if named else keras.activations.serialize(self.activation),
            "regularizer": keras.regularizers.serialize(self.regularizer),
            **{name: getattr(self, name) for name in self.settings},
            **{name: float(getattr(self, name)) for name in self.rates},
        }


class GraphModel(TakesGraphs, keras.Model):
    """A model on graphs, whose `fit` does not take the rows of one graph for separate examples."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        if isinstance(x, list | tuple) and len(getattr(x[0], "shape", ())) == 2:
            kwargs["shuffle"] = False  # Keras would shuffle the adjacency's rows, but not its columns
        return super().fit(x, *args, **kwargs)


class GraphStack(GraphModel):
    """Layers of one hop each, in sequence. Its adjacency may also be a tuple with a block for each layer."""

    def __init__(self, hops: Sequence[GraphLayer], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hops = list(hops)

    def build(self, input_shape: Sequence[Shape]) -> None:
        features, *others = input_shape
        for hop in self.hops:
            hop.build([features, *others])
            features = hop.compute_output_shape([features, *others])

    def call(self, inputs: Inputs, training: bool = False, mask: Mask = None) -> tf.Tensor:
        x, adjacency, *others = inputs
        blocks = adjacency if type(adjacency) is tuple else [adjacency] * len(self.hops)
        for hop, block in zip(self.hops, blocks, strict=True):
            x = hop([x, block, *others], training=training, mask=node_mask(mask))
        return x

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return self.hops[-1].compute_output_shape(input_shape)

    def compute_output_spec(self, inputs: Inputs, **_: object) -> keras.KerasTensor:
        return self.hops[-1].compute_output_spec(inputs)


def _edge_width(shape: Shape = ()) -> int:
    if shape and (len(shape) < 2 or not shape[-1]):
        raise ValueError(f"The edge features have shape {shape}, where [edges, width] was expected.")
    return (shape[-1] or 0) if shape else 0
