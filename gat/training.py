"""Training a GAT: on the whole graph, on batches of graphs, or on sampled neighbours."""

import functools
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from gat.candidates import candidates
from gat.memory import require_dense_fits, values_held
from gat.models import GAT, ConstGAT, GCNClassifier, SpGAT
from gat.modern import ModernGAT
from gat.recipes import MODEL_FIELDS, RECIPES, Recipe
from utils.batches import layerwise
from utils.batches.any_split import padded_field
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Batch, Example, Loader, tensors
from utils.batches.streams import Stream
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.data.writers import write_table
from utils.errors import InputError
from utils.ops import tuning
from utils.runs import job
from utils.runs.devices import require_device_memory
from utils.runs.evaluate import HeldOut, evaluate
from utils.runs.learner import adam
from utils.runs.loop import Schedule
from utils.runs.result import Result
from utils.runs.run import Outcome, Plan
from utils.runs.state import State
from utils.runs.stopping import EarlyStopping
from utils.tasks.classify import training_loss as training_loss
from utils.tasks.task import Task, module


def train(graph: Graph, recipe: Recipe | str | None = None, **options: Any) -> Result:
    """Train on the graph's training nodes, stop on its validation nodes, and score its test nodes.

    `options` are any fields of `Recipe`, and `seed`, `runs`, `folds`, `device`, `out`, `resume` and `quiet`.
    """
    return job.train(METHOD, graph, recipe, **options)


def build_model(recipe: Recipe, num_features: int, num_outputs: int, **rates: tf.Variable) -> keras.Model:
    paper = GAT if recipe.dense else SpGAT
    model_class = {"gat": paper, "modern": ModernGAT, "const": ConstGAT, "gcn": GCNClassifier}[recipe.model]
    model = model_class(
        num_outputs, **{name: getattr(recipe, name) for name in MODEL_FIELDS[recipe.model]} | rates
    )
    model.build([(None, num_features), (None, None)])
    return model


def plan(graph: Graph, recipe: Recipe) -> Plan:
    task = module(recipe.task).task(graph, recipe)
    for split, name in (("train", "training"), ("val", "validation")):
        if not len(task.examples[split]):
            raise InputError(
                f"{graph.name} has no labelled {name} nodes. Label more nodes, or mend the split."
            )
    loader = Loader(graph, Scaling.fit(recipe.scaling, graph), recipe.depth)
    fields = {"train": task.training()[0], "val": task.examples["val"]}
    held = {split: values_held(recipe, loader, nodes, task.outputs) for split, nodes in fields.items()}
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
    values = max(held.values()) + 20 * graph.features.shape[1] * math.prod(recipe.shapes[0])
    schedule = Schedule(stopping, validation, short=not streamed and values < tuning.SHORT_GAT_EPOCH)

    score = functools.partial(_outcome, task, loader)
    return Plan(recipe, task, loader, build_model, adam, batches, schedule, names["score"], score)


def _outcome(task: Task, loader: Loader, model: keras.Model, state: State, seed: int) -> Outcome:
    figures = {"val": state.best.get(f"val_{task.score.name}"), "val_loss": state.best.get("val_loss")}
    if not len(task.examples["test"]):
        return Outcome({"test": None, "test_loss": None} | figures)
    test = HeldOut.of(task, "test", loader)._replace(metrics=task.metrics + task.test_metrics)
    loss, score, *others = evaluate(model, test).numpy().tolist()
    scores = {metric.name: value for metric, value in zip(task.test_metrics, others, strict=True)}

    def write(folder: Path) -> None:
        if task.report:
            outputs = layerwise.outputs(model.hops, loader, test.nodes)
            write_table(folder / "classes.csv", task.report(outputs, test.targets))

    return Outcome({"test": score, "test_loss": loss} | figures | {"scores": scores}, write)


def _batches(recipe: Recipe, task: Task, loader: Loader, held: float) -> Stream | Example:
    (nodes, targets), graph_ids = task.training(), loader.graph.graph_ids

    def with_targets(batch: Batch) -> Example:
        return batch, targets[batch.nodes[: batch.blocks[-1].num_receivers]]

    if recipe.batch_size:
        # Without dropout before it, the first layer's projection commutes with its sums.
        commutes = recipe.model in ("gat", "const") and not recipe.v2 and not recipe.ffd_drop
        sample = loader.sampler(recipe.fanouts, heads=recipe.shapes[0] if commutes else None)
        return Stream(nodes, np.ones(len(nodes)), recipe.batch_size, lambda *a: with_targets(sample(*a)))
    if recipe.graphs_per_batch and graph_ids is not None:
        graphs, (members, sizes) = GraphSet(loader), np.unique_counts(graph_ids[nodes])
        return graphs.stream(
            members, sizes, recipe.graphs_per_batch, lambda own, *_: with_targets(graphs.joined(own))
        )
    if recipe.dense:
        require_dense_fits(4 * held)
    require_device_memory(4 * held, "Training on the whole graph", recipe.memory_remedy)
    return tensors(with_targets(padded_field(loader, nodes, recipe.dense, recipe.masks_each_head)))


METHOD = job.Method("gat", RECIPES, plan, candidates)
