"""What a reader must know before trusting a figure."""

from collections.abc import Iterator

from srefuse.report.measures import TUNING_HALF, trial_lists
from srefuse.report.results import Place, Results
from srefuse.report.submissions import possible_submissions, wanted_submissions
from srefuse.stages.fusers import tables_of, trained_on
from srefuse.stages.work import Work

DEMONSTRATION = "not accuracy"  # a corpus whose notes say so has that line shown above every result
FEW_SPEAKERS = 10
WORD_KIND = "srefuse.kinds.word_ngram"


def data_notes(work: Work) -> list[str]:
    path = work.path / "data" / "notes.txt"
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []


def demonstration_warning(work: Work) -> str:
    return next((line for line in data_notes(work) if DEMONSTRATION in line), "")


def dev_caution(work: Work) -> str:
    held_out = [name for name, table in tables_of(work).items() if table.out_of_fold]
    text = "Figures on dev are optimistic: the combiners and every calibration were trained on those trials."
    return text + f" The exceptions are {', '.join(held_out)}, scored out of fold." * bool(held_out)


def few_speakers(work: Work, set_name: str) -> Iterator[str]:
    if (speakers := len(set(work.data(set_name).speaker.values()))) < FEW_SPEAKERS:
        yield f"{set_name} has only {speakers} speakers, too few for the intervals to be trusted."


def system_cautions(work: Work) -> dict[str, str]:
    return {
        node.name: f"On read or prompted speech, {node.name} partly measures the book or prompt, not the speaker."
        for node in work.systems()
        if any(work.plan[stream].module == WORD_KIND for stream in node.streams if stream in work.plan)
    }


def cautions(results: Results, silent_sides: int) -> Iterator[str]:
    work = results.work
    if results.focus.set == "dev":
        yield dev_caution(work)
    for set_name in work.scored_sets:
        if bare := [c for name, c in trial_lists(work) if name == set_name and Place(name, c) not in results.at]:
            yield f"No metrics for {', '.join(bare)} in {set_name}: they need both target and nontarget labels."
    for condition, source in trained_on(work).items():
        if source != condition:
            yield f"dev has no labelled {condition} trials, so its combiners and calibration come from {source}."
    is_split = any(table.split_dev for table in tables_of(work).values())
    halved = {place.condition for place in results.at if place.trials == TUNING_HALF}
    if is_split and (whole := sorted(set(trained_on(work).values()) - halved)):
        yield f"dev has too few speakers to split in {', '.join(whole)}, so all of it both trains and tunes."
    yield from few_speakers(work, results.focus.set)
    yield from system_cautions(work).values()
    if silent_sides:
        yield f"{silent_sides} side(s) have no speech, and give no evidence: see report/no_speech.tsv."
    if missing := sorted(wanted_submissions(results).keys() - possible_submissions(results).keys()):
        yield f"The run lacks a system of {', '.join(missing)}, so there is no such submission."
