import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from srefuse.arrays import RATE
from srefuse.errors import InputError
from srefuse.speech.recogniser import CHUNK_SECONDS, CONTEXT_SECONDS, Recogniser, load_recogniser, recognise

HOP = 160
SPELLINGS = ["", " ", "A", "B", "'"]


def level_reader(heard=None):
    """A stand-in for the model: a frame's token is its level. As wav2vec2 does, it gives one frame too few."""

    def best_tokens(samples):
        if heard is not None:
            heard.append(len(samples) / RATE)
        return samples[::HOP][:-1].astype(int)

    return Recogniser(best_tokens, HOP, SPELLINGS)


def audio(tokens):
    return np.repeat(np.array(tokens, np.float32), HOP)


def test_runs_merge_and_blanks_part_double_letters():
    words = recognise(audio([0, 2, 2, 0, 2, 3, 0, 1, 1, 0, 1, 3, 4, 2, 0, 0]), level_reader())
    assert [word for *_, word in words] == ["aab", "b'a"]
    assert [time for word in words for time in word[:2]] == pytest.approx([0.02, 0.1, 0.22, 0.06])


@given(st.integers(0, 1000), st.integers(10, 5000))
def test_chunks_give_the_words_of_the_whole(seed, frames):
    tokens = np.append(np.random.default_rng(seed).integers(0, 5, frames), [0, 0])
    merged = [token for token, before in zip(tokens, [0, *tokens], strict=False) if token != before]
    heard = []
    words = recognise(audio(tokens), level_reader(heard))
    assert [word for *_, word in words] == "".join(SPELLINGS[token] for token in merged).lower().split()
    assert all(tokens[round(start * RATE / HOP)] > 1 for start, _, _ in words)
    assert max(heard) <= CHUNK_SECONDS + 2 * CONTEXT_SECONDS


@pytest.mark.parametrize("samples", [[], [2, 3] * 200, [2] * 60 * RATE], ids=["empty", "short", "flat"])
def test_the_model_is_not_asked_about_nothing(samples):
    heard = []
    assert recognise(np.array(samples, np.float32), level_reader(heard)) == heard == []


def word_errors(reference, guess):
    row = list(range(len(guess) + 1))
    for count, word in enumerate(reference, 1):
        above, row = row, [count]
        for index, other in enumerate(guess):
            row.append(min(above[index + 1] + 1, row[-1] + 1, above[index] + (word != other)))
    return row[-1]


def test_the_real_model_recognises_a_telephone_side(shared):
    pytest.importorskip("torch", reason="needs the extra 'asr'")
    name, *reference = (shared / "libritel/reference/dev.txt").read_text().splitlines()[0].split()
    samples = soundfile.read(shared / f"libritel/audio/{name}.wav", dtype="float32")[0]
    words = recognise(samples, load_recogniser("facebook/wav2vec2-base-960h", "auto"))
    assert word_errors(reference, [word for *_, word in words]) < 0.3 * len(reference)
    assert 0 < len(samples) / RATE - words[-1][0] < 2


def test_a_folder_without_a_model_is_refused(tmp_path):
    pytest.importorskip("torch", reason="needs the extra 'asr'")
    with pytest.raises(InputError, match="cannot load the recogniser"):
        load_recogniser(str(tmp_path), "auto")
