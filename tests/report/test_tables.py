import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from srefuse.report.tables import Table, heading, with_interval


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), min_size=1))
def test_any_text_stays_one_cell_and_never_becomes_a_formula(text):
    tsv = Table("t", "T", [{"name": text, "delta": -1.5}]).tsv()
    ((name, delta),) = list(csv.reader(io.StringIO(tsv, newline=""), delimiter="\t"))[1:]
    assert name in (text, f"'{text}") and name[0] not in "=+-@\t" and delta == "-1.5"


def test_intervals_stand_beside_their_figure_and_mark_only_clear_differences():
    rows = [
        {"system": "a", **with_interval("eer", 5.0, (4, 6)), **with_interval("delta_eer", -1.0, (-2, -0.5))},
        {"system": "b", **with_interval("eer", 7.0, (6, 8)), **with_interval("delta_eer", 1.0, (0, 2))},
        {"system": "c", "eer": float("nan")},
    ]
    assert Table("t", "T", rows).text().splitlines() == [
        "system              EER %               Δ EER %",
        "a       5.00 [4.00, 6.00]  -1.00 [-2.00, -0.50]*",
        "b       7.00 [6.00, 8.00]  +1.00 [+0.00, +2.00]",
        "c                       -                     -",
    ]
    assert Table("t", "T", rows).tsv().splitlines()[3] == "c" + "\t" * 6


def test_headings():
    keys = ["min_cllr", "delta_min_dcf", "submitted_dcf", "average_dcf100", "test_xrt"]
    assert list(map(heading, keys)) == ["minCllr", "Δ minDCF", "submitted DCF", "average 100*DCF", "test xRT"]
