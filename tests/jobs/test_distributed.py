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

# A softmax hardly depends on the receiver's own score, and Adam magnifies the rounding of such gradients.
ROUNDING = 2e-4
ONE_LAYER = {"model": "modern", "layers": 1, "width": 4, "hidden_drop": 0, "recipe": "modern"} | NO_DROPOUT


@pytest.mark.parametrize(
    ("package", "graph", "settings"),
    [
        (
            gat,
            random_graph(degree=6),
            {"hid_units": (), "n_heads": (2,), "batch_size": 7, "fanout": (2,)} | NO_DROPOUT,
        ),
        (gat, random_graph(graphs=5, labels=2), ONE_LAYER | {"graphs_per_batch": 2}),
        (dgi, random_graph(graphs=5), {"hid_units": 4, "graphs_per_batch": 2, "corruption": "other-graph"}),
    ],
    ids=["sampled", "graphs", "dgi"],
)
def test_two_devices_give_the_updates_of_one(package, graph, settings, monkeypatch):
    monkeypatch.setattr(job, "baseline_scores", lambda *_: {})
    # The list leaves out the default device.
    one, two = (
        package.train(graph, epochs=2, quiet=True, device=d, **settings) for d in ("cpu", "cpu:1,cpu:2")
    )
    assert (one.device, two.device) == ("cpu:0", "cpu:1, cpu:2")
    assert two.history == [pytest.approx(record, abs=1e-5) for record in one.history]
    assert_same_weights(two, one, atol=ROUNDING)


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


def test_two_workers_survive_a_kill_and_ctrl_c_and_give_the_updates_of_one_device(tmp_path):
    train = ["train", *TABLES, "--layers", 1, "--width", 4, "--hidden-drop", 0]
    train += ["--batch-size", 10, "--fanout", 2, "--epochs", 4, "--quiet", "--out"]
    spared, out = killed_at(0, "gat"), tmp_path / "two"
    (message, code), (_, killed) = finish(workers([spared, killed_at(7, "gat")], *train, out))
    assert (code, killed) == (1, -signal.SIGKILL), message
    assert "Another worker stopped" in message and "Traceback" not in message

    # Only the second worker gets the Ctrl-C, near the end.
    codes = [spared, killed_at(6, "gat", "SIGINT")]
    for message, code in finish(workers(codes, *train, out, "--resume")):
        assert code == 130, message
    run(gat_main, *train, tmp_path / "one")
    run(gat_main, *train, out, "--resume")
    assert_same_weights(gat.load(out), gat.load(tmp_path / "one"), atol=ROUNDING)
