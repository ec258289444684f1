import kaldi_native_fbank as knf
import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.numerics.kaldi_fbank import Fbank


def by_kaldi(fbank, samples):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.snip_edges = 0, True
    options.frame_opts.samp_freq, options.frame_opts.window_type = fbank.rate, fbank.window
    options.mel_opts.num_bins, options.mel_opts.high_freq = fbank.filters, 0
    computer = knf.OnlineFbank(options)
    computer.accept_waveform(fbank.rate, samples * fbank.full_scale)
    computer.input_finished()
    return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)]).reshape(-1, fbank.filters)


@pytest.mark.parametrize(
    "fbank",
    [
        Fbank(16000, 80, "povey", 1.0),
        Fbank(16000, 80, "hamming", 32768.0),
        Fbank(8000, 40, "povey", 1.0),
        Fbank(44100, 64, "hamming", 1.0),
    ],
)
@pytest.mark.parametrize("count", [0, 199, 399, 400, 559, 560, 50000])
def test_energies_are_kaldis(fbank, count):
    samples = np.random.default_rng(count).normal(0.05, 0.1, count).astype(np.float32)
    samples[20000:25000] = 0  # which meets the floor
    assert_allclose(fbank.log_energies(fbank.frames(samples)), by_kaldi(fbank, samples), atol=5e-3)
