"""A small graph whose features and edges are noise. Its rows are sorted by class, as many tables are."""

import networkx as nx
import numpy as np
import pandas as pd

SIZE = 60
_rng = np.random.default_rng(7)
CLASSES = np.arange(SIZE) // 20
PARTS = np.resize([0, 1, 0, 2], SIZE)
NODES = pd.DataFrame(
    {
        "id": _rng.permutation(SIZE) + 1,
        "height": _rng.normal(size=SIZE).round(2),
        "speed": _rng.normal(size=SIZE).round(2),
        "species": np.array(["cat", "dog", "owl"])[CLASSES],
    }
)
_pairs = _rng.permutation([(node, (node + step) % SIZE) for node in range(SIZE) for step in (1, 7, 25)])
EDGES = pd.DataFrame(_rng.permutation(SIZE)[_pairs] + 1, columns=["source", "target"])


def network(nodes=NODES):
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes.set_index("id").to_dict("index").items())
    graph.add_edges_from(EDGES.to_numpy().tolist())
    return graph


def arcs(graph):
    """(source, target) ids, sorted."""
    targets, sources = graph.adjacency.nonzero()
    return sorted(zip(graph.ids[sources].tolist(), graph.ids[targets].tolist(), strict=True))


def assert_same_edges(graph):
    assert sorted([int(source), int(target)] for source, target in arcs(graph)) == sorted(
        EDGES.values.tolist()
    )
    assert (graph.num_nodes, graph.weighted) == (SIZE, False)


def assert_same_graph(graph):
    assert_same_edges(graph)
    assert graph.feature_names == ("height", "speed")
    np.testing.assert_allclose(graph.features, NODES[["height", "speed"]])
    assert graph.labels.tolist() == CLASSES.tolist()
