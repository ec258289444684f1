"""Expected phone n-gram counts over every path through the phone loop: the counts of an unpruned lattice.

With no grammar, what precedes a phone boundary is independent of what follows it. So a backward pass gives the
distribution of the phone after each frame, a forward pass carries in each state the distribution of the phone before,
and the trigram counts are one matrix product of the two.
"""

import numpy as np
from numba import njit

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics.hmm_search import STATES

BLOCK = 64  # frames whose (phone, previous phone) posteriors are held at once
LOG_FLOOR = -60.0  # of a state against the frame's best, so that no path underflows
TINY = 1e-12  # keeps float32 products clear of slow subnormal numbers


def expected_counts(likelihoods: Matrix, stay: Vector, insertion_cost: float, scale: float) -> tuple[Matrix, Array]:
    """Bigram counts (phones, phones) and trigram counts (phones, phones, phones), indexed in spoken order.

    A path weighs exp(scale * its log likelihood - insertion_cost * its phones) times its transition probabilities.
    """
    frames, phones = len(likelihoods), likelihoods.shape[1] // STATES
    if frames < STATES:
        return np.zeros((phones,) * 2), np.zeros((phones,) * 3)
    emissions = (likelihoods - likelihoods.max(axis=1, keepdims=True)).astype(np.float32, copy=False)
    emissions *= scale
    np.exp(np.maximum(emissions, LOG_FLOOR, out=emissions), out=emissions)
    stay, entry = stay.astype(np.float64), float(np.exp(-insertion_cost))

    following, log_rest = np.zeros((frames + 1, phones), np.float32), np.zeros(frames + 1)
    _backward(emissions, stay, entry, following, log_rest)

    alpha, carried = np.zeros(STATES * phones), np.array([1.0, -log_rest[0]])
    history = np.full((STATES * phones + 1, phones), TINY, np.float32)
    ending, pairs = np.empty((frames, phones), np.float32), np.empty((BLOCK, phones, phones), np.float32)
    trigrams = np.zeros((phones * phones, phones), np.float32)
    for start in range(0, frames, BLOCK):
        now, after = slice(start, start + BLOCK), slice(start + 1, start + BLOCK + 1)
        _forward(emissions[now], stay, entry, log_rest[after], alpha, carried, history, ending[now], pairs)
        trigrams += pairs.reshape(BLOCK, -1)[: frames - start].T @ following[after]
    return ending.T @ following[1:], trigrams.reshape((phones,) * 3).transpose(1, 0, 2)


@njit(cache=True, fastmath=True, error_model="numpy")
def _backward(emissions: Matrix, stay: Vector, entry: float, following: Matrix, log_rest: Vector) -> None:
    """Given a boundary before frame t: the next phone's distribution, and the log weight of all paths from there."""
    beta = np.zeros(len(stay))
    boundary, log_scale = 1.0, 0.0
    for t in range(len(emissions) - 1, -1, -1):
        total = starts = 0.0
        for phone in range(following.shape[1]):
            onward = boundary
            for step in range(STATES):
                s = STATES * phone + STATES - 1 - step
                beta[s], onward = emissions[t, s] * (stay[s] * beta[s] + (1 - stay[s]) * onward), beta[s]
                total += beta[s]
            starts += beta[STATES * phone]
        starts += 1e-300
        for phone in range(following.shape[1]):
            following[t, phone] = beta[STATES * phone] / starts + TINY
        for s in range(len(beta)):
            beta[s] /= total
        log_rest[t] = log_scale + np.log(entry * starts)
        boundary, log_scale = entry * starts / total, log_scale + np.log(total)


@njit(cache=True, fastmath=True, error_model="numpy")
def _forward(
    emissions: Matrix,
    stay: Vector,
    entry: float,
    log_rest: Vector,
    alpha: Vector,
    carried: Vector,
    history: Matrix,
    ending: Matrix,
    pairs: Array,
) -> None:
    """Fill in the posterior that a phone ends with each frame, alone (`ending`) and by the phone before (`pairs`).

    `history` has the previous phone's distribution in each state, and in its last row at the boundary.
    It, `alpha` and `carried` (the boundary's weight and the log scale) go on to the next block.
    """
    phones = ending.shape[1]
    boundary, log_scale = carried[0], carried[1]
    for t in range(len(emissions)):
        total = exits = 0.0
        for phone in range(phones):
            for step in range(STATES):
                s = STATES * phone + STATES - 1 - step
                is_first = step == STATES - 1
                moving = entry * boundary if is_first else alpha[s - 1] * (1 - stay[s - 1])
                weight = moving + alpha[s] * stay[s]
                share, origin = np.float32(moving / (weight + 1e-300)), len(alpha) if is_first else s - 1
                for previous in range(phones):
                    history[s, previous] += share * (history[origin, previous] - history[s, previous])
                alpha[s] = weight * emissions[t, s]
                total += alpha[s]
            s = STATES * phone + STATES - 1
            exits += alpha[s] * (1 - stay[s])
        log_exits = np.log(exits + 1e-300)
        posterior = np.exp(log_scale + log_exits + log_rest[t])
        for phone in range(phones):
            s = STATES * phone + STATES - 1
            chance = alpha[s] * (1 - stay[s]) / (exits + 1e-300)
            history[len(alpha), phone] = chance + TINY
            ending[t, phone] = ends = np.float32(posterior * chance + TINY)
            for previous in range(phones):
                pairs[t, phone, previous] = ends * history[s, previous]
        for s in range(len(alpha)):
            alpha[s] /= total
        boundary, log_scale = exits / total, log_scale + np.log(total)
    carried[0], carried[1] = boundary, log_scale
