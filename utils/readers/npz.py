"""The two npz layouts of a graph."""

from pathlib import Path
from typing import Any

import numpy as np

from utils.data.edges import edge_list
from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.files import open_zip, reading
from utils.readers.arrays import Arrays


def read_npz(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read the layout with `adj_*` and `attr_*`, or the one with `edges` and `features`."""
    expected = (
        "an npz file with the arrays edges and features, or adj_data, adj_indices, adj_indptr, adj_shape"
    )
    with reading(path, expected), open_zip(path) as archive:
        arrays = Arrays(archive)
        parts = _edge_layout(arrays) if "edges" in arrays else _csr_layout(arrays)
        parts["class_names"] = arrays.get("class_names", ())
        return Graph.from_arrays(**parts, directed=directed, seed=seed, name=path.stem)


def _csr_layout(arrays: Arrays) -> dict[str, Any]:
    return {
        "adjacency": arrays.csr("adj").T,  # the file's rows are the sources of edges
        "features": arrays.csr("attr") if "attr_data" in arrays else arrays.get("attr_matrix"),
        "labels": arrays.csr("labels").toarray() if "labels_data" in arrays else arrays.get("labels"),
        "ids": arrays.get("node_names"),
        "feature_names": arrays.get("attr_names", ()),
    }


def _edge_layout(arrays: Arrays) -> dict[str, Any]:
    edges, features, labels = arrays["edges"], arrays["features"], arrays.get("labels")
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise ValueError(
            f"edges holds {edges.dtype} of shape {edges.shape}, not integers of shape [edges, 2]"
        )
    if labels is not None and "label_known" in arrays:
        labels = labels.astype(np.result_type(labels, np.int8))
        labels[~arrays["label_known"].astype(bool)] = UNKNOWN
    split = arrays.get("split")
    if split is not None and not np.isin(split, (NO_SPLIT, TRAIN, VAL, TEST)).all():
        raise ValueError("split holds other values than 0 for training, 1 for validation, 2 for test and -1")
    return {
        "adjacency": edge_list(edges[:, 0], edges[:, 1], len(features)),
        "features": features,
        "labels": labels,
        "graph_ids": arrays.get("graph_id"),
        "feature_names": arrays.get("feature_names", ()),
        **({} if split is None else split_masks(split)),
    }
