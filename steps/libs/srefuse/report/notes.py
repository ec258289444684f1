"""What a reader must know before trusting a figure.

Cautions change how the headline figure should be read, and stand beside it. Remarks concern a part of the results.
"""

import math
from collections.abc import Iterator, Sequence

from srefuse.backends._adaptation import covered_genders
from srefuse.corpus.layout import ADAPT
from srefuse.files.models import load_model
from srefuse.files.notes import cautions_among
from srefuse.report.measures import TUNING_HALF, trial_lists, users_files
from srefuse.report.results import Place, Results
from srefuse.report.sides import unfamiliar_sides
from srefuse.report.submissions import possible_submissions, wanted_submissions
from srefuse.stages.enrolment import is_imported
from srefuse.stages.fusers import tables_of, trained_on
from srefuse.stages.scoring import scores
from srefuse.stages.work import Work

FEW_SPEAKERS = 10
LISTED_FILES = 3
CHANCE_SHARE = 0.02  # of sides that look unfamiliar in a set that is like the training
CLEAR_SHARE = 0.06  # above that by more than one or two odd speakers
WORD_KIND = "srefuse.kinds.word_ngram"


def data_notes(work: Work) -> list[str]:
    path = work.path / "data" / "notes.txt"
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []


def cautions(work: Work, set_name: str) -> list[str]:
    """Everything that changes how a set's figures should be read."""
    found = [
        *cautions_among(data_notes(work)),
        *unfamiliar_audio(work, set_name),
        *adaptation(work, set_name),
        *few_speakers(work, set_name),
    ]
    if own := users_files(work):
        listed = ", ".join(own[:LISTED_FILES]) + f" and {len(own) - LISTED_FILES} more" * (len(own) > LISTED_FILES)
        found.append(f"These figures rest on your own {listed}, so the configuration alone does not repeat them.")
    return list(dict.fromkeys(found))


def as_lines(cautions: Sequence[str]) -> list[str]:
    """The cautions as lines to print above a table."""
    return [f"CAUTION: {caution}" for caution in cautions]


def unfamiliar_audio(work: Work, set_name: str) -> Iterator[str]:
    unfamiliar, sides = unfamiliar_sides(work, set_name)
    by_chance = CHANCE_SHARE * sides
    if unfamiliar <= max(by_chance + 4 * math.sqrt(by_chance), CLEAR_SHARE * sides):
        return
    finding = (
        f"{unfamiliar / sides:.0%} of {set_name}'s sides ({unfamiliar:,} of {sides:,}) are unlike the training audio"
    )
    if set_name != "eval":
        yield f"{finding}. The combiners and thresholds are trained on them, and may not hold for other audio."
    elif work.adapts(set_name):
        yield f"{finding}."
    else:
        yield (
            f"{finding}, so thresholds and actual DCF cannot be trusted there. Unlabelled recordings from the same "
            f"place mend this: put them in the corpus as {ADAPT}/, or give them to `srefuse adapt`."
        )


def adaptation(work: Work, set_name: str) -> Iterator[str]:
    """That a set was adapted, and what the adaptation did not reach."""
    if not work.adapts(set_name):
        return
    untrusted = "so thresholds and actual DCF cannot be trusted there if the audio is unlike the training's"
    if own := [node for node in work.systems() if not is_imported(node)]:
        yield f"{set_name} was adapted on the unlabelled recordings of {ADAPT}/."
        inputs = scores(work, own[0], set_name, work.conditions(set_name)[0]).input_artifacts
        fitted = load_model(next(artifact.path for artifact in inputs if artifact.path.stem == ADAPT))
        for gender in sorted(
            set(work.data(set_name).gender.values()) - set(covered_genders(fitted["genders"].tolist()))
        ):
            yield f"{ADAPT}/ has too few voices of gender {gender} to adapt those trials, {untrusted}."
    if imported := [node.name for node in work.systems() if is_imported(node)]:
        yield f"{ADAPT}/ cannot adapt {', '.join(imported)}, read from your score files, {untrusted}."


def optimism_of_dev(work: Work) -> str:
    held_out = [name for name, table in tables_of(work).items() if table.out_of_fold]
    text = "Figures on dev are optimistic: the combiners and every calibration were trained on those trials."
    return text + f" The exceptions are {', '.join(held_out)}, scored out of fold." * bool(held_out)


def few_speakers(work: Work, set_name: str) -> Iterator[str]:
    if (speakers := len(set(work.data(set_name).speaker.values()))) < FEW_SPEAKERS:
        yield f"{set_name} has only {speakers} speakers, too few for the intervals to be trusted."


def system_remarks(work: Work) -> dict[str, str]:
    return {
        node.name: f"On read or prompted speech, {node.name} partly measures the book or prompt, not the speaker."
        for node in work.systems()
        if any(work.plan[stream].module == WORD_KIND for stream in node.streams if stream in work.plan)
    }


def remarks(results: Results, silent_sides: int) -> Iterator[str]:
    work = results.work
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
    yield from system_remarks(work).values()
    if silent_sides:
        yield f"{silent_sides} side(s) have no speech, and give no evidence: see report/no_speech.tsv."
    if missing := sorted(wanted_submissions(results).keys() - possible_submissions(results).keys()):
        yield f"The run lacks a system of {', '.join(missing)}, so there is no such submission."
