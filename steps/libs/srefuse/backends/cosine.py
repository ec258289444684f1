"""Cosine scoring against the mean of a speaker's vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends._transforms import unit_length
from srefuse.backends._vectors import NO_MODEL, VectorBackend, scores_of_all_tests
from srefuse.backends.base import Enrolment, Scorer
from srefuse.kinds.base import Models, Side, Training


class Cosine(VectorBackend, frozen=True):
    is_compressible: ClassVar[bool] = True

    def train(self, data: Training) -> Model:
        return self.fit(data.sides)[0]

    def scorer(self, model: Model, models: Models) -> Scorer:
        return CosineScorer(self, model)


@dataclass
class CosineScorer:
    settings: Cosine
    model: Model

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        vectors, slices = self.settings.enrolment_vectors(enrolments, self.model)
        vectors = unit_length(vectors)
        return [unit_length(vectors[s].mean(axis=0)[None])[0] if s.stop > s.start else NO_MODEL for s in slices]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        vectors, columns = self.settings.transformed(tests, self.model)
        scores = (unit_length(vectors) @ np.asarray(models).T).T if len(columns) else np.zeros((len(models), 0))
        return scores_of_all_tests(scores, columns, len(tests))
