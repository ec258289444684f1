"""How much each band's level varies over a side's speech: its standard deviation, in nats.

Noise, a band limit and compression all flatten a band, whereas a channel's gains and the voice change it little. So
the vector says what sort of recording a side is, and next to nothing of who speaks.
"""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import RATE, Array, Model
from srefuse.kinds._front_end import shared_spectrum
from srefuse.kinds.base import Count, Kind, Models, Side, Stream
from srefuse.numerics.cepstra import POWER_FLOOR, filterbank

LOWEST_HERTZ = 20.0


class Dynamics(Kind, frozen=True):
    bands: Count = 16  # evenly spaced on the mel scale
    audio: Stream = Stream("audio")
    vad: Stream = Stream("vad")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        bank = filterbank(self.bands, LOWEST_HERTZ, RATE / 2, True)

        def extract(side: Side) -> Array:
            power = shared_spectrum(side.samples())
            speech = np.flatnonzero(side[self.vad][: len(power)])
            if not len(speech):
                return np.zeros(0)
            return np.log(np.maximum((power @ bank)[speech], POWER_FLOOR)).std(axis=0)

        return extract
