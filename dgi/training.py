"""Training an encoder without labels, then scoring its embeddings with linear probes."""

import functools
import math
from typing import Any

import numpy as np

from dgi.batches import training_batches
from dgi.corruptions import FlipEdges
from dgi.encoders import ConcatEncoder, SkipEncoder
from dgi.models import DGI
from dgi.recipes import RECIPES, Recipe
from dgi.task import task
from utils.batches import layerwise
from utils.batches.loader import Loader
from utils.batches.streams import Stream
from utils.data.features import to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.data.writers import write_embeddings
from utils.nn.gcn import GCN
from utils.ops import tuning
from utils.runs import job
from utils.runs.learner import TorchAdam
from utils.runs.loop import Schedule
from utils.runs.probes import Rows, probe_scores, probed
from utils.runs.result import Result
from utils.runs.run import Figures, Outcome, Plan
from utils.runs.state import State
from utils.runs.stopping import EarlyStopping
from utils.tasks.task import Task

# The raw features need no encoder, but a run is simpler with one that stays unused.
ENCODERS = {"gcn": GCN, "skip": SkipEncoder, "concat": ConcatEncoder, "raw": GCN}


def train(graph: Graph, recipe: Recipe | str | None = None, **options: Any) -> Result:
    """Train an encoder without labels. Where there are labels, score its embeddings with linear probes.

    `options` are any fields of `Recipe`, and `seed`, `runs`, `folds`, `device`, `out`, `resume` and `quiet`.
    """
    return job.train(METHOD, graph, recipe, **options)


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


def plan(graph: Graph, recipe: Recipe) -> Plan:
    infomax, loader = task(graph), Loader(graph, Scaling.fit(recipe.scaling, graph), recipe.depth)
    batches, raw = training_batches(recipe, loader), recipe.encoder == "raw"

    watched, patience = ((), math.inf) if recipe.keep_last else (("loss",), recipe.patience)
    stopping = EarlyStopping(
        0 if raw else recipe.epochs, patience, {"loss": False}, watched, watched, ties_improve=False
    )
    # The weights count more, since each epoch's are kept until the call returns.
    values = recipe.hid_units * (
        graph.num_nodes + 4 * (graph.features.shape[1] + recipe.depth * recipe.hid_units)
    )
    steps = batches.steps_per_epoch if isinstance(batches, Stream) else 1
    schedule = Schedule(
        stopping,
        # The loss of a one-step epoch is that of the weights from before its step.
        keeps_before=not recipe.keep_last and steps == 1,
        short=not isinstance(batches, Stream) and values < tuning.SHORT_DGI_EPOCH,
    )

    def score(model: DGI, state: State, seed: int) -> Outcome:
        embedded = functools.cache(lambda: embeddings(model, recipe, loader))
        figures = _probe(infomax, loader.rows if raw else lambda nodes: embedded()[nodes], recipe, seed)
        return Outcome(
            figures | {"loss": state.best.get("loss")},
            lambda folder: write_embeddings(folder / "embeddings.npy", graph.ids, embedded()),
        )

    return Plan(recipe, infomax, loader, build_model, TorchAdam, batches, schedule, "loss", score)


def _probe(labelled: Task, rows: Rows, recipe: Recipe, seed: int) -> Figures:
    if not len(labelled.examples["test"]):
        return {"test": None}
    scaling = Scaling.standard(rows(probed(labelled, "train"))) if recipe.standardize else Scaling("none")
    penalties = [0.0] * recipe.probes
    scores = probe_scores(
        labelled, lambda nodes: scaling.apply(rows(nodes)), penalties, recipe.probe_steps, seed
    )
    figures: Figures = {split: float(values.mean()) for split, values in scores.items()}
    return figures | {"test_std_over_probes": float(scores["test"].std()), "probes": len(scores["test"])}


METHOD = job.Method("dgi", RECIPES, plan)
