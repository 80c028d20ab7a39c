"""Graph convolution (Kipf and Welling 2017)."""

from typing import Any

import keras
import tensorflow as tf

from utils.nn.base import Activation, GraphLayer, Regularizer, glorot, serializable
from utils.ops.adjacency import Adjacency
from utils.ops.blocks import Block, SparseBlock
from utils.ops.checks import checked_rate
from utils.ops.projection import for_reuse
from utils.ops.random import Dropout, Rate, drops
from utils.ops.sparse import Features


@serializable
class GCN(GraphLayer):
    """`activation(Â X W + bias)`, where Â = D^-1/2 (A + I) D^-1/2 and D holds the row sums of A + I.

    Call it on `[features, adjacency]`, in the forms that `GraphAttention` takes. The adjacency's values are
    edge weights. It returns [..., N, units].

    Args:
        units: The width of the output.
        activation: A Keras activation, or "prelu" for one learned slope that starts at 0.25.
        use_bias: Whether to add a bias.
        mean: Whether to take Â = D^-1 (A + I), the mean-pooling rule.
        in_drop: The dropout rate of X.
        regularizer: A Keras regularizer for all weights.
        preprocessed: Whether the adjacency is Â already, as from `preprocess_adj`.
    """

    settings, rates = ("units", "use_bias", "mean", "preprocessed"), ("in_drop",)

    def __init__(
        self,
        units: int,
        activation: Activation = "prelu",
        use_bias: bool = True,
        mean: bool = False,
        in_drop: Rate = 0.0,
        regularizer: Regularizer = None,
        preprocessed: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, activation, regularizer, preprocessed, **kwargs)
        self.use_bias, self.mean, self.in_drop = use_bias, mean, checked_rate("in_drop", in_drop)

    def propagate(self, x: Features, block: Block, edges: None, *drop: Dropout) -> tf.Tensor:
        return self.finish(self.convolve(x, block, *drop))

    def convolve(self, x: Features, block: Block, drop: Dropout) -> tf.Tensor:
        """Â X W."""
        return self.project(x, self.kernel, block, drop).pooled(self.normalized(block))

    def normalized(self, block: Block) -> tf.Tensor:
        """The entries of Â."""
        if self.preprocessed:
            return block.weights
        if self.mean:
            return block.weights * block.at_receivers(tf.math.reciprocal_no_nan(block.total(block.weights)))
        scale = tf.math.rsqrt(tf.where(block.degrees == 0, tf.ones_like(block.degrees), block.degrees))
        return block.weights * (block.at_receivers(scale) * block.at_senders(scale))

    def finish(self, x: tf.Tensor) -> tf.Tensor:
        return self.activate(x + self.bias if self.use_bias else x)

    def for_reuse(self, x: Features, adjacency: Adjacency) -> Features:
        """`x` for several calls that differ only in the order of its rows."""
        fixed = isinstance(adjacency, SparseBlock) and not drops(self.in_drop)
        return for_reuse(x, self.kernel, self.compute_dtype) if fixed else x

    def add_weights(self, width: int, edge_width: int) -> None:
        if edge_width:
            raise ValueError(f"{self.name} takes no edge features. Put edge weights in the adjacency.")
        self.kernel = self.new_projection("kernel", width, self.units)
        if self.use_bias:
            self.bias = self.new_weight("bias", [self.units])

    def new_projection(self, name: str, width: int, units: int) -> keras.Variable:
        return self.new_weight(name, [width, units], glorot(width, units))
