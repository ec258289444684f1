"""Enrolled speakers against tests: every ratio that `verify`, `identify` and `score` give is computed here."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Array, Mask, Matrix, Vector
from srefuse.errors import InputError, unknown
from srefuse.fusion.base import LinearCombiner
from srefuse.numerics.landmarks import Landmarks
from srefuse.verification import layout
from srefuse.verification.doubt import place_doubt, trained_doubt
from srefuse.verification.enrolment import bank_of
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import Recording, require_speech
from srefuse.verification.speakers import Speaker

NEARLY_ALL = 0.8
LONG_EXCERPT = 10  # seconds. A test that is all one shorter shared stretch may be nothing but a prompt


class Standing(IntEnum):
    """Whether a trial has a verdict."""

    SOUND = 0
    UNFAMILIAR = 1  # its audio is unlike any that the model knows
    DOUBTFUL = 2  # somewhat unlike, and the ratio clears the threshold by too little
    ALL_SHARED = 3  # too little is left of the test without the sound that it shares with the enrolment


class Gallery:
    """The outcomes' `parts` cost as much again as the fusion, so they are NaN unless `with_parts` is set."""

    def __init__(self, model: ExportedModel, speakers: Sequence[Speaker], with_parts: bool = False) -> None:
        self.model, self.speakers, members = model, speakers, defaultdict(list)
        self._group_of, self._place_in_group = np.zeros((2, len(speakers)), int)
        for row, speaker in enumerate(speakers):
            members[speaker.kind, speaker.gender].append(row)
        for number, rows in enumerate(members.values()):
            self._group_of[rows], self._place_in_group[rows] = number, range(len(rows))
        self._groups = [_Group(model, [speakers[row] for row in rows], with_parts) for rows in members.values()]

    def judge(
        self,
        tests: Sequence[Recording],
        rows: Vector,
        columns: Vector,
        threshold: float,
        condition: str | None = None,
        suspect_from: float = 0.0,
    ) -> Array:
        """An outcome (see `outcome_type`) for each trial of speaker rows[i] and test columns[i].

        Sound that both recordings hold, such as a recorded prompt, can only raise a ratio. Trials that reach
        `suspect_from` or the threshold are searched for any, and scored again with it cut out of the test.
        """
        outcomes = self._compare(tests, rows, columns, threshold, condition)
        sharing, cuts = defaultdict(list), defaultdict[int, list[tuple[int, int]]](list)
        for trial in np.flatnonzero(outcomes["llr"] >= min(suspect_from, threshold)):
            if stretches := _shared_stretches(self.speakers[rows[trial]], tests[columns[trial]].landmarks):
                sharing[columns[trial]].append(trial)
                cuts[columns[trial]] += stretches
        for column, trials in sharing.items():
            try:
                rest = Recording(tests[column].source.without(cuts[column]), self.model.extractors)
                require_speech([rest], self.model.description.test_seconds, "test")
            except InputError:
                outcomes["standing"][trials] = Standing.ALL_SHARED
            else:
                outcomes[trials] = self._compare([rest], rows[trials], np.zeros(len(trials), int), threshold, condition)
        return outcomes

    def _compare(
        self, tests: Sequence[Recording], rows: Vector, columns: Vector, threshold: float, condition: str | None
    ) -> Array:
        outcomes = np.zeros(len(rows), outcome_type(self.model))
        for number, group in enumerate(self._groups):
            chosen = np.array([group.condition_for(test, condition) for test in tests])
            in_group = self._group_of[rows] == number
            for name in np.unique(chosen).tolist():
                if len(trials := np.flatnonzero(in_group & (chosen == name)[columns])):
                    used, places = np.unique(columns[trials], return_inverse=True)
                    own = self._place_in_group[rows[trials]]
                    outcomes[trials] = group.compare([tests[at] for at in used], own, places, name, threshold)
        return outcomes


def outcome_type(model: ExportedModel) -> np.dtype:
    """`condition` is a place in the model's conditions, and `scores` and `parts` follow its systems."""
    by_system = float, (len(model.description.systems),)
    fields = {"llr": float, "standing": np.int8, "condition": np.int16, "is_local": bool, "speech_seconds": float}
    return np.dtype([*fields.items(), ("scores", *by_system), ("parts", *by_system)])


class _Group:
    """Speakers of one gender and one kind of enrolment."""

    def __init__(self, model: ExportedModel, speakers: Sequence[Speaker], with_parts: bool) -> None:
        self.model, self.gender, self.with_parts = model, speakers[0].gender, with_parts
        self.offered = model.description.offered(speakers[0].kind)
        self.bank = cache(lambda system: bank_of(model, system, speakers, self.gender))
        self.stored = cache(lambda name: np.array([speaker.arrays[name] for speaker in speakers]))

    def condition_for(self, test: Recording, stated: str | None) -> str:
        if stated and stated not in self.offered:
            raise unknown("condition for this speaker", stated, self.offered)
        typical = {name: self.model.description.test_seconds[each.test] for name, each in self.offered.items()}
        return stated or layout.nearest(typical, test.talking_seconds)

    def compare(self, tests: Sequence[Recording], rows: Vector, columns: Vector, name: str, threshold: float) -> Array:
        description, fuser = self.model.description, self.model.fuser(name)
        outcomes = np.zeros(len(rows), outcome_type(self.model))
        is_local, doubt = self._doubt(tests, rows, columns)
        scores = np.zeros((len(rows), len(fuser.systems_)))
        for system in self.offered[name].systems:
            scores[:, fuser.systems_.index(system)] = self._scores(system, name, tests, rows, columns, is_local)
        information = fuser.side_information_
        side = information.of_trials(
            {stream: self.stored(f"stream/{stream}")[rows] for stream in information.model_streams},
            {stream: np.array([test[stream] for test in tests])[columns] for stream in information.test_streams},
        )
        place = description.place
        scale, offset = np.where(is_local, [[place.scale], [place.offset]], [[1], [0]]) if place else (1, 0)
        llr = scale * fuser.llr(scores, **side) + offset
        is_doubtful = (llr >= threshold) & (llr < threshold + doubt)
        if not fuser.fallback_systems_:
            outcomes["standing"] = np.where(np.isinf(doubt), Standing.UNFAMILIAR, Standing.DOUBTFUL * is_doubtful)
        elif (is_doubtful := is_doubtful | np.isinf(doubt)).any():
            side["familiarity"] = np.where(is_doubtful, 0, side["familiarity"])
            llr = scale * fuser.llr(scores, **side) + offset

        outcomes["llr"], outcomes["is_local"] = llr, is_local
        outcomes["condition"] = list(description.conditions).index(name)
        outcomes["speech_seconds"] = np.array([test.speech_seconds for test in tests])[columns]
        parts = np.full_like(scores, np.nan)
        if self.with_parts and isinstance(fuser, LinearCombiner):
            parts = fuser.parts(scores, **side)
        for system in self.offered[name].systems:
            own, at = description.systems.index(system), fuser.systems_.index(system)
            outcomes["scores"][:, own], outcomes["parts"][:, own] = scores[:, at], scale * parts[:, at]
        return outcomes

    def _doubt(self, tests: Sequence[Recording], rows: Vector, columns: Vector) -> tuple[Mask, Vector]:
        """Which trials take adapted scores, and each trial's doubt."""
        is_local, doubt = np.zeros(len(rows), bool), np.zeros(len(rows))
        if self.model.knows_its_training:
            distances = np.array([test["familiarity"][1] for test in tests])
            doubt = trained_doubt(self.model, self.stored("stream/familiarity")[rows, 1], distances[columns])
        elif self.model.description.place:
            doubt += np.inf  # the place is all that the model knows of
        if self.model.description.place:
            is_local, local_doubt = (values[columns] for values in place_doubt(self.model, tests))
            if self.model.description.place.is_foreign:  # a few recordings' spread can take in the training audio too
                is_local = is_local & (doubt > 0)
            doubt = np.where(is_local, np.minimum(doubt, local_doubt), doubt)
        return is_local, doubt

    def _scores(
        self, system: str, name: str, tests: Sequence[Recording], rows: Vector, columns: Vector, is_local: Mask
    ) -> Vector:
        condition = self.offered[name]
        scores = self.bank(system).score(tests, condition.test)[0][rows, columns]
        if not is_local.any():
            return scores
        adaptation = self.model.adaptation(system)
        speakers: Matrix = self.stored(f"place/{self.gender}/{system}")[rows]
        of_tests = adaptation.of_tests(tests, condition.test)[columns]
        return np.where(is_local, adaptation.apply(scores, speakers, of_tests, condition.impostors[system]), scores)


def _shared_stretches(speaker: Speaker, test: Landmarks) -> list[tuple[int, int]]:
    """The test's stretches that the enrolment holds too. A copy or a long excerpt of the enrolment has none."""
    found = []
    for enrolled in speaker.landmarks:
        if stretches := test.shared_with(enrolled):
            is_long = max(end - start for start, end in stretches) >= LONG_EXCERPT * FRAMES_PER_SECOND
            if test.share_within(stretches) > NEARLY_ALL and (
                is_long or enrolled.share_within(enrolled.shared_with(test)) > NEARLY_ALL
            ):
                return []
            found += stretches
    return found
