"""A GMM gender or handset detector. Its stream is each class's posterior, the classes in sorted order."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._channels import adapted_gmms, handset_labels
from srefuse.kinds._gmm_training import mean_log_likelihoods, only_gmm, store_gmms, stored_gmms
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Side, Stream, Training

EFFECTIVE_FRAMES = 50  # frames are far from independent, so the whole side's likelihood would be too sure


class Detector(Kind, frozen=True):
    detects: Literal["gender", "handset"]
    features: Stream
    ubm: ModelOf
    handsets: Count  # to find where the background names none

    def train(self, data: Training) -> Model:
        root = only_gmm(data.models[self.ubm], self.ubm)
        labels = [side.gender for side in data.sides]
        if self.detects == "handset":
            labels = handset_labels(data, root, self.features, self.handsets)
        return store_gmms(adapted_gmms(data, root, self.features, labels))

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        gmms = list(stored_gmms(model).values())

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            scores = EFFECTIVE_FRAMES * mean_log_likelihoods(gmms, frames)
            return np.exp(scores - np.logaddexp.reduce(scores))

        return extract
