"""What a contestant is given. Every environment imports this, so it needs only NumPy and SciPy."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Recipe:
    """The model and its optimiser; by default GAT's for Cora. DGI reads only `hid_units[0]` and `lr`."""

    hid_units: tuple[int, ...] = (8,)  # the width of one head in each hidden layer
    n_heads: tuple[int, ...] = (8, 1)  # the output layer's last
    residual: bool = False
    dropout: float = 0.6  # on inputs and on attention coefficients
    l2_coef: float = 5e-4
    lr: float = 0.005
    batch_size: int = 0  # graphs in a batch of graphs, nodes in a sampled batch
    fanouts: tuple[int, ...] = ()


@dataclass(frozen=True)
class Training:
    """A graph and the model to train on it."""

    adjacency: sp.csr_array  # [N, N] ones, symmetric; self-loops are not yet added
    features: np.ndarray | sp.csr_array  # [N, F] float32, already scaled
    labels: np.ndarray  # [N] classes, or [N, L] zeros and ones
    train_mask: np.ndarray  # [N] bool
    val_mask: np.ndarray
    graph_ids: np.ndarray | None  # [N], where this is a set of graphs
    recipe: Recipe

    @property
    def num_outputs(self) -> int:
        return self.labels.shape[1] if self.labels.ndim == 2 else int(self.labels.max()) + 1


@dataclass(frozen=True)
class Layer:
    """One attention layer, and the gradient that reaches its output."""

    adjacency: sp.csr_array  # [N, N] ones, symmetric; self-loops are already added
    features: np.ndarray  # [N, F] float32
    upstream: np.ndarray  # [N, heads * units] float32
    heads: int
    units: int


@dataclass(frozen=True)
class Segments:
    """Scores to normalise within segments, and the gradient that reaches the result."""

    values: np.ndarray  # [E, H] float32
    segment_ids: np.ndarray  # [E] int32, sorted
    num_segments: int
    upstream: np.ndarray  # [E, H] float32


Inputs = Training | Layer | Segments


def with_self_loops(adjacency: sp.csr_array) -> sp.csr_array:
    looped = adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32, format="csr")
    looped.data[:] = 1
    return looped


def dense(matrix: np.ndarray | sp.csr_array) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
