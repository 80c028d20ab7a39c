"""Find the row of each id that the edges name. For tens of millions, a pandas index alone is too slow."""

import numpy as np
import pandas as pd

from utils.data.blocks import map_blocks
from utils.data.columns.cells import as_text

SLOTS_PER_ID = 16  # at most, in a table of rows
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def positions_among(ids: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
    """[2, E] rows of `ids`, with -1 for an end that is none of them.

    Ends are non-negative integers, Python strings, or bytes whose width is a multiple of 8.
    """
    if ends[0].dtype.kind == "S":
        return _by_hash(ids, np.array(list(map(str.encode, ids)), ends[0].dtype), ends)
    if ends[0].dtype == object or ids.dtype == object:
        return _by_index(ids, np.concatenate(ends)).reshape(len(ends), -1)
    return _by_value(ids, ends) if ids.max() < SLOTS_PER_ID * len(ids) else _by_hash(ids, ids, ends)


def _by_index(ids: np.ndarray, values: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    if ids.dtype != np.int64 or values.dtype != np.int64:
        ids, distinct = ids if ids.dtype == object else as_text(ids), as_text(distinct)
    return pd.Index(ids, dtype=ids.dtype).get_indexer(pd.Index(distinct, dtype=ids.dtype))[codes]


def _by_value(ids: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
    table = np.full(ids.max() + 2, -1, np.int32)  # ends beyond all ids are clipped to the last slot
    table[ids] = np.arange(len(ids))
    positions = np.empty((len(ends), len(ends[0])), np.int32)

    def look_up(block: slice) -> None:
        for side, end in enumerate(ends):
            table.take(end[block], mode="clip", out=positions[side, block])

    map_blocks(look_up, positions.shape[1])
    return positions


def _by_hash(ids: np.ndarray, keys: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
    """`keys` are the ids in the ends' dtype. Ends that do not find their own in its slot use the index."""
    bits = (SLOTS_PER_ID * len(ids)).bit_length() - 1
    table = np.zeros(1 << bits, np.int32)
    table[_slots(keys, bits)] = np.arange(len(ids))
    positions = np.empty((len(ends), len(ends[0])), np.int32)
    missed = np.empty(positions.shape, bool)

    def look_up(block: slice) -> None:
        for side, end in enumerate(ends):
            rows = table.take(_slots(end[block], bits), mode="clip", out=positions[side, block])
            missed[side, block] = keys.take(rows) != end[block]

    map_blocks(look_up, positions.shape[1])
    rest = np.concatenate([end[mask] for end, mask in zip(ends, missed, strict=True)])
    positions[missed] = _by_index(ids, rest)
    return positions


def _slots(keys: np.ndarray, bits: int) -> np.ndarray:
    first, *rest = np.ascontiguousarray(keys).view(np.uint64).reshape(len(keys), -1).T
    hashes = first * _SCRAMBLE
    for word in rest:
        hashes = (hashes ^ (hashes >> 32) ^ word) * _SCRAMBLE
    return (hashes >> (64 - bits)).view(np.int64)
