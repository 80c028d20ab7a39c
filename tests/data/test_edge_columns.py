import numpy as np
import pandas as pd
import pytest
from made_up import EDGES, NODES, SIZE, arcs, assert_same_edges, assert_same_graph

from utils.errors import InputError
from utils.readers.tables.read import read_tables

ROWS = np.arange(len(EDGES))


def named(*names):
    return EDGES.set_axis(names, axis=1)


def as_r_writes(table, **options):
    return table.set_axis(range(1, len(table) + 1)).to_csv(quoting=2, **options)


def headless(table, sep=" "):
    return table.to_csv(sep=sep, header=False, index=False)


LAYOUTS = {
    "R's write.csv": as_r_writes(named("V1", "V2")),
    "R's write.table": as_r_writes(named("ego", "alter"), sep=" ", index_label=False),
    "pandas's index": named("a", "b").to_csv(),
    "an edge id": named("p", "q").reset_index(names="link_id"),
    "small counts": named("a", "b").assign(calls=1 + ROWS % 4),
    "times": named("a", "b").assign(at=1_700_000_000 + ROWS * 61),
    "times, no header": headless(EDGES.assign(at=1_700_000_000 + ROWS * 61)),
    "floats": EDGES.astype(float),
    "numpy.savetxt": headless(EDGES.map("{:.18e}".format)),
    "KONECT": "% asym unweighted\n% 180 60 60\n" + headless(EDGES),
    "a relation between the ends": headless(EDGES.assign(kind="binds")[["source", "kind", "target"]], "\t"),
    "Gremlin": named("~from", "~to").assign(**{"~label": "knows"}).reset_index(names="~id"),
    "Neo4j": named(":START_ID(Pet)", ":END_ID(Pet)").assign(**{":TYPE": "KNOWS"}).iloc[:, ::-1],
}


@pytest.mark.parametrize("nodes", [NODES, None], ids=["with nodes", "alone"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_ends_are_found(read_made_up, layout, nodes):
    assert_same_edges(read_made_up(LAYOUTS[layout], nodes))


@pytest.mark.parametrize(
    "nodes",
    [
        as_r_writes(NODES.rename(columns={"id": "name"})),
        as_r_writes(NODES.rename(columns={"id": "name"}), sep=" ", index_label=False),
        NODES.set_index("id").rename_axis(None).to_csv(),
        NODES.reset_index(names="Unnamed: 0").to_csv(),
        NODES.rename(columns={"id": "new_id"}).assign(id=20 + np.arange(SIZE)),
        NODES.rename(columns={"id": "tag"}).iloc[:, [1, 2, 3, 0]],
        NODES.rename(columns={"id": "tag"}).assign(id=7000 + np.arange(SIZE)),
        NODES.set_axis(["~id", "height", "speed", "species:String"], axis=1).assign(**{"~label": "pet"}),
        NODES.rename(columns={"id": "tag:ID(Pet)"}).assign(**{":LABEL": "Pet"}),
    ],
    ids=[
        "write.csv",
        "write.table",
        "unnamed",
        "saved twice",
        "renumbered",
        "last",
        "not under id",
        "Gremlin",
        "Neo4j",
    ],
)
def test_the_ids_are_the_column_that_the_edges_name(read_made_up, nodes):
    assert_same_graph(read_made_up(nodes=nodes))


def test_three_columns_of_ids_need_flags(read_made_up):
    edges = named("seller", "buyer").assign(agent=np.roll(EDGES.source, 1)).iloc[:, ::-1]
    with pytest.raises(InputError, match="agent, buyer, seller .* --source and --target"):
        read_made_up(edges)
    assert_same_graph(read_made_up(edges, source="seller", target="buyer"))
    assert_same_graph(read_made_up(headless(edges), source="3", target="2"))


def test_weight_names_the_weights(read_made_up):
    edges, nodes = "from,to,cost\n1,2,0.5\n", "id,species\n1,a\n2,b\n"
    assert "Left out the edge columns cost" in read_made_up(edges, nodes).summary()
    assert read_made_up(edges, nodes, weight="cost").adjacency.data.tolist() == [0.5]


def test_an_end_written_as_a_float_matches_among_ids_of_text(read_made_up):
    graph = read_made_up("from,to\n2.0,x\n2e+00,007\n", "id,species\n2,a\nx,a\n007,b\n7,b\n")
    assert arcs(graph) == [("2", "007"), ("2", "x")]


def test_ids_that_are_all_written_as_floats_are_whole_numbers(read_made_up):
    assert read_made_up(nodes=NODES.astype({"id": float})).ids.tolist() == NODES.id.tolist()
    older = read_made_up("1.0 2.0\n", None, feature_names=["node is 0.0", "node is 1.0", "node is 2.0"])
    assert older.features.toarray().tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("nodes", [NODES, None], ids=["with nodes", "alone"])
@pytest.mark.parametrize("gap", ["#N/A", "#REF!", "NA"])
def test_a_failed_lookup_is_no_comment_and_no_node(read_made_up, gap, nodes):
    with pytest.raises(InputError, match=repr(gap)):
        read_made_up(f"{EDGES.to_csv(index=False)}{gap},1\n", nodes)


def test_a_word_among_numbered_nodes_is_pointed_out(read_made_up):
    assert "is 'root'. It counts as a node" in read_made_up(headless(EDGES) + "root 1", None).summary()


def test_a_node_may_be_called_total(read_made_up):
    assert read_made_up("a,total\n", "id,species\na,p\ntotal,q\n").ids.tolist() == ["a", "total"]


@pytest.mark.parametrize("names", [False, True])
def test_a_matrix_is_no_edge_list(read_made_up, names):
    matrix = pd.DataFrame(np.eye(6, k=1, dtype=int), [*"abcdef"], [*"abcdef"])
    with pytest.raises(InputError, match="looks like an adjacency matrix"):
        read_made_up(matrix.to_csv(header=names, index=names), None)


@pytest.mark.parametrize(
    "nodes",
    [NODES, NODES.set_index("id"), NODES.set_index("id").rename_axis(None), NODES.convert_dtypes()],
    ids=["plain", "index", "unnamed index", "nullable"],
)
@pytest.mark.parametrize("parquet", [False, True])
def test_data_frames_and_parquet(nodes, parquet, tmp_path):
    tables = [EDGES, nodes.astype({"species": "category"})]
    if parquet:
        pytest.importorskip("pyarrow")
        for place, table in enumerate(tables):
            table.to_parquet(path := tmp_path / f"{place}.parquet")
            tables[place] = path
    assert_same_graph(read_tables(*tables, label="species", directed=True))
