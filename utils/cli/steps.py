"""What both commands do with their flags: read the graph, train, and report."""

import importlib.util
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from utils.data.datasets import load_dataset
from utils.data.graph import Graph
from utils.data.readers import read_graph
from utils.data.tables import read_tables
from utils.errors import InputError
from utils.runs.folder import new_folder
from utils.runs.job import Result
from utils.runs.recipe import chosen, flag
from utils.runs.trained import Trained

TABLE_FLAGS = ("nodes", "features", "id", "ignore", "drop_unknown_edges")
RUN_FILES = (
    "model.keras",
    "model.json",
    "metrics.json",
    "history.csv",
    "embeddings.npy",
    "embedding_ids.csv",
)
METRIC_NAMES = {"accuracy": "accuracy", "micro_f1": "micro-F1"}


def say(args: Namespace, text: str) -> None:
    if not args.quiet:
        print(text, file=sys.stderr)


def read_input(args: Namespace, trained: Trained | None = None) -> Graph:
    """For a trained model, the graph is read as its own was."""
    unused = () if args.edges else TABLE_FLAGS if args.graph else (*TABLE_FLAGS, "label", "split", "directed")
    if given := [name for name in unused if getattr(args, name)]:
        raise InputError(
            f"{flag(given[0])} has no meaning with --{'graph' if args.graph else 'dataset'}. Leave it out."
        )
    reading = trained.reading if trained else {}
    shared = {
        "directed": args.directed or reading.get("directed", False),
        "label": args.label,
        "split": args.split,
        "seed": getattr(args, "seed", 0),
        "feature_names": trained.feature_names if trained else (),
    }
    if args.dataset:
        graph = load_dataset(args.dataset, args.data_dir)
    elif args.graph:
        graph = read_graph(args.graph, **shared)
    else:
        id_column = args.id or (reading.get("id") if args.nodes else None)
        tables = {"features": args.features, "id": id_column, "ignore": args.ignore}
        graph = read_tables(args.edges, args.nodes, **tables, drop_unknown=args.drop_unknown_edges, **shared)
    say(args, graph.summary())
    return graph


def train(
    args: Namespace, kind: str, recipes: dict[str, Any], trains: Callable[..., Result]
) -> tuple[Graph, Result]:
    if args.plot and not all(map(importlib.util.find_spec, ("matplotlib", "sklearn"))):
        raise InputError('--plot needs matplotlib and scikit-learn. Install them with pip install ".[plot]".')
    settings = {
        entry.name: getattr(args, entry.name) for entry in fields(recipes["default"]) if entry.name in args
    }
    recipe = chosen(recipes, args.recipe, (args.dataset or "").lower()).changed(**settings)
    graph = read_input(args)
    if graph.weighted and getattr(recipe, "model", "gcn") != "gcn":
        say(args, "  note: GAT learns its own weights, so it ignores those of the edges.")
    options = {name: getattr(args, name) for name in ("seed", "runs", "device", "resume", "quiet")}
    out = args.out or (None if args.resume else new_folder(kind, graph.name))
    try:
        reading = {"id": args.id} | ({"directed": args.directed} if not args.dataset else {})
        return graph, trains(graph, recipe, out=out, reading=reading, **options)
    finally:
        if out and not args.out and not any(out.iterdir()):
            out.rmdir()


def report(args: Namespace, result: Result) -> None:
    """The last lines of `train`."""
    if result.folder:
        print(f"Saved in {result.folder}")
    if result.interrupted:
        say(args, f"Kept the best model so far. To carry on, add --resume --out {result.folder}")
        raise KeyboardInterrupt


def require_new_or_own(path: Path, args: Namespace) -> None:
    """An output may replace an earlier one, but never an input or a part of a run."""
    inputs = [getattr(args, name) for name in ("graph", "edges", "nodes", "features")]
    if path.exists() and any(given and given.exists() and path.samefile(given) for given in inputs):
        raise InputError(f"{path} is an input. Write to another file.")
    if path.exists() and (path.is_dir() or (path.parent / "model.json").exists() and path.name in RUN_FILES):
        raise InputError(f"{path} is a folder or belongs to a run. Write to another file.")
