"""What each subcommand of `dgi` does."""

from argparse import Namespace

import numpy as np

from dgi import inference, training
from dgi.tables import TABLE
from utils.cli import scores, steps
from utils.data.writers import embedding_files, write_embeddings
from utils.runs.devices import placed
from utils.runs.reproduce import reproduce_table


def train(args: Namespace) -> None:
    graph, result = steps.train(args, training.METHOD)
    metric = scores.spelled(result.metric)
    for run in result.runs:
        parts = "" if run.get("loss") is None else f", loss {run['loss']:.4f}"
        parts += "" if run["test"] is None else f", test {metric} {run['test']:.4f}"
        print(f"Seed {run['seed']}: {run['epochs']} epochs in {run['seconds']:.1f} s{parts}")
    if len(result.scores) > 1:
        print(f"Test {metric}: {result.mean:.4f} ± {result.std:.4f} over {len(result.scores)} encoders")
    elif result.scores:
        run = next(run for run in result.runs if run["test"] is not None)
        spread = (
            f"± {run['test_std_over_probes']:.4f} over {run['probes']} probes"
            if run["probes"] > 1
            else "with one probe"
        )
        print(f"Test {metric}: {result.mean:.4f} {spread} of one encoder")
    if result.scores:
        scores.print_comparison(result)
    if args.plot and result.folder:
        from utils.runs import plots

        plots.curves(result.history, result.folder / "curves.png")
        nodes = plots.shown_nodes(graph)
        points = plots.tsne(np.load(result.folder / "embeddings.npy", mmap_mode="r")[nodes])
        plots.nodes(graph, nodes, points, result.folder / "tsne.png")
    steps.report(args, result)


def embed(args: Namespace) -> None:
    steps.require_outputs(args, embedding_files(args.out), (".npy", ".csv", ".tsv"))
    with placed(args.device, alone=True):
        trained = inference.load(args.model)
        graph = steps.read_input(args, trained)
        write_embeddings(args.out, graph.ids, inference.embed(trained, graph))
    print("Wrote", " and ".join(map(str, embedding_files(args.out))))


def reproduce(args: Namespace) -> None:
    reproduce_table(TABLE, training.METHOD, args)
