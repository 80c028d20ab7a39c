"""From edges in any order and form to one sorted adjacency matrix without repeats."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.data.csr import sorted_csr
from utils.errors import InputError


def edge_list(sources: Any, targets: Any, num_nodes: int, weights: Any = None) -> sp.coo_array:
    """The matrix in which each target gathers from its source."""
    weights = np.broadcast_to(np.float32(1), len(sources)) if weights is None else weights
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
    lightest, heaviest = (weights.min(), weights.max()) if len(weights) else (1, 1)
    if not (lightest >= 0 and float(heaviest) <= np.finfo(np.float32).max.item()):
        bad = heaviest if lightest >= 0 else lightest
        raise InputError(f"An edge has the weight {bad}. Weights must be finite, 0 or more.")

    notes = []
    if np.float32(lightest) == 0:
        kept = weights.astype(np.float32) != 0
        notes.append(f"Dropped {np.count_nonzero(~kept):,} edges of weight 0.")
        rows, columns, weights = rows[kept], columns[kept], weights[kept]
    weights = None if lightest == heaviest == 1 else weights.astype(np.float32)
    return sorted_csr(rows, columns, weights, matrix.shape[0], symmetric=not directed), notes
