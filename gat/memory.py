"""How much memory a GAT's update takes."""

import numpy as np

from gat.recipes import Recipe
from utils.batches.loader import Loader
from utils.runs.devices import require_device_memory


def values_held(recipe: Recipe, loader: Loader, nodes: np.ndarray, num_outputs: int) -> float:
    """An estimate of the numbers in memory during an update on these nodes."""
    fields = loader.neighborhoods.field(nodes, recipe.depth)[::-1]
    width, total = float(loader.graph.features.shape[1]), 0.0
    if loader.is_sparse(recipe.masks_each_head):
        width *= 3 * loader.density
    for depth, (heads, units) in enumerate(recipe.shapes):
        senders, receivers = fields[depth : depth + 2]
        units = units or num_outputs
        edges = (
            len(senders) * len(receivers)
            if recipe.dense
            else (loader.neighborhoods.counts[receivers] + 1).sum()
        )
        total += len(senders) * (width * (2 + heads * recipe.masks_each_head) + 6 * heads * units)
        total += float(edges) * (10 + 6 * heads * (units if recipe.v2 else 1))
        width = heads * units
    return total


def require_dense_fits(needed_bytes: float) -> None:
    require_device_memory(needed_bytes, "Dense attention on this graph", "Leave --dense out.")
