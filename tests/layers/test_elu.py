import numpy as np
import tensorflow as tf

from utils.ops.activations import elu


def test_elu_is_exact_from_tiny_to_huge_values():
    x = np.float32([-np.inf, *-np.logspace(2, -20, 200), 0, 1e-9, 1e30, np.inf, np.nan])
    expected = np.where(x < 0, np.expm1(np.minimum(x, 0), dtype=float), x)
    np.testing.assert_allclose(tf.function(elu, jit_compile=True)(x), expected, rtol=1e-6)
