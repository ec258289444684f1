"""A side's offsets from each of a UBM's means, end to end (Campbell et al. 2006)."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec
import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.kinds._gmm_training import only_gmm
from srefuse.kinds.base import Kind, ModelOf, Models, Positive, Side, Stream, Whole
from srefuse.numerics.gmm import Gmm

LIFTER_OFFSET = 4  # keeps c0 and c1 from outweighing the rest


class Supervector(Kind, frozen=True):
    features: Stream
    ubm: ModelOf
    # "map": the MAP-adapted means, scaled as in the paper. "direction": each component's offset at nearly unit length,
    # so that no one sound, such as a line's noise, can dominate.
    scaling: Literal["map", "direction"]
    relevance: Positive
    sharpness: Annotated[float, msgspec.Meta(gt=0, le=1)]  # below 1, a frame is shared among more components
    cepstra: Whole  # the features are blocks of this many, weighted down with rising quefrency; 0 weights all alike
    lifter: float

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubm = only_gmm(models[self.ubm], self.ubm).softened(self.sharpness)

        def extract(side: Side) -> Array:
            frames = side[self.features]
            return self.scaled(ubm, *ubm.centred_sums(frames)) if len(frames) else np.zeros(0)

        return extract

    def scaled(self, ubm: Gmm, counts: Vector, sums: Matrix) -> Vector:
        quefrency = np.arange(sums.shape[1]) % (self.cepstra or 1)
        weights = ((1 + quefrency / LIFTER_OFFSET) ** -self.lifter).astype(np.float32)
        sums = sums * weights
        if self.scaling == "map":
            return ubm.map_supervector(counts, sums, self.relevance)
        return (sums / np.sqrt(np.vecdot(sums, sums) + self.relevance * (weights @ weights))[:, None]).ravel()
