"""I-vectors (Dehak et al. 2011).

Statistics are (sides, components, 1 + dimensions): each component's count, then its centred sums in standard units.
The loadings are (components, dimensions, rank).
"""

import numpy as np
from scipy.linalg import lapack

from srefuse.arrays import Matrix, Model


class TotalVariability:
    def __init__(self, loadings: Matrix) -> None:
        self.loadings = loadings.astype(np.float32)
        self.rank = loadings.shape[2]
        self.lower = np.tril_indices(self.rank)
        self.products = (self.loadings.transpose(0, 2, 1) @ self.loadings)[:, *self.lower]

    def posteriors(self, statistics: Matrix, covariances: bool = False) -> tuple[Matrix, Matrix]:
        """Each side's i-vector and, if asked, the lower triangle of its posterior covariance."""
        triangles = statistics[:, :, 0] @ self.products
        means = statistics[:, :, 1:].reshape(len(statistics), -1) @ self.loadings.reshape(-1, self.rank)
        precision = np.zeros((self.rank, self.rank), np.float32)
        for index, triangle in enumerate(triangles):
            precision[self.lower] = triangle
            factor, means[index], _ = lapack.sposv(precision + np.eye(self.rank, dtype="f4"), means[index], lower=True)
            if covariances:
                triangle[:] = lapack.spotri(factor, lower=True)[0][self.lower]
        return means, triangles

    def accumulate(self, statistics: Matrix) -> Model:
        """The E-step's sums, which add over shards."""
        means, moments = self.posteriors(statistics, covariances=True)
        moments += means[:, self.lower[0]] * means[:, self.lower[1]]
        return {
            "weighted_moments": statistics[:, :, 0].T @ moments,
            "cross": statistics[:, :, 1:].reshape(len(statistics), -1).T @ means,
            "moments": moments.sum(axis=0),
            "sides": np.array(len(statistics)),
        }

    def reestimated(self, sums: Model) -> Matrix:
        """The M-step, then the change of basis that keeps the prior standard (minimum divergence)."""
        symmetric = np.empty((self.rank, self.rank), np.int64)
        symmetric[self.lower] = symmetric[self.lower[::-1]] = np.arange(len(self.lower[0]))
        left = sums["weighted_moments"][:, symmetric].astype(np.float64) + 1e-3 * np.eye(self.rank)
        loadings = np.linalg.solve(left, sums["cross"].reshape(self.loadings.shape).transpose(0, 2, 1))
        prior = np.linalg.cholesky(sums["moments"][symmetric].astype(np.float64) / sums["sides"])
        return (loadings.transpose(0, 2, 1) @ prior).astype(np.float32)
