"""The mean and the deviation of each phone's duration, which SRI05 tried as features for clustering."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Matrix, Model
from srefuse.kinds._alignment import NOISE, Alignment
from srefuse.kinds.base import Kind, Models, Positive, Side, Stream, Training


class PhoneDurationStatistics(Kind, frozen=True):
    alignment: Stream
    prior: Positive  # occurrences' worth of the background's values, which a phone that the side lacks takes whole

    def _sums(self, side: Side) -> Matrix:
        """(3, phones): the count, the sum and the sum of squares of each spoken phone's durations."""
        alignment = Alignment.unpack(side[self.alignment])
        powers = [alignment.frames**power for power in range(3)]
        return np.array([np.bincount(alignment.phone, values, NOISE + 1)[1:NOISE] for values in powers])

    def train(self, data: Training) -> Model:
        sums = np.sum([self._sums(side) for side in data.sides], axis=0)
        return {"moments": np.vstack([np.ones(sums.shape[1]), sums[1:] / np.maximum(sums[0], 1)])}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            sums = self._sums(side)
            if not sums.any():
                return np.zeros(0, np.float32)
            count, total, squares = sums + self.prior * model["moments"]
            mean = total / count
            return np.concatenate([mean, np.sqrt(np.maximum(squares / count - mean**2, 0))], dtype=np.float32)

        return extract
