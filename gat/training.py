"""Training a node classifier: on the whole graph, on batches of graphs, or on sampled neighbours."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from gat.models import GAT, ConstGAT, GCNClassifier, SpGAT
from gat.recipes import RECIPES, Recipe
from utils.batches import layerwise
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Batch, tensors
from utils.batches.streams import Stream, sample_loader
from utils.data.graph import Graph
from utils.errors import InputError, require_memory
from utils.ops import tuning
from utils.ops.blocks import SparseBlock
from utils.ops.xla import compiled, inlined
from utils.runs import job
from utils.runs.learner import Learner, adam
from utils.runs.loop import Progress
from utils.runs.rounds import Rounds, judged_after, several_validated
from utils.runs.scoring import loss_and_score, metric_name
from utils.runs.stopping import EarlyStopping
from utils.runs.trainer import BaseTrainer

SHORT_EPOCH_VALUES = 5e7
UNCOMPILED_BELOW_VALUES = 5e7
LAYERWISE_ABOVE_VALUES = 3e8


def train(graph: Graph, recipe: Recipe | str | None = None, **options: Any) -> job.Result:
    """Train on the graph's training nodes, stop on its validation nodes, and score its test nodes.

    `options` are any fields of `Recipe`, and `seed`, `runs`, `device`, `out`, `resume` and `quiet`.
    """
    return job.train(Trainer, RECIPES, graph, recipe, **options)


def build_model(recipe: Recipe, num_features: int, num_classes: int) -> Any:
    shared: dict[str, Any] = {
        "hid_units": recipe.hid_units,
        "ffd_drop": recipe.ffd_drop,
        "l2_coef": recipe.l2_coef,
    }
    if recipe.model == "gcn":
        model = GCNClassifier(num_classes, **shared)
    else:
        names = ("n_heads", "attn_drop", "residual", "skip_everywhere", "v2")
        model_class = ConstGAT if recipe.model == "const" else GAT if recipe.dense else SpGAT
        model = model_class(num_classes, **shared, **{name: getattr(recipe, name) for name in names})
    model.build([(None, num_features), (None, None)])
    return model


def training_loss(model: Any, example: tuple[Batch, tf.Tensor]) -> tf.Tensor:
    batch, labels = example
    return loss_and_score(model([batch.features, batch.adjacency], training=True), labels)[0]


class Trainer(BaseTrainer):
    kind = "gat"

    def __init__(self, graph: Graph, recipe: Recipe, strategy: tf.distribute.Strategy | None = None) -> None:
        _require_labels(graph)
        super().__init__(graph, recipe, strategy)
        self.labels = np.asarray(graph.labels)
        build = functools.partial(build_model, recipe, graph.features.shape[1], len(graph.class_names))
        data = self._training_data()
        self.learner = Learner(build, functools.partial(adam, recipe.lr), training_loss, data, strategy)
        self.names = {"loss": "val_loss", "score": f"val_{metric_name(graph)}"}
        self.validate = self._evaluator(graph.val_mask)
        self.rounds = self._rounds()
        self.test = self._evaluator(graph.test_mask, once=True) if graph.test_mask.any() else None

    def stopping(self) -> EarlyStopping:
        recipe = self.recipe
        resets_on, keeps_on = (
            tuple(self.names[m] for m in rule) for rule in (recipe.resets_on, recipe.keeps_on)
        )
        return EarlyStopping(recipe.epochs, recipe.patience, resets_on, keeps_on)

    def scores(self, seed: int, progress: Progress) -> dict[str, Any]:
        val_loss, val = map(progress.best.get, self.names.values())
        test_loss, test = self.test().numpy().tolist() if self.test else (None, None)
        return {"test": test, "test_loss": test_loss, "val": val, "val_loss": val_loss}

    def merit(self, record: dict[str, Any]) -> float:
        return record["val"] or 0

    def _training_data(self) -> Any:
        recipe, loader, nodes = self.recipe, self.loader, np.flatnonzero(self.graph.train_mask)
        if recipe.batch_size:
            return Stream(nodes, np.ones(len(nodes)), recipe.batch_size, self._samples())
        if self.by_graph:
            graphs = GraphSet(loader)
            members, sizes = np.unique_counts(np.asarray(self.graph.graph_ids)[nodes])
            return graphs.stream(
                members, sizes, recipe.graphs_per_batch, lambda own, *_: self._labelled(graphs.joined(own))
            )
        values = max(map(self._values_held, (self.graph.train_mask, self.graph.val_mask)))
        if recipe.dense:
            require_dense_fits(4 * values)
        self.require_whole_graph_fits(values)
        masks = recipe.ffd_drop > 0 and recipe.model != "gcn"
        return loader.receptive_field(nodes, recipe.dense, masks), self.labels[nodes]

    def _samples(self) -> Callable[..., tuple[Batch, np.ndarray]]:
        recipe, fanout = self.recipe, self.recipe.fanouts[-1]
        sample = sample_loader(self.loader, recipe.fanouts)
        # A table lets the first layer project last, which pays with full rows and few, wide heads.
        commutes = recipe.model != "gcn" and not recipe.v2 and not recipe.ffd_drop
        full = max(4, recipe.n_heads[0]) <= fanout < min(32, self.loader.neighborhoods.counts.mean())
        tabled = commutes and full and min(recipe.hid_units, default=0) >= 16

        def load(*arguments: Any) -> tuple[Batch, np.ndarray]:
            batch = sample(*arguments)
            farthest, *nearer = batch.blocks
            if tabled and isinstance(farthest, SparseBlock):
                farthest = farthest.as_table(fanout + 1)
            return self._labelled(batch._replace(blocks=(farthest, *nearer)))

        return load

    def _labelled(self, batch: Batch) -> tuple[Batch, np.ndarray]:
        nodes = batch.nodes[: batch.blocks[-1].num_receivers]
        labels = self.labels[nodes]
        labels[(nodes < 0) | ~self.graph.train_mask[nodes]] = -1
        return batch, labels

    def _rounds(self) -> Rounds:
        learner, names, validate = self.learner, [*self.names.values()], self.validate
        if (
            isinstance(learner.data, Stream)
            or self._values_held(self.graph.train_mask | self.graph.val_mask) > SHORT_EPOCH_VALUES
        ):
            return judged_after(learner, lambda: dict(zip(names, validate().numpy().tolist(), strict=True)))
        return several_validated(learner, validate, names)

    def _evaluator(self, mask: np.ndarray, once: bool = False) -> Callable[[], tf.Tensor]:
        """A function that gives the loss and the score on these nodes."""
        model, nodes = self.learner.model, np.flatnonzero(mask)
        labels = tf.constant(self.labels[nodes])
        rarely = once or isinstance(self.learner.data, Stream)
        if rarely and self._values_held(mask) > LAYERWISE_ABOVE_VALUES:
            return lambda: tf.stack(
                loss_and_score(tf.constant(layerwise.outputs(model.hops, self.loader, nodes)), labels)
            )
        batch = tensors(self.loader.receptive_field(nodes, self.recipe.dense))

        def evaluate() -> tf.Tensor:
            return tf.stack(loss_and_score(model([batch.features, batch.adjacency]), labels))

        # One small pass takes less time than compiling it, though it then stores whole heads for each edge.
        widest = max([*self.recipe.hid_units, len(self.graph.class_names)])
        if once and self._values_held(mask) * widest < UNCOMPILED_BELOW_VALUES:
            return functools.partial(inlined, evaluate)
        return compiled(evaluate)

    def _values_held(self, mask: np.ndarray) -> float:
        """An estimate of the numbers in memory during an update on these nodes."""
        recipe, neighborhoods = self.recipe, self.loader.neighborhoods
        fields = neighborhoods.field(np.flatnonzero(mask), recipe.depth)[::-1]
        width, total = float(self.graph.features.shape[1]), 0.0
        if self.loader.density < (tuning.SPARSE_BELOW_WITH_MASKS if recipe.ffd_drop else tuning.SPARSE_BELOW):
            width *= 3 * self.loader.density
        for depth, units in enumerate([*recipe.hid_units, len(self.graph.class_names)]):
            senders, receivers = fields[depth : depth + 2]
            heads = 1 if recipe.model == "gcn" else recipe.n_heads[depth]
            edges = (
                len(senders) * len(receivers) if recipe.dense else (neighborhoods.counts[receivers] + 1).sum()
            )
            total += len(senders) * (width * (2 + (heads if recipe.ffd_drop else 0)) + 6 * heads * units)
            total += float(edges) * (10 + 6 * heads * (units if recipe.v2 else 1))
            width = heads * units
        return total


def require_dense_fits(needed_bytes: float) -> None:
    require_memory(needed_bytes, "Dense attention on this graph", "Leave --dense out.")


def _require_labels(graph: Graph) -> None:
    if graph.labels is None:
        raise InputError(
            f"{graph.name} has no labels. Name their column with --label, or train `dgi` instead."
        )
    if len(graph.class_names) < 2:
        raise InputError(f"{graph.name} has {len(graph.class_names)} class. Classifying needs two or more.")
    for mask, split in ((graph.train_mask, "training"), (graph.val_mask, "validation")):
        if not mask.any():
            raise InputError(
                f"{graph.name} has no labelled {split} nodes. Label more nodes, or mend the split."
            )
