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
    if (size := entries.shape[0]) == 0:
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
    weights = None if lightest == heaviest == 1 else weights.astype(np.float32)
    return *_without_repeats(rows, columns, weights, size, directed), notes


def _without_repeats(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None, size: int, directed: bool
) -> tuple[sp.csr_array, bool]:
    """A repeated edge keeps its largest weight, where SciPy would add the weights up."""
    keys = np.concatenate([rows] if directed else [rows, columns], dtype=np.int64)
    keys <<= 32
    keys[: len(rows)] += 2 * columns.astype(np.uint32)
    if not directed:
        keys[len(rows) :] += 2 * rows.astype(np.uint32) + 1  # the lowest bit marks a mirror image
    if weights is not None:
        weights = weights.take(keys.argsort(), mode="wrap")
    keys.sort()
    is_first = np.ones(len(keys), bool)
    is_first[1:] = (keys[1:] ^ keys[:-1]) > 1
    keys = keys[is_first]
    lower_half = keys.astype(np.uint32)
    mirrored, values = bool((lower_half & 1).any()), np.ones(len(keys), np.float32)
    if weights is not None:
        values, repeats = weights[is_first], np.flatnonzero(~is_first)
        np.maximum.at(values, repeats - np.arange(len(repeats)) - 1, weights[repeats])
        mirrored = mirrored or (not directed and not np.array_equal(values, weights[is_first]))
    starts = keys.searchsorted(np.arange(size + 1) << 32).astype(sp.get_index_dtype(maxval=len(keys)))
    return sp.csr_array((values, (lower_half >> 1).view(np.int32), starts), shape=(size, size)), mirrored
