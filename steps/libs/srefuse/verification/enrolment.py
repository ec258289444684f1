"""Speakers' models, from their recordings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srefuse.backends._subsystem import Bank
from srefuse.backends.base import Enrolment
from srefuse.errors import unknown
from srefuse.files.datadir import GENDERS
from srefuse.fusion.classes import model_mean
from srefuse.verification import layout
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import Recording, require_speech
from srefuse.verification.speakers import Speaker

BATCH = 256  # speakers


class Candidate(NamedTuple):
    """A speaker who is about to be enrolled."""

    name: str
    recordings: Sequence[Recording]
    gender: str
    kind: str


def candidate(
    model: ExportedModel, name: str, recordings: Sequence[Recording], gender: str | None, condition: str | None
) -> Candidate:
    """The gender is detected if not given, and the kind of enrolment follows the amount of speech."""
    description = model.description
    if len(recordings) > 1:  # a copy adds no speech
        recordings = list({each["long_term_spectrum"].tobytes(): each for each in recordings}.values())
    require_speech(recordings, description.enrolment_seconds, "enrolment")
    if gender is not None and gender.lower() not in GENDERS:
        raise unknown("gender", gender, "mf")
    is_stated = gender and len(description.genders) > 1
    kind = layout.nearest(description.enrolment_seconds, sum(each.talking_seconds for each in recordings))
    if condition and condition not in description.conditions:
        raise unknown("condition", condition, description.conditions)
    return Candidate(
        name,
        recordings,
        GENDERS[gender.lower()] if gender and is_stated else model.heard_gender(recordings),
        description.conditions[condition].enrolment if condition else kind,
    )


def enrolled(model: ExportedModel, candidates: Sequence[Candidate], against_each_gender: bool = True) -> list[Speaker]:
    speakers, groups = [_without_models(model, each) for each in candidates], defaultdict(list)
    for row, each in enumerate(candidates):
        for gender in model.description.genders if against_each_gender else [each.gender]:
            groups[each.kind, gender].append(row)
    for (kind, gender), members in groups.items():
        for rows in (members[start : start + BATCH] for start in range(0, len(members), BATCH)):
            enrolments = [Enrolment(candidates[row].recordings, gender) for row in rows]
            for system in systems_of(model, kind):
                vectors = model.subsystem(system).enroll(enrolments, model.impostors(system, gender))
                for row, vector in zip(rows, vectors, strict=True):
                    speakers[row].arrays[f"model/{gender}/{system}"] = vector
            add_place_statistics(model, [speakers[row] for row in rows], gender)
    return speakers


def add_place_statistics(model: ExportedModel, speakers: Sequence[Speaker], gender: str) -> None:
    """Score speakers of one kind against the recordings that the model was adapted on, if it was."""
    for system in systems_of(model, speakers[0].kind) if model.description.place else ():
        (statistics,) = model.adaptation(system).of_speakers(bank_of(model, system, speakers, gender))
        for speaker, row in zip(speakers, statistics, strict=True):
            speaker.arrays[f"place/{gender}/{system}"] = row


def bank_of(model: ExportedModel, system: str, speakers: Sequence[Speaker], gender: str) -> Bank:
    """The speakers are of one kind of enrolment."""
    vectors = [speaker.arrays[f"model/{gender}/{system}"] for speaker in speakers]
    cohort = model.cohort(system, speakers[0].kind, gender)
    return Bank(model.subsystem(system), [(vectors, cohort)], gender, stacked=True)


def systems_of(model: ExportedModel, kind: str) -> list[str]:
    return list(dict.fromkeys(name for each in model.description.offered(kind).values() for name in each.systems))


def _without_models(model: ExportedModel, own: Candidate) -> Speaker:
    fusers = map(model.fuser, model.description.offered(own.kind))
    streams = {name for fuser in fusers for name in fuser.side_information_.model_streams}
    if model.knows_its_training:
        streams.add("familiarity")
    arrays = {
        f"stream/{name}": model_mean(np.array([each[name] for each in own.recordings])) for name in sorted(streams)
    }
    arrays |= {f"landmarks/{number}": each.landmarks.peaks for number, each in enumerate(own.recordings)}
    return Speaker(own.name, own.gender, sum(each.speech_seconds for each in own.recordings), own.kind, arrays)
