"""What a side's microphone, line and room do to its spectrum, for the kind `familiarity`."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import RATE, Array, Model
from srefuse.kinds._front_end import shared_spectrum
from srefuse.kinds.base import Kind, Models, Side, Stream
from srefuse.numerics.cepstra import POWER_FLOOR, filterbank
from srefuse.numerics.familiarity import long_term_spectrum
from srefuse.numerics.vad import INTRUSION, frame_levels

BANDS = 22
PAUSE_SHARE = 0.1  # the quietest frames stand for the pauses
MIN_FRAMES = 20


class LongTermSpectrum(Kind, frozen=True):
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")
    sounds: Stream = Stream("sounds")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            levels, is_speech = frame_levels(side.samples()), side[self.vad] > 0
            if is_speech.sum() < MIN_FRAMES:
                return np.zeros((0, 0))
            is_speech = np.pad(is_speech, (0, len(levels)))[: len(levels)]  # another toolkit may frame differently
            is_clear = (side[self.sounds] != INTRUSION) | is_speech
            is_pause = is_clear & (levels <= np.quantile(levels[is_clear], PAUSE_SHARE))
            energies = shared_spectrum(side.samples()) @ filterbank(BANDS, 20.0, RATE / 2, True)
            return long_term_spectrum(np.log(np.maximum(energies, POWER_FLOOR)), is_speech, is_pause)

        return extract
