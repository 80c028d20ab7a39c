"""Linear models on any representation of the nodes: DGI's probes, and the baseline on the features."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

from utils.batches.loader import tensors
from utils.data.features import Matrix, to_dense
from utils.data.graph import Graph
from utils.data.scaling import Scaling
from utils.nn.probe import LogReg
from utils.ops import tuning
from utils.ops.layouts import from_scipy, with_layouts
from utils.ops.sparse import Features
from utils.runs.learner import Learner, TorchAdam, seeded, shared
from utils.tasks.task import Metric, Task

LR = 0.01
LINEAR_MODEL_PENALTIES, LINEAR_MODEL_STEPS = (1e-3, 1e-5, 1e-2, 1e-1), 200
MAX_NODES = 200_000  # of each split
MAX_LOGITS = 2_000_000  # larger problems get fewer probes

Rows: TypeAlias = Callable[[np.ndarray], Matrix]  # the representation of some nodes


def baseline_scores(task: Task, graph: Graph) -> dict[str, float]:
    """The test scores of simpler methods."""
    targets = tf.constant(task.targets[task.examples["test"]])
    scores = {
        name: float(task.score.function(tf.constant(x), targets)) for name, x in task.baselines().items()
    }
    return scores | {"linear_model": linear_model_score(task, graph)}


def linear_model_score(task: Task, graph: Graph) -> float:
    """The test score that the features give without the graph, with the penalty that validates best."""
    scaling = Scaling.fit("auto", graph)
    scores = probe_scores(
        task,
        lambda nodes: scaling.apply(graph.features[nodes]),
        LINEAR_MODEL_PENALTIES,
        LINEAR_MODEL_STEPS,
        0,
    )
    sign = 1 if task.score.higher_is_better else -1
    return float(scores["test"][(sign * scores["val"]).argmax() if "val" in scores else 0])


def probe_scores(
    task: Task, rows: Rows, penalties: Sequence[float], steps: int, seed: int
) -> dict[str, np.ndarray]:
    """Train a probe for each L2 penalty, all as one problem, and score each on "val" and "test"."""
    (loss, score), nodes = task.metrics, probed(task, "train")
    count = int(np.clip(MAX_LOGITS // (len(nodes) * task.outputs), 1, len(penalties)))
    x = rows(nodes)
    sparse = sp.issparse(x) and x.shape[0] * x.shape[1] > tuning.DENSE_PROBE_VALUES
    features = with_layouts(from_scipy(x)) if sparse else to_dense(x)
    example = tensors((features, task.targets[nodes], np.array(penalties[:count], np.float32)))
    build = functools.partial(_build, x.shape[1], task.outputs, count)

    def make() -> Learner:
        return Learner(build, functools.partial(TorchAdam, LR), functools.partial(_total_loss, loss), ())

    with shared((loss, *build.args), make, example) as learner:
        learner.start(seeded(build, seed), {})
        list(itertools.islice(learner.updates(seed), steps))
        kernel, bias = learner.model.get_weights()

    def scores(nodes: np.ndarray) -> np.ndarray:
        logits = (rows(nodes) @ kernel.reshape(len(kernel), -1)).reshape(-1, *bias.shape) + bias
        targets = tf.constant(task.targets[nodes])
        return np.array([score.function(tf.constant(each), targets) for each in logits.swapaxes(0, 1)])

    return {split: scores(probed(task, split)) for split in ("val", "test") if len(task.examples[split])}


def probed(task: Task, split: str) -> np.ndarray:
    nodes = task.examples[split]
    if len(nodes) <= MAX_NODES:
        return nodes
    return np.sort(np.random.default_rng(0).choice(nodes, MAX_NODES, replace=False))


def _build(width: int, outputs: int, count: int) -> LogReg:
    probes = LogReg(outputs, count)
    probes.build((width,))
    return probes


def _total_loss(loss: Metric, probes: LogReg, example: tuple[Features, tf.Tensor, tf.Tensor]) -> tf.Tensor:
    x, targets, penalties = example
    squares = tf.reduce_sum(tf.square(probes.kernel) * penalties[:, tf.newaxis])
    logits = tf.reshape(probes(x), [-1, probes.nb_classes])
    copies = tf.tile(targets, [probes.copies] + [1] * (targets.shape.rank - 1))
    return probes.copies * loss.function(logits, copies) + squares / 2
