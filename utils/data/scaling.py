"""The scaling of features and edge weights: fitted once, stored with the model, and applied to any graph."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.constants import SCALINGS
from utils.data.features import Array, Matrix, row_blocks, to_dense
from utils.data.graph import Graph
from utils.errors import InputError


@dataclass(frozen=True)
class Scaling:
    """Leaves features alone ("none"), normalises their "rows", or gives `(features - offset) / scale`.

    The last is either "standard", whose result is dense, or "magnitude", which keeps sparse features sparse.
    """

    kind: str
    offset: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    weight_unit: float = 1.0  # the edge weight that counts as much as a node's own self-loop

    @classmethod
    def fit(cls, kind: str, graph: Graph) -> "Scaling":
        """Fit one of `SCALINGS`. "auto" picks "magnitude" for mostly zero features, else "standard"."""
        if kind not in SCALINGS:
            raise InputError(f"There is no scaling {kind!r}. Choose one of {', '.join(SCALINGS)}.")
        fitted_on = graph.train_mask if graph.train_mask.any() else np.ones(graph.num_nodes, bool)
        if kind == "auto":
            scaling = cls._automatic(graph.features, fitted_on)
        else:
            scaling = cls.standard(graph.features, fitted_on) if kind == "standard" else cls(kind)
        return replace(scaling, weight_unit=float(np.median(graph.adjacency.data)) if graph.weighted else 1.0)

    @classmethod
    def standard(cls, rows: Matrix, mask: np.ndarray | None = None) -> "Scaling":
        """Give each column mean 0 and deviation 1 on these rows, or on those of them in `mask`."""
        mask = np.ones(rows.shape[0], bool) if mask is None else mask
        return cls._of_columns("standard", *_mean_and_deviation(rows, mask, np.arange(rows.shape[1])))

    @classmethod
    def _automatic(cls, features: Matrix, mask: np.ndarray) -> "Scaling":
        nonzeros, scale = _nonzeros_and_magnitudes(features)
        if nonzeros.mean() >= len(mask) / 2:
            return cls.standard(features, mask)
        # A column without zeros has no sparsity to lose, and may hide a small spread on a large offset.
        offset, full = np.zeros_like(scale), np.flatnonzero(nonzeros == len(mask))
        offset[full], scale[full] = _mean_and_deviation(features, mask, full)
        return cls._of_columns("magnitude", offset, scale)

    @classmethod
    def _of_columns(cls, kind: str, offset: np.ndarray, scale: np.ndarray) -> "Scaling":
        return cls(kind, tuple(offset.tolist()), tuple(np.where(scale > 0, scale, 1).tolist()))

    @np.errstate(over="ignore")  # the outputs are checked, with a message that names a node
    def apply(self, features: Matrix) -> Matrix:
        """Scale any rows of features to float32. The arithmetic is float64, so large offsets do no harm."""
        if self.scale and features.shape[1] != len(self.scale):
            raise InputError(
                f"The model was trained on {len(self.scale):,} features, and this graph has "
                f"{features.shape[1]:,}. Give it the same feature columns."
            )
        if self.kind == "none":
            return features.astype(np.float32, copy=False)
        if sp.issparse(features) and self.kind != "standard":
            return self._sparse(features).astype(np.float32)
        scaled = np.empty(features.shape, np.float32)
        for rows in row_blocks(features):
            scaled[rows] = self.formula(to_dense(features[rows]).astype(np.float64))
        return scaled

    def formula(self, rows: Array, xp: ModuleType = np) -> Array:
        """Scale dense float64 rows. An exported model passes TensorFlow's NumPy interface as `xp`."""
        if self.kind == "rows":
            totals = xp.sum(abs(rows), axis=1, keepdims=True)
            return rows / xp.where(totals == 0, 1.0, totals)
        return (rows - np.array(self.offset)) / np.array(self.scale) if self.scale else rows

    def _sparse(self, features: sp.csr_array) -> sp.csr_array:
        """`formula` on the stored entries alone."""
        if self.kind == "rows":
            scaled = features.astype(np.float64)
            totals = abs(scaled).sum(axis=1)
            scaled.data /= np.where(totals == 0, 1, totals).repeat(np.diff(scaled.indptr))
        else:
            offsets = sp.csr_array(np.ones((features.shape[0], 1))) @ sp.csr_array([self.offset])
            scaled = (features - offsets).sorted_indices()
            scaled.data /= np.array(self.scale)[scaled.indices]
        return scaled

    def edges(self, adjacency: sp.csr_array) -> sp.csr_array:
        """The adjacency in the fitted unit. In a graph without weights, each edge is a typical one."""
        if self.weight_unit == 1 or (adjacency.data == 1).all():
            return adjacency
        weights = adjacency.data / np.float32(self.weight_unit)
        return sp.csr_array((weights, adjacency.indices, adjacency.indptr), shape=adjacency.shape)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"offset": list(self.offset), "scale": list(self.scale)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Scaling":
        return cls(stored["kind"], tuple(stored["offset"]), tuple(stored["scale"]), stored["weight_unit"])


def normalize_rows(features: Matrix) -> Matrix:
    """Divide each row by the sum of its magnitudes: the papers' normalisation, safe for signed values."""
    return Scaling("rows").apply(features)


def _nonzeros_and_magnitudes(features: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's count of nonzero values, and its largest magnitude."""
    if not isinstance(features, np.ndarray):
        return features.count_nonzero(axis=0), abs(features.astype(np.float64)).max(axis=0).toarray()
    nonzeros, magnitudes = np.zeros((2, features.shape[1]))
    for rows in row_blocks(features):
        nonzeros += np.count_nonzero(features[rows], axis=0)
        magnitudes = np.maximum(magnitudes, abs(features[rows].astype(np.float64)).max(axis=0))
    return nonzeros, magnitudes


def _mean_and_deviation(
    features: Matrix, mask: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if len(columns) == 0:
        return np.empty(0), np.empty(0)
    # Measured from one of the rows, a constant column has a deviation of exactly 0, not of rounding errors.
    origin = to_dense(features[[mask.argmax()]])[0, columns].astype(np.float64)

    def blocks() -> Iterator[np.ndarray]:
        return (to_dense(features[rows][mask[rows]][:, columns]) - origin for rows in row_blocks(features))

    mean = sum(block.sum(axis=0) for block in blocks()) / mask.sum()
    variance = sum(np.square(block - mean).sum(axis=0) for block in blocks()) / mask.sum()
    return origin + mean, np.sqrt(variance)
