"""A new task is one file and one line."""

import json
import re

import numpy as np
import pandas as pd
from support import ROOT, TABLES, run

from gat.cli import main as gat_main
from utils import tasks


def test_the_task_of_the_docs_trains_and_predicts(tmp_path, monkeypatch, request):
    (source,) = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs" / "architecture.md").read_text(), re.M | re.S)
    (tmp_path / "degree.py").write_text(source)
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    tasks.TASKS.append("degree")
    request.addfinalizer(tasks.TASKS.pop)

    flags = ["--recipe", "gcn-64", "--task", "degree", "--epochs", 60, "--keeps-on", "score"]
    run(gat_main, "train", *TABLES, *flags, "--out", tmp_path / "run")
    run(gat_main, "predict", tmp_path / "run", *TABLES[:4], "--out", tmp_path / "degrees.csv")

    metrics, history = (
        json.loads((tmp_path / "run/metrics.json").read_text()),
        pd.read_csv(tmp_path / "run/history.csv"),
    )
    (record,) = metrics["runs"]
    assert (
        metrics["metric"] == "error" and record["val"] == history.val_error.min() < history.val_error[0] / 2
    )
    edges, predicted = pd.read_csv(TABLES[1]), pd.read_csv(tmp_path / "degrees.csv", index_col="id")
    degrees = pd.concat([edges.iloc[:, 0], edges.iloc[:, 1]]).value_counts()
    assert np.abs(predicted.degree - degrees).mean() < 1.5 * record["val"]
