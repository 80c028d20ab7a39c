import json
import math
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import TABLES, killed_at, python, random_graph, run

import gat
from dgi.cli import main as dgi_main
from gat.cli import main as gat_main
from gat.training import Trainer
from utils.runs.loop import fit
from utils.runs.rounds import EPOCHS_AT_ONCE, judged_after
from utils.runs.stopping import EarlyStopping


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, capsys):
    train = ["train", *TABLES, "--batch-size", 10, "--fanout", 2, 2, "--epochs", 4, "--quiet", "--out"]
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
    for ours, expected in zip(
        *(gat.load(folder).model.get_weights() for folder in (broken, whole)), strict=True
    ):
        assert_array_equal(ours, expected)


def test_updates_that_run_ahead_of_validation_change_neither_history_nor_checkpoint(tmp_path):
    trainer = Trainer(random_graph(), gat.RECIPES["default"].changed(hid_units=(), n_heads=(2,)))
    learner, checkpoint = trainer.learner, tmp_path / "checkpoint.npz"

    def history(rounds, epochs, checkpoint=None):
        progress = fit(learner, rounds, EarlyStopping(epochs, math.inf, (), ()), 0, checkpoint)
        return [list(record.values()) for record in progress.history]

    one_by_one = judged_after(learner, lambda: dict(zip("ab", trainer.validate().numpy(), strict=True)))
    history(trainer.rounds, EPOCHS_AT_ONCE, checkpoint)
    assert learner.optimizer.iterations == 2 * EPOCHS_AT_ONCE
    assert_allclose(history(trainer.rounds, 25, checkpoint), history(one_by_one, 25), rtol=1e-5)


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
    victim = python(killed_at(5, "dgi"), *command, tmp_path / "broken")  # inside the second run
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
