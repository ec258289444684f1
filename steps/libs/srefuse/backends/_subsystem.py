"""A back end with its score normalisation. The recipe and `srefuse verify` both enrol and score through this."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends.base import Backend, Enrolment, Scorer
from srefuse.kinds.base import LabelledSide, Models, Side

MIN_COHORT = 3  # scores; fewer say nothing of a spread

Groups = Sequence[tuple[Sequence[Vector], Sequence[Vector]]]  # (enrolled speakers, their cohort) of one gender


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
            scores = _Models(models).raw_scores(self.scorer, impostors[index], enrolments[0].gender)
            speakers = np.array([side.speaker for side in impostors[index]], str)
            scores[np.array([enrolment.speaker for enrolment in enrolments], str)[:, None] == speakers] = np.nan
            statistics[:, 2 * index : 2 * index + 2] = self.cohort_statistics(scores)
        return [np.concatenate([row, m]) if len(m) else m for row, m in zip(statistics, models, strict=True)]

    def score(self, groups: Groups, tests: Sequence[Side], gender: str, kind: str) -> list[Matrix]:
        """Normalised scores, (speakers, tests), for each (speakers, their cohort). No evidence scores 0."""
        return Bank(self, groups, gender).score(tests, kind)

    def cohort_statistics(self, scores: Matrix) -> Matrix:
        """[mean, deviation] of each row's cohort scores; NaN, and so no evidence, where they have no spread."""
        if self.backend.norm == "as":
            scores = -np.sort(-scores, axis=1)[:, : self.backend.cohort_top]  # NaN sorts last
        is_known = ~np.isnan(scores)
        count = is_known.sum(axis=1)
        mean = scores.sum(axis=1, where=is_known) / np.maximum(count, 1)
        deviation = np.sqrt(np.square(scores - mean[:, None]).sum(axis=1, where=is_known) / np.maximum(count, 1))
        has_spread = (count >= MIN_COHORT) & (deviation > 1e-6 * np.abs(mean))
        return np.column_stack([mean, np.where(has_spread, deviation, np.nan)])


class Bank:
    """Enrolled speakers and their cohorts, laid out once for any number of tests."""

    def __init__(self, subsystem: Subsystem, groups: Groups, gender: str, stacked: bool = False) -> None:
        """`stacked` copies the models into one matrix, which pays if they are scored often."""
        self.subsystem, self.gender = subsystem, gender
        self.sizes = [(len(speakers), len(cohort)) for speakers, cohort in groups]
        enrolled = [vector for speakers, cohort in groups for vector in (*speakers, *cohort)]
        width = 2 * len(subsystem.test_kinds)
        self.statistics = np.array([vector[:width] if len(vector) else np.ones(width) for vector in enrolled])
        self.models = _Models([vector[width:] for vector in enrolled], stacked)

    def score(self, tests: Sequence[Side], kind: str) -> list[Matrix]:
        """As `Subsystem.score`."""
        subsystem, backend = self.subsystem, self.subsystem.backend
        z_normed = raw = self.models.raw_scores(subsystem.scorer, tests, self.gender)
        if subsystem.test_kinds:
            at = 2 * subsystem.test_kinds.index(kind)
            z_normed = (raw - self.statistics[:, at, None]) / self.statistics[:, at + 1, None]
        results, start = [], 0
        for speakers, cohort in self.sizes:
            own, others = slice(start, start + speakers), slice(start + speakers, start + speakers + cohort)
            start = others.stop
            scores = z_normed[own]
            if backend.needs_cohort_models:
                base = z_normed if backend.norm == "zt" else raw
                mean, deviation = subsystem.cohort_statistics(base[others].T).T
                t_normed = (base[own] - mean) / deviation
                scores = (scores + t_normed) / 2 if backend.norm in ("s", "as") else t_normed
            results.append(np.nan_to_num(scores, nan=0.0))
        return results


class _Models:
    """Speakers' models, of which the empty ones give no evidence."""

    def __init__(self, models: Sequence[Vector], stacked: bool = False) -> None:
        self.is_usable = np.array([len(model) > 0 for model in models], bool)
        self.usable: Any = [model for model in models if len(model)]
        if stacked and len(set(map(len, self.usable))) == 1:
            self.usable = np.stack(self.usable)

    def raw_scores(self, scorer: Scorer, tests: Sequence[Side], gender: str) -> Matrix:
        scores = np.full((len(self.is_usable), len(tests)), np.nan)
        if len(self.usable) and tests:
            scores[self.is_usable] = scorer.score(self.usable, tests, gender)
        return scores
