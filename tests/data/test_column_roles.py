import networkx as nx
import numpy as np
import pandas as pd
import pytest
from made_up import CLASSES, EDGES, NODES, PARTS, SIZE, assert_same_graph, network

from utils.data.graph import Graph
from utils.errors import InputError
from utils.readers.graph_files import read_graph
from utils.readers.tables.read import read_tables

ROWS = np.arange(SIZE)
WORDS = np.array(["train", "val", "test"])[PARTS]
LEAKS = {
    "pandas's index": ({"Unnamed: 0": ROWS}, "no name"),
    "a counter": ({"line": ROWS + 1}, "counts the rows"),
    "a counter of a filtered table": ({"X": ROWS * 3 + ROWS % 2}, "counts the rows"),
    "a counter of a sorted table": ({"X.1": np.roll(ROWS, 20)}, "counts the rows"),
    "a second id": ({"OrderID": 5000 + ROWS**2}, "second id"),
    "a part number": ({"Part No.": 900 - ROWS * 3}, "second id"),
    "the id again": ({"copy": NODES.id}, "second id"),
    "class numbers": ({"y": 2 - CLASSES}, "label in another coding"),
    "class codes": ({"group": np.array(["K", "H", "E"])[CLASSES]}, "label in another coding"),
    "one-hot classes": ({f"is_{c}": c == CLASSES for c in range(3)}, "label in another coding"),
    "classes, hidden for the test": ({"seen": np.where(PARTS == 2, -1, CLASSES)}, "label in another coding"),
    "a coarser class": ({"mammal": CLASSES < 2}, "label in another coding"),
    "a second split": ({"split": WORDS, "fold": WORDS[::-1]}, "marks a split"),
    "flags of several splits": ({"train_mask_0": PARTS == 0, "train_mask_1": PARTS == 1}, "marks a split"),
    "dates in words": ({"met": [f"{1 + c}-Mar-21" for c in CLASSES]}, "dates"),
    "names": ({"nickname": [f"Rex {row}" for row in ROWS]}, "free text or names"),
    "dates": ({"born": [f"20{10 + c}-01-0{1 + row % 3}" for row, c in enumerate(CLASSES)]}, "dates"),
    "a drawing": (
        {
            "r": CLASSES * 80 + ROWS % 2,
            "g": ROWS % 5,
            "b": 3,
            "x": CLASSES + ROWS / 99,
            "y": -ROWS,
            "size": 9,
        },
        "part of a drawing",
    ),
}


@pytest.fixture(params=["csv", "frames", "networkx", "graphml"])
def read_from_any(request, read_made_up, tmp_path):
    def read(nodes, **options):
        options = {"label": "species", "directed": True} | options
        if request.param == "csv":
            return read_made_up(nodes=nodes, **options)
        if request.param == "frames":
            return read_tables(EDGES, nodes, **options)
        if request.param == "networkx":
            return Graph.from_networkx(network(nodes), **options)
        nx.write_graphml(network(nodes), tmp_path / "g.graphml")
        return read_graph(tmp_path / "g.graphml", **options)

    return read


@pytest.mark.parametrize("kind", LEAKS)
def test_a_column_that_measures_nothing_is_left_out_with_its_reason(read_from_any, kind):
    columns, reason = LEAKS[kind]
    graph = read_from_any(NODES.assign(**columns))
    assert_same_graph(graph)
    assert any(repr([*columns][-1]) in note and reason in note for note in graph.notes)


def test_with_noise_for_features_no_leftover_column_lifts_accuracy_above_chance(read_made_up):
    """A tree finds any one column that gives the class away, as `use` shows."""
    tree = pytest.importorskip("sklearn.tree").DecisionTreeClassifier(random_state=0)

    def accuracy(graph):
        tree.fit(graph.features[graph.train_mask], graph.labels[graph.train_mask])
        return tree.score(graph.features[~graph.train_mask], graph.labels[~graph.train_mask])

    nodes = NODES.assign(**{name: cells for columns, _ in LEAKS.values() for name, cells in columns.items()})
    assert accuracy(read_made_up(nodes=nodes)) < 0.5
    assert accuracy(read_made_up(nodes=nodes, use=["OrderID"])) > 0.8


@pytest.mark.parametrize(
    "columns",
    [
        {"income": 30_000 + ROWS**2},
        {"mass": CLASSES + ROWS % 4 / 10},
        {"x": NODES.height * 2, "y": NODES.speed * 2},
        {"paid": 10 + ROWS**2},
        {"store_id": ROWS % 7},
        {"test1": ROWS % 2, "test2": ROWS // 2 % 2},
        {"lines_of_code": 10 + ROWS**2},
        {"share": [f"0,{row}5" for row in ROWS]},
    ],
    ids=lambda columns: [*columns][0],
)
def test_measurements_stay(read_made_up, columns):
    assert read_made_up(nodes=NODES[["id", "species"]].assign(**columns)).feature_names == (*columns,)


def test_use_overrides_every_guess(read_from_any):
    graph = read_from_any(NODES.assign(code=CLASSES, row=ROWS), use=["row", "Code"])
    assert graph.features.tolist() == np.column_stack([ROWS, CLASSES]).tolist()
    assert "'height', 'speed': --use does not name it" in graph.summary()
    with pytest.raises(InputError, match="Give it one role"):
        read_from_any(NODES, use=["species"])


def test_ignore(read_from_any):
    assert read_from_any(NODES, ignore="HEIGHT").feature_names == ("speed",)


@pytest.mark.parametrize(
    "names", [("is_train", "is_val", "is_test"), ("train_mask", "valid_mask", "test_mask")]
)
def test_split_flags_are_the_split(read_from_any, names):
    graph = read_from_any(NODES.assign(**{name: part == PARTS for part, name in enumerate(names)}))
    assert_same_graph(graph)
    assert (graph.val_mask + 2 * graph.test_mask).tolist() == PARTS.tolist()


def test_a_lone_training_flag_keeps_the_other_nodes_out_of_training(read_made_up):
    graph = read_made_up(nodes=NODES.assign(is_train=PARTS == 0))
    assert graph.train_mask.tolist() == (PARTS == 0).tolist()
    assert (graph.val_mask.sum(), graph.test_mask.sum()) == (6, 24)


def test_one_hot_columns_are_one_class_a_node(read_made_up):
    names = ["species_cat", "species_dog", "species_owl"]
    graph = read_made_up(nodes=pd.get_dummies(NODES), label=names)
    assert_same_graph(graph)
    assert graph.class_names == tuple(names)


@pytest.mark.parametrize(
    ("cells", "missing", "classes", "unknown"),
    [
        *(
            (["a", "b", word], None, ("a", "b"), 20)
            for word in ["NA", "N/A", "#N/A", "NaN", "NULL", "?", "unknown"]
        ),
        (["0", "1", "-1"], None, ("0", "1"), 20),
        (["0.0", "1.0", "-1.0"], None, ("0", "1"), 20),
        (["-1", "1"], None, ("-1", "1"), 0),
        (["1", "1.0", "2"], None, ("1", "2"), 0),
        (["EU", "NA", "SA"], None, ("EU", "NA", "SA"), 0),
        (["Mild", "None", "Severe"], None, ("Mild", "None", "Severe"), 0),
        (["a", "?", "tbd"], ["tbd"], ("?", "a"), 20),
        (["-1", "0", "1"], [], ("-1", "0", "1"), 0),
    ],
)
def test_which_labels_mean_unknown(read_made_up, cells, missing, classes, unknown):
    graph = read_made_up(nodes=NODES.assign(species=np.resize(cells, SIZE)), missing=missing)
    assert (graph.class_names, np.count_nonzero(graph.labels < 0)) == (classes, unknown)


def test_a_rare_spelling_of_a_class_is_that_class(read_made_up):
    graph = read_made_up(nodes=NODES.assign(species=["CAT", *NODES.species[1:]]))
    assert_same_graph(graph)
    assert "Took the label 'CAT' for 'cat'." in graph.notes


def test_captions_are_no_classes(read_from_any):
    nodes = NODES.assign(Label=[f"Animal {row}" for row in ROWS])
    assert read_from_any(nodes, label=()).labels is None
    with pytest.raises(InputError, match="'Label' is no label: it has 60 values on 60 nodes"):
        read_from_any(nodes, label="Label")


def test_categories_are_one_hot_and_rare_ones_share_a_column(read_from_any):
    graph = read_from_any(NODES.assign(coat=["odd", " So\xa0Long", *["up", "so long"] * (SIZE // 2 - 1)]))
    assert graph.feature_names[2:] == ("coat=so long", "coat=up", "coat=(Other)")
    assert graph.features[:3, 2:].tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]


def test_intervals_and_a_data_frames_categories_are_no_numbers(read_made_up):
    binned = read_made_up(nodes=NODES.assign(age=pd.cut(ROWS % 4, [-1, 1, 3])))
    assert binned.feature_names[2:] == ("age=(-1, 1]", "age=(1, 3]")
    coded = read_tables(EDGES, NODES.assign(ward=pd.Categorical(ROWS % 2)), label="species")
    assert coded.feature_names[2:] == ("ward=0", "ward=1")


@pytest.mark.parametrize("gap", ["", "NA", "#N/A", "?"])
def test_gaps_are_filled_from_the_training_nodes(read_made_up, gap):
    nodes = f"id,species,split,age\n1,a,train,2\n2,b,train,4\n3,a,train,{gap}\n4,b,test,90\n"
    graph = read_made_up("1,2\n3,4\n", nodes)
    assert graph.feature_names == ("age", "age is missing")
    assert graph.features.tolist() == [[2, 0], [4, 0], [3, 1], [90, 0]]


def test_all_bad_columns_are_reported_at_once(read_made_up):
    nodes = NODES.assign(height=ROWS / 7).astype(object)
    nodes.loc[4, "height"], nodes.loc[50, "speed"] = "tall", "inf"
    with pytest.raises(InputError, match="'height' holds 'tall' in row 5 .*'speed' holds 'inf' in row 51"):
        read_made_up(nodes=nodes)


def test_a_cell_of_several_lines_is_one_cell(read_made_up):
    assert_same_graph(read_made_up(nodes=NODES.assign(bio=[f'"{row}",\n\n# end' for row in ROWS])))
