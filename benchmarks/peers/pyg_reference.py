"""Records what PyG's attention layers compute on random directed graphs, one npz file for each.

    python -m benchmarks.peers.pyg_reference FOLDER

A file holds `senders`, `receivers`, `features`, `edge_features` (where the layer takes them), `upstream` and
`output`; `weights/NAME` under PyG's names; and `gradients/NAME` of sum(output * upstream) for each weight
and each kind of features. The self-loops are among the edges, so the layers add none.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch_geometric.nn import GATConv, GATv2Conv

LAYERS = {"gat": GATConv, "gatv2": GATv2Conv}
SEEDS = range(3)
NODES, DENSITY, FEATURES, EDGE_FEATURES, HEADS, UNITS = 40, 0.1, 7, 3, 4, 5


def record(layer_class: type, edge_dim: int | None, seed: int) -> dict[str, np.ndarray]:
    torch.manual_seed(seed)
    receivers, senders = (
        ((torch.rand(NODES, NODES) < DENSITY) | torch.eye(NODES, dtype=torch.bool)).nonzero().T
    )
    inputs = {"features": torch.randn(NODES, FEATURES, requires_grad=True)}
    if edge_dim:
        inputs["edge_features"] = torch.randn(len(senders), edge_dim, requires_grad=True)
    layer = layer_class(FEATURES, UNITS, HEADS, edge_dim=edge_dim, add_self_loops=False)
    weights = dict(layer.named_parameters())
    for weight in weights.values():
        torch.nn.init.uniform_(weight, -0.5, 0.5)  # biases start at 0, which would hide a misplaced one

    output = layer(inputs["features"], torch.stack([senders, receivers]), inputs.get("edge_features"))
    upstream = torch.randn_like(output)
    output.backward(upstream)
    tensors = {"senders": senders, "receivers": receivers, "upstream": upstream, "output": output, **inputs}
    tensors |= {f"weights/{name}": weight for name, weight in weights.items()}
    tensors |= {f"gradients/{name}": tensor.grad for name, tensor in (inputs | weights).items()}
    return {name: tensor.detach().numpy() for name, tensor in tensors.items()}


def main(folder: Path) -> None:
    for name, edge_dim, seed in product(LAYERS, (None, EDGE_FEATURES), SEEDS):
        path = folder / f"{name}{'-edges' if edge_dim else ''}-{seed}.npz"
        np.savez(path, **record(LAYERS[name], edge_dim, seed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
