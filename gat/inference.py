"""Using a trained GAT. A `run` is the result of `train` or `load`, or a path for `load`."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from gat.checkpoint import checkpoint_prefix, read_checkpoint
from gat.memory import require_dense_fits
from gat.recipes import Recipe
from gat.training import build_model
from utils.batches import layerwise
from utils.batches.loader import Loader, tensors
from utils.data.graph import Graph
from utils.errors import InputError, require_memory
from utils.layers import GraphAttention
from utils.runs.export import export_saved_model
from utils.runs.result import AnyRun, as_trained
from utils.runs.trained import Trained, finite
from utils.tasks.task import module


def load(run: AnyRun) -> Trained[Recipe]:
    """Open a run folder, or a checkpoint of the original scripts."""
    return as_trained(run, _read)


def _read(path: Path) -> Trained[Recipe]:
    if not (path / "model.json").exists() and (prefix := checkpoint_prefix(path)):
        return read_checkpoint(prefix)
    return Trained.load(path, "gat", Recipe, build_model)


def predict(run: AnyRun, graph: Graph) -> np.ndarray:
    """Each node's probability of each class, or of each label: [N, classes]."""
    trained = load(run)
    return probabilities(trained, logits(trained, graph)).numpy()


def logits(trained: Trained[Recipe], graph: Graph, dense: bool = False) -> np.ndarray:
    if dense:
        require_dense_fits(20.0 * max(heads for heads, _ in trained.recipe.shapes) * graph.num_nodes**2)
        batch = tensors(trained.loader(graph).receptive_field(np.arange(graph.num_nodes), dense=True))
        return finite(trained.model([batch.features, batch.adjacency]).numpy(), graph)
    return finite(layerwise.outputs(trained.model.hops, trained.loader(graph)), graph)


def probabilities(trained: Trained[Recipe], logits: np.ndarray | tf.Tensor) -> tf.Tensor:
    return module(trained.recipe.task).probabilities(logits, trained.multilabel)


def attention(run: AnyRun, graph: Graph) -> dict[str, np.ndarray]:
    """Columns `source`, `target`, `layer`, `head` and `weight`: how much each target attends to each source.

    Nodes are given by their place in the graph. Layers and heads count from 0.
    """
    trained = load(run)
    if trained.recipe.model == "gcn":
        raise InputError("A GCN has no attention. Train with --model gat.")
    rows = (graph.adjacency.nnz + graph.num_nodes) * sum(heads for heads, _ in trained.recipe.shapes)
    require_memory(
        100.0 * rows, f"A table of {rows:,} attention weights", "Ask for it on a part of the graph."
    )
    loader, hidden, parts = trained.loader(graph), None, []
    for depth, layer in enumerate(trained.model.hops):
        hidden, sources, targets, alpha = _attend(layer, loader, np.arange(graph.num_nodes), hidden)
        finite(hidden, graph)
        parts.append(
            np.broadcast_arrays(sources[:, None], targets[:, None], depth, np.arange(layer.heads), alpha)
        )
    columns = (np.concatenate(column, axis=None) for column in zip(*parts, strict=True))
    return dict(zip(("source", "target", "layer", "head", "weight"), columns, strict=True))


def first_layer_attention(trained: Trained[Recipe], graph: Graph, nodes: np.ndarray) -> sp.csr_array:
    """How much these nodes attend to one another, as the mean over heads."""
    _, sources, targets, alpha = _attend(trained.model.hops[0], trained.loader(graph), nodes, None)
    return sp.csr_array((alpha.mean(axis=1), (targets, sources)), shape=graph.adjacency.shape)[nodes][
        :, nodes
    ]


def _attend(
    layer: GraphAttention, loader: Loader, receivers: np.ndarray, hidden: np.ndarray | None
) -> list[np.ndarray]:
    """The layer's output for the receivers, and their edges' sources, targets and coefficients."""
    parts = []
    for nodes, batch in layerwise.chunks(layer, loader, receivers, hidden):
        output, edges, alpha = map(
            np.asarray, layer([batch.features, batch.adjacency], return_attention=True)
        )
        parts.append((output[: len(nodes)], batch.nodes[edges[:, 1]], batch.nodes[edges[:, 0]], alpha))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def export(run: AnyRun, path: str | Path) -> None:
    """Write a SavedModel that gives `probabilities` for raw `features`, `edges` and `weights`."""
    trained = load(run)
    export_saved_model(
        trained, path, lambda inputs: {"probabilities": probabilities(trained, trained.model(inputs))}
    )
