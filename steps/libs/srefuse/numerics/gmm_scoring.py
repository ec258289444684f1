"""Top-N scoring of many mean-adapted GMMs at once."""

from collections.abc import Sequence

import numpy as np

from srefuse.arrays import Matrix
from srefuse.numerics.gmm import Gmm

BLOCK_FRAMES = 8192
MAX_LOG_RATIO = np.float32(60)  # keeps exp() within float32 on wild frames


def model_bank(offsets: Sequence[Matrix]) -> Matrix:
    """(components, models, dimensions + 2), from each model's `Gmm.mean_offsets`.

    With z the frame in a component's standard units, that component's density under a model is its density under the
    background times exp(offset . z - |offset|^2 / 2): a product with [z, 1, log posterior].
    """
    components, dimensions = offsets[0].shape
    bank = np.ones((components, len(offsets), dimensions + 2), np.float32)
    for index, offset in enumerate(offsets):
        bank[:, index, :dimensions] = offset
        bank[:, index, dimensions] = -0.5 * np.vecdot(offset, offset)
    return bank


def frame_log_ratios(ubm: Gmm, bank: Matrix, frames: Matrix, top: int) -> Matrix:
    """(frames, models): log p(frame | model) - log p(frame | UBM), both over the UBM's `top` components."""
    indices, joint = ubm.top_components(frames, top)
    joint -= joint[:, :1].copy()
    joint -= np.log(np.exp(joint).sum(axis=1, keepdims=True))
    order = np.argsort(indices.ravel().astype(np.min_scalar_type(len(bank))), kind="stable")
    rows, components = order // indices.shape[1], indices.ravel()[order]
    inputs = np.ones((len(order), bank.shape[2]), np.float32)
    inputs[:, :-2] = (frames[rows] - ubm.means.astype(np.float32)[components]) / ubm.deviations[components]
    inputs[:, -1] = joint.ravel()[order]

    ratios = np.zeros((len(frames), bank.shape[1]), np.float32)
    bounds = np.searchsorted(components, np.arange(len(bank) + 1)).tolist()
    for component, start, end in zip(range(len(bank)), bounds, bounds[1:], strict=False):
        if end > start:
            terms = inputs[start:end] @ bank[component].T
            ratios[rows[start:end]] += np.exp(terms.clip(-MAX_LOG_RATIO, MAX_LOG_RATIO, out=terms), out=terms)
    return np.log(ratios, out=ratios)


def mean_log_ratios(ubm: Gmm, bank: Matrix, tests: Sequence[Matrix], top: int) -> Matrix:
    """(models, tests): the mean over each test's frames. Short tests share a block, to share its cost per component."""
    totals = np.zeros((len(tests), bank.shape[1]))
    blocks: list[list[tuple[int, Matrix]]] = [[]]
    for index, frames in enumerate(tests):
        for start in range(0, len(frames), BLOCK_FRAMES):
            piece = frames[start : start + BLOCK_FRAMES]
            if len(piece) + sum(len(other) for _, other in blocks[-1]) > BLOCK_FRAMES:
                blocks.append([])
            blocks[-1].append((index, piece))
    for block in filter(None, blocks):
        ratios = frame_log_ratios(ubm, bank, np.concatenate([piece for _, piece in block]), top)
        start = 0
        for index, piece in block:
            totals[index] += np.ones(len(piece), np.float32) @ ratios[start : start + len(piece)] / len(tests[index])
            start += len(piece)
    return totals.T
