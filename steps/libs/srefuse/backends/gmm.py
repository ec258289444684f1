"""GMM-UBM (Reynolds et al. 2000): MAP-adapted means, scored over the UBM's top components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import add
from typing import ClassVar

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends.base import Backend, Enrolment, Scorer
from srefuse.errors import InputError
from srefuse.kinds._gmm_training import stored_gmms
from srefuse.kinds.base import Count, ModelOf, Models, Positive, Side, Stream
from srefuse.numerics import gmm
from srefuse.numerics.gmm_scoring import ModelBank

REMEMBERED_SIDES = 48  # whose statistics are kept for the next enrolments, which may share them


class Gmm(Backend, frozen=True):
    family: ClassVar[str] = "gmm"
    reads_frames: ClassVar[bool] = True
    is_compressible: ClassVar[bool] = True

    features: Stream
    ubm: ModelOf
    relevance: Positive
    top: Count

    def scorer(self, model: Model, models: Models) -> Scorer:
        return GmmScorer(self, stored_gmms(models[self.ubm]))


@dataclass
class GmmScorer:
    """A speaker's model is its mean offsets from the UBM of its gender."""

    settings: Gmm
    ubms: dict[str, gmm.Gmm]

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        models, sides = [], {id(side): side for enrolment in enrolments for side in enrolment.sides}

        @lru_cache(REMEMBERED_SIDES)
        def statistics(key: int, gender: str) -> gmm.Statistics:
            ubm = self._ubm(gender)
            return ubm.pruned_statistics(self._frames(sides[key], ubm), squares=False)

        for enrolment in enrolments:
            ubm = self._ubm(enrolment.gender)
            total = reduce(add, (statistics(id(side), enrolment.gender) for side in enrolment.sides))
            offsets = ubm.mean_offsets(total.counts, total.sums, self.settings.relevance).ravel()
            models.append(offsets if total.counts.any() else offsets[:0])
        return models

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        ubm = self._ubm(gender)
        frames = [self._frames(side, ubm) for side in tests]
        scores = ModelBank(ubm, models).mean_log_ratios(frames, self.settings.top)
        return np.where([len(test) for test in frames], scores, np.nan)

    def _ubm(self, gender: str) -> gmm.Gmm:
        if gender not in self.ubms and "u" not in self.ubms:
            raise InputError(f"'{self.settings.ubm}' was trained on no speaker of gender '{gender}'")
        return self.ubms.get(gender) or self.ubms["u"]

    def _frames(self, side: Side, ubm: gmm.Gmm) -> Matrix:
        frames, dimensions = side[self.settings.features], ubm.means.shape[1]
        if frames.size and frames.shape[1:] != (dimensions,):
            raise InputError(f"'{self.settings.features}' has not the {dimensions} dimensions of '{self.settings.ubm}'")
        return frames.reshape(-1, dimensions)
