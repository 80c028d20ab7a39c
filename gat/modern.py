"""A GAT as it is built today: an input projection, normalised blocks with skips, and a linear output."""

from typing import Any

import keras
import tensorflow as tf

from gat.models import l2
from utils.layers import GraphAttention
from utils.nn.base import GraphStack, glorot, serializable
from utils.ops.blocks import Block
from utils.ops.checks import checked_rate, checked_size
from utils.ops.random import NO_DROPOUT, Dropout, Rate
from utils.ops.sparse import Features

NORM_EPSILON = 1e-5
TYPICAL_DEGREE = 8.0


@serializable
class AttentionBlock(GraphAttention):
    """One layer of `ModernGAT`. The first takes the features in, and the last gives the outputs."""

    settings = *GraphAttention.settings, "projects", "degree", "norm", "adds_input", "outputs"
    rates = "in_drop", "coef_drop", "out_drop"  # those of the `drops` that `attend` gets

    def __init__(
        self,
        *args: Any,
        projects: int = 0,
        degree: bool = False,
        norm: bool = False,
        adds_input: bool = False,
        outputs: int = 0,
        out_drop: Rate = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.projects, self.degree, self.norm, self.adds_input = projects, degree, norm, adds_input
        self.outputs, self.out_drop = outputs, checked_rate("out_drop", out_drop)

    def attend(self, x: Features, block: Block, edges: tf.Tensor | None, *drops: Dropout) -> list[tf.Tensor]:
        drop_x, drop_alpha, drop_out = drops
        if self.projects:
            x, drop_x = self.embed(x, block, drop_x), NO_DROPOUT
        u = self.normalized(x) if self.norm else x
        out, alpha = super().attend(u, block, edges, drop_x, drop_alpha, NO_DROPOUT)
        out = drop_out(out)
        if self.adds_input:
            out += x[: block.num_receivers]
        if self.outputs:
            out = self.project(out, self.output_kernel, block).values[:, 0] + self.output_bias
        return [out, alpha]

    def embed(self, x: Features, block: Block, drop: Dropout) -> tf.Tensor:
        h = self.project(x, self.input_kernel, block, drop).values[:, 0] + self.input_bias
        if self.degree:  # a softmax cannot count neighbours
            h += (
                tf.math.log(tf.maximum(block.degrees, 1) / TYPICAL_DEGREE)[:, tf.newaxis] * self.degree_kernel
            )
        return h

    def normalized(self, h: tf.Tensor) -> tf.Tensor:
        centred = h - tf.reduce_mean(h, axis=1, keepdims=True)
        variance = tf.reduce_mean(centred**2, axis=1, keepdims=True)
        return centred * tf.math.rsqrt(variance + NORM_EPSILON) * (1 + self.gain) + self.offset

    def skip(self, x: Features, block: Block, drop: Dropout) -> tf.Tensor:
        return self.project(x, self.skip_kernel, block, drop).of_receivers()

    def new_vectors(self, name: str) -> keras.Variable:
        return self.new_weight(name, [self.heads, self.units])  # so attention starts as a mean

    @property
    def output_width(self) -> int:
        return self.outputs or super().output_width

    def add_weights(self, width: int, edge_width: int) -> None:
        if self.projects:
            self.input_kernel = self.new_weight("input_kernel", [width, self.projects], "glorot_uniform")
            self.input_bias, width = self.new_weight("input_bias", [self.projects]), self.projects
        if self.degree:
            self.degree_kernel = self.new_weight("degree_kernel", [width], glorot(1, width))
        if self.norm:
            self.gain, self.offset = self.new_weight("gain", [width]), self.new_weight("offset", [width])
        self.kernel = self.new_projection("kernel", width)
        self.add_score_weights(width, edge_width)
        self.bias = self.new_weight("bias", [self.heads, self.units])
        if self.residual:
            self.skip_kernel = self.new_projection("skip_kernel", width)
        if self.outputs:
            shape = [self.heads * self.units, self.outputs]
            self.output_kernel = self.new_weight("output_kernel", shape, "glorot_uniform")
            self.output_bias = self.new_weight("output_bias", [self.outputs])


@serializable
class ModernGAT(GraphStack):
    """Blocks of graph attention between two linear layers, after Luo, Shi and Wu 2024.

        h      = dropout(x) W_in + log(degree / 8) w + b
        u      = layer_norm(h)                                  } for each
        h      = dropout(relu(attention(u) + u W_skip)) + h     } layer
        logits = h W_out + b_out

    Call it on the inputs that `GraphAttention` takes. It returns [..., N, nb_classes].

    Args:
        nb_classes: The number of logits.
        layers: The number of attention layers.
        width: The width of h, which the heads share.
        heads: The number of heads.
        input_projection: Whether to take the first line. Without it, the first layer attends to x.
        degree: Whether the projection adds the degree: the row sum of the adjacency, plus 1.
        norm: Whether to normalise.
        skip_everywhere: Whether to add u W_skip.
        residual: Whether to add h.
        linear_output: Whether to take the last line. Without it, the last layer's heads are averaged.
        v2: Whether to score edges as GATv2 does.
        ffd_drop: The dropout rate of x.
        attn_drop: The dropout rate of attention coefficients.
        hidden_drop: The dropout rate of each layer's output.
        l2_coef: Adds `l2_coef * sum(w²) / 2` over all weights to the model's losses.
    """

    def __init__(
        self,
        nb_classes: int,
        layers: int = 2,
        width: int = 64,
        heads: int = 4,
        input_projection: bool = True,
        degree: bool = True,
        norm: bool = True,
        skip_everywhere: bool = True,
        residual: bool = False,
        linear_output: bool = True,
        v2: bool = False,
        ffd_drop: Rate = 0.0,
        attn_drop: Rate = 0.0,
        hidden_drop: Rate = 0.0,
        l2_coef: Rate = 0.0,
        **kwargs: Any,
    ) -> None:
        arguments = {
            name: value for name, value in locals().items() if name not in ("self", "kwargs", "__class__")
        }
        if checked_size("width", width) % checked_size("heads", heads):
            raise ValueError(f"width is {width}, which {heads} heads cannot share equally.")

        def layer(first: bool, last: bool) -> AttentionBlock:
            raw, hidden = first and not input_projection, linear_output or not last
            return AttentionBlock(
                width // heads if hidden else nb_classes,
                heads,
                concat=hidden,
                activation="relu" if hidden else None,
                in_drop=ffd_drop if first else 0.0,
                coef_drop=attn_drop,
                out_drop=hidden_drop if hidden else 0.0,
                projects=width if first and not raw else 0,
                degree=degree and first and not raw,
                norm=norm and not raw,
                residual=skip_everywhere,
                adds_input=residual and hidden and not raw,
                outputs=nb_classes if last and hidden else 0,
                v2=v2,
                regularizer=l2(l2_coef),
                dtype=kwargs.get("dtype"),
            )

        super().__init__(
            [layer(i == 0, i == layers - 1) for i in range(checked_size("layers", layers))], **kwargs
        )
        self.arguments = tuple(arguments.items())

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dict(self.arguments)
