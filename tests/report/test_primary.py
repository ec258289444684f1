"""NIST's primary costs against their definition: error rates averaged over the partitions, at one threshold."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.cli import evaluate
from srefuse.errors import InputError

CTS = ("num_enroll_segs", "phone_num_match", "gender", "source_type")
MATCHES = ("gender", "source_type_match", "language_match")
VALUES = {
    "num_enroll_segs": "13",
    "phone_num_match": "NY",
    "gender": ["female", "male"],
    "source_type": ["pstn", "voip"],
}
VALUES |= {"data_source": ["cmn2", "vast"], "source_type_match": "NY", "language_match": "NY"}


def write_tsv(path, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)]))


def write_lists(key, trials, columns):
    ids = [
        {name: trial[name] for name in trial if name in ("modelid", "segmentid", "segment", "side")} for trial in trials
    ]
    pairs = list(zip(ids, trials, strict=True))
    write_tsv(key, [own | {name: trial[name] for name in ("targettype", *columns)} for own, trial in pairs])
    write_tsv(key.with_name("scores.tsv"), [own | {"LLR": trial["LLR"]} for own, trial in reversed(pairs)])


@pytest.fixture
def trials(tmp_path):
    """Partitions of uneven sizes, each with a shift of its own."""
    random, made = np.random.default_rng(0), []
    for number in range(1500):
        choices = random.random(len(VALUES)) < 0.25
        is_target = random.random() < 0.3
        trial = {"modelid": 1000 + number % 50, "segmentid": f"s{number}.sph", "side": "a"}
        trial |= {name: values[int(choice)] for (name, values), choice in zip(VALUES.items(), choices, strict=True)}
        score = round(random.normal(-2 + 8 * is_target, 2.5) + choices @ [1, 2, -1, 1, -2, 1, -1], 1)
        made.append(trial | {"targettype": "target" if is_target else "nontarget", "LLR": score})
    write_lists(tmp_path / "key.tsv", made, VALUES)
    return made


def scored(capsys, key, options):
    evaluate.main(["--json", "--trials", str(key), str(key.with_name("scores.tsv")), *options.split()])
    return json.loads(capsys.readouterr().out)[0]


def costs(result):
    return [result["min_cprimary"], result["act_cprimary"]]


def defined(trials, priors, columns=(), **only):
    """The minimum and the actual primary cost."""
    cells = {"target": {}, "nontarget": {}}
    for trial in trials:
        is_shared_phone = "phone_num_match" in columns and trial["phone_num_match"] == "Y"
        if only.items() <= trial.items() and not (is_shared_phone and trial["targettype"] == "nontarget"):
            cells[trial["targettype"]].setdefault(tuple(trial[name] for name in columns), []).append(trial["LLR"])

    def cost(thresholds, beta):
        miss = np.mean([np.less.outer(own, thresholds).mean(axis=0) for own in cells["target"].values()], axis=0)
        rejected = np.mean([np.less.outer(own, thresholds).mean(axis=0) for own in cells["nontarget"].values()], axis=0)
        return miss + beta * (1 - rejected)

    every = [*{trial["LLR"] for trial in trials}, np.inf]
    betas = [(1 - prior) / prior for prior in priors]
    return np.mean([[cost(every, beta).min(), cost(np.log(beta), beta)] for beta in betas], axis=0)


@pytest.mark.parametrize(
    ("name", "priors", "columns", "only"),
    [
        ("sre18-cts", (0.01, 0.005), CTS, {"data_source": "cmn2"}),
        ("sre18-vast", (0.05,), (), {"data_source": "vast"}),
        ("SRE19_CTS", (0.01, 0.005), CTS, {"data_source": "cmn2"}),
        ("sre19-av", (0.05,), (), {}),
        ("sre21", (0.01, 0.05), (*MATCHES, "phone_num_match"), {"num_enroll_segs": "1"}),
        ("sre24", (0.01, 0.005), MATCHES, {}),
    ],
)
def test_each_cost_equals_its_definition(trials, tmp_path, capsys, name, priors, columns, only):
    result = scored(capsys, tmp_path / "key.tsv", f"--primary {name} --by gender")
    assert_allclose(costs(result), defined(trials, priors, columns, **only))
    assert_allclose(costs(result["groups"][1]), defined(trials, priors, columns, **only, gender="male"))
    assert [point["p_target"] for point in result["operating_points"]] == list(priors)
    left_out = [int(note.split()[2].replace(",", "")) for note in result["notes"] if note.startswith("Left out")]
    assert result["targets"] + result["nontargets"] + sum(left_out) == len(trials)


def test_a_key_that_went_through_a_spreadsheet_gives_the_same_cost(trials, tmp_path, capsys):
    expected = costs(scored(capsys, tmp_path / "key.tsv", "--primary sre21"))
    for trial in trials[::3]:
        trial |= {"num_enroll_segs": float(trial["num_enroll_segs"]), "gender": f"{trial['gender'].upper()}\xa0"}
    write_lists(tmp_path / "key.tsv", trials, [*reversed(VALUES)])
    assert costs(scored(capsys, tmp_path / "key.tsv", "--primary sre21")) == expected


def test_sre18_is_the_mean_of_its_two_tracks(trials, tmp_path, capsys):
    tracks = [defined(trials, (0.01, 0.005), CTS, data_source="cmn2"), defined(trials, (0.05,), data_source="vast")]
    result = scored(capsys, tmp_path / "key.tsv", "--primary sre18")
    assert_allclose(costs(result), np.mean(tracks, axis=0))
    assert_allclose([costs(group) for group in result["groups"]], tracks)

    write_lists(tmp_path / "key.tsv", [trial for trial in trials if trial["data_source"] == "cmn2"], VALUES)
    with pytest.raises(InputError, match="data_source is vast; sre18-cts"):
        scored(capsys, tmp_path / "key.tsv", "--primary sre18")


def test_targets_from_one_phone_meet_the_non_targets_from_others(trials, tmp_path, capsys):
    same_phone = scored(capsys, tmp_path / "key.tsv", "--primary sre19-cts --by phone_num_match")["groups"][1]
    chosen = [trial for trial in trials if trial["targettype"] == "nontarget" or trial["phone_num_match"] == "Y"]
    assert_allclose(costs(same_phone), defined(chosen, (0.01, 0.005), CTS, data_source="cmn2"))


def test_sre16_finds_its_partitions_in_the_ldcs_tables(tmp_path, capsys):
    random, docs, metadata = np.random.default_rng(1), tmp_path / "docs", tmp_path / "metadata"
    sex, language = (lambda speaker: "FM"[speaker % 3 == 0]), (lambda speaker: ("tgl", "yue")[speaker < 7])
    calls = [(speaker, n, f"{speaker}0{n}") for speaker in range(16) for n in range(9)]
    write_tsv(metadata / "subjects.tsv", [{"subject_id": speaker, "sex": sex(speaker)} for speaker in range(16)])
    write_tsv(metadata / "calls.tsv", [{"call_id": call, "language_id": language(s)} for s, _, call in calls])
    sides = [{"call_id": call, "side": "a", "subject_id": s, "phone_id": f"p{s}{n > 4}"} for s, n, call in calls]
    write_tsv(metadata / "call_sides.tsv", sides)
    write_tsv(docs / "sre16_eval_segment_key.tsv", [{"segment": f"x{call}", "call_id": call} for *_, call in calls])
    models = [(speaker, size) for speaker in range(16) for size in (1, 3)[: 1 + speaker % 2]]
    members = [
        {"modelid": f"{s}9{size}", "segment": f"x{s}0{n}", "side": "a"} for s, size in models for n in range(size)
    ]
    write_tsv(docs / "sre16_eval_enrollment.tsv", members)
    trials = [
        {"modelid": f"{own}9{size}", "segment": f"x{call}", "side": "a", "size": size}
        | {"targettype": "target" if own == speaker else "nontarget", "phone_num_match": "NY"[own == speaker and n < 5]}
        | {
            "sex": sex(own),
            "language": language(own),
            "LLR": round(random.normal(size + 7 * (own == speaker) - 3, 2), 2),
        }
        for own, size in models
        for speaker, n, call in calls
        if n > 2 and (sex(own), language(own)) == (sex(speaker), language(speaker))
    ]
    write_lists(key := docs / "sre16_eval_trial_key.tsv", trials, ())
    result, columns = (
        scored(capsys, key, "--primary sre16 --by language"),
        ("size", "phone_num_match", "sex", "language"),
    )
    assert_allclose(costs(result), defined(trials, (0.01, 0.005), columns))
    assert_allclose(costs(result["groups"][1]), defined(trials, (0.01, 0.005), columns, language="yue"))
    assert "the 16 partitions" in " ".join(result["notes"])

    (metadata / "calls.tsv").unlink()
    with pytest.raises(InputError, match=r"there is no .*calls\.tsv"):
        scored(capsys, key, "--primary sre16")


@pytest.mark.parametrize(("column", "value"), [("gender", ""), ("gender", "NA"), ("phone_num_match", "same")])
def test_a_trial_in_no_partition_is_named(trials, tmp_path, capsys, column, value):
    trials[7] |= {column: value, "num_enroll_segs": "1"}
    write_lists(tmp_path / "key.tsv", trials, VALUES)
    with pytest.raises(InputError, match=f"line 9: {column}"):
        scored(capsys, tmp_path / "key.tsv", "--primary sre21")
