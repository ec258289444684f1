"""Trial lists, folders and data directories as people save them, and the Python calls' arguments."""

import os

import numpy as np
import pytest
import soundfile

from srefuse.cli._speaker_options import check_outputs
from srefuse.errors import InputError
from srefuse.verification.audio import NewSide, audio_list
from srefuse.verification.layout import new_folder
from srefuse.verification.sources import named_audio, trials_of_data, trials_of_files

TRIALS = [("a.wav", "my call.wav"), ("a.wav", "b.wav")]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.wav", "b.wav", "my call.wav", "sub/UP.WAV"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / name, np.full((8000, 2), [0.25, 0.5]), 8000)
    return tmp_path


def listed(root, text):
    (root / "list").write_text(text)
    return trials_of_files(root / "list", root)


@pytest.mark.parametrize(
    "text",
    [
        "a.wav\tmy call.wav\na.wav\tb.wav\n",
        'a.wav "my call.wav"\r\n\r\n# none\r\na.wav  b.wav\r\na.wav b.wav',
        "enrolment,test\na.wav,my call.wav\n,\na.wav,b.wav\n",
        "My trials;\nfile1;file2\na.wav;my call.wav\na.wav;b.wav\n",
        "label,enrol,test\n0,a.wav,my call.wav\n1,a.wav,b.wav\n",
    ],
)
def test_a_list_needs_no_labels_and_its_names_may_hold_spaces(root, text):
    assert list(zip(*listed(root, text)[:2], strict=True)) == TRIALS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 my call.wav my call.wav\n1 a.wav b.wav\n0 b.wav a.wav\n", ":1: .*double quotes"),
        ("a.wav b.wav\na.wav my call.wav\n", ":2: .*double quotes"),
        ("a.wav b.wav sub/UP.WAV\n", "one model and one test"),
        ("a.wav\nb.wav\n", "holds no trial"),
    ],
)
def test_no_trial_is_dropped_or_misread_in_silence(root, text, message):
    with pytest.raises(InputError, match=message):
        listed(root, text)


@pytest.mark.parametrize(
    "text", ["modelid\tsegmentid\tside\nb\ta\ta\nb\ta\tb\n", "b m a.wav A\nb m a.wav B\n", "b a:A\nb a:B\n"]
)
def test_nists_lists_name_a_channel(root, text):
    trials = listed(root, text)[2]
    assert [NewSide(trials.audio[at], None, {}).samples()[0] for at in trials.columns] == [0.25, 0.5]


def test_a_name_may_lack_its_ending_and_have_backslashes(root):
    assert listed(root, "a sub\\UP\n")[2].audio == [root / "a.wav", root / "sub" / "UP.WAV"]


def test_a_data_directory_enrols_without_utt2spk_and_its_segments_must_fit(root):
    (root / "wav.scp").write_text("r a.wav\n")
    (root / "segments").write_text("one r 0 0.5\ntwo r 0.5 1.2\nlate r 0.5 9\n")
    (root / "enroll").write_text("model one two\n")
    (root / "list").write_text("model late\n")
    trials = trials_of_data(root / "list", root, None)[2]
    assert [len(NewSide(trials.audio[at], "A", {}).samples()) for at in trials.models[0].recordings] == [4000, 4000]
    with pytest.raises(InputError, match="'late' runs past the end"):
        NewSide(trials.audio[trials.columns[0]], "A", {}).samples()


def test_several_folders_are_speakers_unless_they_hold_folders(root):
    for name in ("x/1/a.wav", "x/1/b.wav", "x/2/a.wav", "y/1/a.wav", "y/2/a.wav"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    first, same, other = (each.speaker for each in named_audio(["x/1", "y/1"], by_folder=True))
    assert first == same != other
    assert [each.speaker for each in named_audio(["x"], by_folder=True)] == ["1", "1", "2"]
    with pytest.raises(InputError, match="sessions"):
        named_audio(["x", "y"], by_folder=True)


def test_a_tuple_of_files_is_no_array():
    pair = np.zeros(9), 8000
    assert audio_list(("a.wav", "b.wav")) == audio_list(iter(["a.wav", "b.wav"])) == ["a.wav", "b.wav"]
    assert (audio_list("a.wav"), audio_list(pair), audio_list((pair, pair))) == (["a.wav"], [pair], [pair, pair])
    for wrong in (pair[0], pair[::-1], (pair[0], "8000"), None):
        with pytest.raises(InputError, match="samples, rate"):
            audio_list(wrong)


def test_an_output_that_cannot_be_written_is_refused_before_the_work(root):
    os.mkfifo(root / "pipe")
    for path in (root / "pipe", root / "sub", root / "a.wav" / "new" / "scores"):
        with pytest.raises(InputError, match="folder"):
            check_outputs([path], force=True)
    with pytest.raises(InputError, match="not a folder"), new_folder(root / "a.wav" / "model"):
        pytest.fail("the work began")


def test_a_new_model_may_be_a_link_to_an_empty_folder(root):
    (root / "empty").mkdir()
    (root / "link").symlink_to("empty")
    with new_folder(root / "link") as folder:
        (folder / "models").mkdir(parents=True)
    assert (root / "link" / "models").is_dir()
