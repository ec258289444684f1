import gzip
import json

import kaldiio
import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.cli import evaluate, fuse
from srefuse.errors import InputError
from srefuse.files.scores import join_scores, read_key
from srefuse.fusion import combiner, load_fuser, methods
from srefuse.numerics.metrics import eer

SIDE = "--enroll enroll --side-info post.scp"


def run(command, line):
    command.main(line.split())


def evaluated(capsys, line):
    run(evaluate, f"--json {line}")
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """24 speakers of 8 utterances. System a is good on tests of cluster 0, and b on those of cluster 1."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    cluster = {f"u{s}_{n}": (s + n) % 2 for s in range(24) for n in range(8)}
    trials = [(s, t, f"u{t}_{n}") for s in range(24) for t in range(24) for n in range(2, 8)]
    (tmp_path / "key").write_text("".join(f"m{s} {u} {'target' if s == t else 'nontarget'}\n" for s, t, u in trials))
    (tmp_path / "enroll").write_text("".join(f"m{s} u{s}_0 u{s}_1\n" for s in range(24)))
    (tmp_path / "utt2spk").write_text("".join(f"{u} {u.split('_')[0]}\n" for u in cluster))
    for good, name in enumerate("ab"):
        rows = [f"m{s} {u} {random.normal() + 4 * (s == t and cluster[u] == good)}\n" for s, t, u in trials]
        (tmp_path / f"{name}.txt").write_text("".join(random.permutation(rows)))
    kaldiio.save_ark("post.ark", {u: np.eye(2, dtype="f")[c] for u, c in cluster.items()}, scp="post.scp")
    kaldiio.save_ark("raw.ark", {u: random.normal(size=2).astype("f") for u in cluster}, scp="raw.scp")
    return tmp_path


def test_voxsrc_reference_values(shared, capsys):
    files = f"--trials {shared}/scores/voxsrc21/trials.txt.gz {shared}/scores/voxsrc21/scores.txt.gz"
    [result] = evaluated(capsys, files)
    assert_allclose(list(result.values())[1:8], [29969, 30031, 5.1765, 0.24477, 1, 0.9777, 0.1840], atol=5e-5)
    assert round(evaluated(capsys, f"--c-miss 1 --p-target 0.05 {files}")[0]["min_dcf"], 4) == 0.2928


def test_a_table_that_is_both_key_and_scores(shared, tmp_path, capsys):
    whole = shared / "scores/evalita09/ru.2009.table.gz"
    with gzip.open(whole, "rt") as file:
        (tmp_path / "t").write_text("".join(line for line in file if "TC6" in line or "mcond" in line))
    assert round(evaluated(capsys, f"--trials {tmp_path}/t {tmp_path}/t")[0]["eer"], 4) == 3.9339
    with pytest.raises(InputError, match="is repeated"):
        run(evaluate, f"--trials {whole} {whole}")


def test_a_submissions_own_decisions_are_costed(tmp_path, capsys):
    (tmp_path / "key").write_text("m x target\nm y target\nm z nontarget\n")
    (tmp_path / "nist").write_text("1side n 1side f m x t 9\n1side n 1side f m y f 8\n1side n 1side f m z f 0\n")
    [result] = evaluated(capsys, f"--trials {tmp_path}/key {tmp_path}/nist")
    assert (result["act_dcf"], result["submitted_dcf"]) == (0, 0.5)


def test_intervals_and_the_table(folder, capsys):
    first, second = evaluated(capsys, "--trials key --intervals --utt2spk utt2spk a.txt a.txt")
    assert first["eer_interval"][0] < first["eer"] < first["eer_interval"][1]
    assert second["eer_difference_interval"] == [0, 0]
    run(evaluate, "--trials key a.txt b.txt")
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["a.txt", "144", "3312", f"{first['eer']:.2f}"]


@pytest.mark.parametrize("method", methods())
def test_train_and_apply_equal_the_python_api(folder, method):
    run(fuse, f"train --method {method} --trials key {SIDE} --out model a.txt b.txt")
    run(fuse, f"apply model {SIDE} --out fused a.txt b.txt")
    run(fuse, f"apply model {SIDE} --llr --out llr a.txt b.txt")
    key = read_key("key")
    scores, (fused, llrs) = join_scores(key, ["a.txt", "b.txt"]), join_scores(key, ["fused", "llr"]).T
    speakers = np.array([[m[1:], t[1:-2]] for m, t in zip(key.models.to_pylist(), key.tests.to_pylist(), strict=True)])
    clusters = [(int(t[1:-2]) + int(t[-1])) % 2 for t in key.tests.to_pylist()]
    classes = np.tile(np.eye(2)[clusters], 2) / 2  # each model has one side of each cluster
    fuser = combiner(method).fit(scores, key.is_target, classes, speakers=speakers.astype(int))
    assert_allclose(fused, fuser.decision_function(scores, classes), atol=1e-6)
    assert_allclose(llrs, fuser.llr(scores, classes), atol=1e-6)
    if method in ("class_dependent", "class_logistic"):
        assert eer(fused, key.is_target) < 0.6 * eer(scores.sum(axis=1), key.is_target)


def test_settings_hard_classes_and_quality_are_kept(folder):
    side = "--enroll enroll --side-info post.ark --quality raw.scp"
    run(fuse, f"train --method class_logistic --trials key {side} --hard --set folds=3 --out model a.txt b.txt")
    fuser = load_fuser("model")
    assert (fuser.folds, fuser.notes_["hard"], len(fuser.scaling_["quality_mean"])) == (3, True, 6)
    with pytest.raises(InputError, match="6 quality measures"):
        run(fuse, f"apply model {SIDE} --out fused a.txt b.txt")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "did you mean 'train'"),
        ("train --method logistik --trials key --out new a.txt", "did you mean 'logistic'"),
        ("train --method logistic --trials key --set prior --out new a.txt", "expected KEY=VALUE"),
        ("train --method class_dependent --trials key --out new a.txt", "give --side-info"),
        ("train --method class_dependent --trials key --side-info post.scp --out new a.txt", "model 'm0'"),
        ("train --method class_dependent --trials key --enroll enroll --side-info raw.scp --out new a.txt", "'u0_0'"),
        ("train --method logistic --trials key --out key a.txt", "also an input"),
        ("apply model --out . a.txt b.txt", "not a file"),
        ("apply model --out new a.txt", "1 are given"),
        ("apply model --out new b.txt a.txt", "another order"),
        ("apply model --out new short b.txt", "short: missing score"),
        ("apply model --out new a.txt short", "short: missing score"),
        ("apply key --out new a.txt b.txt", "not a srefuse model"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(folder, line, message):
    run(fuse, "train --method logistic --trials key --out model a.txt b.txt")
    (folder / "short").write_text((folder / "a.txt").read_text().partition("\n")[2])
    with pytest.raises(InputError, match=message):
        run(fuse, line)
    assert not (folder / "new").exists()


@pytest.mark.parametrize(
    "line",
    [
        "train --method logistic --trials key --out a.txt b.txt",
        "train --method logistic --trials key --out post.ark a.txt b.txt",
        "apply model --out a.txt b.txt b.txt",
        "apply model --out a.eval b.txt b.txt",
        "apply model --out key a.txt b.txt",
        "apply model --out post.ark a.txt b.txt",
    ],
)
def test_an_output_replaces_another_sort_of_file_only_by_force(folder, line):
    for _ in range(2):  # an earlier output gives way
        run(fuse, "train --method logistic --trials key --out model a.txt b.txt")
        run(fuse, "apply model --out fused a.txt b.txt")
    (folder / "a.eval").write_bytes((folder / "fused").read_bytes())
    out = folder / line.partition("--out ")[2].split()[0]
    before = out.read_bytes()
    with pytest.raises(InputError, match="--force"):
        run(fuse, line)
    assert out.read_bytes() == before
    run(fuse, f"{line} --force")
    assert out.read_bytes() != before
