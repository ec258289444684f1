"""Stage 0 on trial lists that name files, pairs or NIST's calls."""

import shutil

import pytest
from tiny_corpus import installed, refusal, replace_in, run_stage, write_noise

from srefuse.files.datadir import DataDir


@pytest.mark.parametrize(
    "line",
    [
        "{number} {model}.wav {test}.wav",
        "{number} audio/{model}.WAV ./audio/{test}.flac",
        "{model} {test} {word}",
        "{model},m,{test},A,{word}",
    ],
)
def test_a_list_of_pairs_needs_no_enrolments(corpus, work, line):
    pairs = [("eval1_a", "eval1_b", 1), ("eval1_a", "eval13_b", 0), ("eval13_a", "eval1_c", 0)]
    for name in ("enroll", "trials"):
        shutil.rmtree(corpus / "eval" / name)
    rows = [line.format(model=m, test=t, number=n, word=["imp", "tgt"][n]) for m, t, n in pairs]
    (corpus / "eval/trials").write_text("\n".join(rows))
    run_stage(corpus, work)
    data = DataDir(work / "data/eval")
    assert list(zip(*data.trials("1side-1side"), strict=True)) == pairs
    assert data.enrolments == {"1side": {"eval1_a": ["eval1_a"], "eval13_a": ["eval13_a"]}}


def test_a_file_name_that_fits_two_utterances_is_not_guessed(corpus, work):
    for name in ("eval1_a", "eval13_a"):
        write_noise(corpus / name / "00001.wav")
        replace_in(corpus / "eval/wav.scp", f"audio/{name}.wav", f"{name}/00001.wav")
    shutil.rmtree(corpus / "eval/enroll")
    (corpus / "eval/trials/1side-1side").write_text("1 eval1_a/00001.wav eval1_b\n0 00001.wav eval1_b\n")
    assert refusal(corpus, work).endswith(":2: '00001.wav' is no one utterance of the set, and there is no enroll/")


def test_a_model_that_is_tested_on_its_own_audio_is_a_caution(corpus, work):
    replace_in(corpus / "eval/trials/1side-1side", "eval1 eval1_b", "eval1 eval1_a")
    assert "caution: eval: 1 target trial(s) test a model on its own audio" in run_stage(corpus, work)


def test_a_nist_key_names_a_call_and_its_channel(corpus, work):
    write_noise(corpus / "audio/call.sph", channels=2, format="NIST")
    for name in ("eval1_b", "eval13_b"):
        replace_in(corpus / "eval/wav.scp", f"{name}.wav", "call.sph")
    (corpus / "eval/reco2channel").write_text("eval1_b A\neval13_b B\n")
    (corpus / "eval/trials/1side-1side").write_text("eval1 m CALL a tgt\neval1 m call.sph B imp\n")
    run_stage(corpus, work)
    assert installed(work)["eval/trials/1side-1side"] == "eval1 eval1_b target\neval1 eval13_b nontarget\n"
