import math

import pytest
from support import random_graph

import gat
from gat.recipes import RECIPES
from utils.errors import InputError
from utils.runs.stopping import EarlyStopping

#          epoch 1     2           3           4           5           6           7
HISTORY = [(0.5, 1.0), (0.6, 0.9), (0.7, 0.95), (0.65, 0.8), (0.6, 0.85), (0.6, 0.9), (0.9, 0.1)]


def replay(stopping, records):
    kept = None
    for epoch, record in enumerate(records, 1):
        kept = epoch if stopping.observe(record) else kept
        if stopping.done:
            break
    return kept, epoch


@pytest.mark.parametrize(("name", "kept", "last"), [("cora", 2, 6), ("citeseer", 3, 5), ("pubmed", 4, 6)])
def test_each_recipe_keeps_its_epoch(name, kept, last):
    stopping = EarlyStopping(100, 2, RECIPES[name].resets_on, RECIPES[name].keeps_on)
    assert replay(stopping, [{"score": score, "loss": loss} for score, loss in HISTORY]) == (kept, last)


@pytest.mark.parametrize(("ties_improve", "expected"), [(True, (5, 5)), (False, (1, 3))])
def test_ties(ties_improve, expected):
    assert replay(EarlyStopping(5, 2, ("loss",), ("loss",), ties_improve), [{"loss": 1.0}] * 9) == expected


def test_some_epoch_is_always_kept():
    assert replay(EarlyStopping(9, 2, ("loss",), ("loss",)), [{"loss": math.nan}] * 9) == (1, 2)


@pytest.mark.filterwarnings("ignore:overflow")
def test_a_validation_loss_that_is_no_number_stops_the_run():
    graph = random_graph(graphs=5)
    graph.features[graph.val_mask.argmax()] = 1e300
    with pytest.raises(InputError, match="validation loss became nan"):
        gat.train(graph, hid_units=(), n_heads=(1,), epochs=2, quiet=True)
