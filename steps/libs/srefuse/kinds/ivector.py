"""I-vectors, from a stream of the kind `statistics`."""

from collections.abc import Callable, Sequence

import numpy as np

from srefuse.arrays import Array, Matrix, Model
from srefuse.errors import InputError
from srefuse.kinds._gmm_training import random_sides, shards
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.subspaces import principal_axes
from srefuse.numerics.total_variability import TotalVariability

SHARD_SIDES = 512
START_SIDES = 2000
START_RELEVANCE = 4


class Ivector(Kind, frozen=True):
    statistics: Stream
    dimensions: Count
    passes: Count

    def train(self, data: Training) -> Model:
        """EM starts from the principal components of the adapted means, so a few passes are enough."""
        sample = _stacked(random_sides(data.sides, START_SIDES), self.statistics)
        if len(sample) < 2:
            raise InputError("fewer than two background sides have speech")
        offsets = (sample[:, :, 1:] / (sample[:, :, :1] + START_RELEVANCE)).reshape(len(sample), -1)
        axes, variances = principal_axes(offsets, min(self.dimensions, max(len(data.sides) // 4, 1)))
        if len(axes) < self.dimensions:
            data.note(f"{len(axes)} dimensions in place of {self.dimensions}, to fit the number of background sides")
        loadings = (axes.T * np.sqrt(variances)).reshape(sample.shape[1], -1, len(axes))
        for _ in range(self.passes):
            calls = [(loadings, sides, self.statistics) for sides in shards(data.sides, SHARD_SIDES)]
            total: Model = {}
            for sums in data.map(_accumulate, calls):
                total |= {name: total.get(name, 0) + array for name, array in sums.items()}
            loadings = TotalVariability(loadings).reestimated(total)
        return {"loadings": loadings}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        space = TotalVariability(model["loadings"])

        def extract(side: Side) -> Array:
            statistics = side[self.statistics]
            return space.posteriors(statistics[None])[0][0] if len(statistics) else np.zeros(0)

        return extract


def _stacked(sides: Sequence[Side], stream: str) -> Matrix:
    return np.array([statistics for side in sides if len(statistics := side[stream])])


def _accumulate(loadings: Matrix, sides: Sequence[Side], stream: str) -> Model:
    statistics = _stacked(sides, stream)
    return TotalVariability(loadings).accumulate(statistics) if len(statistics) else {}
