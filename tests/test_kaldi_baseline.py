"""benchmarks/kaldi_baseline.py: its score normalisation against the definitions, and its bookkeeping around Kaldi."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import kaldiio
import numpy as np
import pytest
from numpy.testing import assert_allclose
from recipe_runs import write_corpus
from tiny_corpus import run_stage

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"


def test_each_norm_matches_its_definition(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    baseline = importlib.import_module("kaldi_baseline")
    monkeypatch.setattr(baseline, "COHORT_TOP", 3)
    speakers, scores = list("aabcde"), np.random.default_rng(0).normal(size=(2 + 6, 3 + 6))
    found = baseline.normalised(scores, speakers)

    def standard(value, others):
        return (value - np.mean(others)) / np.std(others)

    for model, test in np.ndindex(2, 3):
        score, impostors, cohort = scores[model, test], scores[model, 3:], scores[2:, test]
        strangers = [[scores[2 + i, 3 + j] for j in range(6) if speakers[j] != speakers[i]] for i in range(6)]
        expected = {
            "none": score,
            "t": standard(score, cohort),
            "zt": standard(standard(score, impostors), list(map(standard, cohort, strangers))),
            "s": (standard(score, impostors) + standard(score, cohort)) / 2,
            "as": (standard(score, sorted(impostors)[-3:]) + standard(score, sorted(cohort)[-3:])) / 2,
        }
        assert {norm: matrix[model, test] for norm, matrix in found.items()} == pytest.approx(expected)


def test_each_trial_gets_the_cosine_of_its_own_ivectors(tmp_path):
    if not shutil.which("ivector-extract", path=os.environ.get("KALDI_BIN")):
        pytest.skip("needs Kaldi's programs, on PATH or in KALDI_BIN")
    write_corpus(tmp_path / "corpus")
    run_stage(tmp_path / "corpus", tmp_path / "work")
    data, out, sizes = tmp_path / "work/data", tmp_path / "my out", ["--gaussians=4", "--dimensions=5", "--lda=3"]
    command = [sys.executable, BENCHMARKS / "kaldi_baseline.py", data, out, *sizes]
    assert "is the best on dev" in subprocess.run(command, capture_output=True, text=True, check=True).stdout

    mean = np.mean([vector for _, vector in kaldiio.load_ark(str(out / "background.ark"))], axis=0)
    vectors = {side: vector - mean for side, vector in kaldiio.load_ark(str(out / "eval.ark"))}
    models = {
        row[0]: np.mean([vectors[s] for s in row[1:]], axis=0) for row in np.loadtxt(data / "eval/enroll/2side", str)
    }
    rows = np.loadtxt(out / "scores/cosine_none/eval/2side-1side", str)
    cosines = [models[m] @ vectors[t] / np.linalg.norm(models[m]) / np.linalg.norm(vectors[t]) for m, t, _ in rows]
    assert_allclose(rows[:, 2].astype(float), 5 * np.array(cosines), atol=1e-3)  # Kaldi's unit length is root 5
