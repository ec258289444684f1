"""The two papers' own figures. They stand beside measured ones only in a run on the paper's own evaluation."""

from srefuse.numerics.metrics import NIST_COSTS
from srefuse.report.measures import WHOLE, metrics_of
from srefuse.report.results import Place, Results
from srefuse.report.tables import Row, Table

SRE04_CORE, SRE06_CORE = "1side-1side", "1conv4w-1conv4w"

SRI_SUBSYSTEMS = [
    ("cepstral_gmm", 3.37, 8.01),
    ("cepstral_svm", 3.13, 8.01),
    ("mllr_svm", 3.09, 8.92),
    ("phone_ngram", 5.41, 12.09),
    ("word_ngram", 8.06, 23.05),
    ("snerf", 6.69, 16.16),
    ("duration_state", 7.16, 15.81),
    ("duration_phone", 8.73, 19.75),
    ("duration_word", 8.62, 21.50),
]
SRI_TABLE_1 = [
    ("(1,1)", 8456, 794, 1.97, 1.81, 8.1),
    ("(1,2)", 687, 38, 25.9, 18.5, 46.9),
    ("(2,1)", 402, 38, 29.6, 14.8, 42.0),
    ("(2,2)", 5525, 638, 0.65, 0.65, 11.1),
    ("all", 15070, 1508, 3.09, 2.56, 11.3),
]
SRI_TABLE_2 = [
    ("FISHER2", "gender 2x2", 0.564, 2.94, 0.646, 2.56, 0.602, 2.86),
    ("FISHER2", "random 2x2", 0.564, 2.94, 0.668, 3.09, 0.609, 3.01),
    ("FISHER2", "handset 3x3", 0.564, 2.94, 0.745, 3.24, 0.639, 3.01),
    ("FISHER2", "MLLR 2x2", 0.564, 2.94, 0.541, 2.56, 0.511, 2.94),
    ("FISHER2", "MLLR 4x4", 0.564, 2.94, 0.556, 2.64, 0.496, 2.86),
    ("EVAL04", "MLLR 2x2", 2.370, 5.27, 2.472, 5.20, 2.271, 4.99),
    ("EVAL04", "MLLR 4x4", 2.370, 5.27, 2.579, 5.55, 2.194, 5.13),
]
SRI_COMBINERS = [  # Table 2's rows for EVAL04, under their names in conf/sri2005.toml
    ("perceptron", *SRI_TABLE_2[-2][2:4]),
    ("class_dependent", *SRI_TABLE_2[-2][4:6]),
    ("class_perceptron", *SRI_TABLE_2[-2][6:8]),
    ("class_dependent_4x4", *SRI_TABLE_2[-1][4:6]),
    ("class_perceptron_4x4", *SRI_TABLE_2[-1][6:8]),
]
IIR_TABLE_2 = [
    ("gmm_mfcc", "24", 0.017, 0.017),
    ("gmm_tdct", "24", 0.027, 0.033),
    ("svm_mfcc", None, 0.7, 0.015),
    ("svm_lpcc", None, 0.7, 0.015),
    ("bag_of_sounds", "35", 2.4, 0.4),
    ("gmm_tokens", "105", 1.04, 0.1),
]

TABLE_1_KEYS = ("class", "nontargets", "targets", "independent_eer", "dependent_eer", "noncepstral_weight_percent")
TABLE_2_PARTS = ("perceptron", "class_dependent", "average")


def published_tables() -> list[Table]:
    def table(name: str, title: str, keys: tuple[str, ...], rows: list, note: str = "") -> Table:
        return Table(f"published_{name}", title, [dict(zip(keys, row, strict=True)) for row in rows], note)

    figures = tuple(f"{part}_{metric}" for part in TABLE_2_PARTS for metric in ("dcf100", "eer"))
    return [
        table("sri_subsystems", "SRI05: subsystems on NIST SRE 2004", ("system", "dcf100", "eer"), SRI_SUBSYSTEMS),
        table("sri_table1", "SRI05, Table 1: MLLR 2x2 classes on Fisher", TABLE_1_KEYS, SRI_TABLE_1),
        table("sri_table2", "SRI05, Table 2: Fisher and NIST SRE 2004", ("data", "classes", *figures), SRI_TABLE_2),
        table(
            "iir_table2",
            "IIR06, Table 2: CPU time in 1conv4w-1conv4w",
            ("system", "background_hours", "enrolment_xrt", "test_xrt"),
            IIR_TABLE_2,
            "On a 2.8 GHz Xeon of 2006. The paper reports no accuracy.",
        ),
    ]


def beside_sri05(results: Results) -> Table:
    """It has rows only for the core condition of SRE04, at NIST's costs."""
    rows = []
    if _is_nist_evaluation(results) and results.settings.costs == NIST_COSTS:
        for trials in ("common", WHOLE):
            systems = results.at.get(Place("eval", SRE04_CORE, trials), {})
            for name, dcf100, eer in (row for row in SRI_SUBSYSTEMS + SRI_COMBINERS if row[0] in systems):
                ours = metrics_of(systems[name])
                # The paper's DCF is not normalised: always rejecting costs 0.1.
                rows.append({"trials": trials, "system": name, "dcf100": 10 * ours.min_dcf, "published_dcf100": dcf100})
                rows[-1] |= {"eer": ours.eer, "published_eer": eer}
    note = "SRI05 reports the common condition. docs/nist.md lists where this run's data and systems differ from its."
    return Table("sri_beside_published", "This run beside SRI05, on SRE04 1side-1side", rows, note, ("trials",))


def beside_iir06(results: Results, cpu_times: Table) -> Table:
    """It has rows only for the core condition of SRE06. `cpu_times` is this run's Table 2."""
    ours = {row["system"]: row for row in cpu_times.rows if row["condition"] == SRE06_CORE}
    rows: list[Row] = []
    for name, hours, enrolment, test in IIR_TABLE_2 if _is_nist_evaluation(results) else ():
        if name in ours:
            rows.append({"system": name})
            published = {"background_hours": hours and float(hours), "enrolment_xrt": enrolment, "test_xrt": test}
            for key, value in published.items():
                rows[-1] |= {key: ours[name][key], f"published_{key}": value}
    note = "The paper's times are of a 2.8 GHz Xeon of 2006. It reports no accuracy."
    return Table("iir_beside_published", "This run's CPU time beside IIR06's, on SRE06 1conv4w-1conv4w", rows, note)


def _is_nist_evaluation(results: Results) -> bool:
    return "eval" in results.work.scored_sets and results.work.data("eval").has("nist_ids")
