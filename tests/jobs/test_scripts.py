"""The scripts and the tables, as users start them."""

import json
import runpy
import sys

import pytest
from support import ROOT, run

import dgi
import gat
from gat import commands
from gat.cli import main as gat_main


@pytest.mark.parametrize(
    ("script", "package", "epochs", "settings", "least"),
    [
        ("execute_cora_sparse.py", gat, 30, {}, 0.75),
        ("execute_cora.py", gat, 30, {"dense": True}, 0.75),
        ("execute_dgi.py", dgi, 30, {}, 0.7),
    ],
)
def test_a_script_trains_the_papers_recipe_on_cora(
    script, package, epochs, settings, least, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "argv", [script, "--epochs", str(epochs), "--out", str(tmp_path)])
    runpy.run_path(ROOT / script, run_name="__main__")
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert package.load(tmp_path).recipe == package.RECIPES["cora"].changed(epochs=epochs, **settings)
    assert metrics["data"] == "cora" and metrics["mean"] > least


def test_gat_reproduce_gives_the_runs_of_train_and_never_reuses_another_recipes(
    tmp_path, monkeypatch, capsys
):
    def reproduced():
        flags = ["--dataset", "cora", "--rows", "gat", "--runs", 2, "--epochs", 30]
        run(gat_main, "reproduce", *flags, "--out", tmp_path)
        return json.loads((tmp_path / "table.json").read_text())[0]["runs"]

    first, trained = reproduced(), gat.train(gat.load_dataset("cora"), runs=2, epochs=30, quiet=True)
    assert [record["test"] for record in first] == trained.scores
    assert (
        f"| Cora | GAT | {100 * trained.mean:.1f} ± {100 * trained.std:.1f} | 2 | 83.0"
        in capsys.readouterr().out
    )
    assert reproduced() == first  # with their times, so they are the stored ones

    slower = [cell._replace(recipe=cell.recipe.changed(lr=1e-4)) for cell in commands.TABLE]
    monkeypatch.setattr(commands, "TABLE", slower)
    assert reproduced()[0]["val_loss"] > first[0]["val_loss"]
