"""One pass of a side through a speaker network, which the kinds `embedding` and `hidden_layer` share."""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from srefuse.arrays import Mask, Model
from srefuse.kinds.base import Side
from srefuse.numerics.vad import INTRUSION, widened
from srefuse.speech.network import Network, NetworkVectors

KEPT_NETWORKS = 4  # a process that opens one exported model after another must not keep them all

_passes: dict[tuple[str, int, int, str, str], Callable[[Side], NetworkVectors]] = {}


def network_pass(model: Model, vad: str, sounds: str) -> Callable[[Side], NetworkVectors]:
    """`model` is that of an `embedding` node. Equal arguments give one function, which runs once for each side."""
    chunk_frames, context = int(model["chunk_frames"]), int(model["context"])
    key = (str(model["identity"]), chunk_frames, context, vad, sounds)
    if key not in _passes:
        network, done = Network(model), WeakKeyDictionary[Side, NetworkVectors]()

        def run(side: Side) -> NetworkVectors:
            if side not in done:
                is_heard = _heard_frames(side, vad, sounds, context)
                done[side] = network.vectors(side.samples(network.fbank.rate), is_heard, chunk_frames)
            return done[side]

        if len(_passes) >= KEPT_NETWORKS:
            _passes.clear()
        _passes[key] = run
    return _passes[key]


def _heard_frames(side: Side, vad: str, sounds: str, context: int) -> Mask:
    """Speech, and the pauses next to it but for their tones, music and digital silence."""
    speech = side[vad]
    is_heard = widened(speech, context)
    if sounds:
        is_intrusion = side[sounds][: len(speech)] == INTRUSION
        is_heard[: len(is_intrusion)] &= ~is_intrusion
    return is_heard | (speech > 0)  # a user's own `vad` has the last word
