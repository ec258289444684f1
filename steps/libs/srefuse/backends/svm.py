"""One linear SVM a speaker against the background."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Model, Vector
from srefuse.backends._negatives import BLOCK_ROWS, Negatives, stored_exactly, stored_rounded
from srefuse.backends._vectors import NO_MODEL, VectorBackend, scores_of_all_tests
from srefuse.backends.base import Enrolment, Scorer
from srefuse.errors import InputError
from srefuse.kinds.base import LabelledSide, Models, Positive, Side, Training
from srefuse.numerics.rounding import LONG
from srefuse.numerics.sparse import add_weighted_sums, inner_products, is_packed

DUAL_MARK = -np.inf
BLOCK_MODELS = 64  # that are copied into one matrix, as n-gram models are long
MAX_FITTED_SIDES = 4000  # that transforms are fitted on where vectors are sparse, and so take the most memory


class Svm(VectorBackend, frozen=True):
    is_compressible: ClassVar[bool] = True

    cost: Positive
    relative_cost: bool  # then `cost` is divided by the background's variance, so the vectors' scale does not matter
    target_weight: Positive
    round_background: bool = False  # keep long background vectors at a byte a value

    def holds_out(self, speaker: str) -> bool:
        """An SVM scores its own negatives far too low, so impostor segments come from a third of the speakers."""
        return self.needs_impostor_segments and zlib.crc32(speaker.encode()) % 3 == 0

    def is_impostor(self, speaker: str) -> bool:
        return self.holds_out(speaker)

    def train(self, data: Training) -> Model:
        model = self._with_background([side for side in data.sides if not self.holds_out(side.speaker)])
        gram = Negatives(model).gram()
        variance = gram.diagonal().mean() - gram.mean(dtype=np.float64)
        return model | {"gram": gram, "cost": np.array(self.cost / (max(variance, 1e-20) if self.relative_cost else 1))}

    def _with_background(self, sides: Sequence[LabelledSide]) -> Model:
        """The fitted transforms, the transformed vectors and their speakers."""
        is_sparse = next((is_packed(vector) for side in sides if (vector := side[self.vectors]).size), False)
        if self.round_background and is_sparse and len(sides) > MAX_FITTED_SIDES:
            model = self.fit([sides[at * len(sides) // MAX_FITTED_SIDES] for at in range(MAX_FITTED_SIDES)])[0]
            blocks = self._transformed_blocks(sides, model)
        else:
            model, vectors, speakers = self.fit(sides)
            if not self.round_background or vectors.shape[1] <= LONG:
                return model | stored_exactly(vectors) | {"speakers": speakers}
            spans = (slice(start, start + BLOCK_ROWS) for start in range(0, len(speakers), BLOCK_ROWS))
            blocks = ((vectors[rows], speakers[rows]) for rows in spans)
        stored, names = dict(model), list[str]()
        for number, (block, own) in enumerate(blocks):
            stored |= stored_rounded(block, number)
            names += list(own)
        return stored | {"speakers": np.array(names)}

    def _transformed_blocks(self, sides: Sequence[LabelledSide], model: Model) -> Iterator[tuple[Any, Any]]:
        for start in range(0, len(sides), BLOCK_ROWS):
            vectors, rows = self.transformed(sides[start : start + BLOCK_ROWS], model)
            if len(rows):
                yield vectors, [sides[start + row].speaker for row in rows]

    def scorer(self, model: Model, models: Models) -> Scorer:
        return SvmScorer(self, model)


@dataclass
class SvmScorer:
    """A speaker's model is [weights, bias], or its dual form where the vectors are sparse and that is shorter.

    The dual form is [each background vector's coefficient, indices, values, bias, DUAL_MARK]. The indices and values
    are those of the speaker's own share of the weights, which is as sparse as the speaker's vectors.
    """

    settings: Svm
    model: Model

    @cached_property
    def _negatives(self) -> Negatives:
        return Negatives(self.model)

    def enroll(self, enrolments: Sequence[Enrolment]) -> list[Vector]:
        from srefuse.numerics.svm import train_svm

        vectors, slices = self.settings.enrolment_vectors(enrolments, self.model)
        if vectors.shape[0] == 0:
            return [NO_MODEL] * len(enrolments)
        gram, cost, cross = self.model["gram"], float(self.model["cost"]), self._with_negatives(vectors)
        models, primal = [NO_MODEL] * len(enrolments), {}
        for index, (enrolment, rows) in enumerate(zip(enrolments, slices, strict=True)):
            if rows.stop == rows.start:
                continue
            own, usable = vectors[rows], self.model["speakers"] != enrolment.speaker
            own = own.toarray() if isinstance(own, csr_array) else own
            if not usable.any():
                raise InputError("an SVM needs more than one background speaker")
            dual, bias = train_svm(gram, cross[rows], own @ own.T, usable, cost, cost * self.settings.target_weight)
            coefficients, share = dual[: len(gram)], dual[len(gram) :] @ own
            if isinstance(vectors, csr_array) and len(gram) + 2 * len(at := np.flatnonzero(share != 0)) < len(share):
                models[index] = np.concatenate([coefficients, at, share[at], [bias, DUAL_MARK]], dtype=np.float32)
            else:
                models[index], primal[index] = np.append(share, np.float32(bias)), coefficients
        if primal:
            collapsed = np.stack([models[index] for index in primal])
            weights = np.stack(list(primal.values()))
            for rows, block in self._negatives.blocks():
                add_weighted_sums(collapsed[:, :-1], weights[:, rows], block)
            for index, model in zip(primal, collapsed, strict=True):
                models[index] = model
        return models

    def score(self, models: Sequence[Vector], tests: Sequence[Side], gender: str) -> Matrix:
        vectors, columns = self.settings.transformed(tests, self.model)
        scores = np.zeros((len(models), len(columns)))
        if len(columns):
            is_dual = np.array([model[-1] == DUAL_MARK for model in models])
            dual, primal = np.flatnonzero(is_dual).tolist(), np.flatnonzero(~is_dual).tolist()
            if len(dual):
                scores[dual] = self._dual_scores([models[index] for index in dual], vectors)
            for start in range(0, len(primal), BLOCK_MODELS):
                block = np.stack([models[index] for index in primal[start : start + BLOCK_MODELS]])
                scores[primal[start : start + BLOCK_MODELS]] = (vectors @ block[:, :-1].T + block[:, -1]).T
        return scores_of_all_tests(scores, columns, len(tests))

    def _dual_scores(self, models: Sequence[Vector], vectors: csr_array) -> Matrix:
        size = len(self.model["gram"])
        indices, values = zip(*(model[size:-2].reshape(2, -1) for model in models), strict=True)
        starts = np.cumsum([0, *map(len, indices)], dtype=np.int32)
        entries = np.concatenate(values), np.concatenate(indices, dtype=np.int32, casting="unsafe"), starts
        shares = csr_array(entries, shape=(len(models), vectors.shape[1]))
        coefficients, biases = np.array([m[:size] for m in models], float), np.array([m[-2] for m in models])
        from_background = coefficients @ self._with_negatives(vectors).T
        return from_background + inner_products(vectors, shares).T + biases[:, None]

    def _with_negatives(self, vectors: Matrix | csr_array) -> Matrix:
        """(vectors, background): their inner products."""
        from srefuse.numerics import lanes

        if isinstance(vectors, csr_array):
            return np.hstack([inner_products(vectors, block) for _, block in self._negatives.blocks()])
        ((_, background),) = self._negatives.blocks()
        return lanes.inner_products(lanes.to_panels(vectors), len(vectors), background)
