import shlex
import shutil
from itertools import combinations, product

import pytest
import soundfile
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
        ({"count": 11}, r"found 11 speaker\(s\) \(p0, p1, p10, .*At least 12"),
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
        "trials": ["a_model_of_another_directory 1_1_0 target"],
        "segments": [f"{call}_{start} {call} {start} {start + 3}" for call, _ in calls for start in (0, 3)],
        "utt2spk": [f"{call}_{start} {call.partition('_')[0]}" for call, _ in calls for start in (0, 3)],
    }
    (folder := tmp_path / "egs/data/train").mkdir(parents=True)
    for name, lines in tables.items():
        (folder / name).write_text("\n".join(lines))
    notes = run_stage(folder, tmp_path / "work")
    assert all(words in notes for words in ("each recording counts as a session", "train: not used: trials"))
    assert_is_a_fair_protocol(tmp_path / "work")
    sources = [source for data in sets_of(tmp_path / "work") for source in data.source.values()]
    assert [len(read_audio(source)) for source in sources] == [48000] * 26


def all_of(work, table):
    return {key: value for data in sets_of(work) for key, value in getattr(data, table).items()}


def assert_suits_kaldi(work):
    """The rules of Kaldi's validate_data_dir.sh."""
    for data in sets_of(work):
        rows = {
            path.name: [line.split() for line in path.read_text().splitlines()]
            for path in data.path.glob("[a-z]*")
            if path.is_file()
        }
        assert rows["utt2spk"] == sorted(rows["utt2spk"]) == sorted(rows["utt2spk"], key=lambda row: row[::-1])
        assert rows["utt2spk"] == [[side, speaker] for speaker, *sides in rows["spk2utt"] for side in sides]
        for name in rows.keys() & {"text", "utt2dur", "segments" if "segments" in rows else "wav.scp"}:
            assert [row[0] for row in rows[name]] == [row[0] for row in rows["utt2spk"]]
        assert [row[0] for row in rows["wav.scp"]] == sorted(data.source)


PEOPLE = ["ann", "ann-b", "ann-lee", "bo", *(f"p{number}" for number in range(8))]


@pytest.mark.parametrize(
    ("path", "pattern", "sessions"),
    [
        ("{name}-2014031{day}-abc/wav/a{take}.wav", "{speaker}-{session:[0-9]{8}.*}/", 2),
        ("{name}-2014031{day}-abc/wav/a{take}.wav", "{speaker}-*-*/", 2),
        ("{sex}/{name}/{day}{take}.wav", "{gender}/{speaker}/", 4),
        ("wav/{name}/video{day}/0000{take}.wav", "wav/{speaker}/{session}/", 2),
        ("DR{day}/{letter}{name}/SA{take}.WAV", "{session}/{gender}{speaker}/*.wav", 2),
        ("a/b/{name}_{day}{take}.wav", "**/{speaker}_??", 4),
    ],
)
def test_a_pattern_names_the_speakers_sessions_and_genders(tmp_path, path, pattern, sessions):
    for (number, name), day, take in product(enumerate(PEOPLE), "12", "12"):
        sex = ["male", "Female"][number % 2]
        write_noise(tmp_path / "in" / path.format(name=name, day=day, take=take, sex=sex, letter=sex[0]), 3)
    write_noise(tmp_path / "in/stray.wav")
    if pattern == "{speaker}-*-*/":
        with pytest.raises(InputError, match="in two ways: the speaker may be 'ann' or 'ann-b'"):
            run_stage(tmp_path / "in", tmp_path / "work", f"pattern = '{pattern}'")
        pattern = "{speaker}-????????-*/"
    notes = run_stage(tmp_path / "in", tmp_path / "work", f"pattern = '{pattern}'")
    assert "left out 1 audio file(s) that the pattern does not match, such as stray.wav" in notes
    assert ("have no session" in notes) == (sessions == 4)
    speakers = all_of(tmp_path / "work", "speaker")
    assert sorted(speakers.values()) == sorted(4 * [name.replace("-", "_") for name in PEOPLE])
    assert len(set(all_of(tmp_path / "work", "session").values())) == 12 * sessions
    genders = {speakers[side]: gender for side, gender in all_of(tmp_path / "work", "gender").items()}
    assert [genders["ann"], genders["bo"]] == (["m", "f"] if "gender" in pattern else ["u", "u"])
    assert_is_a_fair_protocol(tmp_path / "work")
    assert_suits_kaldi(tmp_path / "work")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{spk}/", "unknown field 'spk'"),
        ("{session}/", "it needs {speaker}"),
        ("{speaker}/{session", "brace is not closed"),
        ("{speaker:(}/", "corpus.pattern"),
        ("wav/{speaker}/", "matches no path .* such as p0/a/1.wav"),
    ],
)
def test_a_wrong_pattern(tmp_path, pattern, message):
    with pytest.raises(InputError, match=message):
        run_stage(write_speakers(tmp_path / "in", 2), tmp_path / "work", f"pattern = '{pattern}'")


def test_folders_of_genders_are_named_and_one_number_under_both_is_two_people(tmp_path):
    for gender in ("male", "female"):
        write_speakers(tmp_path / "in" / gender, 6, [f"{day}/{gender}{take}.wav" for day in "ab" for take in "12"])
    with pytest.raises(InputError, match=r"(?s)2 speaker\(s\) \(female, male\).*corpus.pattern"):
        run_stage(tmp_path / "in", tmp_path / "work")
    run_stage(tmp_path / "in", tmp_path / "work", "pattern = '{gender}/{speaker}/'")
    assert set(all_of(tmp_path / "work", "speaker").values()) == {f"{g}_p{n}" for g in "mf" for n in range(6)}


def test_labels_are_merged_as_the_user_says(tmp_path):
    corpus = write_speakers(tmp_path / "in", 14)
    run_stage(corpus, tmp_path / "work", 'same_speakers = [["p1", "p12"], ["p13", "p12"]]')
    speakers = list(all_of(tmp_path / "work", "speaker").values())
    assert (len(set(speakers)), speakers.count("p13")) == (12, 12)
    assert_suits_kaldi(tmp_path / "work")
    with pytest.raises(InputError, match="same_speakers: unknown speaker 'P1x'; did you mean 'p1'"):
        run_stage(corpus, tmp_path / "work", 'same_speakers = [["P1x", "p12"]]')


def test_one_recording_in_two_formats_counts_once(tmp_path):
    corpus = write_speakers(tmp_path / "in", files=["1.wav", "2.wav", "3.wav", "4.wav"])
    soundfile.write(corpus / "p0/1.WAV.mp3", *soundfile.read(corpus / "p0/1.wav"))
    assert "left out 1 file(s) that repeat another in a second format" in run_stage(corpus, tmp_path / "work")
    assert {source.location[-4:] for source in all_of(tmp_path / "work", "source").values()} == {".wav"}


def write_split(root, sets, seconds=3.0, takes=4):
    """Kaldi directories beside the audio, as speechocean762 has them. sets: {name: its speakers' numbers}."""
    for name, numbers in sets.items():
        sides = {f"{number:02}{name[1]}{take}": f"{number:02}" for number in numbers for take in range(takes)}
        tables = {
            "wav.scp": [f"{side}\tWAVE/SPEAKER{speaker}/{side}.WAV" for side, speaker in sides.items()],
            "utt2spk": [f"{side} {speaker}" for side, speaker in sides.items()],
            "text": [f"{side}\tWE CALL IT BEAR" for side in sides],
            "spk2gender": [f"{number:02} {'mf'[number % 2]}" for number in numbers],
            "spk2age": [f"{number:02} 9" for number in numbers],
        }
        (root / name).mkdir(parents=True)
        for table, lines in tables.items():
            (root / name / table).write_text("\n".join(lines))
        for side, speaker in sides.items():
            write_noise(root / f"WAVE/SPEAKER{speaker}/{side}.WAV", seconds)
    return root


def speakers_of(work):
    return [sorted(map(int, set(data.speaker.values()))) for data in sets_of(work)]


def test_a_published_split_keeps_its_sets_genders_and_transcripts(tmp_path):
    corpus = write_split(tmp_path / "in/unpacked", {"train": range(13), "test": range(12, 16)})
    write_noise(corpus / "adapt/a.wav")
    notes = run_stage(corpus.parent, tmp_path / "work")
    background, dev, evaluation = speakers_of(tmp_path / "work")
    assert (sorted(background + dev), len(dev), evaluation) == (list(range(12)), 4, [12, 13, 14, 15])
    assert all(words in notes for words in ("train: not used: spk2age", "train: left out 1 speaker(s)", "| adapt"))
    assert all(data.has("text") and set(data.gender.values()) == {"m", "f"} for data in sets_of(tmp_path / "work"))
    assert_is_a_fair_protocol(tmp_path / "work")
    assert_suits_kaldi(tmp_path / "work")


def test_transcripts_follow_the_pieces_that_are_cut(tmp_path):
    run_stage(write_split(tmp_path / "in", {"train": range(12)}, seconds=16, takes=1), tmp_path / "work")
    lines = installed(tmp_path / "work")["eval/text"].splitlines()
    assert [line.split()[1:] for line in lines] == 3 * [["WE"], ["CALL"], ["IT"], ["BEAR"]]
    assert_suits_kaldi(tmp_path / "work")


@pytest.mark.parametrize(
    "sets",
    [
        {"Train": range(6), "valid": range(6, 10), "TEST": range(10, 14)},
        {"train": range(6), "dev": range(6, 10), "test": range(10, 14)},
        {"background": range(6), "dev": range(6, 10), "eval": range(10, 14)},
    ],
)
def test_three_sets_without_trials_get_them(tmp_path, sets):
    run_stage(write_split(tmp_path / "in", sets), tmp_path / "work")
    assert speakers_of(tmp_path / "work") == [list(numbers) for numbers in sets.values()]
    assert_is_a_fair_protocol(tmp_path / "work")


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"test_clean": [0], "other": [1]}, "give one to --corpus"),
        ({"train": [0], "test": [1], "evaluation": [2]}, "could each be the eval set"),
        ({"train": [0, 1], "test": [0, 1]}, "every speaker of train is tested too"),
    ],
)
def test_sets_whose_roles_are_unclear_are_refused(tmp_path, sets, message):
    with pytest.raises(InputError, match=message):
        run_stage(write_split(tmp_path / "in", sets), tmp_path / "work")


def test_voxceleb_as_it_is_published(tmp_path):
    write_speakers(tmp_path / "in/dev/wav")
    for speaker, name in product(("id1", "id2"), ("a/1.wav", "b/1.wav")):
        write_noise(tmp_path / "in/test/wav" / speaker / name)
    (tmp_path / "in/veri_test2.txt").write_text("1 id1/a/1.wav id1/b/1.wav\n0 id1/a/1.wav id2/b/1.wav\n")
    run_stage(tmp_path / "in", tmp_path / "work")
    assert (
        installed(tmp_path / "work")["eval/trials/1side-1side"] == "id1-a-1 id1-b-1 target\nid1-a-1 id2-b-1 nontarget\n"
    )
    assert [len(set(data.speaker.values())) for data in sets_of(tmp_path / "work")] == [8, 4, 2]


def test_an_unlabelled_folder_beside_the_speakers_is_no_speaker(tmp_path):
    write_noise(write_speakers(tmp_path / "in") / "Adapt/a.wav")
    write_noise(tmp_path / "in/p0/adaptation/a.wav")
    run_stage(tmp_path / "in", tmp_path / "work")
    assert len(set(all_of(tmp_path / "work", "speaker").values())) == 12
    assert installed(tmp_path / "work")["adapt/utt2spk"] == "adapt-a adapt-a\n"


def link_rooms(shared, root, is_split):
    """Sixteen volunteers, of whom some recorded several times, with a folder for each person or each recording."""
    rooms = DataDir(shared / "realspeech/rooms")
    for side, speaker in rooms.speaker.items():
        if speaker < "room16" and side.endswith(("00", "01", "02")):
            (folder := root / (side if is_split else speaker)).mkdir(parents=True, exist_ok=True)
            (folder / f"{side}.opus").symlink_to(shared / "realspeech" / rooms.locations[side])
    return root


def test_one_person_under_several_labels_stops_the_run_until_the_user_decides(shared, tmp_path):
    corpus, work = link_rooms(shared, tmp_path / "in", is_split=True), tmp_path / "work"
    with pytest.raises(InputError, match="speaker labels sound like only") as caught:
        run_stage(corpus, work)
    groups = [line.split() for line in (work / "data/alike_speakers.txt").read_text().splitlines()]
    assert len(groups) >= 3 and all(len({label[:6] for label in group}) == 1 for group in groups)
    options = [
        shlex.split(line)[1].removeprefix("corpus.") for line in str(caught.value).splitlines() if "--set" in line
    ]
    _, merge, confirm = options
    assert "none are clearly one person" in run_stage(corpus, work, confirm)
    assert "did not check that no person" in run_stage(corpus, work, 'different_speakers = ["all"]')
    assert f"merged {sum(map(len, groups)) - len(groups)} label(s)" in run_stage(corpus, work, merge)
    assert not (work / "data/alike_speakers.txt").exists()


def test_true_labels_pass_and_trials_stay_within_the_detected_gender(shared, tmp_path):
    dev = DataDir(shared / "libritel/dev")
    for speaker in sorted(set(dev.speaker.values()))[:16]:
        (folder := tmp_path / "in" / speaker).mkdir(parents=True)
        for path in sorted((shared / "libritel/audio").glob(f"{speaker}-*"))[:4]:
            (folder / path.name).symlink_to(path)
    notes = run_stage(tmp_path / "in", tmp_path / "work")
    assert all(
        words in notes for words in ("compared the voices of 16 speakers", "detected by pitch", "within a gender")
    )
    gender = {dev.speaker[side]: own for side, own in dev.gender.items()}
    for data in sets_of(tmp_path / "work")[1:]:
        models, tests, labels = data.trials("1side-1side")
        assert 0 in labels and not data.has("spk2gender")
        assert all(gender[model[:5]] == gender[test[:5]] for model, test in zip(models, tests, strict=True))


def test_the_tables_of_a_folder_of_audio_are_used_refused_or_named(tmp_path):
    corpus, work = write_speakers(tmp_path / "in"), tmp_path / "work"
    (corpus / "spk2gendr").write_text(
        "Speaker,Sex\n" + "".join(f"p{number},{'mf'[number % 2]}\n" for number in range(12))
    )
    with pytest.raises(InputError, match="if it is spk2gender, rename it"):
        run_stage(corpus, work)
    (corpus / "spk2gendr").rename(corpus / "spk2gender.csv")
    (corpus / "utt2session").write_text("x y\n")
    assert "not used, as they need wav.scp and utt2spk: utt2session" in run_stage(corpus, work)
    assert set(all_of(work, "gender").values()) == {"m", "f"}


def test_timit_as_it_is_published(tmp_path):
    for number, take in product(range(16), range(4)):
        folder = f"{'TEST' if number > 11 else 'TRAIN'}/DR{number % 3}/{'MF'[number % 2]}AN{number}"
        write_noise(tmp_path / "in" / folder / f"SX{take}.WAV", 3, 16000, format="NIST")
    run_stage(tmp_path / "in", tmp_path / "work", "pattern = '{set}/*/{gender}{speaker}/'")
    evaluation = sets_of(tmp_path / "work")[2]
    genders = {evaluation.speaker[side]: gender for side, gender in evaluation.gender.items()}
    assert genders == {"AN12": "m", "AN13": "f", "AN14": "m", "AN15": "f"}
    assert_suits_kaldi(tmp_path / "work")
