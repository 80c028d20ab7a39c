"""Batches of one graph's nodes: a receptive field, or a sample of one."""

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
from utils.ops import tuning
from utils.ops.blocks import Block, SparseBlock
from utils.ops.layouts import from_scipy, with_layouts
from utils.ops.xla import padded_size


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
        self.neighborhoods = Neighborhoods(scaling.edges(graph.adjacency))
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
        if self.density < (tuning.SPARSE_BELOW_WITH_MASKS if masks else tuning.SPARSE_BELOW):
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

    def padded_features(self, nodes: np.ndarray) -> Any:
        features = self.rows(nodes)
        if self.density >= tuning.SPARSE_BELOW_WITHOUT_LAYOUTS:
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


def _few_sizes(size: int) -> int:
    return padded_size(max(size, 256), per_doubling=1 if size < tuning.SMALL_BATCH else 4)


def tensors(batch: Any) -> Any:
    return tf.nest.map_structure(tf.constant, batch)
