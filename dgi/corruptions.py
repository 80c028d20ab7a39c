"""Corruptions. Each takes `[features, adjacency, mask]` and returns the same three for the negative graph."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from utils.nn.base import serializable
from utils.nn.inputs import Inputs, TakesGraphs
from utils.ops.adjacency import Tensor, first_entries, flat_matrix, for_each_graph, shape_of, unflattened
from utils.ops.blocks import SparseBlock
from utils.ops.checks import checked_rate
from utils.ops.random import Key, fold, next_key, random_bits
from utils.ops.sparse import Features, ProjectedRows, SparseMatrix
from utils.ops.xla import Size


class _Corruption(TakesGraphs):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.seed_generator = keras.random.SeedGenerator()


@serializable
class ShuffleRows(_Corruption):
    """Keeps the edges, and shuffles the feature rows of each graph among the nodes of its mask."""

    def call(self, inputs: Inputs) -> Inputs:
        features, adjacency, mask = (*inputs, None)[:3]
        return [shuffled(features, mask, next_key(self.seed_generator)), adjacency, mask]


@serializable
class FlipEdges(_Corruption):
    """Flips each entry of the adjacency with probability `rate`. `shuffle` adds what `ShuffleRows` does."""

    def __init__(self, rate: float, shuffle: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate, self.shuffle = checked_rate("rate", rate), shuffle

    def call(self, inputs: Inputs) -> Inputs:
        features, adjacency, mask = (*inputs, None)[:3]
        key, nodes = next_key(self.seed_generator), shape_of(features)[:-1]
        real = tf.ones(nodes, tf.bool) if mask is None else tf.cast(mask, tf.bool)
        adjacency = for_each_graph(adjacency, nodes)
        if isinstance(adjacency, tf.Tensor):
            flips = _uniform(key, shape_of(adjacency)) < self.rate
            flips &= real[..., tf.newaxis] & real[..., tf.newaxis, :]
            adjacency = tf.where(flips, tf.cast(~tf.cast(adjacency, tf.bool), adjacency.dtype), adjacency)
        elif self.rate:
            adjacency = self._flip_sparse(adjacency, nodes, tf.reshape(real, [-1]), key)
        return [shuffled(features, mask, fold(key, -1)) if self.shuffle else features, adjacency, mask]

    def _flip_sparse(self, adjacency: Tensor, nodes: list[Size], real: tf.Tensor, key: Key) -> Tensor:
        size, shape = nodes[-1], [*nodes, nodes[-1]]
        if isinstance(adjacency, SparseBlock):
            rows, columns, values = *adjacency.matrix[:2], adjacency.weights
            values -= tf.cast(adjacency.present & adjacency.is_loop(), values.dtype)  # from A + I back to A
        else:
            rows, columns, values = flat_matrix(tf.cast(adjacency, tf.float32), shape, diagonal=True)[:3]
        flipped_rows, flipped_columns, flips = self._draw(math.prod(nodes), size, key)
        flips &= tf.gather(real, flipped_rows) & tf.gather(real, flipped_columns)

        rows, columns = tf.concat([rows, flipped_rows], 0), tf.concat([columns, flipped_columns], 0)
        first = first_entries(rows, columns)
        given, count = tf.size(values), tf.size(first)
        weight = tf.math.unsorted_segment_sum(values, first[:given], count)
        flip = tf.math.unsorted_segment_sum(tf.cast(flips, tf.int32), first[given:], count)
        # XLA needs a size that is known beforehand, so entries that are no edge stay, as zeros.
        values = tf.where(flip > 0, tf.cast(weight == 0, weight.dtype), weight)
        return unflattened(rows, columns, values, shape)

    def _draw(self, num_rows: Size, size: Size, key: Key) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The flips, found by drawing the gaps between them. Those past the last entry are marked unused."""
        size = tf.cast(size, tf.int64)
        entries = tf.cast(num_rows, tf.int64) * size
        expected = self.rate * tf.cast(entries, tf.float64)
        enough = tf.cast(expected + 7 * tf.sqrt(expected) + 16, tf.int32)
        gaps = tf.floor(tf.math.log(_uniform(key, [enough])) / math.log1p(-self.rate)) + 1
        places = tf.cast(tf.minimum(tf.cumsum(gaps), tf.cast(entries + 1, tf.float64)), tf.int64) - 1
        rows, columns = (places % entries) // size, places % size
        return tf.cast(rows, tf.int32), tf.cast(rows // size * size + columns, tf.int32), places < entries

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rate": self.rate, "shuffle": self.shuffle}


def shuffled(features: Tensor | Features, mask: tf.Tensor | None, key: Key) -> Tensor | Features:
    nodes = shape_of(features)[:-1]
    draws = tf.cast(tf.bitwise.right_shift(random_bits(key, nodes), 2), tf.int32)
    if mask is None:
        order = tf.argsort(draws)
    else:
        mask = tf.cast(mask, tf.bool)
        rank = tf.maximum(tf.cumsum(tf.cast(mask, tf.int32), axis=-1) - 1, 0)
        order = tf.gather(tf.argsort(tf.where(mask, draws, 1 << 30)), rank, batch_dims=len(nodes) - 1)
        order = tf.where(mask, order, tf.range(nodes[-1]))
    if len(nodes) == 2:
        order = tf.reshape(order + tf.range(nodes[0])[:, tf.newaxis] * nodes[1], [-1])
    return permuted(features, order)


def permuted(features: Tensor | Features, order: tf.Tensor) -> Tensor | Features:
    """Row i becomes row `order[i]`, counting through all graphs of a batch."""
    if isinstance(features, ProjectedRows):
        return features._replace(values=permuted(features.values, order))
    inverse = tf.math.unsorted_segment_sum(tf.range(tf.size(order)), order, tf.size(order))
    if isinstance(features, SparseMatrix):
        return features._replace(rows=tf.gather(inverse, features.rows), layouts=())
    shape = shape_of(features)
    if isinstance(features, tf.SparseTensor):
        matrix = flat_matrix(features, shape)
        result = unflattened(tf.gather(inverse, matrix.rows), matrix.columns, matrix.values, shape)
        result.set_shape(features.shape)
        return result

    @tf.custom_gradient
    def permute(rows: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        return tf.gather(rows, order), lambda upstream: tf.gather(upstream, inverse)

    return tf.reshape(permute(tf.reshape(features, [-1, shape[-1]])), shape)


def _uniform(key: Key, shape: list[Size]) -> tf.Tensor:
    return (tf.cast(random_bits(key, shape), tf.float64) + 0.5) / 2**32
