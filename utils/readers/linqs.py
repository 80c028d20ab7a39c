"""The LINQS layout: NAME.content has an id, features and a class in each row; NAME.cites has links."""

from pathlib import Path

import numpy as np

from utils.data.columns.cells import node_ids, numbers
from utils.data.graph import Graph
from utils.data.labels import number_classes
from utils.errors import InputError
from utils.readers.tables.delimited import TextTable
from utils.readers.tables.edges import read_edge_table


def read_linqs(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read the pair of which `path` is one. Links to nodes without content are dropped, with a note."""
    table = TextTable(path.with_suffix(".content"))
    last = len(table.first_rows[0]) - 1
    if last < 2:
        raise InputError(f"{table.path} has {last + 1} columns. Each row needs an id, features and a class.")
    frame = table.read_with_ids([0], header=False, dtypes={last: object})
    ids = node_ids(frame[0], table.path.name)
    features = numbers(frame.iloc[:, 1:last].rename(columns=lambda i: str(i + 1)), ids, "Put a number there.")
    labels, class_names = number_classes(frame[last].to_numpy())
    adjacency, _, notes = read_edge_table(
        path.with_suffix(".cites"), ids, drop_unknown=True, id_origin=table.path.name
    )
    return Graph.from_arrays(
        adjacency.T,  # a row is the cited node, then the citing one
        features.astype(np.float32),
        labels,
        directed=directed,
        seed=seed,
        ids=ids,
        class_names=class_names,
        name=path.stem,
        notes=table.notes + notes,
    )
