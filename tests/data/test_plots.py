import numpy as np
import pytest

from utils.data.graph import Graph

plots = pytest.importorskip("utils.runs.plots")


@pytest.fixture
def panels(monkeypatch):
    drawn = []
    monkeypatch.setattr(plots, "_save", lambda figure, path: drawn.extend(figure.axes))
    return lambda: [(axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) for axes in drawn]


def test_curves_have_titles_and_labels(panels):
    plots.curves([{"loss": 1.0, "val_loss": 2.0, "val_accuracy": 0.5}], "curves.png")
    assert panels() == [("Loss by epoch", "epoch", "loss"), ("Accuracy by epoch", "epoch", "accuracy")]


def test_attention_has_a_scale(panels):
    graph = Graph.from_edges([[0], [1]], labels=["a", "b"], name="pets")
    plots.nodes(graph, np.arange(2), np.eye(2), "attention.png", graph.adjacency)
    picture, scale = panels()
    assert picture == ("pets: attention in the first layer", "t-SNE 1", "t-SNE 2")
    assert scale[1].startswith("attention")
