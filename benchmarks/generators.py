"""Seeded random inputs of any size."""

from typing import Literal

import numpy as np
import scipy.sparse as sp

from benchmarks.inputs import Layer, Recipe, Segments, Training, with_self_loops
from utils.data.edges import checked_adjacency, edge_list
from utils.data.scaling import normalize_rows

Degrees = Literal["uniform", "power law", "hub"]
SEED = 0
CLASSES = 8


def training(
    nodes: int,
    recipe: Recipe,
    *,
    degree: int = 10,
    degrees: Degrees = "uniform",
    features: int = 64,
    words: int | None = None,
    labelled: float = 0.1,
    graphs: int = 1,
) -> Training:
    """Features are dense, or sparse with `words` to a row. A share `labelled` trains; 10% validate."""
    rng = np.random.default_rng(SEED)
    adjacency = _adjacency(rng, nodes, degree, degrees, graphs)
    graph_ids = np.arange(nodes) // (nodes // graphs) if graphs > 1 else None
    rank = rng.permutation(nodes) / nodes if graph_ids is None else graph_ids / graphs
    return Training(
        adjacency,
        _normal(rng, nodes, features) if words is None else _bags_of_words(rng, nodes, features, words),
        labels=rng.permutation(nodes) % CLASSES,
        train_mask=rank < labelled,
        val_mask=rank >= 0.9,
        graph_ids=graph_ids,
        recipe=recipe,
    )


def layer(edges: int, degree: int = 10, features: int = 64, heads: int = 8, units: int = 8) -> Layer:
    rng = np.random.default_rng(SEED)
    nodes = edges // degree
    adjacency = with_self_loops(_adjacency(rng, nodes, degree - 1, "power law"))
    return Layer(adjacency, _normal(rng, nodes, features), _normal(rng, nodes, heads * units), heads, units)


def segments(entries: int, mean_size: int = 10, heads: int = 8) -> Segments:
    rng = np.random.default_rng(SEED)
    count = entries // mean_size
    ids = np.sort(_power_law(rng, count, entries)).astype(np.int32)
    return Segments(_normal(rng, entries, heads), ids, count, _normal(rng, entries, heads))


def _adjacency(
    rng: np.random.Generator, nodes: int, degree: int, degrees: Degrees, graphs: int = 1
) -> sp.csr_array:
    """Undirected graphs of equal size, with a mean degree just under `degree` since repeats are merged."""
    size, pairs = nodes // graphs, nodes * degree // 2
    ends = _power_law(rng, size, 2 * pairs) if degrees == "power law" else rng.integers(size, size=2 * pairs)
    ends = ends.reshape(2, pairs)
    if degrees == "hub":
        ends[0, :size], ends[1, :size] = 0, np.arange(size)
    ends += size * rng.integers(graphs, size=pairs)
    return checked_adjacency(edge_list(ends[0], ends[1], nodes), directed=False)[0]


def _power_law(rng: np.random.Generator, items: int, draws: int) -> np.ndarray:
    """Draws whose counts follow a power law of exponent 2.5, with the frequent items scattered."""
    return rng.permutation(items)[(items * rng.random(draws) ** 3).astype(np.int64)]


def _normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


def _bags_of_words(rng: np.random.Generator, rows: int, vocabulary: int, words: int) -> sp.csr_array:
    where = np.arange(rows).repeat(words), rng.integers(vocabulary, size=rows * words)
    return normalize_rows(sp.csr_array((np.ones(rows * words), where), shape=(rows, vocabulary)))
