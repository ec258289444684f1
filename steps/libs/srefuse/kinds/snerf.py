"""SNERF-grams (SRI05, section 2.3): n-grams of the binned prosody of syllables, with pauses between them."""

from collections.abc import Callable
from typing import Annotated

import msgspec
import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Array, Matrix, Model, Vector
from srefuse.kinds._alignment import PHONES, Alignment
from srefuse.kinds._syllables import contour_features, duration_features, syllabify
from srefuse.kinds.base import Count, Kind, Models, Positive, Side, Stream, Training
from srefuse.numerics.ngrams import Counts, count_ngrams, frequency_vector, most_frequent, total_counts

Bins = Annotated[int, msgspec.Meta(ge=2, le=100)]


class Snerf(Kind, frozen=True):
    alignment: Stream
    pitch: Stream
    bins: Annotated[list[Bins], msgspec.Meta(min_length=1, max_length=4)]  # for unigrams, bigrams and so on
    pause_seconds: Annotated[list[Positive], msgspec.Meta(min_length=1, max_length=10)]  # the least of each class
    max_ngrams: Count
    max_training_sides: Count

    def train(self, data: Training) -> Model:
        sides = data.sides[:: -(-len(data.sides) // self.max_training_sides)]
        alignments = [Alignment.unpack(side[self.alignment]) for side in sides]
        phone = np.concatenate([alignment.phone for alignment in alignments])
        frames = np.concatenate([alignment.frames for alignment in alignments])
        usual_frames = (np.bincount(phone, frames, len(PHONES)) + 1) / (np.bincount(phone, None, len(PHONES)) + 1)
        measured = [found for side in sides if (found := self._measure(side, usual_frames))]
        if not measured:
            data.note("no background side has a syllable, so prosody gives no evidence")
            return {}
        model = {"usual_frames": usual_frames}
        features = np.hstack([features for features, _ in measured])
        for order, bins in enumerate(self.bins, 1):
            model[f"edges{order}"] = edges = np.array([_equal_mass_edges(row, bins) for row in features])
            total = total_counts(self._counts(*found, edges, order) for found in measured)
            model[f"order{order}"] = most_frequent(total, self.max_ngrams)
        return model

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        orders = range(1, len(self.bins) + 1)

        def extract(side: Side) -> Array:
            found = self._measure(side, model["usual_frames"]) if model else None
            if found is None:
                return np.zeros((0, 2), np.float32)
            groups = [self._counts(*found, model[f"edges{order}"], order) for order in orders]
            return frequency_vector(groups, [model[f"order{order}"] for order in orders])

        return extract

    def _measure(self, side: Side, usual_frames: Vector) -> tuple[Matrix, Vector] | None:
        """(features, syllables) with NaN for missing values, and the class of the gap after all but the last syllable.

        Class 0 is no pause. Speech that was not aligned counts as a pause, as it too parts the syllables.
        """
        alignment, track = Alignment.unpack(side[self.alignment]), side[self.pitch]
        syllables = syllabify(alignment)
        if len(syllables.vowel) == 0 or len(track) == 0:
            return None
        features = duration_features(alignment, syllables, usual_frames) | contour_features(alignment, syllables, track)
        gaps = alignment.start[syllables.first[1:]] - alignment.start[syllables.end[:-1]]
        pauses = np.searchsorted(sorted(self.pause_seconds), gaps / FRAMES_PER_SECOND, "right")
        return np.array(list(features.values()), np.float32), pauses

    def _counts(self, features: Matrix, pauses: Vector, edges: Matrix, order: int) -> Counts:
        """Each feature has its own tokens: its bins, one for a missing value, and one for each class of pause."""
        missing = edges.shape[1] + 1
        tokens = np.where(np.isnan(features), missing, (features[:, :, None] > edges[:, None, :]).sum(axis=2))
        paused = np.flatnonzero(pauses)
        tokens = np.insert(tokens, paused + 1, missing + pauses[paused], axis=1)
        each = missing + 1 + len(self.pause_seconds)
        symbols = each * len(tokens)
        # All features are counted as one sequence, less the n-grams that run from one feature into the next.
        codes, counts = count_ngrams((tokens + np.arange(0, symbols, each)[:, None]).ravel(), order, symbols)
        is_one_feature = codes // symbols ** (order - 1) // each == codes % symbols // each
        return Counts(codes[is_one_feature], counts[is_one_feature])


def _equal_mass_edges(values: Vector, bins: int) -> Vector:
    known = values[~np.isnan(values)]
    return np.quantile(known, np.arange(1, bins) / bins) if len(known) else np.zeros(bins - 1)
