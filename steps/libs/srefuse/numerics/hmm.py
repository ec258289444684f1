"""Phone models: three left-to-right states a phone, each a mixture of diagonal Gaussians, trained along best paths."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srefuse.arrays import Array, Matrix, Model, Vector
from srefuse.numerics import lanes
from srefuse.numerics.gmm import Gmm, Statistics
from srefuse.numerics.gmm_kernels import best_of_groups, component_panels, moments_by_state
from srefuse.numerics.hmm_search import STATES, states_of

RELEVANCE = 10.0  # frames' worth of trust in a Gaussian's last estimate, which protects rare phones
VARIANCE_FLOOR = 0.02  # of the variance over all states
STAY_LIMITS = (0.1, 0.95)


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
    def _panels(self) -> Array:
        by_state = list(map(component_panels, np.split(self.gaussians.coefficients, len(self.stay))))
        return np.stack(by_state, out=lanes.empty(len(by_state), *by_state[0].shape[:-1]))

    def likelihoods(self, frames: Matrix) -> Matrix:
        """(frames, states), logs. A state's best Gaussian stands for its mixture, which spares every exponential."""
        return best_of_groups(self.gaussians.coefficients, self.size, frames)

    def statistics(self, frames: Matrix, states: Vector, squares: bool = True) -> Statistics:
        """Share each frame among the Gaussians of its state. A frame whose state is not the model's is left out."""
        return self.gaussians.as_statistics(*self._moments(frames, states, 1 + squares))

    def log_likelihood(self, frames: Matrix, states: Vector) -> float:
        """That of `statistics`, without its sums."""
        return self._moments(frames, states, 0)[1]

    def _moments(self, frames: Matrix, states: Vector, degree: int) -> tuple[Matrix, float]:
        if len(states) > len(frames) or frames.shape[1] != self.gaussians.means.shape[1]:
            raise ValueError(f"frames of shape {frames.shape} do not fit these phone models and {len(states)} states")
        return moments_by_state(self._panels, self.size, frames, states, degree)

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
