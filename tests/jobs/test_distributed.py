import json
import signal
import socket
from contextlib import ExitStack

import pytest
from numpy.testing import assert_allclose
from support import NO_DROPOUT, TABLES, killed_at, python, random_graph, run

import dgi
import gat
from gat.cli import main as gat_main
from utils.runs import job


def assert_same_weights(ours, expected):
    for a, b in zip(ours.model.get_weights(), expected.model.get_weights(), strict=True):
        assert_allclose(a, b, atol=2e-5)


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
    monkeypatch.setattr(job, "linear_model_score", lambda graph: None)
    one, two = (
        package.train(graph, epochs=2, quiet=True, device=d, **settings) for d in ("cpu", "cpu:0,cpu:1")
    )
    assert len(two.model.weights[0].value.values) == 2
    assert two.history == [pytest.approx(record, abs=1e-5) for record in one.history]
    assert_same_weights(two, one)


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


def test_two_workers_survive_a_kill_and_give_the_updates_of_one_device(tmp_path):
    train = [
        "train",
        *TABLES,
        "--batch-size",
        10,
        "--fanout",
        2,
        2,
        "--epochs",
        4,
        "--ffd-drop",
        0,
        "--attn-drop",
        0,
    ]
    train += ["--hid-units", 4, "--n-heads", 2, 1, "--quiet", "--out"]
    spared = killed_at(0, "gat")
    (message, code), (_, killed) = finish(workers([spared, killed_at(7, "gat")], *train, tmp_path / "two"))
    assert (code, killed) == (1, -signal.SIGKILL), message
    assert "Another worker stopped" in message and "Traceback" not in message

    for message, code in finish(workers([spared, spared], *train, tmp_path / "two", "--resume")):
        assert code == 0, message
    run(gat_main, *train, tmp_path / "one")
    assert_same_weights(gat.load(tmp_path / "two"), gat.load(tmp_path / "one"))
