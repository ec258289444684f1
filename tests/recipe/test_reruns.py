"""A rerun redoes what a change touches, and nothing else."""

import numpy as np
import pytest
import soundfile
from recipe_runs import bursts, edited

from srefuse.files.archive import read_ark
from srefuse.files.models import load_model
from srefuse.kinds._gmm_training import stored_gmms


def arrays(path):
    return {key: array for key, _, array in read_ark(path)}


def test_the_tiny_recipe_tells_its_speakers_apart(unbroken):
    assert len(unbroken.expected) == 8
    for text in unbroken.expected.values():
        scores = np.array([float(line.split()[2]) for line in text.splitlines()]).reshape(4, 4)
        assert list(scores.argmax(axis=0)) == [0, 1, 2, 3]


def test_scores_are_the_same_at_any_nj(recipe, tmp_path):
    recipe.run("--nj", 5, work=tmp_path)
    assert recipe.scores(tmp_path) == recipe.expected


def test_nothing_changed_nothing_is_redone(recipe):
    outcome = recipe.run()
    assert not outcome.made and not outcome.shards and "yours" not in outcome.output


def test_a_setting_redoes_only_what_follows_it(recipe):
    made = recipe.steps("--set", "models.ubm_8.passes=2").made
    assert made == {name for name in recipe.first.made if "_8" in name}
    assert recipe.scores() != recipe.expected


def test_an_edited_step_is_rerun_and_an_equal_result_stops_there(recipe):
    with edited(recipe.root / "steps" / "train_background.py", lambda text: text + b"# edited\n"):
        assert recipe.steps().made == {"exp/models/ubm_mfcc.npz", "exp/models/ubm_8.npz"}


def test_edited_library_code_redoes_what_imports_it(recipe):
    module = recipe.root / "steps/libs/srefuse/numerics/gmm_scoring.py"
    with edited(module, lambda text: text.replace(b"return totals.T", b"return -totals.T")):
        assert recipe.steps().made == {name for name in recipe.first.made if "/gmm_mfcc/" in name}
    assert recipe.scores() != recipe.expected


def test_force_redoes_only_the_chosen_stages(recipe):
    made = recipe.run("--stage", 3, "--stop-stage", 4, "--force").made
    assert made == {name for name in recipe.first.made if "exp/models" in name or "supervector" in name}
    assert not recipe.steps(first="enroll").made


def test_changed_audio_is_noticed_and_segments_see_nothing_outside(recipe, tmp_path):
    before, audio = arrays(recipe.work / "data/dev/mfcc.ark"), recipe.corpus / "audio"
    samples = soundfile.read(audio / "dev0_c.wav", dtype="int16")[0]
    samples[:8000] = np.random.default_rng(0).integers(-30000, 30000, 8000)
    soundfile.write(tmp_path / "outside.wav", samples, 8000)
    soundfile.write(tmp_path / "inside.wav", bursts(99, 99, 3), 8000)
    with (
        edited(audio / "dev0_c.wav", lambda _: (tmp_path / "outside.wav").read_bytes()),
        edited(audio / "dev1_c.wav", lambda _: (tmp_path / "inside.wav").read_bytes()),
    ):
        assert "_c.wav has changed): run stage 0 first" in recipe.run("--stage", 1, status=2).output
        made = recipe.run().made
    after = arrays(recipe.work / "data/dev/mfcc.ark")
    assert [key for key in before if not np.array_equal(before[key], after[key])] == ["dev1_c"]
    assert made == {name for name in recipe.first.made if "/dev/" in name}
    recipe.renew()  # the audio is back, with a new date


def test_a_changed_gender_rescores_a_model_that_stays_the_same(recipe):
    def scores_with(genders):
        for name in ("background", "dev", "eval"):
            own = genders if name == "dev" else "ffmm"
            lines = [f"{name}{index} {gender}\n" for index, gender in enumerate(own)]
            (recipe.work / "data" / name / "spk2gender").write_text("".join(lines))
        recipe.run("--systems", "cosine_8")
        return np.loadtxt(recipe.work / "exp/scores/cosine_8/dev/1side-1side", usecols=2).reshape(4, 4)

    before, after = scores_with("ffmm"), scores_with("fmmm")
    assert list(np.abs(after - before).max(axis=1) > 1e-3) == [False, True, False, False]


def test_a_moved_work_folder_still_works(recipe, tmp_path):
    moved = recipe.work.rename(tmp_path / "another place")
    (moved / "exp/scores/gmm_mfcc/dev/1side-1side").unlink()
    outcome = recipe.run(work=moved)
    assert outcome.made == {"exp/scores/gmm_mfcc/dev/1side-1side"} and "yours" not in outcome.output
    assert recipe.scores(moved) == recipe.expected
    assert not [scp for scp in moved.rglob("*.scp") if f"{recipe.work}/" in scp.read_text()]


@pytest.mark.parametrize("limit", ["16 << 20", "0"], ids=["copied", "linked"])
def test_reuse_computes_nothing_and_a_write_stays_in_its_own_folder(recipe, tmp_path, limit):
    names, reuse = ["exp/scores/gmm_mfcc/dev/1side-1side", "data/dev/mfcc.ark"], f"reuse=['{recipe.work}']"
    originals = [(recipe.work / name).read_bytes() for name in names]
    archives = recipe.root / "steps/libs/srefuse/engine/archives.py"
    with edited(archives, lambda text: text + f"MAX_COPIED_BYTES = {limit}\n".encode()):
        outcome = recipe.run("--set", reuse, work=tmp_path)
        assert not outcome.shards and recipe.scores(tmp_path) == recipe.expected
        assert (tmp_path / names[1]).exists() == (limit != "0")
        for name in names:
            (tmp_path / name).write_text("mine")
        assert [(recipe.work / name).read_bytes() for name in names] == originals

        for name in names:
            (tmp_path / name).unlink()
        recipe.run("--set", reuse, work=tmp_path)
        for name in names:
            (recipe.work / name).write_text("mine")
        assert recipe.scores(tmp_path) == recipe.expected
        assert recipe.run("--set", reuse, work=tmp_path).made == ({names[1]} if limit == "0" else set())
    assert recipe.scores(tmp_path) == recipe.expected


def test_a_file_system_without_hard_links(recipe, tmp_path):
    options = ["--set", f"reuse=['{recipe.work}']", "--set", "systems.cosine_8.cohort_size=99"]
    outcome = recipe.run(*options, work=tmp_path, fault="no-links 0 .")
    assert outcome.shards and all("cosine_8" in name for name in outcome.shards)
    assert recipe.scores(tmp_path) == recipe.expected


def test_train_on_trains_on_its_share_alone(recipe):
    def mean_of_ubm():
        model = load_model(recipe.work / "exp/models/ubm_8.npz")
        return stored_gmms(model)["u"].weights @ stored_gmms(model)["u"].means

    share = recipe.work / "data/background/subsets/first"
    share.parent.mkdir()
    options = ["--set", "features.mfcc.normalise=none", "--systems", "cosine_8", "--stop-stage", 3]
    for speaker in ("background0", "background3"):
        share.write_text("".join(f"{speaker}_{letter}\n" for letter in "abc"))
        recipe.run(*options, "--set", "models.ubm_8.train_on=first")
        frames = [array for key, array in arrays(recipe.work / "data/background/mfcc.ark").items() if speaker in key]
        np.testing.assert_allclose(mean_of_ubm(), np.concatenate(frames).mean(axis=0), atol=0.02)
    assert "did you mean 'first'" in recipe.step("make_cohort", "--set", "models.ubm_8.train_on=frist", status=2).output


def test_scores_of_an_older_trial_list_do_not_stay_among_the_new(recipe):
    path = recipe.work / "data/eval/trials/2side-1side"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    recipe.run("--systems", "cosine_8")
    assert recipe.expected.keys() - recipe.scores().keys() == {"gmm_mfcc/eval/2side-1side"}
