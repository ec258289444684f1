"""Maximum likelihood linear regression of Gaussian means (Leggetter and Woodland 1995)."""

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.numerics import lanes


class MllrEstimator:
    """Estimates one affine transform for a class of Gaussians. means, variances: (gaussians, dimensions).

    `prior` frames, shared among the Gaussians and lying on their means, shrink it towards the identity.
    """

    def __init__(self, means: Matrix, variances: Matrix, prior: float) -> None:
        self.means = means.astype(np.float32)
        self.precisions = (1 / variances).astype(np.float32)
        self.prior_count = prior / len(means)
        self.extended = np.column_stack([self.means, np.ones(len(means), np.float32)])
        size = self.extended.shape[1]
        rows, columns = np.triu_indices(size)
        self.products, self.pairs = lanes.to_panels(self.extended.T[rows] * self.extended.T[columns]), len(rows)
        self.symmetric = np.empty((size, size), np.int64)
        self.symmetric[rows, columns] = self.symmetric[columns, rows] = np.arange(len(rows))
        # A class with fewer Gaussians than dimensions would be singular under the prior alone.
        self.ridge = 1e-3 * max(prior, 1) * np.eye(size)

    def transform(self, counts: Vector, sums: Matrix) -> Matrix:
        """W, (dimensions, dimensions + 1), which moves a mean to W [mean; 1], from each Gaussian's statistics."""
        weights = (counts[:, None] + self.prior_count).astype(np.float32) * self.precisions
        left = lanes.inner_products(self.products, self.pairs, weights.T).T[:, self.symmetric] + self.ridge
        right = ((sums - counts[:, None] * self.means) * self.precisions).T @ self.extended
        change = np.linalg.solve(left, right[:, :, None])[:, :, 0]
        return (np.eye(*change.shape) + change).astype(np.float32)
