"""Speaker networks of random weights, small enough to make in a test, with the inputs of the published ones."""

import itertools

import numpy as np
from onnx import TensorProto, helper, numpy_helper

DIMENSION = 16
WIDTHS = [24, 24, 12, 20]  # of the convolutions; the third is the narrowest
SHERPA = {"sample_rate": "16000", "output_dim": str(DIMENSION), "language": "English"}
# How each publisher names the input and its axes, and what metadata it adds.
FORMS = {
    "wespeaker": ("feats", ["B", "T", 80], {}),
    "3d-speaker": ("feature", ["batch_size", "frame_num", 80], {}),
    "sherpa wespeaker": ("feats", ["B", "T", 80], SHERPA | {"framework": "wespeaker", "normalize_samples": "0"}),
    "sherpa 3d-speaker": (
        "x",
        ["N", "T", 80],
        SHERPA | {"framework": "3d-speaker", "normalize_samples": "1", "feature_normalize_type": "global-mean"},
    ),
    "unnamed": ("feats", ["batch", "frames", 80], {}),
}


def tiny_network(form="3d-speaker", *, shape=None, widths=WIDTHS, skip=False, relu=False, pool=True, **metadata):
    """An ONNX file's bytes. `skip` adds a connection around the narrowest layer, and `relu` one after the embedding."""
    name, usual_shape, usual_metadata = FORMS[form]
    rng, nodes, weights = np.random.default_rng(0), [], []

    def add(operator, inputs, *weight_shape, **attributes):
        output = f"t{len(nodes)}"
        if weight_shape:
            values = rng.normal(size=weight_shape) / np.sqrt(np.prod(weight_shape[1:]))
            weights.append(numpy_helper.from_array(values.astype(np.float32), f"w{output}"))
        nodes.append(helper.make_node(operator, inputs + [f"w{output}"] * bool(weight_shape), [output], **attributes))
        return output

    layers, sizes = [add("Transpose", [name], perm=[0, 2, 1])], [80, *widths]
    for narrow, wide in itertools.pairwise(sizes):
        layers.append(add("Relu", [add("Conv", [layers[-1]], wide, narrow, 3, pads=[1, 1])]))
    last = add("Concat", [layers[-1], layers[-3]], axis=1) if skip else layers[-1]
    last = add("ReduceMean", [last], axes=[2], keepdims=0) if pool else add("Transpose", [last], perm=[0, 2, 1])
    last = add("MatMul", [last], sizes[-1] + (sizes[-3] if skip else 0), DIMENSION)
    last = add("Relu", [last]) if relu else last
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape or usual_shape)]
    graph = helper.make_graph(nodes, "tiny", inputs, [helper.make_tensor_value_info(last, TensorProto.FLOAT, None)])
    graph.initializer.extend(weights)
    network = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(network, usual_metadata | metadata)
    return network.SerializeToString()
