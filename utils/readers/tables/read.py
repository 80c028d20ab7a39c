"""A graph from an edge table, and a node table or a file of features."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from utils.data.columns.names import ID_NAMES, matching, named_columns
from utils.data.columns.roles import Choices, Names, NodeColumns
from utils.data.features import are_id_features
from utils.data.graph import Graph
from utils.data.parts import Parts
from utils.errors import InputError
from utils.readers.arrays import read_feature_file
from utils.readers.tables.delimited import COMMENT, SPACED_COMMENT, TextTable
from utils.readers.tables.edges import read_edges
from utils.readers.tables.ends import EdgeChoices
from utils.readers.tables.frames import FrameTable, read_parquet
from utils.readers.tables.ids import INDEX, Table, id_candidates, id_column, node_ids
from utils.readers.tables.sif import read_sif

Source: TypeAlias = str | Path | pd.DataFrame


def read_tables(
    edges: Source,
    nodes: Source | None = None,
    *,
    features: str | Path | None = None,
    id: str | None = None,
    label: Names = (),
    split: str | None = None,
    use: Names = (),
    ignore: Names = (),
    missing: Names | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    directed: bool = False,
    drop_unknown: bool = False,
    feature_names: Sequence[str] = (),
    seed: int = 0,
) -> Graph:
    """Read text tables, Parquet files or data frames. Nodes keep the order of their table.

    The options are the commands' flags. `feature_names` asks for just the features of an earlier graph.
    `features` names a `.npy` or SciPy `.npz` file to use instead of columns, with a row for each row of
    `nodes`; without `nodes`, the edges name its rows by number, from 0.
    """
    files = [Path(table).name for table in (nodes, edges) if isinstance(table, (str, Path))]
    matrix = None if features is None else read_feature_file(Path(features))
    if nodes is None and (id or label or split or use or ignore):
        raise InputError("--id, --label, --split, --use and --ignore name node columns. Add --nodes FILE.")
    if nodes is None and matrix is None and feature_names and not are_id_features(feature_names):
        raise InputError(f"The model needs features such as {feature_names[0]!r}. Add --nodes FILE.")
    notes: list[str] = []
    if isinstance(edges, str | Path) and ".sif" in map(str.lower, Path(edges).suffixes[-2:]):
        edges, named, notes = read_sif(Path(edges))
        nodes = named if nodes is None and matrix is None else nodes

    parts: Parts
    bare = False
    if nodes is None:
        edge_table, id_origin = _opened(edges, "edges", COMMENT), f"the row numbers of {features}"
        ids = None if matrix is None else np.arange(matrix.shape[0])
        parts = {"ids": ids, "features": matrix, "feature_names": feature_names, "notes": [], "seed": seed}
    else:
        table = _opened(nodes, "nodes", SPACED_COMMENT, INDEX)
        choices = Choices(
            label=label,
            split=split,
            use=use,
            ignore=ignore,
            missing=missing,
            feature_names=feature_names,
            seed=seed,
        )
        id, edge_table = _id_and_edges(table, id, edges, choices)
        id_origin = f"the column {id!r} of {table.name}"
        ids = node_ids(table.as_written(id), id_origin)
        parts = NodeColumns(table.frame, ids, choices, [id, INDEX], table.as_written).parts(matrix)
        bare = table.frame.shape[1] > 3 and table.frame.iloc[-1].count() == 1
        parts["notes"] = table.notes + parts["notes"]

    chosen = EdgeChoices(source, target, weight)
    adjacency, parts["ids"] = read_edges(
        edge_table, ids, chosen, drop_unknown=drop_unknown, id_origin=id_origin, last_is_bare=bare
    )
    parts["notes"] += notes + edge_table.notes
    del edge_table
    return Graph.from_arrays(adjacency, **parts, directed=directed, name=[*files, "graph"][0])


def _opened(table: Source, role: str, comment: bytes, index_as: str | None = None) -> Table:
    if isinstance(table, pd.DataFrame):
        return FrameTable(table, f"the {role}", index_as)
    if (path := Path(table)).suffix.lower() in (".parquet", ".pq"):
        return FrameTable(read_parquet(path), path.name, index_as)
    return TextTable(path, comment)


def _id_and_edges(nodes: Table, id: str | None, edges: Source, choices: Choices) -> tuple[str, Table]:
    """Read the node table, open the edge table, and find the column whose ids the edges name."""
    if isinstance(nodes, TextTable):
        _require_header(nodes)
    frame = nodes.read()
    labels = named_columns(frame, choices.label, "for --label")
    others = [*labels, *named_columns(frame, choices.use, "for --use"), *choices.feature_names]
    named = named_columns(frame, id, f"for --id in {nodes.name}")
    likeliest = named[0] if named else next(id_candidates(frame, others), frame.columns[0])
    hashtags = frame[likeliest].dtype.kind == "O" and frame[likeliest].astype(str).str.match("[#%]").any()
    table = _opened(edges, "edges", SPACED_COMMENT if hashtags else COMMENT)
    id = likeliest if named else id_column(nodes, id_candidates(frame, others), table) or likeliest
    if not named and not matching([id], ID_NAMES):
        nodes.notes.append(f"Took the column {id!r} for the node ids. --id names another.")
    return id, table


def _require_header(table: TextTable) -> None:
    """A header of numbers counts upwards, as pandas writes it for an array; a row of features does not."""
    names = table.first_rows[0]
    numeric = pd.to_numeric(pd.Series(names).str.replace(",", "."), errors="coerce").dropna()
    if 2 * len(numeric) >= len(names) and ((numeric % 1 != 0).any() or (numeric.diff() <= 0).any()):
        raise InputError(f"{table.path} starts with {names[:7]}, which is no header. Name its columns.")
