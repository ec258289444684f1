"""A back end with its score normalisation. The recipe and `srefuse verify` both enrol and score through this."""

from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends.base import Backend, Enrolment
from srefuse.kinds.base import LabelledSide, Models, Side

MIN_COHORT = 3  # scores; fewer say nothing of a spread


class Subsystem:
    """An enrolled speaker is one vector: [mean, deviation] of its impostor scores a test kind, then its model."""

    def __init__(self, backend: Backend, model: Model, models: Models, test_kinds: Sequence[str]) -> None:
        self.backend, self.scorer = backend, backend.scorer(model, models)
        self.test_kinds = list(test_kinds) if backend.needs_impostor_segments else []

    def enroll(self, enrolments: Sequence[Enrolment], impostors: Sequence[Sequence[LabelledSide]]) -> list[Vector]:
        """The enrolments are of one gender, and `impostors` holds segments of that gender for each test kind."""
        models = self.scorer.enroll(enrolments)
        statistics = np.zeros((len(models), 2 * len(self.test_kinds)), np.float32)
        for index in range(len(self.test_kinds)):
            scores = self._raw(models, impostors[index], enrolments[0].gender)
            speakers = np.array([side.speaker for side in impostors[index]], str)
            scores[np.array([enrolment.speaker for enrolment in enrolments], str)[:, None] == speakers] = np.nan
            statistics[:, 2 * index : 2 * index + 2] = self._statistics(scores)
        return [np.concatenate([row, m]) if len(m) else m for row, m in zip(statistics, models, strict=True)]

    def score(
        self, groups: Sequence[tuple[Sequence[Vector], Sequence[Vector]]], tests: Sequence[Side], gender: str, kind: str
    ) -> list[Matrix]:
        """Normalised scores, (speakers, tests), for each (speakers, their cohort). No evidence scores 0."""
        enrolled = [vector for speakers, cohort in groups for vector in (*speakers, *cohort)]
        raw = self._raw([vector[2 * len(self.test_kinds) :] for vector in enrolled], tests, gender)
        z_normed = raw
        if self.test_kinds:
            at = 2 * self.test_kinds.index(kind)
            statistics = np.array([vector[at : at + 2] if len(vector) else (0, 1) for vector in enrolled])
            z_normed = (raw - statistics[:, :1]) / statistics[:, 1:]
        results, start = [], 0
        for speakers, cohort in groups:
            own, others = slice(start, start + len(speakers)), slice(start + len(speakers), None)
            start += len(speakers) + len(cohort)
            scores = z_normed[own]
            if self.backend.needs_cohort_models:
                base = z_normed if self.backend.norm == "zt" else raw
                mean, deviation = self._statistics(base[others][: len(cohort)].T).T
                t_normed = (base[own] - mean) / deviation
                scores = (scores + t_normed) / 2 if self.backend.norm in ("s", "as") else t_normed
            results.append(np.nan_to_num(scores, nan=0.0))
        return results

    def _raw(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        scores = np.full((len(models), len(tests)), np.nan)
        usable = [index for index, model in enumerate(models) if len(model)]
        if usable and tests:
            scores[usable] = self.scorer.score([models[index] for index in usable], tests, gender)
        return scores

    def _statistics(self, scores: Matrix) -> Matrix:
        """[mean, deviation] of each row's cohort scores; NaN, and so no evidence, where they have no spread."""
        if self.backend.norm == "as":
            scores = -np.sort(-scores, axis=1)[:, : self.backend.cohort_top]  # NaN sorts last
        is_known = ~np.isnan(scores)
        count = is_known.sum(axis=1)
        mean = scores.sum(axis=1, where=is_known) / np.maximum(count, 1)
        deviation = np.sqrt(np.square(scores - mean[:, None]).sum(axis=1, where=is_known) / np.maximum(count, 1))
        has_spread = (count >= MIN_COHORT) & (deviation > 1e-6 * np.abs(mean))
        return np.column_stack([mean, np.where(has_spread, deviation, np.nan)])
