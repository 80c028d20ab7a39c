"""A graph in an npz file, whose edges are a list or a sparse matrix."""

from pathlib import Path
from typing import Any

import numpy as np

from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.splits import MASK_NAMES, NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.files import open_zip, reading
from utils.readers.arrays import Arrays

EXPECTED = "an npz file with the array edges or edge_index, or adj_data, adj_indices, adj_indptr, adj_shape"
PART_NAMES = ("train", "(val|valid|validation)", "test")


def read_npz(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    with reading(path, EXPECTED), open_zip(path) as archive:
        arrays = Arrays(archive)
        features = arrays.csr("attr")
        if features is None:
            features = arrays.get("(node_)?features|x|attr_matrix")
        parts: dict[str, Any] = {
            "features": features,
            "labels": (labels := _labels(arrays)),
            "ids": arrays.get("node_names|(node_)?ids", optional=True),
            "graph_ids": arrays.get("graph_ids?|batch"),
        }
        for field, names in (("class_names", "class_names"), ("feature_names", "(attr|feature)_names")):
            parts[field] = () if (found := arrays.get(names, optional=True)) is None else found.astype(str)
        if (adjacency := arrays.csr("adj")) is not None:
            build, edges, size = Graph.from_arrays, adjacency.T, adjacency.shape[0]  # its rows are sources
        else:
            build, edges = Graph.from_edges, _edge_index(arrays)  # type: ignore[assignment]
            sized = [each.shape[0] for each in (features, labels) if each is not None]
            size = int(arrays.get("num_nodes") or [*sized, edges.max(initial=0) + 1][0])
            parts |= {"weights": arrays.get("(edge_)?weights?"), "num_nodes": size}
        parts |= _masks(arrays, size)
        notes = [f"Left out the arrays {', '.join(arrays.unused)}."] if arrays.unused else []
        return build(edges, **parts, directed=directed, seed=seed, name=path.stem, notes=notes)


def _edge_index(arrays: Arrays) -> np.ndarray:
    """The name says which way round two edges are stored; for more, the shape does."""
    if (edges := arrays.get("edge_index")) is not None:
        return edges if len(edges) == 2 else edges.T
    if (edges := arrays.get("edges")) is None:
        raise KeyError("edges")
    return edges.T if edges.shape[-1] == 2 else edges


def _labels(arrays: Arrays) -> np.ndarray | None:
    sparse = arrays.csr("labels")
    labels = arrays.get("(node_)?labels?|y") if sparse is None else sparse.toarray()
    if labels is not None and (known := arrays.get("label_known")) is not None:
        labels = labels.astype(np.result_type(labels, np.int8))
        labels[~known.astype(bool)] = UNKNOWN
    return labels


def _masks(arrays: Arrays, size: int) -> dict[str, Any]:
    if (split := arrays.get("splits?")) is not None:
        if not np.isin(split, (NO_SPLIT, TRAIN, VAL, TEST)).all():
            raise ValueError("split holds other values than 0 for training, 1 for validation, 2 for test, -1")
        return split_masks(split)
    masks = {}
    for name, part in zip(MASK_NAMES, PART_NAMES, strict=True):
        masks[name] = arrays.get(f"{part}_masks?|mask_{part}")
        nodes = (
            arrays.get(f"{part}(_(idx|ids?|index|indices|nodes))?|idx_{part}")
            if masks[name] is None
            else None
        )
        if nodes is not None and (nodes.dtype == bool or (size in nodes.shape and nodes.max() <= 1)):
            masks[name] = nodes
        elif nodes is not None:
            if nodes.size and not (nodes.dtype.kind in "iu" and 0 <= nodes.min() <= nodes.max() < size):
                raise ValueError(f"the indices for {name} must be integers from 0 to {size - 1}")
            masks[name] = mask = np.zeros((*nodes.shape[:-1], size), bool)
            np.put_along_axis(mask, nodes.astype(int), True, axis=-1)
    return masks
