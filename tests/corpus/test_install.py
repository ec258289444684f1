import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import xxhash
from tiny_corpus import installed, replace_in, run_stage, write_corpus, write_noise

from srefuse.corpus import stamps
from srefuse.corpus.recordings import Inspector
from srefuse.errors import InputError
from srefuse.files.datadir import DataDir

PREPARE = Path(__file__).resolve().parents[2] / "local" / "prepare.py"


@pytest.fixture
def done(tmp_path):
    corpus, work = write_corpus(tmp_path / "corpus"), tmp_path / "work"
    run_stage(corpus, work)
    return corpus, work


def states(folder):
    return stamps.file_states(path for path in [folder, *folder.rglob("*")] if path.name != ".lock")


def test_a_rerun_writes_nothing(done):
    corpus, work = done
    subprocess.run([sys.executable, PREPARE, corpus, work], check=True, capture_output=True)
    before = states(work)
    result = subprocess.run([sys.executable, PREPARE, corpus, work], capture_output=True, text=True)
    assert ("| dev " in result.stdout, states(work)) == (True, before)


def test_the_corpus_is_never_written_to(done):
    corpus, work = done
    before = states(corpus)
    run_stage(corpus, work, force=True)
    assert states(corpus) == before


def test_only_new_content_changes_a_stamp_and_only_its_file_is_read(done, monkeypatch):
    corpus, work = done
    before, read, inspect = installed(work), [], Inspector._inspect_one
    monkeypatch.setattr(Inspector, "_inspect_one", lambda self, path: read.append(path) or inspect(self, path))
    path = corpus / "audio/dev1_a.wav"
    path.touch()
    run_stage(corpus, work)
    assert (installed(work), read) == (before, [str(path)])
    old = path.stat()
    path.write_bytes(path.read_bytes()[:-2] + b"ab")
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    run_stage(corpus, work)
    assert [name for name, text in installed(work).items() if text != before[name]] == ["dev/reco2stamp"]


def test_an_edited_table_is_kept_until_forced(done):
    corpus, work = done
    original = installed(work)
    replace_in(work / "data/dev/segments", "dev1_a 0.25 1.5", "dev1_a 1.0 1.5")
    assert "using your own dev/segments" in run_stage(corpus, work)
    assert DataDir(work / "data/dev").duration["dev1_a"] == 0.5
    assert "your own" not in run_stage(corpus, work, force=True)
    assert installed(work) == original and "dev1_a 1.0" in (work / "data/dev/.segments.yours").read_text()


@pytest.mark.parametrize("is_seen_first", [True, False])
def test_an_edited_table_does_not_hide_a_later_change_to_the_corpus(done, is_seen_first):
    corpus, work = done
    replace_in(work / "data/dev/segments", "dev1_a 0.25 1.5", "dev1_a 1.0 1.5")
    if is_seen_first:
        run_stage(corpus, work)
    time.sleep(0.02)  # for the file system's clock
    replace_in(corpus / "dev/segments", "dev1_b 0.25", "dev1_b 0.5")
    with pytest.raises(InputError, match=r"data/dev/segments is your own file, and .* have changed"):
        run_stage(corpus, work)
    (work / "data/dev/segments").touch()
    assert "using your own dev/segments" in run_stage(corpus, work)


def test_a_users_notes_and_problems_are_not_lost(done):
    corpus, work = done
    for name in ("notes.txt", "problems.txt"):
        (work / "data" / name).write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt is not the file that the recipe wrote"):
        run_stage(corpus, work)
    run_stage(corpus, work, force=True)
    assert [(work / "data" / name).read_text() for name in (".notes.txt.yours", "problems.txt")] == ["mine", "mine"]


def test_force_gets_past_a_damaged_list_of_the_tables(done):
    corpus, work = done
    (work / "data/.tables.json").write_text("{")
    with pytest.raises(InputError, match="--force"):
        run_stage(corpus, work)
    assert run_stage(corpus, work, force=True) == run_stage(corpus, work)


def test_the_tables_of_0_2_0_are_known_for_the_recipes(done):
    corpus, work = done
    hashes = {name: [xxhash.xxh3_128_hexdigest(text.encode())] for name, text in installed(work).items()}
    stamps.save_record(work / "data/.written.json", {"files": hashes})
    shutil.rmtree(work / ".records")
    (work / "data/.tables.json").unlink()
    replace_in(corpus / "dev/utt2session", "-call", "-other")
    replace_in(work / "data/eval/utt2session", "-call", "-mine")
    assert "using your own eval/utt2session in" in run_stage(corpus, work)
    assert "-other" in installed(work)["dev/utt2session"]


def test_another_corpus_is_refused_and_a_copied_or_moved_one_carries_on(done, tmp_path):
    corpus, work = done
    before = installed(work)
    other = write_corpus(tmp_path / "other")  # the same tables, and other audio
    relabelled = shutil.copytree(corpus, tmp_path / "relabelled")
    replace_in(relabelled / "dev/utt2session", "-call", "-other")
    for name in (other, relabelled, "demo"):
        with pytest.raises(InputError, match="holds the work on another corpus"):
            run_stage(name, work)
    assert installed(work) == before

    copy = shutil.copytree(corpus, tmp_path / "copy")
    run_stage(copy, work)
    moved = copy.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="another corpus"):
        run_stage(other, work)
    write_noise(moved / "audio/dev1_a.wav", 2)
    run_stage(moved, work)
    assert str(moved) in installed(work)["dev/wav.scp"]


def test_audio_named_by_an_edited_table_is_followed(done, tmp_path):
    corpus, work = done
    replace_in(work / "data/eval/wav.scp", str(corpus / "audio/eval1_a.wav"), str(tmp_path / "own.wav"))
    seen = {installed(work)["eval/reco2stamp"]}
    for seconds in (2, 3):
        write_noise(tmp_path / "own.wav", seconds)
        run_stage(corpus, work)
        seen.add(installed(work)["eval/reco2stamp"])
    assert (len(seen), DataDir(work / "data/eval").duration["eval1_a"]) == (3, 3)


def test_a_bad_edit_is_named_by_stage_0_and_by_any_reader(done):
    corpus, work = done
    replace_in(work / "data/dev/utt2spk", "dev1_a dev1\n", "")
    for read in (lambda: run_stage(corpus, work), lambda: DataDir(work / "data/dev").enrolments):
        with pytest.raises(InputError, match="data/dev/enroll/1side:1: utterance 'dev1_a' is not in utt2spk"):
            read()


def test_only_its_own_files_are_removed_and_a_deleted_one_returns(done):
    corpus, work = done
    others = {"dev/words.ctm": "from stage 2", "dev/mfcc.ark": "", "dev/trials/1side-mine": "dev1 dev1_b target\n"}
    for name, text in others.items():
        (work / "data" / name).write_text(text)
    expected = installed(work)
    del expected["dev/utt2session"]
    (corpus / "dev/utt2session").unlink()
    (work / "data/eval/utt2spk").unlink()
    run_stage(corpus, work)
    assert installed(work) == expected
    run_stage(corpus, work, force=True)
    assert installed(work) == expected


@pytest.mark.parametrize("survivors", [0, 1, 2, 3, 4])
def test_a_half_finished_install_is_not_taken_for_an_edit(done, tmp_path, survivors):
    corpus, work = done
    for name in ("background", "dev", "eval"):
        replace_in(corpus / name / "utt2session", "-call", "-first")
    killer = f"""
import os, runpy, sys
rename, calls = os.replace, iter(range({survivors}))
def replace(source, target):
    if "utt2session" in str(target) and next(calls, None) is None:
        os.kill(os.getpid(), 9)
    rename(source, target)
os.replace = replace
runpy.run_path({str(PREPARE)!r}, run_name="__main__")
"""
    assert subprocess.run([sys.executable, "-c", killer, corpus, work]).returncode == -9
    for name in ("background", "dev", "eval"):
        replace_in(corpus / name / "utt2session", "-first", "-second")
    assert run_stage(corpus, work) == run_stage(corpus, tmp_path / "fresh")
    assert installed(work) == installed(tmp_path / "fresh")


def test_a_built_corpus_is_made_once_even_if_the_work_folder_moves(tmp_path, monkeypatch):
    builds = []
    builder = SimpleNamespace(build=lambda out, settings: builds.append(write_corpus(out)))
    monkeypatch.setitem(sys.modules, "prepare_demo", builder)
    run_stage("demo", tmp_path / "old")
    before = installed(tmp_path / "old")["dev/reco2stamp"]
    work = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    run_stage("demo", work)
    assert (len(builds), installed(work)["dev/reco2stamp"]) == (1, before)
    assert str(work / "corpus/audio") in installed(work)["dev/wav.scp"]
    (work / "corpus/audio/dev1_a.wav").unlink()
    run_stage("demo", work)
    run_stage("demo", work, "demo_scale = 2")
    assert len(builds) == 3
    replace_in(work / "corpus/dev/utt2session", "-call", "-mine")
    with pytest.raises(InputError, match="utt2session is not a file that the recipe wrote"):
        run_stage("demo", work)


def test_a_folder_called_corpus_that_is_not_ours_is_left_alone(tmp_path):
    write_noise(tmp_path / "corpus/precious.wav")
    with pytest.raises(InputError, match="stage 0 did not make"):
        run_stage("demo", tmp_path, force=True)
    assert (tmp_path / "corpus/precious.wav").exists()
