"""Running a paper's table. Each run is stored as it ends, so the same command carries on after a kill."""

import functools
import hashlib
import inspect
import json
import statistics
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tensorflow as tf

from utils.data.datasets import data_folder, load_dataset
from utils.data.graph import Graph
from utils.errors import InputError
from utils.files import read_json, reading, replacing, write_json
from utils.runs import interrupts
from utils.runs.cell import Cell
from utils.runs.devices import is_chief, placed
from utils.runs.folder import versions
from utils.runs.job import Method
from utils.runs.progress import progress_bar
from utils.runs.run import run


def reproduce_table(table: Sequence[Cell], method: Method, args: Namespace) -> None:
    cells = [cell for cell in table if cell.dataset.lower() in args.dataset and cell.row.lower() in args.rows]
    if not cells:
        raise InputError("The paper has none of these rows for these data sets. Widen --rows or --dataset.")
    if min(value for value in (args.runs, args.epochs, 1) if value is not None) < 1:
        raise InputError("--runs and --epochs must be 1 or more.")

    data_folder(args.data_dir)  # a mistyped one is no reason to mark every cell

    @functools.cache
    def load(dataset: str) -> Graph | InputError:
        try:
            return load_dataset(dataset, args.data_dir)
        except InputError as error:
            return error

    with placed(args.device, quiet=args.quiet) as strategy:
        results = []
        for number, cell in enumerate(cells, 1):
            graph = load(cell.dataset)
            result = {"row": cell.row, "dataset": cell.dataset, "published": cell.published}
            if isinstance(graph, InputError):
                results.append(result | {"runs": [], "notes": [f"Not measured. {graph}"]})
            else:
                title = f"{cell.row} on {cell.dataset} ({number} of {len(cells)})"
                results.append(result | _measure(cell, graph, method, strategy, args, title))
        text = markdown(results)
        print(text)
        if is_chief(strategy) and any(result["runs"] for result in results):
            write_json(args.out / "table.json", results)
            with replacing(args.out / "table.md") as draft:
                draft.write_text(text + "\n", encoding="utf-8")


def _measure(
    cell: Cell,
    graph: Graph,
    method: Method,
    strategy: tf.distribute.Strategy,
    args: Namespace,
    title: str,
) -> dict[str, Any]:
    count, recipe, notes = args.runs or cell.runs, cell.recipe, list(graph.notes)
    if args.epochs and args.epochs < recipe.epochs:
        recipe = recipe.changed(epochs=args.epochs)
        notes.append(f"Runs were capped at {args.epochs} epochs.")
    # Stored runs are found by a hash of all that they depend on.
    basis = {"recipe": asdict(recipe), "fingerprint": graph.fingerprint(), "versions": versions()}
    key = hashlib.sha256(json.dumps([*basis.values(), _source_digest(method)]).encode()).hexdigest()[:12]
    path = args.out / "cells" / f"{cell.row}-{cell.dataset}-{key}.json".lower()
    with reading(path, "a list of finished runs"):
        runs = read_json(path)[:count] if path.exists() else []

    if len(runs) < count:
        plan = method.plan(graph.for_run(0), recipe)
        with progress_bar(title, "run", len(runs), args.quiet, count) as bar, interrupts.deferred():
            for seed in range(len(runs), count):
                checkpoint = path.with_suffix(f".seed-{seed}.npz")
                each = run(plan, seed, strategy, checkpoint, args.quiet)
                if not each.finished:
                    raise KeyboardInterrupt
                runs.append(each.outcome().figures)
                if is_chief(strategy):
                    write_json(path, runs)
                    checkpoint.unlink()
                bar.update()
    if diverged := sum(each["diverged"] for each in runs):
        notes.append(f"{diverged} of {cell.row}'s runs diverged. They count with their best epoch, or as 0.")
    scores = [each["test"] or 0.0 for each in runs]
    return basis | {
        "mean": statistics.fmean(scores),
        "std": statistics.pstdev(scores),
        "runs": runs,
        "notes": notes,
    }


def _source_digest(method: Method) -> str:
    """Part of a recipe is in the code, such as the probes' rate, and that can change within a version."""
    folders = Path(inspect.getfile(method.plan)).parent, Path(__file__).parents[1]
    sources = (path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def markdown(results: list[dict[str, Any]]) -> str:
    lines = ["| Data set | Method | Ours | Runs | Published |", "|---|---|---|---|---|"]
    for result in results:
        cells = result["dataset"], result["row"], _figure(result), len(result["runs"]), result["published"]
        lines.append("| " + " | ".join(map(str, cells)) + " |")
    notes = ["The standard deviation is over runs, each with a new model."]
    notes += [f"{result['dataset']}: {note}" for result in results for note in result["notes"]]
    return "\n".join([*lines, "", *(f"- {note}" for note in dict.fromkeys(notes))])


def _figure(result: dict[str, Any]) -> str:
    """As the papers print it: accuracy in per cent, micro-F1 as a share."""
    if not result["runs"]:
        return "not measured"
    scale, digits = (1, 3) if result["published"].startswith("0.") else (100, 1)
    shown = [result["mean"], result["std"]] if len(result["runs"]) > 1 else [result["mean"]]
    return " ± ".join(f"{value * scale:.{digits}f}" for value in shown)
