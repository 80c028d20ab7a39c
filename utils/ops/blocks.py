"""One hop of a graph: R receivers that gather from S senders, where the receivers are the first R senders.

A whole graph, a receptive field and a sample are all blocks. The sparse and the dense kind have the same
methods, so a layer's formula is written once. `edges` below is [E] in the one and [B, R, S] in the other.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from utils.constants import MASKED, MASKED_BELOW
from utils.ops.layouts import Capacity, with_layouts
from utils.ops.segments import softmax
from utils.ops.sparse import SparseMatrix, gather, matmul
from utils.ops.xla import Size, first_rows, length


class SparseBlock(NamedTuple):
    """A list of edges, self-loops included."""

    matrix: SparseMatrix  # [R, S], the weights of A + I
    present: tf.Tensor  # [E], false for padding and repeats, which attention leaves out
    degrees: tf.Tensor  # [S], the row sums of A + I in the whole graph

    @property
    def num_receivers(self) -> Size:
        return self.matrix.num_rows

    @property
    def weights(self) -> tf.Tensor:
        return self.matrix.values

    @property
    def is_table(self) -> bool:
        return len(self.matrix.layouts) == 1

    def as_table(self, width: int) -> "SparseBlock":
        """A block of NumPy arrays whose receivers have at most `width` edges, with a row of them for each."""
        return self.prepared(Capacity(width, 0, transposed=False))

    def prepared(self, capacity: Capacity | SparseMatrix | None = None) -> "SparseBlock":
        """A block of NumPy arrays, laid out for fast products."""
        matrix = with_layouts(self.matrix, self.present | (self.weights != 0), capacity)
        return SparseBlock(matrix, np.pad(self.present, (0, len(matrix.padding))), self.degrees)

    def only(self, kept: tf.Tensor) -> "SparseBlock":
        """A whole graph's block with the edges that are `kept` [edges]."""
        weights = self.weights * tf.cast(kept, self.weights.dtype)
        return SparseBlock(self.matrix._replace(values=weights), self.present & kept, self.total(weights))

    def at_receivers(self, x: tf.Tensor) -> tf.Tensor:
        """[R or S, ...] to [edges, ...]."""
        return gather(first_rows(x, self.num_receivers), self.matrix.rows)

    def at_senders(self, x: tf.Tensor) -> tf.Tensor:
        """[S, ...] to [edges, ...]."""
        return gather(x, self.matrix.columns)

    def is_loop(self) -> tf.Tensor:
        return self.matrix.rows == self.matrix.columns

    def total(self, x: tf.Tensor) -> tf.Tensor:
        """[edges, ...] to each receiver's sum, [R, ...]."""
        return tf.math.unsorted_segment_sum(x, self.matrix.rows, self.num_receivers)

    def softmax(self, scores: tf.Tensor) -> tf.Tensor:
        """Normalise [edges, H] over each receiver's edges."""
        scores = tf.where(self.present[:, tf.newaxis], scores, tf.constant(-np.inf, scores.dtype))
        return softmax(scores, self.matrix.rows, self.num_receivers)

    def weighted_sum(self, weights: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        """Sum `x` [S, H, F] over each receiver's edges with `weights` [edges, H], to [R, H, F]."""
        return matmul(self.matrix, weights, x)

    def listed(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The (receiver, sender) of each edge, and its row of `x` [edges, H]."""
        pairs = tf.stack([self.matrix.rows, self.matrix.columns], axis=1)
        return tf.cast(tf.boolean_mask(pairs, self.present), tf.int64), tf.boolean_mask(x, self.present)


class DenseBlock(NamedTuple):
    """A matrix for each of B graphs, whose nodes follow one another along the first axis of every `x`."""

    weights: tf.Tensor  # [B, R, S], A + I
    bias: tf.Tensor  # [B, R, S], 0 on an edge and very low elsewhere
    degrees: tf.Tensor  # [B * S]

    @property
    def num_receivers(self) -> Size:
        return length(self.bias, 0) * length(self.bias, 1)

    @property
    def present(self) -> tf.Tensor:
        return self.bias > MASKED_BELOW

    def only(self, kept: tf.Tensor) -> "DenseBlock":
        weights = self.weights * tf.cast(kept, self.weights.dtype)
        return DenseBlock(weights, tf.where(kept, self.bias, MASKED), self.total(weights))

    def at_receivers(self, x: tf.Tensor) -> tf.Tensor:
        return self._by_graph(first_rows(x, self.num_receivers), axis=1)[:, :, tf.newaxis]

    def at_senders(self, x: tf.Tensor) -> tf.Tensor:
        return self._by_graph(x, axis=2)[:, tf.newaxis]

    def is_loop(self) -> tf.Tensor:
        return tf.eye(length(self.bias, 1), length(self.bias, 2), [1], tf.bool)

    def total(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.reduce_sum(x, axis=2), [self.num_receivers, *x.shape[3:]])

    def softmax(self, scores: tf.Tensor) -> tf.Tensor:
        by_head = tf.transpose(scores, [0, 3, 1, 2]) + self.bias[:, tf.newaxis]
        return tf.transpose(tf.nn.softmax(by_head), [0, 2, 3, 1])

    def weighted_sum(self, weights: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
        sums = tf.einsum("brsh,bshf->brhf", weights, self._by_graph(x, axis=2))
        return tf.reshape(sums, [self.num_receivers, *x.shape[1:]])

    def listed(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        edges = tf.where(self.present)
        first_nodes = edges[:, :1] * tf.cast(length(self.bias, 2), tf.int64)
        return first_nodes + edges[:, 1:], tf.gather_nd(x, edges)

    def _by_graph(self, x: tf.Tensor, axis: int) -> tf.Tensor:
        return tf.reshape(x, [length(self.bias), length(self.bias, axis), *x.shape[1:]])


Block = SparseBlock | DenseBlock
