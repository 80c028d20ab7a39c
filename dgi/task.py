"""DGI's objective as a task. Labels, where there are any, only score the embeddings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from dgi.models import DGI
from utils.batches.loader import Example
from utils.data.graph import Graph
from utils.tasks import classify
from utils.tasks.task import Task


def training_loss(model: DGI, graphs: Sequence[Example]) -> tf.Tensor:
    """`graphs` are the real one's inputs and, unless the model corrupts those, the negative's."""
    model(list(graphs[0]), training=True, negative=graphs[1] if len(graphs) > 1 else None)
    return model.losses[0]


def task(graph: Graph) -> Task:
    """Its examples, targets and metrics are the probes'. Where those cannot be scored, it has none."""
    probed = replace(classify.plain_task(graph), loss=training_loss)
    if graph.train_mask.any() and graph.test_mask.any() and len(graph.class_names) > 1:
        return probed
    return replace(probed, examples=dict.fromkeys(probed.examples, np.zeros(0, int)))
