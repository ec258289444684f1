"""The embedding of a pretrained speaker network, from an ONNX file of wespeaker or 3D-Speaker."""

import hashlib
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal

import msgspec
import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Array, Model
from srefuse.errors import InputError
from srefuse.kinds._network import network_pass
from srefuse.kinds.base import Kind, Models, Side, Stream, Training, UserPath, Whole
from srefuse.speech.network_file import read_network


class Embedding(Kind, frozen=True):
    extra: ClassVar[str] = "neural"

    model: UserPath  # or a file on Hugging Face
    toolkit: Literal["auto", "wespeaker", "3d-speaker"]  # whose features the network was trained on
    rate: Whole  # in hertz; 0 takes the one that the file states, or else 16000
    chunk_seconds: Annotated[float, msgspec.Meta(ge=1, le=300)]  # of speech that the network hears at once, at most
    context: Whole  # frames around speech that count as speech
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")
    sounds: Stream = Stream("sounds")

    def train(self, data: Training) -> Model:
        """Nothing is learnt. The model holds the network itself, so jobs and exports need no file and no download."""
        from srefuse.speech.network_import import import_network

        content = read_network(self.model)
        try:
            model = import_network(content, self.toolkit, self.rate, data.note)
        except InputError as error:
            raise InputError(f"{self.model}: {error}") from error
        identity = hashlib.sha256(b"".join(array.tobytes() for array in model.values())).hexdigest()
        settings = {"chunk_frames": round(self.chunk_seconds * FRAMES_PER_SECOND), "context": self.context}
        return model | {key: np.array(value) for key, value in (settings | {"identity": identity}).items()}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        run = network_pass(model, self.vad, self.sounds)
        return lambda side: run(side).embedding
