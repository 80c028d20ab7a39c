import networkx as nx
import numpy as np
import pytest
from made_up import arcs, assert_same_graph, network

from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.graph_files import read_graph
from utils.readers.tables.read import read_tables

PATH = np.array([[0, 1, 2], [1, 2, 3]])
X, Y = np.arange(8.0).reshape(4, 2), [0, 1, 0, 1]
CSR = {"adj_data": [1, 1, 1], "adj_indices": [1, 2, 3], "adj_indptr": [0, 1, 2, 3, 3], "adj_shape": [4, 4]}
SPLITS = np.array([[0, 0, 1, 2], [2, 1, 0, 0]])


def parts(graph):
    return (graph.train_mask + 2 * graph.val_mask + 3 * graph.test_mask - 1).tolist()


@pytest.fixture
def read_npz(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "g.npz", **arrays)
        return read_graph(tmp_path / "g.npz", directed=True)

    return read


@pytest.fixture
def read_graphml(write):
    def read(graph, keys="", **options):
        text = f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{graph}</graphml>'
        return read_graph(write("g.GraphML", text), **options)

    return read


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf", "graphml.gz"])
def test_files_with_attributes(tmp_path, suffix):
    getattr(nx, f"write_{suffix.removesuffix('.gz')}")(network(), tmp_path / f"g.{suffix}")
    assert_same_graph(read_graph(tmp_path / f"g.{suffix}", label="species"))


@pytest.mark.parametrize(
    ("default", "edge", "expected"),
    [
        ("directed", "", [("a", "b"), ("b", "c")]),
        ("undirected", "", [("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")]),
        ("Directed", 'directed="false"', [("a", "b"), ("b", "c"), ("c", "b")]),
        ("undirected", 'directed="true"', [("a", "b"), ("b", "a"), ("b", "c")]),
    ],
)
def test_graphml_says_which_edges_are_directed(read_graphml, default, edge, expected):
    nodes = '<node id="a"/><node id="b"/><node id="c"/>'
    edges = f'<edge source="a" target="b"/><edge source="b" target="c" {edge}/>'
    assert arcs(read_graphml(f'<graph edgedefault="{default}">{nodes}{edges}</graph>')) == expected


def test_graphml_defaults_and_capitals(read_graphml):
    graph = read_graphml(
        '<graph edgedefault="directed"><node id="a"><data key="k">1.5</data></node><node id="b"/>'
        '<edge source="a" target="b"/><edge source="b" target="a"><data key="w">3</data></edge></graph>',
        '<key id="k" for="all" attr.name="Age"><default>7</default></key>'
        '<key id="w" for="edge" attr.name="WEIGHT"><default>2</default></key>',
    )
    assert graph.features.tolist() == [[1.5], [7]]
    assert graph.adjacency.toarray().tolist() == [[0, 3], [2, 0]]


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ('<graph><node id="a"/></graph><graph><node id="b"/></graph>', "2 graphs"),
        ('<graph><node id="a"><graph><node id="b"/></graph></node></graph>', "2 graphs"),
        ('<graph><node id="a"/><node id="a"/></graph>', "'a' comes twice"),
        ('<graph><node id="a"/><edge source="a" target="z"/></graph>', "'z', which is no node"),
    ],
)
def test_graphml_that_would_lose_something_is_refused(read_graphml, graph, cause):
    with pytest.raises(InputError, match=cause):
        read_graphml(graph)


def test_gml_may_repeat_an_edge(write):
    text = 'graph\n[ node [id 1 label "a"] node [id 2 label "b"]' + " edge [source 1 target 2]" * 2 + "]"
    assert arcs(read_graph(write("g.gml", text))) == [("a", "b"), ("b", "a")]


def test_matrix_market_rows_are_sources(write):
    path = write("g.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 1\n1 3 2.5\n")
    graph = read_graph(path, directed=True)
    assert (arcs(graph), graph.adjacency.data.tolist(), graph.num_nodes) == ([(1, 3)], [2.5], 3)
    with pytest.raises(InputError, match="Give it to --graph"):
        read_tables(path)


@pytest.mark.parametrize("read", [read_graph, read_tables])
def test_sif_lines_hold_any_number_of_targets(write, read):
    graph = read(write("g.sif", "a\tpp\tb\tc d\nlone\nb\tpd\ta\n"), directed=True)
    assert graph.ids.tolist() == ["a", "b", "c d", "lone"]
    assert arcs(graph) == [("a", "b"), ("a", "c d"), ("b", "a")]


@pytest.mark.parametrize(
    ("read", "name"), [(read_graph, "g.xlsx"), (read_tables, "g.ods"), (read_tables, "renamed.csv")]
)
def test_a_spreadsheet_says_how_to_save_it(write, read, name):
    with pytest.raises(InputError, match="is a spreadsheet. Save each sheet as 'CSV UTF-8'"):
        read(write(name, b"PK\x03\x04\x14\x00"))


@pytest.mark.parametrize(
    "arrays",
    [
        {"edges": PATH.T, "features": X, "labels": Y},
        {"edge_index": PATH, "x": X, "y": Y},
        {"edges": PATH.T, "node_features": X, "node_labels": Y},
        CSR | {"attr_matrix": X, "labels": Y},
    ],
    ids=lambda arrays: [*arrays][-1],
)
@pytest.mark.parametrize(
    "split",
    [
        {"split": SPLITS[0]},
        {"train_mask": SPLITS[0] == 0, "val_mask": SPLITS[0] == 1, "test_mask": SPLITS[0] == 2},
        {"idx_train": [1, 0], "idx_val": [2], "idx_test": [3]},
    ],
    ids=lambda arrays: [*arrays][0],
)
def test_npz_layouts(read_npz, arrays, split):
    graph = read_npz(**arrays, **split, colours=[1])
    assert arcs(graph) == [(0, 1), (1, 2), (2, 3)]
    assert (graph.features.tolist(), graph.labels.tolist(), parts(graph)) == (X.tolist(), Y, [0, 0, 1, 2])
    assert graph.notes == ("Left out the arrays colours.",)


@pytest.mark.parametrize("edges", [{"edges": PATH.T}, CSR], ids=["edges", "sparse"])
@pytest.mark.parametrize(
    "split",
    [
        {"split": SPLITS},
        {"train_masks": SPLITS == 0, "val_masks": SPLITS == 1, "test_masks": SPLITS == 2},
        {"train_mask": SPLITS.T == 0, "val_mask": SPLITS.T == 1, "test_mask": SPLITS.T == 2},
        {"train_idx": [[0, 1], [2, 3]], "val_idx": [[2], [1]], "test_idx": [[3], [0]]},
    ],
    ids=lambda arrays: [*arrays][0],
)
def test_runs_cycle_through_the_splits(read_npz, edges, split):
    graph = read_npz(**edges, **split, labels=Y)
    assert [parts(graph.for_run(run)) for run in range(3)] == SPLITS[[0, 1, 0]].tolist()


@pytest.mark.parametrize("name", ["weights", "edge_weight"])
def test_npz_weights(read_npz, name):
    assert read_npz(edge_index=PATH, **{name: [5, 6, 7]}).adjacency.data.tolist() == [5, 6, 7]


def test_from_edges_takes_sources_above_targets():
    graph = Graph.from_edges(PATH[:, :2], X, Y, weights=[2, 3], directed=True)
    assert (arcs(graph), graph.adjacency.data.tolist(), graph.num_nodes) == ([(0, 1), (1, 2)], [2, 3], 4)
    with pytest.raises(InputError, match=r"must be \[2, edges\]"):
        Graph.from_edges(PATH.T, X)
