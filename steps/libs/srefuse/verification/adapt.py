"""A copy of an exported model that also knows a new place, from recordings that were made there."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from srefuse.arrays import Vector
from srefuse.backends import _adaptation as adaptation
from srefuse.corpus.stamps import digest_of
from srefuse.errors import InputError
from srefuse.files.models import save_model
from srefuse.fusion.calibration import calibrate
from srefuse.kinds.familiarity import Familiarity
from srefuse.numerics.metrics import NIST_COSTS
from srefuse.verification import layout
from srefuse.verification.doubt import LATEST_ONSET
from srefuse.verification.enrolment import add_place_statistics, candidate, enrolled
from srefuse.verification.gallery import Gallery
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import MIN_SPEECH, Recording
from srefuse.verification.speakers import Speaker, SpeakerStore
from srefuse.verification.stored_sides import save_cohort, save_sides

MIN_TARGET_SPEAKERS = 10  # with two recordings or more, for a calibration
SCALES = (0.25, 2.0)  # of that calibration. Trials that hold no error would ask for any scale at all


@dataclass
class Adapted:
    """What `adapt` did."""

    place: layout.Place
    unused: list[str] = field(default_factory=list)  # why each recording that was left out could not be used
    carried_over: list[str] = field(default_factory=list)  # enrolled speakers
    left_behind: list[str] = field(default_factory=list)  # why each other one could not be


def write_adapted(
    model: ExportedModel,
    folder: Path,
    processed: Sequence[Recording | InputError],
    labels: Sequence[str] | None = None,
    with_speakers: bool = True,
) -> Adapted:
    """Write the adapted model into `folder`, which is empty or absent. `labels` name the recordings' speakers."""
    description = model.description
    if any(condition.impostors.keys() != set(condition.systems) for condition in description.conditions.values()):
        raise InputError(f"{model.folder} is of an earlier release, and must be exported again to be adapted")
    recordings, unused = _usable(model, processed)
    place = _fit(model, folder, list(recordings.values()))
    for path in (path for part in layout.TRAINED for path in (model.folder / part).rglob("*.npz")):
        (copy := folder / path.relative_to(model.folder)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)  # a hard link would change when the old model is overwritten
    identity = digest_of([description.identity, [each["long_term_spectrum"].tolist() for each in recordings.values()]])
    description = msgspec.structs.replace(description, identity=identity, place=place)
    layout.write_description(folder, description)
    result, adapted = Adapted(place, unused), ExportedModel(folder)
    if labels is not None:
        place.scale, place.offset = _calibration(adapted, list(recordings.values()), [labels[at] for at in recordings])
        layout.write_description(folder, description)
    if with_speakers:
        _carry_over(model, adapted, result)
    return result


def _usable(
    model: ExportedModel, processed: Sequence[Recording | InputError]
) -> tuple[dict[int, Recording], list[str]]:
    recordings, unused, firsts = {}, [], dict[bytes, Recording]()
    least = min(MIN_SPEECH, max(model.description.test_seconds.values()) / 3)
    for at, each in enumerate(processed):
        if isinstance(each, InputError):
            unused.append(str(each))
        elif each.speech_seconds < least:
            unused.append(f"{each.title} is too short: it has {each.speech_seconds:.1f} s of speech")
        elif (first := firsts.setdefault(each["long_term_spectrum"].tobytes(), each)) is not each:
            unused.append(f"{each.title} is a copy of {first.title}")
        else:
            recordings[at] = each
    try:
        adaptation.require_recordings(len(recordings))
    except InputError as error:
        raise InputError(f"{error}. Of {len(unused)} that are unusable: {unused[0]}" if unused else error) from None
    return recordings, unused


def _fit(model: ExportedModel, folder: Path, recordings: Sequence[Recording]) -> layout.Place:
    description, seconds = model.description, float(np.median([each.talking_seconds for each in recordings]))
    kind, test = (layout.nearest(each, seconds) for each in (description.enrolment_seconds, description.test_seconds))
    genders, fitted = [model.heard_gender([each]) for each in recordings], {}
    for system in description.systems:
        cohorts = partial(model.cohort, system, model.cohort_kind(system, kind))
        impostors = partial(model.impostors, system)
        fitted[system] = adaptation.fit_adaptation(
            model.subsystem(system), recordings, genders, cohorts, impostors, test
        )
    name = next(iter(description.offered(kind)))
    strongest = model.by_weight(name)[0]
    voices = adaptation.find_voices(fitted[strongest]["scores"], description.conditions[name].impostors[strongest][1])
    adaptation.require_voices(voices, [each.source.without() for each in recordings])

    for system, arrays in fitted.items():
        save_cohort(layout.place_path(folder, f"systems/{system}"), arrays)
    streams = {stream for system in description.systems for stream in description.nodes[system].streams}
    save_sides(layout.place_path(folder, "sides"), recordings, sorted(streams))
    save_model(layout.place_path(folder, "familiarity"), Familiarity().fit(recordings, voices.tolist()))
    is_foreign = model.knows_its_training and np.median([each["familiarity"][1] for each in recordings]) > LATEST_ONSET
    covered = adaptation.covered_genders(genders)
    return layout.Place(len(recordings), len(set(voices)), kind, test, covered, bool(is_foreign))


def _calibration(model: ExportedModel, recordings: Sequence[Recording], labels: Sequence[str]) -> tuple[float, float]:
    """The scale and offset that suit the trials among the recordings, each against the others of its gender."""
    if (count := sum(own > 1 for own in Counter(labels).values())) < MIN_TARGET_SPEAKERS:
        raise InputError(
            f"a calibration needs {MIN_TARGET_SPEAKERS} speakers with two recordings or more, and the labels give "
            f"{count}. Add recordings, or adapt without the labels (--no-labels)"
        )
    speakers = enrolled(model, [candidate(model, "", [each], None, None) for each in recordings], False)
    numbers: Vector = np.unique(labels, return_inverse=True)[1]
    genders = np.array([speaker.gender for speaker in speakers])
    rows, columns = np.nonzero((genders[:, None] == genders) & ~np.eye(len(labels), dtype=bool))
    outcomes = Gallery(model, speakers).judge(recordings, rows, columns, NIST_COSTS.threshold)
    is_target = (numbers[rows] == numbers[columns])[outcomes["is_local"]]
    scale, offset, _ = calibrate(outcomes["llr"][outcomes["is_local"]], is_target)
    if scale < SCALES[0]:
        raise InputError(
            "recordings with one label sound little more alike than those with different labels. Check the labels, or "
            "adapt without them (--no-labels)"
        )
    kept = min(scale, SCALES[1])
    return kept, NIST_COSTS.threshold - kept * (NIST_COSTS.threshold - offset) / scale  # the same decisions


def _carry_over(model: ExportedModel, adapted: ExportedModel, result: Adapted) -> None:
    groups: dict[str, list[Speaker]] = defaultdict(list)
    for speaker in SpeakerStore(model.folder, model.description.identity).each():
        if isinstance(speaker, InputError):
            result.left_behind.append(str(speaker))
        else:
            groups[speaker.kind].append(speaker)
    store = SpeakerStore(adapted.folder, adapted.description.identity)
    for speakers in groups.values():
        for gender in adapted.description.genders:
            add_place_statistics(adapted, speakers, gender)
        for speaker in speakers:
            store.add(speaker, replace=False)
            result.carried_over.append(speaker.name)
