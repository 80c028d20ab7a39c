"""Label propagation (Zhu and Ghahramani 2002): the training labels, spread along the edges."""

import numpy as np

from utils.data.graph import Graph

HOPS = 20


def class_shares(graph: Graph) -> np.ndarray:
    """The share of the training nodes that has each class, or each label."""
    return _known(graph).mean(axis=0)


def propagated(graph: Graph) -> np.ndarray:
    """Each node's share of each class or label, [N, C]. A node that no label reaches has zeros."""
    degrees = np.maximum(graph.adjacency.sum(axis=1), np.finfo(np.float32).tiny)[:, np.newaxis]
    # The last column holds how much of any label has arrived.
    known = np.pad(_known(graph), [(0, 0), (0, 1)], constant_values=1)
    amounts = np.zeros((graph.num_nodes, known.shape[1]), np.float32)
    amounts[graph.train_mask] = known
    for _ in range(HOPS):
        amounts = graph.adjacency @ amounts / degrees
        amounts[graph.train_mask] = known
    return amounts[:, :-1] / np.where(amounts[:, -1:] > 0, amounts[:, -1:], 1)


def _known(graph: Graph) -> np.ndarray:
    labels = np.asarray(graph.labels)[graph.train_mask]
    return (labels if graph.multilabel else labels[:, np.newaxis] == range(len(graph.class_names))).astype(
        "f"
    )
