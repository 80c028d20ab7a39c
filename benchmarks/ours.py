"""This package. Training is timed through the function that `fit` calls for each epoch."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.inputs import Layer, Segments, Training
from benchmarks.timing import Call, Work
from dgi import training as dgi_training
from gat import training as gat_training
from gat.api import Graph, GraphAttention, prepare_graph, segment_softmax
from utils.ops.adjacency import as_tensor
from utils.ops.process import keep_memory
from utils.runs.learner import Learner, seeded
from utils.runs.loop import next_epochs
from utils.runs.probes import probe_scores
from utils.runs.run import Plan, learner_for
from utils.tasks import classify

keep_memory()  # as `train` does, and as the docs tell a user's own loop to

WARM_UP_STEPS = 80  # padded batches compile once for each size


def gat(inputs: Training, **changes: object) -> Work:
    return _epochs(gat_plan(inputs, **changes))


def gat_dense(inputs: Training) -> Work:
    return gat(inputs, dense=True)


def gat_batches(inputs: Training) -> Work:
    return gat(inputs, graphs_per_batch=inputs.recipe.batch_size)


def gat_sampled(inputs: Training) -> Work:
    # Sampling runs ahead, so one step alone would hide it.
    return _steps(gat_plan(inputs, batch_size=inputs.recipe.batch_size, fanout=inputs.recipe.fanouts), 10)


def dgi(inputs: Training) -> Work:
    return _epochs(dgi_plan(inputs))


def dgi_reddit(inputs: Training) -> Work:
    return _steps(dgi_training.plan(_graph(inputs), dgi_training.RECIPES["reddit"]), 3)


def probes(inputs: Training) -> Call:
    embeddings = np.random.default_rng(0).normal(size=(len(inputs.labels), 512)).astype(np.float32)
    task = classify.plain_task(replace(_graph(inputs), test_mask=~inputs.train_mask & ~inputs.val_mask))
    return lambda: probe_scores(task, embeddings.__getitem__, [0.0] * 50, steps=100, seed=0)


def layer(inputs: Layer) -> Call:
    """The tuned path of the docs: a prepared graph inside a compiled step."""
    step, graph = _forward_and_backward(inputs), prepare_graph(inputs.adjacency)
    on_graph = tf.function(lambda features, upstream: step(features, graph, upstream), jit_compile=True)
    return functools.partial(on_graph, tf.constant(inputs.features), tf.constant(inputs.upstream))


def layer_plain(inputs: Layer) -> Call:
    arguments = map(as_tensor, (inputs.features, inputs.adjacency, inputs.upstream))
    return functools.partial(tf.function(_forward_and_backward(inputs)), *arguments)


def softmax(inputs: Segments) -> Call:
    @tf.function
    def step(values: tf.Tensor, ids: tf.Tensor, upstream: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(values)
            result = segment_softmax(values, ids, inputs.num_segments)
        return result, tape.gradient(result, values, upstream)

    arguments = [tf.constant(array) for array in (inputs.values, inputs.segment_ids, inputs.upstream)]
    return lambda: step(*arguments)


def _forward_and_backward(inputs: Layer) -> Callable[..., Any]:
    attention = GraphAttention(inputs.units, inputs.heads)

    def step(features: tf.Tensor, adjacency: Any, upstream: tf.Tensor) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(features)
            output = attention([features, adjacency])
        return output, tape.gradient(output, [features, *attention.trainable_variables], upstream)

    return step


def _graph(inputs: Training) -> Graph:
    no_test = np.zeros_like(inputs.train_mask)
    return Graph(
        *(inputs.adjacency, inputs.features, inputs.labels, inputs.train_mask, inputs.val_mask, no_test),
        ids=np.arange(len(no_test)),
        class_names=tuple(map(str, range(inputs.num_outputs))),
        graph_ids=inputs.graph_ids,
    )


def gat_plan(inputs: Training, **changes: object) -> Plan:
    given = inputs.recipe
    settings = {name: getattr(given, name) for name in ("hid_units", "n_heads", "residual", "l2_coef", "lr")}
    settings |= {"scaling": "none", "ffd_drop": given.dropout, "attn_drop": given.dropout}
    return gat_training.plan(_graph(inputs), gat_training.Recipe(**settings, **changes))


def dgi_plan(inputs: Training) -> Plan:
    recipe = dgi_training.RECIPES["default"].changed(scaling="none", hid_units=inputs.recipe.hid_units[0])
    return dgi_training.plan(_graph(inputs), recipe)


def started(plan: Plan) -> Learner:
    with learner_for(plan, tf.distribute.get_strategy()) as learner:
        learner.start(seeded(plan.new_model, 0), plan.recipe.rates)
    learner.data = plan.batches
    return learner


def _steps(plan: Plan, count: int) -> Work:
    updates = started(plan).updates(seed=0)
    return Work(lambda: [next(updates) for _ in range(count)], epochs=count)


def _epochs(plan: Plan) -> Work:
    learner = started(plan)
    updates, steps, losses = learner.updates(seed=0), learner.steps_per_epoch, list[float]()

    def call() -> int:
        while not (epochs := next_epochs(learner, plan.schedule, updates, losses, sys.maxsize)):
            pass
        return len(epochs)

    rounds = -(-WARM_UP_STEPS // steps) if steps > 1 else 1
    return Work(call, epochs=call(), warm_up=lambda: [call() for _ in range(rounds)])
