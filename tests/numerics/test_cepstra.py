import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from srefuse.numerics import cepstra, trajectories


@pytest.fixture
def samples():
    return lfilter([0.05], [1, -1.2, 0.8], np.random.default_rng(0).normal(size=30_000)).astype(np.float32)


def windowed_frames(samples):
    emphasised = lfilter([1, -0.97], [1], samples)
    return np.array([emphasised[start : start + 200] * np.hamming(200) for start in range(0, len(samples) - 199, 80)])


def test_power_spectrum_matches_its_definition(samples):
    expected = np.abs(np.fft.rfft(windowed_frames(samples), 256)) ** 2
    assert_allclose(cepstra.power_spectrum(samples), expected, rtol=1e-2, atol=1e-6)


@given(st.integers(0, 1000))
def test_frames_are_counted_as_in_kaldi(length):
    assert len(cepstra.power_spectrum(np.ones(length, np.float32))) == max(1 + (length - 200) // 80, 0)


def test_mfcc_is_the_dct_of_log_mel_energies(samples):
    def mel(hertz):
        return 1127 * np.log(1 + hertz / 700)

    edges = np.linspace(mel(100), mel(3800), 29)
    bank = np.array([np.interp(mel(np.arange(129) * 31.25), edges[n : n + 3], [0, 1, 0]) for n in range(27)]).T
    power = cepstra.power_spectrum(samples)
    expected = scipy.fft.dct(np.log(power @ bank), norm="ortho")[:, :13]
    assert_allclose(cepstra.filterbank_cepstra(power, cepstra.filterbank(27, 100, 3800, True), 12), expected, atol=1e-3)


def test_root_cepstra_ignore_the_level(samples):
    bank = cepstra.filterbank(22, 20, 4000, True)
    quiet, loud = (cepstra.filterbank_cepstra(cepstra.power_spectrum(samples * g), bank, 15, 0.1) for g in (1, 8))
    assert_allclose(quiet, loud, atol=1e-4)


@pytest.mark.parametrize(("order", "count"), [(18, 18), (10, 18), (28, 18)])
def test_lpcc_is_the_cepstrum_of_the_all_pole_model(samples, order, count):
    found = cepstra.linear_prediction_cepstra(cepstra.power_spectrum(samples), order, count)
    for frame, row in list(zip(windowed_frames(samples), found, strict=True))[::50]:
        correlation = np.correlate(frame, frame, "full")[199:]
        predictor = scipy.linalg.solve_toeplitz(correlation[:order], correlation[1 : order + 1])
        expected = np.fft.irfft(-2 * np.log(np.abs(np.fft.rfft(np.append(1, -predictor), 8192))))
        assert_allclose(row[1:], expected[1 : count + 1], atol=2e-3)


COLUMNS = st.sampled_from([1, 2, 16, 17, 36, 64, 65, 108])  # around the edges of a row of lanes


@given(st.integers(1, 140), st.integers(1, 3), COLUMNS)
def test_deltas_are_regression_slopes(length, width, columns):
    frames = np.random.default_rng(length).normal(size=(length, columns)).astype(np.float32)
    lags = np.arange(-width, width + 1)

    def slopes(rows):
        return np.array([np.polyfit(lags, rows[t + lags], 1)[0] for t in range(width, len(rows) - width)])

    first = slopes(np.pad(frames, ((2 * width, 2 * width), (0, 0)), "edge"))
    expected = np.hstack([frames, first[width:-width], slopes(first)])
    assert_allclose(trajectories.with_deltas(frames, 2, width), expected, atol=1e-5)


@given(st.integers(1, 140), st.sampled_from([3, 11, 16]), COLUMNS)
def test_temporal_dct_matches_its_definition(length, block, columns):
    frames = np.random.default_rng(length).normal(size=(length, columns)).astype(np.float32)
    blocks = frames[(np.arange(length)[:, None] + np.arange(block) - block // 2).clip(0, length - 1)]
    expected = scipy.fft.dct(blocks, axis=1, norm="ortho")[:, :3].reshape(length, -1)
    assert_allclose(trajectories.temporal_dct(frames, block, 3), expected, atol=1e-5)


@given(st.integers(30, 900), COLUMNS, st.booleans(), st.booleans())
def test_normalisation_uses_the_speech_frames_alone(length, columns, mean, variance):
    frames = np.random.default_rng(length).normal(300, 2, size=(length, columns)).astype(np.float32)
    kept, speech = np.arange(length)[::-2], np.arange(length // 3)
    spoken = frames[speech].astype(float)
    expected = (frames[kept] - mean * spoken.mean(axis=0)) / (spoken.std(axis=0) if variance else 1)
    assert_allclose(trajectories.normalise(frames, kept, speech, mean, variance), expected, atol=1e-3)
    with pytest.raises(ValueError, match="not among"):
        trajectories.normalise(frames, kept + 1, speech, mean, variance)


def test_warping_keeps_order_and_gives_a_standard_normal():
    frames = np.random.default_rng(0).exponential(size=(300, 2)).astype(np.float32)
    warped = trajectories.warp(frames, 300)
    assert (warped.argsort(axis=0) == frames.argsort(axis=0)).all()
    assert_allclose([warped.mean(), warped.std()], [0, 1], atol=0.01)
