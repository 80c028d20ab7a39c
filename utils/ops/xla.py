"""Compiling with XLA, which makes one program for each set of shapes."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from utils.ops import tuning

# Sizes are padded to the next rung, so that inputs of many sizes share a few programs.
RUNGS = np.array([multiple << power for power in range(3, 27) for multiple in range(8, 16)])

Size: TypeAlias = int | tf.Tensor  # a tensor where it is not known while tracing

_inline: ContextVar[bool] = ContextVar("inline", default=False)


def can_compile() -> bool:
    """False with a GPU that is neither CUDA's nor ROCm's, and so a plug-in without XLA, such as Apple's."""
    return tf.test.is_built_with_gpu_support() or not tf.config.get_visible_devices("GPU")


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as one XLA program. Inside another such program it is inlined, which traces faster."""

    @functools.cache
    def program(jit_compile: bool, *fixed: tuple[int, int | None]) -> Callable[..., Any]:
        # TensorFlow warns of retracing by code object. A partial has none, so each program is counted alone.
        traced = functools.partial(inlined, function)
        return tf.function(traced, jit_compile=jit_compile, autograph=False, reduce_retracing=True)

    def call(*args: Any) -> Any:
        if _inline.get():
            return function(*args)
        # What differs between calls is traced as unknown, which ranks and chunks' widths must not be.
        tensors = filter(tf.is_tensor, tf.nest.flatten(args))
        fixed = [(x.shape.rank, x.shape[1] if _holds_chunks(x) else None) for x in tensors]
        return program(can_compile(), *fixed)(*args)

    return call


def differentiable(function: Callable[..., Any]) -> Callable[..., Any]:
    """`compiled`, for a function that reads no variables and may be differentiated in a user's `tf.function`.

    With TensorFlow's own gradient of a nested program, an outer XLA program compiles again whenever the
    weights change. So here the gradient is a program of its own. It repeats the forward pass, which an outer
    XLA program merges with the first.
    """
    forward = compiled(function)

    @compiled
    def backward(args: tuple, upstream: list[tf.Tensor]) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(_floats(args))
            outputs = tf.nest.flatten(function(*args))
        gradients = tape.gradient(outputs, _floats(args), upstream, unconnected_gradients="zero")
        return list(map(tf.convert_to_tensor, gradients))

    def call(*args: Any) -> Any:
        if _inline.get() or _carry_tangents(_floats(args)):
            return function(*args)
        if tf.executing_eagerly():
            return forward(*args)

        @tf.custom_gradient
        def opaque(*_: tf.Tensor) -> Any:
            unwatched = tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), args)
            return forward(*unwatched), lambda *up: backward(args, list(map(tf.convert_to_tensor, up)))

        return opaque(*_floats(args))

    return call


class Program:
    """A layer's formula, compiled. The weights are among its arguments, so equal layers can share it."""

    def __init__(self, formula: Callable[..., Any], *_settings: object) -> None:
        self.formula, self.run = formula, differentiable(self._with_weights)

    def __call__(self, layer: keras.Layer, *args: Any) -> Any:
        self.layer = layer  # any of the equal layers will do for tracing
        return self.run([tf.convert_to_tensor(weight) for weight in layer.weights], *args)

    def _with_weights(self, values: list[tf.Tensor], *args: Any) -> Any:
        with keras.StatelessScope(zip(self.layer.weights, values, strict=True), initialize_variables=False):
            return self.formula(self.layer, *args)


# TensorFlow never frees a compiled program, so a search over many models must not make one for each.
shared_program = functools.cache(Program)


def repeated(
    function: Callable[..., list[tf.Tensor]], shapes: list[tuple[int, ...]], most: int
) -> Callable[..., list[tf.Tensor]]:
    """One program that calls `function(row, *args)` for `count` rows, and stacks its results in `most`."""

    @compiled
    def program(count: tf.Tensor, *args: Any) -> list[tf.Tensor]:
        def again(row: tf.Tensor, tables: list[tf.TensorArray]) -> tuple[tf.Tensor, list[tf.TensorArray]]:
            return row + 1, [
                table.write(row, x) for table, x in zip(tables, function(row, *args), strict=True)
            ]

        # Without the shapes, TensorFlow converts the loop's body to XLA twice.
        tables = [tf.TensorArray(tf.float32, most, element_shape=shape) for shape in shapes]
        _, tables = tf.while_loop(lambda row, _: row < count, again, (0, tables), parallel_iterations=1)
        return [table.stack() for table in tables]

    return lambda count, *args: program(tf.constant(count), *args)


def inlined(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, with the `compiled` functions that it calls as plain ones."""
    token = _inline.set(True)
    try:
        return function(*args)
    finally:
        _inline.reset(token)


def _carry_tangents(tensors: list[tf.Tensor]) -> bool:
    """Whether forward-mode differentiation is on, which nested programs lose. It takes gradients at once."""
    asked = []

    def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
        asked.append(upstream)
        return [tf.zeros_like(x) + tf.cast(upstream, x.dtype) for x in tensors]

    tf.custom_gradient(lambda *_: (tf.zeros([]), gradient))(*tensors)
    return bool(asked)


def _holds_chunks(x: tf.Tensor) -> bool:
    return x.dtype == tf.int32 and x.shape.rank == 2


def _floats(nest: tuple) -> list[tf.Tensor]:
    return [x for x in tf.nest.flatten(nest) if x is not None and x.dtype.is_floating]


def stored(tensor: tf.Tensor) -> tf.Tensor:
    """Have XLA compute `tensor` once. It would fuse the formula into a gather, and repeat it each read."""
    if not tf.is_symbolic_tensor(tensor) or _in_memory(tensor):
        return tensor
    # TensorFlow has no public barrier, but a scatter of two values never fuses. This one adds nothing.
    size = tensor.shape.num_elements()
    count = tf.minimum(tf.size(tensor, tf.int64), 2) if size is None else min(size, 2)
    places = tf.zeros([count, tensor.shape.rank], tf.int32)
    return tf.tensor_scatter_nd_add(tensor, places, tf.zeros([count], tensor.dtype))


def _in_memory(tensor: tf.Tensor) -> bool:
    """Whether XLA stores the tensor anyway, so that a scatter would only copy it."""
    while tensor.op.type in ("Identity", "IdentityN", "Reshape"):
        tensor = tensor.op.inputs[tensor.value_index]
    if tensor.op.type == "TensorScatterAdd":
        return (tensor.op.inputs[1].shape[0] or 0) >= 2
    return tensor.op.type in ("MatMul", "ReadVariableOp")


def padded_size(size: int, per_doubling: int = 4) -> int:
    rungs = RUNGS[:: 8 // per_doubling]
    return int(rungs[rungs.searchsorted(size)])


def padded_tensor_size(size: Size) -> tf.Tensor:
    """`padded_size` for a size that is known only at run time. Small sizes get fewer rungs."""
    rungs = np.union1d(RUNGS[::8], RUNGS[RUNGS >= tuning.SMALL_INPUT][::2]).astype(np.int32)
    return tf.reduce_min(tf.where(rungs >= size, rungs, tf.int32.max))


def pad_rows(tensor: tf.Tensor, size: Size) -> tf.Tensor:
    """Append zeros until the first axis is `size` long."""
    return tf.pad(tensor, [[0, size - length(tensor)]] + [[0, 0]] * (tensor.shape.rank - 1))


def first_rows(tensor: tf.Tensor, count: Size) -> tf.Tensor:
    return tensor if isinstance(count, int) and tensor.shape[0] == count else tensor[:count]


def length(tensor: tf.Tensor, axis: int = 0) -> Size:
    return tf.shape(tensor)[axis] if tensor.shape[axis] is None else tensor.shape[axis]


def lengths(tensor: tf.Tensor) -> list[Size]:
    return [length(tensor, axis) for axis in range(tensor.shape.rank)]
