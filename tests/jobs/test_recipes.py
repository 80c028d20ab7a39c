import numpy as np
import pytest

import dgi
import gat


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 2.5}, "--epochs is 2.5. It must be a whole number"),
        ({"epochs": "3"}, "--epochs is '3'. It must be a whole number"),
        ({"lr": None}, "--lr is None. It must be a number"),
        ({"v2": "no"}, "--v2 is 'no'. It must be True or False"),
        ({"hid_units": (8.5,)}, "--hid-units is 8.5"),
        ({"n_heads": (0, 1)}, "--n-heads is 0. It must be 1 or more"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(settings, message):
    with pytest.raises(gat.InputError, match=message):
        gat.Recipe(**settings)


def test_values_take_their_fields_type():
    recipe = gat.Recipe(
        hid_units=4, n_heads=np.array([2, 1]), epochs=1e3, lr=np.float32(0.5), keeps_on="loss"
    )
    assert recipe == gat.Recipe(hid_units=(4,), n_heads=(2, 1), epochs=1000, lr=0.5, keeps_on=("loss",))
    assert (type(recipe.epochs), type(recipe.lr), type(recipe.n_heads[0])) == (int, float, int)


def test_an_unknown_setting_is_named():
    with pytest.raises(TypeError, match="There is no setting 'learning_rate'"):
        gat.Recipe().changed(learning_rate=0.1)


def test_a_recipe_drops_an_inherited_fanout_that_no_longer_fits():
    reddit = dgi.RECIPES["reddit"]
    changes = [{"lr": 1}, {"encoder": "gcn"}, {"batch_size": 0}]
    assert [reddit.changed(**change).fanout for change in changes] == [(10, 10, 25), (), ()]
