"""IIR06's bag of sounds: the n-gram probabilities of several tokenizers' phone sequences, end to end."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.errors import InputError
from srefuse.kinds._alignment import SILENCE, Alignment
from srefuse.kinds.base import Count, Kind, Models, Side, Stream, Training
from srefuse.numerics.ngrams import count_ngrams, frequency_vector
from srefuse.numerics.sparse import MAX_LENGTH


class BagOfSounds(Kind, frozen=True):
    tokenizers: list[Stream]
    orders: list[Count]

    def __post_init__(self) -> None:
        if not (self.tokenizers and self.orders):
            raise ValueError("tokenizers and orders each need at least one entry")

    def train(self, data: Training) -> Model:
        """Only the number of each tokenizer's phones, so that a tokenizer may be any stream of that layout."""
        sizes = [max(self._phones(side, name).max(initial=0) for side in data.sides) + 1 for name in self.tokenizers]
        if sum(int(size) ** order for size in sizes for order in self.orders) > MAX_LENGTH:
            raise InputError(f"n-grams of order {max(self.orders)} make a vector of more than {MAX_LENGTH:,} values")
        return {"sizes": np.array(sizes)}

    def _phones(self, side: Side, tokenizer: str) -> Array:
        return Alignment.unpack(side[tokenizer]).phone

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        sizes = model["sizes"].tolist()
        lengths = [size**order for size in sizes for order in self.orders]

        def extract(side: Side) -> Array:
            groups = []
            for tokenizer, size in zip(self.tokenizers, sizes, strict=True):
                phones = self._phones(side, tokenizer)
                phones = phones[phones < size] if (phones != SILENCE).any() else phones[:0]
                groups += [count_ngrams(phones, order, size) for order in self.orders]
            return frequency_vector(groups, lengths)

        return extract
