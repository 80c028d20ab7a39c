"""From edges in any order and form to one sorted adjacency matrix without repeats."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from utils.data.features import MatrixLike
from utils.errors import InputError


def edge_list(
    sources: ArrayLike, targets: ArrayLike, num_nodes: int, weights: ArrayLike | None = None
) -> sp.coo_array:
    """The matrix in which each target gathers from its source."""
    weights = np.broadcast_to(np.float32(1), np.shape(sources)) if weights is None else weights
    return sp.coo_array((weights, (targets, sources)), shape=(num_nodes, num_nodes))


def checked_adjacency(matrix: MatrixLike, directed: bool) -> tuple[sp.csr_array, bool, list[str]]:
    """`matrix` as `Graph.adjacency`, whether that lost the direction of some edge, and notes."""
    entries = sp.coo_array(matrix) if sp.issparse(matrix) else np.asarray(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1] or entries.dtype.kind not in "biuf":
        raise InputError(
            f"The adjacency must be a square matrix of numbers, not {entries.dtype} of shape {entries.shape}."
        )
    if entries.shape[0] == 0:
        raise InputError("The graph has no nodes.")
    if isinstance(entries, np.ndarray):
        entries = sp.coo_array(entries.astype(float, copy=False))
    rows, columns, weights = entries.row, entries.col, entries.data
    lightest, heaviest = (weights.min(), weights.max()) if len(weights) else (1, 1)
    if not (lightest >= 0 and float(heaviest) <= np.finfo(np.float32).max.item()):
        bad = heaviest if lightest >= 0 else lightest
        raise InputError(f"An edge has the weight {bad}. Weights must be finite, 0 or more.")

    notes = []
    if np.float32(lightest) == 0:
        kept = weights.astype(np.float32) != 0
        notes.append(f"Dropped {np.count_nonzero(~kept):,} edges of weight 0.")
        rows, columns, weights = rows[kept], columns[kept], weights[kept]
    if lightest == heaviest == 1:
        given = sp.csr_array((np.ones(len(rows), bool), (rows, columns)), entries.shape)
    else:
        given = _with_largest_weights(sp.coo_array((weights, (rows, columns)), entries.shape, np.float32))
    adjacency = given if directed else given.maximum(given.T)
    mirrored = not np.array_equal(adjacency.data, given.data)
    adjacency.data = adjacency.data.astype(np.float32, copy=False)
    return adjacency, mirrored, notes


def _with_largest_weights(entries: sp.coo_array) -> sp.csr_array:
    entries.has_canonical_format = True  # or SciPy would add up the weights of a repeated edge
    matrix = entries.tocsr()
    matrix.sort_indices()
    is_first = np.ones(matrix.nnz + 1, bool)
    is_first[1:-1] = matrix.indices[1:] != matrix.indices[:-1]
    is_first[matrix.indptr] = True
    repeats = np.flatnonzero(~is_first)
    firsts = np.maximum.accumulate(np.where(is_first[repeats - 1], repeats - 1, 0))
    np.maximum.at(matrix.data, firsts, matrix.data[repeats])
    matrix.data[repeats] = 0
    matrix.eliminate_zeros()
    return matrix
