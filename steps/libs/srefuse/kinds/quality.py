"""Quality measures of a side: [log seconds of speech, signal-to-noise ratio in dB]."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Array, Model
from srefuse.kinds.base import Kind, Models, Side, Stream
from srefuse.numerics.vad import INTRUSION, floor_and_peak, frame_levels


class Quality(Kind, frozen=True):
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")
    sounds: Stream = Stream("")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            if not (frames := side[self.vad].sum()):
                return np.zeros(0)
            levels = frame_levels(side.samples())
            floor, peak = floor_and_peak(levels[side[self.sounds] != INTRUSION] if self.sounds else levels)
            return np.array([np.log(frames / FRAMES_PER_SECOND), peak - floor])

        return extract
