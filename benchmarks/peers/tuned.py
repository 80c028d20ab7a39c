"""How long PyG takes for one run of a tuned GAT (Luo, Shi and Wu 2024): 50 epochs, scaled up to all.

In the peers' environment: python -m benchmarks.peers.tuned FOLDER_OF_THE_PANEL
"""

import sys
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv

TIMED_EPOCHS = 50
# Layers, width, normalisation, dropout, epochs, and whether there are linear skips.
SET_UPS = {
    "photo": (3, 64, nn.LayerNorm, 0.5, 1000, True),
    "computers": (2, 64, nn.LayerNorm, 0.5, 1000, False),
    "cs": (1, 256, nn.LayerNorm, 0.3, 1500, True),
    "minesweeper": (15, 64, nn.BatchNorm1d, 0.2, 2000, True),
}


class Layer(nn.Module):
    def __init__(self, inputs: int, width: int, norm: type, dropout: float, skip: bool) -> None:
        super().__init__()
        self.attention = GATConv(inputs, width, add_self_loops=False, bias=False)
        self.skip = nn.Linear(inputs, width) if skip else None
        self.rest = nn.Sequential(norm(width), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        return self.rest(self.attention(x, edges) + (self.skip(x) if self.skip else 0))


def tensors(path: Path) -> list[Tensor]:
    """The features, the edges in both directions, and the labels."""
    file = np.load(path)
    if "edges" in file:
        features, edges, labels = file["node_features"], file["edges"].T, file["node_labels"]
    else:
        adjacency, features = (
            sp.csr_array(
                tuple(file[f"{name}_{part}"] for part in ("data", "indices", "indptr")), file[f"{name}_shape"]
            )
            for name in ("adj", "attr")
        )
        features, edges, labels = features.toarray(), np.stack(adjacency.nonzero()), file["labels"]
    edges = np.unique(np.hstack([edges, edges[::-1]]), axis=1)
    return [torch.tensor(features).float(), torch.tensor(edges).long(), torch.tensor(labels).long()]


def seconds(path: Path) -> float:
    (x, edges, labels), (depth, width, norm, dropout, epochs, skip) = tensors(path), SET_UPS[path.stem]
    layers = [Layer(width if place else x.shape[1], width, norm, dropout, skip) for place in range(depth)]
    model = nn.ModuleList([*layers, nn.Linear(width, int(labels.max()) + 1)])
    optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=True)

    def logits(training: bool) -> Tensor:
        hidden = x
        for layer in model.train(training)[:-1]:
            hidden = layer(hidden, edges)
        return model[-1](hidden)

    for epoch in range(-2, TIMED_EPOCHS):
        if epoch == 0:
            start = time.perf_counter()
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits(True)[::2], labels[::2]).backward()
        optimizer.step()
        with torch.no_grad():
            logits(False)
    return (time.perf_counter() - start) * epochs / TIMED_EPOCHS


if __name__ == "__main__":
    for name in SET_UPS:
        print(f"{name}: {seconds(Path(sys.argv[1], f'{name}.npz')):.0f} s", flush=True)
