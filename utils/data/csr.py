"""Build a CSR matrix with one sort of packed integers.

SciPy's conversion would add repeated entries up, and takes several times as long.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

from utils.data.blocks import map_blocks

KEY_BITS = 64


def sorted_csr(
    rows: np.ndarray, columns: np.ndarray, weights: np.ndarray | None, size: int, *, symmetric: bool
) -> sp.csr_array:
    """A repeated entry keeps its largest weight. Without `weights`, all are 1."""
    bits = (size - 1).bit_length()
    keys = _keys([(rows, columns), (columns, rows)] if symmetric else [(rows, columns)], bits)
    if weights is None:
        _sort(keys.ravel())
    else:
        weights = _sort_with_weights(keys, 2 * bits, weights)
    is_first, indices, row_starts = _distinct_entries(keys.ravel(), bits, size)
    del keys
    if weights is None:
        values = np.ones(len(indices), np.float32)
    else:
        values, repeats = weights[is_first], np.flatnonzero(~is_first)
        np.maximum.at(values, repeats - np.arange(len(repeats)) - 1, weights[repeats])
    return sp.csr_array((values, indices, row_starts), shape=(size, size))


def _keys(directions: list[tuple[np.ndarray, np.ndarray]], bits: int) -> np.ndarray:
    """[directions, E], each a row above a column of `bits` bits."""
    keys = np.empty((len(directions), len(directions[0][0])), np.int64)

    def fill(block: slice) -> None:
        for part, (rows, columns) in zip(keys[:, block], directions, strict=True):
            part[:] = rows[block]
            part <<= bits
            part |= columns[block]

    map_blocks(fill, keys.shape[1])
    return keys


def _sort(keys: np.ndarray) -> None:
    """In place, on two cores."""
    if half := len(keys) // 2:
        keys.partition(half)
        with ThreadPoolExecutor() as pool:
            list(pool.map(np.ndarray.sort, (keys[:half], keys[half:])))


def _sort_with_weights(keys: np.ndarray, key_bits: int, weights: np.ndarray) -> np.ndarray:
    """Sort `keys` in place, and return the weight of each."""
    flat, edge_bits = keys.ravel().view(np.uint64), len(weights).bit_length()
    if key_bits + edge_bits > KEY_BITS:
        order = flat.argsort()
        flat[:] = flat[order]
        return weights.take(order, mode="wrap")
    ordered = np.empty(len(flat), weights.dtype)

    # Each key carries its edge's number through the sort, which spares the far slower argsort.
    def pack(block: slice) -> None:
        keys[:, block] <<= edge_bits
        keys[:, block] |= np.arange(block.start, block.stop)

    def unpack(block: slice) -> None:
        ordered[block] = weights.take(flat[block].view(np.int64) & ((1 << edge_bits) - 1))
        flat[block] >>= edge_bits

    map_blocks(pack, len(weights))
    _sort(flat)
    map_blocks(unpack, len(flat))
    return ordered


def _distinct_entries(keys: np.ndarray, bits: int, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which of the sorted keys are no repeats, and CSR's two index arrays for those."""
    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    repeats = np.flatnonzero(~is_first)
    index_type = sp.get_index_dtype(maxval=max(len(keys), size))
    columns, row_ends = np.empty(len(keys) - len(repeats), index_type), np.zeros(size + 1, index_type)

    def fill(block: slice) -> None:
        start, stop = np.array([block.start, block.stop]) - repeats.searchsorted([block.start, block.stop])
        columns[start:stop] = (keys[block].astype(index_type) & ((1 << bits) - 1))[is_first[block]]
        rows = keys[block.start : block.stop + 1] >> bits
        last = np.flatnonzero(rows[1:] != rows[:-1])  # of each row's entries
        ends = block.start + last + 1
        row_ends[rows[last] + 1] = ends - repeats.searchsorted(ends)

    map_blocks(fill, len(keys))
    row_ends[(keys[-1:] >> bits) + 1] = len(columns)
    return is_first, columns, np.maximum.accumulate(row_ends)  # an empty row ends with the one before
