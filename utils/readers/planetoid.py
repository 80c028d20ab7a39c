"""The `ind.NAME.*` files of Yang, Cohen and Salakhutdinov: Python 2 pickles, read through an allow-list."""

import pickle
from collections import defaultdict
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.data.edges import edge_list
from utils.data.graph import Graph
from utils.data.labels import UNKNOWN
from utils.data.splits import NO_SPLIT, TEST, TRAIN, VAL, split_masks
from utils.files import reading

PARTS = ("y", "allx", "ally", "tx", "ty", "graph", "test.index")
VALIDATION_NODES = 500

_reconstruct_array = np.empty(0).__reduce__()[0]
_ALLOWED_GLOBALS = {
    "collections.defaultdict": defaultdict,
    "numpy.dtype": np.dtype,
    "numpy.ndarray": np.ndarray,
    # The other three have moved since the files were published.
    **dict.fromkeys(["__builtin__.list", "builtins.list"], list),
    **dict.fromkeys(["scipy.sparse.csr.csr_matrix", "scipy.sparse._csr.csr_matrix"], sp.csr_matrix),
    "numpy.core.multiarray._reconstruct": _reconstruct_array,
    "numpy._core.multiarray._reconstruct": _reconstruct_array,
}


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        if f"{module}.{name}" not in _ALLOWED_GLOBALS:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not allowed")
        return _ALLOWED_GLOBALS[f"{module}.{name}"]


def planetoid_files(name: str) -> list[str]:
    return [f"ind.{name}.{part}" for part in PARTS]


def read_planetoid(folder: Path, name: str) -> Graph:
    *pickles, index_file = (folder / file for file in planetoid_files(name))
    y, allx, ally, tx, ty, neighbors = map(_unpickle, pickles)
    with reading(folder / f"ind.{name}.*", "a set of Planetoid files"):
        test_nodes = np.array(index_file.read_text().split(), dtype=int)
        nodes = np.r_[: len(ally), test_nodes]  # of the rows of allx, then tx; Citeseer's leave gaps
        num_nodes = max(nodes.max(), max(neighbors)) + 1

        stacked = sp.vstack([sp.csr_array(allx), sp.csr_array(tx)], format="coo")
        features = sp.coo_array((stacked.data, (nodes[stacked.row], stacked.col)), (num_nodes, tx.shape[1]))
        one_hot = np.vstack([ally, ty])
        labels = np.full(num_nodes, UNKNOWN)
        labels[nodes] = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), UNKNOWN)

        split = np.full(num_nodes, NO_SPLIT)
        split[: len(y)] = TRAIN
        split[len(y) : len(y) + VALIDATION_NODES] = VAL
        split[test_nodes] = TEST

        targets = np.repeat(list(neighbors), [len(sources) for sources in neighbors.values()])
        adjacency = edge_list(np.fromiter(chain.from_iterable(neighbors.values()), int), targets, num_nodes)
    return Graph.from_arrays(adjacency, features, labels, **split_masks(split), name=name)


def _unpickle(path: Path) -> Any:
    with reading(path, "a Planetoid pickle of lists and NumPy or SciPy arrays"), path.open("rb") as file:
        content = _AllowListUnpickler(file, encoding="latin1").load()
        if sp.issparse(content):
            content.check_format(full_check=True)  # SciPy's compiled code trusts the indices
        return content
