"""The layers as users run them: traced, compiled, fitted and saved."""

import os
import re
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from plain_formulas import assert_close, attention_output, random_graph, randomized, sparse
from scipy.special import log_softmax

import dgi
import gat
from gat import layers, process

pytestmark = [pytest.mark.usefixtures("rng"), pytest.mark.filterwarnings("ignore:Even though the")]


def labelled_graph(rng, size):
    x, adjacency = random_graph(rng, size, density=0.1)
    train = np.arange(size) % 3 > 0
    labels = (x[:, 0] > 0).astype(int)
    return gat.Graph.from_arrays(adjacency, x, labels, train_mask=train, val_mask=~train, directed=True)


def functional():
    inputs = [keras.Input((None, 5)), keras.Input((None, None), sparse=True)]
    return keras.Model(inputs, gat.GraphAttention(2, in_drop=0.1)(inputs))


def compiled(model):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.05), loss, weighted_metrics=["accuracy"])
    return model


def test_one_trace_serves_every_size_and_still_checks(rng, without_xla):
    layer = gat.GraphAttention(3, heads=2)  # built while tracing
    specs = [tf.TensorSpec([None, 5]), tf.SparseTensorSpec([None, None])]
    run = tf.function(lambda x, adjacency: layer([x, adjacency]), specs, autograph=False)
    for x, adjacency in (random_graph(rng, 5), random_graph(rng, 12)):
        assert_close(run(x, sparse(adjacency)), attention_output(layer, x, adjacency))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[3 3\].*\[12 12\]"):
        run(x, sparse(adjacency[:3, :3]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="column indices"):
        run(x, tf.SparseTensor([[0, 12]], [1.0], [12, 12]))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.convolution, self.attention = gat.GCN(4), gat.GraphAttention(3, 2, coef_drop=0.3, v2=True)

    def call(self, inputs, training=False):
        x, adjacency, edge_features = inputs
        return self.attention([self.convolution([x, adjacency]), adjacency, edge_features], training=training)


def test_a_subclassed_model_under_xla_equals_plain_execution(rng, uncompiled):
    x, adjacency = random_graph(rng, 6)
    inputs = [tf.constant(x), gat.prepare_graph(adjacency), rng.normal(size=(int(adjacency.sum()), 2))]
    model = Subclassed()
    model(inputs)

    def step(inputs):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(model(inputs, training=True)))
        return loss, tape.gradient(loss, model.trainable_weights)

    state = model.attention.seed_generator.state
    start, expected = state.numpy(), step(inputs)
    state.assign(start)
    tf.config.run_functions_eagerly(False)
    step = tf.function(step, jit_compile=True, autograph=False)
    assert_close(step(inputs), expected)
    assert not np.isclose(step(inputs)[0], expected[0])


def test_a_users_compiled_step_is_not_compiled_again_for_new_weights(rng):
    x, adjacency = random_graph(rng, 9)
    layer, prepared = gat.GraphAttention(2, in_drop=0.1), gat.prepare_graph(adjacency)
    layer.build([x.shape, adjacency.shape])

    @tf.function(jit_compile=True, autograph=False)
    def step(x, adjacency):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer([x, adjacency], training=True) ** 2)
        return tape.gradient(loss, layer.weights)

    # What XLA must know beforehand stands in the program as a constant.
    before = step.experimental_get_compiler_ir(x, prepared)(stage="hlo")
    layer.set_weights([weight + 1 for weight in layer.get_weights()])
    after = step.experimental_get_compiler_ir(x, prepared)(stage="hlo")
    assert re.findall(r"constant\(.*?\)", before) == re.findall(r"constant\(.*?\)", after)


@pytest.mark.parametrize("form", [np.asarray, gat.prepare_graph])
def test_corruptions_under_xla_equal_plain_execution(form, rng):
    x, adjacency = random_graph(rng, 9)
    inputs, corruption = [x, form(adjacency), np.arange(9) < 7], dgi.FlipEdges(0.3, shuffle=True)
    results = []
    for run in (corruption, tf.function(corruption.__call__, jit_compile=True, autograph=False)):
        corruption.seed_generator.state.assign([1, 2])
        results.append(tf.nest.flatten(run(inputs), expand_composites=True))
    assert_close(*results)


def test_a_hub_in_a_graph_too_large_for_any_n_by_n(rng, uncompiled):
    size = 400_000
    x = rng.normal(size=(size, 1)).astype(np.float32)
    star = sp.coo_array((np.ones(size), (np.zeros(size, int), np.arange(size))), shape=(size, size))
    layer = gat.GraphAttention(1)
    layer.build([x.shape, star.shape])
    layer.set_weights([np.full(w.shape, w.name in ("kernel", "neighbor_kernel")) for w in layer.weights])
    hub = np.average(x, weights=np.exp(np.maximum(x, 0.2 * x), dtype=float))
    for adjacency in (star, gat.prepare_graph(star)):
        output = layer([x, adjacency])
        assert_close(output[0, 0], hub, 1e-3)
        assert_close(output[1:], x[1:])


@pytest.mark.parametrize(
    ("policy", "tolerance"), [("mixed_float16", 5e-3), ("mixed_bfloat16", 4e-2), ("float64", 1e-5)]
)
def test_precisions(policy, tolerance, rng, uncompiled):
    x, adjacency = random_graph(rng, 8)
    makers = [
        lambda **kwargs: gat.GAT(2, [5], [2, 1], skip_everywhere=True, ffd_drop=0.2, **kwargs),
        lambda **kwargs: dgi.DGI(dgi.SkipEncoder(3, **kwargs), dgi.FlipEdges(0.0), **kwargs),
    ]
    for make in makers:
        reference, model = randomized(make(), rng, x.shape), randomized(make(dtype=policy), rng, x.shape)
        model.set_weights(reference.get_weights())
        expected = reference([x, adjacency])
        for inputs in ([x, adjacency], [x, gat.prepare_graph(adjacency)], [sparse(x), sparse(adjacency)]):
            assert (output := model(inputs)).dtype == policy.removeprefix("mixed_")
            assert_close(output, expected, tolerance)
            with tf.GradientTape() as tape:
                output = model(inputs, training=True)
            assert all(np.isfinite(part).all() for part in tape.gradient(output, model.trainable_weights))


def test_heads_in_a_functional_model_drop_in_training_only(rng, uncompiled):
    seq, bias, matrix = (
        keras.Input((None, 5)),
        keras.Input((None, None)),
        keras.Input((None, None), sparse=True),
    )
    heads = [
        layers.attn_head(seq, 3, bias, tf.nn.elu, in_drop=0.5),
        layers.sp_attn_head(seq, 3, matrix, tf.nn.elu, None, in_drop=0.5),
    ]
    model = keras.Model([seq, bias, matrix], heads)
    x, adjacency = random_graph(rng, 2, 6)
    bias = tf.constant(process.adj_to_bias(adjacency, [6, 6]))
    inputs = [tf.constant(x), bias, sparse(tf.cast(bias == 0, tf.float32))]
    for head, output, dropped in zip(
        model.layers[3:], model(inputs), model(inputs, training=True), strict=True
    ):
        assert_close(output[1], tf.nn.elu(attention_output(head, x[1], adjacency[1])))
        assert not np.allclose(output, dropped, atol=1e-3)


def test_evaluate_and_predict_on_graphs_of_different_sizes(rng, uncompiled):
    graphs, model = [labelled_graph(rng, size) for size in (12, 9, 14)], compiled(functional())
    logits = [attention_output(model.layers[-1], g.features, g.adjacency.toarray()) for g in graphs]
    hits = [(z.argmax(axis=1) == g.labels)[g.val_mask] for z, g in zip(logits, graphs, strict=True)]
    losses = [
        -log_softmax(z, 1)[g.val_mask, g.labels[g.val_mask]] for z, g in zip(logits, graphs, strict=True)
    ]
    means = [np.concatenate(values).mean() for values in (losses, hits)]
    assert_close(model.evaluate(gat.graph_dataset(graphs, "val", 2), verbose=0), means)
    predicted = model.predict(gat.graph_dataset(graphs, batch_size=2), verbose=0)
    for place, expected in enumerate(logits):
        assert_close(predicted[place][: len(expected)], expected)


def test_fit_on_one_graph_with_sparse_features(rng, without_xla):
    x, adjacency = sp.random_array((20, 200), density=0.015, rng=rng), random_graph(rng, 20, density=0.05)[1]
    graph = gat.Graph.from_arrays(adjacency, x, rng.integers(2, size=20))
    model, data = compiled(gat.GAT(2, [], [2])), gat.graph_dataset(graph, "train")
    assert isinstance(data.element_spec[0][0], tf.SparseTensorSpec)
    losses = model.fit(data, epochs=10, shuffle=False, verbose=0).history["loss"]
    logits = model([x, graph.adjacency.toarray()])
    loss = gat.masked_softmax_cross_entropy(logits, np.eye(2)[graph.labels], graph.train_mask)
    assert model.fit(data, shuffle=False, verbose=0).history["loss"] == pytest.approx([float(loss)], abs=1e-5)
    assert loss < 0.8 * losses[0]


def test_a_set_of_graphs_is_cut_into_padded_batches():
    graph_ids, x = np.array([1, 0, 1, 2, 1]), np.arange(1.0, 6)[:, np.newaxis]
    graph = gat.Graph.from_arrays(
        sp.coo_array(([2.0], ([4], [2])), (5, 5)), x, graph_ids=graph_ids, directed=True
    )
    ((features, adjacency, mask),), (last,) = dgi.graph_dataset(graph, batch_size=2)
    assert features[..., 0].numpy().tolist() == [[2, 0, 0], [1, 3, 5]]
    assert mask.numpy().tolist() == [[True, False, False], [True, True, True]]
    assert (adjacency.indices.numpy().tolist(), adjacency.values.numpy().tolist()) == ([[1, 2, 1]], [2])
    assert last[0].numpy().tolist() == [[[4]]]
    for split, message in (("train", "No graph has labelled nodes"), ("dev", "train, val, test, not 'dev'")):
        with pytest.raises(gat.InputError, match=message):
            gat.graph_dataset(graph, split)


def test_dgi_fit_under_xla_with_the_global_mixed_policy(rng):
    def two_cliques(size):
        side = np.arange(size) < size // 2
        return dgi.Graph.from_arrays(side == side[:, np.newaxis], np.eye(2)[1 * side])

    keras.config.set_dtype_policy("mixed_float16")
    try:
        model = dgi.DGI(gat.GraphAttention(8, in_drop=0.05), dgi.FlipEdges(0.05, shuffle=True))
        model.compile(keras.optimizers.Adam(0.05), jit_compile=True)
    finally:
        keras.config.set_dtype_policy("float32")
    data = dgi.graph_dataset([two_cliques(size) for size in (14, 11)], batch_size=2)
    losses = model.fit(data, epochs=50, shuffle=False, verbose=0).history["loss"]
    assert model.jit_compile and model.encoder.compute_dtype == "float16"
    assert losses[0] == pytest.approx(np.log(2), abs=0.05) and np.mean(losses[-10:]) < 0.55


RELOAD = """
import sys
import keras, numpy as np, tensorflow as tf
import dgi, gat

tf.config.run_functions_eagerly(True)
folder, *names = sys.argv[1:]
x, adjacency = np.load(f"{folder}/inputs.npz").values()
for name in names:
    model = keras.saving.load_model(f"{folder}/{name}.keras")
    np.save(f"{folder}/{name}.npy", model([tf.constant(x), tf.sparse.from_dense(adjacency)]))
"""


def test_keras_files_reload_in_a_new_process(tmp_path, rng, uncompiled):
    x, adjacency = random_graph(rng, 1, 6)
    inputs = [keras.Input((None, 5)), keras.Input((None, None), sparse=True)]
    hidden = gat.GraphAttention(3, 2, activation=keras.layers.PReLU(), regularizer="l2")(inputs)
    hidden = layers.sp_attn_head(hidden, 3, inputs[1], tf.nn.elu, None, residual=True)
    models = {
        "functional": keras.Model(
            inputs, gat.GraphAttention(2)([hidden, inputs[1]], return_attention=True)[2]
        ),
        "gat": gat.SpGAT(2, [3, 4], [2, 2, 3], "tanh", residual=True, v2=True, dtype="float64"),
        "const": gat.ConstGAT(2, skip_everywhere=True),
        "gcn": gat.GCNClassifier(2, [3]),
        "dgi": dgi.DGI(dgi.ConcatEncoder(4), dgi.FlipEdges(0.0)),
        "nested": dgi.DGI(functional(), dgi.FlipEdges(0.0)),
    }
    expected = {}
    for name, model in models.items():
        model([tf.constant(x), sparse(adjacency)])
        model.set_weights([rng.uniform(-1, 1, weight.shape) for weight in model.weights])
        expected[name] = model([tf.constant(x), sparse(adjacency)])
        model.save(tmp_path / f"{name}.keras")
    np.savez(tmp_path / "inputs.npz", x, adjacency)
    script = tmp_path / "execute_cora.py"  # a user's script may have the name of a command
    script.write_text(RELOAD)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, script, tmp_path, *models], env=environment, check=True)
    assert_close({name: np.load(tmp_path / f"{name}.npy") for name in models}, expected, 1e-7)


def test_configs_keep_the_settings_that_only_training_uses():
    model = gat.GAT.from_config(gat.GAT(2, ffd_drop=0.1, attn_drop=0.2, l2_coef=0.6).get_config())
    layer = gat.GraphAttention.from_config(model.hops[1].get_config())
    assert (layer.in_drop, layer.coef_drop, layer.regularizer.l2) == (0.1, 0.2, 0.3)
    corruption = dgi.DGI.from_config(dgi.DGI(2, dgi.FlipEdges(0.1, True)).get_config()).corruption
    assert (corruption.rate, corruption.shuffle) == (0.1, True)


def test_exports_serve_graphs_of_any_size(tmp_path, rng):
    model = functional()
    model.export(tmp_path / "dense", verbose=False)

    def serve(x, edges):  # Keras exports no sparse inputs
        size = tf.shape(x, tf.int64)[0]
        return stack([x, tf.SparseTensor(edges, tf.ones(tf.shape(edges)[0]), [size, size])])

    stack, archive = gat.GAT(2, [], [1], ffd_drop=0.5), keras.export.ExportArchive()
    archive.track(randomized(stack, rng, (None, 5)))
    archive.add_endpoint("serve", serve, [tf.TensorSpec([None, 5]), tf.TensorSpec([None, 2], tf.int64)])
    archive.write_out(str(tmp_path / "edges"), verbose=False)
    dense, by_edges = (tf.saved_model.load(tmp_path / name) for name in ("dense", "edges"))
    for x, adjacency in (random_graph(rng, 9), random_graph(rng, 10)):
        assert_close(
            dense.serve([x[None], adjacency[None]])[0], attention_output(model.layers[2], x, adjacency)
        )
        assert_close(by_edges.serve(x, np.argwhere(adjacency)), attention_output(stack.hops[0], x, adjacency))


def test_a_traced_layer_takes_a_graph_of_no_nodes():
    layer, adjacency = gat.GraphAttention(4, 2), sparse(np.zeros((0, 0), np.float32))
    assert tf.function(lambda x: layer([x, adjacency]), autograph=False)(tf.zeros([0, 3])).shape == (0, 8)
