"""The record that every reader returns and every job takes."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

Matrix = np.ndarray | sp.csr_array


@dataclass(frozen=True, eq=False)
class Graph:
    """N nodes with their edges, features, labels and split.

    `adjacency[i, j] != 0` means that node i gathers from node j. A node without a label is in no split.
    """

    adjacency: sp.csr_array  # [N, N] float32, sorted, no repeats; the values are edge weights
    features: Matrix  # [N, F], unscaled; may be memory-mapped
    labels: np.ndarray | None  # [N] classes or [N, L] zeros and ones; -1 where unknown
    train_mask: np.ndarray  # [N] bool
    val_mask: np.ndarray
    test_mask: np.ndarray
    ids: np.ndarray  # [N], as the user wrote them
    class_names: tuple[str, ...] = ()  # one for each class, or for each label column
    feature_names: tuple[str, ...] = ()  # empty where the source names none
    graph_ids: np.ndarray | None = None  # [N], 0 upwards, where this is a set of separate graphs
    name: str = "graph"
    notes: tuple[str, ...] = ()  # what the reader dropped or assumed

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def multilabel(self) -> bool:
        return self.labels is not None and self.labels.ndim == 2
