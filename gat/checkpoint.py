"""The TensorFlow 1 checkpoints that the original's scripts write."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from gat.recipes import CORA, Recipe
from gat.training import build_model
from utils.data.scaling import Scaling
from utils.errors import InputError
from utils.runs.trained import Trained

Head = dict[str, np.ndarray]


def checkpoint_prefix(path: Path) -> Path | None:
    """The checkpoint meant by its prefix, by one of its files, or by a folder that holds it alone."""
    indexes = (
        list(path.glob("*.index")) if path.is_dir() else [Path(f"{path}.index"), path.with_suffix(".index")]
    )
    found = {index.with_suffix("") for index in indexes if index.is_file()}
    return found.pop() if len(found) == 1 else None


def read_checkpoint(prefix: Path) -> Trained[Recipe]:
    """The architecture follows from the variables' shapes. The activation is taken to be the scripts' ELU."""
    try:
        heads = list(_heads(prefix))
    except (tf.errors.OpError, ValueError, IndexError) as error:
        raise InputError(f"Cannot read the checkpoint {prefix} ({error}). Copy all its files.") from error
    layers = [list(group) for _, group in itertools.groupby(heads, lambda head: head["kernel"].shape)]
    shapes = [layer[0]["kernel"].shape for layer in layers]
    chained = all(len(layer) * a[1] == b[0] for layer, a, b in zip(layers, shapes, shapes[1:], strict=False))
    if len(layers) < 2 or not chained:
        raise InputError(
            f"Cannot tell a GAT's layers apart in {prefix}. Give a checkpoint of the original scripts."
        )

    residual = any("skip_kernel" in head for head in heads)
    recipe = CORA.changed(
        hid_units=[units for _, units in shapes[:-1]], n_heads=[*map(len, layers)], residual=residual
    )
    num_features, num_classes = shapes[0][0], shapes[-1][1]
    model = build_model(recipe, num_features, num_classes)
    for hop, layer in zip(model.hops, layers, strict=True):
        for weight in hop.weights:
            weight.assign(np.stack([head[weight.name] for head in layer], axis=1 if weight.ndim == 3 else 0))
    return Trained("gat", model, recipe, Scaling("rows"), num_features, (), (), False, {"directed": False})


def _heads(prefix: Path) -> Iterator[Head]:
    """TensorFlow 1 numbered the variables as they were made: for each head three or four convolutions."""
    reader = tf.train.load_checkpoint(str(prefix))

    def numbered(scope: str) -> Iterator[str]:
        return itertools.chain([scope], (f"{scope}_{number}" for number in itertools.count(1)))

    convolutions = list(
        itertools.takewhile(lambda name: reader.has_tensor(f"{name}/kernel"), numbered("conv1d"))
    )
    starts = [place for place, name in enumerate(convolutions) if not reader.has_tensor(f"{name}/bias")]
    for start, end, scope in zip(starts, [*starts[1:], len(convolutions)], numbered("BiasAdd"), strict=False):
        projection, *others = convolutions[start:end]
        head = {
            "kernel": reader.get_tensor(f"{projection}/kernel")[0],
            "bias": reader.get_tensor(f"{scope}/biases"),
        }
        for part, name in zip(("self", "neighbor", "skip"), others, strict=False):
            kernel, bias = reader.get_tensor(f"{name}/kernel")[0], reader.get_tensor(f"{name}/bias")
            head[f"{part}_kernel"], head[f"{part}_bias"] = (
                (kernel, bias) if part == "skip" else (kernel[:, 0], bias[0])
            )
        yield head
