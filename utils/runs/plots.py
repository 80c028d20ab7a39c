"""Pictures of a run, after the papers' figures."""

import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from utils.data.graph import Graph
from utils.files import replacing
from utils.runs.stopping import Record

MAX_NODES, MAX_CLASSES = 4000, 30
COLORS = [*colormaps["tab20"].colors[::2], *colormaps["tab20"].colors[1::2]]  # type: ignore[attr-defined]


def curves(history: list[Record], path: Path) -> None:
    names = list(history[0]) if history else []
    panels = [
        [name for name in names if name.endswith("loss")],
        *([name] for name in names if not name.endswith("loss")),
    ]
    figure = Figure((5 * len(panels), 3.5), layout="constrained")
    for axes, shown in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name in shown:
            label, color = ("validation", "C1") if name.startswith("val_") else ("training", "C0")
            axes.plot(
                range(1, len(history) + 1),
                [record[name] for record in history],
                color,
                linewidth=1,
                label=label,
            )
            measure = name.removeprefix("val_").replace("_", " ")
            axes.set(title=f"{measure.capitalize()} by epoch", xlabel="epoch", ylabel=measure)
            axes.legend(frameon=False)
    _save(figure, path)


def confusion(graph: Graph, nodes: np.ndarray, predicted: np.ndarray, path: Path) -> None:
    """How many of these nodes of each class are given each class. Of many classes, the largest."""
    labels, count = np.asarray(graph.labels)[nodes], len(graph.class_names)
    shown = np.sort(np.argsort(-np.bincount(labels, minlength=count), kind="stable")[:MAX_CLASSES])
    table = sp.csr_array((np.ones(len(nodes), int), (labels, predicted)), shape=(count, count))
    counts, names = table[shown][:, shown].toarray(), [graph.class_names[label][:30] for label in shown]
    figure = Figure((5 + 0.35 * len(shown), 4 + 0.35 * len(shown)), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(table.sum(axis=1)[shown, np.newaxis], 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the true class")
    for row, column in np.argwhere(counts):
        color = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=color, size=8)
    axes.set_xticks(range(len(shown)), names, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    axes.set(title="Test nodes", xlabel="predicted class", ylabel="true class")
    _save(figure, path)


def shown_nodes(graph: Graph) -> np.ndarray:
    """All nodes of a small graph. Of a large one, random nodes with some neighbours, so that edges remain."""
    if graph.num_nodes <= MAX_NODES:
        return np.arange(graph.num_nodes)
    rng = np.random.default_rng(0)
    centres = rng.choice(graph.num_nodes, MAX_NODES // 2, replace=False)
    return np.union1d(centres, rng.permutation(graph.adjacency[centres].indices)[: MAX_NODES // 2])


def tsne(representation: np.ndarray) -> np.ndarray:
    if len(representation) < 3 or not np.ptp(representation, axis=0).any():
        return np.zeros((len(representation), 2))
    init = "pca" if representation.shape[1] > 1 else "random"
    return TSNE(perplexity=min(30, len(representation) / 3), init=init, random_state=0).fit_transform(
        representation
    )


def nodes(
    graph: Graph, shown: np.ndarray, points: np.ndarray, path: Path, attention: sp.csr_array | None = None
) -> None:
    """The shown nodes, coloured by class. Darker edges get more `attention`, both directions summed."""
    figure = Figure((8, 6), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    what = "learned representations" if attention is None else "attention in the first layer"
    axes.set_title(f"{graph.name[:40]}: {what}", parse_math=False)
    if attention is not None:
        edges = sp.triu(attention + attention.T, k=1).tocoo()
        segments = points[np.column_stack(edges.coords)]
        lines = LineCollection(
            segments, linewidths=1.5 * edges.data, array=edges.data, cmap="Greys", zorder=0
        )
        lines.set_clim(0, edges.data.max(initial=0) or 1)
        axes.add_collection(lines)
        label = "attention: the heads' mean, summed over both directions"
        figure.colorbar(lines, ax=axes, location="bottom", shrink=0.6, aspect=40, label=label)
    _scatter(axes, graph, shown, points)
    _save(figure, path)


def _scatter(axes: Axes, graph: Graph, shown: np.ndarray, points: np.ndarray) -> None:
    size = float(np.clip(25_000 / len(shown), 6, 60))
    labels = np.full(len(shown), -1) if graph.labels is None or graph.multilabel else graph.labels[shown]
    largest = np.sort(np.argsort(-np.bincount(labels[labels >= 0]), kind="stable")[: len(COLORS)])
    rest = ~np.isin(labels, largest)
    axes.scatter(
        points[rest, 0], points[rest, 1], size, color="0.7" if len(largest) else COLORS[0], linewidths=0
    )
    dots = [
        axes.scatter(points[labels == label, 0], points[labels == label, 1], size, color=color, linewidths=0)
        for label, color in zip(largest, COLORS, strict=False)
    ]
    if dots:
        names = [graph.class_names[label][:40] for label in largest]
        legend = axes.legend(
            dots,
            names,
            frameon=False,
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            markerscale=(60 / size) ** 0.5,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)  # a class name with dollar signs is no formula


def _save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a letter that the font lacks is drawn as a box
        figure.savefig(draft, dpi=130)
