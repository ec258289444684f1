import gzip
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.cli import evaluate as command
from srefuse.cli._costs import add_costs, costs_of
from srefuse.errors import InputError
from srefuse.numerics.metrics import Costs, Metrics, evaluate
from srefuse.options import Parser

SPEAKERS = 12
TRIALS = [(model, speaker, n) for model in range(SPEAKERS) for speaker in range(SPEAKERS) for n in range(2, 8)]
MODEL, SPEAKER, NUMBER = np.array(TRIALS).T
IS_TARGET = MODEL == SPEAKER
NOISE = np.random.default_rng(0).normal(size=(2, len(TRIALS)))
A, B = (NOISE + [[3], [1]] * (IS_TARGET * (1 + NUMBER % 2))).round(6)


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Odd speakers are men. Odd utterances are from a microphone, and are easier; a model has utterances 0 and 2."""
    monkeypatch.chdir(tmp_path)
    ids = [f"m{model} u{speaker}_{n}" for model, speaker, n in TRIALS]
    rows = [f"{i} {'target' if m == s else 'nontarget'} {5 * n}s" for i, (m, s, n) in zip(ids, TRIALS, strict=True)]
    write("key", ["model test label Length", *rows])
    write("bare", rows)
    for name, scores in (("a", A), ("b", B)):
        write(name, reversed([f"{trial} {score}" for trial, score in zip(ids, scores, strict=True)]))
    sides = [(speaker, n) for speaker in range(SPEAKERS) for n in range(8)]
    write("utt2spk", [f"u{speaker}_{n} s{speaker}" for speaker, n in sides])
    write("utt2channel", [f"u{speaker}_{n} {('tel', 'mic')[n % 2]}" for speaker, n in sides])
    write("spk2gender", [f"s{speaker} {'fm'[speaker % 2]}" for speaker in range(SPEAKERS)])
    write("enroll", [f"m{speaker} u{speaker}_0 u{speaker}_2" for speaker in range(SPEAKERS)])

    def run(line, *more):
        command.main([*line.split(), *more])
        output = capsys.readouterr().out
        return json.loads(output, parse_constant=pytest.fail) if "--json" in line else output

    return run


def figures(result):
    return [result[name] for name in Metrics._fields]


def groups(run, options):
    [result] = run(f"--json a {options}")
    return {group["group"]: group for group in result["groups"]}


def test_voxsrc_reference_values(shared, run):
    files = f"--json --trials {shared}/scores/voxsrc21/trials.txt.gz {shared}/scores/voxsrc21/scores.txt.gz"
    [result] = run(files)
    assert_allclose(figures(result), [29969, 30031, 5.1765, 0.24477, 1, 0.9777, 0.1840], atol=5e-5)
    [point] = result["operating_points"]
    assert (point["c_miss"], point["c_fa"], point["p_target"]) == (10, 1, 0.01)
    assert_allclose(
        [point["raw_min_dcf"], point["raw_act_dcf"], point["threshold"]], [0.024477, 0.1, 2.292535], atol=1e-6
    )
    assert round(run(f"--c-miss 1 --p-target 0.05 {files}")[0]["min_dcf"], 4) == 0.2928


def test_one_table_of_labels_and_scores_may_repeat_a_trial_only_across_groups(shared, run):
    whole = shared / "scores/evalita09/ru.2009.table.gz"
    [result] = run(f"--json --trials {whole} {whole} --by mcond")
    rates = {group["group"]: round(group["eer"], 4) for group in result["groups"]}
    assert (round(result["eer"], 4), rates["TC1"], rates["TC2"], rates["TC6"]) == (7.7708, 10.6609, 10.625, 3.9339)
    for options in ("", "--by gender"):
        with pytest.raises(InputError, match="is repeated"):
            run(f"--trials {whole} {whole} {options}")
    with gzip.open(whole, "rt") as file:
        write("t", [line.strip() for line in file if "TC6" in line or "mcond" in line])
    assert round(run("--json --trials t t")[0]["eer"], 4) == 3.9339


def test_a_submissions_own_decisions_are_costed(run):
    write("key", ["m x target", "m y target", "m z nontarget"])
    write("nist", ["1side n 1side f m x t 9", "1side n 1side f m y f 8", "1side n 1side f m z f 0"])
    [result] = run("--json --trials key nist")
    assert (result["act_dcf"], result["submitted_dcf"]) == (0, 0.5)


def test_the_plain_table_is_headed_as_the_json_is_keyed(run):
    header, first, _, note = run("--trials key a b").splitlines()
    expected = evaluate(A, IS_TARGET)
    assert header.split() == ["system", *Metrics._fields] and "Cmiss 10, Cfa 1, Ptarget 0.01" in note
    assert first.split() == ["a", "72", "792", f"{expected.eer:.2f}", *(f"{value:.4f}" for value in expected[3:])]


def test_scores_that_run_the_wrong_way_are_pointed_out_and_huge_ones_refused(run, capsys):
    write("key", ["m x target", "m y nontarget", "m z nontarget"])
    write("a", ["m x 0.1", "m y 0.8", "m z 0.9"])
    command.main(["--trials", "key", "a"])
    assert "distances must be negated" in capsys.readouterr().err
    write("a", ["m x 0.1", "m y 1.7e308", "m z 1.7e308"])
    with pytest.raises(InputError, match="too large"), np.errstate(over="ignore"):
        run("--trials key a")


def test_each_repeat_is_an_operating_point(run):
    options = "--trials key b --p-target 0.01 --p-target 0.2 --p-target 0.9 --c-miss 2 --c-miss 1 --c-miss 3 --c-fa 4"
    [result], points = run(f"--json {options}"), [Costs(2, 4, 0.01), Costs(1, 4, 0.2), Costs(3, 4, 0.9)]
    expected = np.array([evaluate(B, IS_TARGET, costs)[3:5] for costs in points])
    assert_allclose([result["mean_min_dcf"], result["mean_act_dcf"]], expected.mean(axis=0))
    for point, costs, both in zip(result["operating_points"], points, expected, strict=True):
        assert Costs(point["c_miss"], point["c_fa"], point["p_target"]) == costs
        assert_allclose([point["min_dcf"], point["act_dcf"]], both)
        for threshold, raw in (("min_dcf_threshold", "raw_min_dcf"), ("threshold", "raw_act_dcf")):
            accepted = np.greater_equal(B, point[threshold])
            miss, false_alarm = np.mean(~accepted[IS_TARGET]), np.mean(accepted[~IS_TARGET])
            cost = costs.miss * costs.target_prior * miss + costs.false_alarm * (1 - costs.target_prior) * false_alarm
            assert_allclose(point[raw], cost)
    row = dict(zip(*map(str.split, run(options).splitlines()[:2]), strict=True))
    assert row["min_dcf@0.2"] == f"{expected[1, 0]:.4f}"
    assert "min_dcf@#2" in run("--trials key b --c-miss 1 --c-miss 10")


def test_a_command_that_decides_refuses_two_operating_points():
    add_costs(parser := Parser())
    assert costs_of(parser.parse(["--p-target", "0.5", "--p-target", "0.5"])) == Costs(10, 1, 0.5)
    with pytest.raises(InputError, match="--p-target is given 2 times"):
        costs_of(parser.parse(["--p-target", "0.5", "--p-target", "0.1"]))


@pytest.mark.parametrize("options", ["--trials key --by length", "--trials bare --by 4"])
def test_groups_by_a_column_are_in_natural_order(run, options):
    found = groups(run, options)
    assert list(found) == ["10s", "15s", "20s", "25s", "30s", "35s"]
    assert_allclose(figures(found["15s"]), evaluate(A[NUMBER == 3], IS_TARGET[NUMBER == 3]))


def test_groups_by_a_table_use_each_side_that_it_covers(run):
    def assert_is(group, rows):
        assert_allclose(figures(group), evaluate(A[rows], IS_TARGET[rows]))

    assert_is(groups(run, "--trials key --by utt2channel")["mic"], NUMBER % 2 == 1)
    assert_is(groups(run, "--trials key --by utt2channel --enroll enroll")["tel vs mic"], NUMBER % 2 == 1)
    assert_is(groups(run, "--trials key --by spk2gender --utt2spk utt2spk")["m"], SPEAKER % 2 == 1)
    genders = "--trials key --utt2spk utt2spk --enroll enroll --by spk2gender"
    assert_is(groups(run, f"{genders} --side model")["m"], MODEL % 2 == 1)
    assert_is(groups(run, f"{genders},length")["f, 10s"], (MODEL % 2 + SPEAKER % 2 == 0) & (NUMBER == 2))
    found = groups(run, genders)
    assert_is(found["m"], MODEL % 2 + SPEAKER % 2 == 2)
    assert figures(found["f vs m"]) == [0, 216, *[None] * 5]
    assert re.search(r"f vs m +0 +216( +-){5}\n.*needs both targets", run(f"a {genders}"), re.DOTALL)


def test_a_spreadsheet_of_utterances_gives_the_same_groups(run):
    rows = [line.split() for line in Path("utt2channel").read_text().splitlines()]
    lines = [f"{side};A B;{kind.upper() if n % 3 == 0 else kind}" for n, (side, kind) in enumerate(rows)]
    Path("meta.csv").write_text("\ufeff" + "\r\n".join(["My corpus;;", "File;Who;Channel type", ";;", *lines]))
    expected = groups(run, "--trials key --by utt2channel")
    found = groups(run, "--trials key --by meta.csv:channel_type")
    assert list(found) == ["mic", "tel"] and figures(found["mic"]) == figures(expected["mic"])


def test_equalised_partitions_count_as_if_they_had_as_many_trials(run):
    write("sizes", [f"u{speaker}_{n} {'few' if n == 2 else 'many'}" for speaker in range(SPEAKERS) for n in range(8)])
    rows = np.arange(len(A)).repeat(np.where(NUMBER == 2, 5, 1))
    [result] = run("--json --trials key a --equalise sizes")
    assert_allclose(figures(result), [72, 792, *evaluate(A[rows], IS_TARGET[rows])[2:]])


def test_intervals_are_paired(run):
    options = "--trials key --intervals --utt2spk utt2spk a a b --by utt2channel"
    first, same, worse = run(f"--json {options}")
    assert first["eer_interval"][0] < first["eer"] < first["eer_interval"][1]
    assert same["eer_difference_interval"] == same["groups"][0]["min_dcf_difference_interval"] == [0, 0]
    low, high = worse["eer_difference_interval"]
    assert 0 < low < worse["eer"] - first["eer"] < high and f"[{low:+.2f}, {high:+.2f}]*" in run(options)


def test_plots_are_files_of_their_kind_and_keep_names_as_text(run):
    names = ["_under $x$", "<b>&"]
    run("--trials key a b --plot out/p.svg --plot out/p.PDF", *(f"--name={name}" for name in names))
    texts = list(ElementTree.parse("out/p.svg").getroot().itertext())
    assert [texts.count(name) for name in names] == [2, 2]
    assert {"misses, %", "normalised DCF", "score"} <= set(texts)
    pdf = Path("out/p.PDF").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf and b"/FontFile2" in pdf

    run("--trials key a --by utt2channel --panels det --plot p.svg --plot p.png")
    texts = set(ElementTree.parse("p.svg").getroot().itertext())
    assert {"all", "mic", "tel"} <= texts and "score" not in texts
    assert Path("p.png").read_bytes()[16:20] == (1020).to_bytes(4)  # one column of a paper, at 300 dots an inch


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [(1, 0), (0, 0), (-1e9, 1e9)])
def test_the_smallest_list_can_be_plotted(run, scores):
    write("key", ["m x target", "m y nontarget"])
    write("a", [f"m {test} {score:.1f}" for test, score in zip("xy", scores, strict=True)])
    run("--trials key a --plot p.svg")
    assert "misses, %" in ElementTree.parse("p.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--trials bare", "--trials is given twice"),
        ("--p-target .1 --p-target .2 --p-target .3 --c-fa 1 --c-fa 2", "--c-fa is given 2 times"),
        ("--primary sre18 --p-target 0.1", "--p-target cannot go with it"),
        ("--primary sre22", "unknown primary cost"),
        ("--primary sre24", "has no column gender.*--p-target 0.005"),
        ("--name x --name y", "2 times for 1 score"),
        ("--by lenght", "did you mean 'Length'"),
        ("--by spk2gender", "needs --utt2spk"),
        ("--by short", "no value for the test 'u0_2'"),
        ("--by enroll", "has 3 columns"),
        ("--plot p.jpg", "ends in .pdf"),
        ("--plot p.pdf --panels dett", "did you mean 'det'"),
        ("--plot p.pdf b --by test", "the limit is"),
        ("--panels det", "needs --plot"),
        ("--intervals", "needs --utt2spk"),
    ],
)
def test_mistakes_are_named(run, options, message):
    write("short", [line for line in Path("utt2channel").read_text().splitlines() if not line.startswith("u0_2")])
    with pytest.raises(InputError, match=message):
        run(f"--trials key a {options}")
    assert not Path("p.pdf").exists()
