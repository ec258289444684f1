"""Running a pretrained speaker network through onnxruntime. It needs the extra `neural`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from srefuse.arrays import Array, Mask, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.numerics.kaldi_fbank import Fbank

MIN_FRAMES = 50  # less speech is repeated, as a network's strides would leave it no frames to pool
# Each side has its own length, so a timed search for the best convolution would be repeated for each.
CUDA = ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})


class NetworkVectors(NamedTuple):
    embedding: Vector
    hidden: Vector  # each hidden unit's mean over time, then each one's deviation


def open_session(content: bytes, may_use_gpu: bool) -> Any:
    """The session has one thread, as jobs use the cores."""
    try:
        import onnxruntime
    except ImportError as error:
        raise InputError(f"a network needs the extra 'neural' ({error}): pip install 'srefuse[neural]'") from error
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # its errors are raised as well
    options.enable_mem_pattern = False  # it would keep a plan for each length of input
    gpus = [CUDA] if may_use_gpu and CUDA[0] in onnxruntime.get_available_providers() else []
    try:
        return onnxruntime.InferenceSession(content, options, providers=[*gpus, "CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's kinds share no other base
        raise InputError(f"onnxruntime cannot load the network: {error}") from error


def run_session(session: Any, energies: Matrix) -> list[Array]:
    """Each output for one stretch of (frames, filters)."""
    try:
        return session.run(None, {session.get_inputs()[0].name: energies[None]})
    except Exception as error:
        raise InputError(f"the network failed on {len(energies)} frames: {error}") from error


def network_model(content: bytes, fbank: Fbank, time_axis: int) -> Model:
    """All that `Network` needs. `time_axis` is that of the second output, if there is one."""
    settings: Mapping[str, Any] = fbank._asdict() | {"time_axis": time_axis}
    return {"onnx": np.frombuffer(content, np.uint8)} | {key: np.array(value) for key, value in settings.items()}


class Network:
    def __init__(self, model: Model) -> None:
        self.fbank = Fbank(*(model[key].item() for key in Fbank._fields))
        self.session = open_session(model["onnx"].tobytes(), may_use_gpu=True)
        self._time_axis = int(model["time_axis"])

    def vectors(self, samples: Vector, is_heard: Mask, chunk_frames: int) -> NetworkVectors:
        """`is_heard` marks the 10 ms frames to use. They pass in equal chunks, so memory does not grow with them."""
        frames = self.fbank.frames(samples)
        rows = np.flatnonzero(is_heard[: len(frames)])
        if not len(rows):
            return NetworkVectors(np.zeros(0), np.zeros(0))
        rows = np.resize(rows, max(len(rows), MIN_FRAMES))
        embeddings, moments = [], []
        for chunk in np.array_split(rows, -(-len(rows) // chunk_frames)):
            energies = self.fbank.log_energies(frames[chunk])
            embedding, *hidden = run_session(self.session, energies - energies.mean(axis=0))
            embeddings.append(embedding.ravel())
            moments += [_moments(units, self._time_axis) for units in hidden]
        embedding = np.mean(embeddings, axis=0)
        if not moments:  # the network has no hidden layer to offer, as the user was told
            return NetworkVectors(embedding, embedding)
        means, variances = np.stack(moments, axis=1)
        deviations = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
        return NetworkVectors(embedding, np.concatenate([means.mean(axis=0), deviations]))


def _moments(units: Array, time_axis: int) -> Matrix:
    return np.stack([units.mean(axis=time_axis).ravel(), units.var(axis=time_axis).ravel()])
