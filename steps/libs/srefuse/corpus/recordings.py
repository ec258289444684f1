"""Check each recording once: that it can be read, how long it is, and a hash of its content."""

import hashlib
import os
import re
import time
from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, cast

import xxhash
from tqdm import tqdm

from srefuse.corpus import stamps
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.settings import AudioSettings
from srefuse.errors import InputError
from srefuse.files import audio
from srefuse.files.audio.channels import unnamed
from srefuse.files.audio.containers import is_plain_wav
from srefuse.files.audio.wav_command import wav_command
from srefuse.files.locations import pipe_words
from srefuse.files.notes import caution
from srefuse.files.problems import Problems

OVERSHOOT = 0.5  # seconds that a segment may reach past the end, as in Kaldi
SAVE_SECONDS = 30
KALDI_SUFFIX = re.compile(r"(:\d+|\])$")  # Kaldi takes these for an offset and a range
DROP_HINT = "to go on without the recordings that cannot be read, add --set corpus.drop_unreadable=true"


class Recording(NamedTuple):
    content: str
    seconds: float
    channels: int
    is_decoded: bool
    is_plain_wav: bool
    channels_differ: bool | None  # None: they were not compared, which takes decoding


class Inspector:
    """Remembers its findings in `cache`, by each file's size and times."""

    def __init__(self, settings: AudioSettings, jobs: int, cache: Path | None = None, *, force: bool = False) -> None:
        self.settings, self.jobs, self.cache = settings, jobs, cache
        self.known: dict[str, Any] = stamps.load_record(cache).get("recordings", {}) if cache and not force else {}
        self.states: dict[str, str] = {}  # of every file that the findings rest on
        self.dropped: list[str] = []
        self._to_compare: Container[str] = ()

    def inspect(self, locations: Iterable[str], to_compare: Container[str] = ()) -> dict[str, Recording | InputError]:
        """Findings by location. Those of `to_compare` also say whether their channels differ."""
        findings: dict[str, Recording | InputError] = {}
        waiting, self._to_compare = {}, to_compare
        for location in sorted(set(locations)):
            states = stamps.file_states(_files_of(location))
            self.states |= states
            state, *found = self.known.get(location, [None])
            if state == stamps.digest_of(states) and self._is_enough(found, location in to_compare):
                findings[location] = Recording(*found)
            else:
                waiting[location] = stamps.digest_of(states)
        if not waiting:
            return findings
        pool, saved = ThreadPoolExecutor(self.jobs), time.monotonic()
        try:
            results = zip(waiting, pool.map(self._inspect_one, waiting), strict=True)
            for location, result in tqdm(results, "checking audio", len(waiting), leave=False, disable=None, delay=1):
                findings[location] = result
                if isinstance(result, Recording):
                    self.known[location] = [waiting[location], *result]
                if time.monotonic() > saved + SAVE_SECONDS:
                    self._save()
                    saved = time.monotonic()
        finally:
            pool.shutdown(cancel_futures=True)
        self._save()
        return findings

    def measure(self, data: DataSet, name: str, problems: Problems, notes: list[str]) -> DataSet:
        """The set with its durations, stamps and channels, and without what cannot be read."""
        try:
            default = audio.channel_name(self.settings.channel) if self.settings.channel else None
        except InputError as error:
            raise InputError(f"bad setting: corpus.channel: {error}") from error
        to_compare = {location for location, channel in data.source.values() if not (channel or default)}
        findings = self.inspect((source.location for source in data.source.values()), to_compare)
        seconds, unreadable = {}, []
        for recording, (location, channel) in data.source.items():
            found = findings[location]
            if isinstance(found, InputError):
                unreadable.append(f"{name}: recording '{recording}': {found}")
                continue
            channel = channel or (default if found.channels > 1 else None)
            try:
                if channel:
                    audio.check_channel(found.channels, channel)
                elif found.channels_differ:
                    raise unnamed(found.channels)
            except InputError as error:
                where = "" if channel else ", in reco2channel or with --set corpus.channel=A"
                problems.add(f"{name}: recording '{recording}': {location}: {error}{where}", "channel")
            channel = channel or ("A" if found.channels > 1 else None)
            data.source[recording] = audio.Source(location, channel)
            if not found.is_plain_wav or KALDI_SUFFIX.search(location):
                data.scp_entry[recording] = wav_command(data.source[recording])
            data.stamp[recording] = f"{found.content}-{channel}" if found.channels > 1 else found.content
            seconds[recording] = found.seconds
        for utterance, (recording, start, end) in data.segment.items():
            if (length := seconds.get(recording)) is None:
                continue
            if (start and start >= length) or (end or 0) > length + OVERSHOOT:
                span = f"from {start:g} s" if end is None else f"from {start:g} to {end:g} s"
                message = f"{name}: segment '{utterance}' runs {span}, past the end of '{recording}' at {length:g} s"
                problems.add(message, "overshoot")
            data.duration[utterance] = max(min(end or length, length) - start, 0)
        if unreadable and not self.settings.drop_unreadable:
            for message in unreadable:
                problems.add(message, "unreadable")
            problems.advise(DROP_HINT)
        elif unreadable and data.duration:
            left = data.only(data.duration)
            trials = sum(len(data.trials[c][0]) - len(left.trials[c][0]) for c in data.trials)
            lost = f"{len(data.speaker) - len(left.speaker)} utterance(s) and {trials} trial(s)"
            note = f"{name}: dropped {len(unreadable)} unreadable recording(s), with {lost}; see dropped.txt"
            notes.append(caution(note) if name == "eval" and trials else note)
            left.trials = {condition: lists for condition, lists in left.trials.items() if lists[0]}
            self.dropped += unreadable
            return left
        elif unreadable:
            problems.add(f"no recording can be read; the first is {unreadable[0]}")
        return data

    def _is_enough(self, remembered: list[Any], compares: bool) -> bool:
        if len(remembered) != len(Recording._fields):
            return False
        found = Recording(*remembered)
        return found.is_decoded >= self.settings.decode_audio and not (compares and found.channels_differ is None)

    def _inspect_one(self, location: str) -> Recording | InputError:
        try:
            with audio.opened(location) as file:
                info = audio.probe(file)
                if self.settings.decode_audio:
                    audio.decode(file, "mix")
                differ = info.channels > 1 and (audio.channels_differ(file) if location in self._to_compare else None)
                is_plain = is_plain_wav(file)
                file.seek(0)
                content = hashlib.file_digest(cast(Any, file), xxhash.xxh3_128).hexdigest()
        except InputError as error:
            return error
        return Recording(content, info.seconds, info.channels, self.settings.decode_audio, is_plain, differ)

    def _save(self) -> None:
        if self.cache:
            stamps.save_record(self.cache, {"recordings": self.known})


def _files_of(location: str) -> list[str]:
    """A pipe's files are those words of its command that look like paths."""
    if not audio.Source(location).is_pipe:
        return [location]
    words = pipe_words(location)
    base = Path(words[1] if words[:1] == ["cd"] and len(words) > 1 else "/")
    paths = {str(base / word) for word in words if "/" in word or "." in word}
    return sorted(path for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
