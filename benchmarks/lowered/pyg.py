"""PyG's update on the batch of a lowered step, less its padding, with dense features."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
import torch_geometric
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv

from benchmarks.inputs import Recipe
from benchmarks.lowered.bundle import Step
from benchmarks.peers import torch_work

VERSIONS = f"PyTorch {torch.__version__}, PyG {torch_geometric.__version__}"

Update = Callable[[], Tensor]


class Attention(GATConv):
    def __init__(self, inputs: int, units: int, heads: int, dropout: float, concat: bool) -> None:
        super().__init__(inputs, units, heads, concat, dropout=dropout, add_self_loops=False)

    def forward(self, x: Tensor, block: tuple[Tensor, int]) -> Tensor:
        edges, receivers = block
        return super().forward(x if receivers == len(x) else (x, x[:receivers]), edges)


def set_ups(on_gpu: bool) -> dict[str, Callable[[Step], Update]]:
    if not on_gpu:
        return {"PyG": partial(eager, device="cpu")}
    return {"PyG": eager, "PyG as a CUDA graph": lambda batch: replayed(eager(batch))}


def eager(batch: Step, device: str = "cuda") -> Update:
    tensor, recipe = partial(torch.tensor, device=device), Recipe(**batch["recipe"])
    real, features = batch["nodes"] >= 0, batch["features"]
    place = real.cumsum() - 1
    if isinstance(features, dict):
        features = sp.coo_array((features["values"], features["entries"]), features["shape"]).toarray()
    x = tensor(features[real])
    blocks = [
        (tensor(place[block["edges"]]), int(real[: block["receivers"]].sum())) for block in batch["blocks"]
    ]

    if "labels" in batch:
        labels = batch["labels"][real[: len(batch["labels"])]]
        rows = np.flatnonzero(labels.reshape(len(labels), -1)[:, 0] >= 0)
        labels = tensor(labels[rows], dtype=torch.int64 if labels.ndim == 1 else torch.float32)
        model: nn.Module = torch_work.GAT(Attention, recipe, x.shape[1], batch["outputs"])
        graphs = blocks * (len(recipe.n_heads) // len(blocks))
        loss = partial(torch_work.classify, model, torch_work.Batch(x, graphs, tensor(rows), labels))
    else:
        convolution = GCNConv(x.shape[1], recipe.hid_units[0], cached=True, add_self_loops=False)
        model = torch_work.DGI(convolution, recipe.hid_units[0])
        loss = partial(model, x, blocks[0][0])
    optimizer = torch_work.adam(model.to(device), recipe, capturable=device == "cuda")
    return lambda: torch_work.descend(optimizer, loss())


def replayed(update: Update) -> Update:
    """Spares the launch of each kernel from Python, which is most of a small step's time."""
    graph, warm_up = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(warm_up):
        for _ in range(3):
            update()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        loss = update()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay
