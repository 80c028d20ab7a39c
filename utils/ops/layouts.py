"""Preparing a sparse matrix, in NumPy, for the products of `sparse.py`."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from utils.ops import tuning
from utils.ops.sparse import Chunks, Layout, SparseMatrix


class Capacity(NamedTuple):
    """What fixes the shapes of layouts, so that matrices of one size share a program."""

    width: int  # of all chunks
    further: float  # chunks to a row
    transposed: bool = True  # whether the columns are known to fit too


def from_scipy(matrix: sp.sparray) -> SparseMatrix:
    """The entries of a SciPy matrix, in their stored order, as NumPy arrays."""
    entries = matrix.tocoo()
    rows, columns = (np.asarray(axis, np.int32) for axis in entries.coords)
    return SparseMatrix(rows, columns, entries.data, np.zeros((*entries.shape, 0), np.float32))


def with_layouts(
    matrix: SparseMatrix, used: np.ndarray | None = None, capacity: Capacity | SparseMatrix | None = None
) -> SparseMatrix:
    """Prepare a matrix of NumPy arrays for fast products with its `used` entries.

    It is padded with one or more entries of 0, whose weights must be 0 in every product. Its layouts get
    the shapes of a `capacity`, or of another matrix's, as far as they fit in them.
    """
    entries = np.arange(len(matrix.rows)) if used is None else np.flatnonzero(used)
    padding = np.zeros((tuning.EVEN_SHARES - len(matrix.rows) % tuning.EVEN_SHARES, 0), np.float32)
    rows, columns, values = (np.pad(part, (0, len(padding))) for part in matrix[:3])
    num_rows, num_columns, _ = matrix.shape_holder.shape
    sides = [(rows, columns, num_rows), (columns, rows, num_columns)]
    shapes: list[tuple[int, ...]] = [(), ()]
    if isinstance(capacity, Capacity):
        width, further, transposed = capacity
        shapes = [(width, math.ceil(further * count), width) for *_, count in sides[: 1 + transposed]]
    elif capacity:
        shapes = [(first.entries.shape[1], *further.entries.shape) for first, further, _ in capacity.layouts]
    layouts = [_cut(entries, *side, shape) for side, shape in zip(sides, shapes, strict=False)]
    return SparseMatrix(rows, columns, values, matrix.shape_holder, tuple(layouts), padding)


def _cut(
    entries: np.ndarray, rows: np.ndarray, columns: np.ndarray, num_rows: int, shape: tuple[int, ...]
) -> Layout:
    """`shape` is empty, or the first chunks' width, and the further ones' least number and width."""
    one_each = (entries, rows[entries], np.arange(len(entries) + 1))
    by_row = sp.csc_array(one_each, shape=(num_rows, len(entries))).tocsr()  # a counting sort
    counts = np.diff(by_row.indptr)
    first_width, further_width = shape[::2] or _cheapest_widths(counts)
    further = further_chunks(counts, first_width, further_width)
    further_rows = np.arange(num_rows, dtype=np.int32).repeat(further)
    if shape:
        further_rows = np.pad(further_rows, (0, max(0, shape[1] - len(further_rows))))

    # Both tables lie in one flat array while the entries are put in their slots.
    rank, split = np.arange(len(entries)) - by_row.indptr[:-1].repeat(counts), num_rows * first_width
    first_slot = (np.arange(num_rows) * first_width).repeat(counts)
    further_slot = (split + (further.cumsum() - further) * further_width - first_width).repeat(counts)
    slots = np.full(split + len(further_rows) * further_width, len(rows) - 1, np.int32)
    slots[rank + np.where(rank < first_width, first_slot, further_slot)] = by_row.data
    head, tail = slots[:split].reshape(-1, first_width), slots[split:].reshape(-1, further_width)
    if len(tail) > tuning.LONG_ROW_CHUNKS * num_rows:
        order = columns[tail[:, 0]].argsort(kind="stable")
        tail, further_rows = tail[order], further_rows[order]
    return Layout(Chunks(head, columns[head]), Chunks(tail, columns[tail]), further_rows)


def further_chunks(counts: np.ndarray, first_width: int, further_width: int) -> np.ndarray:
    return -(-np.maximum(counts - first_width, 0) // further_width)


def _cheapest_widths(counts: np.ndarray) -> tuple[int, int]:
    sizes, rows = np.unique_counts(counts)

    def cost(widths: tuple[int, int]) -> int:
        further = rows @ further_chunks(sizes, *widths)
        slots = (len(counts) + tuning.SLOT_COST) * widths[0] + (further + tuning.SLOT_COST) * widths[1]
        return slots + further * tuning.SCATTER_COST

    return min(itertools.product(tuning.CHUNK_WIDTHS, tuning.CHUNK_WIDTHS), key=cost)
