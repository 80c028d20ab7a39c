"""The command line of `dgi`. The work is in `commands.py`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from dgi.recipes import RECIPES
from dgi.tables import TABLE
from utils.cli import flags, shell


def main(argv: Sequence[str] | None = None, dataset: str | None = None) -> None:
    parser = argparse.ArgumentParser(prog="dgi", description="Deep Graph Infomax.")
    commands = parser.add_subparsers(dest="command", required=True)
    flags.add_train(commands, "learn node embeddings without labels", RECIPES)

    embed = flags.subcommand(commands, "embed", "embed the nodes of a graph")
    embed.add_argument("model", type=Path, help="a run folder")
    embed.add_argument(
        "--out", type=Path, default=Path("embeddings.npy"), help=".npy or .csv (default: embeddings.npy)"
    )
    flags.add_input(embed)

    flags.add_reproduce(commands, "dgi", TABLE)
    shell.run(parser, argv, "dgi.commands", dataset)
