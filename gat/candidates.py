"""The recipes that `default` tries, picked by general facts about a graph."""

import math

import numpy as np

from gat.recipes import RECIPES
from utils.data.features import are_id_features, to_dense
from utils.data.graph import Graph
from utils.runs.search import Candidate

FEW_LABELS = 0.2  # the share of the nodes that trains
MANY_FEATURES, MANY_OUTPUTS = 100, 50
HIGH_DEGREE = 20  # on average. Then a few hops reach most of a graph
# From this many nodes or edges on, a step on the whole graph takes seconds, and sampling learns sooner.
LARGE_NODES, LARGE_EDGES = 300_000, 5_000_000
BATCH_NODES = 1024


def candidates(graph: Graph, given: dict[str, object]) -> list[Candidate]:
    """Of equal scores, the first wins. `given` are the user's own settings."""
    rows = to_dense(graph.features[np.linspace(0, graph.num_nodes - 1, 64).astype(int)])
    many_features, density = rows.shape[1] > MANY_FEATURES, np.count_nonzero(rows) / rows.size
    base = RECIPES["modern"].changed(width=256 if len(graph.class_names) > MANY_OUTPUTS else 64)
    if not many_features:  # then none can be spared
        base = base.changed(ffd_drop=0, hidden_drop=0.2, residual=True, lr=0.01)
    elif density > 0.15:  # uncentred, what all rows share would drown what tells them apart
        base = base.changed(scaling="standard")

    def modern(**settings: object) -> Candidate:
        return Candidate("modern", base.changed(**settings))

    def paper(**settings: object) -> Candidate:
        stopping = {"epochs": 600, "patience": 150, "resets_on": "score", "keeps_on": "score"}
        return Candidate("cora", RECIPES["cora"].changed(lr=0.01, **stopping, **settings))

    simple, sampled = (
        Candidate("simple", RECIPES["simple"]),
        modern(batch_size=BATCH_NODES, epochs=100, patience=10),
    )
    sizes = np.array([graph.num_nodes]) if graph.graph_ids is None else np.bincount(graph.graph_ids)
    large = sizes.max() > LARGE_NODES or graph.adjacency.nnz * (sizes.max() / graph.num_nodes) > LARGE_EDGES
    if given.get("batch_size", large):
        tried = [sampled]
    elif len(sizes) > 1 and given.get("graphs_per_batch", graph.num_nodes > 10 * BATCH_NODES):
        count = math.ceil(2 * BATCH_NODES / sizes.mean())
        batches = {"graphs_per_batch": count, "lr": 0.005, "epochs": 300, "patience": 20}
        tried = [modern(layers=3, **batches), modern(layers=1, **batches)]
    elif are_id_features(graph.feature_names):
        tried = [modern(propagate=True, lr=0.01, epochs=300), modern(ffd_drop=0.9, lr=0.01)]
    elif len(sizes) == 1 and graph.train_mask.mean() < FEW_LABELS:  # a set's test graphs stay unseen
        penalised = {"scaling": "auto", "l2_coef": 0.01}
        words = many_features and density < 0.5 and rows.min() >= 0  # as in the paper's graphs
        tried = [paper(consistency=2, **({} if words else penalised)), paper(**penalised), modern(layers=1)]
    elif many_features:
        tried = [modern(), modern(layers=1, lr=0.01), modern(ffd_drop=0.9, lr=0.01)]
    else:
        deep = modern(layers=8, width=base.width // 2, hidden_drop=0.1, epochs=1500, patience=200)
        far = graph.adjacency.nnz < HIGH_DEGREE * graph.num_nodes and graph.num_nodes > BATCH_NODES
        tried = [modern(layers=3, heads=2), modern(layers=1, hidden_drop=0.5), *[deep] * far]
    return tried + [each._replace(reserve=True) for each in (simple, sampled)]
