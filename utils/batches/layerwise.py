"""A model's exact outputs, one layer and one chunk of nodes at a time, in bounded memory."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from utils.batches.loader import Batch, Loader, tensors
from utils.batches.neighborhoods import PADDING, pad
from utils.errors import memory_limit
from utils.nn.base import GraphLayer
from utils.ops import tuning
from utils.ops.xla import inlined, padded_size


def outputs(layers: Sequence[GraphLayer], loader: Loader, targets: np.ndarray | None = None) -> np.ndarray:
    """The last layer's output for the targets, by default all nodes."""
    num_nodes = loader.graph.num_nodes
    if targets is None:
        fields = [np.arange(num_nodes)] * len(layers)
    else:
        fields = loader.neighborhoods.field(targets, len(layers) - 1)
    hidden = None
    for layer, receivers in zip(layers, reversed(fields), strict=True):
        output = _allocate(num_nodes, layer.output_width)
        small = loader.graph.adjacency.nnz * _projected_width(layer) < tuning.UNCOMPILED_BELOW_VALUES
        for nodes, batch in chunks(layer, loader, receivers, hidden):
            output[nodes] = np.asarray(inlined(layer, batch.inputs) if small else layer(batch.inputs))[
                : len(nodes)
            ]
        hidden = output
    return output if targets is None else output[targets]


def chunks(
    layer: GraphLayer, loader: Loader, receivers: np.ndarray, hidden: np.ndarray | None
) -> Iterator[tuple[np.ndarray, Batch]]:
    """Runs of the receivers, each with its inputs: the layer below's `hidden` output, or the features."""
    projected, given = _projected_width(layer), float(layer.width)
    if hidden is None and loader.density < tuning.SPARSE_BELOW_WITHOUT_LAYOUTS:
        given *= loader.density * projected
    all_senders_fit = given * loader.graph.num_nodes <= tuning.CHUNK_VALUES
    entries = (loader.neighborhoods.counts[receivers] + 1).cumsum()
    chunk_of_node = entries * (projected if all_senders_fit else max(projected, given)) // tuning.CHUNK_VALUES

    def cut(nodes: np.ndarray) -> tuple[np.ndarray, Batch]:
        senders, blocks = loader.padded_hops(pad(nodes, padded_size(len(nodes), 1), PADDING), [None])
        features = loader.padded_features(senders) if hidden is None else hidden.take(senders, axis=0)
        with tf.device("cpu"):  # the caller's device scope does not reach this thread
            return nodes, Batch(senders, *tensors((features, blocks)))

    first, *others = np.split(receivers, np.flatnonzero(np.diff(chunk_of_node)) + 1)
    with ThreadPoolExecutor(1) as pool:  # cuts the next chunk while this one is used
        ready = cut(first)
        for nodes in others:
            coming = pool.submit(cut, nodes)
            yield ready
            ready = coming.result()
        yield ready


def _projected_width(layer: GraphLayer) -> int:
    return getattr(layer, "heads", 1) * layer.units


def _allocate(rows: int, width: int) -> np.ndarray:
    if 4 * rows * width < memory_limit() / 8:
        return np.zeros((rows, width), np.float32)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, np.float32, shape=(rows, width))
