"""Latent semantic analysis of a side's words: one of the features that SRI05 (section 4) tried for its clusters."""

from collections import Counter
from collections.abc import Callable, Mapping

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.sparse import pack, stack


class WordLsa(Kind, frozen=True):
    dimensions: Count
    min_sides: Count
    words: Stream = Stream("words")

    def train(self, data: Training) -> Model:
        from sklearn.utils.extmath import randomized_svd

        sides_with = Counter(word for side in data.sides for word in {word for *_, word in side.words()})
        words = sorted(word for word, count in sides_with.items() if count >= self.min_sides)
        rarity = np.log((1 + len(data.sides)) / np.array([sides_with[word] for word in words], float))
        columns = {word: column for column, word in enumerate(words)}
        rows = [pack(*_weighted_words(side, columns, rarity), len(words)) for side in data.sides]
        rows = [row for row in rows if len(row)]
        size = min(self.dimensions, len(rows), len(words))
        if size < self.dimensions:
            data.note(f"the background's words support {size} semantic dimensions, not {self.dimensions}")
        axes: Matrix = randomized_svd(stack(rows), size, random_state=0)[2].T if size else np.zeros((0, 0))
        return {"words": np.array(words, str), "rarity": rarity, "axes": axes.astype(np.float32)}

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        columns = {word: column for column, word in enumerate(model["words"].tolist())}

        def extract(side: Side) -> Array:
            present, weights = _weighted_words(side, columns, model["rarity"])
            return (weights @ model["axes"][present] if len(present) else weights).astype(np.float32)

        return extract


def _weighted_words(side: Side, columns: Mapping[str, int], rarity: Vector) -> tuple[Vector, Vector]:
    """The columns of the side's words, and their tf-idf weights at unit length."""
    spoken = np.array([columns[word] for *_, word in side.words() if word in columns], np.int64)
    present, counts = np.unique(spoken, return_counts=True)
    weights = (1 + np.log(counts)) * rarity[present]
    return present, weights / np.linalg.norm(weights)
