"""Vector normalisations. A system lists them in order, as in transforms = ["center", "nap:40", "length"].

Each is a function that fits a model to background vectors and a function that applies it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Model, Vector
from srefuse.errors import InputError, unknown
from srefuse.numerics import ranks, subspaces

MAX_RANK_ROWS = 2000
MAX_COVARIANCE = 2000  # dimensions
SHRINKAGE = 0.05
BLOCK_VALUES = 2**22


class Transform(NamedTuple):
    fit: Callable[[Any, Vector, int], Model]  # (vectors, speakers, size)
    apply: Callable[[Any, Model], Any]
    takes_size: bool = False
    takes_sparse: bool = False


def _fit_nothing(vectors: Matrix, speakers: Vector, size: int) -> Model:
    return {}


def _fit_center(vectors: Matrix, speakers: Vector, size: int) -> Model:
    return {"mean": vectors.mean(axis=0, dtype=np.float64).astype(np.float32)}


def _fit_variance(vectors: Matrix, speakers: Vector, size: int) -> Model:
    deviations = vectors.std(axis=0)
    scale = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 1e-4 * deviations.mean())
    return _fit_center(vectors, speakers, size) | {"scale": scale}


def _fit_tfllr(vectors: Matrix | csr_array, speakers: Vector, size: int) -> Model:
    """Campbell et al. 2003. An n-gram that the background lacks is weighted as its rarest."""
    frequency = np.ones(vectors.shape[0], np.float32) @ vectors / vectors.shape[0]  # a sparse mean() makes copies
    floor = np.quantile(frequency[frequency > 0], 0.1)
    return {"scale": (1 / np.sqrt(np.maximum(frequency, floor))).astype(np.float32)}


def _fit_pca(vectors: Matrix, speakers: Vector, size: int) -> Model:
    model = _fit_center(vectors, speakers, size)
    return model | {"axes": subspaces.principal_axes(vectors - model["mean"], size)[0]}


def _fit_whiten(vectors: Matrix, speakers: Vector, size: int) -> Model:
    model = _fit_center(vectors, speakers, size)
    axes, variances = subspaces.principal_axes(vectors - model["mean"], size)
    return model | {"axes": axes / np.sqrt(variances[:, None])}


def _fit_nap(vectors: Matrix, speakers: Vector, size: int) -> Model:
    """NAP removes at most half of the within-speaker directions, as more would take the speakers with them."""
    size = min(size, (len(vectors) - speakers.max() - 1) // 2, vectors.shape[1] // 2)
    return {"axes": subspaces.principal_axes(subspaces.within_speaker(vectors, speakers), size)[0]}


def _fit_wccn(vectors: Matrix, speakers: Vector, size: int) -> Model:
    """Hatch et al. 2006, for any dimension: the covariance is taken as flat beyond its `size` leading directions."""
    size = max(min(size, (len(vectors) - speakers.max() - 1) // 2, vectors.shape[1]), 1)
    axes, variances = subspaces.principal_axes(subspaces.within_speaker(vectors, speakers), size)
    return {"axes": axes * np.sqrt(1 - np.sqrt(variances[-1:] / variances))[:, None]}


def _fit_lda(vectors: Matrix, speakers: Vector, size: int) -> Model:
    check_dimension(vectors, "lda")
    axes, _ = subspaces.discriminant_axes(vectors, speakers, SHRINKAGE)
    return _fit_center(vectors, speakers, size) | {"axes": axes[: max(min(size, speakers.max()), 1)]}


def _fit_rank(vectors: Matrix | csr_array, speakers: Vector, size: int) -> Model:
    sample = vectors[:: -(-vectors.shape[0] // MAX_RANK_ROWS)]
    values, bounds = ranks.rank_table(sample)
    return {"sorted": values, "bounds": bounds, "rows": np.array(sample.shape[0])}


def _ranked(vectors: Matrix | csr_array, model: Model) -> Matrix | csr_array:
    return ranks.ranks(vectors, model["sorted"], model["bounds"], int(model["rows"]))


def _affine(vectors: Matrix | csr_array, model: Model) -> Matrix | csr_array:
    if isinstance(vectors, csr_array):
        vectors.data *= model["scale"][vectors.indices]
        return vectors
    if "mean" in model:
        vectors -= model["mean"]
    if "scale" in model:
        vectors *= model["scale"]
    return vectors @ model["axes"].T if "axes" in model else vectors


def _remove(vectors: Matrix, model: Model) -> Matrix:
    if "mean" in model:
        vectors -= model["mean"]
    vectors -= (vectors @ model["axes"].T) @ model["axes"]
    return vectors


def unit_length(vectors: Matrix | csr_array, model: Model | None = None) -> Matrix | csr_array:
    if isinstance(vectors, csr_array):
        vectors.data /= np.repeat(np.sqrt(vectors.power(2).sum(axis=1)) + 1e-20, np.diff(vectors.indptr))
    else:
        vectors /= np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-20
    return vectors


TRANSFORMS = {
    "center": Transform(_fit_center, _affine),
    "variance": Transform(_fit_variance, _affine),
    "length": Transform(_fit_nothing, unit_length, takes_sparse=True),
    "tfllr": Transform(_fit_tfllr, _affine, takes_sparse=True),
    "rank": Transform(_fit_rank, _ranked, takes_sparse=True),
    "pca": Transform(_fit_pca, _affine, takes_size=True),
    "whiten": Transform(_fit_whiten, _affine, takes_size=True),
    "residual": Transform(_fit_pca, _remove, takes_size=True),
    "nap": Transform(_fit_nap, _remove, takes_size=True),
    "wccn": Transform(_fit_wccn, _remove, takes_size=True),
    "lda": Transform(_fit_lda, _affine, takes_size=True),
}


def check_dimension(vectors: Matrix, method: str) -> None:
    if isinstance(vectors, csr_array) or vectors.shape[1] > MAX_COVARIANCE:
        raise InputError(f"{method} takes dense vectors of at most {MAX_COVARIANCE} dimensions: put pca:N before it")


def parse_transform(text: str) -> tuple[Transform, int]:
    name, _, size = text.partition(":")
    if name not in TRANSFORMS:
        raise unknown("transform", name, TRANSFORMS)
    transform = TRANSFORMS[name]
    if transform.takes_size != bool(size) or (size and not (size.isdecimal() and int(size) > 0)):
        raise InputError(f"write the transform '{text}' as '{name}{':40' * transform.takes_size}'")
    return transform, int(size or 0)


def fit_transforms(names: Sequence[str], vectors: Any, speakers: Vector) -> tuple[Model, Any]:
    """Fit each transform in turn. Returns their model and the transformed vectors. `vectors` is overwritten."""
    model: Model = {}
    for index, name in enumerate(names):
        transform, size = parse_transform(name)
        if isinstance(vectors, csr_array) and not transform.takes_sparse:
            raise InputError(f"the transform '{name}' does not take sparse vectors such as n-gram counts")
        own = transform.fit(vectors, speakers, size)
        vectors = _in_blocks(transform, vectors, own)
        model |= {f"{index}/{key}": array for key, array in own.items()}
    return model, vectors


def apply_transforms(names: Sequence[str], vectors: Any, model: Model) -> Any:
    """Apply the fitted transforms in turn. `vectors` is overwritten."""
    for index, name in enumerate(names):
        vectors = _in_blocks(parse_transform(name)[0], vectors, part_of(model, f"{index}/"))
    return vectors


def _in_blocks(transform: Transform, vectors: Any, model: Model) -> Any:
    """Apply a transform to a few rows at a time, as its temporary arrays are many times its input.

    No transform changes which entries a sparse vector has.
    """
    count, result = vectors.shape[0], vectors
    rows = max(BLOCK_VALUES * count // max(vectors.size, 1), 1)
    if rows >= count:
        return transform.apply(vectors, model)
    for start in range(0, count, rows):
        block = transform.apply(vectors[start : start + rows], model)
        if isinstance(block, csr_array):
            result.data[result.indptr[start] :][: block.nnz] = block.data
            continue
        if block.shape[1] != result.shape[1]:
            result = np.empty((count, block.shape[1]), np.float32)
        result[start : start + rows] = block
    return result


def part_of(model: Model, prefix: str) -> Model:
    return {key.removeprefix(prefix): array for key, array in model.items() if key.startswith(prefix)}
