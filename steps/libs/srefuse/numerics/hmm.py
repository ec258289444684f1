"""Phone models: three left-to-right states a phone, each a mixture of diagonal Gaussians, trained along best paths."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.compiling import cached_njit
from srefuse.numerics.gmm import Gmm, Statistics
from srefuse.numerics.gmm_kernels import best_of_groups
from srefuse.numerics.hmm_search import STATES, states_of
from srefuse.numerics.lanes import as_input

RELEVANCE = 10.0  # frames' worth of trust in a Gaussian's last estimate, which protects rare phones
VARIANCE_FLOOR = 0.02  # of the variance over all states
STAY_LIMITS = (0.1, 0.95)
ROUND_WIDTH = 16  # a compiled loop is slow on values that do not fill a vector register


@dataclass
class PhoneModels:
    """State s owns row s of the Gaussians, reshaped to (states, Gaussians a state). Each row's weights sum to 1."""

    gaussians: Gmm
    stay: Vector  # (states,) the probability of the self-loop

    @classmethod
    def flat(cls, phones: int, frames: Matrix) -> "PhoneModels":
        """Every state is the one Gaussian of all the frames."""
        states = STATES * phones
        mean, variance = frames.mean(axis=0, dtype=np.float64), frames.var(axis=0, dtype=np.float64) + 1e-6
        gaussians = Gmm(np.ones(states), np.tile(mean, (states, 1)), np.tile(variance, (states, 1)))
        return cls(gaussians, np.full(states, 0.6))

    @classmethod
    def from_model(cls, model: Model, prefix: str = "") -> "PhoneModels":
        return cls(Gmm.from_model(model, prefix), model[f"{prefix}stay"])

    def to_model(self, prefix: str = "") -> Model:
        return {**self.gaussians.to_model(prefix), f"{prefix}stay": self.stay}

    @property
    def size(self) -> int:
        """Gaussians a state."""
        return len(self.gaussians.weights) // len(self.stay)

    @cached_property
    def _by_state(self) -> Array:
        """(states, Gaussians a state, width): `Gmm.coefficients`, then zeros up to a multiple of ROUND_WIDTH."""
        coefficients = self.gaussians.coefficients
        padded = np.pad(coefficients, ((0, 0), (0, -coefficients.shape[1] % ROUND_WIDTH)))
        return padded.reshape(len(self.stay), self.size, -1)

    def likelihoods(self, frames: Matrix) -> Matrix:
        """(frames, states), logs. A state's best Gaussian stands for its mixture, which spares every exponential."""
        return best_of_groups(self.gaussians.coefficients, self.size, frames)

    def statistics(self, frames: Matrix, states: Vector) -> Statistics:
        """Share each frame among the Gaussians of its state. A frame whose state is not the model's is left out."""
        moments, width = np.zeros(self._by_state.shape, np.float32), self.gaussians.coefficients.shape[1]
        log_likelihood = _accumulate(*self._checked(frames, states), self._by_state, moments)
        moments = moments.reshape(len(self.gaussians.weights), -1)[:, :width].astype(np.float64)
        counts, sums, squares = np.hsplit(moments, [1, 1 + frames.shape[1]])
        return Statistics(counts[:, 0], sums, squares, np.array(log_likelihood))

    def log_likelihood(self, frames: Matrix, states: Vector) -> float:
        """That of `statistics`, without its sums."""
        return _accumulate(*self._checked(frames, states), self._by_state, np.zeros((0, 0, 0), np.float32))

    def _checked(self, frames: Matrix, states: Vector) -> tuple[Matrix, Vector]:
        if len(states) > len(frames) or frames.shape[1] != self.gaussians.means.shape[1]:
            raise ValueError(f"frames of shape {frames.shape} do not fit these phone models and {len(states)} states")
        return as_input(frames), states.astype(np.int64)

    def reestimated(self, statistics: Statistics, visits: Vector) -> "PhoneModels":
        """The M-step. visits: how often the paths entered each state."""
        counts = statistics.counts.reshape(len(self.stay), -1) + 1
        moved = self.gaussians.adapted(statistics, RELEVANCE)
        spread = moved.variances.mean(axis=0) + moved.means.var(axis=0)
        weights = (counts / counts.sum(axis=1, keepdims=True)).ravel()
        gaussians = Gmm(weights, moved.means, np.maximum(moved.variances, VARIANCE_FLOOR * spread))
        stay = 1 - (visits + 1 - self.stay) / (counts.sum(axis=1) - self.size + 1)
        return PhoneModels(gaussians, np.clip(stay, *STAY_LIMITS))

    def split(self, size: int) -> "PhoneModels":
        """Mix up to `size` Gaussians a state, at most twice as many."""
        rng = np.random.default_rng(size)
        old = self.gaussians
        rows = np.arange(len(old.weights)).reshape(len(self.stay), -1)
        states = [Gmm(old.weights[own], old.means[own], old.variances[own]).split(size, rng) for own in rows]
        return PhoneModels(end_to_end(states), self.stay)


def end_to_end(gmms: Sequence[Gmm]) -> Gmm:
    """All their Gaussians, with the weights that they have."""
    models = [gmm.to_model() for gmm in gmms]
    return Gmm.from_model({name: np.concatenate([model[name] for model in models]) for name in models[0]})


def spread_evenly(spans: Iterable[tuple[int, int, Sequence[int]]], frames: int) -> Vector:
    """Each frame's state in a flat start. The states of each (first frame, end, phones) share its frames.

    Gaps are silence, and a span with no phones has the state -1.
    """
    path, done = np.empty(frames, np.int32), 0
    for start, end, phones in [*spans, (frames, frames, [])]:
        start, end = min(max(start, done), frames), min(max(start, end, done), frames)
        for first, last, states in ((done, start, states_of([0])), (start, end, states_of(phones))):
            length = last - first
            path[first:last] = states[np.arange(length) * len(states) // max(length, 1)] if len(states) else -1
        done = end
    return path


@cached_njit(fastmath=True)
def _accumulate(frames: Matrix, states: Vector, coefficients: Array, moments: Array) -> float:
    """`moments` may be empty, for the log likelihood alone."""
    shares, log_likelihood = np.empty(coefficients.shape[1], np.float32), 0.0
    expanded, dimensions = np.zeros(coefficients.shape[2], np.float32), frames.shape[1]  # as `gmm.expand` makes it
    expanded[0] = 1
    for t, s in enumerate(states):
        if not 0 <= s < len(coefficients):
            continue
        for d in range(dimensions):
            expanded[np.uint64(1 + d)] = frames[t, d]
        for d in range(dimensions):
            expanded[np.uint64(1 + dimensions + d)] = frames[t, d] * frames[t, d]
        peak = np.float32(-1e30)
        for m in range(len(shares)):
            joint = np.float32(0)
            for d in range(len(expanded)):
                joint += coefficients[s, m, d] * expanded[d]
            shares[m], peak = joint, max(peak, joint)
        total = np.float32(0)
        for m in range(len(shares)):
            shares[m] = np.exp(shares[m] - peak) if shares[m] > peak - 12 else 0
            total += shares[m]
        log_likelihood += peak + np.log(total)
        for m in range(len(shares) if len(moments) else 0):
            if shares[m] > 0:
                share = shares[m] / total
                for d in range(len(expanded)):
                    moments[s, m, d] += share * expanded[d]
    return log_likelihood
