"""Files of nodes with attributes: GraphML, GML and GEXF."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx

from utils.files import reading
from utils.readers.tables.contents import unpacked


def read_network(path: Path, suffix: str) -> nx.Graph:
    with reading(path, f"a {suffix} file"):
        file = io.BytesIO(unpacked(path))
        try:
            return {".graphml": _graphml, ".gml": _gml, ".gexf": nx.read_gexf}[suffix](file)
        except nx.NetworkXError as error:
            raise ValueError(error) from error


def _gml(file: io.BytesIO) -> nx.Graph:
    """Nodes are named by their labels only if each has its own. An edge may come twice."""
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", file.read().decode("utf-8-sig"), count=1)
    graph = nx.parse_gml(text, label="id")
    labels = nx.get_node_attributes(graph, "label")
    if len({*map(str, labels.values())}) < len(graph):
        return graph
    return nx.relabel_nodes(graph, {node: graph.nodes[node].pop("label") for node in graph})


def _graphml(file: io.BytesIO) -> nx.Graph:
    """networkx would drop all graphs but the first and the defaults for "all", and refuse mixed edges."""
    root = ElementTree.parse(file).getroot()
    if len(graphs := root.findall(".//{*}graph")) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, counting nested ones; save one flat graph")
    if root.find(".//{*}hyperedge") is not None:
        raise ValueError("it has hyperedges")
    names = {key.get("id"): key.get("attr.name", key.get("id")) for key in root.findall("{*}key")}

    def attributes(element: ElementTree.Element) -> dict[str | None, str | None]:
        return {names[data.get("key")]: data.text for data in element.findall("{*}data") if len(data) == 0}

    network = nx.MultiDiGraph(node_default={}, edge_default={})
    for key in root.findall("{*}key"):
        for kind in ("node", "edge"):
            if key.get("for", "all").lower() in (kind, "all") and (default := key.findtext("{*}default")):
                network.graph[f"{kind}_default"][names[key.get("id")]] = default
    for node in graphs[0].findall("{*}node"):
        if (id := node.attrib["id"]) in network:
            raise ValueError(f"the node {id!r} comes twice")
        network.add_nodes_from([(id, attributes(node))])
    by_default, mirrors = str(graphs[0].get("edgedefault", "").lower() == "directed"), []
    for edge in (edges := graphs[0].findall("{*}edge")):
        source, target, values = edge.attrib["source"], edge.attrib["target"], attributes(edge)
        if absent := [end for end in (source, target) if end not in network]:
            raise ValueError(f"an edge names {absent[0]!r}, which is no node")
        network.add_edges_from([(source, target, values)])
        if edge.get("directed", by_default).lower() not in ("true", "1"):
            mirrors.append((target, source, values))
    if len(mirrors) == len(edges):
        undirected = nx.MultiGraph(**network.graph)
        undirected.update(network.edges(data=True), network.nodes(data=True))
        return undirected
    network.add_edges_from(mirrors)
    return network
