"""Where a job runs: on one device, on several of this machine's, or on the workers of TF_CONFIG."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from utils.errors import InputError, WorkerLost

COLLECTIVE_TIMEOUT_SECONDS = 600


@contextmanager
def placed(device: str | None, alone: bool = False) -> Iterator[tf.distribute.Strategy]:
    """Yield the strategy for `device`: "cpu", "gpu:1", a list such as "gpu:0,gpu:1", or "all" GPUs."""
    if os.environ.get("TF_CONFIG") and not alone:
        if device:
            raise InputError("With TF_CONFIG set, each worker uses all its GPUs. Leave --device out.")
        try:
            yield _workers()
        except tf.errors.OpError as error:
            if "collective" not in error.message.lower() and not isinstance(
                error, tf.errors.UnavailableError
            ):
                raise
            raise WorkerLost(
                "Another worker stopped or cannot be reached. Start all workers again with --resume."
            ) from error
    elif len(names := _names(device)) > 1:
        yield _mirrors(tuple(names))
    else:
        with tf.device(names[0] if names else None):
            yield tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return strategy.extended.should_checkpoint if strategy.cluster_resolver else True


def agreed(strategy: tf.distribute.Strategy, values: list[float]) -> list[float]:
    """The mean of the workers' values, so that all take the same decisions. It waits for all of them."""
    if not strategy.cluster_resolver:
        return values
    own = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(values, tf.float64))
    return strategy.reduce("MEAN", own, axis=None).numpy().tolist()


@functools.cache
def _mirrors(names: tuple[str, ...]) -> tf.distribute.Strategy:
    # A second strategy in one process would number its exchanges as the first did, and they would clash.
    return tf.distribute.MirroredStrategy(names)


@functools.cache
def _workers() -> tf.distribute.Strategy:
    options = tf.distribute.experimental.CommunicationOptions(timeout_seconds=COLLECTIVE_TIMEOUT_SECONDS)
    try:
        return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot use TF_CONFIG ({error}). Mend it, or unset it to train alone.") from error


def _names(device: str | None) -> list[str]:
    present = [entry.name.removeprefix("/device:").lower() for entry in tf.config.list_logical_devices()]
    if device == "all":
        return [name for name in present if name.startswith("gpu")] or present
    names = (
        [name.strip().lower().removeprefix("/").removeprefix("device:") for name in device.split(",")]
        if device
        else []
    )
    names = [name if ":" in name else f"{name}:0" for name in names]
    if not set(names) <= set(present) or len(set(names)) < len(names):
        raise InputError(
            f"There is no device {device!r}. TensorFlow sees {', '.join(present)}; choose from those."
        )
    return names
