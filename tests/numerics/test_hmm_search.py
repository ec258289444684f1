import tracemalloc
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.numerics import hmm_counts
from srefuse.numerics.hmm_search import NOISE_ENTRY_COST, NOISE_FRAME_COST, SKIP_COST, align, decode, states_of

seeds = st.integers(0, 2**32 - 1)
pronunciations = st.lists(st.lists(st.integers(1, 2), min_size=1, max_size=2), max_size=2)


def random_model(seed, frames, phones):
    rng = np.random.default_rng(seed)
    return rng.normal(0, 6, (frames, 3 * phones)).astype(np.float32), rng.uniform(0.2, 0.8, 3 * phones)


def weight_of(visits, likelihoods, stay):
    total, start = 0.0, 0
    for state, frames in visits:
        total += likelihoods[start : start + frames, state].sum(dtype=np.float64)
        total += (frames - 1) * np.log(stay[state]) + np.log(1 - stay[state])
        start += frames
    return total


def loop_paths(frames, phones, state=None):
    """Every path through the phone loop, as [(state, frames)]."""
    for first in range(0, 3 * phones, 3) if state is None else [state]:
        for length in range(1, frames + 1):
            if length == frames and first % 3 == 2:
                yield [(first, length)]
            for rest in loop_paths(frames - length, phones, None if first % 3 == 2 else first + 1):
                yield [(first, length), *rest]


@given(seeds, st.integers(3, 10), st.floats(-3, 3))
def test_decoding_finds_the_best_of_all_paths(seed, frames, cost):
    likelihoods, stay = random_model(seed, frames, 2)
    best = max(loop_paths(frames, 2), key=lambda path: weight_of(path, likelihoods, stay) - cost * len(path) / 3)
    path = decode(likelihoods, stay, cost)
    assert list(zip(path.states, path.frames, strict=True)) == best


@pytest.mark.parametrize(("frames", "phones", "block"), [(3, 2, 64), (10, 3, 64), (13, 2, 4)])
def test_expected_counts_match_a_sum_over_all_paths(frames, phones, block, monkeypatch):
    monkeypatch.setattr(hmm_counts, "BLOCK", block)
    likelihoods, stay = random_model(frames, frames, phones)
    wanted, total = {2: np.zeros((phones,) * 2), 3: np.zeros((phones,) * 3)}, 0
    for path in loop_paths(frames, phones):
        spoken = [state // 3 for state, _ in path[::3]]
        weight = np.exp(weight_of(path, 0.2 * likelihoods, stay) + 0.5 * len(spoken))
        total += weight
        for order, counts in wanted.items():
            for at in range(len(spoken) - order + 1):
                counts[tuple(spoken[at : at + order])] += weight
    bigrams, trigrams = hmm_counts.expected_counts(likelihoods, stay, -0.5, 0.2)
    assert_allclose(bigrams, wanted[2] / total, atol=1e-5)
    assert_allclose(trigrams, wanted[3] / total, atol=1e-5)


def clear_likelihoods(spoken, frames_a_state=2, phones=8, contrast=12):
    likelihoods = np.full((3 * frames_a_state * len(spoken), 3 * phones), -contrast, np.float32)
    likelihoods[np.arange(len(likelihoods)), np.repeat(states_of(spoken), frames_a_state)] = 0
    return likelihoods, np.full(3 * phones, 0.5)


@pytest.mark.parametrize("phones", [8, 70])
def test_expected_counts_of_a_long_clear_side_are_its_plain_counts(phones):
    spoken = np.random.default_rng(0).integers(0, phones, 5000)
    wanted = np.zeros((phones,) * 3)
    np.add.at(wanted, (spoken[:-2], spoken[1:-1], spoken[2:]), 1)
    _, trigrams = hmm_counts.expected_counts(*clear_likelihoods(spoken, phones=phones, contrast=1000), 0, 1)
    assert_allclose(trigrams, wanted, atol=1e-3)


@given(seeds, st.integers(1, 16), st.lists(pronunciations, max_size=3))
def test_alignment_finds_the_best_path_of_its_definition(seed, frames, words):
    likelihoods, stay = random_model(seed, frames, 3)
    noise = likelihoods.max(axis=1) - NOISE_FRAME_COST

    @cache
    def best(time, word, states=()):
        """(weight, each frame's state) of the best way to finish, with `states` still to pass through."""
        options = [(-np.inf, ())]
        if states:
            for end in range(time + 1, frames + 1):
                own = weight_of([(states[0], end - time)], likelihoods[time:], stay)
                options.append(extended(own, (states[0],) * (end - time), best(end, word, states[1:])))
            return max(options)
        if (time, word) == (frames, len(words)):
            return 0, ()
        if word < len(words):
            options.append(extended(-SKIP_COST, (), best(time, word + 1)))
            options += [best(time, word + 1, tuple(states_of(phones))) for phones in words[word]]
        for end in range(time + 1, frames + 1):
            options.append(extended(noise[time:end].sum() - NOISE_ENTRY_COST, (9,) * (end - time), best(end, word)))
        return max(*options, best(time, word, (0, 1, 2)))

    def extended(weight, states, rest):
        return weight + rest[0], states + rest[1]

    path = align(likelihoods, stay, words)
    assert_array_equal(np.repeat(path.states, path.frames), best(0, 0)[1])


@given(seeds, st.integers(0, 60), st.integers(0, 150))
def test_there_is_a_path_whatever_the_words_and_their_times(seed, frames, count):
    rng = np.random.default_rng(seed)
    words = [[rng.integers(1, 3, rng.integers(1, 4))][: rng.integers(2)] for _ in range(count)]
    path = align(*random_model(seed, frames, 3), words, rng.integers(-20, 90, (count, 2)))
    assert path.frames.sum() == frames
    assert (np.diff(path.word[path.word >= 0]) >= 0).all()
    for word in set(path.word) - {-1}:
        assert_array_equal(path.states[path.word == word], states_of(words[word][0]))


def spoken_words(count):
    return np.random.default_rng(0).integers(1, 8, (count, 4))


@pytest.mark.parametrize("is_timed", [True, False])
def test_missing_wrong_and_unknown_words_leave_the_others_in_place(is_timed):
    spoken = spoken_words(300)
    transcript = [(index, [word]) for index, word in enumerate(spoken) if not 50 <= index < 60]
    transcript[100:110] = [(index, [word[0] % 7 + 1]) for index, word in transcript[100:110]]
    transcript[150:153] = [(index, []) for index, _ in transcript[150:153]]
    transcript[200:200] = [(210, [[1, 2, 3, 4, 5]])] * 5
    starts = 24 * np.array([index for index, _ in transcript])
    windows = starts[:, None] + [-30, 54] if is_timed else None
    path = align(*clear_likelihoods(spoken.ravel()), [word for _, word in transcript], windows)
    words, first = np.unique(np.repeat(path.word, path.frames), return_index=True)
    right = set(range(len(transcript))) - {*range(100, 110), *range(150, 153), *range(200, 205)}
    assert right <= {word for word, start in zip(words, first, strict=True) if start == starts[word]}


def test_a_search_that_was_lured_ahead_comes_back():
    spoken = spoken_words(300)
    heard = np.concatenate([spoken[:100], spoken[128:140], spoken[100:]])
    path = align(*clear_likelihoods(heard.ravel()), spoken[:, None].tolist())
    words, first = np.unique(np.repeat(path.word, path.frames), return_index=True)
    assert_array_equal(first[words > 102], 24 * (np.arange(103, 300) + 12))


def test_memory_grows_with_the_frames_alone_for_words_without_times():
    def peak(count):
        spoken = spoken_words(count)
        model, words = clear_likelihoods(spoken.ravel()), spoken[:, None].tolist()
        tracemalloc.start()
        path = align(*model, words)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_array_equal(path.states, states_of(spoken.ravel()))
        return size

    assert peak(5000) < 11 * peak(500)
