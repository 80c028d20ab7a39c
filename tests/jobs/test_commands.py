import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import scipy.sparse as sp
import tensorflow as tf
from matplotlib.image import imread
from numpy.testing import assert_allclose
from support import EXAMPLE, ROOT, TABLES, python, random_graph, refused, run

import dgi
import gat
from dgi.cli import main as dgi_main
from gat.cli import main as gat_main
from utils.ops import tuning
from utils.runs import interrupts
from utils.runs.stopping import EarlyStopping

NEW = ["--edges", EXAMPLE / "new_edges.csv", "--nodes", EXAMPLE / "new_nodes.csv"]


@pytest.fixture(scope="module")
def gat_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("gat") / "run"
    run(
        gat_main,
        "train",
        *TABLES,
        "--recipe",
        "simple",
        "--runs",
        2,
        "--epochs",
        35,
        "--plot",
        "--out",
        out,
        "--quiet",
    )
    return out


@pytest.fixture(scope="module")
def dgi_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("dgi") / "run"
    run(dgi_main, "train", *TABLES, "--hid-units", 16, "--epochs", 40, "--plot", "--out", out, "--quiet")
    return out


@pytest.fixture(scope="module")
def example():
    return gat.read_tables(EXAMPLE / "edges.csv", EXAMPLE / "nodes.csv", id="paper", label="topic")


def test_the_run_folder_describes_its_best_model(gat_run, example):
    metrics, history = (
        json.loads((gat_run / "metrics.json").read_text()),
        pd.read_csv(gat_run / "history.csv"),
    )
    assert [entry["seed"] for entry in metrics["runs"]] == [0, 1] and len(history) == 70
    assert metrics["mean"] == np.mean([entry["test"] for entry in metrics["runs"]]) > 0.7
    assert metrics["fingerprint"] == example.fingerprint() and metrics["recipe"]["epochs"] == 35
    assert metrics["device"] == "cpu:0" and not (gat_run / "checkpoints").exists()
    assert list(history) == ["seed", "epoch", "loss", "val_loss", "val_accuracy"]
    assert all(
        imread(gat_run / f"{name}.png").std() > 0 for name in ("curves", "tsne", "attention", "confusion")
    )

    probabilities = gat.predict(gat_run, example)
    loss = -np.log(probabilities[np.arange(60), example.labels])[example.val_mask].mean()
    assert loss == pytest.approx(history[history.seed == metrics["model_seed"]].val_loss.min(), abs=1e-5)


def test_predictions_follow_names_and_not_places(gat_run, tmp_path):
    nodes = pd.read_csv(EXAMPLE / "new_nodes.csv")
    nodes.iloc[::-1, ::-1].to_csv(tmp_path / "turned.csv", index=False)
    run(gat_main, "predict", gat_run, *NEW, "--out", tmp_path / "a.csv", "--attention", tmp_path / "w.csv")
    run(
        gat_main,
        "predict",
        gat_run,
        *NEW[:3],
        tmp_path / "turned.csv",
        "--dense",
        "--out",
        tmp_path / "b.csv",
    )
    a, b = (pd.read_csv(tmp_path / name, index_col="id") for name in ("a.csv", "b.csv"))
    assert list(a) == ["prediction", "biology", "physics", "software"] and list(a.index) == list(nodes.paper)
    assert (a.prediction == a.iloc[:, 1:].idxmax(axis=1)).all()
    assert_allclose(b.loc[a.index].iloc[:, 1:], a.iloc[:, 1:], atol=1e-5)

    weights = pd.read_csv(tmp_path / "w.csv")
    assert list(weights) == ["source", "target", "layer", "head", "weight"]
    assert_allclose(weights.groupby(["target", "layer", "head"]).weight.sum(), np.ones(12 * 9), atol=1e-5)


def test_dgi_embeds_any_graph_as_it_did_its_own(dgi_run, tmp_path, capsys):
    run(dgi_main, "embed", dgi_run, *NEW, "--out", tmp_path / "new.csv")
    run(dgi_main, "embed", dgi_run, *TABLES[:4], "--out", tmp_path / "own.npy")
    assert pd.read_csv(tmp_path / "new.csv", index_col="id").shape == (12, 16)
    assert_allclose(np.load(tmp_path / "own.npy"), np.load(dgi_run / "embeddings.npy"), atol=1e-6)
    assert pd.read_csv(tmp_path / "own_ids.csv").id.equals(pd.read_csv(EXAMPLE / "nodes.csv").paper)
    (record,) = json.loads((dgi_run / "metrics.json").read_text())["runs"]
    assert record["probes"] == 50 and record["test"] > 0.7


def test_exports_serve_any_size_with_tensorflow_alone(gat_run, dgi_run, example, tmp_path):
    graphs = {"large": example, "small": example.subgraph(np.arange(7))}
    for name, graph in graphs.items():
        edges = np.column_stack(sp.triu(graph.adjacency).coords).astype(np.int64)
        expected = {"probabilities": gat.predict(gat_run, graph), "embeddings": dgi.embed(dgi_run, graph)}
        np.savez(tmp_path / name, features=graph.features.astype(float), edges=edges, **expected)
    gat.export(gat_run, tmp_path / "probabilities")
    dgi.export(dgi_run, tmp_path / "embeddings")
    code = """
import numpy as np, tensorflow as tf
for output in ("probabilities", "embeddings"):
    model = tf.saved_model.load(output)
    for graph in map(np.load, ("large.npz", "small.npz")):
        served = model.serve(graph["features"], graph["edges"], tf.ones(len(graph["edges"])))[output]
        np.testing.assert_allclose(served, graph[output], atol=1e-5)
"""
    process = python(code, cwd=tmp_path, env={"PYTHONPATH": ""})
    assert (process.communicate()[1], process.returncode)[1] == 0


@pytest.mark.parametrize("kind", ["gat", "dgi"])
def test_version_1_folders_open(kind, example):
    folder = Path(__file__).with_name("version_1")
    outputs = (gat.predict if kind == "gat" else dgi.embed)(folder / kind, example)
    assert_allclose(outputs, np.load(folder / f"{kind}.npy"), atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--device", "gpu"], "There is no device 'gpu'"),
        (["--device", "cpu:0,cpu:1"], "Give --batch-size"),
        (["--n-heads", 8], "--n-heads has 1 numbers. Give 2"),
        (["--ffd-drop", 1], "--ffd-drop is 1.0"),
        (["--lr", "nan"], "--lr is nan"),
        (["--recipe", "simple", "--fanout", 5, 5], "Give --batch-size"),
        (["--hid-units", 8, "--layers", 2], "No one model takes"),
        (["--metric", "roc_auc"], "Choose from accuracy, macro_f1"),
        (["--folds", 1], "--folds is 1"),
        (["--batch-size", 5, "--fanout", 5], "Give 2, one for each layer"),
        (["--runs", 0], "--runs is 0"),
        (["--resume"], "Name that folder"),
    ],
)
def test_mistakes_in_flags(flags, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in refused(capsys, gat_main, "train", *TABLES, *flags)
    assert not list(tmp_path.glob("runs/*"))


def test_earlier_results_and_inputs_are_never_overwritten(gat_run, dgi_run, capsys):
    assert "holds a finished run" in refused(capsys, gat_main, "train", *TABLES, "--out", gat_run)
    assert "is an input" in refused(capsys, gat_main, "predict", gat_run, *NEW, "--out", NEW[1])
    out = dgi_run / "embeddings.npy"
    assert "belongs to a run" in refused(capsys, dgi_main, "embed", dgi_run, *NEW, "--out", out)


def test_mistakes_in_data(gat_run, dgi_run, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "has no labels" in refused(capsys, gat_main, "train", *NEW)
    assert "holds a dgi model" in refused(capsys, gat_main, "predict", dgi_run, *NEW)
    assert "not a finished run folder" in refused(capsys, gat_main, "predict", "nowhere", *NEW)
    assert "trained on 6 features" in refused(capsys, gat_main, "predict", gat_run, "--dataset", "cora")


@pytest.mark.parametrize(("main", "package"), [(gat_main, gat), (dgi_main, dgi)], ids=["gat", "dgi"])
def test_several_labels(main, package, tmp_path):
    graph = random_graph(graphs=5, labels=2)
    arrays = {"features": graph.features, "labels": graph.labels, "graph_id": graph.graph_ids}
    np.savez(tmp_path / "cora.npz", edges=np.column_stack(graph.adjacency.nonzero()), **arrays)
    run(
        main,
        "train",
        "--graph",
        tmp_path / "cora.npz",
        *(["--layers", 1, "--width", 8] if package is gat else ["--hid-units", 8]),
        "--recipe",
        "modern" if package is gat else "default",
        "--epochs",
        40,
        "--out",
        tmp_path / "r",
    )
    metrics = json.loads((tmp_path / "r" / "metrics.json").read_text())
    assert metrics["metric"] == "micro_f1" and metrics["linear_model"] > 0.85 and metrics["mean"] > 0.4
    assert package.load(tmp_path / "r").recipe.scaling == "auto"  # for DGI, a file's name picks no recipe


def test_outputs_that_would_lose_something_are_refused(gat_run, capsys, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    for flags, cause in [
        (["--out", tmp_path / "a.csv", "--attention", tmp_path / "a.csv"], "another output"),
        (["--out", tmp_path / "a.csv.gz"], "End its name in .csv or .tsv"),
        (["--out", tmp_path / "pipe.csv"], "not a plain file"),
    ]:
        assert cause in refused(capsys, gat_main, "predict", gat_run, *NEW, *flags)


def test_a_model_of_ids_refuses_a_graph_of_new_nodes(gat_run):
    trained = replace(gat.load(gat_run), feature_names=tuple(f"node is {name}" for name in "abcdef"))
    with pytest.raises(gat.InputError, match="none of these"):
        gat.predict(trained, gat.Graph.from_arrays(np.eye(2), ids=["x", "y"]))


def test_what_cannot_fit_is_refused_before_it_allocates(monkeypatch):
    nodes = 400_000
    graph = gat.Graph.from_arrays(sp.eye_array(nodes, k=1), np.ones((nodes, 1)), np.arange(nodes) % 2)
    with pytest.raises(gat.InputError, match="Leave --dense out"):
        gat.train(graph, dense=True)
    memory = psutil.virtual_memory()._replace(total=10**8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    for package in (gat, dgi):
        with pytest.raises(gat.InputError, match="--batch-size 1024 --fanout 10"):
            package.train(graph, "cora")


def test_ctrl_c_keeps_the_best_model_so_far(tmp_path, monkeypatch, example):
    observe = EarlyStopping.observe

    def interrupt_in_epoch_3(self, record):
        if self.seen == 2 and not interrupts.requested.is_set():
            os.kill(os.getpid(), signal.SIGINT)
        return observe(self, record)

    monkeypatch.setattr(EarlyStopping, "observe", interrupt_in_epoch_3)
    with pytest.raises(SystemExit) as stop:
        run(dgi_main, "train", *NEW, "--hid-units", 4, "--runs", 2, "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert stop.value.code == 130 and metrics["interrupted"]
    (record,) = metrics["runs"]
    assert 3 <= record["epochs"] <= tuning.SHORT_EPOCHS_PER_CALL
    assert dgi.embed(tmp_path, example).shape == (60, 4)


@pytest.mark.parametrize("command", [["-m", "gat", "train"], ["-m", "dgi", "train"], ["execute_cora.py"]])
def test_help_does_not_import_tensorflow(command):
    arguments = [sys.executable, "-X", "importtime", *command, "--help"]
    process = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True)
    assert "--hid-units" in process.stdout and "argparse" in process.stderr
    assert "tensorflow" not in process.stderr and "numpy" not in process.stderr


def test_an_original_checkpoint_with_skips_is_read(tmp_path):
    golden = np.load(ROOT / "tests" / "golden" / "gat_directed_residual.npz")
    tensors, convolutions = {}, 0
    heads = [(layer, head) for layer, count in enumerate(golden["n_heads"]) for head in range(count)]
    for number, (layer, head) in enumerate(heads):
        weights = {
            key.split("/")[-1]: golden[key]
            for key in golden
            if key.startswith(f"weights/layer{layer}/head{head}/")
        }
        tensors[f"BiasAdd_{number}/biases"] = weights["bias"]
        for part in ("", "self_", "neighbor_", "skip_"):
            if (kernel := weights.get(f"{part}kernel")) is not None:
                tensors[f"conv1d_{convolutions}/kernel"] = kernel.reshape(1, len(kernel), -1)
                if part:
                    tensors[f"conv1d_{convolutions}/bias"] = weights[f"{part}bias"].reshape(-1)
                convolutions += 1
    names = [name.replace("_0/", "/") for name in tensors]
    prefix = str(tmp_path / "mod.ckpt")
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=[*tensors.values()]
    )
    assert_allclose(
        gat.load(prefix).model([golden["features"], golden["adjacency"]]), golden["logits"], atol=1e-5
    )


@pytest.mark.parametrize("flags", [[], ["--dense"]])
def test_the_published_checkpoint(flags, tmp_path, capsys):
    folder = Path(os.environ.get("GAT_DGI_DATA", "")) / "pre_trained" / "cora"
    if not folder.is_dir():
        pytest.skip("needs pre_trained/cora in GAT_DGI_DATA")
    run(
        gat_main,
        "predict",
        folder / "mod_cora.ckpt",
        "--dataset",
        "cora",
        "--out",
        tmp_path / "p.csv",
        *flags,
    )
    assert "Test accuracy 0.8440, cross-entropy 1.09617" in capsys.readouterr().out
