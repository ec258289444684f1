import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from srefuse.errors import InputError
from srefuse.files import trials
from srefuse.files.trials import NOT_ENROLLED, Ids, read_trials

IDS = {"models": Ids({"m", "n", "Ann_Lee", "1"}, fault=NOT_ENROLLED), "tests": Ids({*"uvwxyz", "0", "1"})}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("trials") / "list"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return list(zip(*read_trials(path, **IDS), strict=True))

    return read


def test_labels_names_with_spaces_and_lines_without_a_label(read):
    found = read("n z\nAnn Lee u Target\nm v tgt\nm w 1\nm x IMP\nm y 0\nm v 1\n")
    assert found == [("n", "z", -1), ("Ann_Lee", "u", 1), ("m", "v", 1), ("m", "w", 1), ("m", "x", 0), ("m", "y", 0)]


@pytest.mark.parametrize(
    "text",
    [
        "1 m u\n0 n u\n",
        "My trials\n\nlabel,enroll,test\n1,m,u\n0,n,u",
        "test;model;target\r\nu;m;true\r\nu;n;false\r\n",
        "'m' 'u' target\n# a remark\n'n' 'u' nontarget\n",
        gzip.compress(b"m u target\nn u nontarget\n", mtime=0),
    ],
)
def test_layouts(read, text):
    assert read(text) == [("m", "u", 1), ("n", "u", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m u target\nm u nontarget\n", ":2: trial 'm u' is repeated"),
        ("m u targte\nm v target\n", "line 1: the label 'targte'"),
        ("n w targte\nm v target\nm u imp\n", ":1: this trial is not written as the others"),
        ("q u target\n", ":1: model 'q'"),
        ("m u target\nm q target\n", ":2: utterance 'q'"),
        ("m u\nm q\n", ":2: utterance 'q'"),
    ],
)
def test_bad_trials(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_limit(read, monkeypatch):
    monkeypatch.setattr(trials, "MAX_TRIALS", 5)
    with pytest.raises(InputError, match="more than 5 lines"):
        read("m u\n" * 6)


@given(
    st.dictionaries(
        st.tuples(st.sampled_from(["m", "1", "Ann Lee"]), st.sampled_from("u01")),
        st.sampled_from([("target", 1), ("nontarget", 0), ("unknown", -1), ("", -1)]),
        min_size=1,
    )
)
def test_any_list_in_the_recipes_layout_is_read_as_written(read, listed):
    text = "".join(f"{model} {test} {word}\n" for (model, test), (word, _) in listed.items())
    assert read(text) == [(model.replace(" ", "_"), test, label) for (model, test), (_, label) in listed.items()]
