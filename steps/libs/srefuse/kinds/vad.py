"""Voice activity: 1 for each frame that is loud enough and lies in a voice, and 0 for the rest."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Kind, Models, Side, Stream, Whole
from srefuse.numerics.vad import INTRUSION, SILENT_DB, VOICE, frame_levels, speech_frames


class Vad(Kind, frozen=True):
    margin: float  # dB
    depth: float
    contrast: float
    min_frames: Whole
    audio: Stream = Stream("audio")
    sounds: Stream = Stream("")
    voice_only: bool = False  # if not, loud background passes too, and only intrusions are left out

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            levels = frame_levels(side.samples())
            sounds = side[self.sounds] if self.sounds else np.full(len(levels), VOICE)
            levels[sounds == INTRUSION] = SILENT_DB
            speech = speech_frames(levels, self.margin, self.depth, self.contrast)
            if self.voice_only:
                speech &= sounds == VOICE
            return speech & (speech.sum() >= self.min_frames)

        return extract
