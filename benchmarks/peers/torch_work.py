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

# (inputs, units, heads, dropout on coefficients, concatenate) -> a module of (features, graph)
Attention = Callable[[int, int, int, float, bool], nn.Module]


@dataclass(frozen=True)
class Library:
    graph: Callable[[sp.csr_array], Any]
    attention: Attention

    def model(self, inputs: Training) -> "GAT":
        return GAT(self.attention, inputs.recipe, inputs.features.shape[1], inputs.num_outputs)


@dataclass(frozen=True)
class Batch:
    features: Tensor
    graphs: list[Any]  # one for each layer
    rows: Tensor | slice  # the output rows that count
    labels: Tensor  # of those rows


class GAT(nn.Module):
    def __init__(self, attention: Attention, recipe: Recipe, width: int, outputs: int) -> None:
        super().__init__()
        self.layers, self.dropouts, self.skips = nn.ModuleList(), nn.ModuleList(), nn.ModuleDict()
        for i, (units, heads) in enumerate(zip((*recipe.hid_units, outputs), recipe.n_heads, strict=True)):
            hidden = i < len(recipe.hid_units)
            self.layers.append(attention(width, units, heads, recipe.dropout, hidden))
            self.dropouts.append(nn.Dropout(recipe.dropout))
            if recipe.residual and hidden and i > 0:
                self.skips[str(i)] = nn.Linear(width, units * heads)
            width = units * heads

    def forward(self, x: Tensor, graphs: list[Any]) -> Tensor:
        for i, (layer, dropout, graph) in enumerate(zip(self.layers, self.dropouts, graphs, strict=True)):
            x = dropout(F.elu(x) if i else x)
            x = layer(x, graph) + self.skips[str(i)](x) if str(i) in self.skips else layer(x, graph)
        return x


class DGI(nn.Module):
    def __init__(self, convolution: nn.Module, width: int) -> None:
        super().__init__()
        self.convolution, self.prelu = convolution, nn.PReLU()
        self.bilinear = nn.Linear(width, width, bias=False)

    def forward(self, features: Tensor, graph: Any) -> Tensor:
        shuffled = features.index_select(0, torch.randperm(len(features), device=features.device))
        positive, negative = (self.prelu(self.convolution(x, graph)) for x in (features, shuffled))
        summary = self.bilinear(positive.mean(0).sigmoid())
        return F.softplus(torch.cat([-(positive @ summary), negative @ summary])).mean()


class Trainer:
    def __init__(self, model: nn.Module, recipe: Recipe) -> None:
        self.model, self.optimizer = model, adam(model, recipe)

    def update(self, batch: Batch) -> float:
        return descend(self.optimizer, classify(self.model.train(), batch)).item()

    @torch.no_grad()
    def validate(self, batch: Batch) -> tuple[float, float]:
        logits = self.model.eval()(batch.features, batch.graphs)[batch.rows]
        predictions = logits.argmax(1) if batch.labels.ndim == 1 else logits > 0
        return _cross_entropy(logits, batch.labels).item(), (
            predictions == batch.labels
        ).float().mean().item()


def classify(model: nn.Module, batch: Batch) -> Tensor:
    return _cross_entropy(model(batch.features, batch.graphs)[batch.rows], batch.labels)


def gat(library: Library, inputs: Training, model: GAT | None = None, features: Tensor | None = None) -> Call:
    trainer = Trainer(library.model(inputs) if model is None else model, inputs.recipe)
    features = torch.from_numpy(dense(inputs.features)) if features is None else features
    graphs = [library.graph(with_self_loops(inputs.adjacency))] * len(inputs.recipe.n_heads)
    train, val = (
        Batch(features, graphs, *_targets(inputs.labels, mask))
        for mask in (inputs.train_mask, inputs.val_mask)
    )
    return lambda: (trainer.update(train), trainer.validate(val))


def gat_batches(library: Library, inputs: Training) -> Work:
    """The batches are put together once, so no epoch pays for shuffling or collating them."""
    trainer = Trainer(library.model(inputs), inputs.recipe)
    train, val = (list(_batches(library, inputs, mask)) for mask in (inputs.train_mask, inputs.val_mask))
    return Work(
        lambda: ([trainer.update(batch) for batch in train], [trainer.validate(batch) for batch in val]),
        warm_up=lambda: trainer.update(train[0]),
    )


def dgi(convolution: nn.Module, graph: Any, inputs: Training) -> Call:
    features, model = torch.from_numpy(dense(inputs.features)), DGI(convolution, inputs.recipe.hid_units[0])
    optimizer = adam(model, inputs.recipe)
    return lambda: descend(optimizer, model(features, graph)).item()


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


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return (F.cross_entropy if labels.ndim == 1 else F.binary_cross_entropy_with_logits)(logits, labels)


def adam(model: nn.Module, recipe: Recipe, capturable: bool = False) -> torch.optim.Adam:
    return torch.optim.Adam(
        model.parameters(), recipe.lr, weight_decay=recipe.l2_coef, fused=True, capturable=capturable
    )


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()
