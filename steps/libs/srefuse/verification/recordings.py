"""A recording that holds speech, with the streams that an exported model computes from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, RATE, Array, Vector
from srefuse.errors import InputError
from srefuse.kinds.base import Side
from srefuse.numerics.landmarks import Landmarks, find_peaks
from srefuse.numerics.vad import INTRUSION, SILENT_DB, VOICE, frame_levels
from srefuse.stages.sides import ComputedSide
from srefuse.verification.audio import NewSide
from srefuse.verification.layout import talking_seconds

MIN_SPEECH = 3.0  # seconds, or a third of the shortest condition's if that is less
MIN_VOICE = 0.3  # seconds. Noise has less by chance
MUSIC_LEAK, MAX_LEAK_SECONDS = 0.2, 10.0  # so little of a long piece of music can pass for a voice


class Recording:
    """It is a `Side`, whose streams are computed when they are first read."""

    def __init__(self, source: NewSide, extractors: Mapping[str, Callable[[Side], Array]]) -> None:
        self.source, self.title = source, source.title
        self._streams: Side | dict[str, Array] = ComputedSide(source, extractors)
        duration = len(source.samples()) / RATE
        voice = np.count_nonzero(self["vad"][self["sounds"] == VOICE]) / FRAMES_PER_SECOND
        if voice < MIN_VOICE:
            if duration < MIN_SPEECH:
                raise InputError(f"{self.title} is too short: it lasts {duration:.1f} s, and has no speech to use")
            raise InputError(f"{self.title} holds no speech, only silence, noise, tones or music")
        if voice < MAX_LEAK_SECONDS and voice < MUSIC_LEAK * self._seconds_of_intrusions():
            raise InputError(
                f"{self.title} holds no speech that can be trusted: {voice:.1f} s may be a voice, amid tones or music"
            )
        self.speech_seconds = math.exp(self["quality"][0])
        self.talking_seconds = talking_seconds(duration, self.speech_seconds)

    def __getitem__(self, stream: str) -> Array:
        return self._streams[stream]

    def samples(self, rate: int = RATE) -> Vector:
        return self.source.samples(rate)

    def words(self) -> Sequence[tuple[float, float, str]]:
        return self.source.words()

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(find_peaks(self.samples(), self["sounds"] != INTRUSION))

    def keep_only(self, streams: Sequence[str]) -> "Recording":
        """Compute these streams, or "landmarks", and let go of the audio and the models."""
        if "landmarks" in streams:
            _ = self.landmarks
        self._streams, self.source = (
            {name: self[name] for name in streams if name != "landmarks"},
            self.source.without(),
        )
        return self

    def _seconds_of_intrusions(self) -> float:
        is_sounding = frame_levels(self.samples()) > SILENT_DB
        return np.count_nonzero(is_sounding & (self["sounds"] == INTRUSION)) / FRAMES_PER_SECOND


def require_speech(recordings: Sequence[Recording], typical: Mapping[str, float], role: str) -> None:
    seconds = sum(recording.speech_seconds for recording in recordings)
    least = min(MIN_SPEECH, *(value / 3 for value in typical.values()))
    if seconds < least:
        title = recordings[0].title if len(recordings) == 1 else f"the {role}"
        raise InputError(f"{title} is too short: it has {seconds:.1f} s of speech, and needs at least {least:.1f} s")
