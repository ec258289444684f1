"""Relative frequencies of a side's word n-grams (SRI05, section 2.3)."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Annotated

import msgspec
import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.ngrams import Counts, count_ngrams, frequency_vector, most_frequent, total_counts

MAX_WORDS = 50_000  # so that the code of a 4-gram fits 63 bits
RARE = 0  # the token of every word outside the vocabulary


class WordNgram(Kind, frozen=True):
    order: Annotated[int, msgspec.Meta(ge=1, le=4)]
    min_count: Count
    max_ngrams: Annotated[int, msgspec.Meta(ge=1, le=4_000_000)]
    words: Stream = Stream("words")

    def train(self, data: Training) -> Model:
        seen = Counter(word for side in data.sides for *_, word in side.words())
        words = sorted(word for word, count in seen.most_common(MAX_WORDS) if count >= self.min_count)
        model = {"words": np.array(words, str)}
        tokens = _tokens(model)
        by_side = [self._counts(side, tokens) for side in data.sides]
        symbols = len(words) + 1
        for order, parts in enumerate(zip(*by_side, strict=True), 1):
            codes, counts = total_counts(parts)
            known = np.all([codes // symbols**place % symbols != RARE for place in range(order)], axis=0)
            model[f"order{order}"] = most_frequent(Counts(codes[known], counts[known]), self.max_ngrams, self.min_count)
        if not words:
            data.note(f"no word occurs {self.min_count} times in the background, so word n-grams give no evidence")
        return model

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        tokens = _tokens(model)
        vocabularies = [model[f"order{order}"] for order in range(1, self.order + 1)]
        return lambda side: frequency_vector(self._counts(side, tokens), vocabularies)

    def _counts(self, side: Side, tokens: Mapping[str, int]) -> list[Counts]:
        spoken = np.array([tokens.get(word, RARE) for *_, word in side.words()], np.int64)
        return [count_ngrams(spoken, order, len(tokens) + 1) for order in range(1, self.order + 1)]


def _tokens(model: Model) -> dict[str, int]:
    return {word: token for token, word in enumerate(model["words"].tolist(), RARE + 1)}
