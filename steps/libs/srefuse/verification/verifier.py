"""An exported model on new audio, through the same extractors, subsystems and combiner as the recipe."""

import math
import os
import reprlib
import warnings
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np

from srefuse.arrays import Array, Matrix
from srefuse.backends._adaptation import sample_of
from srefuse.errors import InputError
from srefuse.numerics.metrics import NIST_COSTS, Costs
from srefuse.verification import layout
from srefuse.verification.adapt import Adapted, write_adapted
from srefuse.verification.audio import Audio, audio_list, is_audio, one_audio
from srefuse.verification.batch import recordings_of
from srefuse.verification.doubt import is_unknown_to
from srefuse.verification.embedding import Embedder
from srefuse.verification.enrolment import candidate, enrolled
from srefuse.verification.gallery import Gallery, Standing
from srefuse.verification.lists import ListedModel, Scores, TrialList, score_list
from srefuse.verification.model import ExportedModel
from srefuse.verification.reasons import ADVICE, error_for
from srefuse.verification.recordings import Recording, require_speech
from srefuse.verification.speakers import LostSpeakerError, Speaker, SpeakerStore, clean_name

# Bayes' rule asks for 1. On LibriTel's dev, the highest impostors need a little more not to get in more often.
RISE_PER_LOG_SPEAKER = 1.25


@dataclass(frozen=True)
class Verdict:
    accepted: bool
    llr: float  # the calibrated natural log-likelihood ratio
    other_gender_llr: float | None  # if the test sounds of the other gender, the ratio against that gender's cohort
    threshold: float  # the Bayes threshold at `costs`, which both ratios must reach
    costs: Costs
    condition: str  # whose cohort and calibration were used
    speech_seconds: float
    scores: dict[str, float]  # each subsystem's normalised score
    parts: dict[str, float]  # what each adds to the ratio, and the "offset"; empty for a combiner that is not linear
    adapted: bool  # whether the test is from the place that the model was adapted to

    def __bool__(self) -> bool:
        """Without this, `if verifier.verify(...)` would accept everyone."""
        return self.accepted


@dataclass(frozen=True)
class Identification:
    speaker: str | None  # None: it is none of those enrolled
    ranking: list[tuple[str, float]]  # the likeliest speakers and their ratios, best first
    threshold: float  # which rises with the number enrolled
    enrolled: int

    def __bool__(self) -> bool:
        return self.speaker is not None


class Verifier:
    def __init__(self, folder: str | PathLike[str]) -> None:
        self.model = ExportedModel(Path(folder))
        self.folder, self.description = self.model.folder, self.model.description
        self.store = SpeakerStore(self.folder, self.description.identity)
        self._everyone: tuple[object, Gallery, list[InputError]] | None = None

    def enroll(
        self,
        name: str,
        *audio: Audio | Iterable[Audio],
        gender: str | None = None,
        channel: str | None = None,
        replace: bool = False,
        condition: str | None = None,
    ) -> Speaker:
        """Store a speaker from one or more recordings.

        The gender, which picks the cohort, is detected if not given, and the condition follows the amount of speech.
        """
        if not (items := [item for given in audio for item in audio_list(given)]):
            raise InputError("enrolment needs at least one recording")
        if not replace:
            self.store.refuse_if_taken(name)
        recordings = [self.model.recording(item, channel) for item in items]
        (speaker,) = enrolled(self.model, [candidate(self.model, clean_name(name), recordings, gender, condition)])
        self.store.add(speaker, replace)
        if is_unknown_to(self.model, speaker):
            message = f"this audio is unlike what the model was trained on, so expect no verdicts on its like. {ADVICE}"
            warnings.warn(message, stacklevel=2)
        return speaker

    def verify(
        self,
        name: str,
        audio: Audio,
        costs: Costs = NIST_COSTS,
        channel: str | None = None,
        condition: str | None = None,
    ) -> Verdict:
        """Decide whether the audio is of this speaker. Where that cannot be told, it raises InputError."""
        speaker = self.store.get(name)
        return self._verdict(speaker, self._test(audio, channel), costs, _threshold(costs), condition)

    def identify(
        self, audio: Audio, costs: Costs = NIST_COSTS, channel: str | None = None, top: int = 10
    ) -> Identification:
        """Rank the enrolled speakers, and decide whether the audio is of the first."""
        (gallery, lost), test = self._gallery(), self._test(audio, channel)
        count = len(gallery.speakers)
        threshold = _threshold(costs) + RISE_PER_LOG_SPEAKER * math.log(count)
        outcomes = gallery.judge([test], np.arange(count), np.zeros(count, int), threshold, suspect_from=threshold)
        best = np.argsort(-outcomes["llr"], kind="stable")[: max(top, 1)]
        first = gallery.speakers[best[0]]
        verdict = self._verdict(first, test, costs, threshold, None, outcomes[best[0]])
        if lost and not verdict:
            raise InputError(f"no verdict on {test.title}: it may be of a speaker who cannot be read. {lost[0]}")
        ranking = [(gallery.speakers[row].name, float(outcomes["llr"][row])) for row in best]
        return Identification(first.name if verdict else None, ranking, threshold, count)

    def score(
        self,
        trials: Iterable[tuple[Audio | Iterable[Audio], Audio]],
        costs: Costs = NIST_COSTS,
        channel: str | None = None,
        jobs: int = 1,
        adapt: bool = False,
    ) -> Scores:
        """The ratio of each (enrolment, test), where an enrolment is a recording or a list of them.

        Nothing is stored. A file, or an array, that stands in many trials is processed once. With `adapt`, the model
        is first adapted on the trials' own recordings.
        """
        audio: dict[object, tuple[int, Audio]] = {}
        models: dict[tuple[int, ...], int] = {}

        def place_of(item: Audio) -> int:
            key = (id(item[0]), *item[1:]) if isinstance(item, tuple) else os.fspath(item)
            return audio.setdefault(key, (len(audio), item))[0]

        pairs: list[tuple[int, int]] = []
        for trial in trials:
            if is_audio(trial) or not isinstance(trial, Collection) or len(trial) != 2:
                raise InputError(f"trials are pairs (enrolment, test), and trial {len(pairs)} is {reprlib.repr(trial)}")
            enrolment, test = trial
            members = tuple(map(place_of, audio_list(enrolment)))
            if not members:
                raise InputError(f"the enrolment of trial {len(pairs)} has no recording")
            pairs.append((models.setdefault(members, len(models)), place_of(one_audio(test))))
        rows, columns = np.array(pairs, int).reshape(-1, 2).T
        listed = TrialList([item for _, item in audio.values()], list(map(ListedModel, models)), rows, columns)
        return score_list(self.model, listed, _threshold(costs), channel=channel, jobs=jobs, adapts=adapt)

    def embed(self, *audio: Audio | Iterable[Audio], system: str | None = None, channel: str | None = None) -> Matrix:
        """(recordings, dimensions): vectors of length 1, whose inner products compare voices."""
        if not (items := [item for given in audio for item in audio_list(given)]):
            raise InputError("embed needs at least one recording")
        embedder = Embedder(self.model, system)
        return embedder.vectors([self.model.recording(item, channel).keep_only(embedder.streams) for item in items])

    def adapt(
        self,
        new_folder: str | PathLike[str],
        audio: Iterable[Audio],
        labels: Iterable[object] | None = None,
        channel: str | None = None,
        jobs: int = 1,
    ) -> Adapted:
        """Write a copy of the model, with its speakers, that also knows the place where `audio` was recorded.

        With `labels`, which name each recording's speaker, its ratios are calibrated again too.
        """
        if is_audio(audio) or isinstance(labels, str):
            raise InputError("adapt takes a list of recordings, such as a folder's glob('*.wav'), and a list of labels")
        items, names = audio_list(audio), None if labels is None else list(map(str, labels))
        if names is not None and len(names) != len(items):
            raise InputError(f"there are {len(names)} labels for {len(items)} recordings")
        if self.folder.resolve() in Path(new_folder).resolve().parents:
            raise InputError(f"{new_folder} lies inside the model: name a folder beside it")
        chosen = sample_of(len(items), names)
        with layout.new_folder(Path(new_folder)) as folder:
            processed = list(recordings_of(self.model, [items[at] for at in chosen], channel, jobs))
            return write_adapted(self.model, folder, processed, None if names is None else [names[at] for at in chosen])

    def speakers(self) -> list[Speaker]:
        """Those enrolled, without their arrays. A file that is not this model's speaker gets a warning."""
        return sorted((replace(each, arrays={}) for each in self._readable([])), key=lambda speaker: speaker.name)

    def remove(self, name: str) -> None:
        self.store.remove(name)

    def _test(self, audio: Audio, channel: str | None) -> Recording:
        self.model.warn_if_unchecked()
        test = self.model.recording(audio, channel)
        require_speech([test], self.description.test_seconds, "test")
        return test

    def _verdict(
        self,
        speaker: Speaker,
        test: Recording,
        costs: Costs,
        threshold: float,
        condition: str | None,
        outcome: Array | None = None,
    ) -> Verdict:
        def judged(gender: str) -> Array:
            gallery, first = Gallery(self.model, [replace(speaker, gender=gender)], with_parts=True), np.zeros(1, int)
            return gallery.judge([test], first, first, threshold, condition)[0]

        outcome = judged(speaker.gender) if outcome is None else outcome
        # Against the wrong gender's cohort, any voice of the speaker's kind stands out.
        heard = self.model.heard_gender([test])
        other = None if heard == speaker.gender else float(judged(heard)["llr"])
        is_rejected = other is not None and other < threshold
        if outcome["standing"] != Standing.SOUND and not (is_rejected and outcome["standing"] == Standing.DOUBTFUL):
            raise error_for(self.model, int(outcome["standing"]), test.title)
        name, llr = list(self.description.conditions)[outcome["condition"]], float(outcome["llr"])
        places = {
            system: self.description.systems.index(system) for system in self.description.conditions[name].systems
        }
        scores, parts = (
            {system: float(outcome[key][at]) for system, at in places.items()} for key in ("scores", "parts")
        )
        parts = {} if np.isnan(outcome["parts"]).any() else parts | {"offset": llr - sum(parts.values())}
        seconds, is_local = float(outcome["speech_seconds"]), bool(outcome["is_local"])
        accepted = llr >= threshold and not is_rejected
        return Verdict(accepted, llr, other, threshold, costs, name, seconds, scores, parts, is_local)

    def _readable(self, lost: list[InputError]) -> Iterable[Speaker]:
        """`lost` gathers why each enrolled speaker who is left out cannot be read."""
        for speaker in self.store.each():
            if isinstance(speaker, InputError):
                warnings.warn(f"left out: {speaker}", stacklevel=4)
                lost += [speaker] * isinstance(speaker, LostSpeakerError)
            else:
                yield speaker

    def _gallery(self) -> tuple[Gallery, list[InputError]]:
        """Everyone who is enrolled now, and those who are lost, read again only if that has changed."""
        state = self.store.state()
        if self._everyone is None or self._everyone[0] != state:
            lost: list[InputError] = []
            self._everyone = state, Gallery(self.model, list(self._readable(lost))), lost
        _, gallery, lost = self._everyone
        if not gallery.speakers:
            raise InputError(str(lost[0]) if lost else f"no one is enrolled in {self.folder}")
        return gallery, lost


def _threshold(costs: Costs) -> float:
    if not isinstance(costs, Costs):
        raise InputError(f"costs are a Costs(miss, false_alarm, target_prior), not {reprlib.repr(costs)}")
    return costs.threshold
