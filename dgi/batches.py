"""What DGI trains on: the whole graph, batches of graphs, or sampled neighbours."""

import functools

import numpy as np

from dgi.recipes import Recipe
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Batch, Example, Loader, tensors
from utils.batches.streams import Stream
from utils.errors import InputError
from utils.runs.devices import require_device_memory


def training_batches(recipe: Recipe, loader: Loader) -> Stream | Example:
    if recipe.inductive and loader.graph.train_mask.any():
        loader = _of_training_nodes(loader)
    graph, nodes = loader.graph, np.arange(loader.graph.num_nodes)
    if recipe.batch_size:
        sample = loader.sampler(
            recipe.fanouts, recipe.with_replacement and "with_replacement" not in recipe.idle
        )
        return Stream(nodes, np.ones(len(nodes)), recipe.batch_size, lambda *a: (_masked(sample(*a)),))
    graphs = GraphSet(loader) if recipe.graphs_per_batch and graph.graph_ids is not None else None
    if recipe.corruption in ("flip", "both"):
        size = graphs.sizes.max() if graphs else len(nodes)
        require_device_memory(200.0 * recipe.flip_rate * size * size, "Flipping edges", "Lower --flip-rate.")
    if recipe.corruption == "other-graph" and not (graphs and len(graphs.sizes) > 1):
        raise InputError("The negative is another graph, so it needs a set of graphs and --graphs-per-batch.")
    if graphs:
        members, load = np.arange(len(graphs.sizes)), functools.partial(_graphs, recipe, graphs)
        return graphs.stream(members, graphs.sizes, recipe.graphs_per_batch, load)
    width = graph.features.shape[1] * (10 * loader.density if loader.is_sparse() else 3)
    values = len(nodes) * (width + 6 * recipe.depth * recipe.hid_units) + 16 * graph.adjacency.nnz
    require_device_memory(4 * values, "Training on the whole graph", recipe.memory_remedy)
    return tensors((loader.receptive_field(nodes).inputs,))


def _of_training_nodes(loader: Loader) -> Loader:
    graph, seen = loader.graph, loader.graph.train_mask
    if graph.graph_ids is not None:  # a training graph's unlabelled nodes belong to it too
        seen = np.isin(graph.graph_ids, graph.graph_ids[seen]) & ~graph.val_mask & ~graph.test_mask
    return Loader(graph.subgraph(np.flatnonzero(seen)), loader.scaling, loader.depth)


def _graphs(recipe: Recipe, graphs: GraphSet, members: np.ndarray, count: int, key: int) -> Example:
    positive = _masked(graphs.stacked(members, count))
    if recipe.corruption != "other-graph":
        return (positive,)
    # Each graph has a generator of its own, so its negative is the same on any replica.
    total, rate = len(graphs.sizes), recipe.negative_drop
    generators = [np.random.default_rng([key, member]) for member in members]
    offsets = np.array([rng.integers(1, total) for rng in generators], int)
    negative = graphs.stacked((members + offsets) % total, count)
    for features, rng in zip(np.asarray(negative.features), generators, strict=False):
        features *= (rng.random(features.shape) >= rate) / np.float32(1 - rate)
    return positive, _masked(negative)


def _masked(batch: Batch) -> Example:
    return *batch.inputs, batch.nodes >= 0
