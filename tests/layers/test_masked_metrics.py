import numpy as np
import pytest
from scipy import special

import gat

METRICS = [
    gat.masked_softmax_cross_entropy,
    gat.masked_sigmoid_cross_entropy,
    gat.masked_accuracy,
    gat.micro_f1,
]


def test_values_over_a_batch(rng):
    logits, labels = rng.normal(size=(2, 20, 3)), np.eye(3)[rng.integers(3, size=(2, 20))]
    mask = rng.random((2, 20)) < 0.5
    z, y = logits[mask], labels[mask]
    expected = [
        -special.log_softmax(z, axis=1)[y == 1].mean(),
        -special.log_expit(np.where(y == 1, z, -z)).mean(),
        np.mean(z.argmax(axis=1) == y.argmax(axis=1)),
        2 * np.sum((z > 0) & (y == 1)) / (np.sum(z > 0) + y.sum()),
    ]
    assert [float(metric(logits, labels, mask)) for metric in METRICS] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("metric", METRICS)
def test_an_empty_mask_gives_zero(metric):
    assert metric(np.eye(3), np.eye(3), np.zeros(3, bool)) == 0


@pytest.mark.parametrize("metric", METRICS)
def test_class_numbers_are_not_taken_for_one_hot_labels(metric):
    with pytest.raises(ValueError, match=r"shape \(3,\), where one-hot \(3, 3\)"):
        metric(np.eye(3), np.arange(3), np.ones(3))
