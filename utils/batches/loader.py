"""Batches of one graph's nodes: a receptive field, a sample of one, or some of the graphs of a set."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import psutil
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.neighborhoods import PADDING, Neighborhoods, densified, pad, pad_block, pad_matrix
from utils.batches.sampling import Sample
from utils.data.features import Matrix, to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.ops.blocks import Block, SparseBlock
from utils.ops.sparse import Room, from_scipy, further_chunks, with_layouts
from utils.ops.xla import padded_size

# Features are multiplied as a sparse matrix below these densities. A dropout mask for each head makes the
# dense product dearer. Without layouts, the sparse one stores a row for each entry.
SPARSE_BELOW, SPARSE_BELOW_WITH_MASKS, SPARSE_BELOW_WITHOUT_LAYOUTS = 0.12, 0.3, 0.02
LARGE_GRAPH_ENTRIES = 5000  # in the average graph of a set


class Batch(NamedTuple):
    """The outputs are those of the first R input nodes."""

    nodes: Any  # [S], the input nodes' places in the graph, or -1 for padding
    features: Any  # [S, D]
    blocks: tuple[Block, ...]  # one for each layer, or one for all

    @property
    def adjacency(self) -> Any:
        return self.blocks if len(self.blocks) > 1 else self.blocks[0]


class Loader:
    """Cuts batches, as NumPy arrays, for a model of `depth` layers."""

    def __init__(self, graph: Graph, scaling: Scaling, depth: int) -> None:
        self.graph, self.scaling, self.depth = graph, scaling, depth
        self.neighborhoods = Neighborhoods(graph.adjacency)
        spread = np.unique(np.linspace(0, graph.num_nodes - 1, 256).astype(int))
        self.density = float((scaling.apply(graph.features[spread]) != 0).mean())

    def receptive_field(self, targets: np.ndarray, dense: bool = False, masks: bool = False) -> Batch:
        """All that the targets' outputs depend on, laid out for the fastest products."""
        nodes, blocks = targets, list[Block]()
        while len(blocks) < self.depth:
            nodes, block = self.neighborhoods.hop(nodes)
            blocks.insert(0, densified(block) if dense else block.prepared())
            if len(nodes) == len(targets):
                break
        features = self.rows(nodes)
        if self.density < (SPARSE_BELOW_WITH_MASKS if masks else SPARSE_BELOW):
            return Batch(nodes, with_layouts(from_scipy(sp.csr_array(features))), tuple(blocks))
        return Batch(nodes, to_dense(features), tuple(blocks))

    def sampled(self, targets: np.ndarray, samples: Sequence[Sample | None]) -> Batch:
        """The targets' neighbours, hop by hop, padded to a few sizes."""
        nodes, blocks = self.padded_hops(targets, samples)
        return Batch(nodes, self.padded_features(nodes), blocks)

    def padded_hops(
        self, nodes: np.ndarray, samples: Sequence[Sample | None]
    ) -> tuple[np.ndarray, tuple[SparseBlock, ...]]:
        blocks = list[SparseBlock]()
        for sample in samples:
            nodes, block = self.neighborhoods.hop(nodes, sample)
            nodes = pad(nodes, _few_sizes(len(nodes)), PADDING)
            blocks.insert(0, pad_block(block, _few_sizes(len(block.present)), len(nodes)))
        return nodes, tuple(blocks)

    def graphs(self, members: np.ndarray) -> Batch:
        """These graphs of a set as one graph."""
        nodes = np.concatenate([np.zeros(0, int), *(self.nodes_by_graph[member] for member in members)])
        return self._closed(pad(nodes, padded_size(len(nodes), 8 if self.large_graphs else 4), PADDING))

    def stacked_graphs(self, members: np.ndarray, count: int) -> Batch:
        """As `graphs`, but each padded to one size: the nodes are [count, N], the features [count, N, D]."""
        graphs = [self.nodes_by_graph[member] for member in members]
        nodes = np.full((count, padded_size(max(map(len, graphs), default=0), per_doubling=2)), PADDING)
        for row, graph in zip(nodes, graphs, strict=False):
            row[: len(graph)] = graph
        batch = self._closed(nodes.ravel(), dense=True)
        return Batch(nodes, batch.features.reshape(*nodes.shape, -1), batch.blocks)

    def _closed(self, nodes: np.ndarray, dense: bool = False) -> Batch:
        block = self.neighborhoods.hop(nodes)[1]
        # The densest graph sets the room for entries, so nearly all batches of one size share a program.
        per_node = self._most_entries_per_node
        while per_node > 1 and per_node // 2 * len(nodes) >= len(block.present):
            per_node //= 2
        block = pad_block(block, per_node * len(nodes), len(nodes))
        if self.large_graphs:
            width, further = self._room
            block = block.prepared(Room(width, min(further, per_node / width)))
        return Batch(nodes, to_dense(self.rows(nodes)) if dense else self.padded_features(nodes), (block,))

    def padded_features(self, nodes: np.ndarray) -> Any:
        features = self.rows(nodes)
        if self.density >= SPARSE_BELOW_WITHOUT_LAYOUTS:
            return to_dense(features)
        matrix = from_scipy(sp.csr_array(features))
        return pad_matrix(matrix, _few_sizes(len(matrix.rows)), features.shape[1])

    def rows(self, nodes: np.ndarray) -> Matrix:
        """Scaled features. Padding gets those of some node, which no real node hears."""
        if self._scaled is None:
            return self.scaling.apply(self.graph.features[nodes])
        return (
            self._scaled.take(nodes, axis=0) if isinstance(self._scaled, np.ndarray) else self._scaled[nodes]
        )

    @cached_property
    def _scaled(self) -> Matrix | None:
        """All scaled features, unless they are too many to keep in memory."""
        features = self.graph.features
        stays_sparse = sp.issparse(features) and self.scaling.kind != "standard"
        fits = stays_sparse or 4.0 * features.shape[0] * features.shape[1] < psutil.virtual_memory().total / 8
        return self.scaling.apply(features) if fits else None

    @property
    def large_graphs(self) -> bool:
        """Whether steps on a set's graphs are long enough to repay layouts, and programs for more sizes."""
        return self.graph.adjacency.nnz > LARGE_GRAPH_ENTRIES * len(self.nodes_by_graph)

    @cached_property
    def _most_entries_per_node(self) -> int:
        return math.ceil(self._highest_mean(self.neighborhoods.counts + 1))

    @cached_property
    def _room(self) -> Room:
        width, neighbors = int(np.clip(self._most_entries_per_node // 2, 4, 16)), self.neighborhoods.neighbors
        both_ways = self.neighborhoods.counts, np.bincount(neighbors.indices, minlength=neighbors.shape[0])
        return Room(width, max(self._highest_mean(further_chunks(n + 1, width, width)) for n in both_ways))

    def _highest_mean(self, of_nodes: np.ndarray) -> float:
        ids = np.asarray(self.graph.graph_ids)
        return float((np.bincount(ids, of_nodes) / np.bincount(ids)).max())

    @cached_property
    def nodes_by_graph(self) -> list[np.ndarray]:
        return nodes_by_graph(self.graph)


def nodes_by_graph(graph: Graph) -> list[np.ndarray]:
    ids = np.asarray(graph.graph_ids)
    return np.split(ids.argsort(kind="stable"), np.bincount(ids).cumsum()[:-1])


def _few_sizes(size: int) -> int:
    # Compiling takes longer than thousands of small steps, so small sizes are padded further.
    return padded_size(max(size, 256), per_doubling=1 if size < 1 << 14 else 4)


def tensors(batch: Any) -> Any:
    return tf.nest.map_structure(tf.constant, batch)
