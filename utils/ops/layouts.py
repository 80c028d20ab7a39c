"""Preparing a sparse matrix, in NumPy, for the products of `sparse.py`."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from utils.ops.sparse import Chunks, Layout, SparseMatrix

CHUNK_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16)  # wider ones are slower for each entry
SCATTER_COST = 14  # adding a chunk to its row takes as long as gathering this many entries
SLOT_COST = 500  # and each slot of a chunk makes the program longer to compile
# XLA vectorises a loop over narrow rows only if they divide evenly among its threads. This number of
# entries suits the usual numbers of cores.
EVEN_SHARES = 96


class Room(NamedTuple):
    """What fixes the shapes of layouts, so that matrices of one size share a program."""

    width: int  # of all chunks
    further: float  # chunks to a row
    transposed: bool = True  # whether the columns are known to fit too


def from_scipy(matrix: Any) -> SparseMatrix:
    """The entries of a SciPy matrix, in their stored order, as NumPy arrays."""
    entries = matrix.tocoo()
    rows, columns = (np.asarray(axis, np.int32) for axis in entries.coords)
    return SparseMatrix(rows, columns, entries.data, np.zeros((*entries.shape, 0), np.float32))


def with_layouts(
    matrix: SparseMatrix, used: np.ndarray | None = None, room: Room | None = None
) -> SparseMatrix:
    """Prepare a matrix of NumPy arrays for fast products with its `used` entries.

    It gains a filler of one or more entries of 0, whose weights must be 0 in every product.
    """
    entries = np.arange(len(matrix.rows)) if used is None else np.flatnonzero(used)
    filler = np.zeros((EVEN_SHARES - len(matrix.rows) % EVEN_SHARES, 0), np.float32)
    rows, columns, values = (np.pad(part, (0, len(filler))) for part in matrix[:3])
    num_rows, num_columns, _ = matrix.frame.shape
    layouts = [_cut(entries, rows, columns, num_rows, room)]
    if room is None or room.transposed:
        layouts.append(_cut(entries, columns, rows, num_columns, room))
    return SparseMatrix(rows, columns, values, matrix.frame, tuple(layouts), filler)


def _cut(
    entries: np.ndarray, rows: np.ndarray, columns: np.ndarray, num_rows: int, room: Room | None
) -> Layout:
    one_each = (entries, rows[entries], np.arange(len(entries) + 1))
    by_row = sp.csc_array(one_each, shape=(num_rows, len(entries))).tocsr()  # a counting sort
    counts = np.diff(by_row.indptr)
    first_width, further_width = (room.width, room.width) if room else _cheapest_widths(counts)
    further = further_chunks(counts, first_width, further_width)
    further_rows = np.arange(num_rows, dtype=np.int32).repeat(further)
    if room:
        further_rows = np.pad(further_rows, (0, math.ceil(room.further * num_rows) - len(further_rows)))

    # Both tables lie in one flat array while the entries are put in their slots.
    rank, split = np.arange(len(entries)) - by_row.indptr[:-1].repeat(counts), num_rows * first_width
    first_slot = (np.arange(num_rows) * first_width).repeat(counts)
    further_slot = (split + (further.cumsum() - further) * further_width - first_width).repeat(counts)
    slots = np.full(split + len(further_rows) * further_width, len(rows) - 1, np.int32)
    slots[rank + np.where(rank < first_width, first_slot, further_slot)] = by_row.data
    head, tail = slots[:split].reshape(-1, first_width), slots[split:].reshape(-1, further_width)
    if len(tail) > 4 * num_rows:  # long rows: chunks that read nearby columns run together, from the cache
        order = columns[tail[:, 0]].argsort(kind="stable")
        tail, further_rows = tail[order], further_rows[order]
    return Layout(Chunks(head, columns[head]), Chunks(tail, columns[tail]), further_rows)


def further_chunks(counts: np.ndarray, first_width: int, further_width: int) -> np.ndarray:
    return -(-np.maximum(counts - first_width, 0) // further_width)


def _cheapest_widths(counts: np.ndarray) -> tuple[int, int]:
    sizes, rows = np.unique_counts(counts)

    def cost(widths: tuple[int, int]) -> int:
        further = rows @ further_chunks(sizes, *widths)
        slots = (len(counts) + SLOT_COST) * widths[0] + (further + SLOT_COST) * widths[1]
        return slots + further * SCATTER_COST

    return min(itertools.product(CHUNK_WIDTHS, CHUNK_WIDTHS), key=cost)
