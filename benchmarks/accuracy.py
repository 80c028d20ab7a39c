"""Run the default on the panel of real graphs, and print a Markdown table. Finished runs are kept."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from utils.data.datasets import data_folder

# Runs, and the test score of a GAT that was tuned for the graph.
PANEL = {
    "cora": (3, "83.0"),
    "citeseer": (3, "72.5"),
    "pubmed": (3, "79.0"),
    "photo": (3, "96.6"),
    "computers": (3, "94.1"),
    "cs": (3, "96.2"),
    "chameleon_filtered": (10, "44.1"),
    "squirrel_filtered": (10, "41.7"),
    "actor": (3, ""),
    "minesweeper": (3, "97.7"),
    "tolokers": (3, "83.7"),
    "lastfm": (3, ""),
}
BASELINES = "commonest_class", "linear_model", "label_propagation"


def measured(name: str, out: Path) -> dict[str, Any]:
    folder, file = out / name, data_folder(None) / "panel" / f"{name}.npz"
    if not (folder / "metrics.json").exists() or (folder / "checkpoints").exists():
        source = ["--graph", file] if file.exists() else ["--dataset", name, "--recipe", "default"]
        command, start = (
            ["train", *source, "--runs", PANEL[name][0], "--out", folder, "--resume"],
            time.monotonic(),
        )
        subprocess.run([sys.executable, "-m", "gat", *map(str, command)], check=True, stdout=sys.stderr)
        print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return json.loads((folder / "metrics.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("graphs", nargs="*", default=PANEL, metavar="GRAPH", help=", ".join(PANEL))
    parser.add_argument("--out", type=Path, default=Path("runs", "accuracy"))
    arguments = parser.parse_args()
    if unknown := set(arguments.graphs) - set(PANEL):
        parser.error(f"There is no graph {min(unknown)}.")
    titles = (
        "Graph | Metric | Default | Runs | Tuned GAT | Commonest class | Linear model | Label propagation"
    )
    lines = [f"| {titles} |", "|---|---|" + "---:|" * 6]
    for name in arguments.graphs:
        metrics = measured(name, arguments.out)
        cells = [name, metrics["metric"].replace("roc_auc", "ROC AUC")]
        cells += [f"{100 * metrics['mean']:.1f} ± {100 * metrics['std']:.1f}", *map(str, PANEL[name])]
        cells += [f"{100 * metrics['baselines'][baseline]:.1f}" for baseline in BASELINES]
        lines.append(f"| {' | '.join(cells)} |")
    (arguments.out / "table.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
