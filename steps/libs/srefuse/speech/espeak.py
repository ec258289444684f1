"""Speech and pronunciations from espeak-ng. The same request always gives the same answer, whatever came before it."""

import json
import os
import re
import subprocess
import sys
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import espeakng_loader
import numpy as np
import soxr

from srefuse.arrays import RATE, Vector
from srefuse.errors import InputError, unknown
from srefuse.speech import _espeak_worker

Timed = tuple[float, float, str]  # start and duration in seconds, and a word or phoneme

PAUSE = "_"
STRESS_MARKS = "',%="
WORD = re.compile(r"\w+(?:'\w+)*")
# espeak-ng's American English phonemes as CMUdict's phones.
ARPABET = {
    name: phones.split()
    for phones, names in {
        "AA": "0 A: A@- A~ O~", "AA R": "A@", "AE": "a aa a/", "AH": "@ @2 @5 @- @# V a# a2 0# 02", "AH L": "@L l-",
        "AH N": "n-", "AH M": "m-", "AO": "O O: O2 o", "AO R": "O@ o@", "AW": "aU", "AW ER": "aU@", "AY": "aI",
        "AY AH": "aI@", "AY ER": "aI3", "EH": "E E2 e", "EH R": "e@", "ER": "3 3: IR VR", "EY": "eI e:",
        "IH": "I I2 I# E#", "IH R": "i@3", "IY": "i i: i::", "IY AH": "i@", "OW": "oU oU# o:", "OY": "OI", "UH": "U",
        "UH R": "U@", "UW": "u u:", "B": "b", "CH": "tS", "D": "d d#", "DH": "D", "F": "f", "G": "g", "HH": "h",
        "JH": "dZ", "K": "k x", "L": "l l/ l#", "M": "m", "N": "n", "N Y": "n^", "NG": "N", "P": "p", "R": "r r/",
        "S": "s", "SH": "S", "T": "t t# t2 t[ ?", "TH": "T", "V": "v", "W": "w w#", "Y": "j", "Z": "z z#", "ZH": "Z",
    }.items()
    for name in names.split()
}  # fmt: skip


class Voice(NamedTuple):
    language: str = "en-us"  # such as "ko", "cmn", "ja", "hi", "es", "de"
    variant: str = ""  # such as "m3" or "f2"
    rate: int = 175  # words a minute, 80 to 450
    pitch: int = 50  # 0 to 100
    pitch_range: int = 50  # 0 to 100
    word_gap: int = 0  # between words, in tens of milliseconds


class Speech(NamedTuple):
    samples: Vector  # float32 at RATE
    words: list[Timed]  # as written in the text, without punctuation
    phonemes: list[Timed]  # espeak-ng's names without stress, or PAUSE; they cover the samples without gaps


def synthesize(requests: Iterable[tuple[str, Voice]]) -> Iterator[Speech]:
    """Speak each (text, voice)."""
    asked = [{**voice._asdict(), "voice": _voice_name(voice), "text": text} for text, voice in requests]
    for request, (reply, data) in zip(asked, _ask(asked), strict=True):
        samples = soxr.resample(np.frombuffer(data, np.int16) * np.float32(2**-15), reply["rate"], RATE, "MQ")
        phonemes = _phoneme_spans(reply["phonemes"], len(samples) / RATE)
        yield Speech(samples, _word_spans(request["text"], reply["words"], phonemes), phonemes)


def phonemes_of(words: Sequence[str], language: str = "en-us") -> list[list[str]]:
    """Each word's phonemes under espeak-ng's names. A stressed vowel starts with ' (primary) or , (secondary)."""
    [(reply, _)] = _ask([{"voice": language, "spell": list(words)}])
    return reply["spellings"]


def pronounce(words: Sequence[str]) -> list[list[str]]:
    """Each English word as CMUdict would give it, with stress digits on vowels. Empty for what has no sound."""
    # In capitals, a word that espeak-ng does not know might be read letter by letter.
    return [_arpabet(phonemes) for phonemes in phonemes_of([word.lower() for word in words])]


def _arpabet(phonemes: list[str]) -> list[str]:
    phones: list[str] = []
    for phoneme in phonemes:
        stress = {"'": "1", ",": "2"}.get(phoneme[0], "0")
        for phone in ARPABET.get(phoneme.strip(STRESS_MARKS), []):
            if phone[0] in "AEIOU":
                phones.append(phone + stress)
                stress = "0"
            elif not (phone == "R" and phones and phones[-1][:2] in ("R", "ER")):  # espeak-ng repeats a linking r
                phones.append(phone)
    return phones


def _voice_name(voice: Voice) -> str:
    if not voice.variant:
        return voice.language
    folder = Path(espeakng_loader.get_data_path(), "voices", "!v")
    if not (folder / voice.variant).is_file():  # espeak-ng would use its default without a word
        raise unknown("espeak-ng variant", voice.variant, (path.name for path in folder.iterdir()))
    return f"{voice.language}+{voice.variant}"


@cache
def _worker(process: int, thread: int) -> subprocess.Popen[bytes]:
    """One for each thread, kept until the process ends: starting it costs far more than spelling a side's words."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", _espeak_worker.__file__, espeakng_loader.get_library_path()],
        cwd=Path(espeakng_loader.get_data_path()).parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )


def _ask(requests: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], bytes]]:
    for request in requests:
        worker = _worker(os.getpid(), threading.get_ident())
        assert worker.stdin and worker.stdout
        worker.stdin.write(json.dumps(request).encode() + b"\n")
        worker.stdin.flush()
        line = worker.stdout.readline()
        if not line:
            _worker.cache_clear()
            raise OSError(f"espeak-ng stopped while it worked in the voice '{request['voice']}'")
        reply = json.loads(line)
        samples = worker.stdout.read(reply["bytes"])
        if "error" in reply:
            raise InputError(reply["error"])
        yield reply, samples


def _phoneme_spans(events: list[tuple[int, str]], length: float) -> list[Timed]:
    starts, names = [0.0], [PAUSE]
    for milliseconds, name in events:
        name = PAUSE if name.startswith(PAUSE) else name.strip(STRESS_MARKS)
        if name and not name.startswith("(") and not name == PAUSE == names[-1]:  # "(en)" marks a change of language
            starts.append(min(milliseconds / 1000, length))
            names.append(name)
    return [(a, b - a, name) for a, b, name in zip(starts, [*starts[1:], length], names, strict=True) if b > a]


def _word_spans(text: str, events: list[tuple[int, int]], phonemes: list[Timed]) -> list[Timed]:
    """espeak-ng reports a phrase such as "of the" as one word, and a number as several."""
    words = list(WORD.finditer(text))
    word_ends = [word.end() for word in words]
    start_of: dict[int, float] = {}
    for milliseconds, position in events:
        index = bisect_right(word_ends, position)
        if max(start_of, default=-1) < index < len(words):
            start_of[index if start_of else 0] = milliseconds / 1000
    if not start_of:
        return []
    sounds = [(start, start + duration) for start, duration, name in phonemes if name != PAUSE]
    middles = [(start + end) / 2 for start, end in sounds]
    bounds = [*((index, bisect_right(middles, start)) for index, start in start_of.items()), (len(words), len(sounds))]
    spans = []
    first_word, first_sound = bounds[0]
    for next_word, next_sound in bounds[1:]:
        if next_sound == first_sound:
            continue
        group = [word.group() for word in words[first_word:next_word]]
        start = sounds[first_sound][0]
        per_letter = (sounds[next_sound - 1][1] - start) / sum(map(len, group))
        for word in group:
            spans.append((start, per_letter * len(word), word))
            start += per_letter * len(word)
        first_word, first_sound = next_word, next_sound
    return spans
