import keras
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.special import softmax

import gat
from utils.ops.xla import inlined

rng = np.random.default_rng(0)
X, ADJACENCY = rng.normal(size=(12, 5)), (rng.random((12, 12)) < 0.3) * (1 - np.eye(12))


def attention(u, w):
    z = np.einsum("nd,dhf->nhf", u, w["kernel"])
    own, other = ((z * w[f"{end}_kernel"]).sum(axis=2) + w[f"{end}_bias"] for end in ("self", "neighbor"))
    e = own[:, np.newaxis] + other
    alpha = softmax(
        np.where((ADJACENCY + np.eye(12) > 0)[..., np.newaxis], np.maximum(e, 0.2 * e), -np.inf), axis=1
    )
    return np.einsum("ijh,jhf->ihf", alpha, z) + w["bias"]


def randomised(model):
    model.build([X.shape, ADJACENCY.shape])
    model.set_weights([rng.normal(0, 0.5, weight.shape) for weight in model.weights])
    return [{weight.name: weight.numpy().astype(float) for weight in hop.weights} for hop in model.hops]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_formula_of_the_docstring(form):
    model = gat.ModernGAT(3, layers=3, width=8, heads=2, residual=True)
    first, _, last = weights = randomised(model)
    degrees = ADJACENCY.sum(axis=1, keepdims=True) + 1
    h = X @ first["input_kernel"] + np.log(degrees / 8) * first["degree_kernel"] + first["input_bias"]
    for w in weights:
        u = (h - h.mean(axis=1, keepdims=True)) / np.sqrt(h.var(axis=1, keepdims=True) + 1e-5)
        u = u * (1 + w["gain"]) + w["offset"]
        h = h + np.maximum(attention(u, w).reshape(12, 8) + u @ w["skip_kernel"].reshape(8, 8), 0)
    expected = h @ last["output_kernel"] + last["output_bias"]
    assert_allclose(inlined(model, [X, form(ADJACENCY)]), expected, atol=1e-4)


def test_with_every_part_off_it_is_the_papers_model():
    parts = "input_projection", "norm", "skip_everywhere", "linear_output"
    model = gat.ModernGAT(3, width=8, heads=2, **dict.fromkeys(parts, False))
    first, last = randomised(model)
    expected = attention(np.maximum(attention(X, first), 0).reshape(12, 8), last).mean(axis=1)
    assert_allclose(model([X, ADJACENCY]), expected, atol=1e-5)


def test_it_reloads_with_its_settings(tmp_path):
    model = gat.ModernGAT(3, layers=1, width=4, v2=True, degree=False, hidden_drop=0.5)
    randomised(model)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert_allclose(loaded([X, ADJACENCY]), model([X, ADJACENCY]))
    assert not np.allclose(loaded([X, ADJACENCY], training=True), model([X, ADJACENCY]))
