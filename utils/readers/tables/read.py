"""A graph from an edge table, and a node table or a file of features."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from utils.data.columns.cells import find_column, named_columns, node_ids
from utils.data.columns.roles import NodeColumns
from utils.data.features import are_id_features
from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.arrays import read_feature_file
from utils.readers.tables.delimited import TextTable
from utils.readers.tables.edges import read_edge_table

ID_NAMES = ("id", "node id", "node")


def read_tables(
    edges: str | Path,
    nodes: str | Path | None = None,
    *,
    features: str | Path | None = None,
    id: str | None = None,
    label: str | Sequence[str] = (),
    split: str | None = None,
    ignore: str | Sequence[str] = (),
    directed: bool = False,
    drop_unknown: bool = False,
    feature_names: Sequence[str] = (),
    seed: int = 0,
) -> Graph:
    """Read CSV or TSV tables. Nodes keep the order of their table.

    Every numeric column but `id`, `label`, `split` and `ignore` is a feature, unless `feature_names` picks
    them. `features` names a `.npy` or SciPy `.npz` file to use instead, with a row for each row of `nodes`;
    without `nodes`, the edges name its rows by number, from 0.
    """
    matrix = None if features is None else read_feature_file(Path(features))
    if nodes is not None:
        table = TextTable(nodes)
        names = _column_names(table)
        id = _id_column(table, names, id, feature_names)
        usable = [
            name for name, given in zip(names, table.first_rows[0], strict=True) if given and name != id
        ]
        columns = NodeColumns(usable, label, split, ignore, feature_names)
        dtypes = {names.index(name): object for name in columns.text_columns}
        frame = table.read_with_ids([names.index(id)], header=True, dtypes=dtypes).set_axis(names, axis=1)
        id_origin = f"the column {id!r} of {table.path.name}"
        parts = columns.parts(frame, node_ids(frame[id], id_origin), matrix)
        parts["notes"] = table.notes + parts["notes"]
    elif id or label or split or ignore:
        raise InputError(
            "--id, --label, --split and --ignore name columns of a node table. Add --nodes FILE."
        )
    else:
        ids = None if matrix is None else np.arange(matrix.shape[0])
        id_origin = f"the row numbers of {features}"
        parts = {"ids": ids, "features": matrix, "feature_names": feature_names, "notes": []}
        if matrix is None and feature_names and not are_id_features(feature_names):
            raise InputError(f"The model needs features such as {feature_names[0]!r}. Add --nodes FILE.")

    adjacency, parts["ids"], edge_notes = read_edge_table(
        edges, parts["ids"], drop_unknown=drop_unknown, id_origin=id_origin
    )
    parts["notes"] += edge_notes
    return Graph.from_arrays(adjacency, **parts, directed=directed, seed=seed, name=Path(nodes or edges).name)


def _column_names(table: TextTable) -> list[str]:
    names = [name or f"column {number}" for number, name in enumerate(table.first_rows[0], 1)]
    # A header of numbers counts upwards, as pandas writes it for an array; a row of features does not.
    numeric = pd.to_numeric(pd.Series(names).str.replace(",", "."), errors="coerce").dropna()
    if 2 * len(numeric) >= len(names) and ((numeric % 1 != 0).any() or (numeric.diff() <= 0).any()):
        raise InputError(f"{table.path} starts with {names[:7]}, which is no header. Name its columns.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table.path} has {count} columns named {name!r}. Give each a name of its own.")
    return names


def _id_column(table: TextTable, names: list[str], id: str | None, feature_names: Sequence[str]) -> str:
    if id is not None:
        [id] = named_columns(names, [id], f"for --id in {table.path}")
    elif not (id := find_column(names, ID_NAMES)):
        features = set(map(str.casefold, feature_names))
        id = next((name for name in names if name.casefold() not in features), names[0])
        table.notes.append(f"Took the column {id!r} for the node ids. --id names another.")
    if unnamed := [name for name in names if name not in table.first_rows[0] and name != id]:
        table.notes.append(f"Left out {', '.join(unnamed)} of {table.path.name}, for want of a name.")
    return id
