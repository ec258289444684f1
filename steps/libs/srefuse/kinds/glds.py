"""The mean polynomial expansion of a side's frames (Campbell 2002)."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import sample_frames
from srefuse.kinds._latest import Latest
from srefuse.kinds.base import Kind, Models, Side, Stream, Training
from srefuse.numerics.polynomial import cubic_mean

NORMALISATION_FRAMES = 400_000

_means = Latest()  # which the two ways to divide share


class Glds(Kind, frozen=True):
    is_compressible: ClassVar[bool] = True

    features: Stream
    # Each monomial's mean is divided by its root mean square over background frames (the diagonal GLDS kernel),
    # or by its deviation over the side's own frames (Kajarekar 2005).
    divide_by: Literal["background", "side"]

    def train(self, data: Training) -> Model:
        frames, _ = sample_frames(data.sides, self.features, NORMALISATION_FRAMES)
        return {"scale": 1 / np.sqrt(cubic_mean(frames**2) + 1e-10)}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            mean = _means.get((frames,), lambda: cubic_mean(frames))
            if self.divide_by == "background":
                return mean * model["scale"]
            floor = 0.01 / model["scale"] ** 2
            return mean / np.sqrt(np.maximum(cubic_mean(frames**2) - mean**2, floor))

        return extract
