import shutil
from itertools import combinations

import pytest
from tiny_corpus import installed, run_stage, write_noise

from srefuse.errors import InputError
from srefuse.files.audio import read_audio
from srefuse.files.datadir import DataDir


def write_speakers(root, count=12, files=("a/1.wav", "a/2.wav", "b/1.wav", "b/2.wav"), seconds=3.0):
    for speaker in range(count):
        for name in files:
            write_noise(root / f"p{speaker}" / name, seconds)
    return root


def sets_of(work):
    return [DataDir(work / "data" / name) for name in ("background", "dev", "eval")]


def assert_is_a_fair_protocol(work, crosses_sessions=True):
    for one, other in combinations(sets_of(work), 2):
        assert not set(one.speaker.values()) & set(other.speaker.values())
    for data in sets_of(work)[1:]:
        assert "1side-1side" in data.conditions
        for condition in data.conditions:
            kind = data.enrolment_kind(condition)
            models, tests, labels = data.trials(condition)
            assert set(labels) == {0, 1}
            for model, test, label in zip(models, tests, labels, strict=True):
                sides = data.enrolments[kind][model]
                assert len(sides) == {"3side": 3, "8side": 8}.get(kind, 1)
                for side in sides:
                    assert (data.speaker[side] == data.speaker[test], data.gender[side]) == (label, data.gender[test])
                    assert data.segment[side][:2] != data.segment[test][:2]
                    assert not crosses_sessions or data.session[side] != data.session[test]


def test_sessions_genders_and_all_seven_conditions(tmp_path):
    files = [f"{session}/{number}.wav" for session in "abcde" for number in range(2)]
    corpus = write_speakers(tmp_path / "in", 16, files, seconds=18)
    (corpus / "spk2gender").write_text(
        "".join(f"p{number} {'Female' if number % 2 else 'M'}\n" for number in range(16))
    )
    assert "8 for background, 4 for dev, 4 for eval" in run_stage(corpus, tmp_path / "work")
    assert_is_a_fair_protocol(tmp_path / "work")
    for data in sets_of(tmp_path / "work"):
        assert list(data.gender.values()).count("f") * 2 == len(data.gender)
    assert (len(data.conditions), set(data.duration.values())) == (7, {12, 18})


def test_a_messy_folder(tmp_path):
    corpus = write_speakers(tmp_path / "in" / "wav", 9)
    for speaker in ("José García", "José_García", '#O\'Brien, "Bo"; $(x)'):
        for name in ("take 1.FLAC", "take 1.ogg", "later/take.mp3"):
            write_noise(corpus / speaker / name, 4, 22050)
    for junk in ("p0/._1.wav", "p0/notes.txt", "__MACOSX/p0/1.wav"):
        (corpus / junk).parent.mkdir(parents=True, exist_ok=True)
        (corpus / junk).write_text("junk")
    (corpus / "p2/loop").symlink_to(corpus)
    shutil.copy(corpus / "p3/a/1.wav", corpus / "p3/b/again.wav")
    notes = run_stage(corpus.parent, tmp_path / "work")
    assert all(words in notes for words in ("left out 1 utterance(s) with the same", "no genders"))
    assert_is_a_fair_protocol(tmp_path / "work")
    sets = sets_of(tmp_path / "work")
    assert sum(len(set(data.speaker.values())) for data in sets) == 12
    assert sum(len(read_audio(source)) > 0 for data in sets for source in data.source.values()) == 45


def test_one_long_recording_a_speaker_is_cut_and_called_optimistic(tmp_path):
    notes = run_stage(write_speakers(tmp_path / "in", files=["talk.wav"], seconds=20), tmp_path / "work")
    assert all(words in notes for words in ("12 were cut into sides of about 5 s", "error rates are optimistic"))
    assert_is_a_fair_protocol(tmp_path / "work", crosses_sessions=False)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"count": 11}, "found 11 speaker.*At least 12"),
        ({"files": ["only.wav"]}, "0 can be tested"),
        ({"seconds": 1.5}, "have 36 s of audio and need 60 s"),
    ],
)
def test_too_little_data_says_how_much_is_needed(tmp_path, layout, message):
    with pytest.raises(InputError, match=f"too little data: .*{message}"):
        run_stage(write_speakers(tmp_path / "in", **layout), tmp_path / "work")


def test_changes_to_the_folder_are_noticed_and_nothing_else_changes_the_result(tmp_path):
    corpus, work = write_speakers(tmp_path / "in"), tmp_path / "work"
    run_stage(corpus, work)
    first = installed(work)
    (corpus / "p0/a/3.wav").write_text("not audio")
    with pytest.raises(InputError, match=r"3\.wav"):
        run_stage(corpus, work)
    assert "dropped 1 unreadable" in run_stage(corpus, work, "drop_unreadable = true")
    assert installed(work) == first
    (corpus / "p0/a/3.wav").unlink()
    run_stage(corpus, work, "split_seed = 1", "max_nontargets = 7")
    assert installed(work)["dev/utt2spk"] != first["dev/utt2spk"]
    assert installed(work)["dev/trials/1side-1side"].count("nontarget") == 7


def test_a_single_data_directory_with_paths_from_its_recipe(tmp_path):
    calls = [(f"{speaker}_{call}", f"p{speaker}/{call}.wav") for speaker in range(1, 14) for call in (1, 2)]
    write_speakers(tmp_path / "egs/audio", 14, ["1.wav", "2.wav"], seconds=6)
    tables = {
        "wav.scp": [f"{call} cat audio/{path} |" if call == "1_1" else f"{call} audio/{path}" for call, path in calls],
        "segments": [f"{call}_{start} {call} {start} {start + 3}" for call, _ in calls for start in (0, 3)],
        "utt2spk": [f"{call}_{start} {call.partition('_')[0]}" for call, _ in calls for start in (0, 3)],
    }
    (folder := tmp_path / "egs/data/train").mkdir(parents=True)
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines))
    assert "each recording counts as a session" in run_stage(folder, tmp_path / "work")
    assert_is_a_fair_protocol(tmp_path / "work")
    sources = [source for data in sets_of(tmp_path / "work") for source in data.source.values()]
    assert [len(read_audio(source)) for source in sources] == [48000] * 26
