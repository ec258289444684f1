"""The kinds that stand on phone models, on a few minutes of espeak-ng's speech, whose true word times are known."""

import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from msgspec.structs import replace
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.errors import InputError
from srefuse.files.models import load_model, save_model
from srefuse.kinds._alignment import NOISE, PHONES, Alignment
from srefuse.kinds._babble import SYLLABLES, babble
from srefuse.kinds._dictionary import Dictionary
from srefuse.kinds._outside_audio import front_end_like
from srefuse.kinds.alignment import ForcedAlignment
from srefuse.kinds.bag_of_sounds import BagOfSounds
from srefuse.kinds.mfcc import Mfcc
from srefuse.kinds.mllr import Mllr
from srefuse.kinds.phone_duration_statistics import PhoneDurationStatistics
from srefuse.kinds.phone_models import EnglishPhones
from srefuse.kinds.phone_ngram import PhoneNgram
from srefuse.kinds.tokenizer import Tokenizer
from srefuse.numerics.hmm import PhoneModels
from srefuse.numerics.sparse import stack
from srefuse.numerics.vad import frame_levels, speech_frames
from srefuse.speech.espeak import Voice, synthesize

VOCABULARY = [
    "yellow", "garden", "measure", "church", "young", "voice", "thing", "mother", "house", "boy", "good", "blue",
    "fish", "jump", "seven", "paper", "catch", "window", "fine", "dog", "table", "thought", "bird", "zero", "shop",
]  # fmt: skip
DEFAULTS = tomllib.loads((Path(__file__).parents[2] / "conf" / "default.toml").read_text())["defaults"]
MFCC = Mfcc(**DEFAULTS["front_end"] | DEFAULTS["mfcc"] | {"c0": True, "keep": "all", "sounds": ""})
TRAINING = {"frames": "frames", "gaussians": 2, "hours": 1, "passes": 4, "insertion_cost": 0}
ENGLISH = EnglishPhones(**TRAINING, lexicon="")
NODES = {
    "english": ENGLISH,
    "alignment": ForcedAlignment("frames", "english"),
    "korean": Tokenizer(**TRAINING, utterances=4, language="ko"),
    "mllr": Mllr("frames", "alignment", "english", gaussians=4, hours=1, prior=30000),
    "sounds": BagOfSounds(["english", "korean"], [1, 2]),
    "ngrams": PhoneNgram("frames", "english", "expected", acoustic_scale=0.1, insertion_cost=0, ngrams=500, hours=1),
    "durations": PhoneDurationStatistics("alignment", prior=2),
}


class Side(dict):
    def __init__(self, audio, spoken, gender="u"):
        self.audio, self.spoken, self.gender = audio, spoken, gender
        self["vad"] = speech_frames(frame_levels(audio), 3, 35, 5)
        self["frames"] = MFCC.features(self)

    def samples(self):
        return self.audio

    def words(self):
        return self.spoken


class Training:
    def __init__(self, sides, models=None):
        self.sides, self.models, self.notes, self.extractors = sides, models or {}, [], {}
        self.note = self.notes.append

    def map(self, function, calls):
        return (function(*call) for call in calls)

    def extracted(self, side):
        for name, extract in self.extractors.items():
            side[name] = extract(side)
        return side


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Every node is trained, stored, read back and run."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("phones") / "model.npz"
    voices = [Voice(variant=name, rate=150) for name in ("m1", "f1", "m3", "f2", "m2", "f4")] * 10
    speeches = synthesize((" ".join(rng.choice(VOCABULARY, 12)), voice) for voice in voices)
    sides = []
    for speech, voice in zip(speeches, voices, strict=True):
        noise = rng.normal(0, 1e-3, len(speech.samples)).astype(np.float32)
        sides.append(Side(speech.samples + noise, speech.words, voice.variant[0]))
    data = Training(sides)
    for name, kind in NODES.items():
        save_model(path, {} if name == "alignment" else kind.train(data))
        data.models[name] = load_model(path)
        data.extractors[name] = kind.extractor(data.models[name], data.models)
        for side in sides:
            side[name] = data.extractors[name](side)
    return data


def share_on_time(model, sides, transcripts, frames=6):
    """Of the sides' words, how many start within so many frames of their true time."""
    extract, hits = NODES["alignment"].extractor({}, {"english": model}), 0
    for side, words in zip(sides, transcripts, strict=True):
        phones = Alignment.unpack(extract(Side(side.audio, words)))
        assert_array_equal(np.cumsum([0, *phones.frames]), [*phones.start, len(side["frames"])])
        assert not (phones.is_silence[1:] & phones.is_silence[:-1]).any()
        found = [(phones.start[phones.word == n][0], words[n][2]) for n in np.unique(phones.word[phones.in_word])]
        hits += sum(
            any(w == word and abs(t - 100 * start) <= frames for t, w in found) for start, _, word in side.spoken
        )
    return hits / sum(len(side.spoken) for side in sides)


def without_times(side):
    return [(0.0, 0.0, word) for _, _, word in side.spoken]


def test_alignment_finds_the_words_without_their_times(data):
    assert share_on_time(data.models["english"], data.sides, map(without_times, data.sides)) > 0.95


def test_a_flat_start_needs_no_times(data):
    model = replace(ENGLISH, passes=8).train(Training([Side(side.audio, without_times(side)) for side in data.sides]))
    # So few words leave it open where one phone ends and the next begins, to within a phone.
    assert share_on_time(model, data.sides, map(without_times, data.sides), frames=12) > 0.8


@pytest.mark.parametrize("word", ["elephant", "blorfing", "[laughter]", "???", "x" * 5000])
def test_a_wrong_or_unknown_word_leaves_the_others_in_place(data, word):
    transcripts = [[*side.spoken[:5], (*side.spoken[5][:2], word), *side.spoken[6:]] for side in data.sides[:10]]
    assert share_on_time(data.models["english"], data.sides[:10], transcripts) > 0.8


def test_the_users_lexicon_comes_before_cmudict_and_espeak_and_is_stored(tmp_path):
    (tmp_path / "lexicon.txt").write_text("TOMATO T AH0 M AA1 T OW2\num SPN\n")
    dictionary = Dictionary.from_model(Dictionary.english(str(tmp_path / "lexicon.txt")).to_model())
    [transcript] = dictionary.transcripts([[(0, 1, word) for word in ("tomato", "um", "The,", "blick", "<unk>")]])
    spelled = [[" ".join(PHONES[n] for n in entry) for entry in word] for word in transcript.pronunciations]
    assert spelled == [["T AH M AA T OW"], [], ["DH AH", "DH IY"], ["B L IH K"], []]


@pytest.mark.parametrize("samples", [0, 100, 16000])
def test_silence_gives_no_evidence(data, samples):
    side = data.extracted(Side(np.zeros(samples, np.float32), [(0.0, 0.5, "dog")]))
    assert {name: side[name].size for name in NODES} == dict.fromkeys(NODES, 0)


def test_speech_without_words_still_has_phones(data):
    side = data.extracted(Side(data.sides[0].audio, []))
    assert {name for name in NODES if side[name].size} == {"english", "korean", "sounds", "ngrams"}


def test_a_background_without_words_is_refused(data):
    with pytest.raises(InputError, match="no side of the background"):
        ENGLISH.train(Training([Side(data.sides[0].audio, [(0, 1, "<unk>")])]))


def test_models_are_made_smaller_to_fit_the_data(data):
    few = Training(data.sides[:5])
    assert PhoneModels.from_model(replace(ENGLISH, gaussians=32).train(few)).size == 1
    assert "in place of 32" in few.notes[0]


def test_mllr_vectors_have_3120_values_and_their_first_component_is_gender(data):
    vectors = np.stack([side["mllr"] for side in data.sides])
    assert vectors.shape[1] == 3120
    first = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)[0][:, 0]
    assert abs(np.corrcoef(first, [side.gender == "m" for side in data.sides])[0, 1]) > 0.9


def test_mllr_recovers_each_class_transform_with_one_model_where_gender_is_unknown(data):
    sides = [data.extracted(Side(side.audio, side.spoken)) for side in data.sides]
    kind = replace(NODES["mllr"], prior=1e-3)
    model = kind.train(Training(sides, data.models))
    assert model["genders"].tolist() == ["u"]
    hmm, rng = PhoneModels.from_model(model, "u_"), np.random.default_rng(0)
    # One Gaussian a state, well spread, so that frames on the moved means determine the transforms.
    model |= {"u_weights": np.ones(len(hmm.stay)), "u_means": rng.normal(size=(len(hmm.stay), 39))}
    model["u_variances"] = np.ones_like(model["u_means"])
    states = np.repeat(np.arange(3, 3 * NOISE), 50)
    wanted = np.eye(39, 40) + rng.normal(0, 0.1, (2, 39, 40))
    is_sonorant = [PHONES[state // 3][0] in "AEIOULMNRWY" for state in states]
    extended = np.column_stack([model["u_means"][states], np.ones(len(states))])
    frames = np.einsum("tij,tj->ti", wanted[np.array(is_sonorant, int)], extended).astype(np.float32)
    path = Alignment.from_visits(states[::50], np.full(len(states) // 50, 50), states[::50]).pack()
    assert_allclose(kind.extractor(model, {})({"frames": frames, "alignment": path}), wanted.ravel(), atol=1e-3)


def test_mllr_refuses_a_tokenizer_as_its_reference(data):
    with pytest.raises(InputError, match="English phone models"):
        replace(NODES["mllr"], phone_models="korean").train(data)


def test_the_bag_of_sounds_is_each_tokenizers_unigram_and_bigram_probabilities(data):
    side, wanted = data.sides[0], []
    for name, size in zip(["english", "korean"], data.models["sounds"]["sizes"], strict=True):
        phones = Alignment.unpack(side[name]).phone
        bigrams = np.zeros((size, size))
        np.add.at(bigrams, (phones[:-1], phones[1:]), 1 / (len(phones) - 1))
        wanted += [np.bincount(phones, minlength=size) / len(phones), bigrams.ravel()]
    assert_allclose(stack([side["sounds"]]).toarray()[0], np.concatenate(wanted), atol=1e-6)


def test_a_bag_that_is_empty_or_too_long_is_refused(data):
    with pytest.raises(ValueError, match="at least one"):
        BagOfSounds([], [1])
    with pytest.raises(InputError, match="order 6"):
        BagOfSounds(["english"], [6]).train(data)


def test_expected_counts_approach_the_best_paths_as_the_acoustic_scale_grows(data):
    hmm, frames = PhoneModels.from_model(data.models["english"]), data.sides[0]["frames"]
    best = replace(NODES["ngrams"], counts="best").frequencies(hmm, frames)
    flat, sharp = (replace(NODES["ngrams"], acoustic_scale=scale).frequencies(hmm, frames) for scale in (0.02, 1))
    assert_allclose([best.sum(), flat.sum(), sharp.sum()], 2, rtol=1e-3)
    assert np.abs(sharp - best).sum() < 0.5 * np.abs(flat - best).sum()
    assert len(data.sides[0]["ngrams"]) == 500


def test_duration_statistics_are_each_phones_mean_and_deviation(data):
    side, model = data.sides[0], data.models["durations"]
    means, deviations = replace(NODES["durations"], prior=1e-9).extractor(model, {})(side).reshape(2, -1)
    own = Alignment.unpack(side["alignment"])
    everyone = Alignment.unpack(np.concatenate([other["alignment"] for other in data.sides]))
    for phone in set(everyone.phone) - {0, NOISE}:
        source = own if phone in own.phone else everyone
        frames = source.frames[source.phone == phone]
        assert_allclose([means[phone - 1], deviations[phone - 1]], [frames.mean(), frames.std()], atol=1e-3)


@pytest.mark.parametrize("language", [*SYLLABLES, "it"])
def test_babble_covers_a_languages_sounds(language):
    assert len({name for speech in babble(language, 2) for _, _, name in speech.phonemes}) >= 22


@pytest.mark.parametrize("change", [{}, {"normalise": "mean"}, {"c0": False, "count": 13}])
def test_outside_audio_gets_the_features_of_the_corpus(data, change):
    front_end = replace(MFCC, **change)
    sides = [Side(side.audio, []) for side in data.sides[:12]]
    for side in sides:
        side["own"] = front_end.features(side)
    assert_allclose(front_end_like("own", sides[1:])(sides[0].audio), sides[0]["own"], atol=0.1)


def test_features_that_drop_frames_are_refused(data):
    side = Side(data.sides[0].audio, [])
    side["own"] = replace(MFCC, keep="speech").features(side)
    with pytest.raises(InputError, match="every frame"):
        front_end_like("own", [side])


def test_any_transcribed_directory_with_its_own_phones_trains_a_tokenizer(data, tmp_path):
    tables = {"wav.scp": "", "utt2spk": "", "text": "", "lexicon.txt": ""}
    for index, side in enumerate(data.sides):
        soundfile.write(tmp_path / f"{index}.wav", side.audio, 8000)
        path = f"{index}.wav"
        for name, value in ("wav.scp", path), ("utt2spk", "s"), ("text", [w for _, _, w in side.spoken]):
            tables[name] += f"u{index} {value if isinstance(value, str) else ' '.join(value).upper()}\n"
    [transcript] = Dictionary.english("").transcripts([[(0, 0, word) for word in VOCABULARY]])
    lexicon = {w: [f"p{n}" for n in entries[0]] for w, entries in zip(VOCABULARY, transcript[0], strict=True)}
    tables["lexicon.txt"] = "".join(f"{word} {' '.join(phones)}\n" for word, phones in lexicon.items())
    for name, text in tables.items():
        (tmp_path / name).write_text(text)
    kind = replace(NODES["korean"], data=str(tmp_path), lexicon=str(tmp_path / "lexicon.txt"), passes=8)
    model = kind.train(data)
    extract, recognised = kind.extractor(model, {}), []
    for side in data.sides[:10]:
        heard = " ".join([*model["phones"][Alignment.unpack(extract(side)).phone], ""])
        recognised += [" ".join([*lexicon[word], ""]) in heard for _, _, word in side.spoken]
    assert np.mean(recognised) > 0.35  # whole words; any small change moves this between 0.4 and 0.55

    (tmp_path / "text").unlink()
    with pytest.raises(InputError, match=r"neither words\.ctm nor text"):
        kind.train(data)
