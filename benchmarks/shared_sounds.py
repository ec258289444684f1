#!/usr/bin/env python3
"""How many trials a model accepts when both recordings hold the same sound.

Debian's asterisk-moh-opsound-wav and asterisk-core-sounds-en-wav have the music and the prompts.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import table
from trial_sets import rates_of, scored, some_of, voices_of

from srefuse.arrays import RATE, Vector
from srefuse.errors import run_program
from srefuse.files.audio import read_audio_file
from srefuse.options import Parser

PROMPTS = ("auth-thankyou", "all-circuits-busy-now", "agent-alreadyon")


def tone(seconds: float, *hertz: float) -> Vector:
    time = np.arange(round(seconds * RATE)) / RATE
    return sum((0.3 / len(hertz) * np.sin(2 * np.pi * each * time) for each in hertz), np.zeros(len(time)))


def sounds(music: Path, prompts: Path) -> Iterator[tuple[str, list[Vector]]]:
    keys = [(697, 1209), (852, 1477), (770, 1336), (941, 1336), (697, 1477), (852, 1209)]
    yield "nothing", [tone(0)]
    yield "a 1 kHz beep, 1 s", [tone(1, 1000)]
    yield "six DTMF digits", [np.concatenate([part for key in keys for part in (tone(0.1, *key), tone(0.1))])]
    yield "ringing, 6 s", [np.concatenate([tone(2, 440, 480), tone(2), tone(2, 440, 480)])]
    yield "digital silence, 5 s", [tone(5)]
    yield "hold music, 8 s", [read_audio_file(path)[30 * RATE : 38 * RATE] for path in sorted(music.glob("*.wav"))]
    yield "a recorded prompt, 1 to 6 s", [read_audio_file(prompts / f"{name}.wav") for name in PROMPTS]


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--music", type=Path, default="/usr/share/asterisk/moh", metavar="DIR")
    parser.add_argument("--prompts", type=Path, default="/usr/share/asterisk/sounds/en_US_f_Allison", metavar="DIR")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA", help="a data directory of audio like the model's")
    options = parser.parse()
    voices, rng, rows = some_of(voices_of(options.data), 2), np.random.default_rng(0), []
    speech = [voice.samples() for voice in voices]
    for name, kinds in sounds(options.music, options.prompts):
        row = [name]
        for latest in (0, 1):  # where the sound may begin, as a share of the speech
            versions = [[np.insert(own, int(rng.random() * latest * len(own)), s) for own in speech] for s in kinds]
            rates = rates_of([scored(options.model, voices, samples) for samples in versions])
            row.append(f"{rates.impostors:.1f} / {rates.targets:.0f} / {rates.no_verdict:.1f}")
        rows.append(row)
    print("% of impostors accepted / of targets accepted / of trials with no verdict\n")
    print(table(["In both recordings", "Before the speech", "Inside it"], rows))


if __name__ == "__main__":
    run_program(main)
