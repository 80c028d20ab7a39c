"""Pruning, sampling, batches of graphs and layer-wise inference all give the whole graph's values."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from support import NO_DROPOUT, ONE_LAYER, first_example, random_graph

import dgi
import gat
from dgi import training as dgi_training
from gat import training as gat_training
from utils.batches import layerwise
from utils.batches.graph_sets import GraphSet
from utils.batches.loader import Loader, tensors
from utils.batches.neighborhoods import Neighborhoods
from utils.batches.sampling import Sample
from utils.batches.streams import Stream
from utils.data.scaling import Scaling
from utils.ops import tuning
from utils.ops.blocks import SparseBlock
from utils.runs.evaluate import evaluate
from utils.runs.learner import seeded
from utils.runs.run import run

pytestmark = pytest.mark.usefixtures("uncompiled")


@pytest.fixture
def uncompiled():
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


def loss_and_gradients(model, loss):
    with tf.GradientTape() as tape:
        value = loss()
    return [value, *tape.gradient(value, model.trainable_variables)]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"dense": True},
        {"v2": True, "hid_units": (4, 4), "n_heads": (2, 2, 1)},
        {"batch_size": 100, "fanout": (60, 60)},
        {"batch_size": 100, "fanout": (60, 60), "model": "gcn"},
        {"graphs_per_batch": 5},
        {"model": "modern", "width": 8, "hidden_drop": 0, "residual": True},
        {"model": "modern", "width": 8, "hidden_drop": 0, "batch_size": 100, "fanout": (60, 60)},
    ],
    ids=str,
)
@pytest.mark.parametrize("seed", range(2))
def test_a_full_batch_gives_the_whole_graphs_loss_and_gradients(settings, seed):
    graph = random_graph(degree=1.5, graphs=5 * ("graphs_per_batch" in settings), directed=True, seed=seed)
    recipe = gat.RECIPES["simple"].changed(scaling="none", **NO_DROPOUT, **settings)
    plan = gat_training.plan(graph, recipe)
    model, example = plan.new_model(), first_example(plan)

    def whole():
        logits = model([graph.features, plan.loader.scaling.edges(graph.adjacency).toarray()])
        return gat.masked_softmax_cross_entropy(logits, np.eye(3)[graph.labels], graph.train_mask)

    ours = loss_and_gradients(model, lambda: gat_training.training_loss(model, example))
    for value, expected in zip(ours, loss_and_gradients(model, whole), strict=True):
        assert_allclose(value, expected, atol=2e-6)


@pytest.mark.parametrize("settings", [{}, {"residual": True}, {"attn_drop": 0.5}], ids=str)
@pytest.mark.parametrize("sparse", [False, True])
def test_a_sample_gives_the_same_loss_and_gradients_as_a_table(settings, sparse, monkeypatch):
    graph = random_graph(degree=6, directed=True)
    if sparse:
        graph = replace(graph, features=sp.random_array((60, 200), density=0.01, rng=0, dtype="f").tocsr())
    wide = {"hid_units": (16,), "n_heads": (2, 1), "batch_size": 7, "fanout": (3, 4), "scaling": "none"}
    plan = gat_training.plan(graph, gat.RECIPES["simple"].changed(**NO_DROPOUT | wide | settings))

    def results(is_table):
        model, example = seeded(plan.new_model, 0), first_example(plan)
        assert example[0].blocks[0].is_table == is_table
        return loss_and_gradients(model, lambda: gat_training.training_loss(model, example))

    ours = results(is_table=True)
    monkeypatch.setattr(SparseBlock, "as_table", lambda block, width: block)
    for value, expected in zip(ours, results(is_table=False), strict=True):
        assert_allclose(value, expected, atol=2e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: gat.GAT(3, skip_everywhere=True),
        lambda: gat.ModernGAT(3, width=4, residual=True),
        lambda: dgi.SkipEncoder(4),
        lambda: dgi.ConcatEncoder(4),
    ],
)
@pytest.mark.parametrize("sparse", [False, True])
def test_layerwise_chunks_give_the_whole_graphs_output(build, sparse, monkeypatch):
    graph, model = random_graph(directed=True), build()
    if sparse:
        features = sp.random_array((60, 50), density=0.015, rng=0)
        graph = gat.Graph.from_arrays(graph.adjacency, features, directed=True)
    expected = model([graph.features, graph.adjacency]).numpy()
    monkeypatch.setattr(tuning, "CHUNK_VALUES", 100 * max(hop.output_width for hop in model.hops))
    loader, targets = Loader(graph, Scaling("none"), len(model.hops)), np.array([41, 3, 17])
    assert len(list(layerwise.chunks(model.hops[0], loader, np.arange(60), None))) > 1
    assert_allclose(layerwise.outputs(model.hops, loader), expected, atol=1e-5)
    assert_allclose(layerwise.outputs(model.hops, loader, targets), expected[targets], atol=1e-5)


def test_sampling_is_uniform_and_without_repeats():
    ranks = Sample(3, key=7).ranks(np.arange(20_000), np.full(20_000, 10))
    assert (np.diff(np.sort(ranks)) > 0).all()
    assert_allclose(np.bincount(ranks.ravel()) / 20_000, np.full(10, 0.3), atol=0.012)
    assert (ranks != Sample(3, key=8).ranks(np.arange(20_000), np.full(20_000, 10))).mean() > 0.8


@pytest.mark.parametrize("replace", [False, True])
def test_a_node_keeps_the_same_real_neighbours_in_any_batch(replace):
    adjacency = random_graph(degree=6, directed=True).adjacency
    neighborhoods, sample = Neighborhoods(adjacency), Sample(4, 1, replace)

    def kept(receivers):
        senders, block = neighborhoods.hop(np.array(receivers), sample)
        return sorted(senders[block.matrix.columns[block.matrix.rows == receivers.index(node)]])

    for node in range(2, 60):
        neighbors = set(adjacency[[node]].indices) - {node}
        assert kept([node]) == kept([1, -1, node, 0])
        assert set(kept([node])) <= neighbors | {node}
        assert len(kept([node])) == 1 + (4 * bool(neighbors) if replace else min(4, len(neighbors)))


def test_an_epoch_visits_each_item_once_and_can_start_anywhere():
    stream = Stream(np.arange(10) * 2, np.ones(10), 4, lambda items, count, key: (items.tolist(), key))
    steps = stream.shares(seed=3, start=0, replicas=range(1), total=1)
    batches = [next(steps)[0] for _ in range(6)]
    first, second = (sum((items for items, _ in part), []) for part in (batches[:3], batches[3:]))
    assert sorted(first) == sorted(second) == list(range(0, 20, 2)) and first != second
    assert len({key for _, key in batches}) == 6
    assert next(stream.shares(3, 4, range(1), 1))[0] == batches[4]


def test_a_stream_starts_no_tuner_whose_thread_could_delay_its_end():
    stream = Stream(np.arange(4), np.ones(4), 2, lambda items, *_: items)
    assert stream.distributed(tf.distribute.get_strategy(), 0, 0).options().autotune.enabled is False


def test_inductive_dgi_sees_training_graphs_alone_and_another_as_the_negative():
    graph = random_graph(graphs=5, labels=2)
    recipe = dgi.RECIPES["ppi"].changed(hid_units=4, scaling="none", negative_drop=0.5)
    shares = dgi_training.plan(graph, recipe).batches.shares(0, 0, range(1), 1)
    training = graph.features[graph.train_mask].astype(np.float32).reshape(3, 12, 6)
    for _ in range(6):
        (positive, _, mask), (negative, _, negative_mask) = next(shares)[0]
        positive, negative = positive[mask], negative[negative_mask]
        own = [np.array_equal(positive, features) for features in training]
        other = [np.array_equal(negative, 2 * features * (negative != 0)) for features in training]
        assert sum(own) == sum(other) == 1 and own != other
        assert 0.25 < (negative == 0).mean() < 0.75


def test_memory_mapped_features_are_scaled_batch_by_batch(tmp_path, monkeypatch):
    graph = random_graph()
    np.save(tmp_path / "features.npy", graph.features)
    mapped = gat.Graph.from_arrays(graph.adjacency, np.load(tmp_path / "features.npy", mmap_mode="r"))
    scaling, nodes = Scaling.fit("standard", graph), np.array([5, 2, 9])
    expected = Loader(graph, scaling, 1).rows(nodes)
    monkeypatch.setattr(Loader, "_scaled", None)
    assert_array_equal(Loader(mapped, scaling, 1).rows(nodes), expected)


def test_one_layer_takes_graphs_whose_chunks_differ_in_width():
    tf.config.run_functions_eagerly(False)
    layer, features = gat.GCN(2), np.random.default_rng(0).normal(size=(3000, 2))
    graphs = [
        sp.diags_array([1.0] * count, offsets=range(1, count + 1), shape=(3000, 3000)) for count in (1, 2)
    ]
    prepared = list(map(gat.prepare_graph, graphs))
    assert len({graph.matrix.layouts[0].first.entries.shape[1] for graph in prepared}) == 2
    for graph, plain in zip(prepared, graphs, strict=True):
        assert_allclose(layer([features, graph]), layer([features, plain]), atol=1e-5)


def test_sparse_and_dense_graphs_of_a_set_get_chunks_of_one_width():
    blocks = [sp.random_array((400, 400), density=density, rng=0) for density in (0.002, 0.1)]
    graph = gat.Graph.from_arrays(sp.block_diag(blocks), np.ones((800, 1)), graph_ids=np.arange(800) // 400)
    matrices = [
        GraphSet(Loader(graph, Scaling("none"), 1)).joined([member]).blocks[0].matrix for member in (0, 1)
    ]
    assert len(matrices[0].rows) < len(matrices[1].rows) / 8
    assert [matrix.layouts[0].first.entries.shape[1] for matrix in matrices] == [16, 16]


def test_laid_out_batches_have_room_for_a_node_that_all_others_hear(monkeypatch):
    monkeypatch.setattr(tuning, "LARGE_GRAPH_ENTRIES", 0)
    star = np.zeros((32, 32))
    star[1:, :2] = 1
    features = np.random.default_rng(0).normal(size=(64, 3))
    adjacency, ids = sp.block_diag([star, np.eye(32, k=1)]), np.arange(64) // 32
    graph, layer = gat.Graph.from_arrays(adjacency, features, graph_ids=ids, directed=True), gat.GCN(2)
    batch = tensors(GraphSet(Loader(graph, Scaling("none"), 1)).joined([0]))
    assert batch.adjacency.matrix.layouts
    ours, expected = (
        loss_and_gradients(layer, lambda inputs=inputs: tf.reduce_sum(layer(inputs) ** 2))
        for inputs in ([batch.features, batch.adjacency], [features[:32], star])
    )
    for value, other in zip(ours, expected, strict=True):
        assert_allclose(value, other, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:Even though")  # tf.data traces its generator all the same
def test_steps_that_share_a_call_stop_at_each_epochs_end(monkeypatch):
    graph, recipe = random_graph(120, graphs=12), ONE_LAYER.changed(graphs_per_batch=1, epochs=2)
    histories = []
    for steps in (1, 3):
        monkeypatch.setattr(tuning, "SHORT_STEPS_PER_CALL", steps)
        plan = gat_training.plan(graph, recipe)
        histories.append(run(plan, 0, tf.distribute.get_strategy()).state.history)
    assert plan.batches.steps_per_epoch % 3
    assert histories[0] == histories[1]


@pytest.mark.parametrize("large_above", [0, 5000])
def test_each_copy_of_a_graph_in_a_stack_hears_itself(large_above, monkeypatch):
    monkeypatch.setattr(tuning, "LARGE_GRAPH_ENTRIES", large_above)
    graph, layer = random_graph(degree=12, graphs=2), gat.GCN(2)
    batch = GraphSet(Loader(graph, Scaling("none"), 1)).stacked(np.array([1, 1]), 2)
    batch.features[1] *= -1
    outputs = layer(list(tensors((batch.features, batch.adjacency))))
    for output, sign in zip(outputs, (1, -1), strict=True):
        expected = layer([sign * graph.features, graph.adjacency])[30:]
        assert_allclose(output[:30], expected, atol=1e-5)


def test_validation_layer_by_layer_gives_the_values_of_validation_at_once(monkeypatch):
    graph, recipe = random_graph(), gat.RECIPES["cora"].changed(batch_size=8)
    at_once = gat_training.plan(graph, recipe)
    monkeypatch.setattr(tuning, "LAYERWISE_ABOVE_VALUES", 0)
    by_layer, model = gat_training.plan(graph, recipe).schedule.validation, at_once.new_model()
    assert at_once.schedule.validation.example and not by_layer.example

    logits = model([at_once.loader.rows(np.arange(60)), graph.adjacency]).numpy()[graph.val_mask]
    labels = graph.labels[graph.val_mask]
    loss = -log_softmax(logits.astype(float), axis=1)[np.arange(len(labels)), labels].mean()
    for held_out in (at_once.schedule.validation, by_layer):
        assert_allclose(
            evaluate(model, held_out), [loss, np.mean(logits.argmax(axis=1) == labels)], atol=1e-5
        )
