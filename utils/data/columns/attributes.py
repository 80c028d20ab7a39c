"""A networkx graph's nodes, edges and attributes as arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from utils.data.columns.cells import numbers
from utils.data.columns.roles import NodeColumns
from utils.data.edges import edge_list
from utils.errors import InputError


def networkx_parts(
    graph: Any,
    *,
    label: str | Sequence[str],
    split: str | None,
    ignore: str | Sequence[str],
    feature_names: Sequence[str],
) -> dict[str, Any]:
    """The arguments of `Graph.from_arrays`. GraphML's defaults fill in missing attributes."""
    if len(graph) == 0:
        raise InputError("The graph has no nodes.")
    ids = np.fromiter(graph, object, len(graph))
    if not all(isinstance(node, str) for node in graph):
        ids = np.array([node if type(node) is int else str(node) for node in graph])
    defaults = graph.graph.get("node_default", {})
    frame = pd.DataFrame([_flattened(defaults | values) for values in graph.nodes.values()], dtype=object)
    columns = NodeColumns(list(frame), label, split, ignore, feature_names)
    frame[columns.others] = frame[columns.others].infer_objects()

    default_weight = graph.graph.get("edge_default", {}).get("weight", 1)
    position = {node: row for row, node in enumerate(graph)}
    edges = pd.DataFrame(
        [(position[u], position[v], w) for u, v, w in graph.edges(data="weight", default=default_weight)],
        columns=["source", "target", "weight"],
    )
    weights = numbers(edges[["weight"]], None, "Give each edge a number as its weight.")[:, 0]
    sources, targets = edges[["source", "target"]].to_numpy(int).T
    return {"adjacency": edge_list(sources, targets, len(ids), weights), **columns.parts(frame, ids)}


def _flattened(attributes: dict[Any, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in attributes.items():
        if isinstance(value, list | tuple | np.ndarray):
            cells |= {f"{name}_{i}": entry for i, entry in enumerate(np.ravel(value).tolist())}
        else:
            cells[str(name)] = value
    return cells
