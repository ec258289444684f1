"""Cohort models and sides as an exported model stores them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from srefuse.arrays import RATE, Array, Model, Vector
from srefuse.errors import InputError
from srefuse.files.models import load_model_and_header, save_model
from srefuse.kinds.base import Side
from srefuse.numerics.rounding import BLOCK, EXACT, LONG, to_codes


@dataclass
class KeptSide:
    """A side of which only some streams were kept."""

    arrays: Model
    index: int
    speaker: str = "background"
    gender: str = "u"
    handset: str = ""

    def __getitem__(self, stream: str) -> Array:
        return self.arrays[f"{self.index}/{stream}"]

    def samples(self, rate: int = RATE) -> Vector:
        raise InputError("a back end that reads audio cannot use impostor segments in an exported model")

    def words(self) -> Sequence[tuple[float, float, str]]:
        raise InputError("a back end that reads words cannot use impostor segments in an exported model")


def save_sides(path: Path, sides: Sequence[Side], streams: Iterable[str]) -> None:
    arrays = {f"{index}/{name}": side[name] for name in streams for index, side in enumerate(sides)}
    save_cohort(path, arrays, count=len(sides))


def load_sides(path: Path) -> list[KeptSide]:
    arrays, header = load_cohort(path)
    return [KeptSide(arrays, index) for index in range(header["count"])]


def save_cohort(path: Path, arrays: Model, **header: int) -> None:
    """Long vectors of one length go together into a table of bytes, a quarter of their size."""
    stored, tables = dict(arrays), {}
    # An SVM in its dual form, which ends in minus infinity, holds indices that must stay exact.
    long = {name: own for name, own in arrays.items() if own.ndim == 1 and len(own) > LONG and own[-1] > -np.inf}
    for length in sorted(set(map(len, long.values()))):
        tables[length] = [name for name, array in long.items() if len(array) == length]
        vectors = np.array([stored.pop(name) for name in tables[length]], np.float32)
        end = EXACT + (length - 2 * EXACT) // BLOCK * BLOCK
        codes, steps = (
            part.reshape(len(vectors), -1, part.shape[1]) for part in to_codes(vectors[:, EXACT:end].ravel())
        )
        stored[f"{length}.bytes"], stored[f"{length}.steps"] = codes, steps
        stored[f"{length}.first"], stored[f"{length}.last"] = vectors[:, :EXACT], vectors[:, end:]
    save_model(path, stored, tables=tables, **header)


def load_cohort(path: Path) -> tuple[Model, dict[str, int]]:
    arrays, header = load_model_and_header(path)
    for length, names in header.get("tables", {}).items():
        first, codes, steps, last = (arrays.pop(f"{length}.{part}") for part in ("first", "bytes", "steps", "last"))
        arrays |= zip(names, np.hstack([first, (codes * steps).reshape(len(names), -1), last]), strict=True)
    return arrays, header
