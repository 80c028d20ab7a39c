"""The LINQS layout: NAME.content has an id, features and a class in each row; NAME.cites has links."""

from pathlib import Path

import numpy as np

from utils.data.columns.cells import numbers
from utils.data.graph import Graph
from utils.data.labels import number_classes, too_many_classes
from utils.errors import InputError
from utils.readers.tables.delimited import COMMENT, TextTable
from utils.readers.tables.edges import read_edges
from utils.readers.tables.ends import EdgeChoices
from utils.readers.tables.ids import node_ids


def read_linqs(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read the pair of which `path` is one. Links to nodes without content are dropped, with a note."""
    table = TextTable(path.with_suffix(".content"))
    frame = table.read(header=False)
    if (width := frame.shape[1]) < 3:
        raise InputError(f"{table.path} has {width} columns. Each row needs an id, features and a class.")
    ids = node_ids(table.as_written("1"), table.name)
    features = numbers(frame.iloc[:, 1:-1], "Put a number there.", ids=ids)
    labels, class_names, notes = number_classes(table.as_written(str(width)))
    if reason := too_many_classes(labels, class_names):
        raise InputError(f"The last column of {table.path} is no label: {reason}. End each row in a class.")
    links = TextTable(path.with_suffix(".cites"), COMMENT)
    adjacency, _ = read_edges(links, ids, EdgeChoices(), drop_unknown=True, id_origin=table.name)
    return Graph.from_arrays(
        adjacency.T,  # a row is the cited node, then the citing one
        features.astype(np.float32),
        labels,
        directed=directed,
        seed=seed,
        ids=ids,
        class_names=class_names,
        name=path.stem,
        notes=table.notes + links.notes + notes,
    )
