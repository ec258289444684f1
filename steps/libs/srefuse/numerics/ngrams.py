"""N-gram counts of any tokens: phones, GMM components, words or prosody bins.

An n-gram's code is its tokens read as a number in base `symbols`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.numerics.sparse import pack

MAX_TABLE_RATIO = 16  # of possible n-grams to tokens, up to which counting in a table is quicker than sorting


class Counts(NamedTuple):
    codes: Vector  # ascending
    counts: Vector  # whole, or expected and fractional


def count_ngrams(tokens: Vector, order: int, symbols: int) -> Counts:
    """`tokens` are whole numbers below `symbols`."""
    length = max(len(tokens) - order + 1, 0)
    codes = np.zeros(length, np.int64)
    for position in range(order):
        codes = codes * symbols + tokens[position : position + length].astype(np.int64)
    if symbols**order > MAX_TABLE_RATIO * length:
        return Counts(*np.unique(codes, return_counts=True))
    table = np.bincount(codes)
    return Counts(found := np.flatnonzero(table > 0), table[found])


def total_counts(parts: Iterable[Counts]) -> Counts:
    codes, counts = map(np.concatenate, zip(*parts, strict=True))
    distinct, position = np.unique(codes, return_inverse=True)
    return Counts(distinct, np.bincount(position, counts, len(distinct)))


def most_frequent(total: Counts, limit: int | None = None, min_count: float = 0) -> Vector:
    """A vocabulary: the ascending codes of the `limit` commonest n-grams seen at least `min_count` times."""
    best = np.argsort(-total.counts, kind="stable")[:limit]
    return np.sort(total.codes[best[total.counts[best] >= min_count]])


def frequency_vector(groups: Sequence[Counts], vocabularies: Sequence[Vector | int]) -> Matrix:
    """Relative frequencies within each group, end to end, as a packed sparse vector.

    A group is one order of one token stream. Its vocabulary is its ascending codes, or n for all codes below n.
    """
    indices, values, offset = [], [], 0
    for (codes, counts), vocabulary in zip(groups, vocabularies, strict=True):
        frequencies = counts / counts.sum() if len(counts) else counts
        if isinstance(vocabulary, int):
            position, size = codes, vocabulary
        else:
            _, known, position = np.intersect1d(codes, vocabulary, assume_unique=True, return_indices=True)
            frequencies, size = frequencies[known], len(vocabulary)
        indices.append(position + offset)
        values.append(frequencies)
        offset += size
    return pack(np.concatenate(indices), np.concatenate(values), offset)
