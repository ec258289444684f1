from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.preprocessing import normalize

from srefuse.files.models import load_model, save_model
from srefuse.kinds.word_lsa import WordLsa
from srefuse.kinds.word_ngram import WordNgram

NGRAMS = WordNgram(order=3, min_count=2, max_ngrams=1000)
LSA = WordLsa(dimensions=3, min_sides=1)
texts = st.lists(st.sampled_from(["a", "b", "c", "é", "it's"]), max_size=30).map(" ".join)


def side(text):
    return SimpleNamespace(words=lambda: [(index, 0.5, word) for index, word in enumerate(text.split())])


def train(kind, background, notes=None):
    return kind.train(SimpleNamespace(sides=list(map(side, background)), note=([] if notes is None else notes).append))


def ngrams(text, order):
    words = text.split()
    return Counter(tuple(words[at : at + order]) for at in range(len(words) - order + 1))


@given(st.lists(texts, min_size=1, max_size=4), texts)
def test_ngram_frequencies_match_their_definition(background, text):
    background, text = [f"{background[0]} once", *background[1:]], f"{text} unseen once"
    expected = []
    for order in (1, 2, 3):
        total, own = sum((ngrams(other, order) for other in background), Counter()), ngrams(text, order)
        expected += [own[ngram] / max(own.total(), 1) for ngram in sorted(total) if total[ngram] >= 2]
    packed = NGRAMS.extractor(train(NGRAMS, background), {})(side(text))
    assert_allclose(packed[:-1], np.array([pair for pair in enumerate(expected) if pair[1]]).reshape(-1, 2), rtol=1e-6)


def test_semantic_vectors_match_a_plain_svd():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, 2, (12, 8)))
    background = [" ".join(np.repeat(list("abcdefgh"), row)) for row in counts]
    weights = normalize((counts > 0) * (1 + np.log(np.maximum(counts, 1))) * np.log(13 / (counts > 0).sum(axis=0)))
    extract = LSA.extractor(train(LSA, background), {})
    expected = weights @ np.linalg.svd(weights)[2][:3].T
    assert_allclose(np.abs([extract(side(text)) for text in background]), np.abs(expected), atol=1e-4)


@pytest.mark.parametrize("kind", [NGRAMS, LSA])
def test_a_side_with_no_known_word_gives_no_evidence(kind, tmp_path):
    save_model(tmp_path / "model.npz", train(kind, ["a b c a b c", "b c d"]))
    extract = kind.extractor(load_model(tmp_path / "model.npz"), {})
    assert len(extract(side(""))) == len(extract(side("x y z"))) == 0
    assert len(extract(side("b"))) > 0


@pytest.mark.parametrize("kind", [NGRAMS, LSA])
def test_a_background_without_words_is_noted(kind):
    notes = []
    assert len(kind.extractor(train(kind, ["", ""], notes), {})(side("a b"))) == 0
    assert len(notes) == 1
