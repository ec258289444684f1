"""Write one channel of a recording to standard output, as 16-bit WAV at its own rate, for Kaldi's programs."""

import sys
import wave

import numpy as np

from srefuse.errors import run_program
from srefuse.files.audio import decode, opened
from srefuse.files.audio.decoders import open_sound
from srefuse.options import Parser


def main() -> None:
    parser = Parser(prog="python -m srefuse.files.audio", description=__doc__)
    parser.add_argument("location", metavar="AUDIO", help="a file, or a command that ends in |")
    parser.add_argument("channel", metavar="CHANNEL", nargs="?", help="A, B, C... or mix")
    options = parser.parse()
    with opened(options.location) as file:
        with open_sound(file) as sound:
            rate = sound.rate
        samples = decode(file, options.channel, rate)
    with wave.open(sys.stdout.buffer, "wb") as output:
        output.setparams((1, 2, rate, len(samples), "NONE", ""))
        output.writeframesraw(np.minimum(np.rint(samples * 32768), 32767).astype(np.int16).tobytes())


if __name__ == "__main__":
    run_program(main)
