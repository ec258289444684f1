"""Nonsense text that makes espeak-ng speak the sounds of a language, and that speech over varied channels."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from srefuse.numerics.channel import degrade
from srefuse.speech import espeak

VARIANTS = ("m1", "f1", "m2", "f2", "m3", "f3", "m4", "f4", "m7", "f5", "klatt", "klatt2")
WORDS = 40  # an utterance, of about 20 s


def _spelled(*slots: str) -> list[str]:
    """Every way to take one choice from each slot. A dash is the empty choice."""
    return ["".join(parts).replace("-", "") for parts in product(*map(str.split, slots))]


def _letters(first: int, last: int) -> str:
    return " ".join(map(chr, range(first, last + 1)))


HANGUL_CODAS = (0, 0, 0, 0, 1, 4, 7, 8, 16, 17, 21)  # offsets within a block of 28 syllables; 0 is no coda
SYLLABLES = {
    "ko": [chr(block + coda) for block in range(0xAC00, 0xD7A4, 28) for coda in HANGUL_CODAS],
    "cmn": [
        *_spelled("b p m d t n l g k h zh ch sh z c s", "a ai ao an ang ou eng u", "1 2 3 4"),
        *_spelled("d g k h zh ch sh r z c s", "e uo ui uan un ong", "1 2 3 4"),
        *_spelled("j q x l", "i ia ie iao iu ian in iang ing", "1 2 3 4"),
        *_spelled("ju qu xu yu jue xue yuan zi si zhi shi ri fa fei fen wo wei er", "1 2 3 4"),
    ],
    "ja": _spelled(
        " ".join(
            "あいうえおかきくけこがぎぐげごさしすせそざじずぜぞたちつてとだでどなにぬねのはひふへほばびぶべぼぱぴぷぺぽ"
        )
        + " ま み む め も や ゆ よ ら り る れ ろ わ きょ しゃ ちゅ りょ",
        "- - - - - ん",
    ),
    "hi": _spelled(_letters(0x915, 0x928) + " प फ ब भ म य र ल व श स ह", "- - ा ा ि ी ु ू े ै ो ौ"),
    "es": _spelled("p t c b d g f s z j m n ñ l ll r rr ch y tr pl", "a e i o u a e o ia ue", "- - - - n s r l"),
    "de": _spelled("p t k b d g f w s sch z h m n l r j pf st", "a e i o u ä ö ü ei au eu ie", "- - n r ch t ng l ss"),
}
PLAIN_SYLLABLES = _spelled("p t k b d g f v s z h m n l r j sh ch", "a e i o u ai au", "- - - n s r l")


def babble(language: str, utterances: int) -> Iterator[espeak.Speech]:
    """A language of espeak-ng's that has no syllables here reads plain Latin ones."""
    rng, syllables = np.random.default_rng(0), np.array(SYLLABLES.get(language, PLAIN_SYLLABLES))
    requests = []
    for index in range(utterances):
        words = [
            "".join(rng.choice(syllables, rng.integers(1, 4))) + rng.choice([""] * 7 + [","]) for _ in range(WORDS)
        ]
        rate, pitch = int(rng.integers(140, 180)), int(rng.integers(30, 70))
        requests.append((" ".join(words), espeak.Voice(language, VARIANTS[index % len(VARIANTS)], rate, pitch)))
    for speech in espeak.synthesize(requests):
        yield speech._replace(samples=degrade(speech.samples, rng))
