"""MLLR transforms of a GMM's means, which need no words. Of a UBM for each gender, the likelier is used."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import mean_log_likelihoods, stored_gmms
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Positive, Side, Stream
from srefuse.numerics.mllr import MllrEstimator


class MllrGmm(Kind, frozen=True):
    features: Stream
    ubm: ModelOf
    classes: Count  # Gaussians are grouped by their first feature, the energy, which parts obstruents from the rest
    prior: Positive  # frames that hold each transform towards the identity

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        ubms = list(stored_gmms(models[self.ubm]).values())
        classes = []
        for ubm in ubms:
            order = np.argsort(ubm.means[:, 0])
            groups = np.array_split(np.resize(order, max(len(order), self.classes)), self.classes)
            classes.append([(rows, MllrEstimator(ubm.means[rows], ubm.variances[rows], self.prior)) for rows in groups])

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros(0)
            best = mean_log_likelihoods(ubms, frames).argmax()
            found = ubms[best].statistics(frames, squares=False)
            transforms = [
                estimator.transform(found.counts[rows], found.sums[rows]) for rows, estimator in classes[best]
            ]
            return np.concatenate(transforms, axis=None)

        return extract
