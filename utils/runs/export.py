"""A trained model as a SavedModel, which serves graphs of any size with TensorFlow alone."""

from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from utils.data.encoding import Encoding
from utils.errors import InputError
from utils.ops.checks import require_indices
from utils.runs.trained import Trained


def export_saved_model(
    trained: Trained,
    path: str | Path,
    outputs: Callable[[list[tf.Tensor | tf.SparseTensor]], dict[str, tf.Tensor]],
) -> None:
    """Write a SavedModel whose `serve` encodes and scales raw features and reads edges as training did."""
    if Path(path).exists():
        raise InputError(f"{path} exists. Export to a new folder.")

    encoding = trained.encoding

    def serve(
        features: tf.Tensor, edges: tf.Tensor, weights: tf.Tensor, categories: tf.Tensor | None = None
    ) -> dict[str, tf.Tensor]:
        if encoding:
            features = encoding.formula(features, _places(categories, encoding), tf.experimental.numpy)
            features = tf.ensure_shape(features, [None, trained.num_features])
        size = tf.shape(features, tf.int64)[0]
        require_indices(edges, size, "The nodes in edges")
        keys = edges[:, 1] * size + edges[:, 0]
        if not trained.reading["directed"]:
            keys, weights = tf.concat([keys, edges[:, 0] * size + edges[:, 1]], 0), tf.tile(weights, [2])
        keys, places = tf.unique(keys)
        weights = tf.math.unsorted_segment_max(weights, places, tf.size(keys))
        weights /= tf.where(tf.reduce_all(weights == 1), 1.0, trained.scaling.weight_unit)
        adjacency = tf.SparseTensor(tf.stack([keys // size, keys % size], 1), weights, [size, size])
        scaled = tf.cast(trained.scaling.formula(features, tf.experimental.numpy), tf.float32)
        results = outputs([scaled, adjacency])
        return {name: tf.debugging.check_numerics(value, name) for name, value in results.items()}

    module = tf.Module()
    module.weights = [variable.value for variable in trained.model.variables]
    specs = [
        ([None, len(encoding.numbers) if encoding else trained.num_features], tf.float64, "features"),
        ([None, 2], tf.int64, "edges"),
        ([None], tf.float32, "weights"),
    ]
    if encoding and encoding.categories:
        specs.append(([None, len(encoding.categories)], tf.string, "categories"))
    module.serve = tf.function(
        serve, input_signature=[tf.TensorSpec(*spec) for spec in specs], autograph=False
    )
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), signatures=module.serve, options=options)


def _places(categories: tf.Tensor, encoding: Encoding) -> list[tf.Tensor]:
    """Each cell's place among its column's categories, or -1. It is spelled as the readers spell it."""
    places = []
    for column, values in enumerate(encoding.categories.values()):
        spaced = tf.strings.regex_replace(categories[:, column], r"[\s\p{Z}]+", " ")
        cells = tf.strings.lower(tf.strings.strip(spaced), encoding="utf-8")
        equal = tf.strings.regex_replace(cells, r"^(0|-?[1-9]\d*)\.0*$", r"\1")[:, None] == values
        places.append(tf.where(tf.reduce_any(equal, 1), tf.argmax(equal, 1), -1))
    return places
