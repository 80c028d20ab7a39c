"""From edges in any order and form to one sorted adjacency matrix without repeats."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.data.blocks import map_blocks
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
    directions = [(rows, columns)] if directed else [(rows, columns), (columns, rows)]
    size, keys = matrix.shape[0], _keys(directions)
    if lightest == heaviest == 1:
        _sort(keys)
        _, columns, row_starts = _distinct_entries(keys, size)
        del keys
        weights = np.ones(len(columns), np.float32)
    else:
        order = keys.argsort()
        is_first, columns, row_starts = _distinct_entries(keys[order], size)
        weights = weights.astype(np.float32).take(order, mode="wrap")
        weights = np.maximum.reduceat(weights, np.flatnonzero(is_first))  # SciPy would add repeats up
    return sp.csr_array((weights, columns, row_starts), shape=(size, size)), notes


def _sort(keys: np.ndarray) -> None:
    """In place, on two cores."""
    half = len(keys) // 2
    if half:
        keys.partition(half)
        with ThreadPoolExecutor() as pool:
            list(pool.map(np.ndarray.sort, (keys[:half], keys[half:])))


def _keys(directions: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Row and column in one integer. Sorting these is several times faster than SciPy's conversion."""
    keys = np.empty((len(directions), len(directions[0][0])), np.int64)

    def fill(block: slice) -> None:
        for part, (rows, columns) in zip(keys[:, block], directions, strict=True):
            part[:] = rows[block]
            part <<= 32
            part |= columns[block]

    map_blocks(fill, keys.shape[1])
    return keys.ravel()


def _distinct_entries(keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which of the sorted keys are no repeats, and CSR's two index arrays for those."""
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    repeats = np.flatnonzero(~is_first)
    index_type = sp.get_index_dtype(maxval=max(len(keys), size))
    columns, row_ends = np.empty(len(keys) - len(repeats), index_type), np.zeros(size + 1, index_type)

    def fill(block: slice) -> None:
        skipped = repeats.searchsorted([block.start, block.stop])
        low_halves = keys[block].astype(np.int32)
        columns[block.start - skipped[0] : block.stop - skipped[1]] = low_halves[is_first[block]]
        rows = keys[block.start : block.stop + 1] >> 32
        last = np.flatnonzero(rows[1:] != rows[:-1])  # of each row's entries
        ends = block.start + last + 1
        row_ends[rows[last] + 1] = ends - repeats.searchsorted(ends)

    map_blocks(fill, len(keys))
    row_ends[(keys[-1:] >> 32) + 1] = len(columns)
    return is_first, columns, np.maximum.accumulate(row_ends)  # an empty row ends with the one before
