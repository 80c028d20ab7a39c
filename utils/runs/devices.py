"""Where a job runs: on one device, on several of this machine's, or on the workers of TF_CONFIG."""

import functools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from utils.errors import InputError, TooLarge, WorkerLost, require_memory
from utils.ops.process import keep_memory

COLLECTIVE_TIMEOUT_SECONDS = 600
DRIVER_HINT = (
    "This machine has an NVIDIA driver, but TensorFlow sees no GPU. "
    'Get its CUDA libraries with `pip install "tensorflow[and-cuda]"` (on Windows, under WSL2).'
)


@contextmanager
def placed(
    device: str | None, alone: bool = False, quiet: bool = True, memory_remedy: str = "Give --device cpu."
) -> Iterator[tf.distribute.Strategy]:
    """Yield the strategy for `device`: "cpu", "gpu:1", a list such as "gpu:0,gpu:1", or "all" GPUs."""
    keep_memory()
    if os.environ.get("TF_CONFIG", "") not in ("", "{}") and not alone:
        if device:
            raise InputError("With TF_CONFIG set, each worker uses all its GPUs. Leave --device out.")
        strategy, names = _workers(), []
    else:
        names = _names(device)
        strategy = _mirrors(tuple(names)) if len(names) > 1 else tf.distribute.get_strategy()
    # What is not shared out must lie on one of the devices, which the default one need not be.
    with tf.device(names[0] if names else None), _full_precision():
        if not quiet:
            print(f"Device: {described(strategy)}", file=sys.stderr)
        if device in (None, "all") and not _present("gpu") and _has_unused_driver():
            print(DRIVER_HINT, file=sys.stderr)
        try:
            yield strategy
        except tf.errors.ResourceExhaustedError as error:
            raise TooLarge(f"The device ran out of memory. {memory_remedy}") from error
        except tf.errors.OpError as error:
            lost = "collective" in error.message.lower() or isinstance(error, tf.errors.UnavailableError)
            if not (lost and strategy.cluster_resolver):
                raise
            raise WorkerLost(
                "Another worker stopped or cannot be reached. Start all workers again with --resume."
            ) from error


def described(strategy: tf.distribute.Strategy) -> str:
    several = strategy is not tf.distribute.get_strategy()
    names = ", ".join(map(_short, strategy.extended.worker_devices if several else [current()]))
    return f"{names}, one of {strategy.num_replicas_in_sync} replicas" if strategy.cluster_resolver else names


def current() -> str:
    """Where TensorFlow computes now."""
    return tf.identity(0.0).device


def require_device_memory(needed_bytes: float, what: str, remedy: str) -> None:
    limit = None
    if _short(current()).startswith("gpu"):
        with tf.compat.v1.Session() as session:  # TensorFlow's one public way to a device's size
            limit = next(
                (d.memory_limit_bytes for d in session.list_devices() if _short(d.name) == _short(current())),
                None,
            )
    require_memory(needed_bytes, what, remedy, limit)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.extended.should_checkpoint if strategy.cluster_resolver else True


def agreed(strategy: tf.distribute.Strategy, values: list[float]) -> list[float]:
    """The mean of the workers' values, so that all take the same decisions. It waits for all of them."""
    if not strategy.cluster_resolver:
        return values
    own = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(values, tf.float64))
    return strategy.reduce("MEAN", own, axis=None).numpy().tolist()


@contextmanager
def _full_precision() -> Iterator[None]:
    """NVIDIA's TF32 would round the inputs of every product to three digits."""
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(before)


@functools.cache
def _mirrors(names: tuple[str, ...]) -> tf.distribute.Strategy:
    # A second strategy in one process would number its exchanges as the first did, and they would clash.
    return tf.distribute.MirroredStrategy(names)


@functools.cache
def _workers() -> tf.distribute.Strategy:
    options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=COLLECTIVE_TIMEOUT_SECONDS)
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        if not any(resolver.cluster_spec().as_dict().values()):
            raise ValueError("it lists no workers")
        return tf.distribute.MultiWorkerMirroredStrategy(resolver, options)
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, tf.errors.OpError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot use TF_CONFIG ({cause}). Mend it, or unset it to train alone.") from error


def _names(device: str | None) -> list[str]:
    if not device:
        return []
    if device.lower() == "all":
        if not _present("gpu"):
            print("TensorFlow sees no GPU, so --device all is the CPU.", file=sys.stderr)
        return _present("gpu") or _present()
    names = [name if ":" in name else f"{name}:0" for name in map(_short, device.split(","))]
    if not set(names) <= set(_present()) or len(set(names)) < len(names):
        raise InputError(
            f"There is no device {device!r}. TensorFlow sees {', '.join(_present())}; choose from those."
            + f" {DRIVER_HINT}" * (not _present("gpu") and _has_unused_driver())
        )
    return names


def _present(kind: str = "") -> list[str]:
    return [
        name for entry in tf.config.list_logical_devices() if (name := _short(entry.name)).startswith(kind)
    ]


def _short(name: str) -> str:
    return name.strip().lower().rpartition("/")[2].removeprefix("device:")


def _has_unused_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
