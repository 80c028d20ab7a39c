"""Receptive fields of one shape for different splits of a graph, so that one program serves them all.

The shapes are a typical split's with a margin, or the whole graph's. That costs time, so a graph's one own
split is left as it is.
"""

import math
import zlib

import numpy as np
import tensorflow as tf

from utils.batches.loader import Batch, Loader, laid_out
from utils.batches.neighborhoods import PADDING, pad, pad_block, pad_matrix
from utils.data.graph import Graph
from utils.ops import tuning
from utils.ops.layouts import with_layouts
from utils.ops.sparse import SparseMatrix

_first_splits: dict[
    tuple[int, ...], int
] = {}  # a checksum of the first nodes seen, by their number and graph


def padded_field(loader: Loader, targets: np.ndarray, dense: bool, masks: bool = False) -> Batch:
    """`loader.receptive_field`, with further outputs that are padding."""
    graph = loader.graph
    # Padding a dense block would cost its square.
    if dense or len(targets) == graph.num_nodes or _is_own_split(graph, targets):
        return loader.receptive_field(targets, dense, masks)
    field, nodes = loader.plain_field(targets, masks), _typical(loader.neighborhoods.counts, len(targets))
    whole = loader.depth * (graph.adjacency.nnz + graph.num_nodes)
    if graph.split_varies and whole < tuning.MOST_PADDING * _entries(field) + tuning.SMALL_GRAPH_ENTRIES:
        others = np.setdiff1d(np.arange(graph.num_nodes), targets, assume_unique=True)
        return loader.receptive_field(np.concatenate([targets, others]), dense, masks)
    typical = laid_out(loader.plain_field(nodes, masks))
    for margin in tuning.SPLIT_MARGINS:
        like = _grown(typical, 1 + margin / math.sqrt(len(nodes)))
        if _entries(like) > tuning.MOST_PADDING * _entries(field) + tuning.SMALL_INPUT:
            break
        if (_sizes(field) <= _sizes(like)).all():
            padded = _padded(field, like)
            if _further_chunks(padded) == _further_chunks(like):
                return padded
    return laid_out(field)


def _is_own_split(graph: Graph, nodes: np.ndarray) -> bool:
    """Whether it was given, not drawn, and is the first that this process sees of the graph."""
    key, checksum = (graph.num_nodes, graph.adjacency.nnz, len(nodes)), zlib.crc32(nodes.tobytes())
    return (
        not (graph.split_drawn or graph.split_varies) and _first_splits.setdefault(key, checksum) == checksum
    )


def _typical(degrees: np.ndarray, count: int) -> np.ndarray:
    """About `count` nodes, of all degrees."""
    unit = 2 ** int(math.log2(count) / 2)
    size = min(round(count / unit) * unit, len(degrees))
    return np.argsort(-degrees, kind="stable")[np.arange(size) * len(degrees) // size]


def _grown(batch: Batch, factor: float) -> Batch:
    """Arrays with more rows, of which only the shapes count."""

    def grown(array: np.ndarray) -> np.ndarray:
        return np.broadcast_to(0, (math.ceil(len(array) * factor) + tuning.SPARE_ROWS, *array.shape[1:]))

    return tf.nest.map_structure(grown, batch)


def _padded(field: Batch, like: Batch) -> Batch:
    blocks = tuple(
        pad_block(block, len(other.present), len(other.degrees), other.num_receivers).prepared(other.matrix)
        for block, other in zip(field.blocks, like.blocks, strict=True)
    )
    features = field.features
    if isinstance(features, np.ndarray):
        features = pad(features, len(like.nodes))
    elif isinstance(other := like.features, SparseMatrix):
        matrix = pad_matrix(features, len(other.rows), features.num_columns, len(like.nodes))
        features = with_layouts(matrix, np.arange(len(matrix.rows)) < len(features.rows), other)
    return Batch(pad(field.nodes, len(like.nodes), PADDING), features, blocks)


def _matrices(batch: Batch) -> list[SparseMatrix]:
    return [m for m in (batch.features, *(b.matrix for b in batch.blocks)) if isinstance(m, SparseMatrix)]


def _sizes(batch: Batch) -> np.ndarray:
    return np.array([len(batch.nodes), *(n for m in _matrices(batch) for n in (len(m.rows), m.num_rows))])


def _further_chunks(batch: Batch) -> list[int]:
    return [len(layout.further_rows) for matrix in _matrices(batch) for layout in matrix.layouts]


def _entries(batch: Batch) -> int:
    return sum(len(block.present) for block in batch.blocks)
