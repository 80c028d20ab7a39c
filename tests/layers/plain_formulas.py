"""The papers' equations on dense float64 matrices, and small inputs for them."""

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.testing import assert_allclose

import gat


def sparse(array):
    return tf.sparse.from_dense(array)


FORMS = {"dense": np.asarray, "sparse": sparse, "prepared": gat.prepare_graph}


def random_graph(rng, *nodes, width=5, density=0.3):
    """Features, and a directed adjacency without self-loops."""
    adjacency = (rng.random((*nodes, nodes[-1])) < density) & ~np.eye(nodes[-1], dtype=bool)
    return rng.normal(size=(*nodes, width)).astype(np.float32), adjacency.astype(np.float32)


def randomized(layer, rng, *shapes):
    """Built, with no weight at zero, where a misplaced one would not show."""
    layer.build([*shapes[:1], (None, None), *shapes[1:]])
    for weight in layer.trainable_weights:
        weight.assign(rng.uniform(-0.7, 0.7, weight.shape))
    return layer


def weights_of(layer):
    return {weight.name: tf.constant(weight.numpy(), tf.float64) for weight in layer.trainable_weights}


def assert_close(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True):
        ours, theirs = (np.asarray(tf.convert_to_tensor(part), float) for part in (ours, theirs))
        assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance, equal_nan=False, strict=True)


def attention(w, x, adjacency, edge_features=None):
    """Each head's output [N, H, F] before the activation, and the coefficients [N, N, H]."""
    x, loops = tf.cast(x, tf.float64), np.eye(len(adjacency), dtype=bool)
    others = (adjacency != 0) & ~loops
    z = tf.einsum("nd,dhf->nhf", x, w["kernel"])
    on_edges = tf.zeros([1, 1, *z.shape[1:]], tf.float64)
    if edge_features is not None:
        shares = others / np.maximum(others.sum(axis=1, keepdims=True), 1)
        means = tf.reduce_sum(shares[..., None] * edge_features, axis=1, keepdims=True)
        on_edges = tf.einsum(
            "ijd,dhf->ijhf", tf.where(loops[..., None], means, edge_features), w["edge_kernel"]
        )
    if "score_kernel" in w:
        own = tf.einsum("nd,dhf->nhf", x, w["self_kernel"]) + w["self_bias"]
        e = tf.reduce_sum(w["score_kernel"] * _leaky(own[:, None] + z[None] + on_edges), -1)
    else:
        own, other = (tf.reduce_sum(z * w[f"{k}_kernel"], -1) + w[f"{k}_bias"] for k in ("self", "neighbor"))
        e = _leaky(own[:, None] + other[None] + tf.reduce_sum(on_edges * w.get("edge_score_kernel", 0), -1))
    exps = tf.exp(e) * (others | loops)[..., None]
    alpha = exps / tf.reduce_sum(exps, axis=1, keepdims=True)
    out = tf.einsum("ijh,jhf->ihf", alpha, z) + w["bias"]
    if "skip_kernel" in w:
        out += tf.einsum("nd,dhf->nhf", x, w["skip_kernel"]) + w["skip_bias"]
    return out, alpha


def attention_output(layer, x, adjacency):
    """For a layer with concatenated heads and no activation."""
    return attention(weights_of(layer), x, adjacency)[0].numpy().reshape(len(x), -1)


def normalized(adjacency, mean=False):
    adjacency = sp.coo_array(adjacency, dtype=float).toarray() + np.eye(adjacency.shape[0])
    degrees = adjacency.sum(axis=1, keepdims=True)
    return adjacency / (degrees if mean else np.sqrt(degrees * degrees.T))


def prelu(x, w):
    return np.where(x > 0, x, w["slope"] * x)


def gcn(layer, x, adjacency, mean=False):
    w = {name: value.numpy() for name, value in weights_of(layer).items()}
    return prelu(normalized(adjacency, mean) @ x @ w["kernel"] + w["bias"], w)


def _leaky(x):
    return tf.maximum(x, 0.2 * x)
