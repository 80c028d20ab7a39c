"""Values recorded from the original programs."""

from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_allclose

import dgi
import gat
from gat.training import training_loss
from utils.batches.loader import Batch, Loader, tensors
from utils.data.scaling import Scaling
from utils.ops.xla import inlined
from utils.runs.learner import Learner, TorchAdam, adam

GOLDEN = Path(__file__).with_name("golden")


def stacked(golden, group, model):
    """The recorded arrays of each head, in the order and layout of the model's fused weights."""
    return [
        np.stack(
            [golden[f"{group}/layer{depth}/head{head}/{weight.name}"] for head in range(layer.heads)],
            axis=1 if weight.ndim == 3 else 0,
        )
        for depth, layer in enumerate(model.hops)
        for weight in layer.weights
    ]


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("name", ["gat_undirected", "gat_directed_residual", "gat_identity_residual"])
def test_gat(name, dense, pruned):
    golden = np.load(GOLDEN / f"{name}.npz")
    adjacency, features, labels, mask = (golden[k] for k in ("adjacency", "features", "labels", "train_mask"))
    shape = golden["logits"].shape[1], golden["hid_units"].tolist(), golden["n_heads"].tolist()
    model = gat.GAT(*shape, residual=bool(golden["residual"]), l2_coef=float(golden["l2_coef"]))
    whole = [features, adjacency if dense else sp.csr_array(adjacency)]
    model.build([features.shape, adjacency.shape])
    model.set_weights(stacked(golden, "weights", model))
    if pruned:
        graph = gat.Graph.from_arrays(adjacency, features, directed=True)
        batch = Loader(graph, Scaling("none"), len(model.hops)).receptive_field(np.flatnonzero(mask), dense)
        example, logits = (batch, labels[mask]), golden["logits"][mask]
    else:
        batch = Batch((), features, (adjacency,) if dense else (gat.prepare_graph(adjacency),))
        example, logits = (batch, np.where(mask, labels, -1)), golden["logits"]
    learner = Learner(lambda: model, lambda: adam(float(golden["lr"])), training_loss, example)

    def results():
        with tf.GradientTape() as tape:
            loss = training_loss(model, learner.data)
        inputs = learner.data[0]
        return model([inputs.features, inputs.adjacency]), loss, tape.gradient(loss, model.weights)

    # Uncompiled, which is quicker for one pass. The updates below are compiled.
    expected = logits, golden["loss"], stacked(golden, "gradients", model)
    for ours, theirs in zip(tf.nest.flatten(inlined(results)), tf.nest.flatten(expected), strict=True):
        assert_allclose(ours, theirs, atol=1e-5, rtol=0)
    updates = (loss for (loss,) in learner.updates(0))
    assert_allclose([next(updates) for _ in range(20)], golden["losses"], atol=1e-5, rtol=0)
    after = inlined(model, whole) if pruned else model(whole)
    assert_allclose(after, golden["logits_after"], atol=1e-4, rtol=0)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array, gat.prepare_graph])
def test_dgi(form):
    golden = np.load(GOLDEN / "dgi.npz")
    features, adjacency = golden["features"], form(golden["adjacency"])
    names = ("kernel", "bias", "slope", "bilinear", "bilinear_bias")
    model = dgi.DGI(6)
    model.build([features.shape, (None, None)])
    model.set_weights([golden[f"weights/{name}"] for name in names])

    def loss(model, shuffled):
        model([features, adjacency], negative=[shuffled, adjacency])
        return model.losses[0]

    negatives = tensors(list(features[golden["permutations"]]))
    with tf.GradientTape() as tape:
        logits = model([features, adjacency], negative=[negatives[0], adjacency])
        first_loss = model.losses[0]
    ours = *model.embed([features, adjacency]), logits, first_loss, *tape.gradient(first_loss, model.weights)
    keys = "embeddings", "readout", "logits", "loss", *(f"gradients/{name}" for name in names)
    for value, key in zip(ours, keys, strict=True):
        assert_allclose(value, golden[key], atol=1e-5, rtol=0, err_msg=key)

    learner = Learner(lambda: model, lambda: TorchAdam(float(golden["lr"])), loss, ())
    losses = [learner.compiled_update(negative) for negative in negatives]
    assert_allclose(losses, golden["losses"], atol=1e-5, rtol=0)
    assert_allclose(model.embed([features, adjacency])[0], golden["embeddings_after"], atol=1e-4, rtol=0)
