"""Forced alignment of a side's words to phones and HMM states. `_alignment` gives the stream's layout."""

from collections.abc import Callable

from srefuse.arrays import Array, Model
from srefuse.kinds._dictionary import Dictionary
from srefuse.kinds._phone_training import aligned, english_models
from srefuse.kinds.base import Kind, ModelOf, Models, Side, Stream


class ForcedAlignment(Kind, frozen=True):
    frames: Stream
    phone_models: ModelOf
    words: Stream = Stream("words")

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        hmm, dictionary = english_models(models, self.phone_models), Dictionary.from_model(models[self.phone_models])

        def extract(side: Side) -> Array:
            [transcript] = dictionary.transcripts([side.words()])
            alignment = aligned(hmm, side[self.frames], transcript)
            return alignment.pack() if alignment.in_word.any() else alignment.pack()[:0]

        return extract
