"""Compiled programs are never freed, so models that differ only in values must share them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal
from plain_formulas import assert_close, attention_output, random_graph, randomized, sparse

import gat

pytestmark = pytest.mark.usefixtures("rng")


def make(rate):
    return gat.GAT(2, [], [2], ffd_drop=rate, attn_drop=rate)


def test_one_program_follows_a_variable_rate_bit_for_bit(rng):
    x, adjacency = random_graph(rng, 9)
    inputs, rate = [tf.constant(x), tf.constant(adjacency)], tf.Variable(0.1, dtype=tf.float64)

    def started(rate):
        keras.utils.set_random_seed(1)
        model = randomized(make(rate), np.random.default_rng(0), x.shape)
        return tf.function(lambda: model(inputs, training=True), jit_compile=True, autograph=False)

    variable, fixed = started(rate), started(0.6)
    assert not np.allclose(variable(), fixed())
    rate.assign(0.6)
    assert_array_equal(variable(), fixed())
    assert 0.6 in make(rate).get_config().values()


def test_equal_layers_are_traced_once_and_keep_their_own_weights(rng, monkeypatch, without_xla):
    x, adjacency = random_graph(rng, 9)
    traced, scores = [], gat.GraphAttention.scores
    monkeypatch.setattr(gat.GraphAttention, "scores", lambda *args: traced.append(1) or scores(*args))
    for rate in (0, 0.2, 0.5):
        layer = randomized(gat.GraphAttention(7, 3, in_drop=rate), rng, x.shape)
        assert_close(layer([x, sparse(adjacency)]), attention_output(layer, x, adjacency))
    assert len(traced) == 1

    for scale in (2, 3):  # a user's activations may differ, though their names do not
        other = randomized(gat.GraphAttention(7, 3, activation=lambda y, s=scale: s * y), rng, x.shape)
        assert_close(other([x, sparse(adjacency)]), scale * attention_output(other, x, adjacency))
