import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srefuse.errors import InputError
from srefuse.files import scores as module
from srefuse.files.scores import join_scores, read_key, read_scores, write_scores

TRIALS = [("m1", "xa", 1.5, True), ("m1", "xb", -2.25, False), ("m2", "xa", 0.0, False), ("m2", "xc", 30.0, True)]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")

    def write(text, name="file"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder / name

    return write


def lines(form, trials=TRIALS):
    return "".join(
        form.format(
            m=m, t=t, s=s, n=n, comma=str(s).replace(".", ","), label="target" if y else "nontarget", y=y, tf="ft"[y]
        )
        for n, (m, t, s, y) in enumerate(trials)
    )


KEY, SCORES = lines("{m} {t} {label}\n"), lines("{m} {t} {s}\n")


@pytest.mark.parametrize(
    "text",
    [
        lines("{m} {t} {s}\n", TRIALS[::-1]),
        lines("{s} {m} {t}\r\n"),
        lines("{m}\t{t}\t{s:e}\r"),
        lines("{m}, {t}, {s:+}\n"),
        lines("  {m}   {t}\t{s} \n\n"),
        lines("{m};{t};{comma};;\n") + ";;;;\n",
        lines('"{m}" "{t}" {comma}\n'),
        lines("{m} {t} {s} {label}\n"),
        lines("{y:d} {m} {t} {s}\n"),
        "\ufeffmodel,test,score\n" + lines("{m},{t},{s}\n").rstrip(),
        "Scores of run 7, March, 2006\n\nenrol probe value\n" + SCORES,
        "# a comment\n" + SCORES + "#m2 xc 5\n",
        ",Score,Segment ID,Model ID,seconds\n" + lines("{n},{s},{t},{m},2.5\n"),
        "modelid\tsegmentid\tside\tllr\n" + lines("{m}\t{t}\ta\t{s}\n"),
        lines("1side n 1side f {m} {t} {tf} {s}\n"),
        lines("1conv4w n 1conv4w m {m} {t} b {tf} {s}\n").upper(),
        SCORES + "m9 xa 4\n",
        gzip.compress(SCORES.encode(), mtime=0),
    ],
)
def test_every_form_of_scores_gives_the_same(save, text):
    assert join_scores(read_key(save(KEY, "key")), [save(text)]).ravel().tolist() == [1.5, -2.25, 0, 30]


@pytest.mark.parametrize(
    "text",
    [
        lines("{y:d} {m} {t}\n"),
        lines("{m},{t},{y}\n"),
        KEY.replace("nontarget", "IMP").replace("target", "tgt"),
        "model test target\n" + KEY,
        "label\tenrollment\ttest\n" + lines("{y:d}\t{m}\t{t}\n"),
        lines("{m} f {t} xxx {label}\n"),
        lines("{m} {t} {label} f eng\n"),
        lines("{m} {t} {s} {label}\n"),
        "m3 xz unknown\n" + KEY,
    ],
)
def test_every_form_of_key_gives_the_same(save, text):
    key = read_key(save(text))
    found = zip(key.models.to_pylist(), key.tests.to_pylist(), key.is_target, strict=True)
    assert list(found) == [(m, t, y) for m, t, _, y in TRIALS]


@pytest.mark.parametrize(
    ("key", "scores"),
    [
        ("1 0 target\n1 1 nontarget\n", "1 1 -1\n1 0 2\n"),
        ("1 10 20\n0 10 21\n", "-1.0 10 21\n2.0 10 20\n"),
        ("007 a target\n7 a nontarget\n", "7 a -1\n007 a 2\n"),
        ("A x target\na x nontarget\n", "a x -1\nA x 2\n"),
        ("NA null target\nNA nan nontarget\n", "NA nan -1\nNA null 2\n"),
        ("utt1 utt2 target\nutt3 utt4 nontarget\n", "utt1 utt2 2\nutt3 utt4 -1\n"),
        ("Zoë B,my a.wav,1\nZoë B,my b.wav,0\n", "Zoë B\tmy a.wav\t2\nZoë B\tmy b.wav\t-1\n"),
        ("t1 oa a target\nt1 oa b nontarget\n", "1c n 1c f T1 oa B f -1\n1c n 1c f T1 oa A t 2\n"),
        ("t1 f oa:a target\nt1 f oa:b nontarget\n", "t1 oa b -1\nt1 oa a 2\n"),
    ],
)
def test_awkward_ids(save, key, scores):
    assert join_scores(read_key(save(key, "key")), [save(scores)]).ravel().tolist() == [2, -1]


@pytest.mark.parametrize(
    ("key", "scores", "message"),
    [
        (KEY, SCORES.replace("m1 xb", "m1 xz"), "missing score for trial 'm1 xb' ("),
        (KEY, lines("{t} {m} {s}\n"), "its own first trial is 'xa m1'"),
        (KEY, SCORES + "\nm1 xb 1\n", "line 6: trial 'm1 xb' is repeated (first on line 2)"),
        (KEY + "m1 xb target\n", SCORES, "key line 5: trial 'm1 xb' is repeated"),
        (KEY, SCORES.replace("1.5", "NaN"), "line 1: the score 'NaN' of trial 'm1 xa' is not a finite number"),
        (KEY, SCORES.replace("30.0", "-inf"), "line 4: the score '-inf'"),
        (KEY, SCORES.replace("30.0", "1e999"), "line 4: the score '1e999'"),
        (KEY, SCORES.replace("30.0", "1,234"), "line 4: the score '1,234'"),
        (KEY, SCORES.replace("1.5", "1.5x"), "line 1: the score '1.5x'"),
        (KEY, SCORES.replace(" 1.5", ""), "line 1: expected 3 fields, found 2"),
        (KEY, SCORES.replace("m2 xa", "m2 "), "line 3: expected 3 fields, found 2"),
        (KEY, lines("{m} {t} {s} 0.5\n"), "cannot tell which column is the score"),
        (KEY, KEY, "cannot tell which column is the score"),
        (KEY, "", "is empty"),
        (KEY, "# nothing\n", "holds no trials"),
        (KEY, SCORES.encode("utf-16"), "not UTF-8"),
        (KEY, gzip.compress(SCORES.encode(), mtime=0)[:-9], "damaged or cut short"),
        (KEY, "x" * 100_000, "a line is longer"),
        (KEY.replace("xa target", "xa tagret"), SCORES, "line 1: the label 'tagret' of trial 'm1 xa'"),
        (KEY.replace("nontarget", "target"), SCORES, "no non-target trials"),
        ("m x a target\nm y a nontarget\n", "m x b 1\nm y a 2\n", "missing score for trial 'm x:a'"),
        ("m x a target\nm x b nontarget\n", "m x 1.5\n", "missing score"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(save, key, scores, message):
    with pytest.raises(InputError, match=re.escape(message)):
        join_scores(read_key(save(key, "key")), [save(scores)])


def test_blocks_keep_their_ids_and_line_numbers(save, monkeypatch):
    monkeypatch.setattr(module, "BLOCK_CHARACTERS", 200)
    text = "".join(f"m{n % 7} t{n} {n}.5\n" + "\n" * (n == 50) * 500 for n in range(300))
    scores = read_scores(save(text))
    assert scores.models.to_pylist() == [f"m{n % 7}" for n in range(300)]
    assert scores.lines.tolist() == [n + 1 + 500 * (n > 50) for n in range(300)]
    with pytest.raises(InputError, match="line 801: the score 'oops'"):
        read_scores(save(text + "m t oops\n"))


@pytest.mark.parametrize("name", ["out", "out.gz"])
@pytest.mark.parametrize("model", ["m", "a model"])
def test_written_scores_are_read_back(tmp_path, name, model):
    write_scores(tmp_path / name, [model, model], ["x", "y"], np.array([1 / 3, -2e5]))
    scores = read_scores(tmp_path / name)
    assert (scores.models.to_pylist(), scores.values.tolist()) == ([model, model], [0.333333333, -2e5])
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


@given(st.permutations(range(12)), st.sampled_from(" \t,;"), st.booleans(), st.floats(-1e9, 1e9))
def test_order_and_separator_do_not_matter(save, order, separator, score_first, base):
    trials = [(f"m{n % 3}", f"t{n // 3}", base + n, n % 2 == 0) for n in range(12)]
    form = separator.join(["{s}", "{m}", "{t}"] if score_first else ["{m}", "{t}", "{s}"]) + "\n"
    key = read_key(save(lines("{m} {t} {label}\n", trials), "key"))
    assert join_scores(key, [save(lines(form, [trials[n] for n in order]))]).ravel().tolist() == [t[2] for t in trials]


@given(st.lists(st.tuples(st.integers(0, len(SCORES)), st.text(' \t\n,;"#\0.-1eaé', max_size=3)), max_size=4))
def test_damage_gives_finite_scores_or_a_message(save, edits):
    text = SCORES
    for position, inserted in edits:
        text = text[:position] + inserted + text[position + 1 :]
    try:
        assert np.isfinite(read_scores(save(text)).values).all()
    except InputError as error:
        assert "file" in str(error)


def test_real_nist_files(shared):
    key = read_key(shared / "nist/sre05/sre2005.ndx.gz")
    assert (key.is_target.sum(), len(key), key.name(0)) == (2763, 31194, "'m7001 nfhs:b'")
    assert read_key(shared / "nist/sre06/reference-key_1conv4w-1conv4w.txt.gz").name(0) == "'t1002 oajd:b'"
    submission = read_scores(shared / "nist/sre04/LM3.nist")
    assert (len(submission), submission.name(0), submission.values[0]) == (14717, "'2245 xcea'", -0.977766)


@pytest.mark.parametrize(
    "form",
    ["{ids} {word} {yes}", "{ids} {word} {bit}", "{digit} {ids} {sex}", "{ids} {digit} {sex}", "{ids} {digit} -"],
)
def test_a_keys_other_column_is_not_taken_for_its_labels(tmp_path, form):
    def write(form):
        others = [{"yes": "yes", "bit": 1, "sex": "f"}, {"yes": "no", "bit": 0, "sex": "m"}]
        labels = [{"word": "target", "digit": 1}, *[{"word": "nontarget", "digit": 0}] * 5]
        lines = [form.format(ids=f"x u{n}", **label, **others[n % 2]) for n, label in enumerate(labels)]
        (tmp_path / "key").write_text("\n".join(lines))
        return tmp_path / "key"

    assert read_key(write(form)).values.tolist() == [1, 0, 0, 0, 0, 0]
    with pytest.raises(InputError, match="cannot tell which column is the label"):
        read_key(write("{digit} {ids} {bit}"))
