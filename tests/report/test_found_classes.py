"""The tables of the classes that class_logistic finds itself."""

import numpy as np
import pytest

from srefuse.files.tables import write_table
from srefuse.numerics.metrics import act_dcf, min_dcf


def test_the_report_says_what_the_classes_are_and_what_each_gains(generated):
    generated = type(generated)(generated.folder, speakers=40)
    sides = [line.split()[0] for line in (generated.data / "eval/utt2spk").open()]
    write_table(generated.data / "eval/utt2handset", {side: "cell" if side[-1] < "6" else "carbon" for side in sides})
    found = 'fusion.found={method="class_logistic", vectors=["own"]}'
    generated.report(found, "combiners=logistic,found", "conditions=1side-1side", "report.page=true")

    members = generated.table("class_members")
    assert [row["clusters_of"] for row in members] == ["own, by found"] * 2
    assert [(row["gender"], row["sides"]) for row in members] == [("f 100%", "99"), ("m 100%", "100")]  # one is empty
    assert members[1]["handset"] == "carbon 60%, cell 40%"

    gains = {row["class"]: row for row in generated.table("class_gains")}
    models, tests, is_target = generated.trials()
    are_male = np.array([int(model[1:]) % 2 and int(test[4:6]) % 2 for model, test in zip(models, tests, strict=True)])
    for label, rows in (("(2,2)", are_male > 0), ("all", are_male >= 0)):
        assert int(gains[label]["targets"]) == is_target[rows].sum()
        for column, name in (("independent", "logistic"), ("dependent", "found")):
            for key, metric in (("min_dcf", min_dcf), ("act_dcf", act_dcf)):
                expected = metric(generated.scores(name)[rows], is_target[rows])
                assert float(gains[label][f"{column}_{key}"]) == pytest.approx(expected, abs=1e-4)
    assert float(gains["all"]["dependent_min_dcf"]) < float(gains["all"]["independent_min_dcf"])
    assert "What the clusters hold" in (generated.exp / "report.html").read_text()
