"""An SVM's background vectors as its model stores them: as they are, or rounded and in blocks of rows."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Model
from srefuse.backends._transforms import part_of
from srefuse.numerics import rounding
from srefuse.numerics.sparse import inner_products

BLOCK_ROWS = 512  # that are unpacked at once


def stored_exactly(vectors: Matrix | csr_array) -> Model:
    if isinstance(vectors, csr_array):
        return {"values": vectors.data, "indices": vectors.indices, "starts": vectors.indptr}
    return {"background": vectors}


def stored_rounded(vectors: Matrix | csr_array, number: int) -> Model:
    """One block. Dense vectors are rounded about their mean, which may be far larger than their spread."""
    if isinstance(vectors, csr_array):
        vectors.sort_indices()
        part = {"gaps": rounding.to_gaps(vectors.indices, vectors.indptr), "starts": vectors.indptr}
        values = vectors.data
    else:
        part = {"mean": vectors.mean(axis=0)}
        values = (vectors - part["mean"]).ravel()
    part["codes"], part["steps"] = rounding.to_codes(values)
    return {f"block{number}/{name}": array for name, array in (part | {"rows": np.array(vectors.shape[0])}).items()}


class Negatives:
    """Sparse blocks are unpacked one at a time, since together they can take gigabytes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        count = sum(name.startswith("block") and name.endswith("/rows") for name in model)
        self._parts = [part_of(model, f"block{number}/") for number in range(count)]
        self._bounds = np.cumsum([0, *(int(part["rows"]) for part in self._parts)]).tolist()

    @property
    def dimension(self) -> int:
        """After the transforms, of which none changes a sparse vector's."""
        dense = self.model.get("background", self.model.get("block0/mean"))
        return int(self.model["dimension"]) if dense is None else dense.shape[-1]

    def blocks(self) -> Iterator[tuple[slice, Any]]:
        """(its rows, its vectors) of each block."""
        if self._whole is not None:
            yield slice(0, self._whole.shape[0]), self._whole
        else:
            yield from map(self._unpacked, range(len(self._parts)))

    def gram(self) -> Matrix:
        if self._whole is not None:
            return inner_products(self._whole, self._whole)
        gram = np.empty((self._bounds[-1],) * 2, np.float32)
        for number, (rows, vectors) in enumerate(self.blocks()):
            gram[rows, rows] = inner_products(vectors, vectors)
            for columns, others in map(self._unpacked, range(number)):
                gram[rows, columns] = inner_products(vectors, others)
                gram[columns, rows] = gram[rows, columns].T
        return gram

    @cached_property
    def _whole(self) -> Any:
        """All the vectors, unless they are sparse and rounded."""
        if "background" in self.model:
            return self.model["background"]
        if "values" in self.model:
            parts = self.model["values"], self.model["indices"], self.model["starts"]
            return csr_array(parts, shape=(len(parts[2]) - 1, self.dimension))
        if "gaps" in self._parts[0]:
            return None
        whole = np.empty((self._bounds[-1], self.dimension), np.float32)
        for rows, vectors in map(self._unpacked, range(len(self._parts))):
            whole[rows] = vectors
        return whole

    def _unpacked(self, number: int) -> tuple[slice, Any]:
        part, rows = self._parts[number], slice(*self._bounds[number : number + 2])
        shape = rows.stop - rows.start, self.dimension
        if "gaps" not in part:
            vectors = rounding.from_codes(part["codes"], part["steps"], shape[0] * shape[1]).reshape(shape)
            vectors += part["mean"]
            return rows, vectors
        indices = rounding.from_gaps(part["gaps"], part["starts"])
        values = rounding.from_codes(part["codes"], part["steps"], len(indices))
        vectors = csr_array((values, indices, part["starts"]), shape=shape)
        vectors.has_sorted_indices = True
        return rows, vectors
