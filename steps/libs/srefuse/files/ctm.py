"""Timed words: NIST's CTM format, `recording channel start duration word [confidence]`."""

import mmap
import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from srefuse.files.atomic import write_text
from srefuse.files.problems import Problems, gathering
from srefuse.files.tables import clean_id, numbered_lines, parse_seconds, split_fields

Word: TypeAlias = tuple[float, float, str]  # start, duration, word

CHANNELS = {"a": "A", "1": "A", "left": "A", "b": "B", "2": "B", "right": "B"}
# All the lines of one recording, as `format_ctm` writes them.
TIDY_RECORDING = re.compile(rb"([^\s#;,\"']+) 1 [\d.]+ [\d.]+ \S+\n(?:\1 1 [\d.]+ [\d.]+ \S+\n)*+")


def read_ctm(
    path: Path, problems: Problems | None = None, *, channels: Mapping[str, str] | None = None, text: str | None = None
) -> dict[str, list[Word]]:
    """{recording: words}, lower-cased and sorted by time.

    Where a recording has words on both channels, `channels` ({recording: A or B}) picks its own.
    `text` is read in place of the whole file.
    """
    sides: dict[str, dict[str, list[Word]]] = {}
    with gathering(problems) as found:
        for number, line in numbered_lines(path, found, text):
            fields = split_fields(line, 5) if '"' in line or "\t" in line else line.split()  # 'em is a word
            start, duration = map(parse_seconds, fields[2:4]) if len(fields) >= 5 else (-1.0, -1.0)
            if start >= 0 and duration >= 0:
                words = sides.setdefault(fields[0], {}).setdefault(fields[1], [])
                words.append((start, duration, clean_id(fields[4].lower())))
            else:
                message = f"{path}:{number}: expected 'recording channel start duration word', found '{line}'"
                found.add(message, f"{path} form")
    result: dict[str, list[Word]] = {}
    for name, by_channel in sides.items():
        wanted = (channels or {}).get(clean_id(name))
        own = [words for channel, words in by_channel.items() if wanted and CHANNELS.get(channel.lower()) == wanted]
        result[clean_id(name)] = sorted(word for words in own or by_channel.values() for word in words)
    return result


def ctm_reader(path: Path) -> Callable[[str], list[Word]]:
    """A function from a recording to its words. A tidy file may hold millions, so it is parsed piece by piece."""
    if not (spans := _tidy_spans(path)):
        words = read_ctm(path)
        return lambda recording: words.get(recording, [])

    @lru_cache(1)
    def read(recording: str) -> list[Word]:
        start, end = spans.get(recording, (0, 0))
        with path.open("rb") as file:
            file.seek(start)
            return read_ctm(path, text=file.read(end - start).decode()).get(recording, [])

    return read


def format_ctm(words: Mapping[str, Sequence[Word]]) -> str:
    return "".join(
        f"{recording} 1 {start:.3f} {duration:.3f} {word}\n"
        for recording in sorted(words)
        for start, duration, word in words[recording]
    )


def write_ctm(path: Path, words: Mapping[str, Sequence[Word]]) -> None:
    write_text(path, format_ctm(words))


def words_inside(words: Sequence[Word], start: float, end: float | None) -> list[Word]:
    """The words whose midpoint lies in [start, end), timed from `start` and cut to the segment."""
    limit = float("inf") if end is None else end
    inside = []
    for begin, duration, word in words:
        if start <= begin + duration / 2 < limit:
            outside = max(start - begin, 0) + max(begin + duration - limit, 0)
            inside.append((max(begin - start, 0.0), duration - outside, word))
    return inside


def _tidy_spans(path: Path) -> dict[str, tuple[int, int]]:
    """The bytes that hold each recording's lines, or nothing unless the whole file is tidy."""
    if not path.stat().st_size:
        return {}
    spans, start = dict[str, tuple[int, int]](), 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        while start < len(content):
            if not (match := TIDY_RECORDING.match(content, start)):
                return {}
            name = match[1].decode("utf-8-sig", "replace")
            if name in spans or name != clean_id(name):
                return {}
            spans[name], start = match.span(), match.end()
    return spans
