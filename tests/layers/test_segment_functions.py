import functools

import numpy as np
import pytest
import tensorflow as tf
from plain_formulas import assert_close
from scipy import special

import gat
from utils.ops import tuning

INF, WORTH_COMPILING = np.inf, 1024
FUNCTIONS = {
    "softmax": (gat.segment_softmax, lambda x: tf.nn.softmax(x, axis=0)),
    "log": (lambda x, ids: gat.scatter_log_softmax(x, ids, dim=0), lambda x: tf.nn.log_softmax(x, axis=0)),
    "mean": (gat.recenter, lambda x: x - tf.reduce_mean(x, axis=0)),
    "max": (lambda x, ids: gat.recenter(x, ids, by="max"), lambda x: x - tf.reduce_max(x, axis=0)),
}


@pytest.fixture(autouse=True)
def small_inputs_count_as_large(monkeypatch):
    monkeypatch.setattr(tuning, "WORTH_COMPILING", WORTH_COMPILING)


def with_gradient(function, values, upstream):
    values = tf.convert_to_tensor(values)
    with tf.GradientTape() as tape:
        tape.watch(values)
        result = function(values)
    return result, tf.convert_to_tensor(tape.gradient(result, values, tf.cast(upstream, result.dtype)))


def by_loop(function, ids):
    groups = [np.flatnonzero(ids == each).astype(np.int32) for each in np.unique(ids)]
    return lambda x: tf.dynamic_stitch(groups, [function(tf.gather(x, group)) for group in groups])


@pytest.mark.parametrize(
    ("values", "ids", "expected"),
    [
        ([1000.0, 1001.0], [0, 0], [0.2689, 0.7311]),
        ([1.0, -1.0, -INF, 50.0], [1, 1, 2, 2], [0.8808, 0.1192, 0, 1]),
        ([-INF, 3.0, -INF, 3.0], [0, 1, 0, 1], [0, 0.5, 0, 0.5]),
    ],
)
def test_extreme_values(values, ids, expected, rng):
    upstream = rng.normal(size=len(ids))
    for function in (gat.segment_softmax, lambda *args: tf.exp(gat.scatter_log_softmax(*args))):
        result, gradient = with_gradient(lambda x, f=function: f(x, ids), values, upstream)
        assert_close(result, np.array(expected), 1e-4)
        assert np.isfinite(gradient).all()


def test_log_softmax_is_exact_where_softmax_underflows():
    assert_close(gat.scatter_log_softmax([0.0, -500.0], [0, 0]), np.array([0, -500]))


def test_recenter():
    values, ids = [596.843, 634.6791, 642.4894, 680.3254, 677.8878], [0, 0, 1, 1, 1]
    assert_close(gat.recenter(values, ids, by="max"), np.array([-37.8361, 0, -37.836, 0, -2.4376]), 1e-4)
    assert_close(gat.recenter(values, ids), np.array([-18.918, 18.918, -24.4115, 13.4245, 10.9869]), 1e-4)


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_half_precision_sums_do_not_stall(dtype, uncompiled):
    values, ids = tf.ones(5000, dtype), np.zeros(5000, int)
    result = gat.segment_softmax(values, ids)
    assert result.dtype == dtype
    assert tf.reduce_sum(tf.cast(result, tf.float64)).numpy() == pytest.approx(1, abs=4e-3)
    assert not tf.cast(gat.recenter(values, ids), tf.float32).numpy().any()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_unsorted_ids_equal_a_loop_over_segments(name, rng):
    ours, plain = FUNCTIONS[name]
    values, upstream, ids = *rng.normal(size=(2, 12, 2, 3)), rng.choice([0, 2, 5], 12)
    expected = with_gradient(by_loop(plain, ids), values, upstream)

    def run(values, ids):
        return with_gradient(lambda x: ours(x, ids), values, upstream)

    specs = [tf.TensorSpec([None, 2, 3], tf.float64), tf.TensorSpec([None], tf.int64)]
    traced = functools.partial(tf.function, run, autograph=False)
    for mode in (run, traced(specs), traced(jit_compile=True)):
        assert_close(mode(values, ids), expected, 1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_elements(name):
    assert FUNCTIONS[name][0](tf.zeros([0, 3]), []).shape == (0, 3)


@pytest.mark.parametrize("name", ["softmax", "log"])
def test_inputs_large_enough_to_be_compiled(name, rng):
    ours, plain = FUNCTIONS[name]
    values, upstream = map(tf.constant, rng.normal(size=(2, WORTH_COMPILING // 8, 8)))
    ids = rng.integers(3, size=len(values))

    def run(values, upstream):
        return with_gradient(lambda x: ours(x, ids), values, upstream)

    expected = with_gradient(by_loop(plain, ids), values, upstream)
    for mode in (run, tf.function(run, autograph=False)):
        assert_close(mode(values, upstream), expected, 1e-9)


@pytest.mark.parametrize("centre", [-1000, -100, -38.5, 0, 38.5, 100, 1000])
def test_a_large_softmax_is_accurate_whether_or_not_it_needs_a_shift(centre, rng):
    values = (centre + rng.uniform(-1, 1, (WORTH_COMPILING // 8, 8))).astype(np.float32)
    ids = np.arange(len(values)) // 4
    expected = special.softmax(values.astype(float).reshape(-1, 4, 8), axis=1).reshape(-1, 8)
    assert_close(gat.segment_softmax(values, ids), expected, 1e-6)

    values[:4], values[4, 0], expected[:4], expected[4:8, 0] = -INF, np.nan, 0, np.nan
    np.testing.assert_allclose(gat.segment_softmax(values, ids), expected, atol=1e-6)


@pytest.mark.parametrize(("name", "rows"), [("softmax", [[4], [2, 2]]), ("mean", [[], [4], [8]])])
def test_large_inputs_of_other_ranks_and_widths_may_follow_one_another(name, rows, rng):
    ours, plain = FUNCTIONS[name]
    for row in rows:
        values, upstream = rng.normal(size=(2, WORTH_COMPILING // int(np.prod(row)), *row))
        actual = with_gradient(lambda x: ours(x, np.zeros(len(x), int)), values, upstream)
        assert_close(actual, with_gradient(plain, values, upstream), 1e-9)


@pytest.mark.parametrize("extreme", [-200, 500])
def test_a_nan_in_a_large_softmax_stays_in_its_segment(extreme):
    values = np.zeros(WORTH_COMPILING, np.float32)
    values[:2], values[8:10] = extreme, np.nan
    result = gat.segment_softmax(values, np.arange(len(values)) // 2)
    np.testing.assert_array_equal(result, np.where(np.isnan(values), np.nan, 0.5))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rows_may_be_empty(name):
    assert FUNCTIONS[name][0](np.zeros((2, 0), np.float32), [0, 1]).shape == (2, 0)


def test_a_traced_softmax_needs_no_rank():
    signature = [tf.TensorSpec(None), tf.TensorSpec([None], tf.int32)]
    softmax = tf.function(gat.segment_softmax, input_signature=signature)
    assert_close(softmax(np.zeros((3, 1), np.float32), [0, 1, 1]), np.array([[1], [0.5], [0.5]]))


def test_a_segment_masked_with_the_lowest_number_shares_the_gradient_of_its_maximum():
    values = np.full(2, np.finfo(np.float32).min)
    assert_close(
        with_gradient(lambda x: gat.recenter(x, [0, 0], by="max"), values, [1, 3])[1], np.array([-1, 1])
    )


@pytest.mark.parametrize("size", [4, WORTH_COMPILING])
def test_a_nan_shows_in_its_whole_segment_when_recentring_by_the_maximum(size):
    values = np.ones(size, np.float32)
    values[1] = np.nan
    result = gat.recenter(values, np.arange(size) // 2, by="max")
    np.testing.assert_array_equal(result, np.where(np.arange(size) < 2, np.nan, 0))


@pytest.mark.parametrize(
    ("dim", "shape"),
    [(0, (4,)), (1, (5,)), (-1, (3,)), (1, (4, 5)), (1, (1, 5, 3)), (0, (4, 5, 3)), (2, (4, 1, 3))],
)
def test_scatter_softmax_broadcasts_its_index(dim, shape, rng):
    src, index = rng.normal(size=(4, 5, 3)), rng.integers(2, size=shape)
    leading = (1,) * (dim % 3 if index.ndim == 1 else 0) + shape
    full = np.broadcast_to(index.reshape(leading + (1,) * (3 - len(leading))), src.shape)
    totals = [special.logsumexp(src, axis=dim, b=full == each, keepdims=True) for each in (0, 1)]
    expected = src - np.where(full == 0, *totals)
    assert_close(gat.scatter_log_softmax(src, index, dim), expected, 1e-12)
    assert_close(gat.scatter_softmax(src, index, dim, dim_size=4), np.exp(expected), 1e-12)


@pytest.mark.parametrize("function", [gat.scatter_softmax, gat.scatter_log_softmax])
def test_every_signature_of_torch_scatter(function):
    given, shares = ([0.0, 0.0, 7.0], [0, 0, 2], 0), np.array([0.5, 0.5, 1])
    expected = shares if function is gat.scatter_softmax else np.log(shares)
    for more in ([1e-12], [0], [3], [tf.constant(3)], [None], [1e-12, 3]):
        assert_close(function(*given, *more), expected)
    assert_close(function(*given, eps=1e-12, dim_size=3), expected)
    for more in ([2], [1e-12, 2]):
        with pytest.raises(ValueError, match="from 0 to 1, "):
            function(*given, *more)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gat.segment_softmax([1, 2], [0, 0]), TypeError, "floating point, not int32"),
        (lambda: gat.segment_softmax([1.0], [0.5]), TypeError, "integers, not float32"),
        (lambda: gat.segment_softmax([1.0, 2.0], [-1, 3]), ValueError, "from 0 to 3, .* from -1 to 3"),
        (lambda: gat.segment_softmax([1.0, 2.0], [0, 2], 2), ValueError, "from 0 to 1, .* from 0 to 2"),
        (lambda: gat.segment_softmax([1.0, 2.0], [0]), ValueError, r"shape \(2,\) .* not shape \(1,\)"),
        (lambda: gat.segment_softmax(1.0, [0]), ValueError, "single number"),
        (lambda: gat.scatter_softmax([[1.0, 2.0]], [[0, 2]], dim_size=2), ValueError, "from 0 to 1, "),
        (lambda: gat.scatter_softmax([[1.0, 2.0]], [0, 0], dim=2), ValueError, "from -2 to 1 .* not 2"),
        (lambda: gat.scatter_softmax([[1.0, 2.0]], [[0, 0, 0]]), ValueError, r"\(1, 3\) does not broadcast"),
        (lambda: gat.recenter([1.0], [0], by="min"), ValueError, "'mean' or 'max', not 'min'"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_bad_ids_are_caught_in_a_traced_function():
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(gat.segment_softmax)(tf.ones(2), tf.constant([0, -1]), 2)
