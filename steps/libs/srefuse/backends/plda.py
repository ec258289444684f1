"""Two-covariance PLDA scoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends._transforms import check_dimension
from srefuse.backends._vectors import NO_MODEL, VectorBackend, scores_of_all_tests
from srefuse.backends.base import Enrolment, Scorer
from srefuse.kinds.base import Models, Share, Side, Training
from srefuse.numerics.subspaces import discriminant_axes, plda_scores


class Plda(VectorBackend, frozen=True):
    shrinkage: Share  # of each covariance towards a flat one, as few speakers show only some of the directions

    def train(self, data: Training) -> Model:
        model, vectors, speakers = self.fit(data.sides)
        check_dimension(vectors, "plda")
        axes, between = discriminant_axes(vectors, np.unique(speakers, return_inverse=True)[1], self.shrinkage + 1e-6)
        between = (1 - self.shrinkage) * between + self.shrinkage * between.mean()
        return model | {"mean": vectors.mean(axis=0), "axes": axes, "between": between}

    def scorer(self, model: Model, models: Models) -> Scorer:
        return PldaScorer(self, model)


@dataclass
class PldaScorer:
    """A speaker's model is [count, mean of the vectors]."""

    settings: Plda
    model: Model

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        vectors, slices = self.settings.enrolment_vectors(enrolments, self.model)
        return [
            np.insert(self._project(vectors[s]).mean(axis=0), 0, s.stop - s.start) if s.stop > s.start else NO_MODEL
            for s in slices
        ]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        vectors, columns = self.settings.transformed(tests, self.model)
        stacked = np.asarray(models, np.float64)
        scores = plda_scores(stacked[:, 1:], stacked[:, 0], self._project(vectors), self.model["between"])
        return scores_of_all_tests(scores, columns, len(tests))

    def _project(self, vectors: Matrix) -> Matrix:
        return (vectors.reshape(-1, len(self.model["mean"])) - self.model["mean"]) @ self.model["axes"].T
