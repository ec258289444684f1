"""Edits to the graph of a speaker network. No weight changes."""

from collections.abc import Iterable

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto

from srefuse.errors import InputError

LAYERS = ("Conv", "Gemm", "MatMul")
HIDDEN_DEPTHS = (0.5, 0.9)  # shares of the layers: before, a voice is hardly known, and after, all is the embedding's


def parse(content: bytes) -> ModelProto:
    try:
        network = onnx.load_model_from_string(content)
    except DecodeError:
        network = ModelProto()
    if not network.graph.node:
        raise InputError("it is not an ONNX network, or it is cut off")
    if any(weights.data_location == onnx.TensorProto.EXTERNAL for weights in network.graph.initializer):
        raise InputError("its weights are in other files: save it as one file")
    return network


def drop_final_relu(graph: GraphProto) -> bool:
    """Take the embedding before a closing ReLU, which would zero about half of it. Returns whether there was one."""
    last = next((node for node in graph.node if graph.output[0].name in node.output), None)
    if last is None or last.op_type != "Relu":
        return False
    last.op_type = "Identity"
    return True


def speed_up_pooling(graph: GraphProto) -> None:
    """Stop pools that have no padding from counting it. That changes no value, and onnxruntime pools far faster."""
    for node in graph.node:
        settings = {attribute.name: attribute for attribute in node.attribute}
        is_padded = ("pads" in settings and any(settings["pads"].ints)) or "auto_pad" in settings
        if node.op_type == "AveragePool" and "count_include_pad" in settings and not is_padded:
            settings["count_include_pad"].i = 0


def hidden_candidates(graph: GraphProto) -> list[str]:
    """The tensors within HIDDEN_DEPTHS that no connection skips, so that each holds all that is known at its depth."""
    last_use = {name: index for index, node in enumerate(graph.node) for name in node.input}
    weights = {tensor.name for tensor in graph.initializer}
    alive = {tensor.name for tensor in graph.input} - weights  # made from the input, and still to be used
    total, depth, found = sum(node.op_type in LAYERS for node in graph.node), 0, []
    for index, node in enumerate(graph.node):
        depth += node.op_type in LAYERS
        if node.op_type != "Shape" and alive.intersection(node.input):
            alive.update(node.output)
        alive = {name for name in alive if last_use.get(name, -1) > index}
        if alive == {node.output[0]} and HIDDEN_DEPTHS[0] * total <= depth <= HIDDEN_DEPTHS[1] * total:
            found.append(node.output[0])
    return found


def with_outputs(network: ModelProto, names: Iterable[str]) -> bytes:
    """The network as a file, with these tensors as further outputs."""
    copy = ModelProto()
    copy.CopyFrom(network)
    copy.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    return copy.SerializeToString()
