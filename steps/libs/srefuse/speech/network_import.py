"""Turning a published ONNX file into a model: checking its form, and finding the features that it was trained on."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import ModelProto

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.numerics.kaldi_fbank import Fbank, Window
from srefuse.speech import network_graph
from srefuse.speech.network import MIN_FRAMES, network_model, open_session, run_session

# Each toolkit's window, and the scale of its samples. Both remove each filter's mean.
TOOLKITS: dict[str, tuple[Window, float]] = {"3d-speaker": ("povey", 1.0), "wespeaker": ("hamming", 32768.0)}
USUAL_RATE = 16000
RATES = range(8000, 48001, 100)  # a frame is a whole number of samples
PROBE_FRAMES = (MIN_FRAMES, 250)


def import_network(content: bytes, toolkit: str, rate: int, note: Callable[[str], None]) -> Model:
    """`toolkit` and `rate` are the user's settings, or "auto" and 0. `note` tells the user of a choice."""
    network = network_graph.parse(content)
    if len(network.graph.output) != 1:
        raise InputError(f"it has {len(network.graph.output)} outputs, and a speaker network has only its embedding")
    if network_graph.drop_final_relu(network.graph):
        note("the network ends in a ReLU, so the embedding is taken before it")
    network_graph.speed_up_pooling(network.graph)
    candidates = network_graph.hidden_candidates(network.graph)
    # Not on a GPU: workers are forked from this process, and CUDA does not survive a fork.
    session = open_session(network_graph.with_outputs(network, candidates), may_use_gpu=False)
    fbank = _fbank(session, network, toolkit, rate, note)
    rng = np.random.default_rng(0)
    short, long = (run_session(session, rng.standard_normal((n, fbank.filters), np.float32)) for n in PROBE_FRAMES)
    if short[0].shape != long[0].shape or short[0].size != short[0].shape[-1] or short[0].size < 2:
        raise InputError(f"its output has the shape {long[0].shape}, and is not one embedding for all the frames")
    hidden, time_axis = _narrowest(candidates, short[1:], long[1:])
    if not hidden:
        note("the network has no layer in its second half that all frames pass, so `hidden_layer` gives the embedding")
    return network_model(network_graph.with_outputs(network, hidden), fbank, time_axis)


def _fbank(session: Any, network: ModelProto, toolkit: str, rate: int, note: Callable[[str], None]) -> Fbank:
    metadata = {entry.key: entry.value for entry in network.metadata_props}  # sherpa-onnx's copies have these
    inputs = session.get_inputs()
    shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else []
    if len(shape) != 3 or isinstance(shape[1], int) or not isinstance(shape[2], int):
        found = ", ".join(f"{each.name} {each.shape}" for each in inputs)
        raise InputError(f"it takes {found}, and not one float input of (batch, any number of frames, filters)")
    if toolkit == "auto":
        toolkit = metadata.get("framework") or _exporter(inputs[0].name, shape, note)
    if toolkit not in TOOLKITS:
        raise InputError(f"it comes from {toolkit}, whose features are not those of {' or '.join(TOOLKITS)}")
    if metadata.get("feature_normalize_type", "") not in ("", "global-mean"):
        raise InputError(f"it wants features normalised by '{metadata['feature_normalize_type']}', not by their mean")
    stated = metadata.get("sample_rate", str(rate or USUAL_RATE))
    if not stated.isdecimal() or int(stated) not in RATES:
        raise InputError(f"its sample rate of {stated} Hz is not a multiple of 100 from {RATES[0]} to {RATES[-1]}")
    if rate and rate != int(stated):
        raise InputError(f"it says that its sample rate is {stated} Hz, but `rate` is {rate}")
    return Fbank(int(stated), shape[2], *TOOLKITS[toolkit])


def _exporter(name: str, shape: list[Any], note: Callable[[str], None]) -> str:
    """The toolkit whose export script gives the input this name and these axes."""
    if (name, *shape[:2]) == ("feats", "B", "T"):
        return "wespeaker"
    if (name, *shape[:2]) != ("feature", "batch_size", "frame_num"):
        note("the file names no toolkit, so it gets the features of 3d-speaker; if it should not, set `toolkit`")
    return "3d-speaker"


def _narrowest(names: list[str], short: list[Array], long: list[Array]) -> tuple[list[str], int]:
    """The tensor with the fewest values a frame, as a list of one, and its time axis. The list may be empty."""
    choices: list[tuple[int, int, list[str], int]] = []
    for name, few, many in zip(names, short, long, strict=True):
        axes = np.flatnonzero(np.not_equal(few.shape, many.shape))
        if len(axes) == 1:
            choices.append((many.size // many.shape[axes[0]], len(choices), [name], int(axes[0])))
    return min(choices)[2:] if choices else ([], 0)
