"""A graph in an npz file, whose edges are a list or a sparse matrix."""

from functools import partial
from pathlib import Path

import numpy as np

from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL
from utils.files import open_zip, reading
from utils.readers.arrays import Arrays

EXPECTED = "an npz file with the array edges or edge_index, or adj_data, adj_indices, adj_indptr, adj_shape"


def read_npz(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    with reading(path, EXPECTED), open_zip(path) as archive:
        arrays = Arrays(archive)
        features, labels = arrays.csr("attr"), _labels(arrays)
        if features is None:
            features = arrays.get("(node_)?features|x|attr_matrix")
        if (adjacency := arrays.csr("adj")) is not None:
            size = adjacency.shape[0]
            build = partial(Graph.from_arrays, adjacency.T)  # its rows are sources
        else:
            edges, weights = _edge_index(arrays), arrays.get("(edge_)?weights?")
            sized = [each.shape[0] for each in (features, labels) if each is not None]
            size = int(arrays.get("num_nodes") or [*sized, edges.max(initial=0) + 1][0])
            build = partial(Graph.from_edges, edges, weights=weights, num_nodes=size)
        train_mask, val_mask, test_mask = _masks(arrays, size)
        return build(
            features,
            labels,
            ids=arrays.get("node_names|(node_)?ids", optional=True),
            graph_ids=arrays.get("graph_ids?|batch"),
            class_names=_names(arrays, "class_names"),
            feature_names=_names(arrays, "(attr|feature)_names"),
            train_mask=train_mask,
            val_mask=val_mask,
            test_mask=test_mask,
            directed=directed,
            seed=seed,
            name=path.stem,
            notes=[f"Left out the arrays {', '.join(arrays.unused)}."] if arrays.unused else [],
        )


def _names(arrays: Arrays, pattern: str) -> list[str]:
    return [] if (names := arrays.get(pattern, optional=True)) is None else names.astype(str).tolist()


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


def _masks(arrays: Arrays, size: int) -> list[np.ndarray | None]:
    if (split := arrays.get("splits?")) is None:
        return [_mask(arrays, part, size) for part in ("train", "(val|valid|validation)", "test")]
    if not np.isin(split, (NO_SPLIT, TRAIN, VAL, TEST)).all():
        raise ValueError("split holds other values than 0 for training, 1 for validation, 2 for test, -1")
    return [split == part for part in (TRAIN, VAL, TEST)]


def _mask(arrays: Arrays, part: str, size: int) -> np.ndarray | None:
    """From a mask, or from the nodes' numbers."""
    if (mask := arrays.get(f"{part}_masks?|mask_{part}")) is not None:
        return mask
    nodes = arrays.get(f"{part}(_(idx|ids?|index|indices|nodes))?|idx_{part}")
    if nodes is None or nodes.dtype == bool or (size in nodes.shape and nodes.max() <= 1):
        return nodes
    if nodes.size and not (nodes.dtype.kind in "iu" and 0 <= nodes.min() <= nodes.max() < size):
        raise ValueError(f"the indices of a split must be integers from 0 to {size - 1}")
    mask = np.zeros((*nodes.shape[:-1], size), bool)
    np.put_along_axis(mask, nodes.astype(int), True, axis=-1)
    return mask
