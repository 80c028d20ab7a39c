"""The keyword arguments of `Graph.from_arrays`, as readers gather them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from utils.data.features import Matrix

if TYPE_CHECKING:  # pandas is slow to import
    from utils.data.columns.features import FeatureColumns


class Masks(TypedDict):
    train_mask: np.ndarray
    val_mask: np.ndarray
    test_mask: np.ndarray


class Parts(TypedDict, total=False):
    features: Matrix | None
    labels: np.ndarray | None
    train_mask: np.ndarray | None
    val_mask: np.ndarray | None
    test_mask: np.ndarray | None
    graph_ids: np.ndarray | None
    ids: np.ndarray | None
    class_names: Sequence[str]
    feature_names: Sequence[str]
    columns: "FeatureColumns"
    seed: int
    notes: list[str]
