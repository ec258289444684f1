"""Expected phone n-gram counts over every path through the phone loop: the counts of an unpruned lattice.

With no grammar, what precedes a phone boundary is independent of what follows it. So a backward pass gives the
distribution of the phone after each frame, a forward pass carries in each state the distribution of the phone before,
and the trigram counts are one matrix product of the two.
"""

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.compiling import cached_njit
from srefuse.numerics import lanes
from srefuse.numerics.hmm_search import STATES
from srefuse.numerics.lanes import LANES

BLOCK = 48  # frames whose (phone, previous phone) posteriors are held at once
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
    history = lanes.to_panels(np.full((phones, STATES * phones + 1), TINY))  # a lane for each previous phone
    ending, shares = np.empty((frames, phones), np.float32), np.empty((BLOCK, STATES + 1, phones), np.float32)
    trigrams = lanes.zeros(-(-(phones**2) // LANES), phones)  # a lane for each (phone, previous phone)
    pairs, panel = lanes.zeros(BLOCK, (len(trigrams) + 1) | 1).reshape(BLOCK, -1), lanes.empty(BLOCK)
    for start in range(0, frames, BLOCK):
        now, after = slice(start, start + BLOCK), slice(start + 1, start + BLOCK + 1)
        _forward(emissions[now], stay, entry, log_rest[after], alpha, carried, ending[now], shares)
        _add_trigrams(shares, ending[now], following[after], history, pairs, panel, trigrams)
    return ending.T @ following[1:], lanes.from_panels(trigrams, phones**2).reshape((phones,) * 3).swapaxes(0, 1)


@cached_njit(fastmath=True, error_model="numpy")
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


@cached_njit(fastmath=True, error_model="numpy")
def _forward(
    emissions: Matrix,
    stay: Vector,
    entry: float,
    log_rest: Vector,
    alpha: Vector,
    carried: Vector,
    ending: Matrix,
    shares: Array,
) -> None:
    """Fill in the posterior that a phone ends with each frame, and `shares` (frames, STATES + 1, phones).

    Those are the share of each state's weight that has just moved in, and each phone's share of the exits.
    `alpha` and `carried` (the boundary's weight and the log scale) go on to the next block.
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
                shares[t, STATES - 1 - step, phone] = moving / (weight + 1e-300)
                alpha[s] = weight * emissions[t, s]
                total += alpha[s]
            s = STATES * phone + STATES - 1
            exits += alpha[s] * (1 - stay[s])
        log_exits = np.log(exits + 1e-300)
        posterior = np.exp(log_scale + log_exits + log_rest[t])
        for phone in range(phones):
            s = STATES * phone + STATES - 1
            chance = alpha[s] * (1 - stay[s]) / (exits + 1e-300)
            shares[t, STATES, phone], ending[t, phone] = chance + TINY, posterior * chance + TINY
        for s in range(len(alpha)):
            alpha[s] /= total
        boundary, log_scale = exits / total, log_scale + np.log(total)
    carried[0], carried[1] = boundary, log_scale


@lanes.compiled
def _add_trigrams(
    shares: Array, ending: Matrix, following: Matrix, history: Array, pairs: Matrix, some_pairs: Matrix, trigrams: Array
) -> None:
    """`history` has the previous phone's distribution in each state, and in its last row at the boundary."""
    phones, boundary = ending.shape[1], history.shape[1] - 1
    for panel in range(len(history) - 1, -1, -1):  # so that the spare lanes of the last are written over in `pairs`
        for t in range(len(ending)):
            entering = lanes.load(history, (panel, boundary))
            for phone in range(phones):
                moving = entering
                for state in range(STATES):
                    before = lanes.load(history, (panel, STATES * phone + state))
                    after, moving = (moving - before) * shares[t, state, phone] + before, before
                    lanes.store(history, (panel, STATES * phone + state), after)
                lanes.store(pairs, (t, phone * phones + panel * LANES), after * ending[t, phone])
            for lane in range(min(LANES, phones - panel * LANES)):
                history[panel, boundary, lane] = shares[t, STATES, np.uint64(panel * LANES + lane)]
    for panel in range(len(trigrams)):
        for t in range(len(ending)):
            lanes.store(some_pairs, t, lanes.load(pairs, (t, panel * LANES)))
        lanes.multiply(following.T, some_pairs, trigrams[panel], True)
