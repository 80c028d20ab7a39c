"""This package. Training is timed through the same rounds that `gat train` and `dgi train` run."""

import functools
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
from utils.runs.rounds import Step
from utils.runs.scoring import Probes

WARM_UP_STEPS = 80  # padded batches compile once for each size


def gat(inputs: Training, **changes: Any) -> Work:
    return _epochs(gat_trainer(inputs, **changes))


def gat_dense(inputs: Training) -> Work:
    return gat(inputs, dense=True)


def gat_batches(inputs: Training) -> Work:
    return gat(inputs, graphs_per_batch=inputs.recipe.batch_size)


def gat_sampled(inputs: Training) -> Work:
    trainer = gat_trainer(inputs, batch_size=inputs.recipe.batch_size, fanout=inputs.recipe.fanouts)
    rounds = trainer.rounds(0, 0)

    def steps() -> None:
        for _ in range(10):  # sampling runs ahead, so one step alone would hide it
            next(rounds)

    return Work(steps, epochs=10)


def dgi(inputs: Training) -> Work:
    return _epochs(dgi_trainer(inputs))


def dgi_reddit(inputs: Training) -> Work:
    rounds = dgi_training.Trainer(_graph(inputs), dgi_training.RECIPES["reddit"]).rounds(0, 0)
    return Work(lambda: [next(rounds) for _ in range(3)], epochs=3)


def probes(inputs: Training) -> Call:
    """From nothing, so that tracing and compiling count."""
    embeddings = np.random.default_rng(0).normal(size=(len(inputs.labels), 512)).astype(np.float32)
    graph = replace(_graph(inputs), test_mask=~inputs.train_mask & ~inputs.val_mask)
    return lambda: Probes(graph, 512, [0.0] * 50, steps=100).scores(embeddings.__getitem__, seed=0)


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


def gat_trainer(inputs: Training, **changes: Any) -> gat_training.Trainer:
    given = inputs.recipe
    settings = {name: getattr(given, name) for name in ("hid_units", "n_heads", "residual", "l2_coef", "lr")}
    settings |= {"scaling": "none", "ffd_drop": given.dropout, "attn_drop": given.dropout}
    return gat_training.Trainer(_graph(inputs), gat_training.Recipe(**settings, **changes))


def dgi_trainer(inputs: Training) -> dgi_training.Trainer:
    recipe = dgi_training.RECIPES["default"].changed(scaling="none", hid_units=inputs.recipe.hid_units[0])
    return dgi_training.Trainer(_graph(inputs), recipe)


def _epochs(trainer: Any) -> Work:
    rounds, steps = trainer.rounds(0, 0), trainer.learner.steps_per_epoch

    def advance(count: int) -> list[Step]:
        taken = list[Step]()
        while len(taken) < count:
            taken += next(rounds)
        return taken

    def call() -> int:
        return len([step.outcome() for step in advance(steps)[steps - 1 :: steps]])

    # Whole epochs, so that each timed call is one.
    warm_up = functools.partial(advance, steps * -(-WARM_UP_STEPS // steps) if steps > 1 else 1)
    return Work(call, epochs=call(), warm_up=warm_up)
