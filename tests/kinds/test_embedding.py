from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from recipe_runs import Recipe, bursts
from tiny_network import DIMENSION, WIDTHS, tiny_network

from srefuse.errors import InputError
from srefuse.files.audio import read_audio_file
from srefuse.files.models import load_model
from srefuse.kinds.embedding import Embedding
from srefuse.kinds.hidden_layer import HiddenLayer
from srefuse.numerics.vad import INTRUSION
from srefuse.speech.network import Network
from srefuse.stages.sides import StoredSide


class FakeSide:
    def __init__(self, samples, **streams):
        self._samples, self._streams, self.rates = samples.astype(np.float32), streams, []

    def __getitem__(self, stream):
        return self._streams[stream]

    def samples(self, rate):
        self.rates.append(rate)
        return self._samples


@pytest.fixture
def trained(tmp_path):
    """The two extractors, and their model. The network's file is gone by the time that they are built."""
    (path := tmp_path / "tiny.onnx").write_bytes(tiny_network())
    kind = Embedding(str(path), "auto", 0, chunk_seconds=10, context=5)
    model = kind.train(SimpleNamespace(note=print))
    path.unlink()
    return kind.extractor(model, {}), HiddenLayer("embedding").extractor({}, {"embedding": model}), model


def test_the_network_hears_speech_and_its_pauses_but_no_intrusion(trained):
    embedding, _, model = trained
    samples, vad, sounds = bursts(0, 0, 4), np.zeros(198), np.zeros(198)
    vad[50:150], sounds[148:160] = 1, INTRUSION
    expected = Network(model).vectors(samples.astype(np.float32), np.isin(range(198), range(45, 150)), 1000)
    assert_array_equal(embedding(FakeSide(samples, vad=vad, sounds=sounds)), expected.embedding)
    assert not len(embedding(FakeSide(samples, vad=0 * vad, sounds=sounds)))


def test_both_streams_come_from_one_pass_of_each_side(trained):
    embedding, hidden, _ = trained
    sides = [FakeSide(bursts(n, n, 4), vad=np.ones(198), sounds=np.ones(198)) for n in range(2)]
    first, second = map(embedding, sides)
    assert [len(hidden(side)) for side in sides] == [2 * min(WIDTHS)] * 2
    assert [side.rates for side in sides] == [[16000], [16000]] and not np.allclose(first, second)


def test_a_hidden_layer_needs_a_network():
    with pytest.raises(InputError, match="'ubm', which is not of the kind embedding"):
        HiddenLayer("ubm").extractor({}, {"ubm": {}})


def test_the_preset_hears_the_whole_band_feeds_clusters_and_follows_its_file(tmp_path):
    recipe = Recipe(tmp_path.resolve())
    wide = recipe.corpus / "audio" / "eval0_a.wav"
    soundfile.write(wide, bursts(20, 0, 4), 16000)
    (network := tmp_path / "tiny.onnx").write_bytes(tiny_network("wespeaker"))
    settings = [f"vectors.embedding.model={network}", "vectors.embedding.context=1000", 'without=["sv_mfcc"]']
    settings += [
        "projections.mllr_pca.vectors=embedding",
        "features.sounds.detect=false",
        'side_information=["mllr_2"]',
    ]
    options = ["--config", "neural", "--stop-stage", 8, *(word for text in settings for word in ("--set", text))]
    recipe.run(*options, "--cmd", Path(__file__).parents[1] / "recipe" / "kaldi_style_launcher.sh")
    side, model = StoredSide(recipe.work / "data/eval", "eval0_a"), load_model(recipe.work / "exp/models/embedding.npz")
    expected = Network(model).vectors(read_audio_file(wide, rate=16000), np.ones(198, bool), int(model["chunk_frames"]))
    assert side["embedding"].shape == (DIMENSION,) and side["mllr_2"].sum() == pytest.approx(1)
    assert_allclose(side["embedding"], expected.embedding, atol=1e-5)
    assert {name.split("/")[0] for name in recipe.scores()} == {"net_cosine", "net_plda", "net_wccn", "net_hidden"}

    network.write_bytes(b"no network")
    assert "tiny.onnx: it is not an ONNX network" in recipe.step("make_vectors", status=2).output
