"""The flags of both commands. Nothing here imports more than the standard library, so `--help` is instant."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias

from utils.runs.cell import Cell
from utils.runs.recipe import BaseRecipe, flag

Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def subcommand(commands: Subcommands, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False
    )
    parser.add_argument("--data-dir", type=Path, help="the data folder (default: $GAT_DGI_DATA)")
    parser.add_argument(
        "--device", help="cpu, gpu, gpu:1, a list such as gpu:0,gpu:1, or all (default: a GPU if any)"
    )
    parser.add_argument("--quiet", action="store_true", help="print only results")
    return parser


def add_input(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    source = group.add_mutually_exclusive_group()
    source.add_argument(
        "--dataset", metavar="NAME", help="cora, citeseer, pubmed, ppi, reddit, or one in the data folder"
    )
    source.add_argument(
        "--graph", type=Path, metavar="PATH", help=".npz, GraphML, GML, GEXF, .mtx, SIF, LINQS or GraphSAGE"
    )
    source.add_argument(
        "--edges", type=Path, metavar="FILE", help="a table of source, target and perhaps weight"
    )
    group.add_argument(
        "--nodes", type=Path, metavar="FILE", help="a table of ids, features, labels and split"
    )
    group.add_argument(
        "--features", type=Path, metavar="FILE", help=".npy or SciPy .npz, a row for each node"
    )
    group.add_argument("--id", metavar="COL", help="the node table's id column")
    group.add_argument(
        "--label", nargs="+", default=(), metavar="COL", help="the class column, or columns of 0 and 1"
    )
    group.add_argument(
        "--split", metavar="COL", help="a column of train, val and test (default: a seeded 60/20/20)"
    )
    group.add_argument("--use", nargs="+", default=(), metavar="COL", help="the features (default: guessed)")
    group.add_argument("--ignore", nargs="+", default=(), metavar="COL", help="columns that are no features")
    group.add_argument(
        "--missing", nargs="*", metavar="TEXT", help="labels that mean unknown (default: NA, NULL, ?, ...)"
    )
    for name in ("source", "target", "weight"):
        group.add_argument(f"--{name}", metavar="COL", help=f"the column of each edge's {name}")
    group.add_argument(
        "--directed",
        action=argparse.BooleanOptionalAction,
        help="a target hears from its source, not the reverse (default: only if a graph file says so)",
    )
    group.add_argument(
        "--drop-unknown-edges", action="store_true", help="drop edges whose nodes are not in --nodes"
    )


def add_train(
    commands: Subcommands, summary: str, recipes: Mapping[str, BaseRecipe]
) -> argparse.ArgumentParser:
    parser = subcommand(commands, "train", summary)
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the run folder (default: a new one under runs/)"
    )
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed (default: 0)")
    parser.add_argument("--runs", type=int, default=1, help="how many seeds to train (default: 1)")
    parser.add_argument("--folds", type=int, metavar="K", help="cross-validate: test on each of K parts once")
    parser.add_argument("--resume", action="store_true", help="carry on the unfinished run in --out")
    parser.add_argument("--plot", action="store_true", help="write pictures into the run folder")
    add_input(parser)
    group = parser.add_argument_group(
        "recipe", "The flags change the chosen recipe. Shown: the default recipe's values."
    )
    group.add_argument(
        "--recipe", type=str.lower, choices=recipes, help="default: that of --dataset, else 'default'"
    )
    for entry in fields(recipes["default"]):
        value, choices = getattr(recipes["default"], entry.name), entry.metadata["choices"]
        options: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
        if isinstance(value, tuple):
            options = {"nargs": "+", "type": str if choices else int, "choices": choices or None}
            value = " ".join(map(str, value)) or "none"
        elif not isinstance(value, bool):
            options = {"type": type(value), "choices": choices or None}
        if not choices and "type" in options:
            options["metavar"] = "N" if options["type"] is int else "X"
        group.add_argument(
            flag(entry.name), default=argparse.SUPPRESS, help=f"{entry.metadata['help']} ({value})", **options
        )
    return parser


def add_reproduce(commands: Subcommands, kind: str, table: Sequence[Cell]) -> argparse.ArgumentParser:
    parser = subcommand(
        commands, "reproduce", "run the paper's tables, and carry on where the last call stopped"
    )
    datasets, rows = (
        list(dict.fromkeys(getattr(cell, axis).lower() for cell in table)) for axis in ("dataset", "row")
    )
    parser.add_argument("--dataset", nargs="+", type=str.lower, choices=datasets, default=datasets)
    parser.add_argument("--rows", nargs="+", type=str.lower, choices=rows, default=rows)
    parser.add_argument("--runs", type=int, help="runs for each cell (default: the paper's number)")
    parser.add_argument("--epochs", type=int, help="a cap on each run's epochs, which the table states")
    default = Path("runs", f"{kind}-tables")
    parser.add_argument("--out", type=Path, default=default, metavar="DIR", help=f"default: {default}")
    return parser
