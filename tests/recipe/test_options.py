import itertools
import re
import shlex
import shutil
import sys

import pytest
import soundfile
from msgspec.structs import replace
from recipe_runs import STEPS, bursts

from srefuse.cli import _start
from srefuse.engine.config import Stage, load_config, parse_assignment, read_toml, with_likeness
from srefuse.engine.fusion_tables import fusion_table
from srefuse.engine.plan import make_plan
from srefuse.errors import InputError
from srefuse.sources import LIBRARY, find_recipe
from srefuse.stages.work import STEP_OF_SECTION


def plan_with(*assignments, systems="gmm_mfcc"):
    config = load_config(find_recipe(), list(map(parse_assignment, ["combiners=[]", *assignments])), systems)
    return make_plan(config, read_toml(find_recipe() / "conf" / "default.toml"))


@pytest.mark.parametrize(
    ("assignment", "suggestion"),
    [
        ("compres=true", "compress"),
        ("corpus.demo_scal=2", "corpus.demo_scale"),
        ("sytems.gmm_mfcc.top=3", "systems"),
        ("systems.gmm_mfc.top=3", "gmm_mfcc"),
        ("systems.gmm_mfcc.relevence=3", "relevance"),
        ("systems.gmm_tdct.relevence=3", "relevance"),  # a table that the run does not use
        ("systems.gmm_mfcc.ubm=ubm_mfc", "ubm_mfcc"),
        ("defaults.ubm.component=3", "components"),
        ("defaults.ubn.components=3", "ubm"),
        ("features.mfcc.kind=mffc", "mfcc"),
        ("without=gmm_tcdt", "gmm_tdct"),
    ],
)
def test_a_mistyped_setting_suggests_the_right_name(assignment, suggestion):
    with pytest.raises(InputError, match=re.escape(f"did you mean '{suggestion}'")):
        plan_with(assignment)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("compress=3", "'compress' takes a value like"),
        ("without=[[1]]", "'without' takes"),
        ("sets=[1]", "'sets' takes"),
        ("systems.gmm_mfcc.top=0", "top"),
        ("systems.gmm_mfcc.top=many", "top"),
        ("systems.gmm_mfcc=3", "holds named tables"),
        ("features.mfcc.kind=[1]", "unknown kind"),
        ("features.mfcc.vad=mfcc", "in a circle"),
        ("side_information=ubm_mfcc", "'ubm_mfcc' does not give one"),
        ("fusion.mine.like=primry", "did you mean 'primary'"),
        ("top", "key=value"),
        ("features.mfcc.train_on=ubm", "trains nothing"),
    ],
)
def test_a_bad_value_is_named(assignment, message):
    with pytest.raises(InputError, match=message):
        plan_with(assignment)


def test_a_projection_like_another_follows_it_in_a_run_without_words():
    plan = plan_with("projections.mine.like=mllr_pca", "side_information=mine")
    assert plan["mine"].streams == ["mllr_gmm"]


def test_a_combiner_can_be_like_another():
    layers = [parse_assignment("fusion.mine.like=class_dependent"), parse_assignment("fusion.mine.hard=true")]
    config = load_config(find_recipe(), layers, "gmm_mfcc,mine,class_dependent")
    assert fusion_table(config, "mine") == replace(fusion_table(config, "class_dependent"), hard=True)
    assert "mllr_2" in make_plan(config, config)


@pytest.mark.parametrize(
    ("step", "assignment", "message"),
    [
        ("make_cohort", "cohort.size=-1", "[cohort]: Expected `int` >= 1"),
        ("make_cohort", "sets=[]", "sets is empty"),
        ("make_cohort", "models.ubm_mfcc.train_on=ubn", "[models.ubm_mfcc] train_on: the background has no share"),
        ("make_cohort", "models.ubm_8.train_on=ubm", "has no share 'ubm'"),
        ("augment", "augment.max_seconds=0", "[augment]: Expected `float` > 0"),
        ("augment", "augment.speeds=[3]", "[augment]: Expected `float` <= 2"),
    ],
)
def test_stage_0_refuses_a_setting_out_of_range(recipe, step, assignment, message):
    assert message in recipe.step(step, "--set", assignment, status=2).output


@pytest.mark.parametrize("kind", ["os", "os.system", "../engine/tasks", "..cli.run", "base", "_channels"])
def test_a_configuration_can_name_only_kinds(kind):
    with pytest.raises(InputError, match="unknown kind"):
        plan_with(f"features.mfcc.kind={kind}")


def test_values_as_people_type_them():
    config = load_config(find_recipe(), list(map(parse_assignment, ["compress=True", " sets = dev, eval"])))
    assert (config["compress"], config["sets"]) == (True, ["dev", "eval"])
    assert plan_with("systems.gmm_mfcc.relevance=8")["gmm_mfcc"].settings["relevance"] == 8.0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--stop_stage", "3"], "did you mean '--stop-stage'"),
        (["--sytems=gmm_mfcc"], "did you mean '--systems'"),
        (["--systems", "gmm_mfc"], "did you mean 'gmm_mfcc'"),
        (["--config", "conf/iir2060.toml"], "did you mean 'conf/iir2006.toml'"),
        (["--stage", "5", "--stop-stage", "2"], "comes after"),
        (["--stage", "5"], "run stage 0 first"),
        (["--cmd", "no-such-launcher --mem 4G"], "no executable 'no-such-launcher'"),
        (["--corpus", "."], "overlap"),
    ],
)
def test_a_bad_option_writes_nothing(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("srefuse.stages.step.lock_work", None)
    with pytest.raises(InputError, match=message):
        _start.start(_start.parse(options), 0)
    assert not list(tmp_path.iterdir())


def test_help_lists_the_options_and_stages(unbroken):
    text = unbroken.call([unbroken.root / "run.sh", "--help"]).output
    for word in [
        "--corpus",
        "--work",
        "--config",
        "--set",
        "--stage",
        "--stop-stage",
        "--force",
        "--systems",
        "--conditions",
        "--nj",
        "--cmd",
        "--plan",
    ]:
        assert word in text
    assert re.findall(r"^ +(\d+)  [a-zA-Z]", text, re.MULTILINE) == [str(stage) for stage in Stage]


def test_a_mistyped_condition_stops_the_run_before_any_work(recipe, tmp_path):
    outcome = recipe.run("--conditions", "1side-1sid", work=tmp_path, status=2)
    assert "did you mean '1side-1side'" in outcome.output and not outcome.made


def test_every_step_runs_alone_and_names_the_stage_that_it_lacks(recipe, tmp_path):
    assert "is not a work folder" in recipe.step("score", work=tmp_path, status=2).output
    recipe.call([recipe.root / "local" / "prepare.py", recipe.corpus, tmp_path])
    recipe.step("make_cohort", "--config", "tiny", work=tmp_path)
    for step, stage in zip(STEPS, [1, 3, 4, 6], strict=False):
        output = recipe.step("score", "--only", "vector", work=tmp_path, status=2).output
        assert f"is missing: run stage {stage} first" in output
        recipe.step(step, "--nj", 1, work=tmp_path)
    recipe.step("score", "--nj", 1, work=tmp_path)
    assert recipe.scores(tmp_path) == recipe.expected


def test_a_stale_input_names_its_stage(recipe):
    output = recipe.run("--stage", 5, "--set", "models.ubm_mfcc.passes=1", status=2).output
    assert "ubm_mfcc.npz is out of date (passes was 2, is 1): run stage 3 first" in output


def test_a_steps_options_change_the_folders_configuration(recipe):
    outcome = recipe.steps("--set", "systems.gmm_mfcc.top=1", "--conditions", "2side-1side", first="enroll")
    assert {name for name in outcome.made if "scores" in name} == {
        f"exp/scores/gmm_mfcc/{name}/2side-1side" for name in ("dev", "eval")
    }
    assert read_toml(recipe.work / "config.toml")["models"]["ubm_mfcc"]["components"] == 8


def test_a_work_folder_keeps_its_corpus_and_preset(recipe):
    outcome = recipe.call([recipe.root / "run.sh", "--work", recipe.work, "--stop-stage", 3])
    assert "Using --config tiny" in outcome.output and "demo" not in outcome.output and not outcome.made


def test_a_later_stage_says_what_was_left_out(recipe):
    recipe.run("--stage", 4, "--stop-stage", 4, "--set", "systems.gmm_mfcc.top=1")
    assert "has no --set systems.gmm_mfcc.top=1" in recipe.run("--stage", 4, "--stop-stage", 4).output
    assert "was prepared from" in recipe.run("--stage", 4, "--corpus", "demo", status=2).output

    shutil.copytree(recipe.work, recipe.folder / "work" / "corpus" / "tiny")
    output = recipe.call([recipe.root / "run.sh", "--stage", 5], status=2).output
    assert "one of: work/corpus/tiny" in output and not (recipe.folder / "work" / "demo").exists()


def test_carrying_on_keeps_the_selection_and_the_settings_of_the_stages_before(recipe):
    settings = ["--set", "features.mfcc.low=200", "--set", "systems.cosine_8.cohort_size=99"]
    recipe.run("--systems", "cosine_8", "--stop-stage", 4, *settings)
    outcome = recipe.call([recipe.root / "run.sh", "--work", recipe.work, "--stage", 5, "--stop-stage", 6])
    assert "Using --config tiny --systems cosine_8 --set features.mfcc.low=200, as" in outcome.output
    assert "has no --set systems.cosine_8.cohort_size=99" in outcome.output
    assert outcome.made and all("cosine_8" in name for name in outcome.made)


def test_an_edit_to_the_folders_configuration_is_not_lost(recipe):
    path = recipe.work / "config.toml"
    path.write_text(path.read_text().replace("low = 100.0", "low = 200.0"))
    assert "config.toml has been edited" in recipe.run(status=2).output and "low = 200.0" in path.read_text()
    mine = path.rename(recipe.folder / "mine.toml")
    assert "data/dev/mfcc.ark" in recipe.run("--config", mine, "--stop-stage", 1).made


def test_a_stage_that_does_not_exist_is_an_error(recipe):
    assert "has no stage 11" in recipe.run("--stage", 11, "--stop-stage", 99, status=2).output


@pytest.mark.parametrize("sink", ["| head -n 2", ">/dev/full"])
def test_a_run_that_cannot_print_does_not_claim_success(recipe, sink):
    command = shlex.join(map(str, recipe.command("--stage", 1, "--set", "features.mfcc.low=200")))
    script = f"trap '' PIPE; {command} {sink}; exit ${{PIPESTATUS[0]}}"
    assert recipe.call(["bash", "-c", script], status=None).status != 0


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (["corpus.split_seed=1"], "corpus.split_seed was 0, is 1"),
        (["cohort.size=3"], "size was 200, is 3"),
        (["models.ubm_8.augmented=true"], "augmented/wav.scp is missing"),
    ],
)
def test_a_later_stage_does_not_ignore_a_setting_of_stage_0(recipe, settings, reason):
    before = (recipe.work / "config.toml").read_text()
    options = [word for setting in settings for word in ("--set", setting)]
    for outcome in (recipe.run("--stage", 1, *options, status=2), recipe.step("make_features", *options, status=2)):
        assert reason in outcome.output and "run stage 0 first" in outcome.output
    assert (recipe.work / "config.toml").read_text() == before


def test_a_later_stage_does_not_ignore_added_or_removed_speakers(unbroken, tmp_path):
    corpus, work = tmp_path / "speakers", tmp_path / "work"
    for speaker, side in itertools.product(range(13), range(4)):
        (corpus / f"s{speaker}").mkdir(parents=True, exist_ok=True)
        soundfile.write(corpus / f"s{speaker}/{side}.wav", bursts(speaker, 10 * speaker + side, 4), 8000)
    options = ["--corpus", corpus, "--set", "corpus.split_seed=0"]
    for change in (lambda: (corpus / "s0").rename(tmp_path / "s0"), lambda: (tmp_path / "s0").rename(corpus / "s0")):
        unbroken.run(*options, "--stop-stage", 0, work=work)
        change()
        assert "run stage 0 first" in unbroken.run(*options, "--stage", 1, work=work, status=2).output


def test_each_step_names_the_module_of_every_kind_that_its_section_has():
    config = load_config(find_recipe(), [])
    for section, step in STEP_OF_SECTION.items():
        text = (find_recipe() / step).read_text()
        kinds = {with_likeness(config[section], name)["kind"] for name in config[section]}
        assert not [kind for kind in kinds if f"/{kind}.py" not in text], step
    for step in [*find_recipe().glob("steps/*.py"), find_recipe() / "local/prepare.py"]:
        for name in re.findall(r"\b(\w+/\w+\.py)", step.read_text()):
            assert (LIBRARY / name).exists() or (find_recipe() / name).exists(), (step, name)


def test_steps_use_the_same_python_whatever_its_name(tmp_path, monkeypatch):
    (tmp_path / "python3.99").write_text("")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python3.99"))
    script = _start.python_for_steps(tmp_path / "work")
    assert script.name == "python3" and shutil.which(script)
    assert sys.executable in (tmp_path / script).read_text()
