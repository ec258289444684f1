"""A side's offsets from each of a UBM's means, end to end (Campbell et al. 2006)."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import only_gmm
from srefuse.kinds.base import Kind, ModelOf, Models, Positive, Side, Stream, Whole

LIFTER_OFFSET = 4  # keeps c0 and c1 from outweighing the rest


class Supervector(Kind, frozen=True):
    features: Stream
    ubm: ModelOf
    # "map": the MAP-adapted means, scaled as in the paper. "direction": each component's offset at nearly unit length
    # (Arandjelović and Zisserman 2013), so that no one sound, such as a line's noise, can dominate.
    scaling: Literal["map", "direction"]
    relevance: Positive
    sharpness: Annotated[float, msgspec.Meta(gt=0, le=1)]  # below 1, a frame is shared among more components
    cepstra: Whole  # the features are blocks of this many, weighted down with rising quefrency; 0 weights all alike
    lifter: float

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubm = only_gmm(models[self.ubm], self.ubm).softened(self.sharpness)
        quefrency = np.arange(ubm.means.shape[1]) % (self.cepstra or 1)
        weights = (1 + quefrency / LIFTER_OFFSET).astype(np.float32) ** np.float32(-self.lifter)

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            if self.scaling == "map":
                return (ubm.supervector(frames, self.relevance).reshape(ubm.means.shape) * weights).ravel()
            sums = ubm.centred_sums(frames)[1] * weights
            return (sums / np.sqrt(np.vecdot(sums, sums) + self.relevance * (weights @ weights))[:, None]).ravel()

        return extract
