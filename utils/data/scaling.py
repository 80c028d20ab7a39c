"""Feature scaling that is fitted once, stored with the model, and applied to any rows later."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from utils.constants import SCALINGS
from utils.data.features import Matrix, row_blocks, to_dense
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

    @classmethod
    def fit(cls, kind: str, graph: Graph) -> "Scaling":
        """Fit one of `SCALINGS`. "auto" picks "magnitude" for mostly zero features, else "standard"."""
        if kind not in SCALINGS:
            raise InputError(f"There is no scaling {kind!r}. Choose one of {', '.join(SCALINGS)}.")
        if kind in ("none", "rows"):
            return cls(kind)
        features = graph.features
        fitted_on = graph.train_mask if graph.train_mask.any() else np.ones(graph.num_nodes, bool)
        if kind == "auto":
            nonzeros, scale = _nonzeros_and_magnitudes(features)
            kind = "magnitude" if nonzeros.mean() < graph.num_nodes / 2 else "standard"
        if kind == "standard":
            offset, scale = _mean_and_deviation(features, fitted_on, np.arange(features.shape[1]))
        else:
            # A column without zeros has no sparsity to lose, and may hide a small spread on a large offset.
            offset, full = np.zeros_like(scale), np.flatnonzero(nonzeros == graph.num_nodes)
            offset[full], scale[full] = _mean_and_deviation(features, fitted_on, full)
        return cls(kind, tuple(offset.tolist()), tuple(np.where(scale > 0, scale, 1).tolist()))

    def apply(self, features: Matrix) -> Matrix:
        """Scale any rows of features to float32. The arithmetic is float64, so large offsets do no harm."""
        if self.kind == "none":
            return features.astype(np.float32, copy=False)
        if self.kind == "rows":
            return normalize_rows(features)
        if features.shape[1] != len(self.scale):
            raise InputError(
                f"The model was trained on {len(self.scale):,} features, and this graph has "
                f"{features.shape[1]:,}. Give it the same feature columns."
            )
        offset, scale = np.array(self.offset), np.array(self.scale)
        if self.kind == "magnitude" and sp.issparse(features):
            offsets = sp.csr_array(np.ones((features.shape[0], 1))) @ sp.csr_array(offset[np.newaxis])
            scaled = (features - offsets).sorted_indices()
            scaled.data /= scale[scaled.indices]
            return scaled.astype(np.float32)
        scaled = np.empty(features.shape, np.float32)
        for rows in row_blocks(features):
            scaled[rows] = (to_dense(features[rows]) - offset) / scale
        return scaled

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"offset": list(self.offset), "scale": list(self.scale)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Scaling":
        return cls(stored["kind"], tuple(stored["offset"]), tuple(stored["scale"]))


def normalize_rows(features: Matrix) -> Matrix:
    """Divide each row by the sum of its magnitudes: the papers' normalisation, safe for signed values."""
    scaled = features.astype(np.float64)
    totals = abs(scaled).sum(axis=1)
    totals[totals == 0] = 1
    if isinstance(scaled, np.ndarray):
        scaled /= totals[:, np.newaxis]
    else:
        scaled.data /= totals.repeat(np.diff(scaled.indptr))
    return scaled.astype(np.float32)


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
