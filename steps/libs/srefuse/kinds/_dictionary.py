"""From a transcript's words to the phones that may realise them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND, Matrix, Model
from srefuse.files.ctm import Word
from srefuse.files.lexicon import Lexicon, english_pronunciations, read_lexicon, spelling, without_stress
from srefuse.kinds._alignment import NOISE, PHONES, SILENCE
from srefuse.speech import espeak

MAX_LETTERS = 60  # a longer "word" is not one, and gets no pronunciation
PUNCTUATION = '.,;:!?"\N{HORIZONTAL ELLIPSIS}\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}'
MARKUP = ("[", "<", "{", "(")  # [laughter], <unk>


class Transcript(NamedTuple):
    pronunciations: list[list[list[int]]]  # of each word, as phone numbers; none for a word that has no known sound
    spans: Matrix  # (words, 2): first frame and end. All have no length where the words have no times.

    @property
    def is_timed(self) -> bool:
        return bool((self.spans[:, 1] > self.spans[:, 0]).any())


@dataclass
class Dictionary:
    phones: list[str]  # silence is first
    lexicon: Lexicon  # the user's
    _known: dict[str, list[list[int]]] = field(default_factory=dict, compare=False)  # words already looked up

    @classmethod
    def english(cls, lexicon: str) -> "Dictionary":
        """The entries of the file `lexicon`, if one is named, then CMUdict's, then espeak-ng's guesses."""
        return cls(list(PHONES[:NOISE]), read_lexicon(Path(lexicon), PHONES[1:NOISE]) if lexicon else {})

    @classmethod
    def of_lexicon(cls, path: str) -> "Dictionary":
        """That file's words and phones alone."""
        lexicon = read_lexicon(Path(path))
        phones = {phone for entries in lexicon.values() for entry in entries for phone in entry.split()}
        return cls([PHONES[SILENCE], *sorted(phones)], lexicon)

    @classmethod
    def from_model(cls, model: Model) -> "Dictionary":
        lines = [line.split("\t") for line in model["lexicon"].tobytes().decode().split("\n") if line]
        return cls(model["phones"].tolist(), {word: entries for word, *entries in lines})

    def to_model(self) -> Model:
        text = "\n".join("\t".join([word, *entries]) for word, entries in self.lexicon.items())
        return {"phones": np.array(self.phones), "lexicon": np.frombuffer(text.encode(), np.uint8)}

    def transcripts(self, sides: Sequence[Sequence[Word]]) -> list[Transcript]:
        """Give many sides at once where they are at hand: espeak-ng is then asked once."""
        number = {phone: index for index, phone in enumerate(self.phones)}
        for word, entries in self._look_up({w for words in sides for _, _, w in words if w not in self._known}).items():
            self._known[word] = [[number[phone] for phone in entry.split()] for entry in entries]
        transcripts = []
        for words in sides:
            seconds = np.array([(start, start + duration) for start, duration, _ in words]).reshape(-1, 2)
            spans = (FRAMES_PER_SECOND * seconds).round().astype(np.int64)
            transcripts.append(Transcript([self._known[word] for _, _, word in words], spans))
        return transcripts

    def _look_up(self, words: set[str]) -> Lexicon:
        found: Lexicon = {}
        to_guess = {}
        is_english = tuple(self.phones) == PHONES[:NOISE]
        for word in sorted(words):
            forms = spelling(word), spelling(word).strip(PUNCTUATION)
            own = [self.lexicon[form] for form in forms if form in self.lexicon]
            if own or not is_english or word.startswith(MARKUP) or len(word) > MAX_LETTERS:
                found[word] = own[0] if own else []
            else:
                found[word] = english_pronunciations(forms[1]) or english_pronunciations(forms[0])
                if not found[word]:
                    to_guess[word] = forms[1]
        if to_guess:
            for word, phones in zip(to_guess, espeak.pronounce(list(to_guess.values())), strict=True):
                found[word] = without_stress([" ".join(phones)])
        return found
