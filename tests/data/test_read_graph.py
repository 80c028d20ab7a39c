import io
import json
import zipfile
from types import SimpleNamespace

import networkx as nx
import numpy as np
import psutil
import pytest

from utils.data.datasets import load_dataset
from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.graph_files import read_graph

CSR_LAYOUT = {"adj_data": [1.0], "adj_indices": [1], "adj_indptr": [0, 1, 1], "adj_shape": [2, 2]}


def write_graphsage(folder, nodes, links, rows, classes):
    folder.mkdir(parents=True)
    links = [{"source": source, "target": target} for source, target in links]
    for part, content in {
        "G": {"nodes": nodes, "links": links},
        "id_map": rows,
        "class_map": classes,
    }.items():
        (folder / f"g-{part}.json").write_text(json.dumps(content))
    np.save(folder / "g-feats.npy", np.arange(len(rows))[:, np.newaxis])


def test_graphsage_small_components_join_a_graph_of_their_split(tmp_path):
    nodes = [{"id": i, "val": False, "test": i in (0, 7, 8, 9)} for i in range(12)]
    links = [(1, 2), (2, 3), (4, 5), (5, 6), (7, 8), (8, 9), (10, 11)]
    rows, classes = {i: i for i in range(12)}, {i: [i % 2, 1] for i in range(12)}
    write_graphsage(tmp_path / "cells" / "inner", nodes, links, rows, classes)
    graph = load_dataset("cells", tmp_path)
    assert graph.graph_ids.tolist() == [2, 0, 0, 0, 1, 1, 1, 2, 2, 2, 1, 1]
    assert np.flatnonzero(graph.test_mask).tolist() == [0, 7, 8, 9]
    assert graph.labels[:2].tolist() == [[0, 1], [1, 1]]

    with zipfile.ZipFile(tmp_path / "zipped.zip", "w") as archive:
        archive.writestr("__MACOSX/g/._g-G.json", "")
        for file in (tmp_path / "cells" / "inner").iterdir():
            archive.write(file, f"g/{file.name}")
    assert load_dataset("zipped", tmp_path).fingerprint() == graph.fingerprint()


def test_graphsage_links_are_positions_and_rows_follow_the_id_map(tmp_path):
    nodes = [{"id": id, "val": id == "5x", "test": id == "a1"} for id in ("a1", "2k", "5x")]
    rows = {"5x": 0, "a1": 1, "lost": 2, "2k": 3}
    write_graphsage(tmp_path / "g", nodes, [(0, 1)], rows, {"a1": 4, "2k": 9, "5x": 4, "lost": 9})
    graph = read_graph(tmp_path / "g", directed=True)
    assert (graph.ids.tolist(), graph.graph_ids) == (["5x", "a1", "lost", "2k"], None)
    assert np.argwhere(graph.adjacency.toarray()).tolist() == [[3, 1]]
    assert (graph.labels.tolist(), graph.class_names) == ([0, 0, 1, 1], ("4", "9"))
    assert (graph.train_mask + 2 * graph.val_mask + 3 * graph.test_mask).tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize("ids", ["cab", (30, 10, 20)])
def test_graphsage_takes_what_networkx_writes_today(tmp_path, ids):
    network = nx.DiGraph()
    network.add_nodes_from(ids)
    network.add_weighted_edges_from([(ids[0], ids[1], 2), (ids[2], ids[0], 1)])
    write_graphsage(tmp_path / "g", [], [], dict(zip(ids, range(3), strict=True)), dict.fromkeys(ids, 0))
    (tmp_path / "g" / "g-G.json").write_text(json.dumps(nx.node_link_data(network, edges="edges")))
    adjacency = read_graph(tmp_path / "g", directed=True).adjacency
    assert adjacency.toarray().tolist() == [[0, 0, 1], [2, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"links": [(0, 2)]}, "must be ids, or positions"),
        ({"links": [(0, -1)]}, "must be ids, or positions"),
        ({"nodes": [{"id": 1}, {"id": 0}]}, "could name ids or positions"),
        ({"nodes": [{"id": 0}, {"id": 0}]}, "'0' is listed twice"),
        ({"nodes": [{"id": 0}, {"id": 7}]}, "7 is not in the id map"),
        ({"nodes": [{"id": 0}, {"id": 1, "test": "false"}]}, "true or false"),
        ({"rows": {0: 0, 1: None}}, "a row of its own"),
        ({"classes": {0: [1], 1: [1, 0]}}, "same number of labels"),
    ],
)
def test_graphsage_names_what_is_wrong(tmp_path, changes, cause):
    sound = {
        "nodes": [{"id": 0}, {"id": 1}],
        "links": [(0, 1)],
        "rows": {0: 0, 1: 1},
        "classes": {0: 0, 1: 1},
    }
    write_graphsage(tmp_path / "g", **sound | changes)
    with pytest.raises(InputError, match=cause):
        read_graph(tmp_path / "g")


@pytest.mark.parametrize("name", ["g.content", "g.cites", ""])
def test_linqs_drops_and_reports_unknown_nodes(write, tmp_path, name):
    write("g.content", "007\t0\t1\tTheory\n7\t1\t0\tNets\n")
    write("g.cites", "007\t7\nghost\t7\n")
    graph = read_graph(tmp_path / name, directed=True)
    assert (graph.ids.tolist(), graph.features.tolist()) == (["007", "7"], [[0, 1], [1, 0]])
    assert graph.adjacency.toarray().tolist() == [[0, 1], [0, 0]]  # the cited node hears from the citing one
    assert (graph.labels.tolist(), graph.class_names) == ([1, 0], ("Nets", "Theory"))
    assert "Dropped 1 of the 2 edges" in graph.notes[0]
    assert "'ghost'" in graph.notes[0]


def test_linqs_takes_a_total_for_a_node_only_if_a_link_names_it(write):
    content = write("g.content", "a\t0\t1\tTheory\nb\t1\t0\tNets\nTotal\t1\t1\t\n")
    write("g.cites", "a\tb\n")
    with pytest.raises(InputError, match="last row of g.content, 'Total', is a total"):
        read_graph(content)
    write("g.cites", "a\tb\nb\tTotal\n")
    assert read_graph(content).ids.tolist() == ["a", "b", "Total"]


def test_npz_with_pickled_extras_and_features_by_name(tmp_path):
    path = tmp_path / "g.npz"
    np.savez(path, **CSR_LAYOUT, attr_matrix=[[1, 2], [3, 4]], attr_names=["p", "q"], labels=[1, 0], extra={})
    graph = read_graph(path, directed=True, feature_names=["q", "p"])
    assert graph.adjacency.toarray().tolist() == [[0, 0], [1, 0]]
    assert graph.features.tolist() == [[2, 1], [4, 3]]
    with pytest.raises(InputError, match="no feature 'r'"):
        read_graph(path, feature_names=["r"])
    with pytest.raises(InputError, match="leave out --label"):
        read_graph(path, label="p")


def test_npz_with_edges_and_unknown_labels(tmp_path):
    arrays = {"labels": [[1, 0], [1, 1], [0, 0]], "label_known": [1, 1, 0], "split": [0, 0, 2]}
    np.savez(tmp_path / "g.npz", edges=[[0, 1]], features=np.eye(3), graph_id=[5, 5, 9], **arrays)
    graph = read_graph(tmp_path / "g.npz")
    assert (graph.graph_ids.tolist(), graph.labels[2].tolist()) == ([0, 0, 1], [-1, -1])
    assert not graph.test_mask.any()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (CSR_LAYOUT | {"adj_shape": [10**13, 10**13]}, "needs about"),
        (CSR_LAYOUT | {"adj_indices": [7]}, "Cannot read"),
        (CSR_LAYOUT | {"labels": np.array([None, 1])}, "as a pickle"),
        ({"edges": [[0, 5]], "features": np.eye(2)}, "names node 5"),
        ({"x": [1]}, "'edges' is missing"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "g.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_graph(tmp_path / "g.npz")


def test_an_array_that_cannot_fit_is_refused_by_its_header(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**14,)})
    with zipfile.ZipFile(tmp_path / "g.npz", "w") as archive:
        archive.writestr("features.npy", header.getvalue())
    with pytest.raises(InputError, match="needs about 800,000.0 GB"):
        read_graph(tmp_path / "g.npz")


def test_a_zip_that_cannot_fit_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "g.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("g-G.json", " " * 10**6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**5))
    with pytest.raises(InputError, match="needs about"):
        read_graph(tmp_path / "g.zip")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("g.npz", "Cannot read"),
        ("g.zip", "Cannot read"),
        ("g.graphml", "Cannot read"),
        ("g.cites", "no file .*g.content"),
        ("g.csv", "use --edges and --nodes"),
    ],
)
def test_foreign_files(write, name, message):
    with pytest.raises(InputError, match=message):
        read_graph(write(name, "<a/>"))


def test_graphml(tmp_path):
    source = nx.DiGraph(node_default={"x": 9.0})
    source.add_node("007", x=0.5, topic=1, part="train", title="On graphs")
    source.add_node("7", topic=2, part="test")
    source.add_node("new", x=2.0)
    source.add_edges_from([("007", "7", {"weight": 2.5}), ("7", "new")])
    nx.write_graphml(source, tmp_path / "g.graphml")
    graph = read_graph(tmp_path / "g.graphml", label="topic", split="part")
    assert (graph.ids.tolist(), graph.features.tolist()) == (["007", "7", "new"], [[0.5], [9], [2]])
    assert graph.adjacency.toarray().tolist() == [[0, 0, 0], [2.5, 0, 0], [0, 1, 0]]
    assert (graph.labels.tolist(), graph.class_names) == ([0, 1, -1], ("1", "2"))
    assert graph.test_mask.tolist() == [False, True, False]
    assert read_graph(tmp_path / "g.graphml", ignore="topic", directed=False).adjacency.nnz == 4


def test_from_networkx_spreads_vectors_and_follows_direction():
    source = nx.MultiDiGraph([((0, 0), (0, 1)), ((0, 0), (0, 1))])
    nx.set_node_attributes(source, {(0, 0): np.array([1, 2]), (0, 1): [3, 4]}, "x")
    graph = Graph.from_networkx(source)
    assert (graph.features.tolist(), graph.feature_names) == ([[1, 2], [3, 4]], ("x_0", "x_1"))
    assert (graph.ids.tolist(), graph.adjacency.toarray().tolist()) == (
        ["(0, 0)", "(0, 1)"],
        [[0, 0], [1, 0]],
    )


def test_from_networkx_without_features_or_edges():
    karate = Graph.from_networkx(nx.karate_club_graph(), label="club")
    assert (karate.features.shape, karate.adjacency.nnz) == ((34, 34), 156)
    assert karate.class_names == ("Mr. Hi", "Officer")
    assert Graph.from_networkx(nx.empty_graph(3)).ids.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "shape", "classes", "entries"),
    [
        ("samples/texas.content", (187, 1703), 5, 578),
        ("samples/cora_ml.npz", (2995, 2879), 7, 16_316),
        ("toy-ppi.zip", (14_755, 50), 121, 450_540),
    ],
)
def test_published_files(published, name, shape, classes, entries):
    graph = read_graph(published(name))
    assert (graph.features.shape, len(graph.class_names), graph.adjacency.nnz) == (shape, classes, entries)
