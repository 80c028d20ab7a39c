"""Batches of whole graphs from a set of them, padded so that few programs serve all."""

import math
from collections.abc import Callable

import numpy as np

from utils.batches.loader import Batch, Loader
from utils.batches.neighborhoods import PADDING, pad, pad_block
from utils.batches.streams import Stream
from utils.data.features import to_dense
from utils.data.graph import Graph
from utils.ops import tuning
from utils.ops.blocks import SparseBlock
from utils.ops.layouts import Capacity, further_chunks
from utils.ops.xla import padded_size


class GraphSet:
    def __init__(self, loader: Loader) -> None:
        self.loader, self.nodes = loader, nodes_by_graph(loader.graph)
        self.sizes = np.array([len(nodes) for nodes in self.nodes])
        self.large = loader.graph.adjacency.nnz > tuning.LARGE_GRAPH_ENTRIES * len(self.nodes)

        # The densest graph sets the capacity, so nearly all batches of one size share a program.
        neighbors = loader.neighborhoods.neighbors
        heard, told = np.diff(neighbors.indptr), np.bincount(neighbors.indices, minlength=neighbors.shape[0])
        self.entries_per_node = math.ceil(self._highest_mean(heard + 1))
        width = int(np.clip(self.entries_per_node // 2, 4, 16))
        further = max(
            self._highest_mean(further_chunks(counts + 1, width, width)) for counts in (heard, told)
        )
        self.capacity = Capacity(width, further)

    def stream(self, members: np.ndarray, sizes: np.ndarray, count: int, load: Callable) -> Stream:
        return Stream(members, sizes, count, load, 1 if self.large else tuning.SHORT_STEPS_PER_CALL)

    def joined(self, members: np.ndarray) -> Batch:
        """These graphs as one graph."""
        nodes = np.concatenate([np.zeros(0, int), *(self.nodes[member] for member in members)])
        nodes = pad(nodes, padded_size(len(nodes), per_doubling=8 if self.large else 4), PADDING)
        return Batch(nodes, self.loader.padded_features(nodes), (self._block(nodes),))

    def stacked(self, members: np.ndarray, count: int) -> Batch:
        """These graphs, each padded to one size: the nodes are [count, N], the features [count, N, D]."""
        size = padded_size(self.sizes[members].max(initial=0), per_doubling=2)
        nodes = stack([self.nodes[member] for member in members] or [members], (count, size), PADDING)
        features = to_dense(self.loader.rows(nodes.ravel())).reshape(*nodes.shape, -1)
        return Batch(nodes, features, (self._block(nodes),))

    def _block(self, nodes: np.ndarray) -> SparseBlock:
        block, per_node = self.loader.neighborhoods.hop(nodes.ravel())[1], self.entries_per_node
        if nodes.ndim == 2:  # of a graph that stands twice, each copy must hear itself
            (rows, columns), size = block.matrix[:2], nodes.shape[1]
            columns[:] = rows // size * size + columns % size
        while per_node > 1 and per_node // 2 * nodes.size >= len(block.present):
            per_node //= 2
        block = pad_block(block, per_node * nodes.size, nodes.size)
        width, further, _ = self.capacity
        return block.prepared(Capacity(width, min(further, per_node / width))) if self.large else block

    def _highest_mean(self, of_nodes: np.ndarray) -> float:
        return float((np.bincount(np.asarray(self.loader.graph.graph_ids), of_nodes) / self.sizes).max())


def nodes_by_graph(graph: Graph) -> list[np.ndarray]:
    ids = np.asarray(graph.graph_ids)
    return np.split(ids.argsort(kind="stable"), np.bincount(ids).cumsum()[:-1])


def stack(arrays: list[np.ndarray], shape: tuple[int, ...], padding: int = 0) -> np.ndarray:
    """An array [n, ...] for each graph, as one batch [B, N, ...] whose `shape` is (B, N)."""
    batch = np.full((*shape, *arrays[0].shape[1:]), padding, arrays[0].dtype)
    for row, array in zip(batch, arrays, strict=False):
        row[: len(array)] = array
    return batch
