"""Sides, models and trials: what is read from a corpus, and what makes up a set."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nist.catalog import KINDS, kinds_of


def side_id(file: str, channel: str) -> str:
    return f"{file}-{channel}" if channel else file


@dataclass(frozen=True)
class Side:
    """One speaker's channel of one audio file."""

    file: str  # without folder or extension, in lower case
    channel: str  # a, b, or empty for a mono file
    speaker: str
    gender: str
    identified: bool = True  # False where no table names the speaker, so that the side stands for one
    whole: bool = True  # False for an excerpt
    handset: str = ""
    call: str = ""
    audio: Path | None = None
    transcripts: tuple[Path, ...] = ()
    span: tuple[float, float] | None = None  # the seconds used, if not all

    @property
    def recording(self) -> str:
        return side_id(self.file, self.channel)

    def kaldi_id(self, name: str = "") -> str:
        """The id of the recording, or of its utterance `name`. It starts with the speaker, as Kaldi's sorting needs."""
        name = name or self.recording
        return name if name.startswith(self.speaker) else f"{self.speaker}-{name}"


class Trial(NamedTuple):
    model: str
    test: str
    label: str  # target, nontarget, or unknown without a key
    common: bool = False  # in NIST's common condition


@dataclass
class Corpus:
    sides: dict[str, Side] = field(default_factory=dict)
    models: dict[str, dict[str, list[str]]] = field(default_factory=dict)  # kind -> model -> sides
    trials: dict[str, list[Trial]] = field(default_factory=dict)  # condition -> trials
    nist_names: dict[str, str] = field(default_factory=dict)  # model -> as NIST's index spells it

    @property
    def speakers(self) -> set[str]:
        return {side.speaker for side in self.sides.values()}

    def keep(self, wanted: Callable[[Side], object]) -> "Corpus":
        """The wanted sides, the models that lose none of theirs, and the trials between them."""
        sides = {name: side for name, side in self.sides.items() if wanted(side)}
        models = {
            kind: {model: names for model, names in enrolled.items() if all(name in sides for name in names)}
            for kind, enrolled in self.models.items()
        }
        left = {model for enrolled in models.values() for model in enrolled}
        trials = {
            condition: [trial for trial in listed if trial.model in left and trial.test in sides]
            for condition, listed in self.trials.items()
        }
        return Corpus(sides, _filled(models), _filled(trials), self.nist_names)

    def of_speakers(self, speakers: set[str]) -> "Corpus":
        return self.keep(lambda side: side.speaker in speakers)

    def for_conditions(self, conditions: Iterable[str]) -> "Corpus":
        """The corpus cut to these conditions, with only the models and sides that their trials use."""
        trials = {condition: self.trials[condition] for condition in conditions if condition in self.trials}
        tried = {trial.model for listed in trials.values() for trial in listed}
        models = {
            kind: {model: names for model, names in enrolled.items() if model in tried}
            for kind, enrolled in self.models.items()
        }
        used = _enrolment_sides(models) | {trial.test for listed in trials.values() for trial in listed}
        return Corpus({name: self.sides[name] for name in sorted(used)}, _filled(models), trials, self.nist_names)

    def for_enrolment(self, kinds: Iterable[str]) -> "Corpus":
        """The models of those kinds, without trials."""
        models = {kind: self.models[kind] for kind in kinds if kind in self.models}
        return Corpus({name: self.sides[name] for name in sorted(_enrolment_sides(models))}, models)

    def named_as(self, evaluation: str) -> "Corpus":
        """The corpus with another year's names for its conditions (1side is 1conv4w), less those that it lacks."""
        theirs = {kind: name for name, kind in kinds_of(evaluation).items()}
        renamed = {name: theirs[kind] for name, kind in KINDS.items() if kind in theirs}
        models = {renamed[kind]: enrolled for kind, enrolled in self.models.items() if kind in renamed}
        trials = {}
        for condition, listed in self.trials.items():
            enrolment, test = condition.split("-")
            if enrolment in renamed and test in renamed:
                trials[f"{renamed[enrolment]}-{renamed[test]}"] = listed
        return Corpus(self.sides, models, trials, self.nist_names)

    def with_kaldi_ids(self) -> "Corpus":
        ids = {name: side.kaldi_id(name) for name, side in self.sides.items()}
        models = {
            kind: {model: [ids[name] for name in names] for model, names in enrolled.items()}
            for kind, enrolled in self.models.items()
        }
        trials = {
            condition: [trial._replace(test=ids[trial.test]) for trial in listed]
            for condition, listed in self.trials.items()
        }
        return Corpus({ids[name]: side for name, side in self.sides.items()}, models, trials, self.nist_names)


def of_sides(sides: Iterable[Side]) -> Corpus:
    return Corpus({side.recording: side for side in sides})


def _enrolment_sides(models: dict[str, dict[str, list[str]]]) -> set[str]:
    return {name for enrolled in models.values() for names in enrolled.values() for name in names}


def _filled(tables: dict) -> dict:
    return {name: table for name, table in tables.items() if table}
