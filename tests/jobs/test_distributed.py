import json
import signal
import socket
from contextlib import ExitStack

import pytest
from support import NO_DROPOUT, TABLES, assert_same_weights, killed_at, python, random_graph, run

import dgi
import gat
from gat.cli import main as gat_main
from utils.runs import job

ONE_LAYER = {"hid_units": (), "n_heads": (2,)} | NO_DROPOUT
TWO_LAYERS = {"hid_units": (16,), "n_heads": (2, 1)} | NO_DROPOUT


@pytest.mark.parametrize(
    ("package", "graph", "settings"),
    [
        (gat, random_graph(degree=6), TWO_LAYERS | {"batch_size": 7, "fanout": (2, 4)}),
        (gat, random_graph(graphs=5, labels=2), ONE_LAYER | {"graphs_per_batch": 2}),
        (dgi, random_graph(graphs=5), {"hid_units": 4, "graphs_per_batch": 2, "corruption": "other-graph"}),
    ],
    ids=["sampled", "graphs", "dgi"],
)
def test_two_devices_give_the_updates_of_one(package, graph, settings, monkeypatch):
    monkeypatch.setattr(job, "linear_model_score", lambda *_: 0)
    # The list leaves out the default device.
    one, two = (
        package.train(graph, epochs=2, quiet=True, device=d, **settings) for d in ("cpu", "cpu:1,cpu:2")
    )
    assert (one.device, two.device) == ("cpu:0", "cpu:1, cpu:2")
    assert two.history == [pytest.approx(record, abs=1e-5) for record in one.history]
    assert_same_weights(two, one, atol=2e-5)


def workers(codes, *args):
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in codes]
    cluster = {"worker": [f"127.0.0.1:{port}" for port in ports]}
    configs = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(len(codes))
    ]
    return [
        python(code, *args, env={"TF_CONFIG": config}) for code, config in zip(codes, configs, strict=True)
    ]


def finish(processes):
    try:
        return [(process.communicate(timeout=150)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


def test_two_workers_survive_ctrl_c_and_a_kill_and_give_the_updates_of_one_device(tmp_path):
    train = ["train", *TABLES, "--batch-size", 10, "--fanout", 2, 2, "--epochs", 4, "--ffd-drop", 0]
    train += ["--attn-drop", 0, "--hid-units", 4, "--n-heads", 2, 1, "--quiet", "--out"]
    spared, out = killed_at(0, "gat"), tmp_path / "two"
    (message, code), (_, killed) = finish(workers([spared, killed_at(3, "gat")], *train, out))
    assert (code, killed) == (1, -signal.SIGKILL), message
    assert "Another worker stopped" in message and "Traceback" not in message

    # Only the second worker is interrupted, and the chief saves.
    for message, code in finish(workers([spared, killed_at(4, "gat", "SIGINT")], *train, out, "--resume")):
        assert code == 130, message
    assert json.loads((out / "metrics.json").read_text())["interrupted"]

    for message, code in finish(workers([spared, spared], *train, out, "--resume")):
        assert code == 0, message
    run(gat_main, *train, tmp_path / "one")
    assert_same_weights(gat.load(out), gat.load(tmp_path / "one"), atol=2e-5)
