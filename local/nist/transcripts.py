"""The words of one side, from NIST's recognised transcripts or from Fisher's written ones."""

import re
from collections.abc import Iterator

from nist.corpus import Side
from nist.rows import read_text
from srefuse.errors import InputError
from srefuse.files.ctm import CHANNELS, Word
from srefuse.files.tables import parse_seconds


def read_words(side: Side) -> list[Word]:
    words = set()  # a transcript may lie under two roots
    for path in side.transcripts:
        parse, form = (_turn, "start end A: words") if ".txt" in path.name.lower() else (_timed, "CTM")
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if not (fields := line.split()) or fields[0].startswith((";;", "#")):
                continue
            for channel, word in parse(fields):
                if not (word[0] >= 0 and word[1] >= 0):
                    raise InputError(f"{path}:{number}: expected {form}")
                if not side.channel or CHANNELS.get(channel.lower()) == side.channel.upper():
                    words.add(word)
    return sorted(words)


def _timed(fields: list[str]) -> Iterator[tuple[str, Word]]:
    _, channel, start, duration, word, *_ = [*fields, "", "", "", ""]
    yield channel, (parse_seconds(start if word else ""), parse_seconds(duration), word)


def _turn(fields: list[str]) -> Iterator[tuple[str, Word]]:
    """The words of a turn, which share its time by their lengths. A duration of 0 tells the aligner that."""
    first, last, channel, *_ = [*fields, "", ""]
    said = [word for word in fields[3:] if re.search(r"\w", word)]  # (( )) marks doubt
    start = parse_seconds(first)
    per_letter = (parse_seconds(last) - start) / max(sum(map(len, said)), 1)
    for word in said:
        yield channel.rstrip(":"), (start + per_letter * len(word) / 2, 0.0, word)
        start += per_letter * len(word)
