"""The two halves of the background: SRI05 (section 3.2) finds its axes on one and its clusters on the other."""

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.errors import InputError
from srefuse.kinds.base import Training
from srefuse.numerics.sparse import is_packed, stack

MAX_VALUES = 100_000_000  # past this, a half's sides are sampled


def dense(vector: Array) -> Vector:
    return stack([vector]).toarray()[0] if is_packed(vector) else vector.ravel()  # type: ignore[union-attr]


def half_vectors(data: Training, stream: str, half: int) -> Matrix:
    """The vectors of every other speaker of each gender. A half with fewer than two gives way to the whole."""
    chosen = set(sorted({(side.gender, side.speaker) for side in data.sides})[half::2])
    for sides in ([side for side in data.sides if (side.gender, side.speaker) in chosen], data.sides):
        length = next((len(dense(vector)) for side in sides if (vector := side[stream]).size), 0)
        step = 1 + len(sides) * length // MAX_VALUES
        vectors = [dense(vector) for side in sides[::step] if (vector := side[stream]).size]
        if any(len(vector) != length for vector in vectors):
            raise InputError(f"'{stream}' does not give one vector of the same length a side")
        if len(vectors) >= 2:
            if sides is data.sides:
                data.note("half of the background is too little, so all of it is used")
            return np.array(vectors)
    raise InputError(f"'{stream}' has a vector for fewer than two sides of the background")
