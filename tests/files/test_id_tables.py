import pytest

from srefuse.errors import InputError
from srefuse.files.id_tables import read_column

EXPECTED = {"u1": "US English", "u2": "fr", "u3": "fr"}


def read(tmp_path, text, column=""):
    (tmp_path / "table").write_bytes(text.encode())
    return read_column(tmp_path / "table", column)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("u1\tUS English\nu2\tfr\nu3\tfr", ""),
        ('# a comment\nu1  "US English"\n\nu2 fr\nu3 fr\nu3 FR\n', ""),
        ('\ufeffLanguages of my corpus\r\n"u1","US English",\r\n,,\r\nu2, fr,\r\nu3,fr,\r\n', ""),
        ("My corpus;;\nFile name;Age;Native language\nu1;3,5;US English\nu2;;fr\nu3;4;fr\n", "native_language"),
        ("id\tage\tlang\nu1\t\tUS English\nu2\t3\tfr\nu3\t4\tfr\n", "LANG"),
        ("u1|1|US English\nu2|1|fr\nu3|1|fr\n", "3"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, column):
    assert read(tmp_path, text, column) == EXPECTED


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("", "", "an id and a value"),
        ("u1\nu2\n", "", "an id and a value"),
        ("u1 a\nu2 b\nu3\nu4 b\n", "", "line 3: expected 2 fields, found 1"),
        ("u1 a\nu1 b\n", "", "'u1' is repeated"),
        ("id age lang\nu1 3 fr\n", "", r"3 columns \(id, age, lang\)"),
        ("id age lang\nu1 3 fr\n", "lag", "did you mean 'lang'"),
        ("id lang Lang\nu1 en fr\n", "lang", "columns 2 and 3"),
    ],
)
def test_faults_are_named(tmp_path, text, column, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, column)
