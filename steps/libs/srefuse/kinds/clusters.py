"""A side's cluster posteriors, from a GMM on the half of the background that PCA did not use (SRI05, section 3.3)."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._halves import dense, half_vectors
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.clusters import Mixture, train_mixture


class Clusters(Kind, frozen=True):
    vectors: Stream
    components: Count  # the first so many values of each vector are used
    clusters: Count

    def train(self, data: Training) -> Model:
        points = half_vectors(data, self.vectors, half=1)[:, : self.components]
        if points.shape[1] < self.components:
            data.note(f"'{self.vectors}' has {points.shape[1]} components, not {self.components}")
        if (clusters := min(self.clusters, len(points) // 2)) < self.clusters:
            data.note(f"{len(points)} sides support {clusters} clusters, not {self.clusters}")
        return train_mixture(points, clusters)._asdict()

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        mixture = Mixture(**model)

        def extract(side: Side) -> Array:
            if not (vector := side[self.vectors]).size:
                return np.zeros(0)
            return mixture.expect(dense(vector)[None, : self.components])[0][0]

        return extract
