"""GraphSAGE's layout: NAME-G.json, NAME-id_map.json, NAME-class_map.json and NAME-feats.npy."""

import json
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import numpy as np
import scipy.sparse as sp

from utils.data.edges import edge_list
from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.parts import Parts
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.errors import InputError, require_memory
from utils.files import TOO_LARGE, open_zip, reading
from utils.readers.arrays import read_array

GRAPH_SUFFIX = "-G.json"
SMALLEST_GRAPH = 3  # PPI's 24 graphs are its components of this many nodes or more
BYTES_PER_LINK = 350  # its text, and the objects that `json` makes of it
TEXT_PER_LINK = 40

File = Path | zipfile.Path


def read_graphsage(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read a zip, a folder, or the files beside a NAME-G.json."""
    expected = "GraphSAGE's layout: NAME-G.json, NAME-id_map.json, NAME-class_map.json and NAME-feats.npy"
    with reading(path, expected), ExitStack() as stack:
        sizes: dict[File, int]
        if path.suffix.lower() == ".zip" and not path.is_dir():
            archive = stack.enter_context(open_zip(path))
            sizes = {zipfile.Path(archive, item.filename): item.file_size for item in archive.infolist()}
        else:
            sizes = {file: file.stat().st_size for file in _files_beside(path)}
        found = [file for file in sizes if file.name.endswith(GRAPH_SUFFIX) and not file.name.startswith(".")]
        if len(found) != 1:
            raise ValueError(f"it holds {len(found)} files named *{GRAPH_SUFFIX}")
        name = found[0].name.removesuffix(GRAPH_SUFFIX)
        # The archives hold more, such as Reddit's far larger full graph, which is never read.
        read = [f"{name}-{part}" for part in ("feats.npy", "id_map.json", "class_map.json")]
        others = sum(size for file, size in sizes.items() if file.name in read)
        require_memory(needed_bytes(sizes[found[0]] / TEXT_PER_LINK, others), f"Reading {path}", TOO_LARGE)
        adjacency, parts = _contents(cast(File, found[0].parent), name)
        return Graph.from_arrays(adjacency, **parts | {"seed": seed}, directed=directed, name=name)


def needed_bytes(links: float, other_bytes: float) -> float:
    """The links are let go before the features are read."""
    return max(BYTES_PER_LINK * links, 2 * other_bytes)


def _files_beside(path: Path) -> list[Path]:
    graphs = graph_files(path) if path.is_dir() else [path]
    return graphs + [file for graph in graphs for file in graph.parent.glob("*-feats.npy")]


def graph_files(folder: Path) -> list[Path]:
    """Unzipping often makes a folder inside a folder, so look one level down too."""
    return [*folder.glob(f"*{GRAPH_SUFFIX}")] or [*folder.glob(f"*/*{GRAPH_SUFFIX}")]


def _contents(folder: File, name: str) -> tuple[sp.coo_array, Parts]:
    def load(part: str) -> Any:
        with reading(str(file := folder / f"{name}-{part}.json"), "JSON"):
            return json.loads(file.read_bytes())

    row_of_id = load("id_map")
    if set(row_of_id.values()) != set(range(len(row_of_id))):
        raise ValueError("the id map must give each node a row of its own, from 0 upwards")
    ids = sorted(row_of_id, key=row_of_id.get)

    # Reddit's id map has nodes that its graph lacks. They stay, without edges and in no split.
    graph = load("G")
    nodes, links = graph["nodes"], graph["edges" if "edges" in graph else "links"]
    if unmapped := [node["id"] for node in nodes if str(node["id"]) not in row_of_id]:
        raise ValueError(f"the node {unmapped[0]!r} is not in the id map")
    rows = np.array([row_of_id[str(node["id"])] for node in nodes], int)
    if len(repeated := np.flatnonzero(np.bincount(rows) > 1)):
        raise ValueError(f"the node {ids[repeated[0]]!r} is listed twice")
    split = np.full(len(ids), NO_SPLIT)
    split[rows] = list(map(_split_of, nodes))
    sources, targets = rows[_link_positions(links, nodes)]
    adjacency = edge_list(
        sources, targets, len(ids), np.array([link.get("weight", 1) for link in links], float)
    )
    del graph, nodes, links

    parts: Parts = {"ids": np.array(ids, object)}
    if (feature_file := folder / f"{name}-feats.npy").exists():
        with feature_file.open("rb") as file:
            parts["features"] = read_array(file, f"Reading {feature_file}")
    if (folder / f"{name}-class_map.json").exists():
        parts["labels"] = labels = _labels(load("class_map"), ids)
        if labels.ndim == 2 and (split[sources] == split[targets]).all():
            parts["graph_ids"] = _separate_graphs(adjacency, split)
    return adjacency, {**parts, **split_masks(split)} if (split > TRAIN).any() else parts


def _split_of(node: dict[str, Any]) -> int:
    if not {node.get("test"), node.get("val")} <= {None, False, True}:
        raise ValueError(f"val and test of the node {node['id']!r} must be true or false, without quotes")
    return TEST if node.get("test") else VAL if node.get("val") else TRAIN


def _link_positions(links: list[dict[str, Any]], nodes: list[dict[str, Any]]) -> np.ndarray:
    """[2, E]. networkx 1 wrote a link's ends as positions in the list of nodes. Later versions write ids."""
    ends = [link[end] for end in ("source", "target") for link in links]
    position_of_id, distinct = {node["id"]: position for position, node in enumerate(nodes)}, set(ends)
    are_ids, are_positions = distinct <= position_of_id.keys(), distinct <= set(range(len(nodes)))
    if not (are_ids or are_positions):
        raise ValueError("the sources and targets of links must be ids, or positions in the list of nodes")
    if are_ids and are_positions and any(position_of_id[end] != end for end in distinct):
        raise InputError(
            "The links of the graph could name ids or positions in the list of nodes, and the two differ. "
            "Number the nodes from 0 in their order, or give them ids of text, and save the graph again."
        )
    return np.array(ends if are_positions else [position_of_id[end] for end in ends], int).reshape(2, -1)


def _labels(class_map: dict[str, Any], ids: list[str]) -> np.ndarray:
    known = [row for row, id in enumerate(ids) if class_map.get(id) is not None]
    if len({np.shape(class_map[ids[row]]) for row in known}) > 1:
        raise ValueError("the class map must give each node one class, or the same number of labels")
    values = np.array([class_map[ids[row]] for row in known])
    if len(values) == 0:
        raise InputError("The class map names no node of the id map. Use the same ids in both.")
    unknown = "" if values.dtype.kind == "U" else UNKNOWN
    labels = np.full((len(ids), *values.shape[1:]), unknown, np.result_type(values, np.int8))
    labels[known] = values
    return labels


def _separate_graphs(adjacency: sp.coo_array, split: np.ndarray) -> np.ndarray | None:
    """The large components. Each small one joins the last large one before it in its own split."""
    _, component = sp.csgraph.connected_components(adjacency, directed=False)
    _, first_node, sizes = np.unique(component, return_index=True, return_counts=True)
    graph_of_component = np.arange(len(sizes))
    for part in np.unique(split):
        own = np.flatnonzero(split[first_node] == part)
        large = own[sizes[own] >= SMALLEST_GRAPH]
        if len(large) == 0:
            return None
        graph_of_component[own] = large[np.maximum(large.searchsorted(own, "right") - 1, 0)]
    return graph_of_component[component] if graph_of_component.any() else None
