"""Timed words from a wav2vec2 model, or another with a CTC output of letters. It needs the extra `asr`."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from srefuse.arrays import RATE, Vector
from srefuse.errors import InputError
from srefuse.files.ctm import Word

Precision = Literal["auto", "float32", "bfloat16"]

CHUNK_SECONDS = 20  # attention grows with the square of the length
CONTEXT_SECONDS = 2  # heard on each side of a chunk, so that no word is cut
SHORTEST_SECONDS = 0.1  # the model's convolutions refuse much less


class Recogniser(NamedTuple):
    best_tokens: Callable[[Vector], Vector]  # samples at RATE -> the likeliest token of each of the model's frames
    hop: int  # samples at RATE from one of those frames to the next
    spellings: Sequence[str]  # of each token: letters, " " between words, or "" for the blank


def recognise(samples: Vector, recogniser: Recogniser) -> list[Word]:
    """The words in samples at RATE. Time grows with their length, and the model's memory does not."""
    hop = recogniser.hop
    chunk, context = (seconds * RATE // hop for seconds in (CHUNK_SECONDS, CONTEXT_SECONDS))
    tokens = np.full(len(samples) // hop, recogniser.spellings.index(""))
    for first in range(0, len(tokens), chunk):
        before = min(first, context)
        heard = samples[(first - before) * hop : (first + chunk + context) * hop]
        if len(heard) >= SHORTEST_SECONDS * RATE and np.ptp(heard) > 0:
            best = recogniser.best_tokens(heard)[before : before + chunk]
            tokens[first : first + len(best)] = best
    return _words(tokens, recogniser.spellings, hop / RATE)


def _words(tokens: Vector, spellings: Sequence[str], frame_seconds: float) -> list[Word]:
    """CTC's rule: a run of one token is one letter. A word lasts from its first letter to its last."""
    starts = np.flatnonzero(np.diff(tokens, prepend=-1)).tolist()
    runs = [(a, b, spellings[tokens[a]]) for a, b in pairwise([*starts, len(tokens)]) if spellings[tokens[a]]]
    words = []
    for is_gap, group in groupby(runs, key=lambda run: run[2] == " "):
        if not is_gap:
            firsts, ends, letters = zip(*group, strict=True)
            words.append((firsts[0] * frame_seconds, (ends[-1] - firsts[0]) * frame_seconds, "".join(letters).lower()))
    return words


@cache
def load_recogniser(name: str, precision: Precision) -> Recogniser:
    """`name` is a model on Hugging Face or a folder. It runs on a GPU if torch sees one."""
    try:
        import torch
        import transformers
    except ImportError as error:
        raise InputError(f"recognising words needs the extra 'asr' ({error}): pip install 'srefuse[asr]'") from error
    import soxr

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    source = str(Path(name).expanduser())
    try:
        front_end = transformers.AutoFeatureExtractor.from_pretrained(source)
        tokenizer = transformers.Wav2Vec2CTCTokenizer.from_pretrained(source)
        model = transformers.AutoModelForCTC.from_pretrained(source, use_safetensors=True)  # never a pickle
    except Exception as error:  # the hub's client, the loaders and the file formats each have their own kinds
        raise InputError(
            f"cannot load the recogniser '{name}': set words.model to a wav2vec2 model on Hugging Face, or to a folder "
            f"that holds one as model.safetensors, or give the corpus a words.ctm. The cause: {error}"
        ) from error
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if precision == "auto":
        precision = "bfloat16" if device == "cpu" and _cpu_has_bfloat16() else "float32"
    dtype = getattr(torch, precision)
    model.to(device, dtype).eval()
    rate = front_end.sampling_rate

    def best_tokens(samples: Vector) -> Vector:
        # Rough interpolation leaves an image above 4 kHz. A wideband model errs less on that than on an empty band.
        heard = front_end(
            soxr.resample(samples, RATE, rate, "QQ"), sampling_rate=rate, return_tensors="pt"
        ).input_values
        with torch.inference_mode():
            return model(heard.to(device, dtype)).logits[0].argmax(dim=1).cpu().numpy()

    spelling = dict.fromkeys(tokenizer.all_special_tokens, "") | {tokenizer.word_delimiter_token: " "}
    tokens = tokenizer.convert_ids_to_tokens(list(range(model.config.vocab_size)))
    hop = model.config.inputs_to_logits_ratio * RATE // rate
    return Recogniser(best_tokens, hop, [spelling.get(token, token) for token in tokens])


def _cpu_has_bfloat16() -> bool:
    """With these instructions bfloat16 is faster than float32, and without them far slower."""
    cpu = Path("/proc/cpuinfo")
    return cpu.is_file() and "avx512_bf16" in cpu.read_text()
