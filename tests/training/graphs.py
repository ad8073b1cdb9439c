"""What a traced step holds, judged as a GPU would."""

import collections
import functools

import tensorflow as tf
from tensorflow.python.framework import kernels

# They fetch batches on the host.
HOST_OPS = {"PyFunc", "IteratorGetNext", "MultiDeviceIteratorGetNextFromShard"}


def nodes(graph):
    """Every op of a traced function, and of the functions and loop bodies in it."""
    definition = graph.as_graph_def()
    inner = (node for function in definition.library.function for node in function.node_def)
    return [*definition.node, *inner]


def collectives(graph):
    return [node for node in nodes(graph) if node.op.startswith("Collective")]


def collectives_per_replica(graph):
    (count,) = set(collections.Counter(node.device for node in collectives(graph)).values())
    return count


@functools.cache
def _gpu_kernels(op):
    registered = kernels.get_registered_kernels_for_op(op).kernel
    return [kernel for kernel in registered if kernel.device_type in ("GPU", "DEFAULT")]


def _allows(kernel, node, defaults):
    for constraint in kernel.constraint:
        name = constraint.name
        value = node.attr[name] if name in node.attr else defaults[name]
        types = [value.type] if value.HasField("type") else value.list.type
        if not set(types) <= set(constraint.allowed_values.list.type):
            return False
    return True


def without_gpu_kernel(graph):
    """The ops that a GPU would hand to the CPU, as `op(dtypes)`. The wheel lists every kernel."""
    found = set()
    for node in nodes(graph):
        if node.op in HOST_OPS:
            continue
        defaults = {attr.name: attr.default_value for attr in graph.op_def_for_type(node.op).attr}
        if not any(_allows(kernel, node, defaults) for kernel in _gpu_kernels(node.op)):
            types = (value.type for _, value in sorted(node.attr.items()) if value.HasField("type"))
            found.add(f"{node.op}({', '.join(tf.as_dtype(kind).name for kind in types)})")
    return found


def facts(graph):
    # Each synchronized batch norm sums in float64, and nothing else does.
    types = [node.attr["T"].type for node in collectives(graph)]
    replicas = len({node.device for node in collectives(graph)})
    return {
        "collectives": collectives_per_replica(graph),
        "for_norms": types.count(tf.float64.as_datatype_enum) // replicas,
        "on_the_cpu": without_gpu_kernel(graph),
    }
