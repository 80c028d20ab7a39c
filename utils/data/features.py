"""Feature matrices: dense, sparse or memory-mapped."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from utils.data.spelling import plain
from utils.errors import InputError

Matrix: TypeAlias = np.ndarray | sp.csr_array
MatrixLike: TypeAlias = ArrayLike | sp.sparray | sp.spmatrix
Array = TypeVar("Array", bound=Any)  # NumPy's or TensorFlow's

BLOCK_VALUES = 1 << 20
ID_FEATURE_PREFIX = "node is "


def row_blocks(features: Matrix) -> Iterator[slice]:
    """Slices of rows that are small when dense, so that a memory-mapped array is never read whole."""
    step = max(1, BLOCK_VALUES // max(1, features.shape[1]))
    return (slice(start, start + step) for start in range(0, features.shape[0], step))


def to_dense(features: MatrixLike) -> np.ndarray:
    return features.toarray() if isinstance(features, sp.sparray | sp.spmatrix) else np.asarray(features)


def checked_features(given: MatrixLike, ids: np.ndarray, names: Sequence[str]) -> Matrix:
    """`given` as `Graph.features`. The dtype is kept, as float32 could erase a small spread."""
    features: Matrix = given if sp.issparse(given) or isinstance(given, np.memmap) else np.asarray(given)
    if features.ndim != 2 or features.shape[0] != len(ids) or features.shape[1] == 0:
        raise InputError(
            f"The features have shape {features.shape}. They need a row for each of the {len(ids):,} nodes, "
            "and one column or more."
        )
    if features.dtype.kind not in "biuf":
        raise InputError(f"The features must be real numbers, not {features.dtype}.")
    if names and len(names) != features.shape[1]:
        raise InputError(f"There are {len(names)} feature names for {features.shape[1]} feature columns.")
    if sp.issparse(features):
        features = sp.csr_array(features, copy=True)
        features.sum_duplicates()
    if place := _first_non_finite(features):
        row, column = place
        raise InputError(
            f"Feature column {names[column] if names else column!r} holds {features[row, column]} in row "
            f"{row} (node {ids[row]}). Put a finite number there."
        )
    return features


def _first_non_finite(features: Matrix) -> tuple[int, int] | None:
    if not isinstance(features, np.ndarray):
        bad = np.flatnonzero(~np.isfinite(features.data))
        if len(bad) == 0:
            return None
        return int(features.indptr.searchsorted(bad[0], "right")) - 1, int(features.indices[bad[0]])
    for rows in row_blocks(features):
        finite = np.isfinite(features[rows])
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            return rows.start + int(row), int(column)
    return None


def are_id_features(names: Sequence[str]) -> bool:
    return len(names) > 0 and all(name.startswith(ID_FEATURE_PREFIX) for name in names)


def id_features(ids: np.ndarray, names: Sequence[str]) -> tuple[sp.csr_array, Sequence[str]]:
    """One-hot ids for a graph without features. With an earlier graph's `names`, new nodes get zeros."""
    own_names = [f"{ID_FEATURE_PREFIX}{id}" for id in ids.astype(np.dtypes.StringDType())]
    column_of = {name: column for column, name in enumerate(sorted(names or own_names))}
    # Version 0.1.0 kept an id such as 2.0 as written.
    by_number = {plain(name.removeprefix(ID_FEATURE_PREFIX)): column_of[name] for name in names}
    columns = np.array(
        [column_of.get(name, by_number.get(str(id), -1)) for id, name in zip(ids, own_names, strict=True)]
    )
    rows = np.flatnonzero(columns >= 0)
    ones = np.ones(len(rows), np.float32)
    return sp.csr_array((ones, (rows, columns[rows])), shape=(len(ids), len(column_of))), list(column_of)
