"""GraphSAGE's layout: NAME-G.json, NAME-id_map.json, NAME-class_map.json and NAME-feats.npy."""

import json
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.data.edges import edge_list
from utils.data.files import TOO_LARGE, open_zip, reading
from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.npz import read_array
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.errors import InputError, require_memory

GRAPH_SUFFIX = "-G.json"
SMALLEST_GRAPH = 3  # PPI's 24 graphs are its components of this many nodes or more
_PARSED_JSON_GROWTH = 4  # at the least


def read_graphsage(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read a zip, a folder, or the files beside a NAME-G.json."""
    expected = "GraphSAGE's layout: NAME-G.json, NAME-id_map.json, NAME-class_map.json and NAME-feats.npy"
    with reading(path, expected), ExitStack() as stack:
        sizes: dict[Any, int]
        if path.suffix.lower() == ".zip" and not path.is_dir():
            archive = stack.enter_context(open_zip(path))
            sizes = {zipfile.Path(archive, item.filename): item.file_size for item in archive.infolist()}
        else:
            sizes = {file: file.stat().st_size for file in (graph_files(path) if path.is_dir() else [path])}
        found = [file for file in sizes if file.name.endswith(GRAPH_SUFFIX) and not file.name.startswith(".")]
        if len(found) != 1:
            raise ValueError(f"it holds {len(found)} files named *{GRAPH_SUFFIX}")
        require_memory(_PARSED_JSON_GROWTH * sizes[found[0]], f"Reading {path}", TOO_LARGE)
        name = found[0].name.removesuffix(GRAPH_SUFFIX)
        return Graph.from_arrays(**_parts(found[0].parent, name), directed=directed, seed=seed, name=name)


def graph_files(folder: Path) -> list[Path]:
    """Unzipping often makes a folder inside a folder, so look one level down too."""
    return [*folder.glob(f"*{GRAPH_SUFFIX}")] or [*folder.glob(f"*/*{GRAPH_SUFFIX}")]


def _parts(folder: Any, name: str) -> dict[str, Any]:
    def load(part: str) -> Any:
        return json.loads((folder / f"{name}-{part}.json").read_bytes())

    row_of_id = load("id_map")
    ids = sorted(row_of_id, key=row_of_id.get)
    if [row_of_id[id] for id in ids] != list(range(len(ids))):
        raise ValueError("the id map must give each node a row of its own, from 0 upwards")

    # Reddit's id map has nodes that its graph lacks. They stay, without edges and in no split.
    graph = load("G")
    rows = np.array([row_of_id[str(node["id"])] for node in graph["nodes"]], int)
    split = np.full(len(ids), NO_SPLIT)
    split[rows] = [TEST if node.get("test") else VAL if node.get("val") else TRAIN for node in graph["nodes"]]
    ends = np.array([[link[end] for link in graph["links"]] for end in ("source", "target")])
    if ends.size and (ends.dtype.kind != "i" or ends.min() < 0 or ends.max() >= len(rows)):
        raise ValueError("the source and target of each link must be positions in the list of nodes")
    sources, targets = rows[ends.astype(int)]
    adjacency = edge_list(sources, targets, len(ids))
    del graph

    parts = {"adjacency": adjacency, "ids": np.array(ids, object)}
    if (feature_file := folder / f"{name}-feats.npy").exists():
        with feature_file.open("rb") as file:
            parts["features"] = read_array(file, f"Reading {feature_file}")
    if (folder / f"{name}-class_map.json").exists():
        parts["labels"] = labels = _labels(load("class_map"), ids)
        if labels.ndim == 2 and (split[sources] == split[targets]).all():
            parts["graph_ids"] = _separate_graphs(adjacency, split)
    return parts | (split_masks(split) if (split > TRAIN).any() else {})


def _labels(class_map: dict[str, Any], ids: list[str]) -> np.ndarray:
    known = [row for row, id in enumerate(ids) if class_map.get(id) is not None]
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
