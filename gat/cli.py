"""The command line of `gat`. The work is in `commands.py`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from gat.recipes import RECIPES
from gat.tables import TABLE
from utils.cli import flags, shell


def main(argv: Sequence[str] | None = None, dataset: str | None = None) -> None:
    parser = argparse.ArgumentParser(prog="gat", description="Graph Attention Networks.")
    commands = parser.add_subparsers(dest="command", required=True)
    flags.add_train(commands, "train a node classifier", RECIPES)

    predict = flags.subcommand(commands, "predict", "classify the nodes of a graph")
    predict.add_argument("model", type=Path, help="a run folder, or a checkpoint of the original scripts")
    predict.add_argument("--out", type=Path, default=Path("predictions.csv"), help="default: predictions.csv")
    predict.add_argument("--attention", type=Path, metavar="FILE", help="also write every attention weight")
    predict.add_argument("--dense", action="store_true", help="compute attention over all pairs of nodes")
    flags.add_input(predict)

    flags.add_reproduce(commands, "gat", TABLE)
    shell.run(parser, argv, "gat.commands", dataset)
