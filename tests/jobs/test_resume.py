import json
import signal

import numpy as np
import pytest
from support import TABLES, assert_same_weights, killed_at, python, random_graph, run

import gat
from dgi.cli import main as dgi_main
from gat.cli import main as gat_main


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, capsys):
    train = ["train", *TABLES, "--layers", 1, "--batch-size", 10, "--fanout", 2]
    train += ["--epochs", 4, "--quiet", "--out"]
    victim = python(killed_at(7, "gat"), *train, tmp_path / "broken")  # inside the second epoch
    run(gat_main, *train, tmp_path / "whole")
    assert victim.wait() == -signal.SIGKILL
    for flags, cause in (
        ([], "Add --resume"),
        (["--resume", "--lr", 0.5], "began with lr"),
        (["--resume", "--runs", 2], "began with runs"),
    ):
        with pytest.raises(SystemExit):
            run(gat_main, *train, tmp_path / "broken", *flags)
        assert cause in capsys.readouterr().err
    state = json.loads(np.load(tmp_path / "broken" / "checkpoints" / "seed-0.npz")["state"].item())
    assert (len(state["history"]), len(state["losses"])) == (1, 2)

    run(gat_main, *train, tmp_path / "broken", "--resume")
    whole, broken = (tmp_path / name for name in ("whole", "broken"))
    assert (broken / "history.csv").read_text() == (whole / "history.csv").read_text()
    assert_same_weights(gat.load(broken), gat.load(whole))


def test_a_killed_table_resumes_to_the_same_figures(tmp_path, monkeypatch):
    def save(name, seed):
        graph = random_graph(seed=seed)
        edges = np.column_stack(graph.adjacency.nonzero())
        np.savez(tmp_path / name, edges=edges, features=graph.features, labels=graph.labels)

    def table(name):
        cells = json.loads((tmp_path / name / "table.json").read_text())
        return [[record | {"seconds": 0} for record in cell["runs"]] for cell in cells]

    save("citeseer.npz", 0)
    (tmp_path / "reddit.zip").write_text("cut off")
    command = [
        "reproduce",
        "--data-dir",
        tmp_path,
        "--dataset",
        "citeseer",
        "reddit",
        "--rows",
        "DGI",
        "--quiet",
    ]
    command += ["--runs", 3, "--epochs", 15, "--out"]
    victim = python(killed_at(4, "dgi"), *command, tmp_path / "broken")  # inside the second run
    run(dgi_main, *command, tmp_path / "whole")
    assert victim.wait() == -signal.SIGKILL
    (stored,) = (tmp_path / "broken" / "cells").glob("*.json")
    (first,) = json.loads(stored.read_text())

    run(dgi_main, *command, tmp_path / "broken")
    assert table("broken") == table("whole") and json.loads(stored.read_text())[0] == first
    text = (tmp_path / "broken" / "table.md").read_text()
    assert text == (tmp_path / "whole" / "table.md").read_text()
    assert "| Reddit | DGI | not measured | 0 | 0.940 ± 0.001 |" in text and "capped at 15 epochs" in text

    save("citeseer.npz", 1)
    run(dgi_main, *command, tmp_path / "broken", "--runs", 1)
    assert table("broken")[0][0]["loss"] != first["loss"]
