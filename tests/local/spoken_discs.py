"""Trees shaped like the LDC's discs, with LibriTel's real speech and its recognised words inside."""

from functools import cache

import numpy as np
import soundfile
from local.discs import RATE, Discs, write_sphere

from srefuse.files.ctm import read_ctm
from srefuse.files.datadir import DataDir


class SpokenDiscs(Discs):
    """Each PIN is a reader of LibriTel, and each side another stretch of their speech, with a transcript beside it."""

    def __init__(self, root, libritel, seconds):
        super().__init__(root, "ldc", seconds)
        self.readers, self.stretches, self.words = {"f": [], "m": []}, {}, {}
        for name in ("dev", "eval", "background"):
            data, recordings = DataDir(libritel / name), {}
            self.words |= read_ctm(data.path / "words.ctm")
            for recording in data.locations:
                recordings.setdefault(data.speaker[recording], []).append(libritel / data.locations[recording])
            for paths in (paths for paths in recordings.values() if len(paths) > 8):
                self.readers[data.gender[paths[0].stem]].append(paths)

    def speech_of(self, paths):
        """(samples, words) of each stretch. The recordings take turns, so that the telephone changes."""
        samples_of = cache(lambda path: soundfile.read(path)[0])
        for start in range(0, 60, self.seconds):
            for path in paths:
                if (
                    len(samples := samples_of(path)[start * RATE : (start + self.seconds) * RATE])
                    == self.seconds * RATE
                ):
                    words = [(at - start, length, word) for at, length, word in self.words.get(path.stem, ())]
                    yield samples, [word for word in words if 0 <= word[0] < self.seconds - word[1]]

    def audio(self, path, talkers, seconds=None):
        name, sides = (self.root / path).stem, {}
        for channel, (pin, sex) in talkers.items():
            if pin not in self.stretches:
                self.stretches[pin] = self.speech_of(self.readers[sex].pop(0))
            sides[channel], self.truth[name, channel] = next(self.stretches[pin]), pin
        silent = np.zeros(self.seconds * RATE), []
        write_sphere(self.root / path, [sides.get(channel, silent)[0] for channel in ([""] if "" in sides else "ab")])
        said = [(channel.upper() or "A", *word) for channel, (_, words) in sides.items() for word in words]
        if name.startswith("fe_03"):  # Fisher's transcripts time whole turns, here of one word
            lines = (f"{at:.2f} {at + length:.2f} {channel}: {word}" for channel, at, length, word in said)
            self.table(f"fisher/LDC2004T19/fe_03_p1_tran/data/trans/000/{name}.txt", lines)
        else:
            lines = (f"{name} {channel} {at:.2f} {length:.2f} {word}" for channel, at, length, word in said)
            self.table(f"{path.partition('/')[0]}/asr_tran/{name}.ctm", lines)


def spoken_sri05(root, libritel, seconds=6, scale=1):
    discs = SpokenDiscs(root, libritel, seconds)
    discs.evaluation("sre04", range(4000, 4000 + 8 * scale))
    discs.fisher(range(100, 100 + 32 * scale), calls=3)
    discs.switchboard("swbd2_phase2", range(300, 304))
    discs.switchboard("swbd2_phase3", range(400, 404))
    return discs


def spoken_iir06(root, libritel, seconds=6, scale=1):
    discs = SpokenDiscs(root, libritel, seconds)
    for year, first in (("sre06", 6000), ("sre05", 5000), ("sre04", 4000)):
        discs.evaluation(year, range(first, first + 8 * scale))
    for index, name in enumerate(("swbd_cell1", "swbd_cell2", "swbd2_phase2", "swbd2_phase3")):
        discs.switchboard(name, range(100 * (index + 1), 100 * (index + 1) + 4 * scale))
    discs.unlabelled("sre02", range(900, 900 + 12 * scale))
    return discs
