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
