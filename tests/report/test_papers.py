"""SRI05's two tables, and IIR06's submissions and CPU times."""

import numpy as np
import pytest
from scipy.stats import binomtest

from srefuse.engine.config import load_config, read_toml
from srefuse.engine.fusion_tables import fusion_tables
from srefuse.files.scores import read_scores
from srefuse.files.tables import write_table
from srefuse.numerics.metrics import best_threshold, eer, min_dcf
from srefuse.report.outputs import summary
from srefuse.report.published import IIR_TABLE_2, SRI_SUBSYSTEMS
from srefuse.sources import find_recipe
from srefuse.stages.fusers import calibration_of, fuser_of, tables_of
from srefuse.stages.fusion_inputs import TrialList

SRI = "combiners=perceptron,least_squares,class_dependent,class_perceptron,class_dependent_2x4"
EVAL = {"set": "eval", "condition": "1side-1side"}


def preset(name):
    return load_config(find_recipe(), [read_toml(find_recipe() / "conf" / f"{name}.toml")])


def test_the_presets_have_the_papers_subsystems_and_variants():
    assert sorted(preset("iir2006")["subsystems"]) == sorted(row[0] for row in IIR_TABLE_2)
    assert sorted(preset("sri2005")["subsystems"]) == sorted(row[0] for row in SRI_SUBSYSTEMS)
    tables = fusion_tables(preset("sri2005")).values()
    alone, averaged = (
        {(t.classes, t.test_classes, t.hard) for t in tables if t.method == method and t.split_dev}
        for method in ("class_dependent", "class_perceptron")
    )
    assert alone == averaged and any(test for _, test, _ in alone) and any(hard for *_, hard in alone)
    wanted = {"mllr_2", "mllr_3", "mllr_4", "gender", "handset", "random_2", "mllr_2_pc1", "duration_2", "lsa_2"}
    assert wanted <= {classes for classes, *_ in alone}


def test_sri_tables_match_their_definitions(generated):
    work = generated.report(SRI, "conditions=1side-1side", "fusion.class_dependent.min_trials=5", preset="sri2005")
    is_target, scores = generated.trials()[2], {name: generated.scores(name) for name in tables_of(work)}
    models, tests = TrialList(work, "eval", "1side-1side").sides("mllr_2")
    weights = fuser_of(work, "class_dependent", "1side-1side").class_weights_  # of noise, snerf and svm_lpcc
    table = {row["class"]: row for row in generated.table("sri_table1", combiner="class_dependent", **EVAL)}
    for cluster in (0, 1):
        rows, row = (models[:, cluster] > 0.5) & (tests[:, cluster] > 0.5), table[f"({cluster + 1},{cluster + 1})"]
        assert [int(row["nontargets"]), int(row["targets"])] == np.bincount(is_target[rows]).tolist()
        for column, name in (("independent_eer", "least_squares"), ("dependent_eer", "class_dependent")):
            assert float(row[column]) == pytest.approx(eer(scores[name][rows], is_target[rows]), 1e-4)
        share = 100 * weights[3 * cluster, 1] / weights[3 * cluster].sum()
        assert float(row["noncepstral_weight_percent"]) == pytest.approx(share, 1e-4)
    assert (table["(1,2)"]["targets"], table["(1,2)"]["dependent_eer"]) == ("0", "")
    assert int(table["all"]["targets"]) == is_target.sum()
    uneven = [row["class"] for row in generated.table("sri_table1", combiner="class_dependent_2x4", **EVAL)]
    assert uneven == [f"({model},{test})" for model in (1, 2) for test in (1, 2, 3, 4)] + ["all"]

    first, second = generated.table("sri_table2", **EVAL)
    assert (first["classes"], second["classes"], second["average_eer"]) == ("mllr_2 x mllr_2", "mllr_2 x mllr_4", "")
    for column, name in (("perceptron",) * 2, ("class_dependent",) * 2, ("average", "class_perceptron")):
        assert float(first[f"{column}_dcf100"]) == pytest.approx(10 * min_dcf(scores[name], is_target), 1e-4)
    (half,) = generated.table("subsets", system="perceptron", set="dev", trials="tuning half")
    assert (half["targets"], half["nontargets"]) == (str(8 * 5), str(8 * 7 * 5))

    own, other = (
        scores[name] >= best_threshold(scores[name], is_target) for name in ("class_perceptron", "perceptron")
    )
    for kind, rows in (("misses", is_target), ("false_alarms", ~is_target)):
        wrong, others = own[rows] != is_target[rows], other[rows] != is_target[rows]
        (row,) = generated.table("sri_significance", combiner="class_perceptron", kind=kind, **EVAL)
        assert (int(row["errors"]), int(row["perceptron_errors"])) == (wrong.sum(), others.sum())
        assert float(row["p"]) == pytest.approx(binomtest((wrong > others).sum(), (wrong != others).sum()).pvalue, 1e-4)
        assert float(row["delta_rate_percent"]) == pytest.approx(100 * (wrong.mean() - others.mean()), 1e-4)
    assert "Table 1" in summary(work) and "Table 2" in summary(work)
    for suffix, mark, start in ((".md", "|", "| mllr_2 x mllr_2 |"), (".tex", "&", r"mllr\_2 x mllr\_2 &")):
        of_eval = (generated.exp / f"report/sri_table2{suffix}").read_text().rpartition(start)[2].split(mark)
        assert float(of_eval[1]) == pytest.approx(float(first["perceptron_eer"]), abs=0.006)


@pytest.mark.parametrize("least", [5, 5000])
def test_classes_that_all_take_the_shared_weights_are_pointed_out(generated, least):
    settings = "combiners=least_squares,class_dependent", f"fusion.class_dependent.min_trials={least}"
    text = summary(generated.report(*settings, "conditions=1side-1side"))
    assert ("no class of class_dependent has enough" in text) == (least == 5000)
    assert "The rows from least_squares to class_dependent combine" in text


def test_iir_submissions(generated):
    work = generated.report(preset="iir2006")
    files = [np.loadtxt(generated.exp / f"submissions/IIR_{number}.txt", str) for number in (1, 2, 3)]
    models, tests, is_target = generated.trials()
    assert all(file.shape == (2 * len(models), 8) for file in files)
    first, second, third = (file[file[:, 0] == "1side"] for file in files)
    sexes = ["fm"[int(model[1:]) % 2] for model in models]
    assert first[:, :6].tolist() == [
        ["1side", "n", "1side", *trial] for trial in zip(sexes, models, tests, strict=True)
    ]

    def decisions(system):
        return generated.scores(system) >= best_threshold(generated.scores(system, "dev"), generated.trials("dev")[2])

    majority = np.sum([decisions(name) for name in ("svm_lpcc", "snerf", "noise")], axis=0) >= 2
    expected = [(first, "poly_svm", decisions("poly_svm")), (second, "poly_svm", majority)]
    for records, system, accepted in [*expected, (third, "svm_lpcc", decisions("svm_lpcc"))]:
        llrs = calibration_of(work, system, "1side-1side").llr(generated.scores(system))
        assert records[:, 7].astype(float) == pytest.approx(llrs, abs=1e-6)
        assert records[:, 6].tolist() == np.where(accepted, "t", "f").tolist()
    (row,) = generated.table("submissions", submission="IIR_2", condition="1side-1side")
    assert float(row["submitted_dcf"]) == pytest.approx(
        np.mean(~majority[is_target]) + 9.9 * majority[~is_target].mean(), 1e-4
    )

    text = summary(generated.report("combiners=primary", preset="iir2006"))
    assert "lacks a system of IIR_1, IIR_2" in text
    assert [path.name for path in (generated.exp / "submissions").iterdir()] == ["IIR_3.txt"]


def test_a_nist_corpus_without_a_key_gets_a_submission_with_its_own_ids(generated):
    models, tests, _ = generated.trials()
    for path in (generated.data / "eval/trials").iterdir():
        path.write_text(path.read_text().replace("nontarget", "target").replace("target", "unknown"))
    ids = {model: f"T{model[1:]}" for model in models} | {test: f"x{test[4:]} B" for test in tests}
    write_table(generated.data / "eval/nist_ids", ids)
    text = summary(generated.report("conditions=1side-1side"))
    path = generated.exp / "submissions/primary.txt"
    records = np.loadtxt(path, str)
    assert records[0, :7].tolist() == ["1side", "n", "1side", "f", "T0", "x00-4", "b"]
    assert read_scores(path).values.tolist() == generated.scores("primary").tolist()
    assert read_scores(path).decisions.tolist() == (generated.scores("primary") >= np.log(9.9)).tolist()
    assert {row["set"] for row in generated.table("results")} == {"dev"}
    assert "No metrics for 1side-1side in eval" in text and "Figures on dev are optimistic" in text
