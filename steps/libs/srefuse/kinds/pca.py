"""The first principal components of any vector, found on one half of the background (SRI05, section 3.2)."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.kinds._halves import dense, half_vectors
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.subspaces import principal_axes

SPARE_AXES = 40  # the randomised solver is only exact well before the last axis that it looks for


class Pca(Kind, frozen=True):
    vectors: Stream
    components: Count
    standardise: bool  # give each coordinate unit variance first, for vectors of mixed units

    def train(self, data: Training) -> Model:
        vectors = half_vectors(data, self.vectors, half=0)
        varies = np.ptp(vectors, axis=0) > 0
        if not varies.any():
            raise InputError(f"'{self.vectors}' is the same for every side")
        mean = vectors.mean(axis=0)
        scale = varies / np.where(varies & self.standardise, vectors.std(axis=0), np.float32(1))
        axes, variances = principal_axes((vectors - mean) * scale, self.components + SPARE_AXES)
        axes, variances = axes[: self.components], variances[: self.components]
        if len(axes) < self.components:
            data.note(f"the background supports {len(axes)} components, not {self.components}")
        signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=1, keepdims=True), axis=1))
        return {"mean": mean, "axes": signs * axes * scale, "variances": variances}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            if not (vector := side[self.vectors]).size:
                return np.zeros(0)
            if len(vector := dense(vector)) != len(model["mean"]):
                raise InputError(f"'{self.vectors}' has {len(vector)} values, but {len(model['mean'])} in training")
            return model["axes"] @ (vector - model["mean"])

        return extract
