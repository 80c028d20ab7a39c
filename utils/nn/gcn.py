"""Graph convolution (Kipf and Welling 2017)."""

from typing import Any

import tensorflow as tf

from utils.nn.base import GraphLayer, glorot, serializable
from utils.ops import tuning
from utils.ops.blocks import Block
from utils.ops.checks import checked_rate
from utils.ops.random import dropout
from utils.ops.sparse import Features, SparseMatrix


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

    def __init__(
        self,
        units: int,
        activation: Any = "prelu",
        use_bias: bool = True,
        mean: bool = False,
        in_drop: float = 0.0,
        regularizer: Any = None,
        preprocessed: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(units, activation, regularizer, preprocessed, **kwargs)
        self.use_bias, self.mean, self.in_drop = use_bias, mean, checked_rate("in_drop", in_drop)

    def propagate(self, x: Features, block: Block, key: Any, edge_features: Any) -> tf.Tensor:
        return self.finish(self.convolve(x, block, key))

    def convolve(self, x: Features, block: Block, key: Any) -> tf.Tensor:
        """Â X W, in the cheaper order."""
        if isinstance(x, SparseMatrix) or x.shape[1] > tuning.NARROWING * self.kernel.shape[1]:
            return self.pool(self.times(x, self.kernel, key), block)
        return self.times(self.pool(dropout(x, self.in_drop, key), block), self.kernel)

    def pool(self, x: tf.Tensor, block: Block) -> tf.Tensor:
        """Â x."""
        weights = block.weights
        if self.mean and not self.preprocessed:
            weights *= block.at_receivers(tf.math.reciprocal_no_nan(block.total(weights)))
        elif not self.preprocessed:
            scale = tf.math.rsqrt(tf.where(block.degrees == 0, tf.ones_like(block.degrees), block.degrees))
            weights *= block.at_receivers(scale[: block.num_receivers]) * block.at_senders(scale)
        return block.weighted_sum(weights[..., tf.newaxis], x[:, tf.newaxis])[:, 0]

    def times(self, x: Features, kernel: Any, key: Any = None) -> tf.Tensor:
        return self.project(x, kernel[:, tf.newaxis], self.in_drop, key)[:, 0]

    def finish(self, x: tf.Tensor) -> tf.Tensor:
        return self.activate(x + self.read(self.bias) if self.use_bias else x)

    def add_weights(self, width: int, edge_width: int | None) -> None:
        if edge_width:
            raise ValueError(f"{self.name} takes no edge features. Put edge weights in the adjacency.")
        self.kernel = self.new_projection("kernel", width, self.units)
        if self.use_bias:
            self.bias = self.new_weight("bias", [self.units])

    def new_projection(self, name: str, width: int, units: int) -> Any:
        return self.new_weight(name, [width, units], glorot(width, units))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"use_bias": self.use_bias, "mean": self.mean, "in_drop": self.in_drop}
