"""What each column of an edge table is: source, target, weight, or left out."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from utils.data.columns.cells import is_counter, is_numeric
from utils.data.columns.features import kind_of
from utils.data.columns.names import UNNAMED, WEIGHT_NAMES, listed, matching, named_columns
from utils.errors import InputError
from utils.readers.tables.frames import FrameTable
from utils.readers.tables.ids import Table, positions

SOURCE_NAMES = "(source|src|from|sender|start)(node)?(id|name)?|u"
TARGET_NAMES = "(target|tgt|dst|dest|destination|to|receiver|end)(node)?(id|name)?|v"
NO_ENDS = f"{WEIGHT_NAMES}|{UNNAMED}|index|e(dge)?id|time(stamp)?|date"
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?")


class EdgeChoices(NamedTuple):
    """Column names; without a header, numbers from 1."""

    source: str | None = None
    target: str | None = None
    weight: str | None = None


def edge_columns(table: Table, ids: np.ndarray | None, chosen: EdgeChoices) -> tuple[list[str], list[str]]:
    """Read the table. Return the names of its two ends, and of its weights if it has any."""
    if len(table.first_rows[0]) < 2:
        raise InputError(f"{table.name} has one column. Each row needs a source and a target.")
    if "{'weight':" in table.first_rows[0]:
        raise InputError(f"{table.name} holds dictionaries. Save it by networkx's write_weighted_edgelist.")
    header = table.has_names if isinstance(table, FrameTable) else _has_header(table.first_rows, ids, chosen)
    frame = table.read(header)
    source, target, weight = (
        named_columns(frame, name, f"for --{flag}") for flag, name in chosen._asdict().items()
    )
    if bool(source) != bool(target) or (source and source == target):
        raise InputError("--source and --target go together, and name two different columns.")
    ends = source + target or _ends(table, [name for name in frame if name not in weight], header, ids)
    others = [name for name in frame if name not in ends]
    if header:
        weight = weight or matching(others, WEIGHT_NAMES)[:1]
    elif not (weight or source):
        weight = [name for name in others if _may_be_weights(frame[name]) and name > ends[1]]
        if len(weight) > 1:
            raise InputError(
                f"{table.name} has {frame.shape[1]} columns and no header. Add one that names source, target "
                "and any weight, or give their numbers to --source, --target and --weight."
            )
        table.notes += [f"Took column {name} of {table.name} as edge weights." for name in weight]
    if unused := [name for name in others if name not in weight]:
        table.notes.append(f"Left out the edge columns {listed(unused)}. --weight names the weights.")
    if ids is None and not isinstance(table, FrameTable):
        _check_first_row(table, ends, header, certain=bool(source))
    return ends, weight


def _ends(table: Table, names: list[str], header: bool, ids: np.ndarray | None) -> list[str]:
    """By name if the content agrees. Else by ruling columns out, for as long as two remain."""
    frame = table.frame
    sample = frame.iloc[:: 1 + len(frame) // 1000]

    def narrowed(kept: list[str]) -> list[str]:
        return kept if len(kept) >= 2 else names

    names = narrowed([name for name in names if not matching([name], NO_ENDS)])
    if not matching(names, SOURCE_NAMES):
        _refuse_matrix(table)
    if len(names) > 2 and ids is not None and len(frame):
        shares = {name: (positions(ids, sample[name]) >= 0).mean() for name in names}
        names = narrowed([name for name in names if shares[name] > sorted(shares.values())[-2] / 2])
    sources, targets = (sorted(matching(names, usual), key=len) for usual in (SOURCE_NAMES, TARGET_NAMES))
    if sources and targets:
        return [sources[0], targets[0]]
    names = narrowed([name for name in names if not _has_fractions(sample[name])])
    if len(names) > 2:
        names = _by_values(frame, names, header, ids is not None)
    if len(names) != 2:
        raise InputError(
            f"Cannot tell which of the columns {listed(names)} of {table.name} are an edge's two ends. Name "
            "them with --source and --target."
        )
    names = names[::-1] if names[1] in sources or names[0] in targets else names
    if header or names != [*frame][:2]:
        table.notes.append(f"Took {names[0]!r} and {names[1]!r} as source and target columns.")
    return names


def _by_values(frame: pd.DataFrame, names: list[str], header: bool, are_ids: bool) -> list[str]:
    """The two ends draw on the same ids, unlike a counter, a small count or a kind of relation."""
    values = {name: pd.Index(frame[name].unique()) for name in names}

    def overlap(one: str, other: str) -> float:
        return values[one].isin(values[other]).sum() / max(len(values[one]), len(values[other]), 1)

    size = sorted(map(len, values.values()))[-2]
    small = [name for name in names if is_numeric(frame[name]) and 3 * values[name].max() < size]
    hubs = [] if header and are_ids else names[:2]  # in the usual place of the ends, they may be a few hubs
    names = [name for name in names if name in hubs or name not in small]
    if len(names) < 3:
        return names
    first, second, third = names[:3]
    if is_counter(frame[first].to_numpy()):
        if overlap(second, third) > max(overlap(first, second), 0.2):
            return _by_values(frame, names[1:], header, are_ids) if len(names) > 3 else names[1:]
        if overlap(first, second) < 0.9:
            return names
    if not header:
        is_relation = not is_numeric(frame[second]) and overlap(first, third) > overlap(first, second) == 0
        is_relation |= is_numeric(frame[first]) and is_numeric(frame[third]) and not is_numeric(frame[second])
        return [first, third if is_relation else second]
    if are_ids:
        return names
    return [
        first,
        second,
        *(name for name in names[2:] if max(overlap(name, first), overlap(name, second)) > 0.2),
    ]


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and (column % 1 > 0).any()


def _may_be_weights(column: pd.Series) -> bool:
    if not is_numeric(column) or column.empty:
        return not column.empty and kind_of(column, ()) == "numbers"
    # Seconds or milliseconds since 1970, from 1980 to 2040. Round numbers are weights in a large unit.
    are_times = any(column.between(3e8 * unit, 2.2e9 * unit).all() for unit in (1, 1000))
    return not (are_times and (column % 10**6).any())


def _refuse_matrix(table: Table) -> None:
    rows, width = table.frame.shape
    square = 2 < width <= rows + 1 <= width + 1 and all(d.kind in "biuf" for d in table.frame.dtypes.iloc[1:])
    if square and (width > 4 or (rows == width and table.frame.isin([0, 1]).all(axis=None))):
        raise InputError(
            f"{table.name} looks like an adjacency matrix. Give a row for each edge, save it as Matrix "
            "Market for --graph, or pass it to Graph.from_arrays."
        )


def _has_header(rows: list[list[str]], ids: np.ndarray | None, chosen: EdgeChoices) -> bool:
    first, *others = rows
    if (matching(first, SOURCE_NAMES) and matching(first, TARGET_NAMES)) or (len(first) > 2 and not first[0]):
        # Nodes may be called u and v.
        return {*first[:2]} != {"u", "v"} or not any({"u", "v"} & {*row} for row in others)
    if any(name and not str(name).isdigit() for name in chosen):
        return True
    if any(map(_NUMBER.fullmatch, first[:2])):
        return False
    if ids is not None:
        return bool((positions(ids, pd.Series(first, dtype=object)) < 0).all())
    columns = zip(first, zip(*others, strict=True), strict=False)
    return any(
        name and not _NUMBER.fullmatch(name) and all(map(_NUMBER.fullmatch, cells)) for name, cells in columns
    )


def _check_first_row(table: Table, ends: list[str], header: bool, certain: bool) -> None:
    """Without a node table, only repeats tell a header's names from ids."""
    cells = table.frame[ends]
    if any(is_numeric(cells[end]) for end in ends):
        return
    if header and (cells == ends).all(axis=1).any():
        raise InputError(f"The header of {table.name} comes again among its rows. Keep only the first.")
    first = [] if header or certain else cells.iloc[0].tolist()
    if first and not any(map(str.isdigit, map(str, first))) and not cells.iloc[1:].isin(first).any(axis=None):
        raise InputError(
            f"Cannot tell if {first} in {table.name} is a header or an edge. Start the file with a header "
            "that names source and target, or name their columns with --source and --target."
        )
