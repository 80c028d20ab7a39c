"""Check each lowered step against TensorFlow's results on the CPU, then time it."""

import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.extend
import numpy as np

from benchmarks.lowered import bundle

TOLERANCE = 1e-4
ROUND_SECONDS, ROUNDS = 0.2, 7


class Program:
    """A step on JAX's first device. Each call carries on from the variables that the last one left."""

    def __init__(self, step: bundle.Step) -> None:
        device = jax.devices()[0]
        options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
        self.executable = device.client.compile_and_load(step["program"], [device], options)
        self.arguments = jax.device_put(step["arguments"], device)
        self.updated = step["updated"]

    def __call__(self) -> jax.Array:
        loss, *values = self.executable.execute(self.arguments)
        for place, value in zip(self.updated, values, strict=True):
            self.arguments[place] = value
        return loss


def difference(program: Program, step: bundle.Step) -> float:
    """The largest relative one: of the first step's gradients, and of the losses of several steps."""
    losses = [float(program())]
    moments = np.concatenate([bundle.spread(np.asarray(program.arguments[i])) for i in step["moments"]])
    losses += [float(program()) for _ in step["losses"][1:]]
    of_gradients = np.linalg.norm(moments - step["first_moments"]) / np.linalg.norm(step["first_moments"])
    return np.max([of_gradients, *abs(np.divide(losses, step["losses"]) - 1)])


def milliseconds(step: Callable[[], object]) -> float:
    """The median over rounds of steps, each queued in one go and ended by reading its last loss."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        float([step() for _ in range(count)][-1])
        return (time.perf_counter() - start) / count

    seconds(1)
    count = 1 + int(ROUND_SECONDS / seconds(2))
    return 1000 * statistics.median(seconds(count) for _ in range(ROUNDS))


def main(path: Path) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyG needs the device too
    jax.config.update("jax_enable_x64", True)
    peers, versions = {}, f"JAX {jax.__version__}"
    if importlib.util.find_spec("torch_geometric"):
        from benchmarks.lowered import pyg

        peers, versions = pyg.set_ups(jax.default_backend() == "gpu"), f"{versions}, {pyg.VERSIONS}"
    titles = ["Step", "Difference", "Ours, ms", *(f"{name}, ms" for name in peers)]
    titles += ["Fastest PyG ÷ ours"] * bool(peers)
    print(f"{jax.devices()[0].device_kind}, {versions}\n\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    agree = True
    for name, step in bundle.read(path).items():
        program = Program(step)
        error = difference(program, step)
        agree &= error <= TOLERANCE
        ours, *theirs = map(milliseconds, [program, *(set_up(step["peer"]) for set_up in peers.values())])
        cells = [name, f"{error:.1e}", *(f"{ms:,.3f}" for ms in (ours, *theirs))]
        print("|", " | ".join(cells + [f"{min(theirs) / ours:.1f}×" for _ in theirs[:1]]), "|", flush=True)
    if not agree:
        sys.exit(f"A step differs from TensorFlow's by more than {TOLERANCE}.")
