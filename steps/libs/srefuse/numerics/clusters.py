"""A Gaussian mixture whose components share one diagonal covariance: equal volume and equal shape."""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector

MAX_ITERATIONS = 300
TOLERANCE = 1e-6  # on the mean log-likelihood
VARIANCE_FLOOR = 1e-4  # as a share of the points' own variance


class Mixture(NamedTuple):
    weights: Vector  # (clusters,)
    means: Matrix  # (clusters, dimensions)
    variances: Vector  # (dimensions,)

    def expect(self, points: Matrix) -> tuple[Matrix, Vector]:
        """Each point's (clusters,) posteriors, and its log-likelihood."""
        distances = (1 / self.variances) @ _squared_offsets(points, self.means)
        joint = np.log(self.weights)[:, None] - (distances + np.log(2 * np.pi * self.variances).sum()) / 2
        peak = joint.max(axis=0)
        shares = np.exp(joint - peak)
        totals = shares.sum(axis=0)
        return (shares / totals).T, peak + np.log(totals)


def _squared_offsets(points: Matrix, means: Matrix) -> Matrix:
    """(clusters, dimensions, points). The points come last, since numpy is slow along a short axis."""
    return np.square(np.ascontiguousarray(points.T) - means[:, :, None])


def maximise(points: Matrix, posteriors: Matrix, floor: Vector | float = 0.0) -> Mixture:
    counts = posteriors.sum(axis=0) + 1e-12
    means = posteriors.T @ points / counts[:, None]
    variances = np.einsum("cp,cdp->d", posteriors.T, _squared_offsets(points, means)) / len(points)
    return Mixture(counts / counts.sum(), means, np.maximum(variances, floor))


def train_mixture(points: Matrix, clusters: int, starts: int = 10) -> Mixture:
    """The likeliest of several runs of EM, its clusters in order along the first dimension."""
    points, random = np.asarray(points, np.float64), np.random.default_rng(0)
    floor = VARIANCE_FLOOR * points.var(axis=0) + 1e-30
    drawn = [points[random.choice(len(points), clusters, replace=len(points) < clusters)] for _ in range(starts)]
    # Random starts often miss clusters that lie along the first dimension, which is usually the principal one.
    along_first = np.tile(points.mean(axis=0), (clusters, 1))
    along_first[:, 0] = np.quantile(points[:, 0], (np.arange(clusters) + 0.5) / clusters)
    runs = []
    for means in [*drawn, along_first]:
        mixture = Mixture(np.full(clusters, 1 / clusters), means, points.var(axis=0) / clusters + floor)
        likelihood = -np.inf
        for _ in range(MAX_ITERATIONS):
            posteriors, likelihoods = mixture.expect(points)
            previous, likelihood = likelihood, likelihoods.mean()
            mixture = maximise(points, posteriors, floor)
            if likelihood - previous < TOLERANCE:
                break
        runs.append((likelihood, mixture))
    best = max(runs, key=lambda run: run[0])[1]
    order = np.argsort(best.means[:, 0], kind="stable")
    return Mixture(best.weights[order], best.means[order], best.variances)
