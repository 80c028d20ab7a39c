"""A run reads each later graph as it read its own."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from made_up import EDGES, NODES, PARTS, SIZE
from numpy.testing import assert_allclose

import dgi
import gat
from dgi.cli import main as dgi_main
from gat.cli import main as gat_main
from utils.errors import InputError
from utils.runs import folder

VERSION_1 = Path(__file__).with_name("version_1")
PETS = NODES.assign(
    speed=NODES.speed.mask(PARTS == 1), coat=["odd", *np.resize(["long", "short", "wiry", "long"], SIZE - 1)]
)
LINKS = EDGES.assign(cost=1 + np.arange(len(EDGES)) % 7)


def command(main, *args):
    main([*map(str, args), "--quiet"])


def tables(home):
    return "--edges", home / "edges.csv", "--nodes", home / "nodes.csv"


def graph(edges=LINKS, nodes=PETS, **options):
    return gat.read_tables(edges, nodes, **{"weight": "cost", "label": "species"} | options)


def trained_in(home, edges=LINKS):
    edges.to_csv(home / "edges.csv", index=False)
    PETS.to_csv(home / "nodes.csv", index=False)
    flags = "--ignore", "species", "--weight", "cost", "--hid-units", 3, "--epochs", 2
    command(dgi_main, "train", *tables(home), *flags, "--out", home / "run")
    return home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return trained_in(tmp_path_factory.mktemp("pets"))


@pytest.fixture(scope="module")
def run(home):
    return dgi.load(home / "run")


@pytest.mark.parametrize("name", ["gat-rows", "gat-gcn", "dgi-auto", "dgi-none"])
def test_version_1_gives_its_old_outputs(name, tmp_path):
    """Version 0.1.0 wrote these. It took edge weights as given, and a row counter for a feature."""
    main, verb = (gat_main, "predict") if name.startswith("gat") else (dgi_main, "embed")
    command(main, verb, VERSION_1 / name, *tables(VERSION_1), "--out", tmp_path / "outputs.csv")
    now, then = (pd.read_csv(place / "outputs.csv") for place in (tmp_path, VERSION_1 / name))
    pd.testing.assert_frame_equal(now, then, rtol=1e-5, atol=1e-5)


def test_a_newer_version_is_refused(tmp_path):
    stored = json.loads((VERSION_1 / "dgi-auto" / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"format_version": 99}))
    with pytest.raises(InputError, match="newer gat-dgi"):
        dgi.load(tmp_path)


def test_the_unit_of_weights_does_not_matter(home, tmp_path):
    other = trained_in(tmp_path, LINKS.assign(cost=LINKS.cost / 1000))
    assert_allclose(*(np.load(each / "run" / "embeddings.npy") for each in (home, other)), atol=1e-5)


def test_the_command_remembers_the_columns(home, tmp_path):
    command(dgi_main, "embed", home / "run", *tables(home), "--out", tmp_path / "again.npy")
    assert_allclose(np.load(tmp_path / "again.npy"), np.load(home / "run" / "embeddings.npy"), atol=1e-6)


def test_predict_scores_the_split_of_the_run_that_was_kept(tmp_path, capsys):
    """Only the second split trains on both classes, so its run validates best."""
    classes = np.arange(SIZE) % 2
    splits = [np.where(classes, np.maximum(PARTS, 1), 0), np.roll(np.arange(SIZE) // 20, 20)]
    np.savez(path := tmp_path / "g.npz", edges=[[0, 2]], x=np.eye(2)[classes], y=classes, split=splits)
    flags = "--model", "gcn", "--hid-units", 8, "--lr", 0.1, "--epochs", 20, "--runs", 2
    command(gat_main, "train", "--graph", path, *flags, "--out", tmp_path / "run")
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["model_seed"] == 1
    gat_main(["predict", str(tmp_path / "run"), "--graph", str(path), "--out", str(tmp_path / "p.csv")])
    assert "split: 20 training, 20 validation, 20 test nodes\n" in capsys.readouterr().err


def test_a_new_table_gets_the_stored_encoding(run):
    nodes = pd.DataFrame({"coat": ["WIRY", "bald"], "speed": [None, 5], "height": [1, None], "id": [1, 2]})
    features = run.loader(gat.read_tables(EDGES[:0], nodes)).graph.features
    height, speed = PETS[["height", "speed"]].mean()
    assert run.feature_names[2:] == (
        "speed is missing",
        "coat=long",
        "coat=short",
        "coat=wiry",
        "coat=(Other)",
    )
    assert_allclose(features, [[1, speed, 1, 0, 0, 1, 0], [height, 5, 0, 0, 0, 0, 1]])


def test_an_export_applies_the_encoding_and_the_unit(run, tmp_path):
    dgi.export(run, tmp_path / "served")
    edges = pd.Index(PETS.id).get_indexer(EDGES.to_numpy().ravel()).reshape(-1, 2)
    served = tf.saved_model.load(tmp_path / "served")
    outputs = served.serve(
        PETS[["height", "speed"]].to_numpy(),
        edges,
        LINKS.cost.to_numpy(np.float32),
        [[coat.upper()] for coat in PETS.coat],
    )
    assert_allclose(outputs["embeddings"], dgi.embed(run, graph()), atol=1e-5)


def test_python_holds_a_graph_to_the_runs_direction(run):
    assert_allclose(dgi.embed(run, graph(directed=True)), dgi.embed(run, graph()), atol=1e-6)
    with pytest.raises(InputError, match="trained on directed edges"):
        gat.predict(VERSION_1 / "gat-rows", gat.read_tables(*tables(VERSION_1)[1::2]))


@pytest.mark.parametrize(("apply", "name"), [(gat.predict, "gat-gcn"), (dgi.embed, "dgi-auto")])
def test_an_output_that_is_no_number_is_an_error(apply, name):
    nodes = pd.read_csv(VERSION_1 / "nodes.csv").assign(heat=1e39)
    with pytest.raises(InputError, match="such as n0, are not finite"):
        apply(VERSION_1 / name, gat.read_tables(VERSION_1 / "edges.csv", nodes))


@pytest.mark.parametrize(
    ("main", "verb", "out"),
    [
        (gat_main, "predict", "run/../nodes.csv"),
        (gat_main, "predict", "run/history.csv"),
        (dgi_main, "embed", "edges.csv"),
        (dgi_main, "embed", "run/embeddings.npy"),
    ],
)
def test_an_output_replaces_no_input_and_no_part_of_a_run(home, tmp_path, capsys, main, verb, out):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    with pytest.raises(SystemExit, match="2"):
        command(main, verb, tmp_path / "run", *tables(tmp_path), "--out", tmp_path / out)
    assert "Write to another file" in capsys.readouterr().err
    assert (tmp_path / out).read_bytes() == (home / out).read_bytes()


def test_two_commands_cannot_share_a_run_folder(tmp_path):
    first, second = (folder.claimed(tmp_path, {"recipe": {}}, resume=True) for _ in range(2))
    with first, pytest.raises(InputError, match="Another command is using"), second:
        pass


def test_a_graph_and_a_run_print_briefly(run):
    assert repr(run).endswith("weights, 7 features, undirected edges>")
    assert repr(replace(graph(), notes=("long",) * 99)).splitlines()[::3] == [
        "<Graph graph: 60 nodes, 180 weighted undirected edges",
        "  split: 36 training, 12 validation, 12 test nodes>",
    ]
