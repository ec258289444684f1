"""The process that holds espeak-ng for `espeak.py`. It needs the standard library alone, so it starts at once.

Usage: _espeak_worker.py LIBRARY, in the folder above espeak-ng-data, with a JSON request a line on standard input.
Each request is answered by a line of JSON and then by as many bytes of 16-bit samples as the line says.
"""

import ctypes
import json
import os
import sys
from typing import Any

SYNCHRONOUS = 2
PHONEME_EVENTS, DONT_EXIT = 0x1, 0x8000
END_OF_EVENTS, WORD_EVENT, PHONEME_EVENT = 0, 1, 7
UTF8, END_PAUSE = 0x1, 0x1000
BY_CHARACTER = 1
PARAMETERS = {"rate": 1, "pitch": 3, "pitch_range": 4, "word_gap": 7}
BUFFER_MS = 2000  # long buffers mean few calls back into Python


class Event(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int),
        ("identifier", ctypes.c_uint),
        ("text_position", ctypes.c_int),
        ("length", ctypes.c_int),
        ("milliseconds", ctypes.c_int),
        ("sample", ctypes.c_int),
        ("user_data", ctypes.c_void_p),
        ("name", ctypes.c_char * 8),
    )


Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.POINTER(Event))


def speak(library: ctypes.CDLL, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    chunks: list[bytes] = []
    words: list[tuple[int, int]] = []
    phonemes: list[tuple[int, str]] = []

    def collect(samples: int, count: int, events: Any) -> int:
        if count > 0:
            chunks.append(ctypes.string_at(samples, 2 * count))
        for event in events:
            if event.type == END_OF_EVENTS:
                break
            if event.type == WORD_EVENT:
                words.append((event.milliseconds, event.text_position - 1))
            elif event.type == PHONEME_EVENT:
                phonemes.append((event.milliseconds, event.name.decode(errors="replace")))
        return 0

    callback = Callback(collect)
    library.espeak_SetSynthCallback(callback)
    for name, number in PARAMETERS.items():
        library.espeak_SetParameter(number, request[name], 0)
    library.espeak_ng_SetRandSeed(ctypes.c_long(1))  # the library seeds its breath noise from the clock
    text = request["text"].encode()
    library.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, BY_CHARACTER, 0, UTF8 | END_PAUSE, None, None)
    return {"words": words, "phonemes": phonemes}, b"".join(chunks)


def spell(library: ctypes.CDLL, request: dict[str, Any]) -> tuple[dict[str, Any], bytes]:
    library.espeak_TextToPhonemes.restype = ctypes.c_char_p
    spellings = []
    for word in request["spell"]:
        rest, clauses = ctypes.c_char_p(text := word.encode()), []
        while text and rest.value is not None:  # each call takes one clause and moves the pointer on
            clauses.append(library.espeak_TextToPhonemes(ctypes.byref(rest), UTF8, ord(" ") << 8) or b"")
        spellings.append(b" ".join(clauses).decode(errors="replace").split())
    return {"spellings": spellings}, b""


def answer(library: ctypes.CDLL, rate: int, request: dict[str, Any]) -> None:
    reply: dict[str, Any]
    if library.espeak_SetVoiceByName(request["voice"].encode()) != 0:
        reply, samples = {"error": f"espeak-ng has no voice '{request['voice']}'"}, b""
    else:
        reply, samples = (spell if "spell" in request else speak)(library, request)
    sys.stdout.buffer.write(json.dumps({**reply, "rate": rate, "bytes": len(samples)}).encode() + b"\n" + samples)
    sys.stdout.buffer.flush()


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    # A relative path, because the library cuts a long one short.
    rate = library.espeak_Initialize(SYNCHRONOUS, BUFFER_MS, b".", PHONEME_EVENTS | DONT_EXIT)
    if rate <= 0:
        sys.exit("espeak-ng cannot read its data")
    for request in map(json.loads, sys.stdin):
        # The library carries state from one text to the next, so each gets a copy of the unused library.
        if os.fork() == 0:
            try:
                answer(library, rate, request)
            except BrokenPipeError:
                os._exit(1)
            os._exit(0)
        if os.wait()[1] != 0:
            sys.exit(1)


if __name__ == "__main__":
    main()
