import keras
import numpy as np
import pytest
import tensorflow as tf


@pytest.fixture
def rng():
    keras.utils.set_random_seed(0)
    return np.random.default_rng(0)


@pytest.fixture
def uncompiled():
    """Skips XLA, whose compiling takes far longer than the sums of a test that is only about values."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture
def without_xla(monkeypatch):
    """As on a Mac with the Metal plug-in. Functions are still traced."""
    monkeypatch.setattr(tf.test, "is_built_with_gpu_support", lambda: False)
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind=None: ["GPU:0"])
