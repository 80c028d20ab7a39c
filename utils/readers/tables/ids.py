"""The ids of a node table: which column holds them, and the row of each id that an edge names."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from utils.data.columns.cells import as_text, is_counter
from utils.data.columns.names import COUNTER_NAMES, ID_NAMES, UNNAMED, matching
from utils.data.spelling import MISSING, plain
from utils.errors import InputError
from utils.readers.tables.delimited import TextTable
from utils.readers.tables.frames import FrameTable

Table = TextTable | FrameTable

INDEX = "(index)"  # a data frame's
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,17}")
_SLOTS_PER_ID = 16  # at most, in an array of rows by id


def id_candidates(frame: pd.DataFrame, others: Sequence[str]) -> Iterator[str]:
    """Columns that may hold the ids, the likeliest first. One repeat must not hide the right column."""
    names = [*frame.columns.difference(others, sort=False)] or [*frame]
    named = sorted(matching(names, ID_NAMES), key=lambda name: not matching([name], "id"))
    yield from named
    counters = matching(names, rf"{UNNAMED}|index|level\d|\(index\)")
    for name in [name for name in names if name not in named + counters]:
        if frame[name].dtype.kind == "f" and (frame[name].iloc[:100] % 1 > 0).any():
            continue
        if frame[name].nunique() >= min(0.9 * len(frame), max(len(frame) - 1, 2)):
            if is_counter(frame[name].to_numpy()) and matching([name], COUNTER_NAMES):
                counters.append(name)
            else:
                yield name
    yield from counters


def id_column(nodes: Table, candidates: Iterator[str], edges: Table) -> str | None:
    """The first candidate that holds about as much as any of what two columns of the first edges name."""
    columns = [pd.Series(cells, dtype=object) for cells in zip(*edges.first_rows[-99:], strict=True)][:20]
    shares = {}
    for name in candidates:
        ids = pd.unique(_exact(nodes.as_written(name)))
        found = np.split(positions(ids, pd.concat(columns)) >= 0, len(columns))
        shares[name] = sorted([0.0, *(float(cells.mean()) for cells in found)])[-2]
        if shares[name] >= 0.9:
            break
    return next((name for name, share in shares.items() if share > 0.8 * max(shares.values())), None)


def node_ids(column: pd.Series, origin: str) -> np.ndarray:
    """Integers or text, none of them empty or repeated."""
    if len(ids := _exact(column)) == 0:
        raise InputError(f"There are no nodes in {origin}. Add a row for each node.")
    if ids.dtype == object and (empty := ids == "").any():
        raise InputError(f"Row {empty.argmax() + 1:,} has no id in {origin}. Give each node one.")
    if (again := pd.Series(ids).duplicated()).any():
        raise InputError(
            f"The node id '{ids[again.argmax()]}' comes again in row {again.argmax() + 1:,} of {origin}. "
            "Give each node once, or add a column of ids and name it with --id."
        )
    return ids


def ids_named_by(ends: Sequence[pd.Series], edges: Table) -> np.ndarray:
    """The nodes of a graph without a node table, sorted."""
    if all(end.dtype == np.int64 and end.min() >= 0 for end in ends):
        return np.sort(pd.unique(np.concatenate(ends)))
    text = {*chain(*(as_text(end.drop_duplicates()) for end in ends))} - {""}
    words = sorted(cell for cell in text if not _PLAIN_INTEGER.fullmatch(plain(cell)))
    if not words:
        return np.unique(np.array([int(plain(cell)) for cell in text], np.int64))
    if 10 * len(words) < len(text):
        found = f"Among the numbered nodes of {edges.name} is {words[0][:40]!r}."
        if words[0].lower() in map(str.lower, MISSING) or words[0].startswith("#"):
            raise InputError(f"{found} Mend those rows or, if it is a node, list the nodes with --nodes.")
        edges.notes.append(f"{found} It counts as a node.")
    return np.array(sorted(text), object)


def positions(ids: np.ndarray, column: pd.Series) -> np.ndarray:
    """The row of each cell among `ids`, or -1. What matches no id as written may match as a whole number."""
    if ids.dtype == column.dtype == np.int64:
        if not 0 <= ids.min() <= ids.max() < _SLOTS_PER_ID * len(ids) or column.min() < 0:
            return pd.Index(ids).get_indexer(column)
        rows = np.full(ids.max() + 2, -1, np.int32)  # larger cells are clipped to the last slot
        rows[ids] = np.arange(len(ids))
        return rows.take(column.to_numpy(), mode="clip")
    # With ids of text in front, most cells get their row as their code, and need no spelling out.
    known = len(ids) if ids.dtype == object and isinstance(column.dtype, pd.StringDtype) else 0
    if known:
        column = pd.concat([pd.Series(ids, dtype=column.dtype), column], ignore_index=True)
    codes, values = pd.factorize(column)
    rows = np.append(np.arange(len(values), dtype=np.int32), np.int32(-1))
    if len(values) > known:
        rows[known:-1] = _spelled_positions(ids, as_text(pd.Series(values[known:])))
    return rows.take(codes[known:])


def _spelled_positions(ids: np.ndarray, cells: pd.Series) -> np.ndarray:
    if ids.dtype == np.int64:
        whole = [int(cell) if _PLAIN_INTEGER.fullmatch(cell) else -1 for cell in map(plain, cells)]
        return pd.Index(ids).get_indexer(whole)
    rows = pd.Index(ids, dtype=object).get_indexer(cells)
    lost = {place: cell for place in np.flatnonzero(rows < 0) if (cell := plain(cells[place])).isdigit()}
    row_of = {plain(id): row for row, id in enumerate(ids) if id[:1].isdigit()} if lost else {}
    rows[[*lost]] = [row_of.get(cell, -1) for cell in lost.values()]
    return rows


def _exact(column: pd.Series) -> np.ndarray:
    """Integers if all ids are whole numbers that stay distinct, however they were parsed. Else text."""
    if column.dtype == np.int64 and 0 <= column.min() <= column.max() < 10**18:
        return column.to_numpy()
    if isinstance(column.dtype, pd.StringDtype):
        text = column.str.strip().to_numpy(object, na_value="")
    else:
        text = (as_text(column, plain) if column.dtype.kind == "f" else as_text(column)).to_numpy()
    if all(_PLAIN_INTEGER.fullmatch(plain(cell)) for cell in text):
        whole = np.array([int(plain(cell)) for cell in text], np.int64)
        return whole if len({*whole}) == len({*text}) else text
    return text
