"""Stage 0 on a corpus's tables: each usual fault gets the right result or a clear message."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from tiny_corpus import installed, refusal, replace_in, run_stage, write_corpus

from srefuse.errors import InputError
from srefuse.files.audio import read_audio
from srefuse.files.datadir import DataDir

REPOSITORY = Path(__file__).resolve().parents[2]


def tables_of(corpus):
    return sorted(path for path in corpus.glob("*/**/*") if path.is_file() and path.suffix != ".wav")


def test_the_installed_set(corpus, work):
    rows = [line.replace("|", "").split() for line in run_stage(corpus, work).splitlines() if line.startswith("| ")]
    assert rows[0] == ["set", "speakers", "female", "male", "sessions", "utterances", "hours", "conditions", "trials"]
    assert rows[2] == ["dev", "2", "1", "1", "6", "6", "0.002", "1", "8"]
    dev = DataDir(work / "data" / "dev")
    assert dev.utterances[:4] == ["dev13_a", "dev13_b", "dev13_c", "dev1_a"]
    assert (dev.speaker["dev1_a"], dev.gender["dev13_a"], dev.duration["dev1_a"]) == ("dev1", "f", 1.25)
    assert (dev.segment["dev1_a"], dev.handset) == (("dev1_a", 0.25, 1.5), {})
    assert DataDir(work / "data" / "eval").segment["eval1_a"] == ("eval1_a", 0, None)
    assert dev.enrolments == {"1side": {"dev1": ["dev1_a"], "dev13": ["dev13_a"]}}
    assert dev.trials(dev.conditions[0])[2].tolist() == [1, 1, 0, 0, 0, 0, 1, 1]
    assert len(read_audio(dev.source["dev1_a"])) == 12000
    assert installed(work)["dev/corpus.ctm"].startswith("dev13_a 1 0.250 0.500 hello\n")


def test_kaldi_reads_the_installed_set(tmp_path, work, kaldi):
    run_stage(write_corpus(tmp_path / "corpus"), work)
    dev = work / "data" / "dev"
    steps = [
        f"extract-segments scp:{dev}/wav.scp {dev}/segments ark:-",
        "compute-mfcc-feats --sample-frequency=8000 ark:- ark:-",
        "feat-to-len ark,s:- ark,t:-",
    ]
    output = subprocess.check_output(" | ".join(steps), shell=True, text=True, env={"PATH": str(kaldi)}).split()
    assert (output[::2], set(output[1::2])) == (DataDir(dev).utterances, {"123"})


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
    "tabs": lambda text: text.replace(" ", "\t").rstrip(),
    "commas": lambda text: text.replace(" ", ","),
    "quoted": lambda text: "".join(" ".join(f'"{f}"' for f in line.split()) + "\n" for line in text.splitlines()),
    "spelled": lambda text: text.replace(" m\n", " Male\n").replace(" f\n", " F\n").replace(" target", " Tgt"),
    "numbers": lambda text: text.replace(" target", " 1").replace(" nontarget", " 0"),
    "unsorted": lambda text: text if "target" in text else "".join(reversed(text.splitlines(keepends=True))),
    "joined twice": lambda text: f"\ufeff{text}\ufeff{text}",
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_tables_saved_another_way_install_the_same(corpus, work, tmp_path, style):
    run_stage(corpus, tmp_path / "clean")
    for path in tables_of(corpus):
        path.write_bytes(SAVED_AS[style](path.read_text()).encode())
    run_stage(corpus, work)
    assert installed(work) == installed(tmp_path / "clean")


@pytest.mark.parametrize("name", ["Zoë O'Neil", '"Zoë O\'Neil"', "Zoe\u0308  O'Neil", "Zoë, O'Neil"])
def test_a_speakers_name_in_every_table(corpus, work, name):
    replace_in(corpus / "dev/utt2spk", " dev1\n", f" {name}\n")
    for table in ("spk2utt", "spk2gender", "enroll/1side", "trials/1side-1side"):
        replace_in(corpus / "dev" / table, "dev1 ", f"{name} ")
    run_stage(corpus, work)
    dev = DataDir(work / "data" / "dev")
    assert dev.speaker["dev1_a"] == dev.trials("1side-1side")[0][0] == "Zoë_O'Neil"
    assert dev.gender["dev1_a"] == "m"


FAULTS = [
    ("background/utt2spk", "background1_a background1\n", "background1_a background1\nbackground1_a x\n", "repeated"),
    ("background/wav.scp", "background1_b audio", "stranger audio", "'background1_b' is not in wav.scp"),
    ("background/spk2gender", " m", " x", "spk2gender:1: 'x' is not a gender"),
    ("dev/spk2gender", "dev13 f\n", "", "lacks speaker 'dev13'"),
    ("dev/spk2utt", "dev1_c", "dev13_c", "'dev1' has 'dev13_c', but utt2spk gives it to 'dev13'"),
    ("dev/segments", "dev1_a 0.25 1.5", "dev1_a 0.25 2.1", "'dev1_a' runs from 0.25 to 2.1 s, past the end"),
    ("dev/segments", "dev1_b 0.25 1.5", "dev1_b 1.5 0.25", "segments:2: '1.5 0.25' is not a start and a later end"),
    ("dev/segments", "dev1_c 0.25", "other 0.25", "segments:3: recording 'other' is not in wav.scp"),
    ("dev/words.ctm", "dev1_a 1 0.25", "dev1_a 1 soon", "words.ctm:1: expected"),
    ("dev/wav.scp", "audio/dev13_a.wav", "echo broken >&2; false |", "failed with status 1: broken"),
    ("eval/wav.scp", "audio/eval1_a.wav", "audio/absent.wav", "absent.wav: No such file"),
    ("eval/wav.scp", "audio/eval1_b.wav", "audio/dev13_b.wav", "'dev13_b' in dev are the same recording"),
    ("eval/enroll/1side", "eval13_a", "eval13_z", "1side:2: utterance 'eval13_z' is not in utt2spk"),
    ("eval/trials/1side-1side", "eval13 eval1_b", "eval2 eval1_b", "1side-1side:5: model 'eval2' is not enrolled"),
    ("eval/utt2spk", "eval13_c eval13", "eval13_c dev1", "speaker 'dev1' is in both dev and eval"),
]


def test_one_message_lists_every_fault(corpus, work):
    for table, old, new, _ in FAULTS:
        replace_in(corpus / table, old, new)
    message = refusal(corpus, work)
    assert [expected for *_, expected in FAULTS if expected not in message] == []


@pytest.mark.parametrize(
    "table", ["utt2spk", "spk2utt", "spk2gender", "wav.scp", "segments", "enroll/1side", "trials/1side-1side"]
)
def test_an_empty_table_is_one_problem(corpus, work, table):
    (corpus / "dev" / table).write_text("\n")
    assert refusal(corpus, work) == f"{corpus}/dev/{table} is empty"


def test_many_faults_of_a_kind_are_counted_and_kept_in_a_file(corpus, work):
    with (corpus / "eval/trials/1side-1side").open("a") as file:
        file.writelines(f"eval1 ghost{number} target\n" for number in range(100))
    (corpus / "audio/eval1_a.wav").unlink()
    assert all(words in refusal(corpus, work) for words in ("101 problems", "80 more like that", "eval1_a.wav"))
    assert len((work / "data/problems.txt").read_text().splitlines()) == 101


def test_a_missing_set_and_a_dev_without_nontargets(corpus, work):
    shutil.rmtree(corpus / "background")
    replace_in(corpus / "dev/trials/1side-1side", "nontarget", "unknown")
    assert all(words in refusal(corpus, work) for words in ("background is missing", "both target and nontarget"))


def test_a_wrong_corpus_path(corpus, work, tmp_path):
    (tmp_path / "empty").mkdir()
    for path, message in {
        "": "empty text",
        "libirspeech": "did you mean 'librispeech'",
        tmp_path / "absent": "there is no folder",
        tmp_path / "empty": "holds no audio",
        corpus / "audio": "in a folder of their own",
        corpus / "dev/wav.scp": "is a file",
        tmp_path: "overlap",
        shutil.copytree(corpus, tmp_path / "a\tb"): "cannot hold this name",
    }.items():
        assert message in refusal(path, work)


def test_genders_are_in_every_set_or_in_none(corpus, work):
    (corpus / "dev/spk2gender").unlink()
    assert "no spk2gender in dev" in run_stage(corpus, work)
    assert set(DataDir(work / "data/eval").gender.values()) == {"u"}


def test_optional_parts_are_carried(corpus, work):
    shutil.copytree(corpus / "background", corpus / "cohort")
    parts = {
        "background/subsets/ubm": "background1_a\n",
        "eval/trial_subsets/1side-1side.common": "eval1 eval1_b\n",
        "eval/nist_ids": "eval1 T1999\neval1_b ozza B\n",
        "eval/text": "eval1_a well, hello\n",
    }
    for name, text in {**parts, "notes.txt": "a remark\n"}.items():
        (corpus / name).parent.mkdir(exist_ok=True)
        (corpus / name).write_text(text)
    assert run_stage(corpus, work).count("a remark") == 1
    assert parts.items() <= installed(work).items()
    assert installed(work)["cohort/utt2spk"] == installed(work)["background/utt2spk"]


def test_words_keyed_by_utterance_are_timed_from_the_recording(corpus, work):
    replace_in(corpus / "dev/wav.scp", "dev1_a audio", "call audio")
    replace_in(corpus / "dev/segments", "dev1_a 0.25", "call 0.25")
    run_stage(corpus, work)
    assert installed(work)["dev/corpus.ctm"].startswith("call 1 0.500 0.500 hello\n")


def test_labels_that_disagree_with_the_speakers_are_counted(corpus, work):
    assert "disagree" not in run_stage(corpus, work)
    replace_in(corpus / "eval/trials/1side-1side", "eval1_b target", "eval1_b nontarget")
    assert "eval: the labels of 1 trial(s) disagree with utt2spk" in run_stage(corpus, work)


def test_a_title_with_no_header_is_suspected(corpus, work):
    replace_in(corpus / "eval/utt2spk", "eval1_a", "our recordings\neval1_a")
    assert "title or header" in refusal(corpus, work)


def test_a_bad_setting_is_named(corpus, work):
    assert "corpus.channel" in refusal(corpus, work, 'channel = "both"')


def test_the_check_alone(corpus):
    command = [sys.executable, REPOSITORY / "utils/validate_data_dir.py"]
    assert subprocess.run([*command, corpus], capture_output=True).returncode == 0
    (corpus / "audio/dev1_a.wav").unlink()
    assert subprocess.run([*command, "--no-audio", corpus / "dev"], capture_output=True).returncode == 0
    result = subprocess.run([*command, corpus / "dev"], capture_output=True, text=True)
    assert (result.returncode, "dev1_a.wav: No such file" in result.stderr) == (2, True)


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 99),
    st.integers(0, 999),
    st.integers(0, 30),
    st.sampled_from(["", " ", "\n", '"', "'", ",", "#", "-1", "1e99", "nan", "é", "\0", "~", "dev1_a", " target\n"]),
)
def test_a_damaged_table_installs_readable_sets_or_is_refused(corpus, work, which, place, length, insert):
    path = (paths := tables_of(corpus))[which % len(paths)]
    text = path.read_text()
    place %= len(text)
    path.write_text(text[:place] + insert + text[place + length :], "utf-8")
    try:
        run_stage(corpus, work)
    except InputError:
        return
    finally:
        path.write_text(text)
    for name in ("background", "dev", "eval"):
        data = DataDir(work / "data" / name)
        assert list(data.duration) == list(data.segment) == list(data.gender) == data.utterances
        assert all(data.trials(condition)[0] for condition in data.conditions)


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("spk2gender", "spk2gender.txt"),
        ("spk2gender", "Speaker_to_Sex.CSV"),
        ("utt2spk", "UTT2SPK"),
        ("segments", "segments.tsv"),
        ("wav.scp", "wav.scp.txt"),
        ("enroll/1side", "enroll.lst"),
        ("trials/1side-1side", "trials/1side-1side.txt"),
        ("trials/1side-1side", "trials.txt"),
    ],
)
def test_a_table_under_another_spelling_is_used_and_watched(corpus, work, tmp_path, table, name):
    run_stage(corpus, tmp_path / "clean")
    (corpus / "dev" / table).rename(corpus / "dev" / name)
    if not any((corpus / "dev" / table).parent.iterdir()):
        (corpus / "dev" / table).parent.rmdir()
    run_stage(corpus, work)
    assert installed(work) == installed(tmp_path / "clean")
    (corpus / "dev" / name).write_text("x\n")
    with pytest.raises(InputError, match=name):
        run_stage(corpus, work)


def test_a_mistyped_or_doubled_table_is_refused_and_any_other_is_named(corpus, work):
    (corpus / "dev/spk2gender").rename(corpus / "dev/spk2gendr")
    assert "if it is spk2gender, rename it" in refusal(corpus, work)
    for name in ("spk2gender.txt", "spk2gender.csv"):
        shutil.copy(corpus / "dev/spk2gendr", corpus / "dev" / name)
    assert "could each be spk2gender" in refusal(corpus, work)
    shutil.copy(corpus / "dev/spk2gendr", corpus / "dev/spk2gender")
    assert "dev: not used: spk2gender.csv, spk2gender.txt, spk2gendr" in run_stage(corpus, work)


def test_a_third_column_in_utt2spk(corpus, work):
    replace_in(corpus / "dev/utt2spk", " dev1\n", " dev1 m\n")
    assert "utt2spk:1: expected 2 columns" in refusal(corpus, work)
