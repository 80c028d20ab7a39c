"""What both commands do with their flags: read the graph, train, and report."""

import importlib.util
import os
import sys
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path
from typing import cast

from utils.data.datasets import data_folder, load_dataset
from utils.data.features import are_id_features
from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.graph_files import read_graph
from utils.readers.tables.read import read_tables
from utils.runs import job
from utils.runs.folder import UNFINISHED, new_folder
from utils.runs.recipe import flag
from utils.runs.result import Result
from utils.runs.trained import Reading, Trained

TABLE_FLAGS = ("nodes", "features", "id", "source", "target", "drop_unknown_edges")
COLUMN_FLAGS = ("label", "split", "use", "ignore", "missing", "weight")
REMEMBERED_FLAGS = ("id", "source", "target", "weight", "missing")
RUN_FILES = ("history.csv", "classes.csv", "embeddings.npy", "embeddings_ids.csv")


def say(args: Namespace, text: str) -> None:
    if not args.quiet:
        print(text, file=sys.stderr)


def read_input(args: Namespace, trained: Trained | None = None) -> Graph:
    """For a trained model, the graph is read as its own was."""
    unused = () if args.edges else TABLE_FLAGS if args.graph else (*TABLE_FLAGS, *COLUMN_FLAGS, "directed")
    if given := [name for name in unused if getattr(args, name)]:
        raise InputError(
            f"{flag(given[0])} has no meaning with --{'graph' if args.graph else 'dataset'}. Leave it out."
        )
    reading: Reading = trained.reading if trained else {}
    if args.edges and reading.get("features_file") and not args.features:
        raise InputError("The model was trained on features from a file. Give this graph's with --features.")
    if trained and args.directed not in (None, reading["directed"]):
        raise InputError("The edges are read as in training. Leave out --directed and --no-directed.")
    options = {name: getattr(args, name) for name in (*COLUMN_FLAGS, "id", "source", "target")}
    if args.edges or reading.get("graph_file"):
        options |= {name: reading.get(name) for name in REMEMBERED_FLAGS if options[name] is None}
    options["seed"] = reading.get("seed", getattr(args, "seed", 0))
    options["directed"] = reading.get("directed", args.directed)
    options["feature_names"] = trained.feature_names if trained else ()
    if args.dataset:
        graph = load_dataset(args.dataset, args.data_dir)
    elif args.graph:
        graph = read_graph(args.graph, **{name: options[name] for name in options if name not in TABLE_FLAGS})
    else:
        options |= {"id": args.nodes and options["id"], "directed": bool(options["directed"])}
        tables = {"features": args.features, "drop_unknown": args.drop_unknown_edges}
        graph = read_tables(args.edges, args.nodes, **tables, **options)
    if trained:  # of several splits, only the model's own has test nodes that it never saw
        graph = graph.for_run(reading.get("run", 0))
        graph = replace(graph, split_drawn=True) if reading.get("folds") else graph
    say(args, graph.summary())
    if trained and are_id_features(trained.feature_names):
        unknown = graph.num_nodes - int(graph.with_features(trained.feature_names).features.sum())
        say(
            args, f"  note: The model knows nodes by their ids alone, and {unknown:,} of these are new to it."
        )
    return graph


def train(args: Namespace, method: job.Method) -> tuple[Graph, Result]:
    if args.plot and not all(map(importlib.util.find_spec, ("matplotlib", "sklearn"))):
        raise InputError("--plot needs matplotlib and scikit-learn. Install both with pip.")
    settings = {
        entry.name: getattr(args, entry.name)
        for entry in fields(method.recipes["default"])
        if entry.name in args
    }
    graph = read_input(args)
    recipes = [each.recipe for each in job.candidates_for(method, graph, args.recipe, settings)]
    if graph.weighted and not any(recipe.uses_edge_weights for recipe in recipes):
        say(args, "  note: GAT learns its own weights, so it ignores those of the edges.")
    for name in (*recipes[0].idle, *["graphs_per_batch"] * (graph.graph_ids is None)):
        if settings.get(name):
            say(args, f"  note: {flag(name)} has no effect on this model or graph.")
    if args.folds:
        say(args, f"  note: {args.folds} folds take the place of that split.")
    if args.resume and args.out and not os.path.isdir(args.out):  # noqa: PTH112
        say(args, f"  note: There is nothing to resume in {args.out}, so this run starts afresh.")
    options = {name: getattr(args, name) for name in ("seed", "runs", "folds", "device", "resume", "quiet")}
    out = args.out or (None if args.resume else new_folder(method.kind, graph.name))
    reading = cast(Reading, {name: getattr(args, name) for name in REMEMBERED_FLAGS})
    reading |= {"features_file": bool(args.features), "graph_file": bool(args.graph)}
    return graph, job.train(method, graph, args.recipe, out=out, reading=reading, **options, **settings)


def report(args: Namespace, result: Result) -> None:
    """The last lines of `train`."""
    if result.folder:
        print(f"Saved in {result.folder}")
    if result.interrupted:
        say(args, f"Kept the best model so far. To carry on, add --resume --out {result.folder}")
        raise KeyboardInterrupt


def require_outputs(args: Namespace, paths: list[Path], suffixes: tuple[str, ...] = (".csv", ".tsv")) -> None:
    """An output may replace an earlier one, but never an input, a part of a run or another output."""
    taken = [given for given in (args.graph, args.edges, args.nodes, args.features) if given]
    for source in filter(None, [args.graph, args.dataset and data_folder(args.data_dir)]):
        folder = source if source.is_dir() else source.parent  # GraphSAGE's features lie beside its graph
        taken += [file for depth in ("", "*/", "*/*/") for file in folder.glob(f"{depth}*-feats.npy")]
    for path in paths:
        if path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot tell what to write to {path}. End its name in {' or '.join(suffixes)}.")
        real = path.resolve()
        if any(
            real == other.resolve() or real.exists() and other.exists() and real.samefile(other)
            for other in taken
        ):
            raise InputError(f"{path} is an input, or another output. Write to another file.")
        if real.name.lower() in RUN_FILES and any(
            real.with_name(mark).exists() for mark in ("model.json", UNFINISHED)
        ):
            raise InputError(f"{path} belongs to a run. Write to another file.")
        taken.append(path)
