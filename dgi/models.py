"""Deep Graph Infomax (Veličković et al. 2019)."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from dgi.corruptions import ShuffleRows
from dgi.layers import AvgReadout, Discriminator
from utils.nn.base import GraphModel, serializable
from utils.nn.gcn import GCN
from utils.nn.inputs import Inputs, Mask, Shape, TakesGraphs, as_tensors, node_mask, static_shape
from utils.nn.metrics import masked_sigmoid_cross_entropy
from utils.ops.adjacency import Input, Tensor, shape_of
from utils.ops.checks import require_shape
from utils.ops.xla import length


@serializable
class DGI(GraphModel):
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

    def __init__(
        self, encoder: keras.Layer | int = 512, corruption: Callable | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.encoder: keras.Layer = encoder if callable(encoder) else GCN(encoder, dtype=self.dtype_policy)
        self.corruption = ShuffleRows() if corruption is None else corruption
        self.readout = AvgReadout(dtype=self.dtype_policy)
        self.discriminator = Discriminator(dtype=self.dtype_policy)

    def call(
        self,
        inputs: Inputs,
        training: bool = False,
        negative: Inputs | None = None,
        samp_bias1: tf.Tensor | None = None,
        samp_bias2: tf.Tensor | None = None,
        mask: Mask = None,
    ) -> tf.Tensor:
        graph = self._for_both_passes(*_checked(inputs, node_mask(mask)))
        h, nodes = self._encode(graph, training)  # [..., N, F], and which of its rows are nodes
        h_negative, negative_nodes = self._encode(negative or self.corruption(graph), training)
        summary = tf.sigmoid(self.readout(h, nodes))
        logits = self.discriminator(summary, h, h_negative, s_bias1=samp_bias1, s_bias2=samp_bias2)
        labels = tf.concat([tf.ones_like(nodes), tf.zeros_like(negative_nodes)], axis=-1)
        scored = tf.concat([nodes, negative_nodes], axis=-1)
        self.add_loss(masked_sigmoid_cross_entropy(logits[..., tf.newaxis], labels[..., tf.newaxis], scored))
        return logits

    def embed(self, inputs: Sequence[Input]) -> tuple[tf.Tensor, tf.Tensor]:
        """The embeddings [..., N, F], and each graph's summary [..., F]: their mean, before the sigmoid."""
        h, nodes = self._encode(as_tensors(inputs, self.name), training=False)
        return h, self.readout(h, nodes if len(inputs) == 3 else None)

    def _encode(self, graph: Inputs, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        *inputs, mask = _checked(graph)
        # A functional model takes only the rank that it was made for.
        if len(static_shape(inputs[0])) == 2 and len(getattr(self.encoder, "input_shape", [()])[0]) == 3:
            h = self.encoder([keras.ops.expand_dims(part, 0) for part in inputs], training=training)[0]
        else:
            h = self.encoder(inputs, training=training)
        # A sample's outputs are those of its first nodes.
        nodes = tf.ones(tf.shape(h)[:-1]) if mask is None else mask[..., : length(h, -2)]
        return h, tf.cast(nodes, tf.float32)

    def _for_both_passes(self, features: Tensor, adjacency: Tensor, mask: tf.Tensor | None) -> Inputs:
        """Shuffling rows commutes with a GCN's X W, so the two graphs may share that product."""
        commutes = type(self.encoder) is GCN and type(self.corruption) is ShuffleRows
        return [self.encoder.for_reuse(features, adjacency) if commutes else features, adjacency, mask]

    def compute_mask(self, inputs: Inputs, previous_mask: Mask) -> None:
        return None

    def build(self, input_shape: Sequence[Shape]) -> None:
        shapes = list(input_shape[:2])
        if isinstance(self.encoder, TakesGraphs):
            if not self.encoder.built:
                self.encoder.build(shapes)
            self.discriminator.build(self.encoder.compute_output_shape(shapes))
        else:
            self.discriminator.build(self.encoder([keras.KerasTensor(shape) for shape in shapes]).shape)

    def compute_output_spec(self, inputs: Inputs, **_: object) -> keras.KerasTensor:
        return keras.KerasTensor((*inputs[0].shape[:-2], None), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        parts = {"encoder": self.encoder, "corruption": self.corruption}
        return super().get_config() | keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DGI":
        parts = {name: config[name] for name in ("encoder", "corruption")}
        return cls(**config | keras.saving.deserialize_keras_object(parts))


def _checked(graph: Inputs, default_mask: tf.Tensor | None = None) -> Inputs:
    features, adjacency, mask = (*graph, default_mask)[:3]
    if mask is not None:
        message = "The mask has shape {}, where {} was expected."
        require_shape(shape_of(mask), shape_of(features)[:-1], message)
    return [features, adjacency, mask]
