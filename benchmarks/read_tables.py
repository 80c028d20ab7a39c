"""Time `read_tables` beside `pandas.read_csv` on the same two files: python -m benchmarks.read_tables"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from utils.data.writers import write_table
from utils.readers.tables.read import read_tables


def write_tables(folder: Path, args: argparse.Namespace) -> None:
    """Shuffled ids with gaps, and edges in no order: the slowest case for matching and sorting."""
    num_nodes, num_edges, num_features = args.nodes, args.edges, args.features
    rng = np.random.default_rng(0)
    ids = rng.choice(10 * num_nodes, num_nodes, replace=False)
    ids = np.strings.add("n", ids.astype(str)) if args.text_ids else ids
    features = {f"x{i}": rng.normal(size=num_nodes).astype(np.float32).round(4) for i in range(num_features)}
    write_table(folder / "nodes.csv", {"id": ids, "label": rng.choice(list("abcde"), num_nodes), **features})
    edges = {end: rng.choice(ids, num_edges) for end in ("source", "target")}
    weights = {"weight": rng.integers(1, 100, num_edges)} if args.weights else {}
    write_table(folder / "edges.csv", edges | weights)


def seconds(job: Callable[[], object]) -> tuple[float, float]:
    """The elapsed time, and the CPU time of all threads."""
    elapsed, cpu = time.perf_counter(), time.process_time()
    job()
    return time.perf_counter() - elapsed, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=8)
    parser.add_argument("--text-ids", action="store_true", help="ids like n123 instead of integers")
    parser.add_argument("--weights", action="store_true", help="add a column of edge weights")
    parser.add_argument("--repeat", type=int, default=5, help="the best time of this many counts")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        write_tables(Path(folder), args)
        files = Path(folder, "edges.csv"), Path(folder, "nodes.csv")
        jobs = (lambda: [pd.read_csv(file) for file in files], lambda: read_tables(*files, label="label"))
        theirs, ours = np.min([[*map(seconds, jobs)] for _ in range(args.repeat)], axis=0)
    print(f"{args.nodes:,} nodes, {args.edges:,} edges, {args.features} features")
    print(f"{'':16}{'elapsed':>9}{'CPU':>9}")
    for name, row in {"pandas.read_csv": theirs, "read_tables": ours, "ratio": ours / theirs}.items():
        print(f"{name:16}{row[0]:9.2f}{row[1]:9.2f}")


if __name__ == "__main__":
    main()
