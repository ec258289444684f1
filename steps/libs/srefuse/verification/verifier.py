"""Enrolment and verification, through the same extractors, subsystems and combiner as the recipe."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from os import PathLike
from pathlib import Path

import numpy as np

from srefuse.arrays import RATE, Array, Matrix, Model, Vector
from srefuse.backends._subsystem import Subsystem
from srefuse.backends.base import Enrolment
from srefuse.errors import InputError, unknown
from srefuse.files.datadir import GENDERS
from srefuse.files.models import load_model, load_model_and_header
from srefuse.fusion.base import Combiner, LinearCombiner
from srefuse.fusion.classes import model_mean, trial_classes, trial_quality
from srefuse.fusion.registry import load_fuser
from srefuse.kinds.base import Side
from srefuse.numerics.metrics import NIST_COSTS, Costs
from srefuse.numerics.speech_check import is_speech
from srefuse.stages.sides import ComputedSide
from srefuse.verification import layout
from srefuse.verification.recordings import Audio, NewSide
from srefuse.verification.speakers import Speaker, SpeakerStore, clean_name

MIN_SPEECH = 3.0  # seconds, or a third of the shortest condition's if that is less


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

    def __bool__(self) -> bool:
        """Without this, `if verifier.verify(...)` would accept everyone."""
        return self.accepted


class Verifier:
    """An exported model. Its parts are loaded when first needed, and then kept."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.description = layout.read_description(Path(folder))
        self.store = SpeakerStore(self.folder, self.description.identity)
        self._model = cache(lambda name: load_model(layout.model_path(self.folder, name)))
        self._fuser = cache(lambda condition: load_fuser(layout.fuser_path(self.folder, condition)))
        self._cohort = cache(lambda *key: list(load_model(layout.cohort_path(self.folder, *key)).values()))
        self._subsystem = cache(self._load_subsystem)
        self._extractors = _Extractors(self)

    def enroll(
        self,
        name: str,
        *audio: Audio,
        gender: str | None = None,
        channel: str | None = None,
        replace: bool = False,
        condition: str | None = None,
    ) -> Speaker:
        """Store a speaker from one or more recordings.

        The gender, which picks the cohort, is detected if not given, and the condition follows the amount of speech.
        """
        if not audio:
            raise InputError("enrolment needs at least one recording")
        if not replace:
            self.store.refuse_if_taken(name)
        sides = [self._side(item, channel) for item in audio]
        seconds = sum(map(_speech_seconds, sides))
        self._require_speech(seconds, self.description.enrolment_seconds, "the enrolment")
        gender, kind = self._gender(gender, sides), _nearest(self.description.enrolment_seconds, sides)
        if condition:
            kind = _named(self.description.conditions, condition).enrolment
        conditions = self._conditions(kind)
        arrays: Model = {}
        for system in dict.fromkeys(system for offered in conditions.values() for system in offered.systems):
            subsystem = self._subsystem(system)
            for each in self.description.genders:
                impostors = [self._impostors(system, each, test) for test in subsystem.test_kinds]
                (arrays[f"model/{each}/{system}"],) = subsystem.enroll([Enrolment(sides, each)], impostors)
        for stream in _side_streams(self._fuser(next(iter(conditions)))):
            arrays[f"stream/{stream}"] = model_mean(np.array([side[stream] for side in sides]))
        speaker = Speaker(clean_name(name), gender, seconds, kind, arrays)
        self.store.add(speaker, replace)
        return speaker

    def verify(
        self,
        name: str,
        audio: Audio,
        costs: Costs = NIST_COSTS,
        channel: str | None = None,
        condition: str | None = None,
    ) -> Verdict:
        speaker, side = self.store.get(name), self._side(audio, channel)
        seconds = _speech_seconds(side)
        self._require_speech(seconds, self.description.test_seconds, "the test")
        offered = self._conditions(speaker.kind)
        chosen = condition or _nearest({n: self.description.test_seconds[c.test] for n, c in offered.items()}, [side])
        _named(offered, chosen)
        llr, scores, parts = self._fused(speaker, side, chosen, speaker.gender)
        # Against the wrong gender's cohort, any voice of the speaker's kind stands out.
        heard = self._gender(None, [side])
        other = None if heard == speaker.gender else self._fused(speaker, side, chosen, heard)[0]
        accepted = llr >= costs.threshold and (other is None or other >= costs.threshold)
        return Verdict(accepted, llr, other, costs.threshold, costs, chosen, seconds, scores, parts)

    def speakers(self) -> list[Speaker]:
        return self.store.all()

    def remove(self, name: str) -> None:
        self.store.remove(name)

    def models_of(self, name: str) -> tuple[Model, dict[str, Model]]:
        """A node's own model, and those that it names."""
        node = self.description.nodes[name]
        return self._model(name) if node.trains else {}, {other: self._model(other) for other in node.models}

    def _conditions(self, enrolment: str) -> dict[str, layout.Condition]:
        return {name: found for name, found in self.description.conditions.items() if found.enrolment == enrolment}

    def _load_subsystem(self, name: str) -> Subsystem:
        return Subsystem(self.description.nodes[name].build(), *self.models_of(name), self.description.test_kinds)

    def _side(self, audio: Audio, channel: str | None) -> Side:
        source = NewSide(audio, channel, self.description.words)
        side = ComputedSide(source, self._extractors)
        if not len(side["quality"]) or not is_speech(side.samples()):
            raise InputError(f"{source.title} holds no speech, only silence, noise or tones")
        return side

    def _require_speech(self, seconds: float, typical: Mapping[str, float], what: str) -> None:
        least = min(MIN_SPEECH, *(value / 3 for value in typical.values()))
        if seconds < least:
            raise InputError(f"{what} has {seconds:.1f} s of speech, and needs at least {least:.1f} s")

    def _gender(self, given: str | None, sides: Sequence[Side]) -> str:
        if given is not None and given.lower() not in GENDERS:
            raise unknown("gender", given, "mf")
        known = self.description.genders
        if len(known) == 1:
            return known[0]
        if given:
            return GENDERS[given.lower()]
        return known[int(np.sum([side["gender"] for side in sides], axis=0).argmax())]

    def _fused(
        self, speaker: Speaker, side: Side, condition: str, gender: str
    ) -> tuple[float, dict[str, float], dict[str, float]]:
        """The ratio against one gender's cohort, each subsystem's score, and each one's part."""
        used, fuser, scores = self.description.conditions[condition], self._fuser(condition), {}
        for system in used.systems:
            subsystem = self._subsystem(system)
            cohort = self._cohort(system, gender, speaker.kind) if subsystem.backend.needs_cohort_models else []
            groups = [([speaker.arrays[f"model/{gender}/{system}"]], cohort)]
            scores[system] = float(subsystem.score(groups, [side], gender, used.test)[0][0, 0])
        inputs = {"scores": np.array([[scores.get(system, 0.0) for system in fuser.systems_]])}
        inputs |= _side_inputs(fuser, speaker, side)
        llr, parts = float(fuser.llr(**inputs)[0]), {}
        if isinstance(fuser, LinearCombiner):
            added = dict(zip(fuser.systems_, fuser.parts(**inputs)[0].tolist(), strict=True))
            parts = {system: added[system] for system in scores} | {"offset": llr - sum(added.values())}
        return llr, scores, parts

    def _impostors(self, system: str, gender: str, kind: str) -> list["_Impostor"]:
        arrays, header = load_model_and_header(layout.impostors_path(self.folder, system, gender, kind))
        return [_Impostor(arrays, index) for index in range(header["count"])]


class _Extractors(Mapping[str, Callable[[Side], Array]]):
    """Each is built on first use, so a verification loads only what its condition's subsystems read."""

    def __init__(self, verifier: Verifier) -> None:
        self._nodes = verifier.description.nodes
        self._built = cache(lambda name: self._nodes[name].extractor(*verifier.models_of(name)))

    def __getitem__(self, name: str) -> Callable[[Side], Array]:
        return self._built(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


@dataclass
class _Impostor:
    """A background segment, of which the export kept only the streams."""

    arrays: Model
    index: int
    speaker: str = "background"
    gender: str = "u"
    handset: str = ""

    def __getitem__(self, stream: str) -> Array:
        return self.arrays[f"{self.index}/{stream}"]

    def samples(self) -> Vector:
        raise InputError("a back end that reads audio cannot use impostor segments in an exported model")

    def words(self) -> Sequence[tuple[float, float, str]]:
        raise InputError("a back end that reads words cannot use impostor segments in an exported model")


def _speech_seconds(side: Side) -> float:
    return math.exp(side["quality"][0])


def _named(conditions: Mapping[str, layout.Condition], name: str) -> layout.Condition:
    if name not in conditions:
        raise unknown("condition for this speaker", name, conditions)
    return conditions[name]


def _nearest(typical: Mapping[str, float], sides: Sequence[Side]) -> str:
    seconds = sum(layout.talking_seconds(len(side.samples()) / RATE, _speech_seconds(side)) for side in sides)
    return min(typical, key=lambda name: abs(math.log(typical[name] / seconds)))


def _side_streams(fuser: Combiner) -> list[str]:
    return [name for key in ("classes", "quality") if (name := fuser.notes_[key])]


def _side_inputs(fuser: Combiner, speaker: Speaker, side: Side) -> dict[str, Matrix]:
    notes, inputs = fuser.notes_, {}
    if name := notes["classes"]:
        tested = side[notes["test_classes"] or name][None]
        inputs["classes"] = trial_classes(speaker.arrays[f"stream/{name}"][None], tested, notes["hard"])
    if name := notes["quality"]:
        inputs["quality"] = trial_quality(speaker.arrays[f"stream/{name}"][None], side[name][None])
    return inputs
