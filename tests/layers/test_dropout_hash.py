import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from utils.ops.random import Dropout, next_key

ONES = tf.ones([4, 500, 40])  # heads, nodes, features
FIVE_SIGMA = 5 / np.sqrt(500 * 40)


def dropout(x, rate, key, stream=0):
    return Dropout.of(rate, key, stream)(x)


@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_keep_rate_and_scale(rate):
    dropped = dropout(ONES, rate, next_key(keras.random.SeedGenerator(0))).numpy()
    assert np.unique(dropped) == pytest.approx([0, 1 / (1 - rate)])
    assert (dropped == 0).mean(axis=(1, 2)) == pytest.approx([rate] * 4, abs=FIVE_SIGMA / 2)


def test_masks_are_independent_across_heads_streams_steps_seeds_and_places():
    generators = [keras.random.SeedGenerator(seed) for seed in range(3)]
    keys = [next_key(generator) for generator in generators for _ in range(3)]
    masks = np.concatenate([dropout(ONES, 0.6, key, stream) for key in keys for stream in range(3)])
    masks = np.concatenate([masks, np.roll(masks[:4], 1, axis=1), np.roll(masks[:4], 1, axis=2)])
    correlations = np.corrcoef(masks.reshape(len(masks), -1))
    assert np.abs(correlations - np.eye(len(masks))).max() < FIVE_SIGMA


def test_a_seed_fixes_the_mask_whatever_the_padding_or_compiler():
    first, second = (next_key(keras.random.SeedGenerator(7)) for _ in range(2))
    compiled = tf.function(dropout, jit_compile=True, autograph=False)
    assert_array_equal(dropout(ONES[:, :9], 0.5, first), compiled(ONES, 0.5, second)[:, :9])
