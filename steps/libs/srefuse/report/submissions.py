"""Submission files in the record format of NIST's evaluations of 2004 to 2006."""

from collections.abc import Iterator, Mapping

from srefuse.files.tables import read_table
from srefuse.numerics.metrics import error_rates
from srefuse.report.results import Results
from srefuse.report.settings import Submission
from srefuse.report.tables import Row, Table
from srefuse.stages.fusers import calibration_of, fuser_of, score_artifact, tables_of
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import trials_of
from srefuse.stages.work import Work

SET = "eval"


def wanted_submissions(results: Results) -> dict[str, Submission]:
    """The submissions that the settings name or, for a NIST corpus where they name none, the reference system's."""
    if SET not in results.work.scored_sets:
        return {}
    is_nist = results.work.data(SET).has("nist_ids")
    return results.settings.submissions or ({results.reference: Submission(results.reference)} if is_nist else {})


def possible_submissions(results: Results) -> dict[str, Submission]:
    wanted = wanted_submissions(results).items()
    return {name: entry for name, entry in wanted if {entry.scores, entry.decisions} <= {"", *results.names}}


def submissions(results: Results) -> tuple[dict[str, str], Table]:
    """{name: the file's text}, and what the submitted decisions cost where there is a key."""
    work, entries, costs = results.work, possible_submissions(results), results.settings.costs
    texts = dict.fromkeys(entries, "")
    rows: list[Row] = []
    for condition in work.conditions(SET) if entries else ():
        trials, starts = TrialList(work, SET, condition), list(_record_starts(work, condition))
        is_known = trials.labels >= 0
        for name, entry in entries.items():
            decider = entry.decisions or entry.scores
            scores, votes = (trials.read(score_artifact(work, s, SET, condition)) for s in (entry.scores, decider))
            if decider in tables_of(work):
                accepted = votes >= fuser_of(work, decider, condition).threshold_
            else:
                accepted = calibration_of(work, decider, condition).decide(votes)
            if entry.llr:
                scores = calibration_of(work, entry.scores, condition).llr(scores)
            records = zip(starts, accepted.tolist(), scores.tolist(), strict=True)
            texts[name] += "".join([f"{start} {'ft'[decision]} {score:.6f}\n" for start, decision, score in records])
            row: Row = {"submission": name, "condition": condition, "scores": entry.scores, "decisions": decider}
            rows.append(row | {"trials": len(scores), "accepted": int(accepted.sum())})
            if 0 < trials.labels[is_known].sum() < is_known.sum():
                miss, false_alarm = error_rates(accepted[is_known], trials.labels[is_known], 0.5)
                rows[-1] |= {"misses_percent": 100 * miss, "false_alarms_percent": 100 * false_alarm}
                rows[-1] |= {"submitted_dcf": float(costs.dcf(miss, false_alarm))}
    note = "The files are in exp/submissions/. Thresholds come from dev."
    return texts, Table("submissions", "Submissions", rows, note, ("condition",))


def _record_starts(work: Work, condition: str) -> Iterator[str]:
    """Each record's first fields: training condition, adaptation, test condition, sex, model, segment, any channel."""
    data, trials = work.data(SET), trials_of(work, SET, condition)
    nist: Mapping[str, str] = read_table(data.path / "nist_ids") if data.has("nist_ids") else {}
    kind = data.enrolment_kind(condition)
    task = f"{kind} n {condition.removeprefix(f'{kind}-')}"
    models = [
        f"{task} {data.gender[data.enrolments[kind][model][0]]} {nist.get(model, model).split()[0]}"
        for model in trials.model_names.tolist()
    ]
    tests = []
    for test in trials.test_names.tolist():
        segment, *channel = nist.get(test, test).split()
        tests.append(" ".join([segment, *map(str.lower, channel)]))
    for model, test in zip(trials.models.tolist(), trials.tests.tolist(), strict=True):
        yield f"{models[model]} {tests[test]}"
