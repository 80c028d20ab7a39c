"""Running a command: results on standard output, mistakes as one message, TensorFlow's chatter nowhere."""

import argparse
import functools
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from utils.errors import InputError, WorkerLost

INPUTS = ("dataset", "graph", "edges")


def run(
    parser: argparse.ArgumentParser, argv: Sequence[str] | None, commands: str, dataset: str | None = None
) -> None:
    """Call the function of the module `commands` that is named as the subcommand."""
    args = parser.parse_args(argv)
    if args.command != "reproduce" and not any(getattr(args, name) for name in INPUTS):
        if dataset is None:
            parser.error("name the graph with --dataset, --graph or --edges")
        args.dataset = dataset
    try:
        _import_tensorflow_quietly()
        getattr(importlib.import_module(commands), args.command)(args)
    except InputError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    except WorkerLost as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # TensorFlow's own shutdown would wait for the lost worker
    except KeyboardInterrupt:
        parser.exit(130, f"{parser.prog}: interrupted\n")


@functools.cache
def _import_tensorflow_quietly() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # else it takes all of a GPU's memory
    os.environ["KERAS_BACKEND"] = "tensorflow"
    # Its first lines come from C++ before any log level is read, so only the descriptor can hide them.
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
    # What the import makes lives until the end, and searching it for garbage again and again is slow.
    gc.disable()
    try:
        import tensorflow as tf

        tf.get_logger().setLevel("ERROR")
        tf.config.list_physical_devices()
    finally:
        gc.freeze()
        gc.enable()
        os.dup2(stderr, 2)
        os.close(stderr)
