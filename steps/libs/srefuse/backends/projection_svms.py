"""SRI's cepstral SVM (Kajarekar 2005): the mean of SVMs on two PCA projections of each polynomial vector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends import svm
from srefuse.backends._negatives import Negatives
from srefuse.backends._transforms import part_of
from srefuse.backends.base import Enrolment, Scorer
from srefuse.kinds.base import Count, Models, Side, Stream, Training


class ProjectionSvms(svm.Svm, frozen=True, kw_only=True):
    vectors: list[Stream]  # type: ignore[assignment]
    axes: Count  # that are whitened; the rest of the space is the residual

    def parts(self, axes: int) -> list[svm.Svm]:
        shared: dict[str, Any] = {name: getattr(self, name) for name in svm.Svm.__struct_fields__}
        chains = [[*self.transforms, f"{projection}:{axes}", "length"] for projection in ("whiten", "residual")]
        changes: list[dict[str, Any]] = [{"vectors": name, "transforms": c} for name in self.vectors for c in chains]
        return [svm.Svm(**shared | change) for change in changes]

    def train(self, data: Training) -> Model:
        # With every axis, background sides would have no residual, and so would the cohort models made from them.
        parts = self.parts(max(min(self.axes, len(data.sides) // 3), 1))
        return {f"{index}:{key}": array for index, part in enumerate(parts) for key, array in part.train(data).items()}

    def scorer(self, model: Model, models: Models) -> Scorer:
        parts = [(part, part_of(model, f"{index}:")) for index, part in enumerate(self.parts(self.axes))]
        sizes = [Negatives(own).dimension + 1 for _, own in parts]
        return MeanScorer([part.scorer(own, models) for part, own in parts], np.cumsum([0, *sizes]))


@dataclass
class MeanScorer:
    """A speaker's model is the parts' models end to end."""

    scorers: Sequence[Scorer]
    bounds: Vector

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        models = zip(*(scorer.enroll(enrolments) for scorer in self.scorers), strict=True)
        return [np.concatenate(parts) if all(map(len, parts)) else parts[0][:0] for parts in models]

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        spans = zip(self.scorers, self.bounds, self.bounds[1:], strict=False)
        return np.mean([scorer.score([m[start:end] for m in models], tests, gender) for scorer, start, end in spans], 0)
