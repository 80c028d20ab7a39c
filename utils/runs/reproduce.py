"""Running a paper's table. Each run is stored as it ends, so the same command carries on after a kill."""

import functools
import hashlib
import json
import statistics
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from utils.data.datasets import load_dataset
from utils.data.files import reading
from utils.errors import InputError
from utils.runs.cell import Cell
from utils.runs.devices import is_chief, placed
from utils.runs.files import read_json, replacing, write_json
from utils.runs.folder import versions
from utils.runs.job import Trainer


def reproduce_table(table: Sequence[Cell], trainer_class: Callable[..., Trainer], args: Namespace) -> None:
    cells = [cell for cell in table if cell.dataset.lower() in args.dataset and cell.row.lower() in args.rows]
    if not cells:
        raise InputError("The paper has none of these rows for these data sets. Widen --rows or --dataset.")
    if min(value for value in (args.runs, args.epochs, 1) if value is not None) < 1:
        raise InputError("--runs and --epochs must be 1 or more.")

    @functools.cache
    def load(dataset: str) -> Any:
        try:
            return load_dataset(dataset, args.data_dir)
        except InputError as error:
            return error

    with placed(args.device) as strategy:
        results = []
        for number, cell in enumerate(cells, 1):
            graph = load(cell.dataset)
            result = {"row": cell.row, "dataset": cell.dataset, "published": cell.published}
            if isinstance(graph, InputError):
                results.append(result | {"runs": [], "notes": [f"Not measured. {graph}"]})
                continue
            capped = args.epochs is not None and args.epochs < cell.recipe.epochs
            recipe = cell.recipe.changed(epochs=args.epochs) if capped else cell.recipe
            result |= {"recipe": asdict(recipe), "fingerprint": graph.fingerprint(), "versions": versions()}
            make_trainer = functools.cache(functools.partial(trainer_class, graph, recipe, strategy))
            title = f"{cell.row} on {cell.dataset} ({number} of {len(cells)})"
            runs = _runs(result, make_trainer, args.runs or cell.runs, args.out, title, args.quiet)
            scores = [run["test"] for run in runs]
            notes = [*graph.notes, *[f"Runs were capped at {args.epochs} epochs."] * capped]
            results.append(
                result
                | {
                    "mean": statistics.fmean(scores),
                    "std": statistics.pstdev(scores),
                    "runs": runs,
                    "notes": notes,
                }
            )
        text = markdown(results)
        print(text)
        if is_chief(strategy):
            write_json(args.out / "table.json", results)
            with replacing(args.out / "table.md") as draft:
                draft.write_text(text + "\n", encoding="utf-8")


def _runs(
    cell: dict[str, Any], make_trainer: Callable[[], Trainer], count: int, out: Path, title: str, quiet: bool
) -> list[dict[str, Any]]:
    """The first `count` runs of a cell. The file's name holds a hash of the recipe, the data and the versions."""
    key = hashlib.sha256(
        json.dumps([cell[name] for name in ("recipe", "fingerprint", "versions")]).encode()
    ).hexdigest()
    path = out / "cells" / f"{cell['row']}-{cell['dataset']}-{key[:12]}.json".lower()
    with reading(path, "a list of finished runs"):
        runs = read_json(path) if path.exists() else []
    for seed in tqdm(
        range(len(runs), count), title, count, initial=min(len(runs), count), unit="run", disable=quiet
    ):
        checkpoint = path.with_suffix(f".seed-{seed}.npz")
        record, progress = make_trainer().record(seed, checkpoint, quiet)
        if progress.interrupted:
            raise KeyboardInterrupt
        runs.append(record)
        if is_chief(make_trainer().learner.strategy):
            write_json(path, runs)
            checkpoint.unlink()
    return runs[:count]


def markdown(results: list[dict[str, Any]]) -> str:
    lines = ["| Data set | Method | Ours | Runs | Published |", "|---|---|---|---|---|"]
    notes = {}
    for result in results:
        ours = "not measured"
        if result["runs"]:
            scale, digits = (
                (1, 3) if result["published"].startswith("0.") else (100, 1)
            )  # as the papers print them
            ours = f"{result['mean'] * scale:.{digits}f}"
            ours += f" ± {result['std'] * scale:.{digits}f}" if len(result["runs"]) > 1 else ""
        lines.append(
            f"| {result['dataset']} | {result['row']} | {ours} | {len(result['runs'])} | {result['published']} |"
        )
        notes |= dict.fromkeys(f"- {result['dataset']}: {note}" for note in result["notes"])
    return "\n".join(
        [
            *lines,
            "",
            "Means and standard deviations are over runs, each with a new model.",
            *[""] * bool(notes),
            *notes,
        ]
    )
