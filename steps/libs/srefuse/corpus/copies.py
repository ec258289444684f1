"""Leave out recordings that repeat another, since a copy would be tested against itself."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from srefuse.arrays import RATE
from srefuse.corpus.dataset import DataSet
from srefuse.errors import InputError
from srefuse.files.audio import Source, read_audio

ENDINGS = re.compile(r"(\.[A-Za-z]\w{1,3}|\.3gp)+$")  # TIMIT comes as SA1.WAV and SA1.WAV.wav
PADDING_SECONDS = 0.25  # by which a codec may lengthen a copy
COMPARED_SECONDS = 30
MIN_CORRELATION = 0.7


def without_copies(pool: DataSet, notes: list[str]) -> DataSet:
    """One of a speaker's copies stays. A recording that is filed under two speakers is of no known speaker."""
    copies = defaultdict(list)
    for utterance in sorted(pool.speaker):
        recording, start, _ = pool.segment[utterance]
        copies[pool.stamp[recording], start, pool.duration[utterance]].append(utterance)
    kept = [same[0] for same in copies.values() if len({pool.speaker[utterance] for utterance in same}) == 1]
    if example := next((same for same in copies.values() if len(same) > 1), None):
        count = len(pool.speaker) - len(kept)
        notes.append(
            f"left out {count} utterance(s) with the same audio as another, such as {' and '.join(example[:2])}"
        )
    if not kept:
        raise InputError(f"every recording is filed under several speakers: {notes[-1]}")
    if converted := _converted(pool, kept):
        example_path = pool.source[pool.segment[min(converted)].recording].location
        notes.append(
            f"left out {len(converted)} file(s) that repeat another in a second format, such as {example_path}"
        )
    return pool.only(set(kept) - converted)


def _converted(pool: DataSet, utterances: list[str]) -> set[str]:
    """The whole files that sound as a larger one of the same name does, as a.m4a does beside a.wav."""
    namesakes, converted = defaultdict(list), set[str]()
    for utterance in utterances:
        recording, start, end = pool.segment[utterance]
        if not (start or end or (source := pool.source[recording]).is_pipe):
            namesakes[ENDINGS.sub("", source.location), source.channel].append((utterance, source))
    for group in (group for group in namesakes.values() if len(group) > 1):
        (original, first), *others = sorted(group, key=lambda pair: -Path(pair[1].location).stat().st_size)
        for utterance, source in others:
            if abs(pool.duration[utterance] - pool.duration[original]) <= PADDING_SECONDS and _alike(first, source):
                converted.add(utterance)
    return converted


def _alike(first: Source, second: Source) -> bool:
    """Whether two waveforms match at some delay."""
    one, other = (read_audio(source)[: COMPARED_SECONDS * RATE] for source in (first, second))
    size = 2 << max(len(one), len(other)).bit_length()
    products = np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj())
    return bool(products.max() > MIN_CORRELATION * np.linalg.norm(one) * np.linalg.norm(other))
