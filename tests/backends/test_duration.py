from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from srefuse.backends.base import Enrolment
from srefuse.backends.duration import Duration
from srefuse.kinds._alignment import PHONES, Alignment

WORDS = [[1], [2, 3], [3, 2, 4], [5] * 12]
NO_WORDS = {"alignment": np.zeros((0, 0), np.float32)}
UNITS = ["state", "phone", "word"]


def side(rng, words, mean=2.0):
    rows = []
    for index in range(words):
        rows += [(phone, *1 + rng.poisson(mean, 3), index) for phone in WORDS[rng.integers(len(WORDS))]]
        rows += [(0, 1, 1, rng.choice([3, 30]), -1)] * int(rng.integers(2))
    table = np.array(rows)
    frames = table[:, 1:4].sum(axis=1)
    return {"alignment": np.column_stack([np.cumsum(frames) - frames, table]).astype(np.float32)}


def trained(unit, background, notes=None):
    shared = {"norm": "none", "cohort_size": 1, "cohort_top": 1, "alignment": "alignment", "max_units": 10}
    own = {"components": 2, "min_background": 20, "min_enrolment": 2, "pause": 20, "relevance": 4}
    backend = Duration(**shared, **own, unit=unit, variance_floor=0.03)
    return backend.scorer(backend.train(SimpleNamespace(sides=background, note=getattr(notes, "append", None))), {})


def plain_tokens(sides, unit):
    """(key, is before a pause, log durations)."""
    for phones in (Alignment.unpack(one["alignment"]) for one in sides):
        owner, spoken = phones.word if unit == "word" else np.arange(len(phones.word)), phones.in_word
        for members in (np.flatnonzero(owner == number) for number in np.unique(owner[spoken])):
            rows = slice(members[0], members[-1] + 1)
            key = sum(int(phone) * len(PHONES) ** n for n, phone in enumerate(phones.phone[rows]))
            pause = rows.stop < len(phones.phone) and phones.phone[rows.stop] == 0 and phones.frames[rows.stop] >= 20
            yield key, pause, np.log(phones.state_frames[rows.start] if unit == "state" else phones.frames[rows])


def plain_score(scorer, enrolment, test, unit):
    def joint(gmm, weights, means, value):
        return np.log(weights) + norm.logpdf(value, means, np.sqrt(gmm.variances)).sum(axis=1)

    enrolled, ratios = list(plain_tokens(enrolment, unit)), []
    for key, before_pause, value in plain_tokens([test], unit):
        for context in [-key] * int(before_pause) + [key]:
            seen = np.array([values for other, pause, values in enrolled if other == key and (pause or context > 0)])
            if context in scorer.units and len(seen) >= 2:
                gmm = scorer.units[context][0]
                shares = np.array([softmax(joint(gmm, gmm.weights, gmm.means, values)) for values in seen])
                means = (shares.T @ seen + 4 * gmm.means) / (shares.sum(axis=0)[:, None] + 4)
                prior = 4 * len(gmm.weights)
                weights = (shares.sum(axis=0) + prior * gmm.weights) / (len(seen) + prior)
                own = logsumexp(joint(gmm, weights, means, value))
                ratios.append(own - logsumexp(joint(gmm, gmm.weights, gmm.means, value)))
                break
    return np.mean(ratios) if ratios else np.nan


@pytest.mark.parametrize("unit", UNITS)
def test_scores_match_their_definition_with_back_off(unit):
    rng = np.random.default_rng(0)
    scorer = trained(unit, [side(rng, 100) for _ in range(12)])
    assert min(scorer.units) < 0
    enrolments = [[side(rng, 8)], [side(rng, 20, 4), NO_WORDS, side(rng, 20, 4)]]
    tests = [side(rng, 15), NO_WORDS, side(rng, 10, 4)]
    scores = scorer.score(scorer.enroll([Enrolment(sides, "u") for sides in enrolments]), tests, "u")
    assert_allclose(scores, [[plain_score(scorer, e, test, unit) for test in tests] for e in enrolments], atol=1e-4)
    assert np.isnan(scores[:, 1]).all()
    assert scores[1, 2] > 0 > scores[1, 0]


@pytest.mark.parametrize("unit", UNITS)
def test_no_words_give_no_model(unit):
    rng, notes = np.random.default_rng(0), []
    assert trained(unit, [side(rng, 200)]).enroll([Enrolment([NO_WORDS], "u")])[0].size == 0
    assert trained(unit, [NO_WORDS], notes).enroll([Enrolment([side(rng, 20)], "u")])[0].size == 0
    assert "no trial gets evidence" in notes[0]
