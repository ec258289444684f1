"""results.tsv, the summary, and when they are made again."""

import re
import subprocess
import sys

import numpy as np
import pytest

from srefuse.errors import InputError
from srefuse.fusion import calibrate, combiner
from srefuse.numerics.bootstrap import SpeakerBootstrap, interval
from srefuse.numerics.metrics import Costs, eer, evaluate
from srefuse.report.contributions import contributions_table
from srefuse.report.outputs import summary, write_report
from srefuse.report.results import Results
from srefuse.stages.work import Work

COLUMNS = "system set condition targets nontargets eer min_dcf act_dcf cllr min_cllr"


def numbers(row, *keys):
    return pytest.approx([float(row[key]) for key in keys], rel=1e-4, abs=1e-5)


def stamps(folder):
    return {str(path.relative_to(folder)): path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_results_are_the_metrics_of_the_score_files_calibrated_on_dev(generated):
    work = generated.report()
    assert list(generated.table("results")[0])[:10] == COLUMNS.split()
    assert len(generated.table("results")) == 4 * 4
    for condition, trained_on in (("1side-1side", "1side-1side"), ("4side-1side", "3side-1side")):
        calibration = calibrate(generated.scores("snerf", "dev", trained_on), generated.trials("dev", trained_on)[2])
        scores, is_target = generated.scores("snerf", "eval", condition), generated.trials("eval", condition)[2]
        (row,) = generated.table("results", system="snerf", set="eval", condition=condition)
        assert list(evaluate(scores, is_target, llrs=calibration.llr(scores))) == numbers(row, *COLUMNS.split()[3:])

    models, tests, is_target = generated.trials()
    speakers = np.array([[int(model[1:]), int(test[4:6])] for model, test in zip(models, tests, strict=True)])
    snerf, primary = (
        SpeakerBootstrap(speakers, is_target, 200).metrics(generated.scores(s)) for s in ("snerf", "primary")
    )
    place = {"system": "snerf", "set": "eval", "condition": "1side-1side"}
    assert list(interval(snerf.eer)) == numbers(*generated.table("results", **place), "eer_low", "eer_high")
    paired = numbers(*generated.table("differences", **place), "delta_min_dcf_low", "delta_min_dcf_high")
    assert list(interval(snerf.min_dcf - primary.min_dcf)) == paired

    text = summary(work)
    assert re.search(rf"^snerf +{eer(generated.scores('snerf'), is_target):.2f} ", text, re.MULTILINE)
    assert "4side-1side trials, so its combiners and calibration come from 3side-1side" in text
    assert str(generated.exp / "results.tsv") in text and "report.html" not in text
    assert [row["utterance"] for row in generated.table("no_speech")] == ["dev00-8", "eval00-8"]


def test_subsets_other_costs_and_the_demonstration_label(generated):
    models, tests, is_target = generated.trials()
    chosen = np.char.endswith(tests, "5")
    (generated.data / "eval/trial_subsets").mkdir()
    lines = "".join(f"{model} {test}\n" for model, test in zip(models[chosen], tests[chosen], strict=True))
    (generated.data / "eval/trial_subsets/1side-1side.common.v2").write_text(lines)
    (generated.data / "notes.txt").write_text("dev: 16 speakers\ncaution: a demonstration, not accuracy.\n")
    text = summary(generated.report("report.target_prior=0.2", "conditions=1side-1side"))
    expected = evaluate(generated.scores("snerf")[chosen], is_target[chosen], Costs(10, 1, 0.2))
    (row,) = generated.table("subsets", system="snerf", trials="common.v2")
    assert list(expected[:4]) == numbers(row, "targets", "nontargets", "eer", "min_dcf")
    assert "on eval, common.v2 trials" in text and "not accuracy" in text and "16 speakers" not in text


def test_only_what_a_change_touches_is_made_again(generated):
    generated.report("combiners=primary,logistic")
    before = stamps(generated.exp)
    script = """
import sys, pathlib, srefuse.stages.step
from srefuse.report.outputs import Work, summary, write_report
write_report(work := Work(pathlib.Path(sys.argv[1])))
print(summary(work), *sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script, generated.exp.parent], text=True)
    assert "EER %" in output and not {"numba", "matplotlib", "pyarrow", "jinja2", "scipy.special"} & set(output.split())
    assert stamps(generated.exp) == before

    generated.report("combiners=primary,logistic", "fusion.logistic.prior=0.5")
    changed = {name for name, stamp in stamps(generated.exp).items() if before.get(name) != stamp}
    assert {name.split("/")[1] for name in changed if name.startswith("measures/")} == {"logistic"}
    assert "results.tsv" in changed


def test_lost_files_return_stale_ones_go_and_nothing_of_the_users_is_lost(generated):
    generated.report("report.submissions.mine={scores='snerf'}")
    results = (generated.exp / "results.tsv").read_text()
    (generated.exp / "results.tsv").write_text("my notes\n")
    (generated.exp / "report/mine.txt").write_text("kept")
    (generated.exp / "report/overview.tsv").unlink()
    (generated.exp / "measures/snerf/dev/1side-1side.npz").unlink()
    with pytest.raises(InputError, match=r"results\.tsv is not the file that the recipe wrote"):
        write_report(Work(generated.exp.parent))
    write_report(Work(generated.exp.parent, force=True))
    assert (generated.exp / "results.tsv").read_text() == results and generated.table("overview")
    assert (generated.exp / ".results.tsv.yours").read_text() == "my notes\n"
    assert (generated.exp / "submissions/mine.txt").exists()
    generated.report()
    assert not (generated.exp / "submissions/mine.txt").exists() and (generated.exp / "report/mine.txt").exists()


def test_stale_inputs_name_the_earliest_stage(generated):
    generated.report()
    (generated.exp / "scores/primary/eval/1side-1side").unlink()
    with pytest.raises(InputError, match="--stage 9"):
        write_report(Work(generated.exp.parent))
    (generated.exp / "scores/snerf/eval/4side-1side").unlink()
    with pytest.raises(InputError, match="--stage 6"):
        write_report(Work(generated.exp.parent))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("report.reference=primery", "did you mean 'primary'"),
        ("report.condition=1side-1sid", "did you mean '1side-1side'"),
        ("report.printed=sri_tabel1", "did you mean 'sri_table1'"),
        ("report.draws=0", r"\[report\].*draws"),
        ("report.target_prior=2", "between 0 and 1"),
        ("report.submissions={'../x'={scores='snerf'}}", "not made of letters"),
        ("report.submissions.x={score='snerf'}", "unknown field `score`"),
    ],
)
def test_bad_settings_are_named(tiny, setting, message):
    with pytest.raises(InputError, match=message):
        tiny.report(setting, "conditions=1side-1side")


def test_contributions_are_those_of_a_fusion_without_each_subsystem(generated):
    rows = {row["without"]: row for row in contributions_table(Results(generated.report())).rows}
    dev, test = (np.column_stack([generated.scores(s, name) for s in ("noise", "snerf")]) for name in ("dev", "eval"))
    fused = combiner("logistic", nonnegative=True).fit(dev, generated.trials("dev")[2]).llr(test)
    assert rows["svm_lpcc"]["eer"] == pytest.approx(eer(fused, generated.trials()[2]))
    assert (
        rows["svm_lpcc"]["delta_eer_low"] > 0 and rows["noise"]["delta_eer_low"] <= 0 <= rows["noise"]["delta_eer_high"]
    )
