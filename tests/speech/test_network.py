import hashlib
import os
import tracemalloc

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import sherpa_onnx
from numpy.testing import assert_allclose, assert_array_equal
from tiny_network import DIMENSION, FORMS, WIDTHS, tiny_network

from srefuse.errors import InputError
from srefuse.files.audio import read_audio_file
from srefuse.numerics.kaldi_fbank import Fbank
from srefuse.speech import network as network_module
from srefuse.speech.network import Network, open_session, run_session
from srefuse.speech.network_file import read_network
from srefuse.speech.network_graph import drop_final_relu, speed_up_pooling
from srefuse.speech.network_import import import_network

WESPEAKER, THREE_D_SPEAKER = Fbank(16000, 80, "hamming", 32768.0), Fbank(16000, 80, "povey", 1.0)


def load(content, toolkit="auto", rate=0):
    notes = []
    return Network(import_network(content, toolkit, rate, notes.append)), " ".join(notes)


def sound(seconds, seed=0):
    """Noise whose colour and level change every 100 ms."""
    rng = np.random.default_rng(seed)
    pieces = [np.convolve(rng.normal(size=1600), rng.normal(size=6), "same") for _ in range(round(seconds * 10))]
    return (0.02 * np.concatenate(pieces)).astype(np.float32)


def whole(network, samples, chunk_frames=10000):
    return network.vectors(samples, np.ones(len(samples) // 160, bool), chunk_frames)


def by_sherpa(path, samples):
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(path)))
    stream = extractor.create_stream()
    stream.accept_waveform(16000, samples)
    stream.input_finished()
    return np.array(extractor.compute(stream))


@pytest.mark.parametrize(
    ("form", "fbank"),
    [
        ("wespeaker", WESPEAKER),
        ("sherpa wespeaker", WESPEAKER),
        ("3d-speaker", THREE_D_SPEAKER),
        ("sherpa 3d-speaker", THREE_D_SPEAKER),
    ],
)
def test_published_forms_get_their_own_features(form, fbank):
    network, notes = load(tiny_network(form))
    assert (network.fbank, notes) == (fbank, "")


def test_a_file_that_names_no_toolkit_is_told_of_and_can_be_set():
    network, notes = load(tiny_network("unnamed"))
    assert network.fbank == THREE_D_SPEAKER and "set `toolkit`" in notes
    network, notes = load(tiny_network("unnamed"), "wespeaker", 8000)
    assert (network.fbank, notes) == (WESPEAKER._replace(rate=8000), "")
    assert load(tiny_network("sherpa 3d-speaker", sample_rate="8000"))[0].fbank.rate == 8000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an ONNX network"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX network"),
        (tiny_network()[:5000], "cut off"),
        (tiny_network(shape=["B", 80, "T"]), "any number of frames"),
        (tiny_network(shape=["B", 200, 80]), "any number of frames"),
        (tiny_network(shape=["B", "T", 40]), "failed on|cannot load"),
        (tiny_network(pool=False), "not one embedding"),
        (tiny_network(framework="nemo"), "comes from nemo"),
        (tiny_network(feature_normalize_type="per_feature"), "per_feature"),
        (tiny_network(sample_rate="fast"), "sample rate of fast"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_a_rate_against_the_files_own_is_refused():
    with pytest.raises(InputError, match="16000 Hz, but `rate` is 8000"):
        load(tiny_network("sherpa wespeaker"), rate=8000)


def test_weights_in_other_files_are_refused(tmp_path):
    onnx.save(onnx.load_model_from_string(tiny_network()), tmp_path / "a.onnx", save_as_external_data=True)
    with pytest.raises(InputError, match="other files"):
        load(read_network(str(tmp_path / "a.onnx")))


def test_the_embedding_is_taken_before_a_final_relu():
    (network, notes), samples = load(tiny_network(relu=True)), sound(2)
    embedding = whole(network, samples).embedding
    assert "ReLU" in notes and embedding.min() < 0
    assert_allclose(embedding, whole(load(tiny_network())[0], samples).embedding, atol=1e-6)


@pytest.mark.parametrize(("pads", "expected"), [([0, 0], [1, 1, 1]), ([1, 1], [0.75, 1, 0.75])])
def test_quicker_pooling_gives_pytorchs_values(pads, expected):
    """A last window that is cut short is divided by its own length, and true padding counts."""
    settings = {"kernel_shape": [4], "strides": [4], "ceil_mode": 1, "count_include_pad": 1, "pads": pads}
    ends = [[onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    graph = onnx.helper.make_graph([onnx.helper.make_node("AveragePool", "x", "y", **settings)], "pool", *ends)
    speed_up_pooling(graph)
    pool = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    session = open_session(pool.SerializeToString(), may_use_gpu=False)
    assert_allclose(run_session(session, np.ones((1, 10), np.float32))[0].ravel(), expected)


def test_the_hidden_layer_is_the_narrowest_that_nothing_skips():
    assert len(whole(load(tiny_network())[0], sound(1)).hidden) == 2 * min(WIDTHS)
    assert len(whole(load(tiny_network(skip=True))[0], sound(1)).hidden) == 2 * (WIDTHS[1] + WIDTHS[3])
    network, notes = load(tiny_network(widths=[]))
    assert "`hidden_layer` gives the embedding" in notes
    assert_array_equal(*whole(network, sound(1)))


def test_chunks_of_the_marked_frames_match_the_definition():
    (network, _), samples = load(tiny_network()), sound(5)
    is_heard = np.zeros(600, bool)  # longer than the audio
    is_heard[20:170] = is_heard[300:450] = True
    energies = network.fbank.log_energies(network.fbank.frames(samples))[is_heard[:498]]
    outputs = [network.session.run(None, {"feature": [part - part.mean(axis=0)]}) for part in np.split(energies, 3)]
    units = np.concatenate([hidden[0] for _, hidden in outputs], axis=1)
    vectors = network.vectors(samples, is_heard, chunk_frames=120)
    assert_allclose(vectors.embedding, np.mean([embedding[0] for embedding, _ in outputs], axis=0), atol=1e-4)
    assert_allclose(vectors.hidden, [*units.mean(axis=1), *units.std(axis=1)], atol=1e-4)


def test_no_speech_gives_no_evidence_and_one_frame_gives_a_vector():
    network, _ = load(tiny_network())
    for samples, is_heard in ((sound(1), np.zeros(98, bool)), (sound(1)[:399], np.ones(1, bool))):
        assert [len(vector) for vector in network.vectors(samples, is_heard, 1000)] == [0, 0]
    assert network.vectors(sound(1), np.arange(98) == 7, 1000).embedding.shape == (DIMENSION,)


def test_memory_does_not_grow_with_the_recording():
    network, samples = load(tiny_network())[0], np.tile(sound(10), 60)
    whole(network, samples[:16000])
    tracemalloc.start()
    whole(network, samples, chunk_frames=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes / 5


def test_a_gpu_is_asked_for_where_onnxruntime_has_one_but_not_before_the_workers_fork(monkeypatch):
    asked, session = [], onnxruntime.InferenceSession

    def spy(content, options, providers):
        asked.append(providers)
        return session(content, options, providers=providers[-1:])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", spy)
    load(tiny_network())
    assert asked == [["CPUExecutionProvider"], [network_module.CUDA, "CPUExecutionProvider"]]


@pytest.fixture
def sherpas_filters(monkeypatch):
    """Unlike the toolkits, sherpa-onnx ends its filters at 7600 Hz. It also reflects the signal's ends."""
    edges = np.linspace(np.log1p(20 / 700), np.log1p(7600 / 700), 82)
    mels = np.log1p(np.fft.rfftfreq(512, 1 / 16000) / 700).repeat(2)
    bank = np.stack([np.interp(mels, edges[i : i + 3], [0, 1, 0]) for i in range(80)], axis=1).astype(np.float32)
    monkeypatch.setattr("srefuse.numerics.kaldi_fbank._bank", lambda *_: bank)


def test_embeddings_are_sherpas_given_its_filters(tmp_path, sherpas_filters):
    (path := tmp_path / "tiny.onnx").write_bytes(tiny_network("sherpa 3d-speaker"))
    (network, _), samples = load(path.read_bytes()), sound(3)
    assert_allclose(whole(network, np.pad(samples, 120, "symmetric")).embedding, by_sherpa(path, samples), atol=1e-4)


@pytest.mark.skipif("CAMPPLUS_ONNX" not in os.environ, reason="needs the CAM++ network, named by CAMPPLUS_ONNX")
def test_campplus_on_speech_is_sherpas_given_its_filters(shared, tmp_path, sherpas_filters):
    labelled = onnx.load(os.environ["CAMPPLUS_ONNX"])
    drop_final_relu(labelled.graph)
    onnx.helper.set_model_props(labelled, FORMS["sherpa 3d-speaker"][2])
    onnx.save(labelled, path := tmp_path / "labelled.onnx")
    samples = read_audio_file(shared / "realspeech/audio/learner0001-0.opus", rate=16000)[: 8 * 16000]
    ours = whole(load(path.read_bytes())[0], np.pad(samples, 120, "symmetric")).embedding
    assert_allclose(ours, by_sherpa(path, samples), atol=1e-3)


def test_a_file_on_the_hub_is_fetched_by_its_parts_and_checked(tmp_path, monkeypatch):
    (path := tmp_path / "cached").write_bytes(b"weights")
    calls, digest = [], hashlib.sha256(b"weights").hexdigest()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *a, revision: calls.append((*a, revision)) or path)
    assert read_network(f"hf://me/nets@abc/onnx/CAM++.onnx#sha256={digest.upper()}") == b"weights"
    assert read_network("hf://me/nets/a.onnx") == b"weights"
    assert calls == [("me/nets", "onnx/CAM++.onnx", "abc"), ("me/nets", "a.onnx", None)]
    with pytest.raises(InputError, match=f"has the SHA-256 {digest}, not 0000"):
        read_network(f"hf://me/nets/a.onnx#sha256={'0' * 64}")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf://me/nets", "write a file on Hugging Face as"),
        ("hf://me/nets/a.onnx#sha256=12", "write a file on Hugging Face as"),
        ("hf://me/nets/a.onnx", "cannot download a.onnx from me/nets.*model=FILE.onnx.*no route"),
        ("me/nets", "is not a file.*hf://"),
    ],
)
def test_a_network_that_cannot_be_had_says_what_to_do(name, cause, monkeypatch):
    def fail(*arguments, revision):
        raise OSError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    with pytest.raises(InputError, match=cause):
        read_network(name)
