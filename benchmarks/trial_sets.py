"""Trials among a data directory's recordings, and what an exported model does with them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import RATE, Mask, Vector
from srefuse.files.audio import Source, read_audio
from srefuse.files.datadir import DataDir
from srefuse.files.locations import located
from srefuse.numerics.metrics import NIST_COSTS, eer
from srefuse.verification import Verifier
from srefuse.verification.lists import Scores


class Voice(NamedTuple):
    source: Source
    speaker: str
    gender: str
    session: str

    def samples(self) -> Vector:
        return read_audio(self.source)


class Rates(NamedTuple):
    """Percentages."""

    impostors: float  # accepted
    targets: float  # accepted
    no_verdict: float
    eer: float


def voices_of(folder: Path) -> list[Voice]:
    """Each whole recording."""
    data = DataDir(folder)
    sources, first = located(data.source, folder), dict[str, str]()
    for name, segment in data.segment.items():
        first.setdefault(segment.recording, name)
    return [
        Voice(sources[recording], data.speaker[name], data.gender[name], data.session.get(name, name))
        for recording, name in first.items()
    ]


def some_of(voices: Sequence[Voice], each: int) -> list[Voice]:
    """So many recordings of each speaker, spread over their sessions."""
    own = [[voice for voice in voices if voice.speaker == name] for name in sorted({v.speaker for v in voices})]
    return [group[at] for group in own for at in np.unique(np.linspace(0, len(group) - 1, each).round().astype(int))]


def trials_among(voices: Sequence[Voice]) -> tuple[list[tuple[int, int]], Mask]:
    """Every ordered pair of one gender and of two sessions, and which are targets."""
    pairs = [
        (row, column)
        for row, one in enumerate(voices)
        for column, other in enumerate(voices)
        if one.gender == other.gender and (one.speaker, one.session) != (other.speaker, other.session)
    ]
    return pairs, np.array([voices[row].speaker == voices[column].speaker for row, column in pairs])


def scored(model: Path, voices: Sequence[Voice], samples: Sequence[Vector] | None = None) -> tuple[Scores, Mask]:
    """`samples` stand in for the recordings' own."""
    audio = [(own, RATE) for own in samples] if samples else [voice.source.location for voice in voices]
    pairs, is_target = trials_among(voices)
    return Verifier(model).score([(audio[row], audio[column]) for row, column in pairs]), is_target


def rates_of(results: Sequence[tuple[Scores, Mask]]) -> Rates:
    llr, has_verdict, is_target = map(
        np.concatenate, zip(*((scores.llr, scores.has_verdict, labels) for scores, labels in results), strict=True)
    )
    is_accepted = llr >= NIST_COSTS.threshold
    shares = is_accepted[~is_target].mean(), is_accepted[is_target].mean(), 1 - has_verdict.mean()
    return Rates(*(100 * share for share in shares), eer(llr, is_target) if has_verdict.mean() > 0.9 else np.nan)
