"""Uses of Keras and TensorFlow under which graph layers easily give wrong numbers."""

import dataclasses
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from plain_formulas import (
    FORMS,
    assert_close,
    attention,
    attention_output,
    random_graph,
    randomized,
    sparse,
    weights_of,
)
from scipy.special import log_softmax

import dgi
import gat
from gat import layers, process
from utils.ops import xla

pytestmark = [pytest.mark.usefixtures("rng"), pytest.mark.filterwarnings("ignore:Even though the")]
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def padded_from_11_to_17(rng):
    """A batch of one graph, and the same with padding that its adjacency joins to every node."""
    x, adjacency = random_graph(rng, 1, 11)
    padded = np.pad(x, [(0, 0), (0, 6), (0, 0)])
    return (x, adjacency), (padded, np.pad(adjacency, [(0, 0), (0, 6), (0, 6)], constant_values=1))


@each_form
@pytest.mark.parametrize("make", [gat.GraphAttention, gat.GCN, gat.GAT])
def test_layers_take_and_pass_on_a_mask(make, form, rng, uncompiled):
    graph, (x, adjacency) = padded_from_11_to_17(rng)
    layer, pool = randomized(make(3), rng, x.shape), keras.layers.GlobalAveragePooling1D()
    expected = np.mean(layer(graph), axis=1)
    assert_close(pool(layer([keras.layers.Masking()(x), form(adjacency)])), expected)
    if form is not gat.prepare_graph:
        inputs = [keras.Input((None, 5)), keras.Input((None, None), sparse=form is sparse)]
        model = keras.Model(inputs, pool(layer([keras.layers.Masking()(inputs[0]), inputs[1]])))
        assert_close(model([tf.constant(x), keras.ops.convert_to_tensor(form(adjacency))]), expected)


@pytest.mark.filterwarnings("error:.*does not support masking")
def test_dgi_takes_a_mask(rng):
    graph, (x, adjacency) = padded_from_11_to_17(rng)
    model, results = randomized(dgi.DGI(3), rng, x.shape), []
    for inputs in (graph, [keras.layers.Masking()(x), adjacency]):
        model.corruption.seed_generator.state.assign([1, 2])
        model(inputs)
        results.append([model.losses[0], model.embed(inputs)[1]])
    assert_close(*results)


def test_fit_does_not_shuffle_the_rows_of_one_graph(rng):
    (x, adjacency), labels = random_graph(rng, 12), rng.integers(2, size=12)
    model = randomized(gat.GAT(2, [], [1]), rng, x.shape)
    with tf.GradientTape() as tape:
        loss = LOSS(labels, model([x, adjacency]))
    expected = [w - step for w, step in zip(model.weights, tape.gradient(loss, model.weights), strict=True)]
    model.compile(keras.optimizers.SGD(1.0), LOSS, run_eagerly=True)
    model.fit([x, adjacency], labels, batch_size=12, verbose=0)
    assert_close(model.get_weights(), expected)
    with pytest.raises(ValueError, match="graph_dataset"):
        model.fit([x, adjacency], labels, batch_size=4, verbose=0)


def test_forward_mode_gives_the_finite_difference_of_outputs_and_gradients(rng):
    x, adjacency = random_graph(rng, 6)
    layer = randomized(gat.GraphAttention(2, dtype="float64"), rng, x.shape)
    primals = [tf.Variable(x, dtype=tf.float64), layer.kernel.value]
    tangents = [tf.constant(rng.normal(size=primal.shape)) for primal in primals]

    def results(graph):
        with tf.GradientTape() as tape:
            output = layer([primals[0], graph])
        return [output, tape.gradient(output, primals[1], output)]

    def derivatives(graph):
        with tf.autodiff.ForwardAccumulator(primals, tangents) as accumulator:
            return accumulator.jvp(results(graph))

    ours = [run(sparse(adjacency)) for run in (derivatives, tf.function(derivatives, autograph=False))]
    before = results(adjacency)
    for primal, tangent in zip(primals, tangents, strict=True):
        primal.assign_add(1e-7 * tangent)
    assert_close(ours, 2 * [(b - a) / 1e-7 for a, b in zip(before, results(adjacency), strict=True)])


@pytest.mark.parametrize("graphs", [1, 3])
def test_one_prepared_graph_serves_a_batch(graphs, rng, uncompiled):
    x, adjacency = rng.normal(size=(graphs, 7, 5)), sp.csr_array(random_graph(rng, 7)[1] + 2 * np.eye(7))
    prepared, on_edges = gat.prepare_graph(adjacency), rng.normal(size=(graphs * adjacency.nnz, 2))
    infomax = dgi.DGI(3, dgi.FlipEdges(0.0))
    for layer, *others in ([gat.GraphAttention(3), on_edges], [gat.GCN(3)], [infomax]):
        assert_close(layer([x, prepared, *others]), layer([x, adjacency, *others]))
    assert_close(infomax.embed([x, prepared])[0][-1], infomax.embed([x[-1], prepared])[0])


@pytest.mark.parametrize("form", [sp.csr_array, gat.prepare_graph])
def test_a_fixed_graph_is_saved_as_its_edges(form, tmp_path, rng, uncompiled):
    x, adjacency = random_graph(rng, 300, density=0.003)
    features, layer = keras.Input((300, 5)), randomized(gat.GraphAttention(2), rng, x.shape)
    keras.Model(features, layer([features, form(adjacency)])).save(tmp_path / "fixed.keras")
    with zipfile.ZipFile(tmp_path / "fixed.keras") as archive:
        assert len(archive.read("config.json")) < 5000 + 30 * adjacency.sum()
    model = keras.saving.load_model(tmp_path / "fixed.keras")
    assert_close(model(np.stack([-x, x]))[1], attention_output(layer, x, adjacency))


def test_dgi_with_a_functional_encoder_embeds_one_graph(rng, uncompiled):
    x, adjacency = random_graph(rng, 6)
    inputs, layer = [keras.Input((None, 5)), keras.Input((None, None), sparse=True)], gat.GraphAttention(4)
    model, graph = dgi.DGI(keras.Model(inputs, layer(inputs))), dgi.Graph.from_arrays(adjacency, x)
    model.compile("adam", run_eagerly=True)
    model.fit(dgi.graph_dataset(graph), shuffle=False, verbose=0)
    h = attention_output(layer, x, graph.adjacency.toarray())
    assert_close(model.embed([graph.features, graph.adjacency]), (h, h.mean(axis=0)))


def test_class_weights_go_in_the_dataset(rng, uncompiled):
    (x, adjacency), labels = random_graph(rng, 12), np.arange(12) % 3
    graph = gat.Graph.from_arrays(adjacency, x, labels, train_mask=np.arange(12) < 8)
    inputs = [keras.Input((None, 5)), keras.Input((None, None), sparse=True)]
    model = keras.Model(inputs, gat.GraphAttention(3)(inputs))
    model.compile("adam", LOSS, run_eagerly=True)
    with pytest.raises(ValueError, match=r"graph_dataset\(.*class_weight="):
        model.fit(gat.graph_dataset(graph, "train"), class_weight={0: 5}, shuffle=False)
    (mapped,) = gat.graph_dataset(graph, "train").map(lambda inputs, labels, weights: labels[0])
    assert_close(mapped, labels)
    losses = -log_softmax(model.layers[-1]([x, graph.adjacency]), axis=1)[np.arange(12), labels]
    loss = model.evaluate(gat.graph_dataset(graph, "train", class_weight={0: 5, 2: 0.5}), verbose=0)
    assert_close(loss, (losses * np.array([5, 1, 0.5])[labels])[:8].mean())


def test_in_a_complete_graphs_bias_every_node_attends_to_all(rng):
    x, bias = random_graph(rng, 1, 4)[0], process.adj_to_bias(np.ones((1, 4, 4)), [4])
    keras.utils.set_random_seed(1)
    output = layers.attn_head(x, 3, bias, None)
    keras.utils.set_random_seed(1)
    head = gat.GraphAttention(3)
    head.build([x.shape, bias.shape])
    assert not bias.any()
    assert_close(output[0], attention_output(head, x[0], np.ones((4, 4))))


@pytest.mark.parametrize(("batch_size", "width"), [(1, 3), (2, 400)], ids=["dense", "sparse"])
def test_graphs_of_any_sizes_come_unchanged_in_four_shapes(batch_size, width, rng):
    sizes = np.sort(np.geomspace(2, 120, 13).astype(int))
    graphs = [
        dgi.Graph.from_arrays(
            random_graph(rng, size)[1], sp.random_array((size, width), density=3 / width, rng=rng)
        )
        for size in sizes
    ]
    shapes, members = set(), iter(graphs)
    for (inputs,) in dgi.graph_dataset(graphs, batch_size):
        parts = tf.nest.flatten(inputs, expand_composites=True)
        shapes.add((*(tuple(part.shape) for part in parts), *inputs[1].dense_shape.numpy()))
        assert isinstance(inputs[0], tf.SparseTensor) == (width == 400)
        dense = (tf.sparse.to_dense(x) if isinstance(x, tf.SparseTensor) else x for x in inputs)
        for x, adjacency, mask, graph in zip(*dense, members, strict=False):
            size, padding = graph.num_nodes, len(x) - graph.num_nodes
            assert_close(x[:size], sp.coo_array(graph.features).toarray())
            assert_close(adjacency, np.pad(graph.adjacency.toarray(), (0, padding)))
            assert_close(mask, np.arange(len(x)) < size)
    assert len(shapes) == (3 if batch_size == 1 else 4) and not list(members)


def test_a_compiled_fit_on_padded_graphs_takes_the_steps_of_unpadded_ones(rng):
    arrays = [(*random_graph(rng, size), rng.integers(2, size=size)) for size in (6, 11, 8)]
    graphs = [gat.Graph.from_arrays(a, x, y, train_mask=y >= 0, directed=True) for x, a, y in arrays]
    model = randomized(gat.GAT(2, [], [1]), rng, (None, None, 5))
    expected = weights_of(model)
    for x, adjacency, labels in arrays:
        with tf.GradientTape() as tape:
            tape.watch(expected)
            loss = LOSS(labels, attention(expected, x, adjacency)[0][:, 0]) * len(x) * 3 / 25
        expected = {name: expected[name] - step for name, step in tape.gradient(loss, expected).items()}
    model.compile(keras.optimizers.SGD(1.0), LOSS, jit_compile=True)
    model.fit(gat.graph_dataset(graphs, "train"), shuffle=False, verbose=0)
    assert_close(weights_of(model), expected)


def test_a_dataset_checks_what_xla_would_not():
    graph = gat.Graph.from_arrays(np.ones((3, 3)), np.eye(3))
    outside = sp.csr_array(([1.0], [7], [0, 1, 1, 1]), shape=(3, 3))
    for change, message in (({"adjacency": outside}, "edge from node 7"), ({"features": np.eye(2)}, "2, 2")):
        with pytest.raises(gat.InputError, match=message):
            gat.graph_dataset([graph, dataclasses.replace(graph, **change)])


def test_a_gpu_without_xla_runs_uncompiled(rng, without_xla):
    x, adjacency = random_graph(rng, 6)
    layer = randomized(gat.GraphAttention(2), rng, x.shape)
    run = tf.function(lambda: layer([x, sparse(adjacency)]), autograph=False)
    assert not xla.can_compile()
    assert_close(run(), attention_output(layer, x, adjacency))
    functions = run.get_concrete_function().graph.as_graph_def().library.function
    assert functions and not any(function.attr["_XlaMustCompile"].b for function in functions)


@pytest.mark.parametrize("package", ["gat", "dgi"])
def test_another_backend_gets_one_message(package):
    command, root = [sys.executable, "-c", f"import {package}"], Path(__file__).parents[2]
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert result.stderr.endswith("not jax. Set KERAS_BACKEND=tensorflow.\n")
