"""One linear SVM a speaker against the background, collapsed to one vector."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends._vectors import NO_MODEL, VectorBackend, spread_scores
from srefuse.backends.base import Enrolment, Scorer
from srefuse.errors import InputError
from srefuse.kinds.base import Models, Positive, Side, Training
from srefuse.numerics.sparse import add_weighted_sums, inner_products


class Svm(VectorBackend, frozen=True):
    cost: Positive
    relative_cost: bool  # then `cost` is divided by the background's variance, so the vectors' scale does not matter
    target_weight: Positive

    def holds_out(self, speaker: str) -> bool:
        """An SVM scores its own negatives far too low, so impostor segments come from a third of the speakers."""
        return self.needs_impostor_segments and zlib.crc32(speaker.encode()) % 3 == 0

    def is_impostor(self, speaker: str) -> bool:
        return self.holds_out(speaker)

    def train(self, data: Training) -> Model:
        model, vectors, speakers = self.fit([side for side in data.sides if not self.holds_out(side.speaker)])
        gram = inner_products(vectors, vectors)
        variance = gram.diagonal().mean() - gram.mean(dtype=np.float64)
        model |= {"gram": gram, "speakers": speakers}
        model["cost"] = np.array(self.cost / (max(variance, 1e-20) if self.relative_cost else 1))
        if isinstance(vectors, csr_array):
            return model | {"values": vectors.data, "indices": vectors.indices, "starts": vectors.indptr}
        return model | {"background": vectors}

    def scorer(self, model: Model, models: Models) -> Scorer:
        return SvmScorer(self, model)


@dataclass
class SvmScorer:
    """A speaker's model is [weights, bias]."""

    settings: Svm
    model: Model

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        from srefuse.numerics import lanes
        from srefuse.numerics.svm import train_svm

        vectors, slices = self.settings.enrolment_vectors(enrolments, self.model)
        if vectors.shape[0] == 0:
            return [NO_MODEL] * len(enrolments)
        background, gram, cost = self._background(), self.model["gram"], float(self.model["cost"])
        if isinstance(vectors, csr_array):
            cross = inner_products(vectors, background)
        else:
            cross = lanes.inner_products(lanes.to_panels(vectors), len(vectors), background)
        coefficients = np.zeros((len(enrolments), len(gram)), np.float32)
        models = np.zeros((len(enrolments), vectors.shape[1] + 1), np.float32)
        for index, (enrolment, rows) in enumerate(zip(enrolments, slices, strict=True)):
            if rows.stop > rows.start:
                own, usable = vectors[rows], self.model["speakers"] != enrolment.speaker
                own = own.toarray() if isinstance(own, csr_array) else own
                if not usable.any():
                    raise InputError("an SVM needs more than one background speaker")
                dual, bias = train_svm(gram, cross[rows], own @ own.T, usable, cost, cost * self.settings.target_weight)
                coefficients[index], models[index, :-1], models[index, -1] = (
                    dual[: len(gram)],
                    dual[len(gram) :] @ own,
                    bias,
                )
        add_weighted_sums(models[:, :-1], coefficients, background)
        return [model if rows.stop > rows.start else NO_MODEL for model, rows in zip(models, slices, strict=True)]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        vectors, columns = self.settings.transformed(tests, self.model)
        scores = np.zeros((len(models), len(columns)))
        for start in range(0, len(models) if len(columns) else 0, 64):  # n-gram models are long
            block = np.stack(models[start : start + 64])
            scores[start : start + 64] = (vectors @ block[:, :-1].T + block[:, -1]).T
        return spread_scores(scores, columns, len(tests))

    def _background(self) -> Any:
        if "background" in self.model:
            return self.model["background"]
        parts = self.model["values"], self.model["indices"], self.model["starts"]
        return csr_array(parts, shape=(len(self.model["gram"]), int(self.model["dimension"])))
