"""What each subcommand of `gat` does."""

from argparse import Namespace

import numpy as np
import tensorflow as tf

from gat import inference, training
from gat.tables import TABLE
from utils.batches import layerwise
from utils.cli import scores, steps
from utils.data.graph import Graph
from utils.data.labels import has_label
from utils.data.writers import write_table
from utils.runs.devices import placed
from utils.runs.reproduce import reproduce_table
from utils.runs.result import Result
from utils.runs.trained import Trained
from utils.tasks import classify
from utils.tasks.task import module


def train(args: Namespace) -> None:
    graph, result = steps.train(args, training.METHOD)
    scores.print_candidates(result)
    metric = scores.spelled(result.metric)
    for run in result.runs:
        parts = "".join(
            f", {part} {metric} {run[part]:.4f}" for part in ("val", "test") if run.get(part) is not None
        )
        print(f"Seed {run['seed']}: {run['epochs']} epochs in {run['seconds']:.1f} s{parts}")
    if result.scores:
        spread = f" ± {result.std:.4f} over {len(result.scores)} runs" if len(result.scores) > 1 else ""
        print(f"Test {metric}: {result.mean:.4f}{spread}")
        scores.print_comparison(result)
    if args.plot and result.folder:
        _plot(graph, result)
    steps.report(args, result)


def predict(args: Namespace) -> None:
    steps.require_outputs(args, [args.out, *filter(None, [args.attention])])
    with placed(args.device, alone=True):
        trained = inference.load(args.model)
        graph = steps.read_input(args, trained)
        logits = inference.logits(trained, graph, args.dense)
        names = _class_names(trained, graph, logits.shape[1])
        columns = module(trained.recipe.task).columns(logits, names, trained.multilabel)
        tables = {args.out: {"id": graph.ids} | columns}
        if args.attention:
            weights = inference.attention(trained, graph)
            tables[args.attention] = weights | {end: graph.ids[weights[end]] for end in ("source", "target")}
    _print_test_score(graph, names, logits, trained.multilabel)
    for path, table in tables.items():
        write_table(path, table)
        print(f"Wrote {path}")


def reproduce(args: Namespace) -> None:
    reproduce_table(TABLE, training.METHOD, args)


def _class_names(trained: Trained, graph: Graph, count: int) -> tuple[str, ...]:
    """The original's checkpoints hold no names."""
    return trained.class_names or (
        graph.class_names if len(graph.class_names) == count else tuple(map(str, range(count)))
    )


def _print_test_score(graph: Graph, names: tuple[str, ...], logits: np.ndarray, multilabel: bool) -> None:
    """Classes are matched by name. A graph with a class that the model never saw gets no score."""
    if graph.labels is None or graph.multilabel != multilabel or not set(graph.class_names) <= set(names):
        return
    # A split that was drawn just now is not the one that the model was trained on.
    nodes = has_label(graph.labels) if graph.split_drawn else graph.test_mask
    places = np.array([names.index(name) for name in graph.class_names], int)
    logits, labels = logits[nodes], graph.labels[nodes]
    logits, labels = (logits[:, places], labels) if multilabel else (logits, places[labels])
    if nodes.any():
        metrics = classify.plain_task(graph).metrics
        loss, score = (metric.function(tf.constant(logits), tf.constant(labels)) for metric in metrics)
        which = "All labelled nodes:" if graph.split_drawn else "Test"
        print(f"{which} {scores.spelled(metrics[1].name)} {score:.4f}, cross-entropy {loss:.5f}")


def _plot(graph: Graph, result: Result) -> None:
    from utils.runs import plots

    assert result.folder
    plots.curves(result.history, result.folder / "curves.png")
    if len(result.test_nodes) and result.trained.recipe.task == "classify" and not graph.multilabel:
        predicted = inference.logits(result.trained, graph)[result.test_nodes].argmax(axis=1)
        plots.confusion(graph, result.test_nodes, predicted, result.folder / "confusion.png")
    nodes = plots.shown_nodes(graph)
    hidden = layerwise.outputs(
        result.model.hops[:-1] or result.model.hops, result.trained.loader(graph), nodes
    )
    points = plots.tsne(hidden)
    plots.nodes(graph, nodes, points, result.folder / "tsne.png")
    if result.trained.recipe.model != "gcn":
        edges = inference.first_layer_attention(result.trained, graph, nodes)
        plots.nodes(graph, nodes, points, result.folder / "attention.png", edges)
