"""Graphs as the `tf.data` streams that Keras's `fit`, `evaluate` and `predict` take."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.graph_sets import nodes_by_graph
from utils.data.features import to_dense
from utils.data.graph import Graph
from utils.errors import InputError
from utils.ops import tuning

SPLITS = ("train", "val", "test")


def labelled_dataset(graphs: Graph | Sequence[Graph], split: str | None = None, batch_size: int = 1) -> Any:
    """Batches of `((features [B, N, D], adjacency [B, N, N]), labels, weights)`, padded to the largest.

    The weights pick the nodes of `split`: "train", "val" or "test". Without one, only the inputs are given.
    """
    if split is None:
        return unlabelled_dataset(graphs, batch_size).map(lambda inputs: (inputs[:2],))
    if split not in SPLITS:
        raise InputError(f"split must be one of {', '.join(SPLITS)}, not {split!r}.")
    members = [graph for graph in _separate(graphs) if getattr(graph, f"{split}_mask").any()]
    if not members:
        raise InputError(f"No graph has labelled nodes in the split {split!r}.")
    batches = list(_batches(members, batch_size))
    masks = [_stack([getattr(graph, f"{split}_mask") for graph in batch]) for batch in batches]
    # Keras averages over all of a graph's nodes, then over graphs. This gives the mean over the split.
    share = len(members) / sum(mask.sum() for mask in masks)
    weights = [mask * np.float32(share * mask.shape[1]) for mask in masks]
    labels = [_stack([np.maximum(np.asarray(graph.labels), 0) for graph in batch]) for batch in batches]
    inputs = _inputs(batches)
    return _dataset([(x[:2], y, w) for x, y, w in zip(inputs, labels, weights, strict=True)])


def unlabelled_dataset(graphs: Graph | Sequence[Graph], batch_size: int = 1) -> Any:
    """Batches of `((features [B, N, D], adjacency [B, N, N], mask [B, N]),)`. Padding is masked out."""
    return _dataset([(inputs,) for inputs in _inputs(list(_batches(_separate(graphs), batch_size)))])


def _separate(graphs: Graph | Sequence[Graph]) -> list[Graph]:
    if not isinstance(graphs, Graph):
        return list(graphs)
    return [graphs] if graphs.graph_ids is None else list(map(graphs.subgraph, nodes_by_graph(graphs)))


def _batches(graphs: list[Graph], size: int) -> Iterator[list[Graph]]:
    if size < 1 or not graphs:
        raise InputError(f"There are {len(graphs)} graphs and batch_size is {size}; both must be 1 or more.")
    return (graphs[start : start + size] for start in range(0, len(graphs), size))


def _inputs(batches: list[list[Graph]]) -> list[tuple[Any, ...]]:
    first: Any = batches[0][0].features
    sparse = sp.issparse(first) and first.nnz < tuning.SPARSE_BELOW_WITHOUT_LAYOUTS * np.prod(first.shape)
    inputs = []
    for batch in batches:
        mask = _stack([np.ones(graph.num_nodes, bool) for graph in batch])
        if sparse:
            features = _stack_sparse([graph.features for graph in batch], (*mask.shape, first.shape[1]))
        else:
            features = _stack([to_dense(graph.features) for graph in batch]).astype(np.float32)
        adjacency = _stack_sparse([graph.adjacency for graph in batch], (*mask.shape, mask.shape[1]))
        inputs.append((features, adjacency, mask))
    return inputs


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    stacked = np.zeros((len(arrays), max(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[: len(array)] = array
    return stacked


def _stack_sparse(matrices: list[Any], shape: tuple[int, ...]) -> tf.SparseTensor:
    parts = [sp.coo_array(matrix, dtype=np.float32) for matrix in matrices]
    indices = [np.column_stack([np.full(part.nnz, place), *part.coords]) for place, part in enumerate(parts)]
    return tf.SparseTensor(np.concatenate(indices), np.concatenate([part.data for part in parts]), shape)


def _dataset(elements: list[Any]) -> tf.data.Dataset:
    specs = [tf.nest.map_structure(tf.type_spec_from_value, element) for element in elements]
    common = tf.nest.map_structure(lambda first, *rest: first.most_specific_common_supertype(rest), *specs)
    dataset = tf.data.Dataset.from_generator(lambda: elements, output_signature=common)
    return dataset.apply(tf.data.experimental.assert_cardinality(len(elements))).cache()
