"""Unigram and bigram frequencies of each tokenizer's best component a frame."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.kinds._gmm_training import stored_gmms
from srefuse.kinds.base import Kind, ModelOf, Models, Side, Stream
from srefuse.numerics.ngrams import count_ngrams, frequency_vector

ORDERS = (1, 2)


class TokenNgram(Kind, frozen=True):
    features: Stream
    tokenizers: ModelOf

    def extractor(self, model: Model, models: Models) -> Callable[[Side], Array]:
        gmms = list(stored_gmms(models[self.tokenizers]).values())
        sizes = [len(gmm.weights) for gmm in gmms]

        def extract(side: Side) -> Array:
            if not len(frames := side[self.features]):
                return np.zeros((0, 2))
            sequences = zip([gmm.top_components(frames, 1)[0][:, 0] for gmm in gmms], sizes, strict=True)
            counts = [count_ngrams(tokens, order, size) for tokens, size in sequences for order in ORDERS]
            return frequency_vector(counts, [size**order for size in sizes for order in ORDERS])

        return extract
