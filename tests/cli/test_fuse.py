import re

import kaldiio
import numpy as np
import pytest
from numpy.testing import assert_allclose

from srefuse.cli import fuse
from srefuse.errors import InputError
from srefuse.files.scores import join_scores, read_key
from srefuse.fusion import combiner, load_fuser, methods
from srefuse.numerics.metrics import eer

SIDE = "--enroll enroll --side-info post.scp"
RAW = "--enroll enroll --side-info emb.ark"


def run(command, line):
    command.main(line.split())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """24 speakers of 11 utterances. System a is good on tests of cluster 0, and b on those of cluster 1."""
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    cluster = {f"u{s}_{n}": (s + n) % 2 for s in range(24) for n in range(11)}
    trials = [(s, t, f"u{t}_{n}") for s in range(24) for t in range(24) for n in range(2, 11)]
    (tmp_path / "key").write_text("".join(f"m{s} {u} {'target' if s == t else 'nontarget'}\n" for s, t, u in trials))
    (tmp_path / "enroll").write_text("".join(f"m{s} u{s}_0 u{s}_1\n" for s in range(24)))
    (tmp_path / "utt2spk").write_text("".join(f"{u} {u.split('_')[0]}\n" for u in cluster))
    for good, name in enumerate("ab"):
        rows = [f"m{s} {u} {random.normal() + 4 * (s == t and cluster[u] == good)}\n" for s, t, u in trials]
        (tmp_path / f"{name}.txt").write_text("".join(random.permutation(rows)))
    kaldiio.save_ark("post.ark", {u: np.eye(2, dtype="f")[c] for u, c in cluster.items()}, scp="post.scp")
    kaldiio.save_ark("raw.ark", {u: random.normal(size=2).astype("f") for u in cluster}, scp="raw.scp")
    voices = 2 * random.normal(size=(24, 40))
    embeddings = {u: voices[int(u[1:].split("_")[0])] + c + random.normal(size=40) / 2 for u, c in cluster.items()}
    kaldiio.save_ark("emb.ark", {u: vector.astype("f") for u, vector in embeddings.items()})
    return tmp_path


@pytest.mark.parametrize("method", methods())
def test_train_and_apply_equal_the_python_api(folder, method):
    run(fuse, f"train --method {method} --trials key {SIDE} --out model a.txt b.txt")
    run(fuse, f"apply model {SIDE} --out fused a.txt b.txt")
    run(fuse, f"apply model {SIDE} --llr --out llr a.txt b.txt")
    key = read_key("key")
    scores, (fused, llrs) = join_scores(key, ["a.txt", "b.txt"]), join_scores(key, ["fused", "llr"]).T
    speakers = np.array(
        [[m[1:], t[1:].split("_")[0]] for m, t in zip(key.models.to_pylist(), key.tests.to_pylist(), strict=True)]
    )
    clusters = [(int(t[1:].split("_")[0]) + int(t.split("_")[1])) % 2 for t in key.tests.to_pylist()]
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
        ("train --method logistic --trials key --set prior --out new a.txt", "takes key=value"),
        ("train --method class_dependent --trials key --out new a.txt", "give --side-info"),
        ("train --method class_dependent --trials key --side-info post.scp --out new a.txt", "model 'm0'"),
        (f"train --method class_dependent --trials key {SIDE} --clusters 3 --out new a.txt", "holds posteriors"),
        ("train --method logistic --trials key --clusters 3 --out new a.txt", "needs --side-info"),
        (f"train --method class_logistic --trials key {RAW} --hard --out new a.txt", "needs posteriors"),
        (f"train --method class_logistic --trials key {RAW} --side-info post.ark --out new a.txt", "given twice"),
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


def fused_eer():
    key = read_key("key")
    return eer(join_scores(key, ["fused"])[:, 0], key.is_target)


def test_raw_vectors_are_as_good_as_the_true_posteriors(folder, capsys):
    errors = []
    for side in (SIDE, RAW):
        run(fuse, f"train --method class_logistic --trials key {side} --out model a.txt b.txt")
        run(fuse, f"apply model {side} --out fused a.txt b.txt")
        errors.append(fused_eer())
        assert f"class_logistic: EER {errors[-1]:.2f}%" in capsys.readouterr().out
    assert errors[1] < errors[0] + 1  # without classes it is about 9
    with pytest.raises(InputError, match="give --side-info"):
        run(fuse, "apply model --out fused a.txt b.txt")
    with pytest.raises(InputError, match="have 2 values, but those of training had 40"):
        run(fuse, f"apply model {SIDE} --out fused a.txt b.txt")


@pytest.mark.parametrize(("method", "speakers"), [("class_dependent", 24), ("class_logistic", 16)])
def test_raw_vectors_are_clustered_as_in_the_paper(folder, capsys, method, speakers):
    kept = [line for line in (folder / "key").open() if max(map(int, re.findall(r"[mu](\d+)", line))) < speakers]
    (folder / "key").write_text("".join(kept))
    posteriors, noise = dict(kaldiio.load_ark("post.ark")), np.random.default_rng(0).normal
    kaldiio.save_ark("emb.ark", {u: (3 * p[0] + noise(size=30)).astype("f") for u, p in posteriors.items()})
    errors = []
    for side in (SIDE, RAW):
        run(fuse, f"train --method {method} --trials key {side} --out model a.txt b.txt")
        run(fuse, f"apply model {side} --out fused a.txt b.txt")
        errors.append(fused_eer())
    assert errors[1] == pytest.approx(errors[0], abs=0.1)
    assert ("under 20 speakers" in capsys.readouterr().err) == (speakers == 16)


def test_vectors_of_other_utterances_train_nothing(folder):
    line = f"train --method class_logistic --trials key {RAW} a.txt b.txt --out"
    run(fuse, f"{line} before")
    kaldiio.save_ark("emb.ark", {f"other{n}": np.full(40, 100 * n, "f") for n in range(9)}, append=True)
    run(fuse, f"{line} after")
    assert (folder / "before").read_bytes() == (folder / "after").read_bytes()


@pytest.mark.parametrize(("ark", "value", "message"), [("post.ark", 3, "posteriors"), ("emb.ark", np.inf, "finite")])
def test_one_damaged_vector_is_named(folder, ark, value, message):
    vectors = dict(kaldiio.load_ark(ark))
    kaldiio.save_ark(ark, vectors | {"u3_4": vectors["u3_4"] + np.float32(value)})
    with pytest.raises(InputError, match=f"{ark}: .*'u3_4' are not {message}"):
        run(fuse, f"train --method class_logistic --trials key --enroll enroll --side-info {ark} --out new a.txt")
