"""NumPy's `.npy` and `.npz` files, always with pickles off, and the two npz layouts of a graph."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from utils.data.edges import edge_list
from utils.data.features import Matrix
from utils.data.files import TOO_LARGE, open_zip, reading
from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.errors import InputError, require_memory

_BYTES_PER_NODE = 64  # for its id, label, masks and row offsets while the graph is built


def read_npz(path: Path, *, directed: bool = False, seed: int = 0) -> Graph:
    """Read the layout with `adj_*` and `attr_*`, or the one with `edges` and `features`."""
    expected = (
        "an npz file with the arrays edges and features, or adj_data, adj_indices, adj_indptr, adj_shape"
    )
    with reading(path, expected), open_zip(path) as archive:
        arrays = _Arrays(archive)
        parts = _edge_layout(arrays) if "edges" in arrays else _csr_layout(arrays)
        parts["class_names"] = arrays.get("class_names", ())
        return Graph.from_arrays(**parts, directed=directed, seed=seed, name=path.stem)


def read_feature_file(path: Path) -> Matrix:
    """A memory-mapped `.npy`, or a sparse matrix from `scipy.sparse.save_npz`."""
    with reading(path, "a .npy array of numbers, or a .npz written by scipy.sparse.save_npz"):
        if path.suffix.lower() != ".npz":
            return np.lib.format.open_memmap(path, mode="r")
        with open_zip(path) as archive:
            _require_room_for_shape(_Arrays(archive)["shape"], path)
        features = sp.load_npz(path)
        if hasattr(features, "check_format"):
            features.check_format(full_check=True)
        return features


def read_array(file: IO[bytes], what: str) -> np.ndarray:
    """Read an open `.npy` file, if the size that its header states can fit."""
    require_memory(_stated_bytes(file) or 0, what, TOO_LARGE)
    file.seek(0)
    return np.lib.format.read_array(file, allow_pickle=False)


def _stated_bytes(file: IO[bytes]) -> int | None:
    """The size of the array in a `.npy` file, or None for a pickled one."""
    formats = np.lib.format
    version = formats.read_magic(file)
    read_header = formats.read_array_header_1_0 if version == (1, 0) else formats.read_array_header_2_0
    shape, _, dtype = read_header(file)
    return None if dtype.hasobject else math.prod(shape) * dtype.itemsize


class _Arrays(Mapping[str, np.ndarray]):
    """The arrays of an npz file that are not pickled, read on demand."""

    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self.sizes = {}
        for member in archive.namelist():
            if member.endswith(".npy"):
                with archive.open(member) as file:
                    self.sizes[member.removesuffix(".npy")] = _stated_bytes(file)
        require_memory(sum(filter(None, self.sizes.values())), f"Reading {archive.filename}", TOO_LARGE)
        if pickled := [key for key in ("edges", "features", "labels") if self.sizes.get(key, 0) is None]:
            raise InputError(
                f"{archive.filename} holds {pickled[0]!r} as a pickle, which is never read. "
                "Save it as a plain array of numbers or strings."
            )

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self:
            raise KeyError(key)
        with self.archive.open(f"{key}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def __contains__(self, key: Any) -> bool:
        return self.sizes.get(key) is not None

    def __iter__(self) -> Iterator[str]:
        return filter(self.__contains__, self.sizes)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def csr(self, prefix: str) -> sp.csr_array:
        data, indices, indptr, shape = (
            self[f"{prefix}_{part}"] for part in ("data", "indices", "indptr", "shape")
        )
        _require_room_for_shape(shape, self.archive.filename)
        matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts the indices
        return matrix


def _require_room_for_shape(shape: np.ndarray, path: object) -> None:
    require_memory(_BYTES_PER_NODE * float(shape.max()), f"The shape {shape.tolist()} in {path}", TOO_LARGE)


def _csr_layout(arrays: _Arrays) -> dict[str, Any]:
    return {
        "adjacency": arrays.csr("adj").T,  # the file's rows are the sources of edges
        "features": arrays.csr("attr") if "attr_data" in arrays else arrays.get("attr_matrix"),
        "labels": arrays.csr("labels").toarray() if "labels_data" in arrays else arrays.get("labels"),
        "ids": arrays.get("node_names"),
        "feature_names": arrays.get("attr_names", ()),
    }


def _edge_layout(arrays: _Arrays) -> dict[str, Any]:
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
