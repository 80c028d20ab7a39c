"""Using a trained encoder. A `run` is the result of `train` or `load`, or a run folder."""

from pathlib import Path

import numpy as np

from dgi.recipes import Recipe
from dgi.training import build_model, embeddings
from utils.data.graph import Graph
from utils.errors import InputError
from utils.runs.export import export_saved_model
from utils.runs.result import AnyRun, as_trained
from utils.runs.trained import Trained, finite


def load(run: AnyRun) -> Trained[Recipe]:
    """Open a run folder."""
    return as_trained(run, lambda folder: Trained.load(folder, "dgi", Recipe, build_model))


def embed(run: AnyRun, graph: Graph) -> np.ndarray:
    """Each node's embedding: [N, hid_units]."""
    trained = load(run)
    return finite(embeddings(trained.model, trained.recipe, trained.loader(graph)), graph)


def export(run: AnyRun, path: str | Path) -> None:
    """Write a SavedModel that gives `embeddings` for raw `features`, `edges` and `weights`."""
    trained = load(run)
    if trained.recipe.encoder == "raw":
        raise InputError("This run scored the raw features, so it has no encoder to export.")
    export_saved_model(trained, path, lambda inputs: {"embeddings": trained.model.encoder(inputs)})
