"""Compare candidates for GAT's default recipe on validation nodes. It prints a Markdown table."""

import os
import statistics
from dataclasses import replace
from pathlib import Path

import numpy as np

from gat.api import RECIPES, Graph, Recipe, load_dataset, read_graph, train
from utils.data.edges import edge_list

RUNS = 3
SKIPS = Recipe(skip_everywhere=True, keeps_on=("loss",), lr=0.01)
CANDIDATES = {
    "Cora's recipe": RECIPES["cora"].changed(epochs=1000),
    "Skips, dropout 0.6, L2 5e-4": SKIPS,
    "Skips, dropout 0.6, L2 5e-3": SKIPS.changed(l2_coef=5e-3),
    "Skips, dropout 0.3, L2 5e-3": SKIPS.changed(l2_coef=5e-3, ffd_drop=0.3, attn_drop=0.3),
    "Skips, dropout 0.3, none on attention, L2 1e-2": SKIPS.changed(l2_coef=1e-2, ffd_drop=0.3, attn_drop=0),
}


def generated(same_class: float, nodes: int = 1500, classes: int = 4) -> Graph:
    """Dense signed features, in two clusters a class. A share `same_class` of the edges stays in a class."""
    rng = np.random.default_rng(0)
    labels, sources = np.arange(nodes) % classes, rng.integers(nodes, size=3 * nodes)
    shifts = (rng.random(len(sources)) > same_class) * rng.integers(1, classes, len(sources))
    targets = rng.integers(nodes // classes, size=len(sources)) * classes + (sources + shifts) % classes
    centres = rng.normal(size=(classes, 2, 16))[labels, rng.integers(2, size=nodes)]
    features = 100 * (0.6 * centres + rng.normal(size=centres.shape))
    return Graph.from_arrays(edge_list(sources, targets, nodes), features, labels)


def validation_score(graph: Graph, recipe: Recipe) -> float:
    result = train(replace(graph, test_mask=np.zeros_like(graph.test_mask)), recipe, runs=RUNS, quiet=True)
    return statistics.fmean(run["val"] for run in result.runs)


def main() -> None:
    samples = Path(os.environ["GAT_DGI_DATA"], "samples")
    graphs = {
        "Texas": read_graph(samples / "texas.content"),
        "Cora-ML": read_graph(samples / "cora_ml.npz"),
        "Cora": load_dataset("cora"),
        "Citeseer": load_dataset("citeseer"),
        "Dense, alike": generated(same_class=0.8),
        "Dense, unlike": generated(same_class=0.1),
    }
    print("| Recipe |", " | ".join(graphs), "| Mean |\n|" + "---|" * (len(graphs) + 2))
    for name, recipe in CANDIDATES.items():
        scores = [validation_score(graph, recipe) for graph in graphs.values()]
        cells = (f"{score:.3f}" for score in [*scores, statistics.fmean(scores)])
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
