"""A trained model as a SavedModel, which serves graphs of any size with TensorFlow alone."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from utils.errors import InputError
from utils.ops.checks import require_indices
from utils.runs.trained import Trained


def export_saved_model(
    trained: Trained, path: str | Path, outputs: Callable[[list[Any]], dict[str, tf.Tensor]]
) -> None:
    """Write a SavedModel whose `serve` scales raw features and reads edges as training did."""
    if Path(path).exists():
        raise InputError(f"{path} exists. Export to a new folder.")

    def serve(features: tf.Tensor, edges: tf.Tensor, weights: tf.Tensor) -> dict[str, tf.Tensor]:
        size = tf.shape(features, tf.int64)[0]
        require_indices(edges, size, "The nodes in edges")
        keys = edges[:, 1] * size + edges[:, 0]
        if not trained.reading["directed"]:
            keys, weights = tf.concat([keys, edges[:, 0] * size + edges[:, 1]], 0), tf.tile(weights, [2])
        keys, places = tf.unique(keys)
        weights = tf.math.unsorted_segment_max(weights, places, tf.size(keys))
        weights /= tf.where(tf.reduce_all(weights == 1), 1.0, trained.scaling.weight_unit)
        adjacency = tf.SparseTensor(tf.stack([keys // size, keys % size], 1), weights, [size, size])
        return outputs(
            [tf.cast(trained.scaling.formula(features, tf.experimental.numpy), tf.float32), adjacency]
        )

    module = tf.Module()
    module.weights = [variable.value for variable in trained.model.variables]
    specs = [
        ([None, trained.num_features], tf.float64, "features"),
        ([None, 2], tf.int64, "edges"),
        ([None], tf.float32, "weights"),
    ]
    module.serve = tf.function(
        serve, input_signature=[tf.TensorSpec(*spec) for spec in specs], autograph=False
    )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), signatures=module.serve, options=options)
