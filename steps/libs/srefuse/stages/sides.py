"""Sides as kinds see them: read from a work folder, or computed in memory."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from pathlib import Path
from typing import TypeVar

import numpy as np

from srefuse.arrays import RATE, Array, Vector
from srefuse.errors import InputError
from srefuse.files import archive, ctm, models, tables
from srefuse.files.audio import read_audio, resample
from srefuse.files.datadir import DataDir
from srefuse.kinds.base import Kind, Side

T = TypeVar("T")

# Sets that the recipe derives from the background. They use its recordings and its words.
CUTS, AUGMENTED = "cuts", "augmented"
CUT_SUFFIX = "-cut"  # a cut is named <its origin>-cut<seconds>
CACHED_MODEL_BYTES = 200 << 20  # unless they are a single model's


def origin_of(set_name: str) -> str:
    return "background" if set_name in (CUTS, AUGMENTED) else set_name


def _cached_by_file(read: Callable[[Path], T], max_bytes: float = math.inf) -> Callable[[Path], T]:
    """`read`, with a cache that watches each file, since a worker outlives the files that its step replaces."""
    cached: dict[Path, tuple[tuple[int, ...], T]] = {}

    @wraps(read)
    def lookup(path: Path) -> T:
        status = path.stat()
        stamp = (status.st_size, status.st_mtime_ns, status.st_ino)
        if path not in cached or cached[path][0] != stamp:
            if status.st_size + sum(size for (size, *_), _ in cached.values()) > max_bytes:
                cached.clear()  # before reading, as an SVM's model holds its whole background
            cached[path] = stamp, read(path)
        return cached[path][1]

    return lookup


stored_model = _cached_by_file(models.load_model, CACHED_MODEL_BYTES)
scp_entries = _cached_by_file(archive.read_scp)
_words = _cached_by_file(ctm.ctm_reader)
_table = _cached_by_file(tables.read_table)
_scp_of = lru_cache(None)(lambda folder, stream: folder / f"{stream}.scp")  # a Path is slow to build and to hash
_data_dir = lru_cache(None)(DataDir)
_recording = lru_cache(2)(read_audio)  # a job takes a recording's utterances in turn, at our rate and a network's


@dataclass(frozen=True)
class StoredSide:
    folder: Path  # of its set
    utterance: str
    speaker: str = ""
    gender: str = "u"
    handset: str = ""
    derived: Mapping[str, Kind] = field(default_factory=dict, compare=False, repr=False)  # the streams with no file

    def __getitem__(self, stream: str) -> Array:
        if stream in self.derived:
            try:
                return np.ascontiguousarray(self.derived[stream].extractor({}, {})(self), np.float32)
            except InputError as error:
                raise InputError(f"{stream} of '{self.utterance}' in {self.folder.name}: {error}") from error
        return self.entry_in(_scp_of(self.folder, stream))

    @property
    def seconds(self) -> float:
        return _data_dir(self.folder).duration[self.utterance]

    def entry_in(self, scp: Path) -> Array:
        if (entry := scp_entries(scp).get(self.utterance)) is None:
            raise InputError(f"{scp} lacks utterance '{self.utterance}'")
        return archive.read_entry(entry)

    def samples(self, rate: int = RATE) -> Vector:
        data = _data_dir(self.folder)
        (recording, start, end), (speed, seed) = data.segment[self.utterance], self._augmentation()
        read_at = rate if seed is None else RATE  # a random channel is a telephone's
        samples = _recording(data.source[recording], read_at)
        samples = samples[round(start * read_at) : None if end is None else round(end * read_at)]
        if data.name == AUGMENTED:
            from srefuse.numerics.channel import change_speed, degrade

            samples = samples if speed == 1 else change_speed(samples, speed)
            samples = samples if seed is None else degrade(samples, np.random.default_rng(seed))
        return samples if read_at == rate else resample(samples, read_at, rate)

    def words(self) -> Sequence[ctm.Word]:
        recording, start, end = _data_dir(self.folder).segment[self.utterance]
        spoken = _words(self.folder.with_name(origin_of(self.folder.name)) / "words.ctm")(recording)
        speed = self._augmentation()[0]
        return [(begin / speed, length / speed, word) for begin, length, word in ctm.words_inside(spoken, start, end)]

    def _augmentation(self) -> tuple[float, int | None]:
        """The speed, and the seed of the random channel if there is one."""
        if self.folder.name != AUGMENTED:
            return 1.0, None
        speed, seed = _table(self.folder / "utt2augment")[self.utterance].split()
        return float(speed), None if seed == "-" else int(seed)


class ComputedSide:
    """Computes the streams that have an extractor, each once, and asks `source` for the rest."""

    def __init__(self, source: Side, extractors: Mapping[str, Callable[[Side], Array]]) -> None:
        self.source, self.extractors = source, extractors
        self._streams: dict[str, Array] = {}
        self._samples: dict[int, Vector] = {}

    def __getitem__(self, stream: str) -> Array:
        if stream not in self._streams:
            array = self.extractors[stream](self) if stream in self.extractors else self.source[stream]
            self._streams[stream] = array = np.ascontiguousarray(array, np.float32).view()  # just as an ark holds it
            array.flags.writeable = False
        return self._streams[stream]

    def samples(self, rate: int = RATE) -> Vector:
        if rate not in self._samples:
            self._samples[rate] = self.source.samples() if rate == RATE else self.source.samples(rate)
        return self._samples[rate]

    def words(self) -> Sequence[ctm.Word]:
        return self.source.words()
