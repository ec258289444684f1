"""Stages 7 to 9, on a work folder whose subsystems and vectors are generated files."""

import shutil

import kaldiio
import numpy as np
import pytest
import tomli_w
from numpy.testing import assert_allclose

from srefuse.engine.config import load_config, parse_assignment, read_toml
from srefuse.engine.fusion_tables import fusion_tables
from srefuse.engine.plan import make_plan
from srefuse.errors import InputError
from srefuse.files.models import load_model
from srefuse.files.tables import write_table
from srefuse.kinds.random_clusters import RandomClusters
from srefuse.numerics.metrics import eer, evaluate
from srefuse.sources import find_recipe
from srefuse.stages.derived_sets import make_cohort
from srefuse.stages.extraction import make_section
from srefuse.stages.fusers import calibration_of, fuse, fuser_of, score_artifact, tables_of, trained_on
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.scoring import score_systems
from srefuse.stages.work import Work

SIDES = {"1side": 1, "3side": 3, "4side": 4}
KINDS = {"background": [], "dev": ["1side", "3side"], "eval": ["1side", "4side"]}


def write_corpus(folder, speakers):
    """Half of the speakers lie apart on one axis of the vectors. System a is good on them, and b on the rest."""
    random = np.random.default_rng(0)
    for name, kinds in KINDS.items():
        data, count = folder / "work/data" / name, 40 if name == "background" else speakers
        speaker = {f"{name}{s:02}-{n}": s for s in range(count) for n in range(9)}
        write_table(data / "utt2spk", {utterance: f"{name}{s:02}" for utterance, s in speaker.items()})
        write_table(data / "utt2dur", dict.fromkeys(speaker, 30))
        write_table(data / "wav.scp", dict.fromkeys(speaker, "unused.wav"))
        vectors = {
            u: random.normal(size=20).astype("f") + 9 * (s // 2 % 2) * np.eye(20, dtype="f")[3]
            for u, s in speaker.items()
        }
        vectors[f"{name}00-8"] = np.zeros(0, "f")
        kaldiio.save_ark(str(folder / f"{name}.ark"), vectors, scp=str(folder / f"{name}.scp"))
        for kind in kinds:
            members = {f"m{s}": " ".join(f"{name}{s:02}-{n}" for n in range(SIDES[kind])) for s in range(count)}
            write_table(data / "enroll" / kind, members)
            trials = {f"m{m} {u}": (m, s) for m in range(count) for u, s in speaker.items() if u[-1] > "3"}
            labels = {trial: "target" if m == s else "nontarget" for trial, (m, s) in trials.items()}
            write_table(data / "trials" / f"{kind}-1side", labels)
            for good, system in enumerate("ba"):
                values = {
                    t: random.normal() + (m == s) * (4 if s // 2 % 2 == good else 0.5) for t, (m, s) in trials.items()
                }
                write_table(folder / f"{system}.{name}.{kind}-1side", values)


def configure(folder, *settings):
    layer = {
        "subsystems": ["a", "b"],
        "side_information": [],
        "systems": {name: {"kind": "scores", "path": f"{folder}/{name}.{{set}}.{{condition}}"} for name in "ab"},
        "vectors": {"own": {"kind": "external", "scp": f"{folder}/{{set}}.scp"}},
        "projections": {"mllr_pca": {"vectors": "own"}},
        "fusion": {name: {"quality": "", "vectors": []} for name in ("primary", "class_logistic")},
    }
    config = load_config(find_recipe(), [layer, *map(parse_assignment, settings)])
    (folder / "work/config.toml").write_text(tomli_w.dumps(config))
    return Work(folder / "work")


def run(folder, *settings):
    work = configure(folder, *settings)
    make_cohort(work)
    make_section(work, "vectors")
    score_systems(work, work.systems())
    for section in ("projections", "clusters"):
        make_section(work, section)
    fuse(work)
    return work


def read(work, name, set_name="eval", condition="1side-1side"):
    trials = TrialList(work, set_name, condition)
    return trials.read(score_artifact(work, name, set_name, condition)), trials.labels


def stamps(work):
    return {path: path.stat().st_mtime_ns for path in (work.path / "exp").rglob("*") if path.is_file()}


def changed_systems(work, before):
    paths = [path.relative_to(work.path / "exp") for path, stamp in stamps(work).items() if before.get(path) != stamp]
    return {path.parts[1] for path in paths if path.parts[0] in ("scores", "fusion", "calibration")}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusion")
    write_corpus(folder, speakers=24)
    return run(folder)


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished.path.parent, tmp_path / "copy")


def test_pca_is_that_of_one_half_of_the_speakers(finished):
    vectors = kaldiio.load_scp(str(finished.path.parent / "background.scp"))
    half = np.array([vectors[name] for name in vectors if int(name[-4:-2]) % 2 == 0 and vectors[name].size])
    model = load_model(finished.model("mllr_pca").path)
    assert_allclose(np.abs(model["axes"] @ np.linalg.svd(half - half.mean(axis=0))[2][:3].T), np.eye(3), atol=1e-3)


def test_classes_win_where_the_vectors_tell_which_system_is_good(finished):
    errors = {name: eer(*read(finished, name)) for name in [*tables_of(finished), "a"]}
    assert errors["primary"] < 0.7 * errors["a"]
    assert errors["class_dependent"] < 0.8 * errors["least_squares"]
    assert errors["class_logistic"] < 0.8 * errors["logistic"]


@pytest.mark.parametrize("name", ["a", "primary", "poly_svm", "class_perceptron"])
def test_calibration_from_dev_holds_on_eval(finished, name):
    scores, labels = read(finished, name)
    result = evaluate(scores, labels, llrs=calibration_of(finished, name, "1side-1side").llr(scores))
    assert result.act_dcf < result.min_dcf + 0.08


def test_a_condition_that_dev_lacks_takes_the_nearest(finished):
    assert trained_on(finished)["4side-1side"] == "3side-1side"
    inputs = TrialList(finished, "eval", "4side-1side").inputs(tables_of(finished)["class_dependent"])
    expected = fuser_of(finished, "class_dependent", "3side-1side").decision_function(**inputs)
    assert_allclose(read(finished, "class_dependent", condition="4side-1side")[0], expected, atol=1e-6)
    assert set(inputs["classes"].sum(axis=1).round(6)) == {0, 1}  # one test has no vector, and so no class


def test_the_steps_redo_only_what_a_change_touches(folder):
    before = stamps(work := run(folder))
    run(folder)
    assert stamps(work) == before
    run(folder, "clusters.mllr_2.clusters=3")
    assert changed_systems(work, before) == {"class_dependent", "class_perceptron", "class_logistic"}


def test_no_label_of_eval_reaches_a_score(finished, folder):
    for path in (folder / "work/data/eval/trials").iterdir():
        path.write_text(path.read_text().replace("nontarget", "unknown").replace("target", "unknown"))
    work = run(folder)
    for name in tables_of(work):
        assert_allclose(read(work, name)[0], read(finished, name)[0])


def test_a_users_scores_in_another_order_are_used(finished, folder):
    run(folder)
    path = folder / "work/exp/scores/a/eval/1side-1side"
    path.write_text("".join(f"{0.5} {m} {t}\n" for m, t, _ in map(str.split, path.read_text().splitlines()[::-1])))
    work = run(folder)
    assert eer(*read(work, "logistic")) == pytest.approx(eer(*read(finished, "b")), abs=0.01)


def test_dev_is_split_by_speaker_for_training_and_tuning(folder):
    work = run(
        folder, "combiners=class_perceptron", "defaults.fusion.split_dev=true", "fusion.class_perceptron.hard=true"
    )
    dev = TrialList(work, "dev", "1side-1side")
    training, tuning = dev.halves(split=True)
    assert not set(dev.speakers[training].ravel()) & set(dev.speakers[tuning].ravel())
    mean = fuser_of(work, "class_perceptron", "1side-1side").scaling_["mean"]
    assert_allclose(mean[0], dev.subsystem("a")[training].mean())
    assert_allclose(read(work, "class_perceptron", "dev")[0][tuning].mean(), 0, atol=1e-6)


def test_out_of_fold_scores_never_met_their_speakers(folder):
    settings = "combiners=logistic", "defaults.fusion.out_of_fold=true"
    before = read(run(folder, *settings), "logistic", "dev")[0]
    trials = folder / "work/data/dev/trials/1side-1side"
    lines = trials.read_text().splitlines(keepends=True)
    has_speaker = np.array([line.startswith("m5 ") or "dev05" in line for line in lines])
    trials.write_text(
        "".join(
            line.replace("nontarget", "unknown") if own else line for line, own in zip(lines, has_speaker, strict=True)
        )
    )
    after = read(run(folder, *settings), "logistic", "dev")[0]
    assert_allclose(after[has_speaker], before[has_speaker])
    assert not np.allclose(after, before)


def test_one_system_and_two_dev_speakers(tmp_path, capsys):
    write_corpus(tmp_path, speakers=2)
    work = run(tmp_path, "subsystems=a", "defaults.fusion.split_dev=true", "defaults.fusion.out_of_fold=true")
    assert "too few speakers to split" in capsys.readouterr().out
    for name in ("primary", "logistic", "least_squares", "vote"):
        assert eer(*read(work, name)) == eer(*read(work, "a"))


def test_a_damaged_calibration_stops_the_run(folder):
    run(folder)
    (folder / "work/exp/calibration/a/1side-1side.json").write_text("{")
    with pytest.raises(InputError, match=r"1side-1side\.json cannot be read"):
        run(folder)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("fusion.primary.penaltys=[1]", "did you mean 'penalties'"),
        ("fusion.primary.method=logit", "did you mean 'logistic'"),
        ("fusion.vote.systems=gmm_mfc", "did you mean 'gmm_mfcc'"),
        ("fusion.vote.classes=gender", "no use for gender"),
        ("fusion.vote.hard=3", "Expected `bool`"),
        ("fusion.class_dependent.classes=", "needs classes"),
        ("fusion.vote.systems=ivector_plda", "none of its systems"),
        ("fusion.vote.fallback=ivector_plda", "none of its fallback's systems"),
        ("fusion.vote.fallback=gmm_mfc", "did you mean 'gmm_mfcc'"),
    ],
)
def test_mistakes_in_a_table_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        fusion_tables(load_config(find_recipe(), [parse_assignment(setting)]))


def test_a_stream_that_is_not_posteriors_is_named(folder):
    with pytest.raises(InputError, match=r"mllr_pca.scp: the values of utterance 'dev00-0' are not posteriors"):
        run(folder, "fusion.class_dependent.classes=mllr_pca")


def test_the_papers_preset_has_every_variant():
    config = load_config(find_recipe(), [read_toml(find_recipe() / "conf/sri2005.toml")])
    classes = {table.classes for table in fusion_tables(config).values()} - {""}
    assert {"mllr_2", "mllr_3", "mllr_4", "gender", "handset", "random_2", "duration_2", "lsa_2"} <= classes
    assert classes <= make_plan(config, read_toml(find_recipe() / "conf/default.toml")).keys()


def test_random_clusters_are_even_and_repeat():
    extract = RandomClusters(clusters=3).extractor({}, {})
    posteriors = [extract({"quality": np.float32([n % 600, 20])}) for n in range(1200)]
    assert_allclose(posteriors[:600], posteriors[600:])
    assert_allclose(np.mean(posteriors, axis=0), 1 / 3, atol=0.06)
