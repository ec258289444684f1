"""The stacked MAP-adapted means of a side (Campbell et al. 2006)."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import only_gmm
from srefuse.kinds.base import Kind, ModelOf, Models, Positive, Side, Stream


class Supervector(Kind, frozen=True):
    features: Stream
    ubm: ModelOf
    relevance: Positive

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubm = only_gmm(models[self.ubm], self.ubm)

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            return ubm.supervector(frames, self.relevance)

        return extract
