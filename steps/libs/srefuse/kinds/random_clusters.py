"""Clusters that carry nothing: SRI05's control (section 4)."""

import hashlib
from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Whole


class RandomClusters(Kind, frozen=True):
    clusters: Count
    seed: Whole = 0
    source: Stream = Stream("quality")  # a side has no id, so a hash of this stream's bytes draws its cluster

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        def extract(side: Side) -> Array:
            digest = hashlib.sha256(f"{self.seed} ".encode() + side[self.source].tobytes()).digest()
            return np.eye(self.clusters)[int.from_bytes(digest) % self.clusters]

        return extract
