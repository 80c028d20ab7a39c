"""The paper's encoders for PPI and Reddit. Its encoder for the citation graphs is one `GCN` layer."""

from typing import Any

import tensorflow as tf

from utils.nn.base import GraphStack, serializable
from utils.nn.gcn import GCN
from utils.ops.blocks import Block
from utils.ops.random import Dropout
from utils.ops.sparse import Features

DEPTH = 3


class _Encoder(GraphStack):
    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.hops[-1].output_width}


@serializable
class SkipEncoder(_Encoder):
    """Mean pooling with dense skip connections, where MP(X) = D^-1 (A + I) X Θ.

    H1 = σ(MP(X)),  H2 = σ(MP(H1 + X W_skip)),  H = σ(MP(H2 + H1 + X W_skip))
    """

    def __init__(self, units: int = 512, **kwargs: Any) -> None:
        kinds = _PlusProjection, _PlusInput, GCN
        super().__init__([kind(units, mean=True, dtype=kwargs.get("dtype")) for kind in kinds], **kwargs)


@serializable
class ConcatEncoder(_Encoder):
    """Three layers of σ(X Θ' ‖ MP(X)), each `units` wide in all."""

    def __init__(self, units: int = 512, **kwargs: Any) -> None:
        if units % 2:
            raise ValueError(f"units must be even, half for a node and half for its neighbours, not {units}.")
        super().__init__(
            [_BesideProjection(units, mean=True, dtype=kwargs.get("dtype")) for _ in range(DEPTH)], **kwargs
        )


@serializable
class _PlusInput(GCN):
    def propagate(self, x: Features, block: Block, edges: None, *drops: Dropout) -> tf.Tensor:
        return self.finish(self.convolve(x, block, *drops)) + self.skip(x, block)

    def skip(self, x: Features, block: Block) -> tf.Tensor:
        return x[: block.num_receivers]


@serializable
class _PlusProjection(_PlusInput):
    def skip(self, x: Features, block: Block) -> tf.Tensor:
        return self.project(x, self.skip_kernel, block).of_receivers()[:, 0]

    def add_weights(self, width: int, edge_width: int) -> None:
        super().add_weights(width, edge_width)
        self.skip_kernel = self.new_projection("skip_kernel", width, self.units)


@serializable
class _BesideProjection(GCN):
    def propagate(self, x: Features, block: Block, edges: None, *drops: Dropout) -> tf.Tensor:
        own = self.project(x, self.skip_kernel, block).of_receivers()[:, 0]
        return self.finish(tf.concat([own, self.convolve(x, block, *drops)], axis=1))

    def add_weights(self, width: int, edge_width: int) -> None:
        half = self.units // 2
        self.kernel = self.new_projection("kernel", width, half)
        self.skip_kernel = self.new_projection("skip_kernel", width, half)
        self.bias = self.new_weight("bias", [self.units])
