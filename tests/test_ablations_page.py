"""docs/ablations.md, run as it stands in a copy of the recipe."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.cli.init import copy_recipe
from srefuse.stages.work import Work

ROOT = Path(__file__).resolve().parents[1]
WORK = "work/demo/small"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Runs the page's commands that hold a word, and returns what they print."""
    folder = tmp_path_factory.mktemp("docs") / "recipe"
    copy_recipe(folder)
    for block in blocks("ablations.md", "python") + blocks("fusion.md", "python"):
        if named := re.match(r"# (\S+\.py)\n", block):
            (folder / "steps/libs/srefuse" / named[1]).write_text(block)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SREFUSE_")}
    environment |= {"SREFUSE_PYTHON": sys.executable, "SREFUSE_NJ": "1"}

    def run(word):
        (commands,) = [block for block in blocks("ablations.md", "bash") if word in block]
        script = ["bash", "-ec", f". ./path.sh\n{commands}"]
        done = subprocess.run(script, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run.work = folder / WORK
    run("other_toolkit.py")
    return run


def test_the_page_shows_the_files_as_they_are_and_has_no_untested_command():
    assert len(blocks("ablations.md", "toml")) == len(blocks("ablations.md", "bash")) == 4
    for block in blocks("ablations.md", "toml"):
        name, text = block.split("\n", 1)
        assert (ROOT / name.removeprefix("# ")).read_text() == text


def test_own_features_vectors_and_scores_join_the_fusion(recipe):
    output = recipe("own_scores.toml")
    rates = {row["system"]: float(row["eer"]) for row in table(recipe.work / "exp/results.tsv") if row["set"] == "dev"}
    assert rates.keys() == {"primary", "svm_mfcc", "my_gmm", "my_cosine", "my_toolkit"}
    assert max(rates["my_gmm"], rates["my_cosine"]) < 45 and "demonstration, not accuracy" in output
    given = np.loadtxt(recipe.work / "../../mine/eval/1side-1side.scores", usecols=2)
    assert_allclose(np.loadtxt(recipe.work / "exp/scores/my_toolkit/eval/1side-1side", usecols=2), given, atol=1e-5)
    assert {row["without"] for row in table(recipe.work / "exp/report/contributions.tsv")} > {"my_gmm", "my_toolkit"}


def test_a_new_front_end_and_combiner(recipe):
    recipe("inverse_mel")
    rates = {row["system"]: float(row["eer"]) for row in table(recipe.work / "exp/results.tsv") if row["set"] == "dev"}
    assert rates["best_few"] == rates["svm_mfcc"] < 45
    assert 'kind = "inverse_mel"' in (recipe.work / "config.toml").read_text()

    # IIR06's Table 2, from the records by hand
    work = Work(recipe.work)
    data = work.data("eval")

    def seconds(*patterns):
        return sum(work.store.read(name)["cpu_seconds"] for name in patterns)

    streams = seconds(*(f"data/eval/{name}.ark" for name in ("sounds", "vad", "mfcc", "glds_mfcc"))) / sum(
        data.duration.values()
    )
    enrolment = sum(data.duration[side] for (side,) in data.enrolments["1side"].values())
    tests = sum(data.duration[side] for side in set(data.trials("1side-1side")[1]))
    (row,) = table(recipe.work / "exp/report/iir_table2.tsv")
    expected = streams + seconds("exp/systems/svm_mfcc/eval/1side.ark") / enrolment
    assert float(row["enrolment_xrt"]) == pytest.approx(expected, 1e-4)
    assert float(row["test_xrt"]) == pytest.approx(
        streams + seconds("exp/scores/svm_mfcc/eval/1side-1side") / tests, 1e-4
    )
    assert 3600 * float(row["background_hours"]) > seconds("data/background/glds_mfcc.ark", "exp/models/glds_mfcc.npz")


def test_each_variant_computes_only_what_it_changes(recipe):
    config = (recipe.work / "config.toml").read_text()
    output = recipe("srefuse ablate")
    made = dict(re.findall(r"^Variant (\w+)\n((?:  .*\n)*)", output, re.MULTILINE))
    assert "training ubm_mfcc" in made["small_ubm"] and not re.search("svm|glds|extracting.* mfcc", made["small_ubm"])
    assert not any("extracting" in made[name] for name in ("s_norm", "no_gmm"))
    assert made["no_gmm"].split()[:3] == ["training", "2", "combiners"]

    folder = recipe.work / "ablations/ablation"
    assert f"{recipe.work}/corpus/audio" in (folder / "no_gmm/data/dev/wav.scp").read_text()
    assert (recipe.work / "config.toml").read_text() == config and not list(folder.glob("*/exp/scores/*/eval"))

    rows = table(folder / "ablation.tsv")
    changed = {name: {row["system"] for row in rows if row["variant"] == name} - {"primary"} for name in made}
    assert changed["small_ubm"] == {"gmm_mfcc", "class_dependent"} and changed["cepstral_clusters"] == {
        "class_dependent"
    }
    primary = {row["variant"]: row for row in rows if row["system"] == "primary"}
    assert primary.keys() == made.keys() and float(primary["cepstral_clusters"]["delta_eer_high"]) == 0
    difference = float(primary["no_gmm"]["min_dcf"]) - float(primary["base"]["min_dcf"])
    assert float(primary["no_gmm"]["delta_min_dcf"]) == pytest.approx(difference, abs=1e-5)
    assert "demonstration, not accuracy" in output and "dev has only 6 speakers" in output
