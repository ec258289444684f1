"""Principal, nuisance and discriminant directions of vectors. Rows are sides; `speakers` numbers each row from 0."""

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Vector

OVERSAMPLING = 20
POWER_ITERATIONS = 2


def principal_axes(centred: Matrix, count: int) -> tuple[Matrix, Vector]:
    """The leading axes, as rows, and their variances. There are fewer than `count` if the rank is lower.

    Randomised subspace iteration (Halko et al. 2011) needs only products with the data.
    """
    width = min(count + OVERSAMPLING, *centred.shape)
    basis = np.random.default_rng(0).standard_normal((len(centred), width), np.float32)
    for _ in range(POWER_ITERATIONS + 1):
        basis = np.linalg.qr(centred @ (centred.T @ basis))[0]
    projected = basis.T @ centred
    squares, rotation = np.linalg.eigh((projected @ projected.T).astype(np.float64))
    kept = np.flatnonzero(squares > max(1e-5 * squares[-1], 1e-30))[::-1][:count]
    axes = (rotation[:, kept] / np.sqrt(squares[kept])).T.astype(np.float32) @ projected
    return axes, (squares[kept] / len(centred)).astype(np.float32)


def speaker_means(vectors: Matrix, speakers: Vector) -> Matrix:
    counts = np.bincount(speakers)
    shares = (1 / counts[speakers]).astype(vectors.dtype)
    return csr_array((shares, (speakers, np.arange(len(speakers))))) @ vectors


def within_speaker(vectors: Matrix, speakers: Vector) -> Matrix:
    residuals = speaker_means(vectors, speakers)[speakers]
    return np.subtract(vectors, residuals, out=residuals)


def within_covariance(vectors: Matrix, speakers: Vector, shrinkage: float) -> Matrix:
    """The covariance, shrunk towards a multiple of the identity, which is all there is if no speaker has two sides."""
    residuals = within_speaker(vectors, speakers).astype(np.float64)
    covariance = residuals.T @ residuals / max(len(vectors) - speakers.max() - 1, 1)
    level = covariance.diagonal().mean() or vectors.var(axis=0).mean() or 1.0
    return (1 - shrinkage) * covariance + shrinkage * level * np.eye(len(covariance))


def whitening(covariance: Matrix) -> Matrix:
    """W with W covariance W' = I."""
    return np.linalg.inv(np.linalg.cholesky(covariance))


def discriminant_axes(
    vectors: Matrix, speakers: Vector, shrinkage: float, shares: Vector | None = None
) -> tuple[Matrix, Vector]:
    """Axes, as rows, that make the within-speaker covariance the identity and that of the speakers' means diagonal.

    The second result is that diagonal, the largest value first. `shares` weights each speaker's mean in it.
    """
    whiten = whitening(within_covariance(vectors, speakers, shrinkage))
    means = (speaker_means(vectors, speakers) - vectors.mean(axis=0)) @ whiten.T
    weights = np.sqrt(np.bincount(speakers))  # between trusting each speaker alike and each side alike
    weights = weights if shares is None else weights * shares
    variances, axes = np.linalg.eigh((means.T * weights) @ means / weights.sum())
    return (axes.T @ whiten)[::-1].astype(np.float32), np.maximum(variances[::-1], 0)


def plda_scores(means: Matrix, counts: Vector, tests: Matrix, between: Vector) -> Matrix:
    """Two-covariance PLDA log-likelihood ratios (Ioffe 2006), (models, tests), in `discriminant_axes` coordinates.

    A model is the mean of `counts` vectors.
    """
    posterior_variance = between / (1 + counts[:, None] * between)
    predicted, variance = counts[:, None] * posterior_variance * means, 1 + posterior_variance
    constant = (np.log((1 + between) / variance) - predicted**2 / variance).sum(axis=1, keepdims=True)
    return 0.5 * (constant + (1 / (1 + between) - 1 / variance) @ (tests**2).T) + (predicted / variance) @ tests.T
