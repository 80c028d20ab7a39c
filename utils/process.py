"""The originals' preprocessing, with their names, arguments and return values.

`adj[i, j] != 0` means that node i attends to, or gathers from, node j. No function here transposes that.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from utils.constants import MASKED
from utils.data.datasets import load_dataset
from utils.data.features import Matrix, MatrixLike, to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling, normalize_rows
from utils.errors import InputError, require_memory

SparseTuple = tuple[np.ndarray, np.ndarray, tuple[int, ...]]  # the arguments of tf.SparseTensor
OriginalData = tuple[Matrix, ...]


class _Adjacency(sp.csr_array):
    """A CSR array that also takes `adj[np.newaxis]`, the originals' way to make a dense batch of one."""

    def __getitem__(self, key: object) -> np.ndarray | sp.csr_array:
        return self.toarray()[np.newaxis] if key is np.newaxis else super().__getitem__(key)


def load_data(dataset_str: str, data_dir: str | Path | None = None) -> OriginalData:
    """Return `adj, features, y_train, y_val, y_test, train_mask, val_mask, test_mask`.

    `adj` and `features` are sparse. Each `y` is one-hot inside its mask and zero outside it.
    """
    return _as_original_tuple(load_dataset(dataset_str, data_dir))


def load_random_data(size: int) -> OriginalData:
    """What `load_data` returns, for a random directed graph with 1,000 features and 7 classes."""
    rng = np.random.default_rng(np.random.randint(2**31))  # follows np.random.seed, as the original does
    train_mask = np.arange(size) < size // 2
    graph = Graph(
        adjacency=sp.random_array((size, size), density=0.002, format="csr", dtype=np.float32, rng=rng),
        features=sp.random_array((size, 1000), density=0.015, format="csr", dtype=np.float32, rng=rng),
        labels=rng.integers(7, size=size),
        train_mask=train_mask,
        val_mask=~train_mask,
        test_mask=~train_mask,
        ids=np.arange(size),
        class_names=tuple("0123456"),
    )
    return _as_original_tuple(graph)


def _as_original_tuple(graph: Graph) -> OriginalData:
    if graph.labels is None:
        raise InputError(f"{graph.name} has no labels. Read it with load_dataset instead.")
    y = graph.labels == 1 if graph.multilabel else graph.labels[:, None] == np.arange(len(graph.class_names))
    masks = (graph.train_mask, graph.val_mask, graph.test_mask)
    masked_ys = [(y & mask[:, np.newaxis]).astype(np.float32) for mask in masks]
    return _Adjacency(graph.adjacency), sp.csr_array(graph.features, dtype=np.float32), *masked_ys, *masks


def sparse_to_tuple(
    sparse_mx: MatrixLike | list[MatrixLike], insert_batch: bool = False
) -> SparseTuple | list[SparseTuple]:
    """`(indices, values, shape)` in row-major order, for a sparse matrix or for each in a list.

    `insert_batch` adds a leading axis of length 1.
    """
    if isinstance(sparse_mx, list):
        return [_as_tuple(matrix, insert_batch) for matrix in sparse_mx]
    return _as_tuple(sparse_mx, insert_batch)


def _as_tuple(sparse_mx: MatrixLike, insert_batch: bool = False) -> SparseTuple:
    matrix = sp.csr_array(sparse_mx, copy=True)
    matrix.sum_duplicates()
    entries = matrix.tocoo()
    coords, shape = entries.coords, entries.shape
    if insert_batch:
        coords, shape = (np.zeros_like(entries.row), *coords), (1, *shape)
    return np.column_stack(coords).astype(np.int64), entries.data, shape


def preprocess_features(features: MatrixLike) -> tuple[np.ndarray, SparseTuple]:
    """Divide each row by the sum of its magnitudes. Return the result dense, and as a sparse tuple."""
    normalized = normalize_rows(sp.csr_array(features))
    return to_dense(normalized), _as_tuple(normalized)


def standardize_data(f: MatrixLike, train_mask: np.ndarray) -> np.ndarray:
    """Standardise features on the training nodes, dropping the columns that are constant on those."""
    features, train_mask = to_dense(f), np.asarray(train_mask, bool)
    if not train_mask.any():
        raise InputError("train_mask selects no node, so there is nothing to standardise on.")
    varies = (features[train_mask] != features[train_mask.argmax()]).any(axis=0)
    return Scaling.standard(features, train_mask).apply(features)[:, varies]


def normalize_adj(adj: MatrixLike) -> sp.coo_array:
    """D^-1/2 A D^-1/2, where D holds the row sums of A. A node whose row is empty gets zeros."""
    adj = sp.csr_array(adj, dtype=np.float64)
    degrees = adj.sum(axis=1)
    if (degrees < 0).any():
        raise InputError(f"The edge weights of node {degrees.argmin()} sum below zero. Make them positive.")
    scale = sp.diags_array(np.where(degrees > 0, degrees, np.inf) ** -0.5)
    return (scale @ adj @ scale).sorted_indices().astype(np.float32).tocoo()


def preprocess_adj(adj: MatrixLike) -> SparseTuple:
    """The GCN's D^-1/2 (A + I) D^-1/2, as a sparse tuple."""
    adj = sp.csr_array(adj)
    return _as_tuple(normalize_adj(adj + sp.eye_array(adj.shape[0])))


def preprocess_adj_bias(adj: MatrixLike) -> SparseTuple:
    """The edges that `sp_attn_head` attends over, self-loops included, as a sparse tuple of ones."""
    return _as_tuple(_links_with_self_loops(adj).astype(np.float32))


def adj_to_bias(adj: MatrixLike, sizes: Sequence[int], nhood: int = 1) -> np.ndarray:
    """The bias of `attn_head`, [graphs, N, N]: 0 for the nodes within `nhood` hops, and -1e9 for the rest.

    Graph g has `sizes[g]` nodes; its padding nodes attend to themselves alone. The result is float32, except
    that a float16 `adj` gives float16, with a value that fits there in place of -1e9.
    """
    adj = to_dense(adj)
    if adj.ndim != 3 or adj.shape[1] != adj.shape[2] or len(sizes) != adj.shape[0]:
        raise InputError(
            f"adj_to_bias takes [graphs, nodes, nodes] and a size for each graph, not shape {adj.shape} and "
            f"{len(sizes)} sizes. For one graph, pass adj[np.newaxis] and [nb_nodes]."
        )
    dtype = np.float16 if adj.dtype == np.float16 else np.float32
    require_memory(4.0 * np.prod(adj.shape), f"A dense bias of shape {adj.shape}", "Use preprocess_adj_bias.")
    bias = np.full(adj.shape, max(MASKED, float(np.finfo(dtype).min) / 2), dtype)
    for graph, size in enumerate(sizes):
        one_hop = _links_with_self_loops(adj[graph, :size, :size])
        bias[graph][sp.linalg.matrix_power(one_hop, nhood).nonzero()] = 0
        np.fill_diagonal(bias[graph], 0)
    return bias


def _links_with_self_loops(adj: MatrixLike) -> sp.csr_array:
    links = sp.csr_array(adj != 0)
    return links + sp.eye_array(links.shape[0], dtype=bool)
