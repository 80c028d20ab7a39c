"""From a table's cells to numbers and text, with errors that name the column and the row."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from utils.data.columns.names import listed
from utils.data.spelling import plain
from utils.errors import InputError

FEWEST_ROWS = 10  # in fewer, a pattern may be chance

_DECIMAL_COMMA = re.compile(r"(?![+-]?[1-9]\d{0,2},\d{3}$)[+-]?\d*,\d+(e[+-]?\d+)?")  # unlike 1,234


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def as_text(column: pd.Series, spell: Callable[[object], str] = lambda cell: str(cell).strip()) -> pd.Series:
    """Python strings without padding. A missing value becomes empty."""
    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(spell, values.tolist()), ""], object)[codes], dtype=object)


def as_categories(column: pd.Series) -> pd.Series:
    return as_text(column, lambda cell: " ".join(plain(cell).lower().split()))


def is_counter(values: np.ndarray) -> bool:
    counts = len(values) >= FEWEST_ROWS and values.dtype.kind in "iuf" and values[1] == values[0] + 1
    return bool(counts and (np.diff(values) == 1).all())


def numbers(
    frame: pd.DataFrame, remedy: str, missing: Sequence[str] | None = None, ids: np.ndarray | None = None
) -> np.ndarray:
    """The cells as floats. Given `missing`, those words and empty cells are NaN; without, they are errors."""
    words = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    text = {name: as_text(frame[name], lambda cell: str(cell).strip().lower()) for name in words}
    parsed = frame.reset_index(drop=True)
    commas = _has_decimal_commas(parsed, text)
    for name, cells in text.items():
        cells = cells.mask(cells == "true", "1").mask(cells == "false", "0")
        parsed[name] = pd.to_numeric(cells.str.replace(",", ".") if commas else cells, errors="coerce")
    values = parsed.to_numpy(np.float64, na_value=np.nan)
    bad = ~np.isfinite(values) if missing is None else np.isinf(values)
    for name, cells in text.items():
        stray = ~cells.isin(["", *map(str.lower, missing or ())]) & parsed[name].isna()
        bad[:, frame.columns.get_loc(name)] |= stray.to_numpy()
    problems = []
    for column in np.flatnonzero(bad.any(axis=0)):
        cell = frame.iat[row := bad[:, column].argmax(), column]
        found = "has no value" if pd.isna(cell) else f"holds {str(cell)[:40]!r}"
        node = "" if ids is None else f" (node {ids[row]})"
        problems.append(f"{frame.columns[column]!r} {found} in row {row + 1:,}{node}")
    if problems:
        raise InputError(f"The column {listed(problems, 100)}. {remedy}")
    return values


def _has_decimal_commas(frame: pd.DataFrame, text: dict[str, pd.Series]) -> bool:
    """Only a cell such as `0,5` rules out that commas separate thousands."""
    proofs = ((name, cell) for name in text for cell in text[name].unique() if _DECIMAL_COMMA.fullmatch(cell))
    if (proof := next(proofs, None)) is None:
        return False
    for name, column in frame.items():
        if (text[name].str.contains(r"\d\.\d") if name in text else column.astype(float) % 1 > 0).any():
            raise InputError(
                f"Column {name!r} has numbers with points, and {proof[0]!r} has decimal commas, as in "
                f"{proof[1]!r}. Use one decimal mark, and no thousands separators."
            )
    return True


def with_vectors_spread(frame: pd.DataFrame) -> pd.DataFrame:
    """Equally long lists or arrays give a column for each entry. Other containers become text."""
    containers = list | tuple | np.ndarray | dict | set
    for name in [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]:
        cells = frame[name].dropna()
        if cells.dtype != object or not any(issubclass(kind, containers) for kind in {*map(type, cells)}):
            continue
        vectors = [np.ravel(np.array(cell, object)) for cell in cells]
        if isinstance(cells.iloc[0], dict | set) or len({*map(len, vectors)}) > 1:
            frame = frame.assign(**{name: cells.map(str)})
        else:
            entries = pd.DataFrame(np.array(vectors), cells.index).infer_objects().add_prefix(f"{name}_")
            place = frame.columns.get_loc(name)
            frame = pd.concat([frame.iloc[:, :place], entries, frame.iloc[:, place + 1 :]], axis=1)
    return frame
