"""Two-covariance PLDA scoring."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.backends._transforms import check_dimension
from srefuse.backends._vectors import NO_MODEL, VectorBackend, scores_of_all_tests
from srefuse.backends.base import Enrolment, Scorer
from srefuse.kinds.base import Models, Share, Side, Training
from srefuse.numerics.subspaces import discriminant_axes, plda_scores


class Plda(VectorBackend, frozen=True):
    shrinkage: Share  # of each covariance towards a flat one, as few speakers show only some of the directions
    # Below 1, each gender has its own between-speaker covariance, in which the other's speakers have this weight.
    other_gender: Share = 1.0

    def train(self, data: Training) -> Model:
        model, vectors, speakers = self.fit(data.sides)
        check_dimension(vectors, "plda")
        names, numbers = np.unique(speakers, return_inverse=True)
        model |= {"mean": vectors.mean(axis=0)} | self._covariances(vectors, numbers, None)
        if self.other_gender < 1:
            gender_of = {side.speaker: side.gender for side in data.sides}
            genders = np.array([gender_of[name] for name in names])
            for gender in np.unique(genders):
                own = self._covariances(vectors, numbers, np.where(genders == gender, 1, self.other_gender))
                model |= {f"{gender}/{key}": array for key, array in own.items()}
        return model

    def _covariances(self, vectors: Matrix, speakers: Vector, shares: Vector | None) -> Model:
        axes, between = discriminant_axes(vectors, speakers, self.shrinkage + 1e-6, shares)
        return {"axes": axes, "between": (1 - self.shrinkage) * between + self.shrinkage * between.mean()}

    def scorer(self, model: Model, models: Models) -> Scorer:
        return PldaScorer(self, model)


@dataclass
class PldaScorer:
    """A speaker's model is [count, mean of the vectors], on the axes of their gender."""

    settings: Plda
    model: Model

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        vectors, slices = self.settings.enrolment_vectors(enrolments, self.model)
        projected = [self._project(vectors[s], each.gender) for s, each in zip(slices, enrolments, strict=True)]
        return [np.insert(rows.mean(axis=0), 0, len(rows)) if len(rows) else NO_MODEL for rows in projected]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        vectors, columns = self.settings.transformed(tests, self.model)
        stacked = np.asarray(models, np.float64)
        scores = plda_scores(stacked[:, 1:], stacked[:, 0], self._project(vectors, gender), self._of(gender, "between"))
        return scores_of_all_tests(scores, columns, len(tests))

    def _project(self, vectors: Matrix, gender: str) -> Matrix:
        return (vectors.reshape(-1, len(self.model["mean"])) - self.model["mean"]) @ self._of(gender, "axes").T

    def _of(self, gender: str, key: str) -> Array:
        """The gender's own array, or else the one of all speakers."""
        return self.model.get(f"{gender}/{key}", self.model[key])
