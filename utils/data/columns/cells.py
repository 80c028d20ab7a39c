"""From a table's cells to numbers and text, with errors that name the column and the row."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from utils.errors import InputError

_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_THOUSANDS = r"[+-]?[1-9]\d{0,2},\d{3}"
_DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
_TRUTH = {"true": "1", "false": "0"}


def find_column(names: Iterable[str], wanted: Sequence[str]) -> str | None:
    """The first of `wanted` that is among `names`, whatever its case, spaces and underscores."""
    by_key = {_key(name): name for name in names}
    return next((by_key[_key(name)] for name in wanted if _key(name) in by_key), None)


def named_columns(names: Iterable[str], wanted: Sequence[str], purpose: str) -> list[str]:
    """`wanted` as `names` spell them."""
    names = list(names)
    exact, by_key = set(names), {_key(name): name for name in names}
    for name in wanted:
        if _key(name) not in by_key:
            shown = ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")
            raise InputError(f"There is no column {name!r} {purpose}. The columns are: {shown or 'none'}.")
    return [name if name in exact else by_key[_key(name)] for name in wanted]


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name).casefold()


def as_text(values: np.ndarray) -> np.ndarray:
    """Python strings without padding. A missing value becomes empty."""
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="replace")
    text = np.strings.strip(values.astype(np.dtypes.StringDType())).astype(object)
    text[pd.isna(values)] = ""
    return text


def holds_only_words(column: pd.Series) -> bool:
    """Whether no cell is even like a number. A column of `12%` is a faulty feature, not a title."""
    if column.dtype.kind in "biuf":
        return False
    text = pd.Series(as_text(np.asarray(column.dropna().unique(), object)), dtype=str)
    return len(text) > 0 and not text.str.match(r"(?i)\W{0,3}(?:\d|(?:true|false|nan|inf)$)").any()


def numbers(
    frame: pd.DataFrame, ids: np.ndarray | None, remedy: str, *, allow_empty: bool = False
) -> np.ndarray:
    """The cells as finite floats. Commas are decimal marks only where some cell rules out thousands."""
    text = {
        name: pd.Series(as_text(frame[name].to_numpy(object)), frame.index, dtype=str)
        for name, dtype in frame.dtypes.items()
        if dtype.kind not in "biuf"
    }
    if any((t.str.fullmatch(_DECIMAL_COMMA) & ~t.str.fullmatch(_THOUSANDS)).any() for t in text.values()):
        points = [name for name in frame if name not in text and (frame[name].astype(float) % 1 > 0).any()]
        if points := points + [name for name, t in text.items() if t.str.contains(".", regex=False).any()]:
            raise InputError(
                f"Column {points[0]!r} has numbers with points, and the table also has decimal commas, as in "
                f"{_first_with_comma(text)}. Use one decimal mark, and no thousands separators."
            )
        text = {name: t.str.replace(",", ".") for name, t in text.items()}
    parsed = frame.copy(deep=False)
    for name, t in text.items():
        parsed[name] = pd.to_numeric(t.str.lower().replace(_TRUTH), errors="coerce")
    values = parsed.to_numpy(np.float64)
    bad = ~np.isfinite(values)
    if allow_empty:
        bad &= frame.notna().to_numpy(bool)
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        cell = frame.iat[row, column]
        found = "is empty" if pd.isna(cell) else f"holds {str(cell)!r}"
        node = "" if ids is None else f" (node {ids[row]})"
        raise InputError(f"Column {frame.columns[column]!r} {found} in row {row + 1:,}{node}. {remedy}")
    return values


def _first_with_comma(text: dict[str, pd.Series]) -> str:
    matches = {name: t.str.fullmatch(_DECIMAL_COMMA) for name, t in text.items()}
    name = next(name for name, match in matches.items() if match.any())
    row = matches[name].argmax()
    return f"{text[name].iloc[row]!r} in row {row + 1:,} of column {name!r}"


def plain_ids(text: np.ndarray) -> np.ndarray:
    """Integers if that changes no id, so that the order of ids does not hang on how they were parsed."""
    return text.astype(np.int64) if all(map(_PLAIN_INTEGER.fullmatch, text)) else text


def node_ids(column: pd.Series, origin: str) -> np.ndarray:
    """Integers or text, none of them empty or repeated."""
    ids = column.to_numpy() if column.dtype == np.int64 else plain_ids(as_text(column.to_numpy(object)))
    if len(ids) == 0:
        raise InputError(f"There are no nodes in {origin}. Add a row for each node.")
    if ids.dtype == object and (empty := ids == "").any():
        raise InputError(f"Row {empty.argmax() + 1:,} has no id in {origin}. Give each node one.")
    if not pd.Index(ids).is_unique:
        row = pd.Series(ids).duplicated().argmax()
        raise InputError(
            f"The node id '{ids[row]}' comes again in row {row + 1:,} of {origin}. Give each node once, or "
            "name the column of ids with --id."
        )
    return ids
