import gc
import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["XLA_FLAGS"] = "--xla_flags_reset=true"  # XLA then reads them anew for each program

GOLDEN_AND_END_TO_END = ("test_golden.py", "test_scripts.py", "test_install.py")


@pytest.fixture(scope="module", autouse=True)
def xla_level(request):
    """Most tests run a program too briefly to repay optimising it. These run as users do."""
    level = 3 if request.path.name in GOLDEN_AND_END_TO_END else 0
    os.environ["XLA_FLAGS"] = f"--xla_flags_reset=true --xla_backend_optimization_level={level}"


@pytest.fixture(autouse=True)
def frozen_heap():
    """Traced programs live until the end, and searching them for garbage again and again is slow."""
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=("cpu", "gpu"),
        default="cpu",
        help="gpu runs the golden and end-to-end tests on one",
    )


def pytest_configure(config):
    if config.getoption("--device") == "cpu":
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--device") == "gpu":
        items[:] = [item for item in items if item.path.name in GOLDEN_AND_END_TO_END]


def pytest_collectstart():
    # Imported here, so that the process that only starts the workers is spared it.
    import tensorflow as tf

    # Several devices for the distributed tests. It must be said before TensorFlow starts.
    tf.config.set_logical_device_configuration(
        tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 3
    )


@pytest.fixture(scope="session", autouse=True)
def device(request):
    """TensorFlow takes a GPU if it sees one. With `--device gpu`, it must."""
    import tensorflow as tf

    wanted = request.config.getoption("--device")
    if wanted == "gpu" and not tf.config.list_physical_devices("GPU"):
        pytest.fail("TensorFlow sees no GPU. Install the extra `gpu`.", pytrace=False)
    return wanted
