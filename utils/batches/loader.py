"""Batches of one graph's nodes: a receptive field, or a sample of one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.neighborhoods import PADDING, Neighborhoods, densified, pad, pad_block, pad_matrix
from utils.batches.sampling import Sample
from utils.data.features import Matrix, to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import memory_limit
from utils.ops import tuning
from utils.ops.blocks import Block, SparseBlock
from utils.ops.layouts import from_scipy, with_layouts
from utils.ops.sparse import SparseMatrix
from utils.ops.xla import padded_size

# A batch with its targets, or whatever else a task's loss takes: arrays or tensors, in nested tuples.
Example: TypeAlias = tuple[Any, ...]


Nest = TypeVar("Nest")
B = TypeVar("B", bound=Block, covariant=True)


class Batch(NamedTuple, Generic[B]):
    """Arrays when it is cut, and tensors in a step. The outputs are those of the first R input nodes."""

    nodes: np.ndarray  # [S], the input nodes' places in the graph, or -1 for padding
    features: np.ndarray | SparseMatrix  # [S, D]
    blocks: tuple[B, ...]  # one for each layer, or one for all

    @property
    def adjacency(self) -> Block | tuple[Block, ...]:
        return self.blocks if len(self.blocks) > 1 else self.blocks[0]

    @property
    def inputs(self) -> list[object]:
        return [self.features, self.adjacency]


class Loader:
    """Cuts batches, as NumPy arrays, for a model of `depth` layers."""

    def __init__(self, graph: Graph, scaling: Scaling, depth: int) -> None:
        self.graph, self.scaling, self.depth = graph, scaling, depth
        self.neighborhoods = Neighborhoods(scaling.edges(graph.adjacency))
        spread = np.unique(np.linspace(0, graph.num_nodes - 1, 256).astype(int))
        self.density = float((scaling.apply(graph.features[spread]) != 0).mean())

    def is_sparse(self, masks: bool = False) -> bool:
        """Whether laid-out features are a sparse matrix. `masks` says that each head drops its own."""
        return self.density < (tuning.SPARSE_BELOW_WITH_MASKS if masks else tuning.SPARSE_BELOW)

    def receptive_field(self, targets: np.ndarray, dense: bool = False, masks: bool = False) -> Batch:
        """All that the targets' outputs depend on, laid out for the fastest products."""
        whole = len(targets) == self.graph.num_nodes  # then one block serves all layers
        return laid_out(self.plain_field(targets, masks, 1 if whole else self.depth), dense)

    def plain_field(self, targets: np.ndarray, masks: bool, depth: int | None = None) -> Batch[SparseBlock]:
        nodes, blocks = targets, list[SparseBlock]()
        for _ in range(depth or self.depth):
            nodes, block = self.neighborhoods.hop(nodes)
            blocks.insert(0, block)
        rows = self.rows(nodes)
        return Batch(
            nodes, from_scipy(sp.csr_array(rows)) if self.is_sparse(masks) else to_dense(rows), tuple(blocks)
        )

    def sampler(
        self, fanout: Sequence[int], replace: bool = False, heads: tuple[int, int] | None = None
    ) -> Callable[[np.ndarray, int, int], Batch]:
        """A stream's `load` for nodes with their sampled neighbours, the nearest hop's fan-out first.

        `heads` are the number and width of the first layer's, if that may sum its inputs before it projects.
        """
        tabled = heads and tuning.table_pays(*heads, fanout[-1], self.neighborhoods.counts.mean())

        def load(targets: np.ndarray, count: int, key: int) -> Batch:
            samples = [Sample(size, key + hop, replace) for hop, size in enumerate(fanout)]
            nodes, (farthest, *nearer) = self.padded_hops(pad(targets, count, PADDING), samples)
            farthest = farthest.as_table(fanout[-1] + 1) if tabled else farthest
            return Batch(nodes, self.padded_features(nodes), (farthest, *nearer))

        return load

    def padded_hops(
        self, nodes: np.ndarray, samples: Sequence[Sample | None]
    ) -> tuple[np.ndarray, tuple[SparseBlock, ...]]:
        blocks = list[SparseBlock]()
        for sample in samples:
            nodes, block = self.neighborhoods.hop(nodes, sample)
            nodes = pad(nodes, _few_sizes(len(nodes)), PADDING)
            blocks.insert(0, pad_block(block, _few_sizes(len(block.present)), len(nodes)))
        return nodes, tuple(blocks)

    def padded_features(self, nodes: np.ndarray) -> np.ndarray | SparseMatrix:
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
        fits = stays_sparse or 4.0 * features.shape[0] * features.shape[1] < memory_limit() / 8
        return self.scaling.apply(features) if fits else None


def laid_out(field: Batch[SparseBlock], dense: bool = False) -> Batch:
    features = with_layouts(field.features) if isinstance(field.features, SparseMatrix) else field.features
    return Batch(field.nodes, features, tuple(densified(b) if dense else b.prepared() for b in field.blocks))


def _few_sizes(size: int) -> int:
    return padded_size(max(size, 256), per_doubling=1 if size < tuning.SMALL_BATCH else 4)


def tensors(batch: Nest) -> Nest:
    return tf.nest.map_structure(tf.constant, batch)
