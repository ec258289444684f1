"""What the back ends on one vector a side share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.backends._transforms import apply_transforms, fit_transforms, parse_transform
from srefuse.backends.base import Backend, Enrolment
from srefuse.errors import InputError
from srefuse.kinds.base import LabelledSide, Side, Stream
from srefuse.numerics.sparse import MixedVectorsError, stack

NO_MODEL = np.zeros(0, np.float32)


class VectorBackend(Backend, frozen=True):
    vectors: Stream
    transforms: list[str]

    def __post_init__(self) -> None:
        for name in self.transforms:
            parse_transform(name)

    def fit(self, sides: Sequence[LabelledSide]) -> tuple[Model, Any, Array]:
        """Fit the transforms. Returns their model, the transformed vectors, and each vector's speaker."""
        vectors, rows = self._read(sides)
        if len(rows) < 2:
            raise InputError(f"fewer than two background sides have a vector in '{self.vectors}'")
        speakers = np.array([sides[row].speaker for row in rows])
        dimension = np.array(vectors.shape[1])
        model, vectors = fit_transforms(self.transforms, vectors, np.unique(speakers, return_inverse=True)[1])
        return model | {"dimension": dimension}, vectors, speakers

    def transformed(self, sides: Sequence[Side], model: Model) -> tuple[Any, Vector]:
        """The vectors of the sides that have one, and which sides those are."""
        vectors, rows = self._read(sides)
        if len(rows) and vectors.shape[1] != model["dimension"]:
            raise InputError(
                f"'{self.vectors}' has {vectors.shape[1]} dimensions, but {model['dimension']} in training"
            )
        return (apply_transforms(self.transforms, vectors, model) if len(rows) else vectors), rows

    def enrolment_vectors(self, enrolments: Sequence[Enrolment], model: Model) -> tuple[Any, list[slice]]:
        """The transformed vectors of all the enrolments' sides, and each enrolment's rows."""
        vectors, rows = self.transformed([side for enrolment in enrolments for side in enrolment.sides], model)
        bounds = np.searchsorted(rows, np.cumsum([0] + [len(enrolment.sides) for enrolment in enrolments])).tolist()
        return vectors, list(map(slice, bounds, bounds[1:]))

    def _read(self, sides: Sequence[Side]) -> tuple[Any, Vector]:
        rows = []

        def present() -> Iterator[Array]:
            for row, side in enumerate(sides):
                if (array := side[self.vectors]).size:
                    rows.append(row)
                    yield array

        try:
            return stack(present()), np.array(rows, int)
        except MixedVectorsError:
            raise InputError(f"'{self.vectors}' is not one vector of one length a side") from None


def scores_of_all_tests(scores: Matrix, columns: Vector, count: int) -> Matrix:
    """Place the scores at `columns` of a matrix of `count` columns. The others get NaN, for no evidence."""
    result = np.full((len(scores), count), np.nan)
    result[:, columns] = scores
    return result
