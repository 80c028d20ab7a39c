"""Blocks cut from a graph, as NumPy arrays. Node -1 is padding: it has no edges, not even a self-loop."""

import numpy as np
import scipy.sparse as sp

from utils.batches.sampling import Sample
from utils.constants import MASKED
from utils.ops.blocks import DenseBlock, SparseBlock
from utils.ops.sparse import SparseMatrix

PADDING = -1


class Neighborhoods:
    def __init__(self, adjacency: sp.csr_array) -> None:
        loops = adjacency.diagonal()
        self.neighbors = adjacency - sp.diags_array(loops, format="csr") if loops.any() else adjacency
        self.loop_weights = loops + 1
        self.degrees = adjacency.sum(axis=1) + 1
        self.counts = np.diff(self.neighbors.indptr)

    def hop(self, receivers: np.ndarray, sample: Sample | None = None) -> tuple[np.ndarray, SparseBlock]:
        """The senders of these distinct receivers, the receivers first, and the block between them."""
        real = np.flatnonzero(receivers != PADDING).astype(np.int32)
        nodes = receivers[real]
        counts, entries, weights = self._entries(nodes, sample)
        neighbors = self.neighbors.indices[entries]

        place = np.zeros(len(self.counts), np.int32)  # counted from 1, so that untouched pages cost nothing
        place[nodes] = real + 1
        new = _distinct(neighbors[place[neighbors] == 0])
        place[new] = np.arange(len(new)) + len(receivers) + 1
        senders = np.concatenate([receivers, new])

        shape_holder = np.zeros((len(receivers), len(senders), 0), np.float32)
        matrix = SparseMatrix(real.repeat(counts), place[neighbors] - 1, weights, shape_holder)
        matrix = matrix.with_self_loops(real, self.loop_weights[nodes], np.concatenate)
        matrix = matrix._replace(values=matrix.values.astype(np.float32, copy=False))
        return senders, SparseBlock(matrix, np.ones(len(matrix.rows), bool), self.degrees[senders])

    def field(self, targets: np.ndarray, depth: int) -> list[np.ndarray]:
        """The sorted nodes within 0, 1, ... `depth` hops of the targets."""
        fields = [np.sort(targets)]
        for _ in range(depth):
            reached = np.zeros(len(self.counts), bool)
            reached[fields[-1]] = reached[self.neighbors[fields[-1]].indices] = True
            fields.append(np.flatnonzero(reached))
        return fields

    def _entries(self, nodes: np.ndarray, sample: Sample | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many neighbours each node keeps, where those are stored, and their weights."""
        degrees = counts = self.counts[nodes]
        if sample:
            drawn = degrees > (0 if sample.replace else sample.fanout)
            counts = np.where(drawn, min(sample.fanout, np.iinfo(degrees.dtype).max), degrees)
        ranks = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
        if sample and drawn.any():
            ranks[drawn.repeat(counts)] = sample.ranks(nodes[drawn], degrees[drawn]).ravel()
        entries = self.neighbors.indptr[nodes].repeat(counts) + ranks
        weights = self.neighbors.data[entries]
        if sample and not sample.replace:  # the kept neighbours stand for all
            weights = weights * (degrees / np.maximum(counts, 1)).repeat(counts)
        return counts, entries, weights


def _distinct(nodes: np.ndarray) -> np.ndarray:
    nodes = np.sort(nodes)  # several times faster than np.unique
    return nodes[np.diff(nodes, prepend=-1) != 0]


def pad(array: np.ndarray, size: int, value: float = 0) -> np.ndarray:
    rows = np.full((size - len(array), *array.shape[1:]), value, array.dtype)
    return np.concatenate([array, rows])  # np.pad is slower


def pad_matrix(matrix: SparseMatrix, num_entries: int, num_columns: int, num_rows: int = 0) -> SparseMatrix:
    rows, columns, values = (pad(part, num_entries) for part in matrix[:3])
    shape = num_rows or len(matrix.shape_holder), num_columns, 0
    return SparseMatrix(rows, columns, values, np.zeros(shape, np.float32))


def pad_block(block: SparseBlock, num_entries: int, num_senders: int, num_receivers: int = 0) -> SparseBlock:
    matrix = pad_matrix(block.matrix, num_entries, num_senders, num_receivers)
    return SparseBlock(matrix, pad(block.present, num_entries), pad(block.degrees, num_senders))


def densified(block: SparseBlock) -> DenseBlock:
    rows, columns, values, shape_holder, *_ = block.matrix
    weights = sp.coo_array((values, (rows, columns)), shape=shape_holder.shape[:2]).toarray()[np.newaxis]
    return DenseBlock(weights, np.where(weights == 0, np.float32(MASKED), np.float32(0)), block.degrees)
