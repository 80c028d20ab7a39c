"""Training a GAT: on the whole graph, on batches of graphs, or on sampled neighbours."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gat.memory import require_dense_fits, values_held
from gat.models import GAT, ConstGAT, GCNClassifier, SpGAT
from gat.recipes import RECIPES, Recipe
from utils.batches.any_split import padded_field
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Batch, Example, Loader, tensors
from utils.batches.streams import Stream
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import InputError
from utils.ops import tuning
from utils.runs import job
from utils.runs.devices import require_device_memory
from utils.runs.evaluate import HeldOut, evaluate
from utils.runs.learner import adam
from utils.runs.loop import Schedule
from utils.runs.run import Outcome, Plan
from utils.runs.state import State
from utils.runs.stopping import EarlyStopping
from utils.tasks.classify import training_loss as training_loss
from utils.tasks.task import Task, module


def train(graph: Graph, recipe: Recipe | str | None = None, **options: Any) -> job.Result:
    """Train on the graph's training nodes, stop on its validation nodes, and score its test nodes.

    `options` are any fields of `Recipe`, and `seed`, `runs`, `device`, `out`, `resume` and `quiet`.
    """
    return job.train(METHOD, graph, recipe, **options)


def build_model(recipe: Recipe, num_features: int, num_outputs: int, **rates: tf.Variable) -> keras.Model:
    model_class: type[keras.Model]
    if recipe.model == "gcn":
        model_class, names = GCNClassifier, ["hid_units", "ffd_drop", "l2_coef"]
    else:
        model_class = ConstGAT if recipe.model == "const" else GAT if recipe.dense else SpGAT
        names = [
            "hid_units",
            "n_heads",
            "ffd_drop",
            "attn_drop",
            "residual",
            "skip_everywhere",
            "v2",
            "l2_coef",
        ]
    model = model_class(num_outputs, **{name: getattr(recipe, name) for name in names} | rates)
    model.build([(None, num_features), (None, None)])
    return model


def plan(graph: Graph, recipe: Recipe) -> Plan:
    task = module(recipe.task).task(graph)
    for split, name in (("train", "training"), ("val", "validation")):
        if not len(task.examples[split]):
            raise InputError(
                f"{graph.name} has no labelled {name} nodes. Label more nodes, or mend the split."
            )
    loader = Loader(graph, Scaling.fit(recipe.scaling, graph), recipe.depth)
    held = {
        split: values_held(recipe, loader, task.examples[split], task.outputs) for split in ("train", "val")
    }
    batches = _batches(recipe, task, loader, max(held.values()))

    validation, streamed = HeldOut.of(task, "val", loader), isinstance(batches, Stream)
    if not streamed or held["val"] < tuning.LAYERWISE_ABOVE_VALUES:
        validation = validation.at_once(recipe.dense)
    names = dict(zip(("loss", "score"), validation.names, strict=True))
    stopping = EarlyStopping(
        recipe.epochs,
        recipe.patience,
        {name: metric.higher_is_better for name, metric in zip(validation.names, task.metrics, strict=True)},
        resets_on=tuple(names[measure] for measure in recipe.resets_on),
        keeps_on=tuple(names[measure] for measure in recipe.keeps_on),
    )
    # The weights count more, since each epoch's are kept until several calls return.
    values = max(held.values()) + 20 * graph.features.shape[1] * max(recipe.n_heads) * max(
        recipe.hid_units, default=1
    )
    schedule = Schedule(stopping, validation, short=not streamed and values < tuning.SHORT_GAT_EPOCH)

    def score(model: keras.Model, state: State, seed: int) -> Outcome:
        tested = len(task.examples["test"]) > 0
        test_loss, test = (
            evaluate(model, HeldOut.of(task, "test", loader)).numpy().tolist() if tested else (None, None)
        )
        val_loss, val = map(state.best.get, validation.names)
        return Outcome({"test": test, "test_loss": test_loss, "val": val, "val_loss": val_loss})

    return Plan(recipe, task, loader, build_model, adam, batches, schedule, names["score"], score)


def _batches(recipe: Recipe, task: Task, loader: Loader, held: float) -> Stream | Example:
    nodes, graph_ids = task.examples["train"], loader.graph.graph_ids

    def with_targets(batch: Batch) -> Example:
        return batch, task.targets_of(batch.nodes[: batch.blocks[-1].num_receivers], "train")

    if recipe.batch_size:
        # Without dropout before it, the first layer's projection commutes with its sums.
        commutes = recipe.model != "gcn" and not recipe.v2 and not recipe.ffd_drop
        heads = (recipe.n_heads[0], min(recipe.hid_units, default=0)) if commutes else None
        sample = loader.sampler(recipe.fanouts, heads=heads)
        return Stream(nodes, np.ones(len(nodes)), recipe.batch_size, lambda *a: with_targets(sample(*a)))
    if recipe.graphs_per_batch and graph_ids is not None:
        graphs, (members, sizes) = GraphSet(loader), np.unique_counts(graph_ids[nodes])
        return graphs.stream(
            members, sizes, recipe.graphs_per_batch, lambda own, *_: with_targets(graphs.joined(own))
        )
    if recipe.dense:
        require_dense_fits(4 * held)
    require_device_memory(4 * held, "Training on the whole graph", recipe.memory_remedy)
    masks = recipe.ffd_drop > 0 and recipe.model != "gcn"
    return tensors(with_targets(padded_field(loader, nodes, recipe.dense, masks)))


METHOD = job.Method("gat", RECIPES, plan)
