"""Diagonal-covariance Gaussian mixtures, in float32."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector

MIN_COUNT = 1e-3
MIN_FRAMES_PER_COMPONENT = 100
PRUNED_FROM = 1024  # components. With fewer, pruning saves no time
PRUNING_DEPTH = 9.0  # nats below a frame's best component. The rest hold about a thousandth of its posterior

Hints = tuple[Matrix, Vector]  # log weights to add, (components, labels), and each frame's label


@dataclass
class Statistics:
    """Sums over frames, weighted by posterior. counts: (components,); sums and squares: (components, dimensions)."""

    counts: Vector
    sums: Matrix
    squares: Matrix
    log_likelihood: Vector

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


@dataclass
class Gmm:
    """weights: (components,); means and variances: (components, dimensions)."""

    weights: Vector
    means: Matrix
    variances: Matrix
    sharpness: float = 1.0  # the power that likelihoods are raised to

    @classmethod
    def from_model(cls, model: Model, prefix: str = "") -> "Gmm":
        return cls(model[f"{prefix}weights"], model[f"{prefix}means"], model[f"{prefix}variances"])

    def to_model(self, prefix: str = "") -> Model:
        return {f"{prefix}weights": self.weights, f"{prefix}means": self.means, f"{prefix}variances": self.variances}

    @cached_property
    def deviations(self) -> Matrix:
        return np.sqrt(self.variances).astype(np.float32)

    @cached_property
    def coefficients(self) -> Matrix:
        """(components, 1 + 2 dimensions). Its product with `expand(frames)` is log(weight x density)."""
        precisions = 1 / self.variances
        offsets = np.log(self.weights) - 0.5 * (np.log(2 * np.pi * self.variances) + self.means**2 * precisions).sum(1)
        return (self.sharpness * np.column_stack([offsets, self.means * precisions, -0.5 * precisions])).astype("f4")

    def softened(self, sharpness: float) -> "Gmm":
        return Gmm(self.weights, self.means, self.variances, sharpness)

    @cached_property
    def _panels(self) -> Array:
        return _kernels().component_panels(self.coefficients)

    def statistics(self, frames: Matrix, squares: bool = True, hints: Hints | None = None) -> Statistics:
        """Without `squares`, that field has no columns and the work is a quarter less."""
        moments, log_likelihood = _kernels().moments(self._panels, len(self.weights), frames, 1 + squares, hints)
        return self.as_statistics(moments, log_likelihood)

    def pruned_statistics(self, frames: Matrix, squares: bool = True) -> Statistics:
        """As `statistics`, but in a large mixture each frame counts only for its likely components."""
        if len(self.weights) < PRUNED_FROM:
            return self.statistics(frames, squares)
        found = _kernels().pruned_moments(self._panels, len(self.weights), frames, 1 + squares, PRUNING_DEPTH)
        return self.as_statistics(*found)

    def as_statistics(self, moments: Matrix, log_likelihood: float) -> Statistics:
        counts, sums, squared = np.hsplit(moments, [1, 1 + self.means.shape[1]])
        return Statistics(counts[:, 0], sums, squared, np.array(log_likelihood))

    def mean_log_likelihood(self, frames: Matrix) -> float:
        return _kernels().moments(self._panels, len(self.weights), frames, 0)[1] / len(frames)

    def top_components(self, frames: Matrix, count: int) -> tuple[Matrix, Matrix]:
        """Each frame's best components and their log(weight x density), both (frames, count), best first."""
        return _kernels().top_components(self.coefficients, frames, count)

    def reestimated(self, statistics: Statistics, variance_floor: Vector | float) -> "Gmm":
        """The M-step. A component with next to no frames keeps its place."""
        counts = statistics.counts[:, None] + MIN_COUNT
        means = (statistics.sums + MIN_COUNT * self.means) / counts
        squares = (statistics.squares + MIN_COUNT * (self.variances + self.means**2)) / counts
        return Gmm(counts[:, 0] / counts.sum(), means, np.maximum(squares - means**2, variance_floor))

    def mean_offsets(self, counts: Vector, sums: Matrix, relevance: float) -> Matrix:
        """How far MAP adaptation moves each mean, in standard deviations (Reynolds et al. 2000)."""
        return ((sums - counts[:, None] * self.means) / ((counts[:, None] + relevance) * self.deviations)).astype("f4")

    def centred_sums(self, frames: Matrix, hints: Hints | None = None) -> tuple[Vector, Matrix]:
        """Each component's count, and the sum of its frames in its standard units."""
        statistics = self.statistics(frames, squares=False, hints=hints)
        sums = (statistics.sums - statistics.counts[:, None] * self.means) / self.deviations
        return statistics.counts, sums.astype(np.float32)

    def map_supervector(self, counts: Vector, sums: Matrix, relevance: float) -> Vector:
        """From `centred_sums`: the MAP offsets, scaled so that distance bounds the divergence of two adapted GMMs."""
        return (sums * (np.sqrt(self.weights) / (counts + relevance)).astype(np.float32)[:, None]).ravel()

    def adapted(self, statistics: Statistics, relevance: float) -> "Gmm":
        """MAP adaptation of the means and the variances."""
        counts = statistics.counts[:, None] + relevance
        means = (statistics.sums + relevance * self.means) / counts
        squares = (statistics.squares + relevance * (self.variances + self.means**2)) / counts
        return Gmm(self.weights, means, np.maximum(squares - means**2, 0.01 * self.variances))

    def split(self, components: int, rng: np.random.Generator) -> "Gmm":
        """Grow to `components`, at most twice as many, by splitting the heaviest."""
        heaviest = np.argsort(-self.weights, kind="stable")[: components - len(self.weights)]
        shift = np.zeros_like(self.means)
        shift[heaviest] = 0.2 * self.deviations[heaviest] * rng.choice([-1, 1], shift[heaviest].shape)
        weights = self.weights.copy()
        weights[heaviest] /= 2
        return Gmm(
            np.concatenate([weights, weights[heaviest]]),
            np.concatenate([self.means + shift, (self.means - shift)[heaviest]]),
            np.concatenate([self.variances, self.variances[heaviest]]),
        )


def expand(frames: Matrix) -> Matrix:
    """Rows [1, x, x squared]."""
    dimensions = frames.shape[1]
    expanded = np.empty((len(frames), 1 + 2 * dimensions), np.float32)
    expanded[:, 0] = 1
    expanded[:, 1 : 1 + dimensions] = frames
    expanded[:, 1 + dimensions :] = np.square(frames)
    return expanded


def _kernels() -> ModuleType:
    """numba takes a while to import, and a step that only hands out jobs does without it."""
    from srefuse.numerics import gmm_kernels

    return gmm_kernels


def components_for(frames: int, wanted: int) -> int:
    """`wanted`, or the largest power of two that so many frames can train."""
    affordable = max(frames // MIN_FRAMES_PER_COMPONENT, 1)
    return wanted if wanted <= affordable else 1 << (affordable.bit_length() - 1)


def variance_floor_for(frames: Matrix) -> Vector:
    return 0.01 * frames.var(axis=0, dtype=np.float64) + 1e-10


def train_gmm(frames: Matrix, components: int, iterations: int, variance_floor: Vector | float | None = None) -> Gmm:
    """Grow from one Gaussian by splitting, each size on just enough frames, then run EM on them all."""
    rng = np.random.default_rng(0)
    floor = variance_floor_for(frames) if variance_floor is None else variance_floor
    frames = frames[rng.permutation(len(frames))]
    gmm = Gmm(np.ones(1), frames.mean(axis=0, dtype=np.float64)[None], np.maximum(frames.var(axis=0), floor)[None])
    while len(gmm.weights) < components:
        gmm = gmm.split(min(2 * len(gmm.weights), components), rng)
        sample = frames[: max(50 * len(gmm.weights), 10_000)]
        for _ in range(4):
            gmm = gmm.reestimated(gmm.pruned_statistics(sample), floor)
    for _ in range(iterations):
        gmm = gmm.reestimated(gmm.pruned_statistics(frames), floor)
    return gmm
