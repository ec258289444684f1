import contextlib
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srefuse.errors import InputError
from srefuse.files import tables
from srefuse.files.ctm import ctm_reader, read_ctm, words_inside, write_ctm
from srefuse.files.trials import read_trials


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(text):
        path = tmp_path_factory.getbasetemp() / "table"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        "a José García\nb O'Brien\n",
        "\ufeffb\tO'Brien \r\n\r\n# note\r\n  a\tJosé García",
        'a "Jose\u0301 Garci\u0301a"\r"b" "O\'Brien"\r',
        'a,"José García"\n,\nb, O\'Brien\n',
        "a;José García;\nb;O'Brien;\na;José García\n",
    ],
)
def test_ways_to_save_one_table(saved, text):
    assert tables.read_names(saved(text), names={"José_García"}) == {"a": "José_García", "b": "O'Brien"}


def test_a_value_keeps_its_spaces_quotes_and_commas(saved):
    table = tables.read_table(saved('a /my  files/x,y.wav\n"b 1" sox "é e.wav" -t wav - |\nc 1\t"/d e.wav"\n'))
    assert table == {"a": "/my  files/x,y.wav", "b_1": 'sox "é e.wav" -t wav - |', "c_1": "/d e.wav"}


def test_every_fault_is_listed_with_its_line(saved):
    with pytest.raises(InputError, match=r"(?s)2 problems.*table:2: expected.*table:4: 'a' is repeated, and line 1"):
        tables.read_table(saved("a x\nb\n\na y\n"))


@pytest.mark.parametrize("data", ["a x\né y\n".encode("latin-1"), "a x\n".encode("utf-16"), "a x".encode("utf-16-le")])
def test_other_encodings_are_named(saved, data):
    with pytest.raises(InputError, match=r"table:\d: .*save the file as UTF-8"):
        tables.read_table(saved(data))


def test_the_limit_of_a_line(saved, monkeypatch):
    monkeypatch.setattr(tables, "MAX_LINE", 5)
    with pytest.raises(InputError, match="than 5 "):
        tables.read_table(saved("model test\n"))


@pytest.mark.parametrize("text", ["a ada f\n", "a,ada,f\n", "a\tada\tf\n"])
def test_a_third_column_is_not_joined_into_a_name(saved, text):
    with pytest.raises(InputError, match=r"table:1: expected 2 columns, found 3 in 'a ada f'"):
        tables.read_names(saved(text), names={"ada"})


def test_lists_with_spaced_names_commas_and_several_lines(saved):
    lists = tables.read_lists(saved("Ann Lee a b\nBo c,d\nBo e\n"), members=set("abcde"))
    assert lists == {"Ann_Lee": "a b", "Bo": "c d e"}


def test_tables_are_written_in_the_order_of_bytes(tmp_path):
    keys = ["é", "a", "Z", "1_2", "13_1", "1"]
    tables.write_table(tmp_path / "t", dict.fromkeys(keys, "x"))
    lines = (tmp_path / "t").read_bytes().splitlines()
    assert lines == sorted(f"{key} x".encode() for key in keys)


def test_ctm_is_lower_cased_sorted_and_round_trips(saved, tmp_path):
    words = read_ctm(saved(";; note\r\nr\t1\t2,5\t0,5\tWorld\t0.9\r\nr 1 1 0.25 'Em\r\n"))
    assert words == {"r": [(1, 0.25, "'em"), (2.5, 0.5, "world")]}
    write_ctm(tmp_path / "ctm", words)
    assert read_ctm(tmp_path / "ctm") == words


@pytest.mark.parametrize(
    "text",
    [
        "",
        "r 1 0.0 0.5 Hi\nr 1 1.0 0.5 there\nr2 1 0.0 0.5 'em\né 1 0.0 0.5 oui\n",
        "\ufeffr 1 0.0 0.5 hi\n",
        "r 1 1.0 0.5 later\nr2 1 0.0 0.5 yes\nr 1 0.0 0.5 sooner\n",
        "r 1 0.0 0.5 hi\n;; note\nr2 A 0,5 1 yes 0.9",
    ],
)
def test_ctm_reader_agrees_with_reading_the_whole(saved, text):
    read, whole = ctm_reader(saved(text)), read_ctm(saved(text))
    for recording in ("r", "r2", "é", "absent"):
        assert read(recording) == whole.get(recording, [])


def test_ctm_reader_does_not_hold_a_tidy_files_words(tmp_path):
    write_ctm(tmp_path / "ctm", {f"r{number}": [(start, 0.5, "word") for start in range(100)] for number in range(400)})
    tracemalloc.start()
    words = ctm_reader(tmp_path / "ctm")("r7")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(words) == 100 and peak < (tmp_path / "ctm").stat().st_size / 2


def test_ctm_of_two_channels_gives_the_recordings_own(saved):
    assert read_ctm(saved("r A 0 1 hi\nr B 1 1 yes\n"), channels={"r": "B"}) == {"r": [(1, 1, "yes")]}


@pytest.mark.parametrize("line", ["r 1 0 1", "r 1 nan 1 a", "r 1 0 -1 a", "r 1 0 inf a"])
def test_bad_ctm(saved, line):
    with pytest.raises(InputError, match="table:1: expected"):
        read_ctm(saved(line))


def test_words_belong_to_the_segment_of_their_midpoint():
    words = [(0, 1, "a"), (0.75, 1, "b"), (2.25, 1, "c"), (2.75, 1, "d")]
    assert words_inside(words, 1, 3) == [(0, 0.75, "b"), (1.25, 0.75, "c")]
    assert words_inside(words, 3, None) == [(0, 0.75, "d")]


PIECES = [
    "a",
    "b",
    "é",
    "1",
    "0.5",
    "target",
    " ",
    " ",
    "\n",
    "\n",
    "\t",
    "\r",
    '"',
    "'",
    ",",
    ";",
    "#",
    "\ufeff",
    "\x85",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.binary(max_size=30))
def test_any_text_gives_a_table_or_an_input_error(saved, text):
    for read in (tables.read_names, tables.read_lists, read_trials, read_ctm):
        with contextlib.suppress(InputError):
            result = read(saved(text))
            assert all(len(key.split()) == 1 for key in (result[0] if isinstance(result, tuple) else result))


@pytest.mark.parametrize(
    "text",
    [
        "Ada Lovelace,f\nBo Li,m\n",
        "sep=;\nOur speakers;\n\nSpeaker ID;Sex\n Ada Lovelace ; f \nBo Li ; m\n",
        "speaker_id gender\nAda Lovelace f\nBo Li m\n",
        '"name","gender"\n"Ada Lovelace","f"\nBo_Li,m\n',
    ],
)
def test_a_spreadsheets_titles_header_and_spaces(saved, text):
    assert tables.read_table(saved(text), spaced_keys=True) == {"Ada_Lovelace": "f", "Bo_Li": "m"}


def test_rows_above_a_header_are_not_lost(saved):
    assert "a" in tables.read_names(saved("a ada\nutterance speaker\nb bo\n"))
