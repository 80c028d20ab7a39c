"""Graphs as the `tf.data` streams that Keras's `fit`, `evaluate` and `predict` take."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.graph_sets import nodes_by_graph, stack
from utils.batches.neighborhoods import pad
from utils.data.features import Matrix, to_dense
from utils.data.graph import Graph
from utils.errors import InputError
from utils.ops import tuning

SPLITS = ("train", "val", "test")


def labelled_dataset(
    graphs: Graph | Sequence[Graph],
    split: str | None = None,
    batch_size: int = 1,
    class_weight: Mapping[int, float] | None = None,
) -> tf.data.Dataset:
    """Batches of `((features [B, N, D], adjacency [B, N, N]), labels, weights)`, padded to a few sizes.

    The weights pick the nodes of `split`: "train", "val" or "test". Without one, only the inputs are given.
    `class_weight` multiplies them for the classes that it names.
    """
    if split is None:
        return unlabelled_dataset(graphs, batch_size).map(lambda inputs: (inputs[:2],))
    if split not in SPLITS:
        raise InputError(f"split must be one of {', '.join(SPLITS)}, not {split!r}.")
    members = [graph for graph in _separate(graphs) if getattr(graph, f"{split}_mask").any()]
    if not members:
        raise InputError(f"No graph has labelled nodes in the split {split!r}.")
    if class_weight and members[0].multilabel:
        raise InputError("class_weight needs one class for each node, and these nodes have several labels.")
    # Keras averages over all of a graph's nodes, then over graphs. This gives the mean over the split.
    share = len(members) / sum(getattr(graph, f"{split}_mask").sum() for graph in members)
    elements = []
    for batch, (*inputs, mask) in _batches(members, batch_size):
        labels = stack([np.maximum(np.asarray(graph.labels), 0) for graph in batch], mask.shape)
        weights = stack([getattr(graph, f"{split}_mask") for graph in batch], mask.shape)
        weights = weights * np.float32(share * mask.shape[1])
        for label, weight in (class_weight or {}).items():
            weights[labels == label] *= weight
        elements.append((tuple(inputs), labels, weights))
    return _explaining_class_weight(_dataset(elements))


def unlabelled_dataset(graphs: Graph | Sequence[Graph], batch_size: int = 1) -> tf.data.Dataset:
    """Batches of `((features [B, N, D], adjacency [B, N, N], mask [B, N]),)`. Padding is masked out."""
    return _dataset([(inputs,) for _, inputs in _batches(_separate(graphs), batch_size)])


def _explaining_class_weight(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Keras applies `class_weight` by `map`, and refuses it beside sample weights without advice."""

    def explained(map_func: Callable, *args: object, **kwargs: object) -> tf.data.Dataset:
        if getattr(map_func, "__name__", "") == "class_weights_map_fn":
            raise InputError('Weigh classes in the data: graph_dataset(graph, "train", class_weight=...).')
        return tf.data.Dataset.map(dataset, map_func, *args, **kwargs)

    dataset.map = explained
    return dataset


def _separate(graphs: Graph | Sequence[Graph]) -> list[Graph]:
    given = [graphs] if isinstance(graphs, Graph) else list(graphs)
    for graph in given:  # under XLA, a bad index passes in silence
        size, width, adjacency = graph.num_nodes, given[0].features.shape[1], sp.csr_array(graph.adjacency)
        if (shapes := (adjacency.shape, graph.features.shape)) != ((size, size), (size, width)):
            raise InputError(f"{graph.name} has shapes {shapes}, not {(size, size), (size, width)}.")
        if (outside := adjacency.indices[(adjacency.indices < 0) | (adjacency.indices >= size)]).size:
            raise InputError(f"{graph.name} has {size} nodes, but an edge from node {outside[0]}.")
    if isinstance(graphs, Graph) and graphs.graph_ids is not None:
        return list(map(graphs.subgraph, nodes_by_graph(graphs)))
    return given


def _batches(graphs: list[Graph], count: int) -> list[tuple[list[Graph], tuple]]:
    """Each batch's graphs, and their features, adjacency and mask."""
    if count < 1 or not graphs:
        raise InputError(f"There are {len(graphs)} graphs and batch_size is {count}; both must be 1 or more.")
    batches = [graphs[start : start + count] for start in range(0, len(graphs), count)]
    sizes = np.array([max(graph.num_nodes for graph in batch) for batch in batches])
    kinds = np.sum([sizes * ratio <= sizes.max() for ratio in tuning.DATASET_SIZE_RATIOS], axis=0)
    shapes = [(len(batch), sizes[kinds == kind].max()) for batch, kind in zip(batches, kinds, strict=True)]
    shaped, first = list(zip(batches, shapes, strict=True)), graphs[0].features
    density = 1 if isinstance(first, np.ndarray) else first.nnz / np.prod(first.shape)
    if density < tuning.SPARSE_BELOW_WITHOUT_LAYOUTS:
        features = _padded([_sparse([g.features for g in b], (*s, first.shape[1])) for b, s in shaped])
    else:
        features = [stack([to_dense(g.features) for g in b], s).astype(np.float32) for b, s in shaped]
    adjacencies = _padded([_sparse([g.adjacency for g in b], (*s, s[1])) for b, s in shaped])
    masks = [stack([np.ones(g.num_nodes, bool) for g in b], s) for b, s in shaped]
    return list(zip(batches, zip(features, adjacencies, masks, strict=True), strict=True))


def _sparse(matrices: list[Matrix], shape: tuple[int, ...]) -> sp.coo_array:
    parts = [sp.coo_array(matrix, dtype=np.float32) for matrix in matrices]
    coords = np.hstack([[np.full(part.nnz, place), *part.coords] for place, part in enumerate(parts)])
    return sp.coo_array((np.concatenate([part.data for part in parts]), tuple(coords)), shape)


def _padded(batches: list[sp.coo_array]) -> list[tf.SparseTensor]:
    """Stored zeros, each in a place of its own, give the batches of one shape one number of entries."""
    capacities = {batch.shape: batch.nnz for batch in sorted(batches, key=lambda batch: batch.nnz)}
    tensors = []
    for batch in batches:
        places, capacity = np.ravel_multi_index(batch.coords, batch.shape), capacities[batch.shape]
        places = np.append(places, np.setdiff1d(np.arange(capacity), places, assume_unique=True))[:capacity]
        indices = np.column_stack(np.unravel_index(np.sort(places), batch.shape))
        tensors.append(tf.SparseTensor(indices, pad(batch.data, capacity)[places.argsort()], batch.shape))
    return tensors


def _dataset(elements: list[tuple]) -> tf.data.Dataset:
    specs = [tf.nest.map_structure(tf.type_spec_from_value, element) for element in elements]
    common = tf.nest.map_structure(lambda first, *rest: first.most_specific_common_supertype(rest), *specs)
    dataset = tf.data.Dataset.from_generator(lambda: elements, output_signature=common)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(elements))).cache()
