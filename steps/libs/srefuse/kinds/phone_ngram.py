"""The frequencies of the commonest phone bigrams and trigrams (Hatch et al. 2005)."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.kinds._phone_training import decoded, sample_sides
from srefuse.kinds.base import Count, Kind, ModelOf, Models, Positive, Side, Stream, Training
from srefuse.numerics.hmm import PhoneModels
from srefuse.numerics.hmm_counts import expected_counts
from srefuse.numerics.hmm_search import STATES
from srefuse.numerics.ngrams import Counts, count_ngrams, most_frequent

ORDERS = (2, 3)


class PhoneNgram(Kind, frozen=True):
    frames: Stream
    phone_models: ModelOf
    counts: Literal["expected", "best"]
    acoustic_scale: Positive
    insertion_cost: float
    ngrams: Count
    hours: Positive

    def frequencies(self, hmm: PhoneModels, frames: Matrix) -> Vector:
        """Of every bigram, then of every trigram. Each order sums to 1, or to 0 if the side is too short for it."""
        phones = len(hmm.stay) // STATES
        if self.counts == "expected":
            tables = list(expected_counts(hmm.likelihoods(frames), hmm.stay, self.insertion_cost, self.acoustic_scale))
        else:
            best = decoded(hmm, frames, self.insertion_cost).phone
            tables = [np.bincount(*count_ngrams(best, order, phones), phones**order) for order in ORDERS]
        return np.concatenate([table.ravel() / max(table.sum(), 1) for table in tables], dtype=np.float32)

    def train(self, data: Training) -> Model:
        sides = sample_sides(data.sides, self.frames, self.hours)
        calls = [
            (self, data.models[self.phone_models], sides[start : start + 50]) for start in range(0, len(sides), 50)
        ]
        total = np.sum([part["total"] for part in data.map(_total_frequencies, calls)], axis=0)
        return {"vocabulary": most_frequent(Counts(np.arange(len(total)), total), self.ngrams)}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        hmm = PhoneModels.from_model(models[self.phone_models])

        def extract(side: Side) -> Array:
            # Expected counts are never zero, so the vector is dense.
            vector = self.frequencies(hmm, side[self.frames])[model["vocabulary"]]
            return vector if vector.any() else vector[:0]

        return extract


def _total_frequencies(kind: PhoneNgram, model: Model, sides: list[Side]) -> Model:
    hmm = PhoneModels.from_model(model)
    return {"total": np.stack([kind.frequencies(hmm, side[kind.frames]) for side in sides]).sum(axis=0)}
