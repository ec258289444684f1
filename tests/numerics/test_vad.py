import numpy as np
import pytest

from srefuse.numerics.channel import change_speed, degrade
from srefuse.numerics.vad import frame_levels, speech_frames, widened


def detect(samples):
    return speech_frames(frame_levels(samples.astype(np.float32)), 3, 35, 5)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (0.05, 0), (1, 0.1)])
def test_a_burst_is_found_at_any_level_and_dc_offset(gain, offset):
    samples = np.random.default_rng(0).normal(0, 0.01, 24_000)
    samples[8000:16_000] *= 15
    speech = detect(gain * samples + offset)
    assert speech[102:196].all()
    assert not speech[:92].any()
    assert not speech[206:].any()


def test_silence_and_steady_noise_have_no_speech_even_when_padded():
    noise = np.random.default_rng(0).normal(0, 0.1, 40_000)
    for samples in (np.zeros(8000), np.zeros(10), noise, np.concatenate([np.zeros(4000), noise, np.zeros(4000)])):
        assert not detect(samples).any()


def test_widening():
    assert widened(np.array([0, 0, 0, 1, 0, 0, 0, 0]), 2).tolist() == [0, 1, 1, 1, 1, 1, 0, 0]
    assert widened(np.array([1, 0]), 15).tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(8))
def test_a_random_channel_keeps_the_timing_and_repeats(seed):
    samples = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)
    samples[:12_000] = 0
    first, second = (degrade(samples, np.random.default_rng(seed)) for _ in range(2))
    assert first.shape == samples.shape
    assert (first == second).all()
    assert first[12_000:].std() > 1.5 * first[:11_000].std()


def test_speed_shifts_the_pitch():
    faster = change_speed(np.sin(2 * np.pi * 200 * np.arange(8800) / 8000).astype(np.float32), 1.1)
    assert len(faster) == 8000
    assert np.abs(np.fft.rfft(faster)).argmax() == 220
