"""A side's vector as a few coordinates, and what a combiner makes of two sides' coordinates.

`vectors` is (trials, streams, 2, values): in each stream, the model's vector and the test's, or NaNs if not known.
"""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector

COORDINATES = 3  # further ones followed the speakers of dev, not their channels
SAMPLED_TRIALS = 5000  # are enough to meet a fair sample of any list's sides
TAIL = 0.01  # the share of the training sides beyond each end of a coordinate's range
TERMS = 5  # that `quadratic_terms` makes of each coordinate


class View(NamedTuple):
    """Axes in one stream's space. Coordinates are clipped to the training's, which bounds the effect of odd audio."""

    stream: int  # its position in `vectors`
    mean: Vector
    axes: Matrix  # (values, coordinates), scaled so that the first coordinate has a variance of 1
    low: Vector  # (coordinates,)
    high: Vector

    def project(self, sides: Matrix) -> Matrix:
        return (self.axes.T @ sides.T - (self.mean @ self.axes)[:, None]).clip(self.low[:, None], self.high[:, None]).T

    def coordinates(self, vectors: Matrix) -> Matrix:
        """(trials, 2, coordinates)."""
        return np.stack([self.project(vectors[:, int(self.stream), end]) for end in (0, 1)], axis=1)


def distinct_sides(vectors: Matrix, stream: int) -> Matrix:
    """(sides, values): each known test vector of a stream once. A model's may be a mean, which no side is like."""
    sampled = vectors[np.random.default_rng(0).permutation(len(vectors))[:SAMPLED_TRIALS], stream, 1]
    return np.unique(sampled[~np.isnan(sampled).any(axis=1)], axis=0).astype(np.float64)


def principal_view(stream: int, sides: Matrix) -> View | None:
    """The axes on which the sides differ most, as in SRI05. There is none if they are all alike."""
    return _view(stream, sides, np.atleast_2d(np.cov(sides.T, bias=True))) if len(sides) > 1 else None


def nuisance_view(stream: int, sides: Matrix, vectors: Matrix, is_target: Mask) -> View | None:
    """The axes on which the variance within speakers most exceeds that between them. There may be none.

    The two ends of a target trial covary by the variance between speakers, however many sides the model has. Axes
    that also tell speakers apart, as NAP's may, would let a combiner learn which of its few training speakers are
    hard, and that does not carry over to others.
    """
    pairs = vectors[is_target, stream].astype(np.float64)
    pairs = pairs[~np.isnan(pairs).any(axis=(1, 2))]
    if min(len(sides), len(pairs)) < 2:
        return None
    models, tests = (pairs - pairs.mean(axis=0)).transpose(1, 0, 2)
    between = (models.T @ tests + tests.T @ models) / 2
    within = tests.T @ tests - between
    return _view(stream, sides, (within - between) / len(pairs))


def refitted(view: View, vectors: Matrix, is_target: Mask) -> View:
    """A nuisance view found again on other trials, with as many coordinates. Those that they lack are always 0."""
    axes, low, high = (np.zeros_like(array) for array in (view.axes, view.low, view.high))
    if not (found := nuisance_view(view.stream, distinct_sides(vectors, view.stream), vectors, is_target)):
        return view._replace(axes=axes, low=low, high=high)
    count = min(len(view.low), len(found.low))
    axes[:, :count], low[:count], high[:count] = found.axes[:, :count], found.low[:count], found.high[:count]
    return found._replace(axes=axes, low=low, high=high)


def quadratic_terms(coordinates: Matrix) -> Matrix:
    """(trials, coordinates * TERMS): a quadratic in each coordinate of the two sides, the first coordinate's first.

    It is a diagonal form of the calibration in Ferrer, McLaren and Brümmer's condition-aware back end.
    """
    model, test = coordinates[:, 0], coordinates[:, 1]
    terms = np.stack([model, test, model * test, model**2, test**2], axis=2)
    return terms.reshape(len(terms), coordinates.shape[2] * TERMS)


def _view(stream: int, sides: Matrix, scatter: Matrix) -> View | None:
    """The view along those leading eigenvectors of `scatter` whose eigenvalues are above 0."""
    values, axes = np.linalg.eigh(scatter)
    axes = axes[:, values > 1e-8 * np.abs(values).max() + 1e-12 * np.abs(sides).max() ** 2][:, ::-1][:, :COORDINATES]
    if not axes.size or not (deviation := (sides @ axes[:, 0]).std()):
        return None
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
    mean, axes = sides.mean(axis=0), axes * signs / deviation
    low, high = np.quantile((sides - mean) @ axes, [TAIL, 1 - TAIL], axis=0)
    return View(stream, mean, axes, low, high)
