"""`export` needs this package and its data. `run` needs JAX and NumPy, and adds PyG if it is there."""

import argparse
import importlib
from pathlib import Path

parser = argparse.ArgumentParser("python -m benchmarks.lowered", description=__doc__)
parser.add_argument("command", choices=("export", "run"))
parser.add_argument("--bundle", type=Path, default=Path("runs", "lowered.npz"))
arguments = parser.parse_args()
importlib.import_module(f"benchmarks.lowered.{arguments.command}").main(arguments.bundle)
