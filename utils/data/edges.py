"""From edges in any order and form to one sorted adjacency matrix without repeats."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from utils.data.features import MatrixLike
from utils.errors import InputError

KEY_BITS = 64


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
    if directed:
        return _without_repeats([(rows, columns)], weights, size), False, notes
    adjacency = _without_repeats([(rows, columns), (columns, rows)], weights, size)
    mirrored = adjacency.nnz > len(rows) or not np.array_equal(
        adjacency.data, _without_repeats([(rows, columns)], weights, size).data
    )
    return adjacency, mirrored, notes


def _without_repeats(
    directions: list[tuple[np.ndarray, np.ndarray]], weights: np.ndarray | None, size: int
) -> sp.csr_array:
    """A repeated edge keeps its largest weight, where SciPy would add the weights up."""
    bits = (size - 1).bit_length()
    keys = np.array([rows for rows, _ in directions], np.uint64)
    keys <<= bits
    for part, (_, columns) in zip(keys, directions, strict=True):
        part |= columns.view(f"u{columns.itemsize}")
    if weights is None:
        (keys := keys.ravel()).sort()
    elif 2 * bits + (spare := len(weights).bit_length()) <= KEY_BITS:
        keys <<= spare  # each key carries its edge's number along, since argsort is far slower
        keys |= np.arange(len(weights), dtype=np.uint64)
        (keys := keys.ravel()).sort()
        weights = weights.take(keys.view(np.int64) & ((1 << spare) - 1))
        keys >>= spare
    else:
        keys, weights = keys.take(order := keys.argsort(axis=None)), weights.take(order, mode="wrap")
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    keys, repeats = keys[is_first], np.flatnonzero(~is_first)
    values = np.ones(len(keys), np.float32) if weights is None else weights[is_first]
    if weights is not None:
        np.maximum.at(values, repeats - np.arange(len(repeats)) - 1, weights[repeats])
    index = sp.get_index_dtype(maxval=max(len(keys), size))
    starts = keys.searchsorted(np.arange(size + 1, dtype=np.uint64) << bits).astype(index)
    return sp.csr_array((values, keys.astype(index) & ((1 << bits) - 1), starts), shape=(size, size))
