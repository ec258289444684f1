from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.kinds._alignment import NO_WORD, PHONES, Alignment
from srefuse.kinds._syllables import contour_features, duration_features, syllabify
from srefuse.kinds.snerf import Snerf
from srefuse.numerics.sparse import stack

SNERF = Snerf("alignment", "pitch", [8, 4, 3], [0.06, 0.2], max_ngrams=2000, max_training_sides=100)
WORDS = ["SIL", "NOISE", "AH", "HH M", "S T R EH NG TH S", "EH K S T R AH", "K EY AA S", "B AH N AE N AH"]


def align(words, rng):
    rows = [(phone, index) for index, word in enumerate(words) for phone in word.split()]
    phone = np.array([PHONES.index(name) for name, _ in rows], int)
    word = np.array([NO_WORD if name in ("SIL", "NOISE") else index for name, index in rows], int)
    state_frames = rng.integers(1, 9, (len(rows), 3))
    frames = state_frames.sum(axis=1)
    return Alignment(np.cumsum(frames) - frames, phone, state_frames, word)


def side(words, rng, hertz=120, voiced=0.7, level=0):
    alignment = align(words, rng)
    frames = alignment.frames.sum()
    columns = rng.normal(np.log(hertz), 0.1, frames), rng.random(frames) < voiced, rng.normal(level, 1, frames)
    return {"alignment": alignment.pack(), "pitch": np.column_stack(columns)}


def talk(rng, **voice):
    return side(rng.choice(WORDS, 60), rng, **voice)


def train(sides, notes=None):
    return SNERF.extractor(SNERF.train(SimpleNamespace(sides=sides, note=([] if notes is None else notes).append)), {})


@pytest.fixture(scope="module")
def extract():
    rng = np.random.default_rng(0)
    return train([talk(rng, hertz=hertz) for hertz in range(90, 250, 10)])


@pytest.mark.parametrize(
    "syllables",
    ["EH K.S T R AH", "S IH NG.ER", "K EY.AA S", "AE T.L AH S", "AH.P L AY", "IH N.S T R AH.M AH N T S", "AY"],
)
def test_a_vowel_takes_the_longest_legal_onset(syllables):
    for before, after in ([], []), (["HH M", "SIL", "S"], ["T", "NOISE"]):
        alignment = align([*before, syllables.replace(".", " "), *after], np.random.default_rng(0))
        first, _, end = syllabify(alignment)
        found = [" ".join(PHONES[phone] for phone in alignment.phone[a:b]) for a, b in zip(first, end, strict=True)]
        assert ".".join(found) == syllables


def test_features_match_their_definitions():
    streams = talk(np.random.default_rng(1), voiced=0.25)
    alignment, (pitch, voicing, _) = Alignment.unpack(streams["alignment"]), streams["pitch"].T
    syllables, usual = syllabify(alignment), np.arange(1.0, len(PHONES) + 1)
    found = duration_features(alignment, syllables, usual) | contour_features(alignment, syllables, streams["pitch"])
    assert 0 < np.isnan(found["pitch_mean"]).mean() < 1
    for index, (first, vowel, end) in enumerate(zip(*syllables, strict=True)):
        frames = alignment.start[first] + np.arange(alignment.frames[first:end].sum())
        voiced = frames[voicing[frames] > 0]
        line = np.polyfit(voiced, pitch[voiced], 1) if len(voiced) >= 3 else [np.nan] * 2
        expected = {
            "onset_frames": alignment.frames[first:vowel].sum() or np.nan,
            "coda_frames": alignment.frames[vowel + 1 : end].sum() or np.nan,
            "syllable_stretch": len(frames) / usual[alignment.phone[first:end]].sum(),
            "voiced_share": len(voiced) / len(frames),
            "pitch_slope": line[0],
            "pitch_last": np.polyval(line, voiced.max(initial=0)),
            "pitch_max": pitch[voiced].max() if len(voiced) >= 3 else np.nan,
        }
        assert_allclose([found[name][index] for name in expected], list(expected.values()), atol=1e-6)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_each_feature_has_its_own_ngrams_with_pauses(order):
    features, pauses = np.array([[0.1, 0.9, np.nan, 0.1, 0.9], [7, 3, 3, 7, 7]]), np.array([0, 2, 0, 1])
    sequences = [[0, 1, 4, 2, 0, 3, 1], [6, 5, 9, 5, 6, 8, 6]]  # 2 bins, missing, then 2 pauses: 5 tokens each
    expected = Counter(int("".join(map(str, row[at : at + order]))) for row in sequences for at in range(8 - order))
    assert dict(zip(*SNERF._counts(features, pauses, np.array([[0.5], [5]]), order), strict=True)) == expected


def test_sides_of_one_voice_lie_closer_than_sides_of_two(extract):
    rng = np.random.default_rng(2)
    low, low_again, high = stack([extract(talk(rng, hertz=hertz)) for hertz in (100, 100, 200)]).toarray()
    assert np.linalg.norm(low - low_again) < 0.6 * np.linalg.norm(low - high)


def test_the_telephones_level_does_not_matter(extract):
    assert_array_equal(*(extract(talk(np.random.default_rng(3), level=level)) for level in (0, -4)))


@given(st.lists(st.sampled_from(WORDS), max_size=5), st.sampled_from([0, 0.1, 1]))
def test_any_side_gives_finite_values_or_without_a_syllable_no_evidence(extract, words, voiced):
    vector = extract(side(words, np.random.default_rng(4), voiced=voiced))
    assert np.isfinite(vector).all()
    assert (len(vector) > 0) == bool(set(words) - {"SIL", "NOISE", "HH M"})


def test_a_background_without_syllables_is_noted():
    rng, notes = np.random.default_rng(5), []
    assert len(train([side([], rng)], notes)(talk(rng))) == 0
    assert len(notes) == 1
