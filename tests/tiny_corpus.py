"""Corpora of noise that are just large enough for stage 0."""

import zlib

import numpy as np
import pytest
import soundfile

from prepare import prepare
from srefuse.errors import InputError
from srefuse.files.atomic import write_text


def write_noise(path, seconds=1.5, rate=8000, channels=1, **options):
    """Each path's last three parts give its own noise."""
    rng = np.random.default_rng(zlib.crc32("/".join(path.parts[-3:]).encode()))
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, rng.uniform(-0.3, 0.3, (round(seconds * rate), channels)), rate, **options)


def write_corpus(root):
    """Sets of two speakers, such as dev1 and dev13, with sides dev1_a to dev1_c. Only dev has segments."""
    for name in ("background", "dev", "eval"):
        speakers = [f"{name}1", f"{name}13"]
        sides = {f"{speaker}_{letter}": speaker for speaker in speakers for letter in "abc"}
        for side in sides:
            write_noise(root / "audio" / f"{side}.wav")
        tables = {
            "wav.scp": [f"{side} audio/{side}.wav" for side in sides],
            "utt2spk": [f"{side} {speaker}" for side, speaker in sides.items()],
            "spk2utt": [f"{speaker} {speaker}_a {speaker}_b {speaker}_c" for speaker in speakers],
            "spk2gender": [f"{speakers[0]} m", f"{speakers[1]} f"],
            "utt2session": [f"{side} {side}-call" for side in sides],
            "words.ctm": [f"{side} 1 0.25 0.5 hello" for side in sides],
        }
        if name == "dev":
            tables["segments"] = [f"{side} {side} 0.25 1.5" for side in sides]
        if name != "background":
            tables["enroll/1side"] = [f"{speaker} {speaker}_a" for speaker in speakers]
            tables["trials/1side-1side"] = [
                f"{model} {side} {'target' if model == speaker else 'nontarget'}"
                for model in speakers
                for side, speaker in sides.items()
                if not side.endswith("a")
            ]
        for table, lines in tables.items():
            write_text(root / name / table, "".join(f"{line}\n" for line in lines))
    return root


def replace_in(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def run_stage(corpus, work, *settings, force=False):
    """Stage 0 with lines of the [corpus] table. Returns its notes as one text."""
    path, text = work / "config.toml", "\n".join(["[corpus]", *settings])
    if not path.exists() or path.read_text() != text:
        write_text(path, text)
    return "\n".join(prepare(str(corpus), work, 1, force))


def installed(work):
    data = work / "data"
    return {str(path.relative_to(data)): path.read_text("utf-8") for path in data.glob("*/**/[!.]*") if path.is_file()}


def refusal(corpus, work, *lines):
    with pytest.raises(InputError) as caught:
        run_stage(corpus, work, *lines)
    assert not installed(work)
    return str(caught.value)
