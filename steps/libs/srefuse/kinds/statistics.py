"""A side's Baum-Welch statistics against a UBM: for each component, [count, sum of its frames in standard units]."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import only_gmm
from srefuse.kinds.base import Kind, ModelOf, Models, Side, Stream


class Statistics(Kind, frozen=True):
    features: Stream
    ubm: ModelOf

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubm = only_gmm(models[self.ubm], self.ubm)

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return frames
            return np.column_stack(ubm.centred_sums(frames))

        return extract
