import numpy as np
import pytest
import soundfile
import tomli_w

from srefuse.arrays import RATE
from srefuse.engine.config import load_config, parse_assignment
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.files.ctm import read_ctm
from srefuse.numerics.vad import BACKGROUND, VOICE
from srefuse.sources import find_recipe
from srefuse.speech.recogniser import Recogniser
from srefuse.stages import extras, transcription
from srefuse.stages.work import Work

LETTERS = ["", " ", *"ABCD"]
HOP = 160
RECORDINGS = {"background": ["bg-a", "bg-b"], "dev": ["dev-c", "dev-d"]}  # each says its last letter, once a second


def say(letter):
    """Twenty seconds in which a frame's level is its token."""
    second = [0] * 20 + [LETTERS.index(letter.upper())] * 10 + [1] * 20
    return np.repeat(np.tile(second, 20), HOP).astype(np.float32) / 8


@pytest.fixture
def folder(tmp_path):
    """A work folder after stage 0. In dev, a recording is a whole side and also its first 10 seconds."""
    for name, recordings in RECORDINGS.items():
        for recording in recordings:
            soundfile.write(tmp_path / f"{recording}.wav", say(recording[-1]), RATE)
        ends = {"": 20, "-10s": 10} if name == "dev" else {"": 20}
        sides = [(recording + suffix, recording, end) for recording in recordings for suffix, end in ends.items()]
        tables = {
            "wav.scp": [f"{recording} {tmp_path / recording}.wav" for recording in recordings],
            "segments": [f"{side} {recording} 0 {end}" for side, recording, end in sides],
            "utt2spk": [f"{side} {recording}" for side, recording, _ in sides],
            "utt2dur": [f"{side} {end}" for side, _, end in sides],
        }
        for table, lines in tables.items():
            write_text(tmp_path / "data" / name / table, "\n".join(lines))
    return tmp_path


@pytest.fixture
def heard(tmp_path, monkeypatch):
    """Puts a stand-in in the model's place. Gives the letters of the recordings that it has been run on."""
    log = tmp_path / "heard"
    log.touch()

    def best_tokens(samples):
        tokens = np.round(samples[::HOP] * 8).astype(int)
        letter = LETTERS[tokens.max()].lower()
        if (tmp_path / f"fail-{letter}").exists():
            raise InputError("the model broke")
        with log.open("a") as file:
            file.write(letter)
        return tokens

    monkeypatch.setattr(transcription, "load_recogniser", lambda *_: Recogniser(best_tokens, HOP, LETTERS))
    monkeypatch.setattr(transcription, "require_extra", lambda *_: None)
    monkeypatch.setattr(transcription, "classify_sounds", lambda samples: np.array([VOICE]))
    monkeypatch.setattr(transcription, "SHARD_SECONDS", 1)
    return log.read_text


def configured(folder, *settings, systems="word_ngram"):
    layers = [parse_assignment(text) for text in ("sets=dev", "combiners=[]", "side_information=[]", *settings)]
    write_text(folder / "config.toml", tomli_w.dumps(load_config(find_recipe(), layers, systems)))
    return Work(folder)


def run(folder, *settings, **options):
    work = configured(folder, *settings, **options)
    transcription.transcribe(work)
    return work


def spoken(work, utterance):
    return [word for *_, word in work.side("dev", utterance).words()]


def test_a_ten_second_segment_gets_only_its_own_words(folder, heard):
    work = run(folder)
    assert spoken(work, "dev-c") == ["c"] * 20
    assert spoken(work, "dev-c-10s") == ["c"] * 10
    assert work.side("dev", "dev-c-10s").words()[-1] == pytest.approx((9.4, 0.2, "c"))
    assert heard() == "abcd"


def test_the_ctm_comes_before_the_text_and_the_text_before_the_recogniser(folder, heard):
    write_text(folder / "data/dev/corpus.ctm", "dev-c 1 1 1 early\ndev-c 1 9.8 1 late\n")
    write_text(folder / "data/dev/text", 'dev-c ignored\ndev-d One, "two" -- [noise] it\u2019s.\ndev-d-10s one two\n')
    write_text(folder / "data/background/text", "bg-a\n")
    work = run(folder)
    assert (spoken(work, "dev-c"), spoken(work, "dev-c-10s")) == (["early", "late"], ["early"])
    assert (spoken(work, "dev-d"), spoken(work, "dev-d-10s")) == (["one", "two", "[noise]", "it's"], ["one", "two"])
    assert {duration for _, duration, _ in work.side("dev", "dev-d").words()} == {0}
    assert heard() == "b"


def test_a_few_recordings_without_words_do_not_call_for_the_recogniser(folder, heard, capsys):
    for name, (first, _) in RECORDINGS.items():
        write_text(folder / "data" / name / "corpus.ctm", f"{first} 1 1 1 hello\n")
    assert spoken(run(folder, "words.max_without_words=0.5"), "dev-d") == []
    assert "1 left without" in capsys.readouterr().out
    assert heard() == ""


@pytest.mark.parametrize(("sound", "recognised"), [(VOICE, "bd"), (BACKGROUND, "")])
def test_a_recording_that_a_ctm_lacks_is_recognised_unless_it_is_silent(folder, heard, monkeypatch, sound, recognised):
    monkeypatch.setattr(transcription, "classify_sounds", lambda samples: np.array([BACKGROUND, sound]))
    for name, (first, _) in RECORDINGS.items():
        write_text(folder / "data" / name / "corpus.ctm", f"{first} 1 1 1 hello\n")
    run(folder)
    assert heard() == recognised


def test_only_as_many_hours_are_recognised_as_the_phone_models_train_on(folder, heard):
    run(folder, "phones.english.hours=0.005", systems="phone_ngram")  # 18 s
    assert len(heard()) == 1


def test_a_run_that_needs_no_words_makes_none(folder, heard):
    run(folder, systems="gmm_mfcc")
    assert not list(folder.rglob("words.ctm"))
    assert heard() == ""


def test_an_absent_recogniser_is_foretold_with_the_ways_round_it(folder, monkeypatch, capsys):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    monkeypatch.setattr(transcription, "classify_sounds", lambda samples: np.array([VOICE]))
    work = configured(folder, "words.install=false", systems="gmm_mfcc,snerf,phone_ngram,svm_lpcc")
    with pytest.raises(InputError, match=r"(?s)pip install.*conf/fast\.toml.*--systems gmm_mfcc,svm_lpcc\n"):
        transcription.foretell(work, is_due=True)
    assert "4 recordings have no words, so stage 2 is to recognise 1.3 minutes" in capsys.readouterr().out
    transcription.foretell(work, is_due=False)
    assert "max_without_words" not in (said := capsys.readouterr().out) and "pip install" in said
    for name, (first, _) in RECORDINGS.items():
        write_text(folder / "data" / name / "corpus.ctm", f"{first} 1 1 1 hello\n")
    with pytest.raises(InputError, match="max_without_words=1"):
        transcription.foretell(configured(folder, "words.install=false"), is_due=True)


def test_an_install_is_foretold_and_words_at_hand_are_not(folder, heard, monkeypatch, capsys):
    monkeypatch.setattr(transcription, "needs_installing", lambda *_: True)
    transcription.foretell(configured(folder), is_due=True)
    assert "will first install torch" in capsys.readouterr().out
    run(folder)
    capsys.readouterr()
    transcription.foretell(configured(folder), is_due=True)
    assert capsys.readouterr().out == ""


def test_a_failed_run_resumes_and_a_finished_one_does_nothing(folder, heard):
    (folder / "fail-d").touch()
    with pytest.raises(InputError, match="transcribe_dev' failed"):
        run(folder)
    assert not (folder / "data/dev/words.ctm").exists()
    (folder / "fail-d").unlink()
    run(folder)
    assert spoken(run(folder), "dev-d") == ["d"] * 20
    assert heard() == "abcd"


def test_a_users_own_words_are_kept(folder, heard):
    write_text(folder / "data/dev/words.ctm", "dev-c 1 1 1 mine\n")
    assert spoken(run(folder), "dev-c") == ["mine"]
    assert heard() == "ab"


def test_new_audio_gets_the_words_that_the_recipe_stores(folder, heard):
    work = run(folder)
    stored = read_ctm(folder / "data/dev/words.ctm")["dev-c"]
    assert transcription.transcribe_samples(say("c"), work.config["words"]) == stored


@pytest.mark.parametrize("setting", ["precision=half", "max_without_words=2"])
def test_a_bad_setting_is_named(folder, heard, setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        run(folder, f"words.{setting}")


def test_libritel_ten_second_tests_hold_the_first_words_of_their_sides(shared, tmp_path):
    for name in RECORDINGS:
        source, data = shared / "libritel/dev", tmp_path / "data" / name
        for table, copy in {"wav.scp": "", "segments": "", "utt2spk": "", "words.ctm": "corpus.ctm"}.items():
            write_text(data / (copy or table), (source / table).read_text())
    work = run(tmp_path, "words.install=false")
    for short in (name for name in work.data("dev").utterances if name.endswith("-10s")):
        whole = work.side("dev", short.removesuffix("-10s")).words()
        assert spoken(work, short) == [word for start, duration, word in whole if start + duration / 2 < 12]
