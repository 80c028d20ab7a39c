import pytest

from gat.recipes import RECIPES
from utils.runs.stopping import EarlyStopping

#          epoch 1     2           3           4           5           6           7
HISTORY = [(0.5, 1.0), (0.6, 0.9), (0.7, 0.95), (0.65, 0.8), (0.6, 0.85), (0.6, 0.9), (0.9, 0.1)]


def replay(stopping, records):
    kept = None
    for epoch, record in enumerate(records, 1):
        kept = epoch if stopping.observe(record) else kept
        if stopping.epochs_left <= 0:
            break
    return kept, epoch


@pytest.mark.parametrize(("name", "kept", "last"), [("cora", 2, 6), ("citeseer", 3, 5), ("pubmed", 4, 6)])
def test_each_recipe_keeps_its_epoch(name, kept, last):
    stopping = EarlyStopping(
        100, 2, {"score": True, "loss": False}, RECIPES[name].resets_on, RECIPES[name].keeps_on
    )
    assert replay(stopping, [{"score": score, "loss": loss} for score, loss in HISTORY]) == (kept, last)


@pytest.mark.parametrize(("ties_improve", "expected"), [(True, (5, 5)), (False, (1, 3))])
def test_ties(ties_improve, expected):
    stopping = EarlyStopping(5, 2, {"loss": False}, ("loss",), ("loss",), ties_improve)
    assert replay(stopping, [{"loss": 1.0}] * 9) == expected


@pytest.mark.parametrize(
    ("name", "higher_is_better", "kept"), [("error", False, 2), ("gain_on_loss", True, 3)]
)
def test_a_metric_says_which_way_is_better_whatever_its_name(name, higher_is_better, kept):
    stopping = EarlyStopping(3, 9, {name: higher_is_better}, (name,), (name,))
    assert replay(stopping, [{name: value} for value in (2.0, 1.0, 3.0)]) == (kept, 3)
