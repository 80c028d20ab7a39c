"""Training an encoder without labels, then scoring its embeddings with linear probes."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from dgi.corruptions import FlipEdges
from dgi.encoders import ConcatEncoder, SkipEncoder
from dgi.models import DGI
from dgi.recipes import RECIPES, Recipe
from utils.batches import layerwise
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Batch, Loader
from utils.batches.streams import Stream, sample_loader
from utils.data.features import to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.data.writers import write_embeddings
from utils.errors import InputError, require_memory
from utils.nn.gcn import GCN
from utils.ops import tuning
from utils.runs import job
from utils.runs.learner import Learner, TorchAdam
from utils.runs.loop import Progress
from utils.runs.rounds import Rounds, judged_after, judged_by_loss, several_by_loss
from utils.runs.scoring import Probes, can_probe
from utils.runs.stopping import EarlyStopping
from utils.runs.trainer import BaseTrainer

SHORT_EPOCH_VALUES = 2e7
# The raw features need no encoder, but a run is simpler with one that stays unused.
ENCODERS = {"gcn": GCN, "skip": SkipEncoder, "concat": ConcatEncoder, "raw": GCN}


def train(graph: Graph, recipe: Recipe | str | None = None, **options: Any) -> job.Result:
    """Train an encoder without labels. Where there are labels, score its embeddings with linear probes.

    `options` are any fields of `Recipe`, and `seed`, `runs`, `device`, `out`, `resume` and `quiet`.
    """
    return job.train(Trainer, RECIPES, graph, recipe, **options)


def build_model(recipe: Recipe, num_features: int, num_classes: int = 0) -> DGI:
    flips = recipe.corruption in ("flip", "both")
    corruption = FlipEdges(recipe.flip_rate, shuffle=recipe.corruption == "both") if flips else None
    model = DGI(ENCODERS[recipe.encoder](recipe.hid_units), corruption)
    model.build([(None, num_features), (None, None)])
    return model


def embeddings(model: DGI, recipe: Recipe, loader: Loader) -> np.ndarray:
    if recipe.encoder == "raw":
        return to_dense(loader.rows(np.arange(loader.graph.num_nodes)))
    return layerwise.outputs([model.encoder] if recipe.depth == 1 else model.encoder.hops, loader)


def training_loss(model: DGI, graphs: tuple[list[Any], ...]) -> tf.Tensor:
    model(list(graphs[0]), training=True, negative=graphs[1] if len(graphs) > 1 else None)
    return model.losses[0]


class Trainer(BaseTrainer):
    kind = "dgi"

    def __init__(self, graph: Graph, recipe: Recipe, strategy: tf.distribute.Strategy | None = None) -> None:
        super().__init__(graph, recipe, strategy)
        build = functools.partial(build_model, recipe, graph.features.shape[1])
        data = self._training_data()
        self.learner = Learner(build, functools.partial(TorchAdam, recipe.lr), training_loss, data, strategy)
        self.rounds = self._rounds()
        self.probes, self._embedded = None, dict[int, np.ndarray]()
        if can_probe(graph):
            width = graph.features.shape[1] if recipe.encoder == "raw" else recipe.hid_units
            self.probes = Probes(graph, width, [0.0] * recipe.probes, recipe.probe_steps)

    def stopping(self) -> EarlyStopping:
        epochs = 0 if self.recipe.encoder == "raw" else self.recipe.epochs
        if self.recipe.keep_last:
            return EarlyStopping(epochs, math.inf, resets_on=(), keeps_on=())
        return EarlyStopping(epochs, self.recipe.patience, ("loss",), ("loss",), ties_improve=False)

    def scores(self, seed: int, progress: Progress) -> dict[str, Any]:
        return (self._probe(self.probes, seed) if self.probes else {"test": None}) | {
            "loss": progress.best.get("loss")
        }

    def merit(self, record: dict[str, Any]) -> float:
        return -math.inf if record["loss"] is None else -record["loss"]

    def write_extras(self, out: Path, seed: int) -> None:
        write_embeddings(out / "embeddings.npy", self.graph.ids, self._embeddings(seed))

    def _embeddings(self, seed: int) -> np.ndarray:
        """Those of the model, which holds this seed's trained weights. The last seed's are remembered."""
        if seed not in self._embedded:
            self._embedded.clear()
            self._embedded[seed] = embeddings(self.learner.model, self.recipe, self.loader)
        return self._embedded[seed]

    def _rounds(self) -> Rounds:
        learner, recipe = self.learner, self.recipe
        if learner.steps_per_epoch > 1 or recipe.keep_last:
            return judged_after(learner)
        # The weights count more, since each epoch's are kept until the call returns.
        values = 4 * learner.model.count_params() + self.graph.num_nodes * recipe.hid_units
        if values < SHORT_EPOCH_VALUES and not isinstance(learner.data, Stream):
            return several_by_loss(learner)
        return judged_by_loss(learner)

    def _probe(self, probes: Probes, seed: int) -> dict[str, Any]:
        rows: Any = self.loader.rows
        if self.recipe.encoder != "raw":
            rows = self._embeddings(seed).__getitem__
        if self.recipe.standardize:
            rows = _standardized(rows, probes.nodes["train"])
        scores = probes.scores(rows, seed)
        means = {split: float(values.mean()) for split, values in scores.items()}
        return means | {"test_std_over_probes": float(scores["test"].std()), "probes": probes.count}

    def _training_data(self) -> Any:
        recipe, graph, loader = self.recipe, self.graph, self.loader
        if recipe.inductive and graph.train_mask.any():
            seen = graph.train_mask
            if graph.graph_ids is not None:  # a training graph's unlabelled nodes belong to it too
                seen = np.isin(graph.graph_ids, graph.graph_ids[seen]) & ~graph.val_mask & ~graph.test_mask
            graph = graph.subgraph(np.flatnonzero(seen))
            loader = Loader(graph, self.scaling, recipe.depth)
        nodes = np.arange(graph.num_nodes)
        if recipe.batch_size:
            replace = recipe.with_replacement and "with_replacement" not in recipe.idle
            sample = sample_loader(loader, recipe.fanouts, replace)
            return Stream(nodes, np.ones(len(nodes)), recipe.batch_size, lambda *a: (_inputs(sample(*a)),))
        graphs = GraphSet(loader) if self.by_graph else None
        if recipe.corruption in ("flip", "both"):
            size = graphs.sizes.max() if graphs else graph.num_nodes
            require_memory(200.0 * recipe.flip_rate * size * size, "Flipping edges", "Lower --flip-rate.")
        if recipe.corruption == "other-graph" and not (graphs and len(graphs.sizes) > 1):
            raise InputError(
                "The negative is another graph, so it needs a set of graphs and --graphs-per-batch."
            )
        if graphs:
            members, load = np.arange(len(graphs.sizes)), functools.partial(self._graphs, graphs)
            return graphs.stream(members, graphs.sizes, recipe.graphs_per_batch, load)
        width = graph.features.shape[1] * (10 * loader.density if loader.density < tuning.SPARSE_BELOW else 3)
        self.require_whole_graph_fits(
            len(nodes) * (width + 6 * recipe.depth * recipe.hid_units) + 16 * graph.adjacency.nnz
        )
        return (_inputs(loader.receptive_field(nodes))[:2],)

    def _graphs(self, graphs: GraphSet, members: np.ndarray, count: int, key: int) -> tuple[Any, ...]:
        positive = _inputs(graphs.stacked(members, count))
        if self.recipe.corruption != "other-graph":
            return (positive,)
        # Each graph has a generator of its own, so its negative is the same on any replica.
        total, rate = len(graphs.sizes), self.recipe.negative_drop
        generators = [np.random.default_rng([key, member]) for member in members]
        offsets = np.array([rng.integers(1, total) for rng in generators], int)
        negative = graphs.stacked((members + offsets) % total, count)
        for features, rng in zip(negative.features, generators, strict=False):
            features *= (rng.random(features.shape) >= rate) / np.float32(1 - rate)
        return positive, _inputs(negative)


def _inputs(batch: Batch) -> tuple[Any, ...]:
    return batch.features, batch.adjacency, batch.nodes >= 0


def _standardized(rows: Any, training_nodes: np.ndarray) -> Any:
    training = to_dense(rows(training_nodes))
    mean, deviation = training.mean(axis=0, dtype=float), training.std(axis=0, dtype=float)
    scaling = Scaling("standard", tuple(mean), tuple(np.where(deviation > 0, deviation, 1)))
    return lambda nodes: scaling.apply(rows(nodes))
