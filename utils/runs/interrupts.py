"""Ctrl-C as a request to stop at the next point where all that was trained can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from utils.runs.devices import agreed

requested = threading.Event()


@contextmanager
def deferred() -> Iterator[None]:
    """The first Ctrl-C sets `requested`. A second one interrupts as usual."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return

    def request(*_: object) -> None:
        requested.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, request)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        requested.clear()


def agreed_on(strategy: tf.distribute.Strategy) -> bool:
    """Whether any worker was asked to stop. All call this at the same points, and so stop together."""
    if agreed(strategy, [float(requested.is_set())])[0] > 0:
        requested.set()
        return True
    return False
