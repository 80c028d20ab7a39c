import keras
import numpy as np
import plain_formulas as plain
import pytest
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_array_equal
from plain_formulas import FORMS, assert_close, random_graph, randomized, sparse
from scipy import special

import dgi
import gat
from utils.batches.loader import tensors
from utils.ops.layouts import from_scipy, with_layouts

pytestmark = pytest.mark.usefixtures("uncompiled", "rng")
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def dense(tensor):
    if isinstance(tensor, tf.SparseTensor):
        tensor = tf.scatter_nd(tensor.indices, tensor.values, tensor.dense_shape)
    return np.asarray(tensor)


def scores(model, h, h_negative):
    kernel, bias = model.discriminator.get_weights()
    return np.concatenate([h, h_negative]) @ kernel @ special.expit(h.mean(axis=0)) + bias


@each_form
@pytest.mark.parametrize(("mean", "units"), [(False, 2), (False, 6), (True, 6)])
def test_gcn_with_weights_and_self_loops(form, mean, units, rng):
    x, adjacency = random_graph(rng, 7)
    adjacency = adjacency * rng.uniform(0.5, 3, adjacency.shape) + np.diag(np.arange(7) % 2)
    layer = randomized(dgi.GCN(units, mean=mean), rng, x.shape)
    for features in (x, sp.csr_array(x)):
        assert_close(layer([features, form(adjacency)]), plain.gcn(layer, x, adjacency, mean))


def test_gcn_on_the_originals_preprocessing(rng):
    x, adjacency = random_graph(rng, 1, 7)
    layer = randomized(dgi.GCN(3, preprocessed=True), rng, x.shape)
    matrix = tf.SparseTensor(*dgi.process.preprocess_adj(adjacency[0]))
    for given in (matrix, dense(matrix)[np.newaxis]):
        assert_close(layer([x, given])[0], plain.gcn(layer, x[0], adjacency[0]))


@each_form
def test_skip_encoder(form, rng):
    x, adjacency = random_graph(rng, 7)
    encoder = randomized(dgi.SkipEncoder(4), rng, x.shape)
    skip = x @ encoder.hops[0].skip_kernel.numpy()
    h1 = plain.gcn(encoder.hops[0], x, adjacency, mean=True)
    h2 = plain.gcn(encoder.hops[1], h1 + skip, adjacency, mean=True)
    assert_close(encoder([x, form(adjacency)]), plain.gcn(encoder.hops[2], h2 + h1 + skip, adjacency, True))


@each_form
def test_concat_encoder(form, rng):
    x, adjacency = random_graph(rng, 7)
    encoder, h = randomized(dgi.ConcatEncoder(4), rng, x.shape), x
    for w in map(plain.weights_of, encoder.hops):
        pooled = plain.normalized(adjacency, mean=True) @ h
        h = plain.prelu(
            np.hstack([h @ w["skip_kernel"].numpy(), pooled @ w["kernel"].numpy()]) + w["bias"], w
        )
    assert len(encoder.hops) == 3
    assert_close(encoder([x, form(adjacency)]), h)


def test_initial_ranges():
    model = dgi.DGI(512)
    model.build([(None, 1433), (None, None)])
    kernel, bias, slope, bilinear, bilinear_bias = model.get_weights()
    assert np.abs(kernel).max() == pytest.approx(np.sqrt(6 / (1433 + 512)), rel=1e-3)
    assert np.abs(bilinear).max() == pytest.approx(0.00478, rel=1e-3)
    assert (bias.any(), slope, bilinear_bias) == (False, 0.25, 0)


def test_masked_readout():
    seq, mask = np.array([[[1.0], [3.0]], [[5.0], [99.0]]]), np.array([[True, True], [True, False]])
    assert_close(dgi.AvgReadout()(seq, mask), np.array([[2], [5]]))
    assert_close(dgi.AvgReadout()(seq), np.array([[2], [52]]))
    assert dgi.AvgReadout(dtype="float16")(tf.ones([5000, 1], tf.float16)) == 1


@each_form
def test_each_graph_has_its_own_summary_and_padding_is_not_scored(form, rng):
    (x, adjacency), negative = random_graph(rng, 2, 5, density=0.5), rng.normal(size=(2, 5, 5))
    adjacency[0, 3:] = adjacency[0, :, 3:] = 0
    mask, model = np.arange(5) < np.array([[3], [5]]), randomized(dgi.DGI(4), rng, x.shape)
    extra = rng.normal(size=(2, 5))
    logits = model(
        [x, form(adjacency), mask],
        negative=[negative, form(adjacency), mask],
        samp_bias1=extra,
        samp_bias2=0.5,
    )
    margins = []
    for g, size in enumerate((3, 5)):
        h = [plain.gcn(model.encoder, rows[g, :size], adjacency[g, :size, :size]) for rows in (x, negative)]
        expected = scores(model, *h) + np.concatenate([extra[g, :size], [0.5] * size])
        assert_close(logits[g][np.tile(mask[g], 2)], expected)
        margins += [*expected[:size], *-expected[size:]]
    assert_close(model.losses, [-special.log_expit(margins).mean()])


@each_form
def test_embedding_keeps_nothing_from_an_earlier_graph(form, rng):
    model = randomized(dgi.DGI(4), rng, (None, 5))
    for x, adjacency in (random_graph(rng, 6), random_graph(rng, 6)):
        h = plain.gcn(model.encoder, x, adjacency)
        assert_close(model.embed([x, form(adjacency)]), (h, h.mean(axis=0)))


@pytest.mark.parametrize(
    "features", [np.asarray, lambda x: tensors(with_layouts(from_scipy(sp.csr_array(x))))]
)
def test_projecting_once_equals_the_general_path(features, rng):
    x, adjacency = random_graph(rng, 7)
    model, mask, results = randomized(dgi.DGI(3), rng, x.shape), np.arange(7) < 6, []
    prepared = gat.prepare_graph(adjacency.astype(np.float64))
    for inputs in ([features(x), prepared, mask], [features(x), sparse(adjacency), mask]):
        model.corruption.seed_generator.state.assign([1, 2])
        with tf.GradientTape() as tape:
            logits, loss = model(inputs, training=True), model.losses[0]
        results.append((logits, tape.gradient(loss, model.trainable_weights)))
    assert_close(*results)
    with pytest.raises(ValueError, match="7 nodes, but the features have 6 rows"):
        model([features(x[:6]), prepared])


def functional_encoder():
    inputs = [keras.Input((None, 5)), keras.Input((None, None), sparse=True)]
    return keras.Model(inputs, keras.layers.Dense(4)(gat.GraphAttention(3, heads=2)(inputs)))


@pytest.mark.parametrize("encoder", [lambda: gat.GAT(4, [3], [2, 1]), functional_encoder])
def test_any_encoder_and_corruption(encoder, rng):
    x, adjacency = random_graph(rng, 1, 6)
    model = dgi.DGI(encoder(), corruption=lambda graph: [-graph[0], *graph[1:]])
    with tf.GradientTape() as tape:
        logits, loss = model([x, sparse(adjacency)]), model.losses[0]
    h = [model.encoder([tf.constant(rows), sparse(adjacency)])[0].numpy() for rows in (x, -x)]
    assert_close(logits[0], scores(model, *h))
    assert tape.gradient(loss, model.encoder.trainable_weights)[0].numpy().any()


@pytest.mark.parametrize("features", [np.asarray, sparse])
def test_shuffle_stays_within_each_graphs_mask(features, rng):
    x, mask = np.arange(1.0, 161).reshape(2, 40, 2), rng.random((2, 40)) < 0.7
    shuffle, adjacency = dgi.ShuffleRows(), np.zeros((2, 40, 40))
    first, second = (dense(shuffle([features(x), adjacency, mask])[0]) for _ in range(2))
    assert_array_equal(first[~mask], x[~mask])
    for graph in range(2):
        assert sorted(first[graph][mask[graph]].tolist()) == x[graph][mask[graph]].tolist()
    assert np.mean(first[mask] == x[mask]) < 0.2 and np.mean(first[mask] == second[mask]) < 0.2


def test_shuffle_is_uniform():
    x = np.broadcast_to(np.arange(3.0)[:, np.newaxis], (6000, 3, 1))
    orders = dgi.ShuffleRows()([x, np.eye(3)])[0].numpy()
    assert np.unique(orders, axis=0, return_counts=True)[1] == pytest.approx([1000] * 6, abs=150)


@each_form
@pytest.mark.parametrize("graphs", [(), (2,)])
def test_flips_have_their_rate_and_leave_padding_alone(form, graphs, rng):
    x, adjacency = random_graph(rng, *graphs, 100, density=0.5)
    adjacency, mask = 3 * adjacency, np.broadcast_to(np.arange(100) < 90, x.shape[:-1])
    features, flipped, _ = dgi.FlipEdges(0.2)([x, form(adjacency), mask])
    flipped = dense(flipped)
    assert_array_equal(features, x)
    changed, real = flipped != adjacency, mask[..., :, np.newaxis] & mask[..., np.newaxis, :]
    assert not changed[~real].any()
    assert_array_equal(flipped[changed], adjacency[changed] == 0)
    for part in (
        real & (adjacency == 0),
        real & (adjacency != 0),
        real & (np.arange(100) > 45)[:, np.newaxis],
    ):
        assert changed[part].mean() == pytest.approx(0.2, abs=0.03)


def test_flips_make_nothing_of_size_n_by_n():
    x, adjacency = np.arange(200_000.0)[:, np.newaxis], sp.coo_array((200_000, 200_000))
    features, flipped, _ = dgi.FlipEdges(1e-7, shuffle=True)([x, adjacency])
    assert flipped.values.numpy().sum() == pytest.approx(4000, abs=300)
    assert np.mean(features == x) < 1e-3
    assert_array_equal(np.sort(features, axis=0), x)


def test_probe_copies_are_separate_linear_maps(rng):
    x, probe = rng.normal(size=(6, 5)), dgi.LogReg(3, copies=2)
    assert_close(probe(x), np.einsum("nd,dkc->knc", x, probe.kernel.numpy()))
    assert not np.allclose(*probe(x))
    assert dgi.LogReg(3)(x).shape == (6, 3)


@pytest.mark.parametrize("size", [2, 4])
def test_a_mask_of_another_size_is_refused(size):
    with pytest.raises(ValueError, match=rf"mask has shape \[{size}\], where \[3\]"):
        dgi.DGI(2)([np.eye(3), np.eye(3), np.ones(size)])
