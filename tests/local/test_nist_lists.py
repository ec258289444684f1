"""Lists, keys and error lists, against NIST's real files where they are at hand."""

import gzip
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nist.build import build_lists
from nist.calls import read_calls
from nist.evaluation import read_evaluation
from nist.overlap import apart, apart_by_condition, shared_speakers
from nist.tree import Tree
from srefuse.errors import InputError

SCRIPT = Path(__file__).resolve().parents[2] / "local" / "prepare_sre06.py"
CORE = "1conv4w-1conv4w"
TINY = {
    "train/male/1conv4w.trn": "T1 kaaa.sph:A\nT2 kaab.sph:B\n",
    "trials/1conv4w-1conv4w.ndx": "T1 m oaaa A\nT1 m oaaa B\nT2 m oaaa A\nT2 m oaaa B\n",
    "sre06_model_key.txt": "t1 1conv4w 11 m eng kaaa.sph:a\nt2 1conv4w 22 m chn kaab.sph:b\n",
    "sre06_test_seg_key.txt": "oaaa 1conv4w 1 c.sph 11 m a use mixer3\noaaa 1conv4w 1 c.sph 22 m b eng mixer3\n",
}
TEST_KEY = TINY["sre06_test_seg_key.txt"]
TINY_TRIALS = {"t1 oaaa-a": "target", "t1 oaaa-b": "nontarget", "t2 oaaa-a": "nontarget", "t2 oaaa-b": "target"}


def rows(path):
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [line.split() for line in text.decode().splitlines()]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return root


def labels(root, year="sre06", condition=CORE, more=()):
    corpus = read_evaluation(Tree(year, [root, *more]), [])
    return {f"{trial.model} {trial.test}": trial.label for trial in corpus.trials.get(condition, ())}


@pytest.fixture(scope="module")
def real_lists(shared, tmp_path_factory):
    """As a user runs it: a script, from another folder."""
    folder = tmp_path_factory.mktemp("lists")
    command = [sys.executable, SCRIPT, "--lists-only", shared / "nist" / "sre06", "out"]
    return folder / "out", subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def test_sre06_core_has_every_label_of_the_reference_key(shared, real_lists):
    reference = rows(shared / "nist" / "sre06" / f"reference-key_{CORE}.txt.gz")
    truth = {(model, f"{file}-{channel}"): label for model, file, channel, label, *_ in reference}
    trials = rows(real_lists[0] / "trials" / CORE)
    assert Counter(label for *_, label in trials) == {"target": 3616, "nontarget": 47452}
    assert all(truth[model, test] == label for model, test, label in trials)
    assert {model for model, *_ in trials} == {row[0] for row in rows(real_lists[0] / "enroll" / "1conv4w")}


def test_sre06_common_condition_counts_both_codes_for_english(real_lists):
    label = {(model, test): label for model, test, label in rows(real_lists[0] / "trials" / CORE)}
    common = rows(real_lists[0] / "trial_subsets" / f"{CORE}.common")
    assert Counter(label[model, test] for model, test in common) == {"target": 1846, "nontarget": 21841}


def test_sre06_trials_of_unknown_truth_are_counted_and_left_out(shared, real_lists):
    out, printed = real_lists
    assert not (out / "trials" / "10sec4w-10sec4w").exists()  # this copy of the key lacks those segments
    assert "10sec4w-10sec4w: 0 of 33,555 listed trials stand" in printed
    without_pin = {row[0] for row in rows(shared / "nist" / "sre06" / "sre06_model_key.txt") if row[2] == "-"}
    assert len(without_pin) == 50
    assert without_pin.isdisjoint(row[0] for row in rows(out / "trials" / "8conv4w-1conv4w"))


@pytest.fixture(scope="module")
def real_sre05(shared, tmp_path_factory):
    """SRE05's lists and a participant's labels of its core trials, from which the key, not at hand, is rebuilt.

    Target trials that share a model or a side are one person's.
    """
    labelled = [(row[0], *row[2].split(":"), row[1], row[6]) for row in rows(shared / "nist/sre05/sre2005.ndx.gz")]
    targets = [row for row in labelled if row[4] == "target"]
    pin = {row[0]: index for index, row in enumerate(targets, 900_000)}  # above every real PIN
    for _ in range(3):
        of_side = {}
        for model, file, channel, *_ in targets:
            of_side[file, channel] = min(pin[model], of_side.get((file, channel), pin[model]))
        for model, file, channel, *_ in targets:
            pin[model] = min(pin[model], of_side[file, channel])
    key = "".join(f"{m} {f} eng call {c} {pin[m]} {f} xx {sex}\n" for m, f, c, sex, _ in targets)
    roots = [shared / "nist" / "sre05", write(tmp_path_factory.mktemp("key"), {"sre05-key-v7b.txt": key})]
    return read_evaluation(Tree("sre05", roots), []), labelled


def test_sre05_core_trials_all_train_the_fusion_of_sre06s_core(shared, real_sre05):
    sre05, sre06 = real_sre05[0], read_evaluation(Tree("sre06", [shared / "nist" / "sre06"]), [])
    dev = apart_by_condition(sre05, "sre05", sre06, [])
    assert dev.trials[CORE] == sre05.trials[CORE]
    assert len(apart(sre05, "sre05", "dev", {"eval": sre06}, []).trials[CORE]) < len(dev.trials[CORE]) / 4
    assert not shared_speakers(*(corpus.for_conditions(["8conv4w-1conv4w"]) for corpus in (dev, sre06)))


def test_sre05_lists_have_the_participants_labels(real_sre05):
    corpus, labelled = real_sre05
    ours = {f"{trial.model} {trial.test}": trial.label for trial in corpus.trials[CORE]}
    theirs = {f"{model} {file}-{channel}": label for model, file, channel, _, label in labelled}
    both = ours.keys() & theirs.keys()
    assert len(both) > 20_000
    assert all(ours[trial] == theirs[trial] for trial in both)


def test_sre04_models_get_their_speakers_from_their_training_files(shared, tmp_path):
    """The real key and speaker table. NIST's lists are not at hand, so each female speaker's first file is a model."""
    speakers = [row for row in rows(shared / "nist/sre04/2004_1s.txt") if row[0] == "f" and row[2][0] == "t"][:20]
    tests = {row[0]: row[5] for row in rows(shared / "nist/sre04/sre04_key-v2.txt") if row[4:7:2] == ["10", "F"]}
    lists = {
        "female/1side.trn": "".join(f"{index} {row[2]}.sph\n" for index, row in enumerate(speakers)),
        "1side-10sec.ndx": "".join(f"{index} f {test}\n" for index in range(20) for test in tests),
    }
    found = labels(write(tmp_path, lists), "sre04", "1side-10sec", more=[shared / "nist" / "sre04"])
    expected = {f"{i} {test}" for i, row in enumerate(speakers) for test, pin in tests.items() if pin == row[1]}
    assert len(found) == 20 * len(tests)
    assert {trial for trial, label in found.items() if label == "target"} == expected != set()


def test_sre04_models_of_excerpts_are_not_in_2004_1s(shared, tmp_path):
    lists = {"female/10sec.trn": "1 tzzz.sph\n", "10sec-1side.ndx": "1 f xaaa\n"}
    notes = []
    assert not read_evaluation(Tree("sre04", [write(tmp_path, lists), shared / "nist" / "sre04"]), notes).trials
    assert any("no training file of 10sec" in note and "whole sides only" in note for note in notes)


def test_placeholders_in_sre05s_key_are_skipped_and_counted(tmp_path):
    key = [
        "M1 naaa eng call a 11 naaa xx m",
        "M2 xxxx xxx xxxx x 22 xxxx xx m",  # a model with no test of its own, whose PIN only this row gives
        "M2 xxxx xxx xxxx a 22 xxxx xx m",
        "M1 naab eng call x1 11 naab xx m",
        "M1 naac eng call ? 11 naac xx m",
    ]
    files = {
        "male/1conv4w.trn": "M1 jaaa.sph:A\nM2 jaab.sph:B\n",
        f"{CORE}.ndx": "M1 M naaa A\nM2 M naaa A\n",
        "sre05-key-v7b.txt": "\n".join(key),
    }
    notes = []
    corpus = read_evaluation(Tree("sre05", [write(tmp_path, files)]), notes)
    assert [trial.label for trial in corpus.trials[CORE]] == ["target", "nontarget"]
    assert "SRE05: rows of the key that are skipped: 2 of a summed or unknown channel, 2 without a segment" in notes


def test_a_renumbered_sre04_table_labels_both_ends_or_neither(tmp_path):
    files = {
        "male/1side.trn": "1 taaa.sph\n2 taab.sph\n",
        "1side-1side.ndx": "1 m xaaa\n2 m xaaa\n2 m xaab\n",
        "sre04_key-v2.txt": "xaaa E 1 B 1s 70 M\nxaab E 2 A 1s 80 M\n",
        "speaker_list": "9 m sre2004 taaa A\n9 m 04 xaaa A\n70 m sre2004 taab A\n9 m sre2005 xaab A\n",
    }
    assert labels(write(tmp_path, files), "sre04", "1side-1side") == {"1 xaaa": "target", "2 xaaa": "nontarget"}


@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n"),
        lambda text: "# a title\n" + text.replace(" ", "\t"),
        lambda text: text.replace(" ", ";"),
        lambda text: text.replace(" m ", " Male ") * 2,
    ],
)
def test_spellings_of_the_lists_give_the_same_trials(tmp_path, change):
    assert labels(write(tmp_path, {name: change(text) for name, text in TINY.items()})) == TINY_TRIALS


def test_names_of_files_are_read_in_any_case(tmp_path):
    assert labels(write(tmp_path, {name.upper(): text for name, text in TINY.items()})) == TINY_TRIALS


@pytest.mark.parametrize(
    ("files", "gone"),
    [
        ({"model-errors.txt": "# bad\nT1\n#t2\n"}, {"t1 oaaa-a", "t1 oaaa-b"}),
        ({"testseg-errors.txt": "oaaa x x t2 x x\n"}, {"t2 oaaa-a", "t2 oaaa-b"}),
        ({"testseg-error-v1.txt": "oaaa M0000 M0000 M0000 M0000 M0000\n"}, set(TINY_TRIALS)),
        ({"sre06_model_key_v2.txt": TINY["sre06_model_key.txt"].replace("22", "-")}, {"t2 oaaa-a", "t2 oaaa-b"}),
        (
            {"sre06_test_seg_key_v2.txt": TEST_KEY + "oaaa 1conv4w 1 c.sph 33 m b eng mixer3\n"},
            {"t1 oaaa-b", "t2 oaaa-b"},
        ),
        (
            {
                "sre06_test_seg_key_v2.txt": TINY["sre06_test_seg_key.txt"]
                + "oaaa 1conv4w 1 c 1 m b e m t1 x - - 1 - bad"
            },
            {"t1 oaaa-b"},
        ),
    ],
)
def test_bad_and_unknowable_trials_are_left_out(tmp_path, files, gone):
    assert labels(write(tmp_path, TINY | files)) == {t: label for t, label in TINY_TRIALS.items() if t not in gone}


def test_the_highest_version_is_used_unless_a_key_is_named(tmp_path):
    key = TINY["sre06_model_key.txt"]
    write(tmp_path, TINY | {"sre06_model_key_v9.txt": key.replace("11", "33"), "sre06_model_key_v11.txt": key})
    assert labels(tmp_path) == TINY_TRIALS
    assert labels(tmp_path, more=[tmp_path / "sre06_model_key_v9.txt"])["t1 oaaa-a"] == "nontarget"


def test_half_a_key_labels_nothing(tmp_path):
    write(tmp_path, TINY).joinpath("sre06_test_seg_key.txt").unlink()
    assert labels(tmp_path) == dict.fromkeys(TINY_TRIALS, "unknown")


def test_a_bundle_of_years_and_a_loop_of_links(tmp_path):
    write(tmp_path / "SRE06", TINY)
    write(tmp_path / "SRE05", {"male/1conv4w.trn": "M1 jaaa.sph:A\n", "1conv4w-1conv4w-v2.ndx": "M1 M naaa A\n"})
    (tmp_path / "SRE06" / "loop").symlink_to(tmp_path)
    assert labels(tmp_path) == TINY_TRIALS
    with pytest.raises(InputError, match="is a list of SRE05, but lies under SRE06's roots"):
        labels(tmp_path / "SRE05")


def test_one_message_names_every_faulty_line(tmp_path):
    faulty = {
        "train/male/1conv4w.trn": "T1 kaaa.sph:A\nT2 kaab.sph\n",
        "trials/1conv4w-1conv4w.ndx": "T1 m oaaa\nT9 m oaaa A\n",
        "sre06_model_key.txt": "t1 1conv4w\n",
    }
    with pytest.raises(InputError) as error:
        labels(write(tmp_path, TINY | faulty))
    for place in ("1conv4w.trn:2", "1conv4w.ndx:1", "1conv4w.ndx:2", "sre06_model_key.txt:1"):
        assert place in str(error.value)


def test_a_damaged_gzipped_key_is_named(tmp_path):
    write(tmp_path, TINY | {"sre06_model_key_v2.txt.gz": gzip.compress(b"t1 1conv4w 11 m eng a\n" * 99)[:-9]})
    with pytest.raises(InputError, match=r"sre06_model_key_v2\.txt\.gz is damaged"):
        labels(tmp_path)


def test_lists_are_replaced_and_a_root_is_never_taken_for_the_output(tmp_path):
    root, out = write(tmp_path / "root", TINY), tmp_path / "out"
    build_lists(out, [root], "sre06")
    assert rows(out / "nist_ids") == [["oaaa-a", "oaaa", "a"], ["oaaa-b", "oaaa", "b"], ["t1", "T1"], ["t2", "T2"]]
    assert rows(out / "trial_subsets" / f"{CORE}.common") == [["t1", "oaaa-a"], ["t1", "oaaa-b"]]
    (root / "sre06_model_key.txt").unlink()
    build_lists(out, [root], "sre06")
    assert not list(out.glob("trial_subsets/*"))
    with pytest.raises(InputError, match="holds other files"):
        build_lists(root, [root], "sre06")
    shutil.rmtree(root / "trials")
    with pytest.raises(InputError, match=r"no trial of SRE06 \(LDC2011S09"):
        build_lists(out, [root], "sre06")


WORDS = [*sorted({word for text in TINY.values() for word in text.split()}), *',;"#\né-:']
FUZZED = [*TINY, "male/1side.trn", "1side-1side.ndx", "sre04_key.txt", "speaker_list", "sre05-key.txt", "callinfo.tbl"]
FUZZED += ["model-errors.txt", "testseg-errors.txt", "callstat.tbl", "fe_03_p1_calldata.tbl"]
TEXTS = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join) | st.binary(max_size=30)


@settings(max_examples=150, suppress_health_check=[HealthCheck.too_slow])
@given(st.dictionaries(st.sampled_from(FUZZED), TEXTS, max_size=4))
def test_any_content_is_read_or_refused(tmp_path_factory, files):
    root = write(tmp_path_factory.mktemp("fuzz"), TINY | files)
    for name in ("sre04", "sre05", "sre06", "fisher", "swbd2_phase3"):
        try:
            corpus = (read_evaluation if name.startswith("sre") else read_calls)(Tree(name, [root]), [])
        except InputError:
            continue
        assert all(trial.test in corpus.sides for trials in corpus.trials.values() for trial in trials)
