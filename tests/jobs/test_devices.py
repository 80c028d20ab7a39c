import json
import os
import shutil

import pytest
import tensorflow as tf
from support import ONE_LAYER, TABLES, python, random_graph, refused

import gat
from gat.cli import main as gat_main
from utils.runs import devices, run


@pytest.mark.parametrize(
    ("driver", "visible", "hinted"), [(True, None, 1), (True, "-1", 0), (False, None, 0)]
)
def test_a_driver_that_tensorflow_does_not_use_gets_one_line(driver, visible, hinted, monkeypatch, capsys):
    monkeypatch.setattr(shutil, "which", lambda name: driver and name == "nvidia-smi")
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    with devices.placed(None):
        assert capsys.readouterr().err.count("tensorflow[and-cuda]") == hinted


def test_all_devices_without_a_gpu_says_so(capsys):
    with devices.placed("all"):
        assert "sees no GPU" in capsys.readouterr().err


def test_a_device_out_of_memory_gives_the_guards_advice(monkeypatch):
    def exhausted(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(run, "fit", exhausted)
    with pytest.raises(gat.InputError, match="ran out of memory.*--batch-size 1024 --fanout 10"):
        gat.train(random_graph(), ONE_LAYER, quiet=True)


def test_the_guard_uses_the_memory_of_the_gpu(monkeypatch):
    # The CPU stands in for a GPU. TensorFlow gives it a size of 256 MB.
    monkeypatch.setattr(devices, "_short", lambda name: "gpu:0")
    devices.require_device_memory(2e8, "A job", "")
    with pytest.raises(gat.InputError, match="may use 0.3 GB"):
        devices.require_device_memory(3e8, "A job", "")


def test_tf32_is_off_during_a_job_alone():
    enabled = tf.config.experimental.tensor_float_32_execution_enabled
    with devices.placed(None):
        assert not enabled()
    assert enabled()


@pytest.mark.parametrize("config", ["{oops", "[]", json.dumps({"cluster": {"worker": []}, "task": {}})])
def test_a_bad_tf_config_gets_one_message(config, monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("TF_CONFIG", config)
    assert "Cannot use TF_CONFIG" in refused(capsys, gat_main, "train", *TABLES, "--out", tmp_path)


def test_importing_changes_nothing_and_a_command_lets_gpu_memory_grow():
    code = """
import os, sys
os.environ.pop("TF_FORCE_GPU_ALLOW_GROWTH")
for name in ("TF_CPU_ALLOCATOR_USE_BFC", "TF_CPU_BFC_MEM_LIMIT_IN_MB"):
    os.environ.pop(name, None)
import keras, sklearn, tensorflow
before, sys.argv = dict(os.environ), None
import dgi, gat
assert dict(os.environ) == before and gat.GAT and dgi.DGI
from utils.cli import shell
shell._import_tensorflow_quietly()
assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
"""
    process = python(code)
    assert (errors := process.communicate()[1], process.returncode)[1] == 0, errors
