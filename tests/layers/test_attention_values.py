import numpy as np
import plain_formulas as plain
import pytest
import scipy.sparse as sp
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_formulas import FORMS, assert_close, attention_output, random_graph, randomized, sparse

import gat
from gat import layers, process

pytestmark = pytest.mark.usefixtures("uncompiled", "rng")
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
seeded = settings(max_examples=5, derandomize=True, deadline=None, database=None)


@pytest.fixture
def layer(rng):
    return randomized(gat.GraphAttention(3, heads=2), rng, (None, 5))


@each_form
@pytest.mark.parametrize(("v2", "units"), [(False, 3), (False, 64), (True, 3)], ids=["gat", "wide", "gatv2"])
@pytest.mark.parametrize("edge_width", [0, 2])
def test_outputs_and_gradients_follow_the_formulas(form, v2, units, edge_width, rng):
    x, adjacency = random_graph(rng, 9)
    adjacency[0], adjacency[1, 1] = 0, 1  # a node that hears only itself, and a self-loop that is given
    inputs = [tf.constant(x, tf.float64)] + [tf.constant(rng.normal(size=(9, 9, 2)))] * bool(edge_width)
    layer = gat.GraphAttention(units, heads=2, activation="elu", residual=True, v2=v2)
    w = plain.weights_of(randomized(layer, rng, *(part.shape for part in inputs)))
    upstream = rng.normal(size=(9, 2 * units))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([inputs, w])
        on_edges = [e if form is np.asarray else tf.gather_nd(e, np.argwhere(adjacency)) for e in inputs[1:]]
        ours = layer([inputs[0], form(adjacency), *on_edges])
        expected = tf.reshape(tf.nn.elu(plain.attention(w, inputs[0], adjacency, *inputs[1:])[0]), [9, -1])
    assert_close(ours, expected)
    assert_close(
        tape.gradient(ours, [*inputs, *layer.trainable_weights], tf.constant(upstream, tf.float32)),
        tape.gradient(expected, [*inputs, *w.values()], tf.constant(upstream)),
    )


@pytest.mark.parametrize(("heads", "units"), [(1, 1), (1, 20), (2, 17), (3, 16), (40, 2), (2, 67)])
def test_gradients_at_every_width_with_sparse_features_and_a_hub(heads, units, rng):
    x, adjacency = random_graph(rng, 40, density=0.05)
    x *= rng.random(x.shape) < 0.5
    adjacency[0, 1:] = adjacency[1:, 0] = 1
    layer = randomized(gat.GraphAttention(units, heads, concat=False, dtype="float64"), rng, x.shape)
    w, upstream = plain.weights_of(layer), tf.constant(rng.normal(size=(40, units)))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(w)
        ours = layer([sp.csr_array(x), gat.prepare_graph(adjacency)])
        expected = tf.reduce_mean(plain.attention(w, x, adjacency)[0], axis=1)
    assert_close(ours, expected, 1e-7)
    gradients = tape.gradient(ours, layer.trainable_weights, upstream)
    assert_close(gradients, tape.gradient(expected, [*w.values()], upstream), 1e-7)


def test_every_way_to_write_the_same_edges(layer, rng):
    x, adjacency = random_graph(rng, 7)
    pairs = np.argwhere(adjacency)
    muddled = rng.permutation(np.concatenate([pairs, pairs[:4], [[2, 2], [2, 2], [5, 5]]]))
    ways = [
        *(kind(adjacency) for kind in (sp.csr_array, sp.csc_matrix, sp.coo_array, tf.Variable)),
        adjacency.astype(bool),
        sp.csr_array(adjacency, dtype=int),
        adjacency + np.eye(7),
        adjacency * rng.choice([0.9, 3], adjacency.shape),
        process.adj_to_bias(adjacency[np.newaxis], [7])[0],
        tf.SparseTensor(*process.preprocess_adj_bias(sp.csr_array(adjacency))),
        tf.SparseTensor(muddled, np.ones(len(muddled)), [7, 7]),
        tf.SparseTensor(np.argwhere(np.ones((7, 7))), adjacency.ravel(), [7, 7]),  # stored zeros
    ]
    for way in ways:
        for given_as in (way, gat.prepare_graph(way)):
            assert_close(layer([x, given_as]), attention_output(layer, x, adjacency))


@each_form
def test_a_directed_edge_changes_only_its_receiver(form, layer, rng):
    x, none = random_graph(rng, 4, density=0)
    one = none.copy()
    one[1, 3] = 1
    change = np.abs(layer([x, form(one)]) - layer([x, form(none)])).max(axis=1)
    assert (change > 1e-5).tolist() == [False, True, False, False]


@each_form
@pytest.mark.parametrize(("nodes", "width"), [(3, 5), (1, 5), (4, 1)])
def test_without_edges_each_node_keeps_its_projection(form, nodes, width, rng):
    x, adjacency = random_graph(rng, nodes, width=width, density=0)
    layer = gat.GraphAttention(1)
    assert_close(layer([x, form(adjacency)]), x @ layer.kernel.numpy()[:, 0])


@each_form
def test_coefficients_come_with_their_edges_from_before_dropout(form, rng):
    x, adjacency = rng.normal(size=(4, 5)), np.zeros((4, 4))
    adjacency[[0, 0, 0, 1, 2, 3, 3], [1, 2, 3, 0, 0, 0, 2]] = 1
    layer = randomized(gat.GraphAttention(3, heads=2, coef_drop=0.5), rng, x.shape)
    output, edges, alpha = layer([x, form(adjacency)], training=True, return_attention=True)
    assert sorted(edges.numpy().tolist()) == np.argwhere(adjacency + np.eye(4)).tolist()
    assert_close(alpha, tf.gather_nd(plain.attention(plain.weights_of(layer), x, adjacency)[1], edges))
    assert_close(tf.math.unsorted_segment_sum(alpha, edges[:, 0], 4), np.ones((4, 2)))
    assert not np.allclose(output, attention_output(layer, x, adjacency), atol=1e-3)


@each_form
def test_a_padded_batch_equals_its_graphs(form, layer, rng):
    x, adjacency = random_graph(rng, 2, 5, density=0.5)
    adjacency[0, 3:] = adjacency[0, :, 3:] = 0
    for features in (x, sparse(x)):
        output, edges, alpha = layer([features, form(adjacency)], return_attention=True)
        assert_close(output[0, :3], attention_output(layer, x[0, :3], adjacency[0, :3, :3]))
        assert_close(output[1], attention_output(layer, x[1], adjacency[1]))
    expected = [
        plain.attention(plain.weights_of(layer), *graph)[1] for graph in zip(x, adjacency, strict=True)
    ]
    assert len(edges) == adjacency.sum() + 10
    assert_close(alpha, tf.gather_nd(expected, edges))


@seeded
@given(st.integers(0, 99), st.integers(1, 3), st.integers(1, 9), st.floats(0, 1), st.booleans())
def test_forms_batches_and_relabelling_agree(seed, graphs, nodes, density, v2):
    rng = np.random.default_rng(seed)
    x, adjacency = random_graph(rng, graphs, nodes, density=density)
    model, order = randomized(gat.GAT(2, [3], [2, 2], v2=v2), rng, x.shape), rng.permutation(nodes)
    expected = np.stack([model([*graph]) for graph in zip(x, adjacency, strict=True)])
    for form in FORMS.values():
        assert_close(model([x[:, order], form(adjacency[:, order][:, :, order])]), expected[:, order])


@each_form
@pytest.mark.parametrize("features", [np.asarray, sp.csr_array])
def test_identity_residual(form, features, rng):
    x, adjacency = random_graph(rng, 6)
    layer = gat.GraphAttention(5, heads=2, activation="elu", residual=True)
    layer.build([x.shape, adjacency.shape])
    layer.kernel.assign(tf.zeros_like(layer.kernel))
    assert_close(layer([features(x), form(adjacency)]), np.tile(tf.nn.elu(x), 2))


@pytest.mark.parametrize("features", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("rate", ["in_drop", "coef_drop"])
def test_equal_heads_draw_their_own_masks(features, rate, rng):
    x, adjacency = random_graph(rng, 30)
    layer = randomized(gat.GraphAttention(3, heads=2, **{rate: 0.5}), rng, x.shape)
    for weight in layer.trainable_weights:
        weight.assign(np.take(weight, [0, 0], axis=int(weight.name == "kernel")))
    inputs = [features(x), sparse(adjacency)]
    assert_close(*tf.split(layer(inputs), 2, axis=1))
    first, second = (layer(inputs, training=True) for _ in range(2))
    assert not np.allclose(first, second, atol=1e-3)
    # A mask on z alone would zero some values and leave the heads' others equal.
    alone = np.abs(layer([features(x), 0 * adjacency], training=True) - np.ravel(layer.bias)).reshape(
        30, 2, 3
    )
    both_kept = (alone > 1e-6).all(axis=1)
    assert np.allclose(alone[:, 0][both_kept], alone[:, 1][both_kept]) == (rate == "coef_drop")
    assert not np.allclose(first[:, :3], first[:, 3:], atol=1e-3)


def test_constant_attention_is_the_mean_over_neighbours(rng):
    x, adjacency = random_graph(rng, 6)
    model = randomized(gat.ConstGAT(3, [], [1]), rng, x.shape)
    kernel, bias = model.get_weights()
    for form in FORMS.values():
        assert_close(model([x, form(adjacency)]), plain.normalized(adjacency, True) @ x @ kernel[:, 0] + bias)


def test_coras_model_starts_as_the_original():
    model = gat.GAT(7)
    model.build([(None, 1433), (None, None)])
    assert model.count_params() == 92_391
    w = plain.weights_of(model.hops[0])
    assert np.abs(w["kernel"]).max() == pytest.approx(0.06453, abs=2e-5)
    assert 0.78 < np.abs([w["self_kernel"], w["neighbor_kernel"]]).max() <= 0.8165
    assert not any(w[name].numpy().any() for name in ("bias", "self_bias", "neighbor_bias"))
    assert len(np.unique([w["self_kernel"], w["neighbor_kernel"]])) == 128
    assert len(np.unique(w["kernel"][0])) == 64


def test_the_penalty_covers_every_weight(rng):
    model = randomized(gat.GAT(2, l2_coef=0.1), rng, (None, 5))
    assert_close(sum(model.losses), 0.1 * sum(np.sum(w**2) for w in model.get_weights()) / 2)


@pytest.mark.parametrize("graphs", [1, 3])
@pytest.mark.parametrize("features", [np.asarray, sparse])
def test_head_functions(graphs, features, rng, monkeypatch):
    x, adjacency = random_graph(rng, graphs, 6)
    head = randomized(gat.GraphAttention(1, preprocessed=True), rng, x.shape)
    monkeypatch.setattr(layers, "GraphAttention", lambda *args, **kwargs: head)
    bias = process.adj_to_bias(3 * adjacency, [6] * graphs)
    own = np.stack([attention_output(head, *graph) for graph in zip(x, adjacency, strict=True)])
    assert_close(layers.attn_head(features(x), 1, bias, None), own)
    assert_close(layers.sp_attn_head(features(x), 1, sparse(1.0 * (bias == 0)), None, 6), own)

    shared = np.stack([attention_output(head, rows, adjacency[0]) for rows in x])
    indices, values, shape = process.preprocess_adj_bias(sp.csr_array(0.9 * adjacency[0]))
    twice = tf.SparseTensor(np.tile(indices, (2, 1)), np.tile(values, 2), shape)
    for matrix in (tf.SparseTensor(indices, values, shape), tf.sparse.expand_dims(twice, 0)):
        assert_close(layers.sp_attn_head(features(x), 1, matrix, None, 6), shared)
    assert_close(layers.attn_head(features(x), 1, bias[:1], None), shared)


def test_each_call_makes_a_new_head_and_drops_at_once(rng):
    x, adjacency = random_graph(rng, 1, 20, density=0)
    bias = process.adj_to_bias(adjacency, [20])
    first, second = (layers.attn_head(x, 4, bias, tf.nn.elu).numpy() for _ in range(2))
    assert first.all() and first.min() > -1 and not np.allclose(first, second)
    assert 0.2 < np.mean(layers.attn_head(x, 4, bias, lambda x: x, coef_drop=0.5) == 0) < 0.8


def test_preprocessed_values_multiply_the_scores(rng):
    layer = gat.GraphAttention(1, preprocessed=True)
    layer.build([(2, 1), (2, 2)])
    layer.set_weights([np.full(w.shape, w.name in ("kernel", "neighbor_kernel")) for w in layer.weights])
    matrix = sp.csr_array([[1.0, 3.0], [0.0, 0.0]])
    alpha = tf.nn.softmax([1 * 1.0, 0.2 * 3 * -2.0]).numpy()
    assert_close(layer([np.array([[1.0], [-2.0]]), matrix]), np.array([[alpha @ [1, -2]], [0]]))


X, EDGE = np.ones((3, 5)), np.eye(3, k=1)
OUTSIDE = tf.SparseTensor([[0, 3]], [1.0], [3, 3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda layer: layer(X), TypeError, r"\[features, adjacency\], not a ndarray"),
        (lambda layer: layer([X, EDGE.tolist()]), TypeError, "adjacency must be .* not a list of 3"),
        (lambda layer: layer([X[:, :4], EDGE]), ValueError, r"shape \[3, 4\], .* expects \[3, 5\]"),
        (lambda layer: layer([X.astype(complex), EDGE]), TypeError, "real numbers, not complex128"),
        (lambda layer: layer([X, EDGE.astype(complex)]), TypeError, "real numbers, not complex128"),
        (lambda layer: layer([X, EDGE[:2]]), ValueError, r"shape \[2, 3\], where \[3, 3\]"),
        (lambda layer: layer([X, sparse(np.eye(4))]), ValueError, r"shape \[4, 4\], where \[3, 3\]"),
        (lambda layer: layer([X[None], np.stack([EDGE] * 2)]), ValueError, r"\[2, 3, 3\], where \[1, 3, 3\]"),
        (lambda layer: layer([X, OUTSIDE]), ValueError, "column indices .* from 0 to 2, .* from 3 to 3"),
        (lambda layer: layer([X, gat.prepare_graph(np.eye(4))]), ValueError, "4 nodes, .* 3 rows"),
        (lambda layer: layer([X, sparse(EDGE), X[:2]]), ValueError, "built for 0 edge features, not 5"),
        (lambda _: gat.GraphAttention(2)([X, sparse(EDGE), X]), ValueError, r"\[3, 5\], where \[2, 5\]"),
        (
            lambda _: gat.GraphAttention(2)([X, sparse(EDGE), X[0]]),
            ValueError,
            r"\(5,\), where \[edges, width",
        ),
        (lambda _: gat.GraphAttention(2)([X[0], EDGE]), ValueError, r"shape \(5,\), where \[nodes, width\]"),
        (
            lambda _: gat.GCN(2, preprocessed=True)([X, gat.prepare_graph(EDGE)]),
            TypeError,
            "preprocessed=False",
        ),
        (lambda _: gat.GCN(2)([X, sparse(EDGE), X[:2]]), ValueError, "no edge features"),
        (lambda _: gat.prepare_graph(X), ValueError, r"\[N, N\] .* not \[3, 5\]"),
        (lambda _: gat.prepare_graph(OUTSIDE), ValueError, "from 0 to 2, .* from 3 to 3"),
        (lambda _: gat.GraphAttention(2, heads=0), ValueError, "heads must be .* not 0"),
        (lambda _: gat.GraphAttention(2, in_drop=1), ValueError, "in_drop .* below 1, not 1"),
        (lambda _: gat.GAT(2, [8, 8], [8, 1]), ValueError, r"\[8, 1\], where 3 numbers"),
        (lambda _: layers.sp_attn_head(X[None], 2, EDGE, None, 3), TypeError, "must be sparse"),
        (lambda _: layers.sp_attn_head(X[None], 2, sparse(EDGE), None, 4), ValueError, r"4, .* \(1, 3, 5\)"),
    ],
)
def test_errors(call, error, message, layer):
    with pytest.raises(error, match=message):
        call(layer)
