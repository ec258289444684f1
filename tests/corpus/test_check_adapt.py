"""Stage 0 on the unlabelled set, `adapt`."""

import shutil

from tiny_corpus import installed, refusal, run_stage, write_noise

from srefuse.files.datadir import DataDir


def test_an_unlabelled_set_as_a_folder_of_audio_or_as_tables(corpus, work):
    run_stage(corpus, work)
    for name in ("adapt/x.wav", "adapt/monday/x.flac"):
        write_noise(corpus / name)
    assert "genders are not used" not in run_stage(corpus, work)
    assert installed(work)["adapt/utt2spk"] == "adapt-monday-x adapt-monday-x\nadapt-x adapt-x\n"
    assert "dev/spk2gender" in installed(work)
    (corpus / "adapt/wav.scp").write_text("call x.wav\n")
    (corpus / "adapt/segments").write_text("one call 0 0.5\ntwo call 0.5 1.5\n")
    (corpus / "adapt/utt2spk").write_text("one dev1\n")
    assert "adapt: not used: utt2spk" in run_stage(corpus, work)
    adapt = DataDir(work / "data/adapt")
    assert (adapt.speaker, adapt.duration) == ({"one": "one", "two": "two"}, {"one": 0.5, "two": 1})


def test_an_unlabelled_set_may_not_be_empty_or_hold_tested_audio(corpus, work):
    (corpus / "adapt").mkdir()
    assert "holds neither wav.scp nor audio" in refusal(corpus, work)
    for name in ("background1_a", "eval1_a"):
        shutil.copy(corpus / f"audio/{name}.wav", corpus / "adapt")
    assert refusal(corpus, work) == "'adapt-eval1_a' in adapt and 'eval1_a' in eval are the same recording"
