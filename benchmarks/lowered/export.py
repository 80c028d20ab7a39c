"""Lower the update that `gat train` or `dgi train` runs, and record what it gives on this CPU."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks import ours
from benchmarks.cases import SUITES, Case
from benchmarks.inputs import Training
from benchmarks.lowered import bundle
from utils.batches.loader import tensors
from utils.batches.streams import Stream
from utils.ops.sparse import SparseMatrix
from utils.ops.xla import inlined

CASES = ("gat-cora", "gat-pubmed", "dgi-cora", "gat-ppi", "sampled-1m")


def lowered(case: Case) -> bundle.Step:
    inputs = case.inputs()
    assert isinstance(inputs, Training)
    if inputs.recipe.fanouts:  # random digits do not compress, and a step takes as long without them
        inputs = replace(inputs, features=inputs.features.round())
    changes = {"gat_batches": {"graphs_per_batch": 2}, "gat_sampled": {"batch_size": 1024}}.get(case.work, {})
    learner = ours.started(ours.dgi_plan(inputs) if case.work == "dgi" else ours.gat_plan(inputs, **changes))
    data = learner.data
    batch = tensors(next(data.shares(0, 0, range(1), 1))[0]) if isinstance(data, Stream) else data
    step = tf.function(lambda batch: inlined(learner.update, batch), jit_compile=True, autograph=False)

    # The program takes the batch's tensors that hold values, then the variables. It returns the loss, then
    # the variables that it changes.
    function = step.get_concrete_function(batch)
    by_handle = {id(variable.value.handle): variable for variable in learner.variables}
    by_handle |= {id(rate.handle): rate for rate in learner.rates.values()}
    variables = [by_handle[id(handle)] for handle in function.captured_inputs]
    arguments = [np.asarray(x) for x in (*tf.nest.flatten(batch), *variables) if np.prod(x.shape)]
    place = {id(variable): len(arguments) - len(variables) + i for i, variable in enumerate(variables)}
    changed = [any("Assign" in op.type for op in x.consumers()) for x in function.graph.internal_captures]
    moments = [variable for variable in learner.optimizer.variables if "momentum" in variable.name]

    losses = [float(step(batch))]
    first_moments = np.concatenate([bundle.spread(moment.numpy()) for moment in moments])
    losses += [float(step(batch)) for _ in range(bundle.CHECKED_STEPS - 1)]
    return {
        "program": step.experimental_get_compiler_ir(batch)(stage="stablehlo"),
        "arguments": arguments,
        "updated": [place[id(v)] for v, changes in zip(variables, changed, strict=True) if changes],
        "moments": [place[id(moment)] for moment in moments],
        "first_moments": first_moments,
        "losses": losses,
        "peer": for_peer(tf.nest.map_structure(np.asarray, batch), inputs, case),
    }


def for_peer(example: Any, inputs: Training, case: Case) -> bundle.Step:
    if case.work == "dgi":
        ((features, block),) = example
        nodes, blocks, peer = np.arange(len(inputs.labels)), [block], {}
    else:
        (nodes, features, blocks), labels = example
        peer = {"labels": labels, "outputs": inputs.num_outputs}
    if isinstance(features, SparseMatrix):
        features = {
            "entries": features[:2],
            "values": features.values,
            "shape": features.shape_holder.shape[:2],
        }
    hops = [
        {"edges": np.stack([b.matrix.columns, b.matrix.rows])[:, b.present], "receivers": b.num_receivers}
        for b in blocks
    ]
    return peer | {"recipe": asdict(inputs.recipe), "nodes": nodes, "features": features, "blocks": hops}


def main(path: Path) -> None:
    tf.config.experimental.enable_tensor_float_32_execution(False)
    cases = {case.name: case for suite in SUITES for case in suite.cases}
    bundle.write(path, {name: lowered(cases[name]) for name in CASES})
    print(f"Wrote {path}, {path.stat().st_size / 1e6:.1f} MB")
