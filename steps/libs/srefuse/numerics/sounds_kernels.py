"""The compiled loops of the speech detector."""

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.numerics.lanes import compiled


def ripple(spectra: Matrix, width: int) -> Matrix:
    """The fourth root of each spectrum (bins, steps), less its mean over `width` bins, at length 1."""
    roots = np.sqrt(spectra, order="C", dtype=np.float32)
    result = np.empty_like(np.sqrt(roots, out=roots))
    _ripple(roots, width // 2, result)
    return result


@compiled
def _ripple(roots: Matrix, reach: int, result: Matrix) -> None:
    """Beyond the first and the last bin, those two repeat."""
    bins, steps = roots.shape
    sums, lengths, share = np.zeros(steps, np.float32), np.zeros(steps, np.float32), np.float32(1 / (2 * reach + 1))
    for k in range(-reach, reach + 1):
        sums += roots[min(max(k, 0), bins - 1)]
    for k in range(bins):
        own, coming, going, out = roots[k], roots[min(k + reach + 1, bins - 1)], roots[max(k - reach, 0)], result[k]
        for t in range(steps):
            out[t] = value = own[t] - share * sums[t]
            lengths[t] += value * value + np.float32(1e-3) * own[t] * own[t]
        for t in range(steps):
            sums[t] += coming[t] - going[t]
    scales = np.float32(1) / np.sqrt(lengths)
    for k in range(bins):
        for t in range(steps):
            result[k, t] *= scales[t]


@compiled
def path_leads(gains: Vector, switch_cost: float) -> Vector:
    """At each step, how far the best path that ends inside a stretch leads the best that ends outside."""
    leads, lead = np.empty(len(gains)), 0.0
    for t in range(len(gains)):
        leads[t] = lead = min(max(lead, -switch_cost), switch_cost) + gains[t]
    return leads
