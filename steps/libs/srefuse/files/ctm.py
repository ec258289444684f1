"""Timed words: NIST's CTM format, `recording channel start duration word [confidence]`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from srefuse.files.atomic import write_text
from srefuse.files.problems import Problems, gathering
from srefuse.files.tables import clean_id, numbered_lines, parse_seconds, split_fields

Word: TypeAlias = tuple[float, float, str]  # start, duration, word

CHANNELS = {"a": "A", "1": "A", "left": "A", "b": "B", "2": "B", "right": "B"}


def read_ctm(
    path: Path, problems: Problems | None = None, *, channels: Mapping[str, str] | None = None
) -> dict[str, list[Word]]:
    """{recording: words}, lower-cased and sorted by time.

    Where a recording has words on both channels, `channels` ({recording: A or B}) picks its own.
    """
    sides: dict[str, dict[str, list[Word]]] = {}
    with gathering(problems) as found:
        for number, line in numbered_lines(path, found):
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
