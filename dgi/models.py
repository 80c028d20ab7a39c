"""Deep Graph Infomax (Veličković et al. 2019)."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from dgi.corruptions import ShuffleRows
from dgi.layers import AvgReadout, Discriminator
from utils.nn.base import serializable
from utils.nn.gcn import GCN
from utils.nn.inputs import Shape, TakesGraphs, as_tensors
from utils.nn.metrics import masked_sigmoid_cross_entropy
from utils.ops.adjacency import shape_of
from utils.ops.blocks import SparseBlock
from utils.ops.checks import require_shape
from utils.ops.projection import for_reuse
from utils.ops.random import drops
from utils.ops.xla import length


@serializable
class DGI(TakesGraphs, keras.Model):
    """Trains an encoder to tell a graph's nodes from those of a corrupted graph, given the graph's summary.

        H = encoder(X, A)      H~ = encoder(corruption(X, A))      s = sigmoid(mean_i H_i)
        loss = the mean binary cross-entropy of the scores h . (B s) + c, against 1 for H and 0 for H~

    Call it on `[features, adjacency]`, or `[features, adjacency, mask]` where the mask [..., N] is false for
    padding. It returns the logits [..., 2N], those of H first, and adds the loss to `losses`, so `compile`
    needs only an optimiser. `negative=` takes such a list in place of the corruption's, and `samp_bias1` and
    `samp_bias2` are added to the two halves of the logits.

    Args:
        encoder: A Keras layer or model from `[features, adjacency]` to [..., N, F], or the width of a `GCN`.
        corruption: A layer or function from `[features, adjacency, mask]` to the same, or `ShuffleRows`.
    """

    def __init__(self, encoder: Any = 512, corruption: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False
        self.encoder = encoder if callable(encoder) else GCN(encoder, dtype=self.dtype_policy)
        self.corruption = ShuffleRows() if corruption is None else corruption
        self.readout = AvgReadout(dtype=self.dtype_policy)
        self.discriminator = Discriminator(dtype=self.dtype_policy)

    def call(
        self,
        inputs: Sequence[Any],
        training: bool = False,
        negative: Any = None,
        samp_bias1: Any = None,
        samp_bias2: Any = None,
    ) -> tf.Tensor:
        graph = self._for_both_passes(*_checked_graph(inputs))
        h, mask = self._encode(graph, training)
        h_negative, negative_mask = self._encode(negative or self.corruption(graph), training)
        summary = tf.sigmoid(self.readout(h, mask))
        logits = self.discriminator(summary, h, h_negative, s_bias1=samp_bias1, s_bias2=samp_bias2)
        labels = tf.concat([tf.ones_like(mask), tf.zeros_like(negative_mask)], axis=-1)
        scored = tf.concat([mask, negative_mask], axis=-1)
        self.add_loss(masked_sigmoid_cross_entropy(logits[..., tf.newaxis], labels[..., tf.newaxis], scored))
        return logits

    def embed(self, inputs: Sequence[Any]) -> tuple[tf.Tensor, tf.Tensor]:
        """The embeddings [..., N, F], and each graph's summary [..., F]: their mean, before the sigmoid."""
        h, mask = self._encode(as_tensors(inputs, self.name), training=False)
        return h, self.readout(h, mask)

    def _encode(self, graph: Sequence[Any], training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        features, adjacency, mask = _checked_graph(graph)
        return _with_mask(self.encoder([features, adjacency], training=training), mask)

    def _for_both_passes(self, features: Any, adjacency: Any, mask: Any) -> list[Any]:
        """Shuffling rows commutes with a GCN's X W."""
        gcn = self.encoder
        if (type(gcn), type(self.corruption), type(adjacency)) == (
            GCN,
            ShuffleRows,
            SparseBlock,
        ) and not drops(gcn.in_drop):
            features = for_reuse(features, tf.convert_to_tensor(gcn.kernel), gcn.compute_dtype)
        return [features, adjacency, mask]

    def build(self, input_shape: Sequence[Shape]) -> None:
        shapes = list(input_shape[:2])
        if isinstance(self.encoder, TakesGraphs):
            if not self.encoder.built:
                self.encoder.build(shapes)
            self.discriminator.build(self.encoder.compute_output_shape(shapes))
        else:
            self.discriminator.build(self.encoder([keras.KerasTensor(shape) for shape in shapes]).shape)

    def compute_output_spec(self, inputs: Sequence[Any], **_: Any) -> Any:
        return keras.KerasTensor((*inputs[0].shape[:-2], None), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        parts = {"encoder": self.encoder, "corruption": self.corruption}
        return super().get_config() | keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DGI":
        parts = {name: config[name] for name in ("encoder", "corruption")}
        return cls(**config | keras.saving.deserialize_keras_object(parts))


def _checked_graph(inputs: Sequence[Any]) -> list[Any]:
    features, adjacency, mask = (*inputs, None)[:3]
    if mask is not None:
        require_shape(
            shape_of(mask), shape_of(features)[:-1], "The mask has shape {}, where {} was expected."
        )
    return [features, adjacency, mask]


def _with_mask(h: tf.Tensor, mask: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """A sample's outputs are those of its first nodes."""
    return h, tf.ones(tf.shape(h)[:-1]) if mask is None else tf.cast(mask[..., : length(h, -2)], tf.float32)
