import json

import numpy as np
import pytest
import scipy.sparse as sp

from utils.data import features
from utils.data.features import to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.errors import InputError

pytestmark = pytest.mark.parametrize("form", [np.array, sp.csr_array])


def scaled(kind, values, train_mask=(1, 1, 0, 0)):
    graph = Graph.from_arrays(np.eye(4), values, [0, 1, 0, 1], train_mask=train_mask)
    scaling = Scaling.from_json(json.loads(json.dumps(Scaling.fit(kind, graph).to_json())))
    result = scaling.apply(graph.features)
    assert result.dtype == np.float32
    return scaling, result


def test_dense_features_are_standardised_on_the_training_nodes(form, monkeypatch):
    monkeypatch.setattr(features, "BLOCK_VALUES", 3)
    scaling, result = scaled(
        "auto", form([[1e9 + 1, -4, 0.1], [1e9 + 3, 4, 0.1], [1e9, 8, 0.1], [1e9, 2, 1.1]])
    )
    assert scaling.kind == "standard"
    np.testing.assert_allclose(result, [[-1, -1, 0], [1, 1, 0], [-2, 2, 0], [-2, 0.5, 1]])


def test_sparse_features_keep_their_zeros(form):
    values = form([[-8, 0, 0, 2001], [0, 0, 0, 2003], [2, 0, 0, 2002], [0, 5, 0, 2005]])
    scaling, result = scaled("auto", values)
    assert (scaling.kind, sp.issparse(result)) == ("magnitude", sp.issparse(values))
    assert to_dense(result).tolist() == [[-1, 0, 0, -1], [0, 0, 0, 1], [0.25, 0, 0, 0], [0, 1, 0, 3]]


def test_rows_and_none(form):
    values = [[1, 3], [-1, 1], [0, 0], [-2, 0]]
    assert to_dense(scaled("rows", form(values))[1]).tolist() == [[0.25, 0.75], [-0.5, 0.5], [0, 0], [-1, 0]]
    assert to_dense(scaled("none", form(values))[1]).tolist() == values


def test_mistakes(form):
    with pytest.raises(InputError, match="no scaling 'log'"):
        scaled("log", form(np.eye(4)))
    with pytest.raises(InputError, match="trained on 4 features, and this graph has 3"):
        scaled("standard", form(np.eye(4)))[0].apply(form(np.eye(3)))
