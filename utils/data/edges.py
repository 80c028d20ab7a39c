"""From edges in any order and form to one sorted adjacency matrix without repeats."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.errors import InputError


def edge_list(sources: Any, targets: Any, num_nodes: int, weights: Any = None) -> sp.coo_array:
    """The matrix in which each target gathers from its source."""
    weights = np.ones(len(sources), np.float32) if weights is None else weights
    return sp.coo_array((weights, (targets, sources)), shape=(num_nodes, num_nodes))


def checked_adjacency(matrix: Any, directed: bool) -> tuple[sp.csr_array, list[str]]:
    """`matrix` as `Graph.adjacency`, and notes. An edge given several times keeps its largest weight."""
    matrix = matrix if sp.issparse(matrix) else np.asarray(matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"The adjacency must be a square matrix of numbers, not {matrix.dtype} of shape {matrix.shape}."
        )
    if matrix.shape[0] == 0:
        raise InputError("The graph has no nodes.")
    entries = matrix.tocoo() if sp.issparse(matrix) else sp.coo_array(matrix.astype(float, copy=False))
    rows, columns, weights = entries.row, entries.col, entries.data
    usable = (weights >= 0) & (weights <= np.finfo(np.float32).max)
    if not usable.all():
        raise InputError(f"An edge has the weight {weights[~usable][0]}. Weights must be finite, 0 or more.")

    notes = []
    weights = weights.astype(np.float32, copy=False)
    if not weights.all():
        kept = weights != 0
        notes.append(f"Dropped {np.count_nonzero(~kept):,} edges of weight 0.")
        rows, columns, weights = rows[kept], columns[kept], weights[kept]
    if not directed:
        rows, columns, weights = np.r_[rows, columns], np.r_[columns, rows], np.r_[weights, weights]
    return _merge_repeats(rows, columns, weights, matrix.shape[0]), notes


def _merge_repeats(rows: np.ndarray, columns: np.ndarray, weights: np.ndarray, size: int) -> sp.csr_array:
    # SciPy would add repeats up, and one sort of packed keys is several times faster than its conversion.
    keys = rows.astype(np.int64)
    keys <<= 32
    keys |= columns
    weighted = (weights != 1).any()
    if weighted:
        order = keys.argsort()
        keys, weights = keys[order], weights[order]
    else:
        keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    keys = keys[is_first]
    weights = np.maximum.reduceat(weights, np.flatnonzero(is_first)) if weighted else weights[: len(keys)]
    index_type = sp.get_index_dtype(maxval=max(len(keys), size))
    row_starts = keys.searchsorted(np.arange(size + 1, dtype=np.int64) << 32).astype(index_type)
    keys &= 0xFFFFFFFF
    return sp.csr_array((weights, keys.astype(index_type), row_starts), shape=(size, size))
