"""Voice activity: 1 or 0 for each frame."""

from collections.abc import Callable

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Kind, Models, Side, Stream, Whole
from srefuse.numerics.vad import frame_levels, speech_frames


class Vad(Kind, frozen=True):
    margin: float  # dB
    depth: float
    contrast: float
    min_frames: Whole
    audio: Stream = Stream("audio")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            speech = speech_frames(frame_levels(side.samples()), self.margin, self.depth, self.contrast)
            return speech & (speech.sum() >= self.min_frames)

        return extract
