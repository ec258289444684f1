"""Linear models of many trials and few inputs. design: (trials, inputs); weights: (trials,)."""

from collections.abc import Callable

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector

BLOCK = 4096  # trials that stay in the processor's cache
MAX_NEWTON_STEPS = 100

# (outputs, is_target) -> each trial's loss, its slope, and a curvature that is not negative
Loss = Callable[[Vector, Mask], tuple[Vector, Vector, Vector]]


def with_constant(inputs: Matrix) -> Matrix:
    """The design whose last coefficient is the offset."""
    return np.column_stack([inputs, np.ones(len(inputs))])


def class_weights(posterior: Matrix, is_target: Mask, prior: float) -> Matrix:
    """Ferrer et al. 2005, eq. 1. posterior: (trials, classes); each output column sums to 1.

    Each class needs mass of both labels.
    """
    weights = np.empty(posterior.shape)
    for rows, share in ((is_target, prior), (~is_target, 1 - prior)):
        weights[rows] = share * posterior[rows] / posterior[rows].sum(axis=0, dtype=np.float64)
    return weights


def prior_weights(is_target: Mask, prior: float) -> Vector:
    """Weights that sum to 1, of which the targets hold `prior`."""
    targets = np.count_nonzero(is_target)
    return np.where(is_target, prior / targets, (1 - prior) / (len(is_target) - targets))


def logistic_loss(outputs: Vector, is_target: Mask) -> tuple[Vector, Vector, Vector]:
    against = np.where(is_target, -outputs, outputs)
    small = np.exp(-np.abs(outputs))
    likelier = 1 / (1 + small)
    error = np.where(against > 0, likelier, small * likelier)
    return np.maximum(against, 0) + np.log1p(small), np.where(is_target, -error, error), small * likelier**2


def sigmoid_squared_loss(outputs: Vector, is_target: Mask) -> tuple[Vector, Vector, Vector]:
    """Half the squared error of a sigmoid against 0 and 1, with the Gauss-Newton curvature."""
    _, error, slope = logistic_loss(outputs, is_target)
    return error**2 / 2, error * slope, slope**2


def least_squares(design: Matrix, labels: Vector, weights: Vector) -> Vector:
    """Weighted least squares. Of equally good answers (constant or repeated inputs) it gives the shortest."""
    gram, moment = np.zeros((design.shape[1],) * 2), np.zeros(design.shape[1])
    for start in range(0, len(design), BLOCK):
        rows = slice(start, start + BLOCK)
        weighted = design[rows].T * weights[rows]
        gram += weighted @ design[rows]
        moment += weighted @ labels[rows]
    return np.linalg.lstsq(gram, moment, rcond=1e-12)[0]


def _newton_step(hessian: Matrix, gradient: Vector, lowest: Vector) -> Vector:
    hessian = hessian + np.eye(len(hessian)) * (1e-12 * hessian.trace() + 1e-30)
    step = np.linalg.solve(hessian, -gradient)
    if (step >= lowest).all():
        return step
    from scipy.optimize import nnls  # slow to import, and scoring never needs it

    # With the free coefficients first, the last rows of the triangular factor concern the bounded ones alone.
    order = np.argsort(np.isfinite(lowest), kind="stable")
    free, root = np.isinf(lowest).sum(), np.linalg.cholesky(hessian[order][:, order]).T
    corner, floor = root[free:, free:], lowest[order[free:]]
    above = nnls(corner, corner @ (step[order[free:]] - floor), maxiter=100 * len(corner))[0]
    change = floor + above - step[order[free:]]
    step[order[:free]] -= np.linalg.solve(root[:free, :free], root[:free, free:] @ change)
    step[order[free:]] = floor + above
    return step


def minimise(
    loss: Loss,
    design: Matrix,
    is_target: Mask,
    weights: Vector,
    ridge: Vector,
    start: Vector,
    centre: Vector | float = 0.0,
    nonnegative: Mask | bool = False,
    tolerance: float = 1e-10,
) -> Vector:
    """Minimise weights . loss(design @ c) + ridge . (c - centre)^2 / 2 over c by damped Newton steps."""

    def expand(coefficients: Vector) -> tuple[float, Vector, Matrix]:
        offset = coefficients - centre
        value, gradient, hessian = ridge @ offset**2 / 2, ridge * offset, np.diag(ridge)
        for first in range(0, len(design), BLOCK):
            rows = slice(first, first + BLOCK)
            losses, slopes, curvatures = loss(design[rows] @ coefficients, is_target[rows])
            value += weights[rows] @ losses
            gradient += (weights[rows] * slopes) @ design[rows]
            scaled = design[rows] * np.sqrt(weights[rows] * curvatures)[:, None]
            hessian += scaled.T @ scaled
        return float(value), gradient, hessian

    floor = np.where(nonnegative, 0, -np.inf)
    coefficients = np.maximum(start, floor)
    value, gradient, hessian = expand(coefficients)
    for _ in range(MAX_NEWTON_STEPS):
        step = _newton_step(hessian, gradient, floor - coefficients)
        if -gradient @ step < tolerance:
            return np.maximum(coefficients + step, floor) if np.abs(step).max() < 1 else coefficients
        while (attempt := expand(coefficients + step))[0] > value + 1e-4 * gradient @ step:
            step /= 4
            if -gradient @ step < tolerance:
                return coefficients
        coefficients = np.maximum(coefficients + step, floor)
        value, gradient, hessian = attempt
    return coefficients


def thin(importance: Vector, size: int) -> tuple[Vector, Vector]:
    """About `size` rows, drawn in proportion to importance, and how many rows each one stands for.

    A sum over the drawn rows, so multiplied, is an unbiased estimate of the sum over all rows.
    """
    if len(importance) <= size:
        return np.arange(len(importance)), np.ones(len(importance))
    importance = importance + importance.mean() / 20  # what a pilot model finds easy may be hard for another
    scale = size / importance.sum()
    for _ in range(10):
        scale *= size / np.minimum(scale * importance, 1).sum()
    chance = np.minimum(scale * importance, 1)
    rows = np.flatnonzero(np.random.default_rng(0).random(len(chance)) < chance)
    return rows, 1 / chance[rows]
