"""Scoring a whole list of trials, with each recording processed once."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.backends._adaptation import sample_of
from srefuse.errors import InputError, unknown
from srefuse.verification.adapt import write_adapted
from srefuse.verification.audio import Audio
from srefuse.verification.batch import recordings_of
from srefuse.verification.enrolment import candidate, enrolled
from srefuse.verification.gallery import Gallery, Standing
from srefuse.verification.model import ExportedModel
from srefuse.verification.reasons import no_verdict
from srefuse.verification.recordings import Recording, require_speech
from srefuse.verification.speakers import Speaker

BLOCK = 512  # tests that are scored together


class ListedModel(NamedTuple):
    recordings: Sequence[int]  # places in the list's audio
    gender: str | None = None


class TrialList(NamedTuple):
    """Trial i is of models[rows[i]] against audio[columns[i]]."""

    audio: Sequence[Audio]
    models: Sequence[ListedModel]
    rows: Vector
    columns: Vector


class Scores(NamedTuple):
    llr: Vector  # each trial's natural log-likelihood ratio, or 0, which is no evidence
    reasons: dict[int, str]  # {the trial's place in the list: why it has no verdict}
    unfamiliar: int  # how many of those are for audio unlike the model's

    @property
    def has_verdict(self) -> Mask:
        return ~np.isin(np.arange(len(self.llr)), list(self.reasons))


def score_list(
    model: ExportedModel,
    listed: TrialList,
    threshold: float,
    *,
    condition: str | None = None,
    channel: str | None = None,
    jobs: int = 1,
    adapts: bool = False,
) -> Scores:
    if condition and condition not in model.description.conditions:
        raise unknown("condition", condition, model.description.conditions)
    if not adapts:
        model.warn_if_unchecked()
    recordings = list(recordings_of(model, listed.audio, channel, jobs))
    if not adapts:
        return _scored(model, listed, recordings, threshold, condition)
    with tempfile.TemporaryDirectory() as folder:
        write_adapted(model, Path(folder), [recordings[at] for at in sample_of(len(recordings))], None, False)
        return _scored(ExportedModel(Path(folder)), listed, recordings, threshold, condition)


def _scored(
    model: ExportedModel,
    listed: TrialList,
    recordings: Sequence[Recording | InputError],
    threshold: float,
    condition: str | None,
) -> Scores:
    _, models, rows, columns = listed
    speakers, speaker_faults = _speakers(model, recordings, models, condition)
    tests, test_faults = _tests(model, recordings, np.unique(columns).tolist())
    is_usable = np.isin(rows, list(speakers)) & np.isin(columns, list(tests))
    reasons = {
        trial: speaker_faults.get(rows[trial]) or test_faults[columns[trial]]
        for trial in np.flatnonzero(~is_usable).tolist()
    }
    llr, standing = np.zeros(len(rows)), np.zeros(len(rows), np.int8)
    by_test = np.flatnonzero(is_usable)[np.argsort(columns[is_usable], kind="stable")]
    for trials in np.split(by_test, np.searchsorted(columns[by_test], list(tests)[BLOCK::BLOCK])):
        used_rows, own_rows = np.unique(rows[trials], return_inverse=True)
        used_columns, own_columns = np.unique(columns[trials], return_inverse=True)
        gallery = Gallery(model, [speakers[row] for row in used_rows])
        outcomes = gallery.judge([tests[at] for at in used_columns], own_rows, own_columns, threshold, condition)
        llr[trials], standing[trials] = outcomes["llr"], outcomes["standing"]
    llr[standing != Standing.SOUND] = 0
    for each in set(Standing) - {Standing.SOUND}:
        reasons |= dict.fromkeys(np.flatnonzero(standing == each).tolist(), no_verdict(model, each))
    unfamiliar = np.isin(standing, [Standing.UNFAMILIAR, Standing.DOUBTFUL]).sum()
    return Scores(llr, dict(sorted(reasons.items())), int(unfamiliar))


def _speakers(
    model: ExportedModel,
    recordings: Sequence[Recording | InputError],
    models: Sequence[ListedModel],
    condition: str | None,
) -> tuple[dict[int, Speaker], dict[int, str]]:
    candidates, faults = {}, {}
    for row, listed in enumerate(models):
        try:
            own = [_usable(recordings[at]) for at in listed.recordings]
            candidates[row] = candidate(model, "", own, listed.gender, condition)
        except InputError as error:
            faults[row] = str(error)
    speakers = enrolled(model, list(candidates.values()), against_each_gender=False)
    return dict(zip(candidates, speakers, strict=True)), faults


def _tests(
    model: ExportedModel, recordings: Sequence[Recording | InputError], places: Sequence[int]
) -> tuple[dict[int, Recording], dict[int, str]]:
    tests, faults = {}, {}
    for at in places:
        try:
            require_speech([test := _usable(recordings[at])], model.description.test_seconds, "test")
            tests[at] = test
        except InputError as error:
            faults[at] = str(error)
    return tests, faults


def _usable(recording: Recording | InputError) -> Recording:
    if isinstance(recording, InputError):
        raise InputError(str(recording))
    return recording
