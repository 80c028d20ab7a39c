"""A networkx graph's nodes, edges and attributes as arrays."""

import networkx as nx
import numpy as np
import pandas as pd
import scipy.sparse as sp

from utils.data.columns.cells import numbers, with_vectors_spread
from utils.data.columns.names import WEIGHT_NAMES, listed, matching, named_columns
from utils.data.columns.roles import Choices, NodeColumns
from utils.data.edges import edge_list
from utils.data.parts import Parts
from utils.errors import InputError


def networkx_parts(graph: nx.Graph, weight: str | None, choices: Choices) -> tuple[sp.coo_array, Parts]:
    """The arguments of `Graph.from_arrays`. The defaults of a graph file fill in missing attributes."""
    if len(graph) == 0:
        raise InputError("The graph has no nodes.")
    ids = np.array([node if type(node) is int else str(node) for node in graph], object)
    if all(type(node) is int for node in graph):
        ids = np.array(ids.tolist())
    nodes = _attributes([*graph.nodes.values()], graph.graph.get("node_default", {}))
    parts = NodeColumns(with_vectors_spread(nodes), ids, choices).parts()

    position = {node: row for row, node in enumerate(graph)}
    links = [*graph.edges(data=True)]
    ends = np.array([(position[u], position[v]) for u, v, _ in links], int).reshape(-1, 2)
    edges = _attributes([values for *_, values in links], graph.graph.get("edge_default", {}))
    weights = np.ones(len(links))
    if names := (named_columns(edges, weight, "for --weight") or matching(edges, WEIGHT_NAMES))[:1]:
        weights = numbers(
            edges[names].astype(object).where(edges[names].notna(), 1),
            "Give each edge a number as its weight.",
        )[:, 0]
    if unused := [name for name in edges if name not in (*names, "id")]:
        parts["notes"].append(f"Left out the edge attributes {listed(unused)}. --weight names the weights.")
    if not graph.is_directed():
        ends, weights = np.vstack([ends, ends[:, ::-1]]), np.tile(weights, 2)
    return edge_list(ends[:, 0], ends[:, 1], len(ids), weights), parts


def _attributes(rows: list[dict[object, object]], defaults: dict[object, object]) -> pd.DataFrame:
    return pd.DataFrame([defaults | row for row in rows], range(len(rows))).rename(columns=str)
