"""Check our attention layer against PyG's, with the weights copied over."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import tensorflow as tf

import gat
from benchmarks.environments import DEFAULT_FOLDER, TORCH

Record = dict[str, np.ndarray]  # as `benchmarks.peers.pyg_reference` describes
TOLERANCE = 1e-5


def pyg_records(peers: Path) -> dict[str, Record]:
    with tempfile.TemporaryDirectory() as folder:
        if TORCH.start(peers, "benchmarks.peers.pyg_reference", folder).wait():
            sys.exit("PyG could not record its layers.")
        return {path.stem: dict(np.load(path)) for path in sorted(Path(folder).iterdir())}


def our_weights(theirs: dict[str, tf.Tensor], heads: int, units: int) -> dict[str, tf.Tensor]:
    """PyG's weights under our names. Ours that PyG lacks stay at 0."""

    def kernel(name: str) -> tf.Tensor:
        return tf.reshape(tf.transpose(theirs[f"{name}.weight"]), [-1, heads, units])

    def vectors(*names: str) -> tf.Tensor:
        return tf.reshape(tf.add_n([theirs[name] for name in names]), [heads, units])

    ours = {"edge_kernel": kernel("lin_edge")} if "lin_edge.weight" in theirs else {}
    if "att" in theirs:
        # PyG adds a bias to each sender. It reaches the score, and also the output, as alpha sums to 1.
        return ours | {
            "kernel": kernel("lin_l"),
            "self_kernel": kernel("lin_r"),
            "self_bias": vectors("lin_l.bias", "lin_r.bias"),
            "score_kernel": vectors("att"),
            "bias": vectors("bias", "lin_l.bias"),
        }
    if ours:
        ours["edge_score_kernel"] = vectors("att_edge")
    return ours | {
        "kernel": kernel("lin"),
        "self_kernel": vectors("att_dst"),
        "neighbor_kernel": vectors("att_src"),
        "bias": vectors("bias"),
    }


def differences(record: Record) -> tuple[float, float]:
    """The largest difference from PyG in the output, and in any gradient."""
    theirs = {
        key.removeprefix("weights/"): tf.constant(record[key]) for key in record if key.startswith("weights/")
    }
    inputs = {name: tf.constant(record[name]) for name in ("features", "edge_features") if name in record}
    features, *edge_features = inputs.values()
    edges = record["receivers"], record["senders"]
    adjacency = sp.coo_array((np.ones(len(edges[0])), edges), shape=(len(features),) * 2)
    _, heads, units = theirs["att" if "att" in theirs else "att_src"].shape
    # The records give self-loops their own edge features, which only a preprocessed layer keeps.
    layer = gat.GraphAttention(units, heads, v2="att" in theirs, preprocessed=bool(edge_features))
    layer.build([part.shape for part in (features, adjacency, *edge_features)])

    with tf.GradientTape(persistent=True) as tape:
        tape.watch([theirs, inputs])
        ours = our_weights(theirs, heads, units)
        variables = {name: getattr(layer, name) for name in ours}
        for name, variable in variables.items():
            variable.assign(ours[name])
        output = layer([features, adjacency, *edge_features])
    by_input, by_variable = tape.gradient(output, [inputs, variables], tf.constant(record["upstream"]))
    gradients = by_input | tape.gradient(ours, theirs, by_variable)  # the chain rule, back to PyG's weights
    gaps = [np.abs(gradient - record[f"gradients/{name}"]).max() for name, gradient in gradients.items()]
    return np.abs(output - record["output"]).max(), np.max(gaps)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.agreement", description=__doc__)
    parser.add_argument("--peers", type=Path, default=DEFAULT_FOLDER, help="the peers' environments")
    records, misses = pyg_records(parser.parse_args().peers), []
    print(f"{'Largest difference':<20}{'output':>10}{'gradients':>12}")
    for name, record in records.items():
        output, gradients = differences(record)
        print(f"{name:<20}{output:>10.1e}{gradients:>12.1e}")
        if not (output <= TOLERANCE and gradients <= TOLERANCE):
            misses.append(name)
    if misses:
        sys.exit(f"Further than {TOLERANCE} from PyG: {', '.join(misses)}")


if __name__ == "__main__":
    main()
