"""Spektral, on Keras 2."""

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from spektral.layers import GATConv

from benchmarks.inputs import Training, dense, with_self_loops
from benchmarks.timing import Call

Features = tf.Tensor | tf.SparseTensor


def sparse_tensor(matrix: sp.csr_array) -> tf.SparseTensor:
    entries = matrix.tocoo()
    return tf.SparseTensor(np.stack(entries.coords, axis=1).astype(np.int64), entries.data, entries.shape)


def gat(inputs: Training) -> Call:
    return _gat(inputs, tf.constant(dense(inputs.features)))


def gat_sparse_features(inputs: Training) -> Call:
    return _gat(inputs, sparse_tensor(sp.csr_array(inputs.features)))


def _gat(inputs: Training, features: Features) -> Call:
    recipe = inputs.recipe
    adjacency = sparse_tensor(with_self_loops(inputs.adjacency))
    train, val = (np.flatnonzero(mask) for mask in (inputs.train_mask, inputs.val_mask))
    labels = inputs.labels.astype(np.int64)
    options = {"dropout_rate": recipe.dropout, "add_self_loops": False}
    layers = [
        GATConv(recipe.hid_units[0], recipe.n_heads[0], activation="elu", **options),
        GATConv(inputs.num_outputs, recipe.n_heads[1], concat_heads=False, **options),
    ]
    optimizer = tf.keras.optimizers.legacy.Adam(recipe.lr, epsilon=1e-8)

    def forward(x: Features, rows: np.ndarray, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        for layer in layers:
            x = layer([drop(x) if training else x, adjacency], training=training)
        logits = tf.gather(x, rows)
        return logits, tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels[rows], logits))

    def drop(x: Features) -> Features:
        if isinstance(x, tf.SparseTensor):
            return tf.SparseTensor(x.indices, drop(x.values), inputs.features.shape)
        return tf.nn.dropout(x, recipe.dropout)

    @tf.function  # XLA makes it no faster
    def epoch(features: Features) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = forward(features, train, training=True)[1]
            weights = [weight for layer in layers for weight in layer.trainable_weights]
            loss += recipe.l2_coef * tf.add_n([tf.nn.l2_loss(weight) for weight in weights])
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        logits, loss = forward(features, val, training=False)
        return loss, tf.reduce_mean(tf.cast(tf.argmax(logits, axis=1) == labels[val], tf.float32))

    return lambda: [value.numpy() for value in epoch(features)]
