"""An edge table: its header if it has one, its weights, and its ids matched to the nodes."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

from utils.data.columns.cells import as_text, find_column, numbers, plain_ids
from utils.data.edges import edge_list
from utils.errors import InputError
from utils.readers.tables.delimited import TextTable
from utils.readers.tables.matching import positions_among

SOURCE_NAMES = ("source", "src", "from", "sender", "source id", "source node", "from id", "from node id")
TARGET_NAMES = ("target", "dst", "to", "receiver", "target id", "target node", "to id", "to node id")
WEIGHT_NAMES = ("weight", "weights", "edge weight", "w")
TOTALS = ("total", "totals", "grand total", "sum")
WIDEST_FIXED_ID = 64  # bytes; beyond that, Python strings take less memory
_NAME_THE_COLUMNS = "Start the file with a header that names source, target and any weight."


def read_edge_table(
    path: str | Path, ids: np.ndarray | None, *, drop_unknown: bool, id_origin: str
) -> tuple[sp.coo_array, np.ndarray, list[str]]:
    """The adjacency, the node ids (without `ids`, those that the edges name) and notes."""
    hashtags = ids is not None and ids.dtype == object and "\n#" in "\n" + "\n".join(ids)
    table = TextTable(path, comment="# " if hashtags else "#")
    ends, weights = _read_columns(table, ids)
    if ids is None:
        ids = pd.unique(np.concatenate(ends))
        ids = np.sort(ids if ids.dtype != object else plain_ids(np.setdiff1d(as_text(ids), [""])))
    if len(ids) == 0:
        raise InputError(f"{path} has no edges, and there is no node table. Give one with --nodes.")

    positions = positions_among(ids, ends)
    if positions.min(initial=0) < 0:
        kept = (positions >= 0).all(axis=0)
        row = kept.argmin()
        example = as_text(ends[positions[:, row].argmin()][[row]])[0]
        if not example and not drop_unknown:
            raise InputError(f"Row {row + 1:,} of {path} lacks a source or a target. Add it.")
        problem = f"{np.count_nonzero(~kept):,} of the {len(ends[0]):,} edges in {table.path.name}"
        cause = f"name nodes that are not in {id_origin}, such as {example!r}."
        if not kept.any():
            raise InputError(f"{problem} {cause} Check the ids, or name their column with --id.")
        if not drop_unknown:
            raise InputError(f"{problem} {cause} Add those nodes, or pass --drop-unknown-edges.")
        table.notes.append(f"Dropped {problem}: they {cause}")
        positions, weights = positions[:, kept], None if weights is None else weights[kept]
    if str(ids[-1]).lower() in TOTALS and len(ids) - 1 not in positions:
        raise InputError(f"The last row of {id_origin} is a total, not a node. Remove it.")
    return edge_list(positions[0], positions[1], len(ids), weights), ids, table.notes


def _read_columns(table: TextTable, ids: np.ndarray | None) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Sources and targets, and any weights."""
    names = table.first_rows[0]
    if len(names) < 2:
        raise InputError(f"{table.path} has one column. Each row needs a source and a target.")
    named = [find_column(names, usual) for usual in (SOURCE_NAMES, TARGET_NAMES)]
    first = 0 if names[0] or len(names) == 2 else 1  # pandas writes an unnamed index first
    columns = [names.index(name) for name in named if name] if all(named) else [first, first + 1]
    header = all(named) or first == 1 or _starts_with_names(table.first_rows, ids)
    weight = None
    if header:
        weight_name = find_column(names, WEIGHT_NAMES)
        weight = names.index(weight_name) if weight_name else None
        if not all(named):
            table.notes.append(
                f"Took {names[first]!r} and {names[first + 1]!r} as source and target columns."
            )
        if unused := [name for i, name in enumerate(names) if name and i not in (*columns, weight)]:
            table.notes.append(f"Left out the edge columns {', '.join(unused)}. Weights go under 'weight'.")
    elif len(names) > 3:
        raise InputError(f"{table.path} has {len(names)} columns and no header. {_NAME_THE_COLUMNS}")
    elif len(names) == 3:
        weight = 2
        table.notes.append(f"Took the third column of {table.path.name} as edge weights.")

    frame = _read_ends(table, columns, header, ids)
    ends = [frame[column].to_numpy() for column in columns]
    if ids is None and ends[0].dtype == object:
        _check_first_row(table.path, [names[column] for column in columns], ends, header)
    if weight is None:
        return ends, None
    remedy = f"Give each edge in {table.path} a number as its weight."
    return ends, numbers(frame[[weight]].set_axis(["weight"], axis=1), None, remedy)[:, 0]


def _read_ends(table: TextTable, columns: list[int], header: bool, ids: np.ndarray | None) -> pd.DataFrame:
    """Short text ids come as bytes of a fixed width, which spares millions of Python strings."""
    if ids is not None and ids.dtype == object:
        width = max(map(len, map(str.encode, ids))) // 8 * 8 + 8
        if width <= WIDEST_FIXED_ID:
            frame = table.read(header=header, dtypes=dict.fromkeys(columns, f"S{width}"))
            if all(_none_cut_or_empty(frame[column].to_numpy()) for column in columns):
                return frame
    return table.read_with_ids(columns, header=header, dtypes={})


def _none_cut_or_empty(cells: np.ndarray) -> bool:
    if cells.dtype.kind != "S":
        return False
    letters = np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), -1)
    return bool(letters[:, 0].all()) and not letters[:, -1].any()


def _starts_with_names(rows: list[list[str]], ids: np.ndarray | None) -> bool:
    first = rows[0][:2]
    if any(cell.lstrip("-").isdigit() for cell in first):
        return False
    if ids is not None:
        return ids.dtype != object or not any((ids == cell).any() for cell in first)
    return len(rows) > 1 and all(cell.isdigit() for row in rows[1:] for cell in row[:2])


def _check_first_row(path: Path, first: list[str], ends: list[np.ndarray], header: bool) -> None:
    """Without a node table, only repeats tell a header's names from ids."""
    if header and ((ends[0] == first[0]) & (ends[1] == first[1])).any():
        raise InputError(f"The header of {path} comes again among its rows. Keep only the first.")
    in_doubt = not header and not any(cell.isdigit() for cell in first)
    if in_doubt and not any((end[1:] == cell).any() for end in ends for cell in first):
        raise InputError(f"Cannot tell if {first} in {path} is a header or an edge. {_NAME_THE_COLUMNS}")
