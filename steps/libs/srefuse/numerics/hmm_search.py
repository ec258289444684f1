"""Viterbi search: forced alignment to words, and decoding over a loop of phones.

An alignment searches a graph. *Junctions* stand in a row and emit nothing. A *chain* is a left-to-right run of HMM
states that leaves a junction for the next one (a word) or comes back to it (a pause, or noise).
Only a band of junctions is alive at a frame, so time and memory grow with the frames alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.compiling import cached_njit

STATES = 3  # of a phone; phone p has the states 3p, 3p + 1 and 3p + 2
# Where words have no times, the band follows the best path. That runs ahead where a transcript is garbled, so a word
# behind it stays alive until its path is BEAM nats worse.
WORDS_BEHIND, WORDS_AHEAD, BEAM = 128, 32, 3000.0

# In nats. Noise explains a frame a little worse than the best state does, so it wins only where no word fits.
NOISE_FRAME_COST = 7.0
NOISE_ENTRY_COST = 20.0
SKIP_COST = 20.0


class Graph(NamedTuple):
    states: Vector  # of every chain, end to end
    first_state: Vector  # (chains + 1,) offsets into states
    source: Vector  # (chains,) junctions, ascending
    target: Vector
    cost: Vector  # (chains,) of entering


class Path(NamedTuple):
    """The states visited, in order."""

    states: Vector
    frames: Vector  # spent in each
    word: Vector  # that each belongs to, or -1


NO_PATH = Path(*np.zeros((3, 0), np.int64))


def states_of(phones: Sequence[int]) -> Vector:
    return (STATES * np.asarray(phones, np.int64)[:, None] + np.arange(STATES)).ravel()


def decode(likelihoods: Matrix, stay: Vector, insertion_cost: float) -> Path:
    """The best path when any phone may follow any. likelihoods: (frames, states), logs. stay: self-loop probability."""
    frames, states = likelihoods.shape
    if frames < STATES:
        return NO_PATH
    if states != len(stay):
        raise ValueError(f"likelihoods of {states} states do not fit a model of {len(stay)}")
    stay, path = stay.astype(np.float64), np.empty(frames, np.int64)
    _search_loop(
        np.ascontiguousarray(likelihoods, np.float32), np.log(stay), np.log1p(-stay), float(insertion_cost), path
    )
    starts = np.flatnonzero(np.diff(path, prepend=-1))
    return Path(path[starts], np.diff(starts, append=frames), np.full(len(starts), -1))


@cached_njit()
def _search_loop(likelihoods: Matrix, log_stay: Vector, log_leave: Vector, cost: float, path: Vector) -> None:
    """Fill `path` with each frame's state. All states take the same steps, so that the compiler vectorises them."""
    frames, states = likelihoods.shape
    from_before, from_boundary = np.full(states, -np.inf), np.full(states, -np.inf)
    for s in range(states):
        if s % STATES:
            from_before[s] = log_leave[s - 1]
        else:
            from_boundary[s] = -cost
    has_moved, best_exit = np.empty((frames, states), np.bool_), np.empty(frames, np.int64)
    old, new, boundary = np.full(states + 1, -np.inf), np.full(states + 1, -np.inf), 0.0  # state s is at s + 1
    for t in range(frames):
        for s in range(states):
            inside, entering = old[s] + from_before[s], boundary + from_boundary[s]
            moving, staying = inside if inside > entering else entering, old[s + 1] + log_stay[s]
            has_moved[t, s] = moving > staying
            new[s + 1] = (moving if moving > staying else staying) + likelihoods[t, s]
        old, new, boundary, best = new, old, -np.inf, STATES - 1
        for phone in range(states // STATES):
            s = STATES * phone + STATES - 1
            if old[s + 1] + log_leave[s] > boundary:
                boundary, best = old[s + 1] + log_leave[s], s
        best_exit[t] = best
    s = best_exit[-1]
    for t in range(frames - 1, -1, -1):
        path[t] = s
        if has_moved[t, s]:
            s = s - 1 if s % STATES else best_exit[t - 1]


def align(
    likelihoods: Matrix, stay: Vector, words: Sequence[Sequence[Sequence[int]]], windows: Matrix | None = None
) -> Path:
    """Force the frames onto words, each given as the phones of its pronunciations. Phone 0 is silence.

    Any word may be skipped, and silence or noise (the state after the model's last) may stand between words, so
    there is a path whatever the transcript. windows: (words, 2), the frames outside which a word is not looked for.
    """
    frames, noise = likelihoods.shape
    if frames == 0:
        return NO_PATH
    states: list[int] = []
    chains = []
    for junction, pronunciations in enumerate([*words, []]):
        chains += [(len(states), junction, junction, NOISE_ENTRY_COST), (len(states) + 1, junction, junction, 0)]
        states += [noise, *range(STATES)]
        for phones in pronunciations:
            chains.append((len(states), junction, junction + 1, 0))
            states += [STATES * phone + state for phone in phones for state in range(STATES)]
    first, source, target, cost = map(np.array, zip(*chains, strict=True))
    graph = Graph(np.array(states), np.append(first, len(states)), source, target, cost)

    # Junction j leads into word j, so it lives from the opening of word j - 1 to the close of word j.
    times = np.arange(frames)
    windows = np.tile([0, frames], (len(words), 1)) if windows is None else windows
    highest = np.searchsorted(np.minimum.accumulate(windows[::-1, 0])[::-1], times, side="right")
    lowest = np.minimum(np.searchsorted(np.maximum.accumulate(windows[:, 1]), times, side="right"), highest)
    with_noise = np.column_stack([likelihoods, likelihoods.max(axis=1) - np.float32(NOISE_FRAME_COST)])
    log_stay, log_leave = np.append(np.log(stay), 0), np.append(np.log1p(-stay), 0)
    return _best_path(with_noise, log_stay, log_leave, graph, lowest, highest, len(words))


def _best_path(
    likelihoods: Matrix, log_stay: Vector, log_leave: Vector, graph: Graph, lowest: Vector, highest: Vector, last: int
) -> Path:
    first_chain = np.searchsorted(graph.source, np.arange(last + 2))
    width = min(int((highest - lowest).max()), WORDS_BEHIND + WORDS_AHEAD) + 1
    # For each frame and live junction: the chain that reached it best, and the frame at which that was entered.
    links = np.empty((len(likelihoods) + 1, width, 2), np.int32)
    model = (
        np.ascontiguousarray(likelihoods, np.float32),
        graph.states,
        log_stay[graph.states].astype(np.float64),
        log_leave[graph.states].astype(np.float64),
        graph.first_state,
        graph.source,
    )
    _forward(*model, graph.target, graph.cost, first_chain, lowest, highest, links)
    visits = np.empty((len(likelihoods), 3), np.int64)
    count = _trace_back(*model, links, last, visits)
    states, frames, chain = visits[:count][::-1].T
    return Path(states, frames, np.where(graph.target[chain] > graph.source[chain], graph.source[chain], -1))


@cached_njit()
def _forward(
    likelihoods: Matrix,
    states: Vector,
    log_stay: Vector,
    log_leave: Vector,
    first_state: Vector,
    source: Vector,
    target: Vector,
    cost: Vector,
    first_chain: Vector,
    lowest: Vector,
    highest: Vector,
    links: Matrix,
) -> None:
    frames, width, junctions = len(likelihoods), links.shape[1], len(first_chain) - 1
    score, entered = np.full(len(states), -np.inf), np.zeros(len(states), np.int64)
    arrival = np.full(junctions + 1, -np.inf)
    via, since = np.zeros(junctions + 1, np.int64), np.zeros(junctions + 1, np.int64)
    arrival[0] = 0
    low = high = best = 0
    for t in range(frames + 1):
        old_low = low
        if t < frames:
            while low < best - WORDS_AHEAD and (low < best - WORDS_BEHIND or arrival[low] < arrival[best] - BEAM):
                low += 1
            low = min(max(low, lowest[t]), highest[t])
            high = min(max(high, max(low, best) + WORDS_AHEAD), highest[t], low + width - 1)
        else:
            low = high = junctions - 1
        for j in range(old_low, high):
            if arrival[j] - SKIP_COST > arrival[j + 1]:
                arrival[j + 1], via[j + 1], since[j + 1] = arrival[j] - SKIP_COST, via[j], since[j]
        for j in range(low, high + 1):
            links[t, j % width, 0], links[t, j % width, 1] = via[j], since[j]
        if t == frames:
            return
        row = likelihoods[t]
        for chain in range(first_chain[low], first_chain[high + 1]):
            moving, moving_since = arrival[source[chain]] - cost[chain], t
            # Unsigned indices spare the test for negative ones, which is much of this loop's time.
            for n in range(np.uint64(first_state[chain]), np.uint64(first_state[chain + 1])):
                before, before_since = score[n], entered[n]
                staying = before + log_stay[n]
                entered[n] = moving_since if moving > staying else before_since
                score[n] = max(moving, staying) + row[np.uint64(states[n])]
                moving, moving_since = before + log_leave[n], before_since
        for j in range(low, high + 2):
            arrival[j] = -np.inf
        best = low
        for chain in range(first_chain[low], first_chain[high + 1]):
            end, j = first_state[chain + 1] - 1, target[chain]
            if score[end] + log_leave[end] > arrival[j]:
                arrival[j], via[j], since[j] = score[end] + log_leave[end], chain, entered[end]
                if arrival[j] > arrival[best]:
                    best = j


@cached_njit()
def _trace_back(
    likelihoods: Matrix,
    states: Vector,
    log_stay: Vector,
    log_leave: Vector,
    first_state: Vector,
    source: Vector,
    links: Matrix,
    junction: int,
    visits: Matrix,
) -> int:
    """Fill `visits` with (state, frames, chain), last first. The states of each chain on the path are searched anew."""
    end, count = len(likelihoods), 0
    while end > 0:
        chain, start = links[end, junction % links.shape[1], 0], links[end, junction % links.shape[1], 1]
        first, length = first_state[chain], first_state[chain + 1] - first_state[chain]
        score, moved = np.full(length, -np.inf), np.empty((end - start, length), np.bool_)
        for t in range(start, end):
            moving = 0.0 if t == start else -np.inf
            for n in range(length):
                before = score[n]
                staying = before + log_stay[first + n]
                moved[t - start, n] = moving > staying
                score[n] = max(moving, staying) + likelihoods[t, states[first + n]]
                moving = before + log_leave[first + n]
        n = length - 1
        for t in range(end - 1, start - 1, -1):
            if moved[t - start, n]:
                visits[count, 0], visits[count, 1], visits[count, 2] = states[first + n], end - t, chain
                count, n, end = count + 1, n - 1, t
        end, junction = start, source[chain]
    return count
