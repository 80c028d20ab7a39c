import numpy as np
import pytest
import scipy.sparse as sp

from utils.data.graph import Graph
from utils.errors import InputError

PATH = np.array([[0, 0, 0], [2, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sp.csr_array, sp.csc_matrix, sp.coo_array])
def test_every_form_of_adjacency(form):
    assert Graph.from_arrays(form(PATH), directed=True).adjacency.toarray().tolist() == PATH.tolist()
    assert Graph.from_arrays(form(PATH)).adjacency.toarray().tolist() == (PATH + PATH.T).tolist()


@pytest.mark.parametrize("directed", [False, True])
def test_repeats_keep_their_largest_weight(directed):
    rng = np.random.default_rng(0)
    ends, weights = tuple(rng.choice([1, 2, 3, 5, 8, 13, 14], (2, 64))), rng.random(64, np.float32)
    expected = np.zeros((16, 16))
    np.maximum.at(expected, ends, weights)
    graph = Graph.from_arrays(sp.coo_array((weights, ends), (16, 16)), directed=directed)
    assert graph.adjacency.has_canonical_format
    np.testing.assert_array_equal(
        graph.adjacency.toarray(), np.maximum(expected, expected.T * (not directed))
    )


def test_a_single_node():
    assert Graph.from_arrays([[3]]).adjacency.toarray().tolist() == [[3]]


def test_the_default_split_is_stratified_seeded_and_blind_to_row_order():
    labels, ids = np.repeat([0, 1, 2, -1], [50, 10, 1, 4]), np.arange(65)
    graph = Graph.from_arrays(np.eye(65), labels=labels)
    masks = (graph.train_mask, graph.val_mask, graph.test_mask)
    assert [np.bincount(labels[mask]).tolist() for mask in masks] == [[30, 6, 1], [10, 2], [10, 2]]
    backwards = Graph.from_arrays(np.eye(65), labels=labels[::-1], ids=ids[::-1])
    assert backwards.test_mask[::-1].tolist() == graph.test_mask.tolist()
    assert Graph.from_arrays(np.eye(65), labels=labels, seed=1).test_mask.tolist() != graph.test_mask.tolist()


def test_a_set_of_graphs_is_split_by_whole_graphs():
    graph = Graph.from_arrays(np.eye(10), labels=np.arange(10) % 2, graph_ids=np.arange(10) // 2)
    assert graph.test_mask.sum() == 2
    assert len(set(graph.graph_ids[graph.test_mask])) == 1


def test_class_names_sort_by_value_where_they_are_numbers():
    graph = Graph.from_arrays(np.eye(4), labels=["10", "9", "", None])
    assert (graph.labels.tolist(), graph.class_names) == ([1, 0, -1, -1], ("9", "10"))


@pytest.mark.parametrize(("labels", "expected"), [([1, -1, np.nan], [1, 0, -1]), ([1, -1, 0], [1, -1, 0])])
def test_minus_one_is_a_class_only_beside_one_alone(labels, expected):
    assert Graph.from_arrays(np.eye(3), labels=labels).labels.tolist() == expected


def test_summary():
    graph = Graph.from_arrays(
        PATH, np.ones((3, 1)), ["a", "a", ""], train_mask=[1, 0, 1], feature_names=["x"]
    )
    assert graph.summary().split("\n  ") == [
        "graph: 3 nodes, 2 weighted undirected edges",
        "features: 1 (x)",
        "classes: 1 (a)",
        "split: 1 training, 0 validation, 0 test nodes",
        "note: 1 nodes have no label and are in no split.",
        "note: Every label is 'a'; classifying needs two classes or more.",
    ]


def test_subgraph_and_fingerprint():
    graph = Graph.from_arrays(PATH, np.eye(3), directed=True)
    part = graph.subgraph(np.array([1, 0]))
    assert (part.ids.tolist(), part.adjacency.toarray().tolist()) == ([1, 0], [[0, 2], [0, 0]])
    assert (
        Graph.from_arrays(PATH, np.eye(3), directed=True, ids=[*"abc"]).fingerprint() == graph.fingerprint()
    )
    assert Graph.from_arrays(PATH, 2 * np.eye(3), directed=True).fingerprint() != graph.fingerprint()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"adjacency": np.ones((2, 3))}, "square"),
        ({"adjacency": [[np.nan]]}, "weight nan"),
        ({"adjacency": [[1e300]]}, "weight 1e"),
        ({"features": np.ones((2, 1))}, "each of the 3 nodes"),
        ({"features": [[0], [np.inf], [0]]}, "holds inf in row 1"),
        ({"features": sp.csr_array([[0], [0], [np.nan]])}, "holds nan in row 2"),
        ({"labels": [0, 0.5, 1]}, "0.5 is no class"),
        ({"labels": np.full((3, 2), 2)}, "0 or 1"),
        ({"ids": ["a", "b", "a"]}, "'a' occurs 2 times"),
        ({"train_mask": [1, 1, 0], "val_mask": [0, 1, 0]}, "overlap: node 1"),
        ({"train_mask": [0, 2]}, "True or False"),
        ({"graph_ids": [0, 0, 1]}, "different graphs"),
    ],
)
def test_mistakes_name_their_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph.from_arrays(**{"adjacency": PATH} | arguments)
