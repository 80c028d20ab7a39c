"""An edge table as a matrix over the nodes."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.sparse as sp

from utils.data.columns.cells import as_text, numbers
from utils.data.edges import edge_list
from utils.errors import InputError
from utils.readers.tables.ends import EdgeChoices, edge_columns
from utils.readers.tables.ids import Table, ids_named_by, positions

TOTALS = ("total", "totals", "grand total", "sum")


def read_edges(
    table: Table,
    ids: np.ndarray | None,
    chosen: EdgeChoices,
    *,
    drop_unknown: bool,
    id_origin: str,
    last_is_bare: bool = False,
) -> tuple[sp.coo_array, np.ndarray]:
    """The adjacency and the node ids: without `ids`, those that the edges name. Adds to the table's notes.

    `last_is_bare` says that the node table's last row has an id and nothing else.
    """
    names, weight = edge_columns(table, ids, chosen)
    ends = [table.as_written(name) for name in names]
    ids = ids_named_by(ends, table) if ids is None else ids
    if len(ids) == 0:
        raise InputError(f"{table.name} has no edges, and there is no node table. Give one with --nodes.")
    with ThreadPoolExecutor() as pool:
        sources, targets = pool.map(positions, [ids, ids], ends)
    remedy = f"Give each edge in {table.name} a number as its weight."
    weights = numbers(table.frame[weight], remedy)[:, 0] if weight else None

    if min(sources.min(initial=0), targets.min(initial=0)) < 0:
        row = (kept := (sources >= 0) & (targets >= 0)).argmin()
        example = as_text(ends[int(sources[row] >= 0)].iloc[[row]])[0]
        if not example and not drop_unknown:
            raise InputError(f"Row {row + 1:,} of {table.name} lacks a source or a target. Add it.")
        problem = f"{np.count_nonzero(~kept):,} of the {len(kept):,} edges in {table.name}"
        cause = f"name nodes that are not in {id_origin}, such as {example[:200]!r}."
        if not kept.any():
            raise InputError(f"{problem} {cause} Check the ids, or name columns by --id, --source, --target.")
        if not drop_unknown:
            raise InputError(f"{problem} {cause} Add those nodes, or pass --drop-unknown-edges.")
        table.notes.append(f"Dropped {problem}: they {cause}")
        sources, targets, weights = sources[kept], targets[kept], None if weights is None else weights[kept]
    is_footer = str(ids[-1]).lower() in TOTALS or (
        last_is_bare and not re.fullmatch(r"[\w.-]+", str(ids[-1]))
    )
    if is_footer and not any(len(ids) - 1 in end for end in (sources, targets)):
        raise InputError(f"The last row of {id_origin}, {ids[-1]!r}, is a total or a footer. Remove it.")
    return edge_list(sources, targets, len(ids), weights), ids
