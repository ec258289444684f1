"""Whether a side was recorded as the background was: [from 1 if so to 0 if not, its distance in deviations].

Two strangers who share an unknown microphone sound like one person, so scores mean little on unfamiliar audio.
"""

from collections.abc import Callable, Sequence

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.kinds.base import Kind, Models, Side, Stream, Training
from srefuse.numerics.familiarity import familiarity, fit_familiarity


class Familiarity(Kind, frozen=True):
    spectrum: Stream = Stream("long_term_spectrum")
    quality: Stream = Stream("quality")

    def train(self, data: Training) -> Model:
        return self.fit(data.sides, [side.speaker for side in data.sides])

    def fit(self, sides: Sequence[Side], speakers: Sequence[object]) -> Model:
        rows = [row for row, side in enumerate(sides) if len(side[self.spectrum])]
        if len(rows) < 2:
            raise InputError("fewer than two sides hold speech")
        spectra = np.array([sides[row][self.spectrum] for row in rows])
        return fit_familiarity(spectra, np.exp([sides[row][self.quality][0] for row in rows]), np.array(speakers)[rows])

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            if not len(spectrum := side[self.spectrum]):
                return np.zeros(0)
            return familiarity(model, spectrum, np.exp(side[self.quality][0]))

        return extract
