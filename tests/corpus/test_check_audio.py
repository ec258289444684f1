"""Stage 0 on a corpus's recordings: damage, copies, channels and pipes."""

import os
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from tiny_corpus import installed, refusal, replace_in, run_stage, write_noise

from srefuse.errors import InputError
from srefuse.files.audio import read_audio
from srefuse.files.datadir import DataDir


def test_unreadable_audio_stops_the_run_or_is_dropped_with_a_count(corpus, work):
    (corpus / "audio/eval1_a.wav").write_bytes(b"")
    os.truncate(corpus / "audio/eval13_b.wav", 5000)
    assert all(words in refusal(corpus, work) for words in ("is empty", "cut off", "corpus.drop_unreadable=true"))
    notes = run_stage(corpus, work, "drop_unreadable = true")
    assert "eval: dropped 2 unreadable recording(s), with 2 utterance(s) and 5 trial(s)" in notes
    assert DataDir(work / "data/eval").trials("1side-1side")[:2] == (["eval13"] * 3, ["eval1_b", "eval1_c", "eval13_c"])
    assert "eval13_b.wav" in (work / "data/dropped.txt").read_text()


def test_damage_inside_a_file_is_found_by_decoding(corpus, work):
    soundfile.write(corpus / "audio/eval1_a.wav", [0.0, np.nan], 8000, "FLOAT")
    run_stage(corpus, work)
    with pytest.raises(InputError, match="not numbers"):
        run_stage(corpus, work, "decode_audio = true")


def test_silent_clipped_and_very_short_audio_is_let_through(corpus, work):
    for name in ("background1_a", "dev1_a", "eval1_a"):  # equal by chance
        soundfile.write(corpus / f"audio/{name}.wav", np.zeros(12000), 8000)
    for name, samples in {"eval1_b": np.zeros(0), "eval1_c": [0.5], "eval13_a": np.tile([1.0, -1.0], 8000)}.items():
        soundfile.write(corpus / f"audio/{name}.wav", samples, 8000)
    assert "eval: 2 utterance(s) are shorter than 1 s" in run_stage(corpus, work)
    assert DataDir(work / "data/eval").duration["eval1_b"] == 0


def test_a_copy_under_another_name_is_the_same_recording(corpus, work):
    shutil.copy(corpus / "audio/background1_a.wav", corpus / "audio/eval1_c.wav")
    assert refusal(corpus, work) == "'background1_a' in background and 'eval1_c' in eval are the same recording"


def test_the_two_channels_of_a_call_may_lie_in_two_sets(corpus, work):
    write_noise(corpus / "audio/dev1_a.wav", channels=2)
    replace_in(corpus / "eval/wav.scp", "audio/eval1_a", "audio/dev1_a")
    assert "--set corpus.channel=A" in refusal(corpus, work)
    assert "same recording" in refusal(corpus, work, 'channel = "A"')
    (corpus / "eval/reco2channel").write_text("eval1_a b\n")
    run_stage(corpus, work, 'channel = "A"')
    assert (installed(work)["dev/reco2channel"], installed(work)["eval/reco2channel"]) == ("dev1_a A\n", "eval1_a B\n")


def test_a_pipe_with_segments_and_relative_paths(corpus, work):
    replace_in(corpus / "dev/wav.scp", "audio/dev1_a.wav", "cat 'audio/dev1_a.wav' |")
    run_stage(corpus, work)
    dev, before = DataDir(work / "data/dev"), installed(work)["dev/reco2stamp"]
    assert (len(read_audio(dev.source["dev1_a"])), dev.duration["dev1_a"]) == (12000, 1.25)
    write_noise(corpus / "audio/dev1_a.wav", 2)
    run_stage(corpus, work)
    assert installed(work)["dev/reco2stamp"] != before


def test_stereo_of_two_equal_channels_needs_none_named(corpus, work):
    samples, rate = soundfile.read(corpus / "audio/eval1_a.wav")
    soundfile.write(corpus / "audio/eval1_a.wav", np.column_stack([samples, samples]), rate)
    run_stage(corpus, work)
    assert read_audio(DataDir(work / "data/eval").source["eval1_a"]).tolist() == samples.tolist()


def test_kaldi_gets_each_recordings_own_samples_whatever_its_format(corpus, work, kaldi, tmp_path):
    write_noise(corpus / "audio/eval1_a.wav", channels=2)
    write_noise(corpus / "audio/eval1_b.wav", channels=2, format="NIST", subtype="ULAW")
    write_noise(corpus / "audio/eval1_c.wav", format="FLAC")
    write_noise(corpus / "audio/eval13_a.wav", channels=2)
    replace_in(corpus / "eval/wav.scp", "audio/eval13_a.wav", "cat audio/eval13_a.wav |")
    (corpus / "eval/reco2channel").write_text("eval1_a B\neval1_b B\neval13_a B\n")
    run_stage(corpus, work)
    sources = DataDir(work / "data/eval").source
    assert sources["eval1_b"] == (str(corpus / "audio/eval1_b.wav"), "B")
    for name, source in sources.items():
        soundfile.write(tmp_path / f"{name}.wav", (read_audio(source) * 32768).astype("i2"), 8000)
    (tmp_path / "plain.scp").write_text("".join(f"{name} {tmp_path / name}.wav\n" for name in sources))
    command = [kaldi / "compute-mfcc-feats", "--sample-frequency=8000", "--dither=0"]
    ours, plain = (
        subprocess.run([*command, f"scp:{scp}", "ark:-"], capture_output=True, check=True, env={}).stdout
        for scp in (work / "data/eval/wav.scp", tmp_path / "plain.scp")
    )
    assert (ours, ours.count(b"\0BFM")) == (plain, 6)
