"""One set of a corpus in memory, and its clean tables."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from srefuse.arrays import Vector
from srefuse.files.atomic import write_text
from srefuse.files.audio import Source
from srefuse.files.ctm import Word, format_ctm
from srefuse.files.datadir import Segment, enrolment_kind
from srefuse.files.tables import format_table, format_trials

Trials: TypeAlias = tuple[list[str], list[str], Vector]
T = TypeVar("T")


@dataclass
class DataSet:
    speaker: dict[str, str] = field(default_factory=dict)  # by utterance, as are the next five
    segment: dict[str, Segment] = field(default_factory=dict)
    duration: dict[str, float] = field(default_factory=dict)
    session: dict[str, str] = field(default_factory=dict)
    handset: dict[str, str] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    gender: dict[str, str] = field(default_factory=dict)  # by speaker
    source: dict[str, Source] = field(default_factory=dict)  # by recording, as are the next three
    scp_entry: dict[str, str] = field(default_factory=dict)  # what wav.scp holds, if not the source's location
    stamp: dict[str, str] = field(default_factory=dict)
    words: dict[str, list[Word]] = field(default_factory=dict)
    enrolments: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    trials: dict[str, Trials] = field(default_factory=dict)
    trial_subsets: dict[str, Trials] = field(default_factory=dict)
    subsets: dict[str, list[str]] = field(default_factory=dict)
    nist_ids: dict[str, str] = field(default_factory=dict)

    def by_speaker(self) -> dict[str, list[str]]:
        utterances = defaultdict(list)
        for utterance in sorted(self.speaker):
            utterances[self.speaker[utterance]].append(utterance)
        return dict(utterances)

    def only(self, utterances: Iterable[str]) -> "DataSet":
        """The set with these utterances alone. A model with no side left goes, with its trials."""
        kept = set(utterances)
        recordings = {self.segment[utterance].recording for utterance in kept}
        enrolments = {
            kind: {model: left for model, sides in models.items() if (left := [u for u in sides if u in kept])}
            for kind, models in self.enrolments.items()
        }

        def surviving(lists: dict[str, Trials]) -> dict[str, Trials]:
            result = {}
            for name, (models, tests, labels) in lists.items():
                kind = enrolment_kind(name, enrolments)
                keep = [m in enrolments.get(kind, ()) and t in kept for m, t in zip(models, tests, strict=True)]
                result[name] = list(compress(models, keep)), list(compress(tests, keep)), labels[np.array(keep, bool)]
            return result

        return replace(
            self,
            **{name: _among(getattr(self, name), kept) for name in BY_UTTERANCE},
            gender=_among(self.gender, {self.speaker[utterance] for utterance in kept}),
            source=_among(self.source, recordings),
            scp_entry=_among(self.scp_entry, recordings),
            stamp=_among(self.stamp, recordings),
            words=_among(self.words, recordings),
            enrolments=enrolments,
            trials=surviving(self.trials),
            trial_subsets=surviving(self.trial_subsets),
            subsets={name: [u for u in members if u in kept] for name, members in self.subsets.items()},
        )

    def tables(self) -> dict[str, str]:
        """{file name: text} of the tables that are not empty."""
        is_cut = any(segment != (utterance, 0, None) for utterance, segment in self.segment.items())
        texts = {
            "wav.scp": format_table({name: self.scp_entry.get(name, s.location) for name, s in self.source.items()}),
            "reco2channel": format_table({name: s.channel for name, s in self.source.items() if s.channel}),
            "reco2stamp": format_table(self.stamp),
            "segments": format_table({u: self._segment_line(u) for u in self.segment}) if is_cut else "",
            "utt2spk": format_table(self.speaker),
            "spk2utt": _format_lists(self.by_speaker()),
            "spk2gender": format_table(self.gender),
            "utt2dur": format_table({utterance: _time(seconds) for utterance, seconds in self.duration.items()}),
            "utt2session": format_table(self.session),
            "utt2handset": format_table(self.handset),
            "text": format_table(self.text),
            "corpus.ctm": format_ctm(self.words),
            "nist_ids": format_table(self.nist_ids),
        }
        for kind, models in self.enrolments.items():
            texts[f"enroll/{kind}"] = _format_lists(models)
        for condition, (names, tests, labels) in self.trials.items():
            texts[f"trials/{condition}"] = format_trials(names, tests, labels.tolist())
        for name, (names, tests, _) in self.trial_subsets.items():
            texts[f"trial_subsets/{name}"] = "".join(f"{m} {t}\n" for m, t in zip(names, tests, strict=True))
        for name, members in self.subsets.items():
            texts[f"subsets/{name}"] = "".join(f"{utterance}\n" for utterance in sorted(members))
        return {name: text for name, text in texts.items() if text}

    def write(self, folder: Path) -> None:
        for name, text in self.tables().items():
            write_text(folder / name, text)

    def _segment_line(self, utterance: str) -> str:
        recording, start, end = self.segment[utterance]
        if end is None and self.duration.get(utterance):  # Kaldi's own check refuses an end of -1
            end = start + self.duration[utterance]
        return f"{recording} {_time(start)} {-1 if end is None else _time(end)}"


BY_UTTERANCE = ("speaker", "segment", "duration", "session", "handset", "text")


def _among(table: dict[str, T], keys: Container[str]) -> dict[str, T]:
    return {key: value for key, value in table.items() if key in keys}


def _format_lists(lists: dict[str, list[str]]) -> str:
    return format_table({key: " ".join(members) for key, members in lists.items()})


def _time(seconds: float) -> str:
    """Write a time that is exact to a sample."""
    return np.format_float_positional(seconds, precision=6, trim="0")
