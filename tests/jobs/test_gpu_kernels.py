"""No GPU is needed: TensorFlow's registry lists the kernels that it would use on one."""

import pytest
import tensorflow as tf
from support import first_example, random_graph
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

import dgi
import gat
from dgi import training as dgi_training
from gat import training as gat_training
from utils.runs.run import learner_for


def kernel_devices(op):
    return {kernel.device_type for kernel in get_registered_kernels_for_op(op).kernel}


def ops_without_gpu_kernel(function):
    """Of the function and all that it calls."""
    graph = function.graph.as_graph_def()
    nodes = [*graph.node, *(node for inner in graph.library.function for node in inner.node_def)]
    return {
        op for op in {node.op for node in nodes} - {"Placeholder"} if "XLA_GPU_JIT" not in kernel_devices(op)
    }


def test_the_check_notices_an_op_that_xla_lacks():
    scores = tf.sparse.eye(2)
    function = tf.function(lambda: tf.sparse.softmax(scores)).get_concrete_function()
    assert ops_without_gpu_kernel(function) == {"SparseSoftmax"}


@pytest.mark.parametrize(
    ("training", "recipe"),
    [
        (gat_training, gat.RECIPES["cora"]),
        (gat_training, gat.RECIPES["cora"].changed(dense=True)),
        (gat_training, gat.RECIPES["simple"].changed(batch_size=8, v2=True)),
        (gat_training, gat.RECIPES["modern"].changed(consistency=1, layers=1)),
        (dgi_training, dgi.RECIPES["cora"]),
        (dgi_training, dgi.RECIPES["cora"].changed(corruption="both")),
        (dgi_training, dgi.RECIPES["reddit"]),
    ],
    ids=["gat", "dense", "sampled", "modern", "dgi", "flips", "reddit"],
)
def test_xla_can_compile_every_op_of_the_step_for_a_gpu(training, recipe):
    graph = gat.load_dataset("cora") if not recipe.batch_size else random_graph()
    plan = training.plan(graph, recipe)
    with learner_for(plan, tf.distribute.get_strategy()) as learner:
        step, batch = tf.function(learner.compiled_update, jit_compile=True), first_example(plan)
    assert "ENTRY" in step.experimental_get_compiler_ir(batch)(stage="hlo")
    function = step.get_concrete_function(batch)
    assert any(inner.attr["_XlaMustCompile"].b for inner in function.graph.as_graph_def().library.function)
    assert ops_without_gpu_kernel(function) == set()
