from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal
from sklearn.svm import SVC

from srefuse.numerics import ngrams, ranks, sparse, subspaces
from srefuse.numerics.polynomial import cubic_mean
from srefuse.numerics.svm import train_svm


@pytest.mark.parametrize(("dimensions", "length"), [(1, 1), (3, 5000), (7, 5), (15, 64), (16, 65), (65, 3)])
def test_cubic_mean_matches_its_definition(dimensions, length):
    frames = np.random.default_rng(length).normal(size=(length, dimensions)).astype(np.float32)
    padded = np.column_stack([np.ones(length), frames])
    triples = combinations_with_replacement(range(dimensions + 1), 3)
    assert_allclose(cubic_mean(frames), [padded[:, t].prod(axis=1).mean() for t in triples], atol=1e-4)


def test_36_dimensions_give_the_papers_9139_monomials():
    assert cubic_mean(np.ones((2, 36), np.float32)).shape == (9139,)


@given(st.lists(st.integers(0, 3), max_size=30), st.integers(1, 3))
def test_ngram_counts_match_a_counter(tokens, order):
    expected = Counter(int("".join(map(str, tokens[n : n + order])), 4) for n in range(len(tokens) - order + 1))
    assert dict(zip(*ngrams.count_ngrams(np.array(tokens, int), order, 4), strict=True)) == expected


def test_frequencies_are_relative_within_each_order():
    tokens = np.array([0, 1, 1, 0, 1])
    unigrams, bigrams = (ngrams.count_ngrams(tokens, order, 2) for order in (1, 2))
    vector = ngrams.frequency_vector([unigrams, bigrams], [2, ngrams.most_frequent(bigrams, 1)])
    assert_allclose(sparse.stack([vector]).toarray(), [[0.4, 0.6, 0.5]])


def test_sparse_inner_products_take_indices_in_any_order():
    dense = np.random.default_rng(0).normal(size=(70, 4000)).clip(0).astype(np.float32)
    shuffled = csr_array(dense)[:, ::-1]
    assert not shuffled.has_sorted_indices
    assert_allclose(sparse.inner_products(shuffled, shuffled[:9]), dense @ dense[:9].T, rtol=1e-5)


@pytest.mark.parametrize("index", [-1, 4])
def test_an_index_outside_the_vector_is_refused(index):
    with pytest.raises(sparse.MixedVectorsError):
        sparse.stack([sparse.pack([index], [1], 4)])


@given(st.integers(0, 100))
def test_ranks_are_the_share_of_the_background_below(seed):
    background, vectors = np.random.default_rng(seed).integers(-3, 4, (2, 20, 5 + 2 * seed)).astype(np.float32)
    found = ranks.ranks(vectors, *ranks.rank_table(background), 20)
    assert_allclose(found, (background < vectors[:, None]).mean(axis=1), atol=1e-6)
    background, vectors = background.clip(0), vectors.clip(0)
    found = ranks.ranks(csr_array(vectors), *ranks.rank_table(csr_array(background)), 20).toarray()
    assert_allclose(found, (background < vectors[:, None]).mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("first_candidates", [1, 10, 200])
@pytest.mark.parametrize(("targets", "cost", "weight"), [(1, 1, 500), (3, 0.01, 500), (8, 0.05, 1), (2, 1e-4, 30)])
def test_svm_agrees_with_libsvm(targets, cost, weight, first_candidates, monkeypatch):
    monkeypatch.setattr("srefuse.numerics.svm.FIRST_CANDIDATES", first_candidates)
    rng = np.random.default_rng(targets)
    background, own, tests = (rng.normal(size=(count, 30)).astype(np.float32) for count in (200, targets, 50))
    own += 0.5
    usable = np.arange(200) >= 20
    dual, bias = train_svm(background @ background.T, own @ background.T, own @ own.T, usable, cost, cost * weight)
    peer = SVC(kernel="linear", C=cost, class_weight={1: weight}, tol=1e-5)
    peer.fit(np.vstack([background[usable], own]), [0] * 180 + [1] * targets)
    assert not dual[:20].any()
    assert_allclose(tests @ (dual @ np.vstack([background, own])) + bias, peer.decision_function(tests), atol=0.02)


def test_principal_axes_agree_with_the_svd_and_stop_at_the_rank():
    rng = np.random.default_rng(0)
    data = ((rng.normal(size=(300, 6)) * [9, 7, 5, 3, 2, 1]) @ rng.normal(size=(6, 80))).astype(np.float32)
    axes, variances = subspaces.principal_axes(data, 10)
    _, singular, expected = np.linalg.svd(data, full_matrices=False)
    assert_allclose(variances, singular[:6] ** 2 / 300, rtol=1e-3)
    assert_allclose(np.abs(axes @ expected[:6].T), np.eye(6), atol=1e-2)


def test_plda_scores_are_ratios_of_joint_gaussian_densities():
    rng = np.random.default_rng(0)
    between, vectors = rng.uniform(0.2, 3, 4), rng.normal(size=(4, 4))

    def same_speaker(rows):
        covariance = np.kron(np.ones((len(rows),) * 2), np.diag(between)) + np.eye(rows.size)
        return multivariate_normal.logpdf(rows.ravel(), cov=covariance)

    found = subspaces.plda_scores(vectors[:3].mean(axis=0)[None], np.array([3]), vectors[3:], between)
    assert_allclose(found, [[same_speaker(vectors) - same_speaker(vectors[:3]) - same_speaker(vectors[3:])]])


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_products_of_sparse_vectors_are_the_same_in_dense_blocks(share, monkeypatch):
    monkeypatch.setattr(sparse, "BLOCK_VALUES", 17 * 5000)
    rng = np.random.default_rng(0)
    dense = (rng.random((90, 5000)) * (rng.random((90, 5000)) < share)).astype(np.float32)
    vectors, weights = csr_array(dense), rng.normal(size=(40, 90)).astype(np.float32)
    assert_allclose(sparse.inner_products(vectors, vectors), dense @ dense.T, rtol=1e-4)
    assert_allclose(sparse.inner_products(vectors[:45], vectors), dense[:45] @ dense.T, rtol=1e-4)
    for form in vectors, dense:
        totals = np.ones((40, 5000), np.float32)
        sparse.add_weighted_sums(totals, weights, form)
        assert_allclose(totals, 1 + weights @ dense, atol=1e-4)


@pytest.mark.parametrize("other", [np.ones(4), sparse.pack([0], [1], 4), np.ones(2)])
def test_vectors_of_other_forms_or_lengths_do_not_stack(other):
    with pytest.raises(sparse.MixedVectorsError):
        sparse.stack([sparse.pack([0], [1], 2), other])
