import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from made_up import arcs

from utils.data.datasets import load_dataset
from utils.data.writers import write_table
from utils.errors import InputError
from utils.readers.tables.read import read_tables

EXAMPLE = Path(__file__).parents[2] / "docs" / "example"
NODES = "id,topic,part,x,y\na,red,train,0.5,1\nb,blue,val,-1.25,2\nc,red,test,3,4000000\nd,,,4,0\n"
EDGES = "source,target\na,b\nb,c\nd,a\n"
COLUMNS = {"label": "topic", "split": "part"}


@pytest.fixture
def read(write):
    def read_text(edges=EDGES, nodes=NODES, **options):
        return read_tables(write("edges.csv", edges), nodes and write("nodes.csv", nodes), **options)

    return read_text


def assert_is_the_sample(graph):
    assert graph.ids.tolist() == ["a", "b", "c", "d"]
    assert arcs(graph) == [("a", "b"), ("b", "c"), ("d", "a")]
    assert graph.features.tolist() == [[0.5, 1], [-1.25, 2], [3, 4e6], [4, 0]]
    assert (graph.labels.tolist(), graph.class_names) == ([1, 0, 1, -1], ("blue", "red"))
    assert (graph.train_mask + 2 * graph.val_mask + 3 * graph.test_mask).tolist() == [1, 2, 3, 0]


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


FORMS = {
    "plain": str,
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "lone cr": lambda text: ("\n\n" + text).replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "padding": each_line(lambda line: " " + line.replace(",", " , ") + " "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "empty rows": lambda text: text + "," * text.split("\n")[0].count(",") + "\n",
    "margins": each_line(lambda line: f",{line},"),
    "header case": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "title": lambda text: "My graph\n\n" + text,
    "comments": lambda text: "# made by me, today\n" + text.replace("\nb", "\n# a, b\nb"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_forms_give_the_same_graph(read, form):
    assert_is_the_sample(read(FORMS[form](EDGES), FORMS[form](NODES), **COLUMNS, directed=True))


@pytest.mark.parametrize(
    "edges",
    [
        "a,b\nb,c\nd,a\n",
        "# From To\na b\nb   c\n#d c\nd\ta\n",
        "a;b\nb;c\nd;a\n",
        "citing,cited\na,b\nb,c\nd,a\n",
        "target,kind,source\nb,x,a\nc,x,b\na,y,d\n",
        ",0,1\n0,a,b\n1,b,c\n2,d,a\n",
        EDGES + "a,b\n",
    ],
)
def test_edge_layouts_lose_no_edge(read, edges):
    assert_is_the_sample(read(edges, **COLUMNS, directed=True))


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zip"])
def test_compressed_tables(tmp_path, suffix):
    files = tmp_path / f"edges.csv.{suffix}", tmp_path / f"nodes.csv.{suffix}"
    for file, text in zip(files, (EDGES, NODES), strict=True):
        pd.read_csv(io.StringIO(text)).to_csv(file, index=False)
    assert_is_the_sample(read_tables(*files, **COLUMNS, directed=True))


def test_undirected_by_default(read):
    assert arcs(read("a,b\n")) == [("a", "b"), ("b", "a")]


@pytest.mark.parametrize("edges", ["a b 0.5\nb a 2\nb c 0\n", "from;to;Weight\na;b;0,5\nb;a;2\nb;c;0\n"])
def test_a_repeated_edge_keeps_its_largest_weight(read, edges):
    graph = read(edges)
    assert graph.adjacency.data.tolist() == [2, 2]
    assert "Dropped 1 edges of weight 0." in graph.notes


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "07"],
        ["7", "+7", "-7"],
        ["NA", "nan", "null"],
        ["9007199254740993", "9007199254740992", "1"],
        ["18446744073709551617", "18446744073709551616", "1"],
        ["1.0", "1", "1e0"],
        ["http://a.org/#x", "http://a.org/#y", "http://a.org/" + "long" * 20],
        ["#ai", "#ml", "Zoë Smith"],
        ["900", "5", "30"],
    ],
)
def test_ids_are_kept_as_written(read, ids):
    a, b, c = ids
    graph = read(f"{b},{a}\n{a},{c}\n", f"id,x\n{a},1\n{b},2\n{c},3\n", directed=True)
    assert graph.ids.astype(str).tolist() == ids
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("unknown", ["007", "+7", "7.5", "-1", "8", "99999999999"])
def test_an_id_far_down_the_file_matches_only_as_written(read, unknown):
    with pytest.raises(InputError, match="1 of the 201 edges") as error:
        read("1,7\n" * 200 + f"1,{unknown}\n", "id,x\n1,1\n7,2\n")
    assert repr(unknown) in str(error.value)


@pytest.mark.parametrize("unknown", ["z", "a" + " " * 20 + "z"])
def test_unknown_nodes_are_refused_or_dropped(read, unknown):
    edges = f"{EDGES}{unknown},c\n"
    with pytest.raises(InputError, match=f"1 of the 4 edges.*'{unknown}'.*--drop-unknown-edges"):
        read(edges)
    graph = read(edges, **COLUMNS, directed=True, drop_unknown=True)
    assert_is_the_sample(graph)
    assert "Dropped 1 of the 4 edges" in graph.summary()


@pytest.mark.parametrize("spread", [3, 10**15])
@pytest.mark.parametrize("prefix", ["", "a longer name "])
def test_dense_sparse_and_text_ids_agree_with_a_plain_matrix(tmp_path, spread, prefix):
    rng = np.random.default_rng(0)
    ids = np.strings.add(prefix, rng.choice(300 * spread, 300, replace=False).astype(str))
    sources, targets = rng.integers(300, size=(2, 4000))
    write_table(tmp_path / "n.csv", {"id": ids, "x": np.arange(300)})
    write_table(tmp_path / "e.csv", {"source": ids[sources], "target": ids[targets]})
    expected = np.zeros((300, 300))
    expected[sources, targets] = expected[targets, sources] = 1
    adjacency = read_tables(tmp_path / "e.csv", tmp_path / "n.csv").adjacency
    assert adjacency.has_canonical_format
    np.testing.assert_array_equal(adjacency.toarray(), expected)


def test_shuffled_cora_is_cora(tmp_path):
    cora = load_dataset("cora")
    order, words = np.random.default_rng(0).permutation(2708), cora.features[:, :40].toarray()
    ids = np.strings.add("p", cora.ids.astype(str))
    split = np.select([cora.train_mask, cora.val_mask, cora.test_mask], ["train", "val", "test"], "")
    nodes = pd.DataFrame(words).assign(id=ids, label=cora.labels, split=split)
    nodes.iloc[order].to_csv(tmp_path / "n.csv", index=False)
    write_table(
        tmp_path / "e.csv", dict(zip(("from", "to"), ids[np.array(cora.adjacency.nonzero())], strict=True))
    )
    graph = read_tables(tmp_path / "e.csv", tmp_path / "n.csv").subgraph(order.argsort())
    assert (graph.adjacency != cora.adjacency).nnz == 0
    np.testing.assert_array_equal(graph.features, words)
    for field in ("labels", "train_mask", "val_mask", "test_mask"):
        np.testing.assert_array_equal(getattr(graph, field), getattr(cora, field))


def test_without_flags_text_and_usual_names_stay_out_of_the_features(read):
    graph = read()
    assert (graph.feature_names, graph.labels) == (("x", "y"), None)
    assert "Left out the column 'topic'" in graph.summary()
    graph = read("a,b\n", "paper,Label,split,x\na,3,0,5\nb,10,2,6\n")
    assert (graph.feature_names, graph.class_names) == (("x",), ("3", "10"))
    assert graph.test_mask.tolist() == [False, True]


def test_ignored_and_unnamed_columns_are_no_features(read):
    assert read("a,b\n", ",id,x,y\n0,a,1,2\n1,b,3,4\n", ignore=["y"]).features.tolist() == [[1], [3]]


def test_truth_values_are_features(read):
    assert read("a,b\n", "id,x\na,TRUE\nb,FALSE\n").features.tolist() == [[1], [0]]


def test_several_label_columns(read):
    graph = read("a,b\n", "id,p,q,x\na,1,1,5\nb,,,6\n", label=["p", "q"])
    assert graph.labels.tolist() == [[1, 1], [-1, -1]]
    assert (graph.class_names, graph.feature_names) == (("p", "q"), ("x",))


def test_class_names_are_kept_as_written(read):
    assert read("a,b\n", "id,label\na,01\nb,1\nc,\n").class_names == ("01", "1")


def test_an_empty_row_changes_no_integer_id(read):
    assert read("10,2\n,\n", "id,x\n10,1\n,\n2,1\n").ids.tolist() == [10, 2]
    assert read("10,2\n,\n", None).ids.tolist() == [2, 10]


def test_doubtful_classes_are_pointed_out(read):
    summary = read("a,b\n", "id,label\na,Red\nb,red.\nc,None\n").summary()
    assert "'Red' and 'red.' look alike" in summary
    assert "'None' counts as a class" in summary


def test_prediction_takes_features_by_name(read):
    graph = read("a,b\n", "y,extra,paper,x\n2,?,a,1\n4,7,b,3\n", id="paper", feature_names=("x", "y"))
    assert (graph.features.tolist(), graph.feature_names) == ([[1, 2], [3, 4]], ("x", "y"))
    assert read("a,b\n", "y,paper\n2,a\n4,b\n", feature_names=("y",)).ids.tolist() == ["a", "b"]


def test_without_features_nodes_are_known_by_id(read):
    graph = read("b,a\nb,c\n", None)
    assert (graph.ids.tolist(), graph.features.toarray().tolist()) == (["a", "b", "c"], np.eye(3).tolist())
    later = read(EDGES, "id\nd\nc\nb\na\n", feature_names=graph.feature_names)
    assert later.features.toarray().tolist() == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_a_header_above_numbers_needs_no_node_table(read):
    assert arcs(read("u,v\n10,2\n", None, directed=True)) == [(10, 2)]


def test_an_edge_table_may_have_no_rows(read):
    assert read("source,target,weight\n").adjacency.nnz == 0


def test_feature_files(read, tmp_path):
    values = np.arange(8.0).reshape(4, 2)
    np.save(tmp_path / "x.npy", values)
    sp.save_npz(tmp_path / "x.npz", sp.csc_array(values))
    dense = read(features=tmp_path / "x.npy", **COLUMNS).features
    assert isinstance(dense, np.memmap)
    np.testing.assert_array_equal(dense, values)
    graph = read("3,0\n", None, features=tmp_path / "x.npz", directed=True)
    np.testing.assert_array_equal(graph.features.toarray(), values)
    assert arcs(graph) == [(3, 0)]
    with pytest.raises(InputError, match="a row for each of the 5 nodes"):
        read(nodes=NODES + "e,,,1,1\n", features=tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes": NODES + "b,red,,1,1\n"}, "'b' comes again in row 5"),
        ({"nodes": NODES + ",red,,1,1\n"}, "Row 5 has no id"),
        ({"nodes": NODES + "Total,,,6.25,4000003\n"}, "is a total"),
        ({"nodes": NODES + "Exported on 3 May,,,,\n"}, "a total or a footer"),
        ({"nodes": NODES + "e,red,,1,1,1\n"}, "Row 5 .* does not fit"),
        ({"nodes": NODES.replace("-1.25", "inf")}, "'x' holds 'inf' in row 2"),
        ({"nodes": NODES.replace("-1.25", "low")}, "'x' holds 'low' in row 2"),
        ({"nodes": "id,x\na,12%\n", "edges": "a,a"}, "holds '12%'"),
        ({"nodes": "id;x\na;1,234\n", "edges": "a,a"}, "holds '1,234'"),
        ({"nodes": "id;x;y\na;0,5;1.234\n", "edges": "a,a"}, "'y' has numbers with points"),
        ({"nodes": "a,0.5,1\nb,2,3\n"}, "no header"),
        ({"nodes": "id,x,x\na,1,2\n"}, "2 columns named 'x'"),
        ({"nodes": "id,x\n"}, "no nodes"),
        ({"nodes": "id,train_mask,test_mask\na,1,1\nb,0,1\n", "edges": "a,b"}, "splits overlap: node a"),
        ({"nodes": NODES.encode("utf-16")}, "not UTF-8"),
        ({"nodes": None, "label": "topic"}, "Add --nodes"),
        ({"nodes": None, "feature_names": ["x"]}, "needs features such as 'x'"),
        ({"nodes": None, "edges": "p,q\na,b\n"}, "a header or an edge"),
        ({"nodes": None, "edges": EDGES + EDGES}, "header .* comes again"),
        ({"label": "colour"}, "no column 'colour' for --label.*topic, part"),
        ({"id": "x"}, "Check the ids"),
        ({"split": "topic"}, "holds 'red' in row 1"),
        ({"feature_names": ["x", "z"]}, "no column 'z'"),
        ({"edges": ""}, "is empty"),
        ({"edges": "a\nb\n"}, "one column"),
        ({"edges": EDGES + "c,\n"}, "Row 4 .* lacks a source or a target"),
        ({"edges": "a,b,-1\n"}, "weight -1"),
        ({"edges": "a,b,1\nb,c,2\nc,d,heavy\n"}, "'3' holds 'heavy' in row 3"),
        ({"edges": "a b {'weight': 2}\n"}, "write_weighted_edgelist"),
        ({"edges": "a,b,1,2\n"}, "4 columns and no header"),
    ],
)
def test_mistakes_name_their_cause(read, change, message):
    with pytest.raises(InputError, match=message):
        read(**change)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_tables(tmp_path / "edges.csv")


def test_the_example_in_the_docs():
    graph = read_tables(EXAMPLE / "edges.csv", EXAMPLE / "nodes.csv", id="paper", label="topic")
    assert (graph.features.shape, graph.class_names) == ((60, 6), ("biology", "physics", "software"))
    new = read_tables(EXAMPLE / "new_edges.csv", EXAMPLE / "new_nodes.csv", feature_names=graph.feature_names)
    assert (new.features.shape, new.ids[0]) == ((12, 6), "p101")


@pytest.mark.parametrize("header", ["graph_id", "Graph ID"])
def test_a_graph_id_column_makes_a_set_of_graphs(write, header):
    nodes = f"id,{header},x\na,10,1\nb,2,2\nc,10,3\n"
    graph = read_tables(write("edges.csv", "a,c\n"), write("nodes.csv", nodes))
    assert (graph.graph_ids.tolist(), graph.feature_names) == ([1, 0, 1], ("x",))
    with pytest.raises(InputError, match="is empty for the node b"):
        read_tables(write("edges.csv", "a,c\n"), write("nodes.csv", nodes.replace("b,2", "b,")))
