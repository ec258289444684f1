"""A phone tokenizer for another language: from transcribed speech where there is some, else begun from espeak-ng's."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, RATE, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.files.audio import read_audio
from srefuse.files.ctm import Word, read_ctm, words_inside
from srefuse.files.datadir import DataDir
from srefuse.files.locations import located
from srefuse.files.problems import gathering
from srefuse.files.tables import numbered_lines
from srefuse.kinds._alignment import PHONES, SILENCE
from srefuse.kinds._babble import babble
from srefuse.kinds._dictionary import Dictionary, Transcript
from srefuse.kinds._outside_audio import front_end_like
from srefuse.kinds._phone_training import PhoneRecogniser, sample_sides, transcribed
from srefuse.kinds.base import Count, Side, Training, TrainingStream, UserPath
from srefuse.speech.espeak import PAUSE

FrontEnd: TypeAlias = Callable[[Vector], Matrix]

MIN_OCCURRENCES = 8  # of a synthetic phoneme, to have a model
MAX_PHONES = 1000


class Tokenizer(PhoneRecogniser, frozen=True):
    utterances: Count  # of synthetic speech
    language: str = ""  # a voice of espeak-ng; unused if `data` is given
    data: UserPath = UserPath("")  # a data directory with words.ctm or text
    lexicon: UserPath = UserPath("")  # of that directory's words; English is assumed without one
    audio: TrainingStream = TrainingStream("audio")

    def __post_init__(self) -> None:
        if not self.data and (self.lexicon or not self.language):
            raise ValueError("a tokenizer needs a `language`, or a data directory in `data` with its `lexicon`")

    def train(self, data: Training) -> Model:
        # Each language hears its own share of the background, so that the tokenizers differ more.
        sides = sample_sides(data.sides, self.frames, self.hours, zlib.crc32(self.language.encode()))
        front_end = front_end_like(self.frames, sides)
        return self._from_transcripts(front_end, data) if self.data else self._from_synthesis(front_end, sides, data)

    def _from_synthesis(self, front_end: FrontEnd, background: Sequence[Side], data: Training) -> Model:
        spoken = list(babble(self.language, self.utterances))
        counts = Counter(name for speech in spoken for _, _, name in speech.phonemes if name != PAUSE)
        names = [PAUSE, *sorted(name for name, count in counts.items() if count >= MIN_OCCURRENCES)]
        examples = []
        for speech in spoken:
            phones = [[[names.index(name)]] if name in names else [] for _, _, name in speech.phonemes]
            seconds = np.array([(start, start + duration) for start, duration, _ in speech.phonemes])
            spans = (FRAMES_PER_SECOND * seconds - 1).round().astype(np.int64)  # a frame's middle lags its start
            if len(frames := front_end(speech.samples)):
                examples.append(({self.frames: frames}, Transcript(phones, spans)))
        hmm = self.flat_start(len(names), examples, f"espeak-ng's '{self.language}'")
        hmm = self.refined(hmm, [(side, None) for side in background], data)
        return hmm.to_model() | {"phones": np.array([PHONES[SILENCE], *names[1:]])}

    def _from_transcripts(self, front_end: FrontEnd, data: Training) -> Model:
        dictionary = Dictionary.of_lexicon(self.lexicon) if self.lexicon else Dictionary.english("")
        if len(dictionary.phones) > MAX_PHONES:
            raise InputError(f"{self.lexicon} has {len(dictionary.phones):,} phones, and the limit is {MAX_PHONES:,}")
        sides, texts, left = [], [], self.hours * 3600 * RATE
        for samples, words in _transcribed_utterances(DataDir(self.data)):
            if len(frames := front_end(samples)):
                sides.append({self.frames: frames})
                texts.append(words)
                if (left := left - len(samples)) <= 0:
                    break
        examples = transcribed(sides, dictionary.transcripts(texts))
        hmm = self.flat_start(len(dictionary.phones), examples, self.data)
        return self.refined(hmm, examples, data).to_model() | {"phones": np.array(dictionary.phones)}


def _transcribed_utterances(folder: DataDir) -> Iterator[tuple[Vector, list[Word]]]:
    """Samples and words, by recording in a random order."""
    words, recordings = _words_of(folder), defaultdict(list)
    for utterance in folder.utterances:
        if words.get(utterance):
            recordings[folder.segment[utterance].recording].append(utterance)
    sources = located(folder.source, folder.path)
    for recording in np.random.default_rng(0).permutation(sorted(recordings)):
        audio = read_audio(sources[recording])
        for utterance in recordings[recording]:
            _, start, end = folder.segment[utterance]
            yield audio[round(start * RATE) : None if end is None else round(end * RATE)], words[utterance]


def _words_of(folder: DataDir) -> dict[str, list[Word]]:
    """By utterance. Those of `text` have no times."""
    if not folder.path.is_dir():
        raise InputError(f"{folder.path} is not a folder")
    if folder.has("words.ctm"):
        ctm = read_ctm(folder.path / "words.ctm")
        return {name: words_inside(ctm.get(where[0], []), *where[1:]) for name, where in folder.segment.items()}
    if not folder.has("text"):
        raise InputError(f"{folder.path} has neither words.ctm nor text, so it cannot train a tokenizer")
    with gathering() as found:
        rows = [line.split() for _, line in numbered_lines(folder.path / "text", found)]
    return {name: [(0.0, 0.0, word) for word in said] for name, *said in rows}
