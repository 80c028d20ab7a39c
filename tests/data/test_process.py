from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp

from utils import process
from utils.errors import InputError

DIRECTED = np.array([[0, 3, 0, 0], [0, 1, 0.9, 0], [1, 0, 0, 0], [0, 0, 0, 0]])
LINKS = (DIRECTED + np.eye(4)) != 0


def dense(sparse_tuple):
    indices, values, shape = sparse_tuple
    assert indices.dtype == np.int64
    assert indices.tolist() == sorted(indices.tolist())
    return sp.coo_array((values, tuple(indices.T)), shape=shape).toarray()


def test_load_data(tmp_path):
    adj, features, *ys, train_mask, val_mask, test_mask = process.load_data("cora", tmp_path)
    assert (adj.nnz, adj[np.newaxis].shape, features.shape) == (10_556, (1, 2708, 2708), (2708, 1433))
    assert ys[0].sum(axis=0).tolist() == [20] * 7
    for y, mask in zip(ys, (train_mask, val_mask, test_mask), strict=True):
        np.testing.assert_array_equal(y.sum(axis=1), mask)


def test_load_random_data():
    adj, features, y_train, *_, train_mask, val_mask, _ = process.load_random_data(100)
    assert (adj.shape, features.shape, y_train.shape) == ((100, 100), (100, 1000), (100, 7))
    assert (train_mask.sum(), (train_mask & val_mask).sum()) == (50, 0)


def test_sparse_to_tuple_sorts_and_adds_a_batch():
    matrix = sp.coo_array(([1, 2, 3], ([1, 0, 1], [0, 1, 0])))
    [(indices, values, shape)] = process.sparse_to_tuple([matrix], insert_batch=True)
    assert (indices.tolist(), values.tolist(), shape) == ([[0, 0, 1], [0, 1, 0]], [2, 4], (1, 2, 2))


def test_preprocess_features_takes_integers_and_keeps_signs():
    features, as_tuple = process.preprocess_features(sp.lil_matrix([[1, 3], [-1, -3], [2, -2], [0, 0]]))
    assert (
        features.tolist() == dense(as_tuple).tolist() == [[0.25, 0.75], [-0.25, -0.75], [0.5, -0.5], [0, 0]]
    )


def test_standardize_data():
    features = np.array([[1, 5], [3, 5], [6, 7]])
    assert process.standardize_data(features, [1, 1, 0]).tolist() == [[-1], [1], [4]]
    with pytest.raises(InputError, match="selects no node"):
        process.standardize_data(features, [0, 0, 0])


def test_normalize_adj_does_not_transpose():
    scale = np.array([3**-0.5, 1.9**-0.5, 1, 0])
    expected = scale[:, np.newaxis] * DIRECTED * scale
    np.testing.assert_allclose(process.normalize_adj(DIRECTED).toarray(), expected, rtol=1e-6)


def test_preprocess_adj_counts_a_given_self_loop_twice():
    expected = [[2 / 3, 6**-0.5], [6**-0.5, 1 / 2]]
    np.testing.assert_allclose(dense(process.preprocess_adj(np.array([[1, 1], [1, 0]]))), expected, rtol=1e-6)


def test_preprocess_adj_matches_the_original():
    golden = np.load(Path(__file__).parents[1] / "golden" / "dgi.npz")
    actual = dense(process.preprocess_adj(golden["adjacency"]))
    np.testing.assert_allclose(actual, golden["normalized_adjacency"], rtol=1e-6)


@pytest.mark.parametrize("form", [np.array, sp.csr_matrix, sp.csc_array, sp.coo_array])
def test_preprocess_adj_bias_keeps_direction_and_binarises(form):
    assert dense(process.preprocess_adj_bias(form(DIRECTED))).tolist() == LINKS.tolist()


@pytest.mark.parametrize("nhood", [0, 1, 2])
def test_adj_to_bias(nhood):
    expected = np.where(np.linalg.matrix_power(LINKS.astype(int), nhood), 0, -1e9)
    np.testing.assert_array_equal(process.adj_to_bias(DIRECTED[np.newaxis], [4], nhood)[0], expected)


def test_adj_to_bias_keeps_padding_apart_and_fits_float16():
    bias = process.adj_to_bias(np.ones((1, 3, 3), np.float16), [2])
    assert (bias.dtype, np.isfinite(bias).all()) == (np.float16, True)
    assert (bias[0] == 0).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]
    with pytest.raises(InputError, match="np.newaxis"):
        process.adj_to_bias(DIRECTED, [4])
