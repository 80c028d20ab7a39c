"""The models and training steps that PyG and DGL share. Each library brings its own layers and graphs.

Their GAT draws fewer dropout masks than the paper's: one on the input for all heads, none on the projection.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.inputs import Layer, Recipe, Training, dense, with_self_loops
from benchmarks.timing import Call, Work


@dataclass(frozen=True)
class Library:
    graph: Callable[[sp.csr_array], Any]
    # (inputs, units, heads, dropout on coefficients, concatenate) -> a module of (features, graph)
    attention: Callable[[int, int, int, float, bool], nn.Module]


@dataclass(frozen=True)
class Batch:
    features: Tensor
    graphs: list[Any]  # one for each layer
    rows: Tensor | slice  # the output rows that count
    labels: Tensor  # of those rows


class GAT(nn.Module):
    def __init__(self, library: Library, inputs: Training) -> None:
        super().__init__()
        recipe, width = inputs.recipe, inputs.features.shape[1]
        self.layers, self.dropouts, self.skips = nn.ModuleList(), nn.ModuleList(), nn.ModuleDict()
        for i, (units, heads) in enumerate(
            zip((*recipe.hid_units, inputs.num_outputs), recipe.n_heads, strict=True)
        ):
            hidden = i < len(recipe.hid_units)
            self.layers.append(library.attention(width, units, heads, recipe.dropout, hidden))
            self.dropouts.append(nn.Dropout(recipe.dropout))
            if recipe.residual and hidden and i > 0:
                self.skips[str(i)] = nn.Linear(width, units * heads)
            width = units * heads

    def forward(self, x: Tensor, graphs: list[Any]) -> Tensor:
        for i, (layer, dropout, graph) in enumerate(zip(self.layers, self.dropouts, graphs, strict=True)):
            x = dropout(F.elu(x) if i else x)
            x = layer(x, graph) + self.skips[str(i)](x) if str(i) in self.skips else layer(x, graph)
        return x


class Trainer:
    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.optimizer = model, _adam(model, recipe)

    def update(self, batch: Batch) -> float:
        self.model.train()
        return _descend(self.optimizer, self._forward(batch)[1])

    @torch.no_grad()
    def validate(self, batch: Batch) -> tuple[float, float]:
        self.model.eval()
        logits, loss = self._forward(batch)
        predictions = logits.argmax(1) if batch.labels.ndim == 1 else logits > 0
        return loss.item(), (predictions == batch.labels).float().mean().item()

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        logits = self.model(batch.features, batch.graphs)[batch.rows]
        loss = F.cross_entropy if batch.labels.ndim == 1 else F.binary_cross_entropy_with_logits
        return logits, loss(logits, batch.labels)


def gat(library: Library, inputs: Training, model: GAT | None = None, features: Tensor | None = None) -> Call:
    trainer = Trainer(GAT(library, inputs) if model is None else model, inputs.recipe)
    features = torch.from_numpy(dense(inputs.features)) if features is None else features
    graphs = [library.graph(with_self_loops(inputs.adjacency))] * len(inputs.recipe.n_heads)
    train, val = (
        Batch(features, graphs, *_targets(inputs.labels, mask))
        for mask in (inputs.train_mask, inputs.val_mask)
    )
    return lambda: (trainer.update(train), trainer.validate(val))


def gat_batches(library: Library, inputs: Training) -> Work:
    """The batches are put together once, so no epoch pays for shuffling or collating them."""
    trainer = Trainer(GAT(library, inputs), inputs.recipe)
    train, val = (list(_batches(library, inputs, mask)) for mask in (inputs.train_mask, inputs.val_mask))
    return Work(
        lambda: ([trainer.update(batch) for batch in train], [trainer.validate(batch) for batch in val]),
        warm_up=lambda: trainer.update(train[0]),
    )


def dgi(convolution: nn.Module, graph: Any, inputs: Training) -> Call:
    features, width = torch.from_numpy(dense(inputs.features)), inputs.recipe.hid_units[0]
    prelu, bilinear = nn.PReLU(), nn.Linear(width, width, bias=False)
    optimizer = _adam(nn.ModuleList([convolution, prelu, bilinear]), inputs.recipe)
    targets = torch.tensor([1.0, 0.0]).repeat_interleave(len(features))

    def epoch() -> float:
        shuffled = features.index_select(0, torch.randperm(len(features)))
        positive, negative = (prelu(convolution(x, graph)) for x in (features, shuffled))
        summary = bilinear(positive.mean(0).sigmoid())
        scores = torch.cat([positive @ summary, negative @ summary])
        return _descend(optimizer, F.binary_cross_entropy_with_logits(scores, targets))

    return epoch


def layer(library: Library, inputs: Layer) -> Call:
    attention = library.attention(inputs.features.shape[1], inputs.units, inputs.heads, 0, True)
    graph = library.graph(inputs.adjacency)
    return with_gradients(
        lambda x: attention(x, graph), inputs.features, inputs.upstream, *attention.parameters()
    )


def with_gradients(
    function: Callable[[Tensor], Tensor], values: np.ndarray, upstream: np.ndarray, *weights: Tensor
) -> Call:
    x, gradient = torch.from_numpy(values).requires_grad_(), torch.from_numpy(upstream)
    return lambda: torch.autograd.grad(function(x), [x, *weights], gradient)


def _batches(library: Library, inputs: Training, mask: np.ndarray) -> Iterator[Batch]:
    assert inputs.graph_ids is not None
    adjacency, size = with_self_loops(inputs.adjacency), inputs.recipe.batch_size
    ids = np.unique(inputs.graph_ids[mask])
    for start in range(0, len(ids), size):
        nodes = np.flatnonzero(np.isin(inputs.graph_ids, ids[start : start + size]))
        graphs = [library.graph(adjacency[nodes][:, nodes])] * len(inputs.recipe.n_heads)
        features = torch.from_numpy(dense(inputs.features[nodes]))
        yield Batch(features, graphs, *_targets(inputs.labels[nodes], mask[nodes]))


def _targets(labels: np.ndarray, mask: np.ndarray) -> tuple[Tensor, Tensor]:
    dtype = torch.int64 if labels.ndim == 1 else torch.float32
    return torch.from_numpy(np.flatnonzero(mask)), torch.tensor(labels[mask], dtype=dtype)


def _adam(model: nn.Module, recipe: Recipe) -> torch.optim.Adam:
    return torch.optim.Adam(model.parameters(), recipe.lr, weight_decay=recipe.l2_coef, fused=True)


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> float:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()
