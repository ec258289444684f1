"""The demo corpus: espeak-ng voices making small talk over simulated telephones. It shows the recipe, not accuracy."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, sosfilt

from demo_text import draw_habits, talk
from srefuse.arrays import RATE, Vector
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.files.notes import caution
from srefuse.numerics.channel import degrade
from srefuse.speech.espeak import Timed, Voice, synthesize

NOTE = "The demo corpus is synthetic speech from espeak-ng: its figures are a demonstration, not accuracy."
# Speakers of each gender at demo_scale 1, the fewest at any scale, and sessions a speaker.
SETS = {"background": (20, 4, 4), "dev": (10, 2, 6), "eval": (10, 2, 6)}
LARGEST_SCALE = 20
SIDES_A_SESSION = 2
WORDS_A_SIDE, FEWEST_WORDS = 17, 8
SHORT_SHARE = 0.5  # sides last seconds, so a "10sec" segment is the first half of one
ENROLMENTS = {"10sec": 1, "1side": 1, "3side": 3, "8side": 8}
CONDITIONS = ["10sec-10sec", *(f"{kind}side-{test}" for kind in (1, 3, 8) for test in ("10sec", "1side"))]
MODELS_A_SPEAKER = 3

VARIANTS = {"f": ["f1", "f2", "f3", "f4", "f5"], "m": ["m1", "m2", "m3", "m4", "m6", "m7"]}
ACCENTS = ["en-us", "en-us", "en-us-nyc", "en", "en-gb-x-rp"]
# Pass band in Hz, and how hard the microphone is driven into distortion.
HANDSETS = {"carbon": (400, 2900, 2.5), "cell": (250, 3300, 1.0), "electret": (120, 3700, 0.1)}


class Side(NamedTuple):
    name: str
    speaker: str
    session: str
    handset: str
    seconds: float
    words: list[Timed]


def build(out: Path, settings: dict[str, Any]) -> None:
    """Write the corpus under `out`. The same settings give the same files."""
    scale = settings["demo_scale"]
    if isinstance(scale, bool) or not isinstance(scale, int | float) or not 0 < scale <= LARGEST_SCALE:
        raise InputError(f"corpus.demo_scale must be a number above 0 and at most {LARGEST_SCALE}, not {scale!r}")
    words = max(FEWEST_WORDS, round(WORDS_A_SIDE * min(scale, 1) ** 0.5))
    (out / "audio").mkdir(parents=True, exist_ok=True)
    for number, (name, (usual, fewest, sessions)) in enumerate(SETS.items()):
        count = max(fewest, round(usual * scale))
        genders = {f"{name}-{gender}{index:03d}": gender for gender in VARIANTS for index in range(count)}
        with ThreadPoolExecutor() as pool:  # the work is in espeak-ng's processes
            jobs = [
                pool.submit(record, out, speaker, gender, sessions, words, np.random.default_rng([number, index]))
                for index, (speaker, gender) in enumerate(genders.items())
            ]
        sides = [side for job in jobs for side in job.result()]
        tables = describe(sides, genders, with_segments=name != "background")
        if name != "background":
            tables |= protocol(sides, genders)
        for table, lines in tables.items():
            write_text(out / name / table, "".join(f"{line}\n" for line in lines))
    write_text(out / "notes.txt", f"{caution(NOTE)}\n")


def record(out: Path, speaker: str, gender: str, sessions: int, words: int, rng: np.random.Generator) -> list[Side]:
    """Draw a speaker and write the audio of all their sides. Voice and telephone change from session to session."""
    usual = Voice(
        language=str(rng.choice(ACCENTS)),
        variant=str(rng.choice(VARIANTS[gender])),
        rate=int(rng.integers(160, 215)),
        pitch=int(rng.integers(30, 70)),
        pitch_range=int(rng.integers(30, 80)),
    )
    usual_size, habits = rng.uniform(0.94, 1.06), draw_habits(rng)
    requests, calls = [], []
    for session in range(sessions):
        voice = usual._replace(rate=round(rng.normal(usual.rate, 8)), pitch=round(rng.normal(usual.pitch, 5)))
        call = (f"{speaker}-{session}", str(rng.choice(list(HANDSETS))), rng.normal(usual_size, 0.012))
        for index in range(SIDES_A_SESSION):
            requests.append((talk(habits, words, rng), voice))
            calls.append((f"{call[0]}-{index}", *call))
    sides = []
    for (name, session_name, handset, size), speech in zip(calls, synthesize(requests), strict=True):
        # Stretching the sound lowers its formants, as a longer vocal tract does.
        samples = soxr.resample(speech.samples, RATE, RATE * size, "LQ")
        lead = int(rng.integers(RATE // 10, RATE // 3))
        samples = degrade(through_handset(np.pad(samples, (lead, 0)), handset), rng)
        soundfile.write(out / "audio" / f"{name}.wav", samples * (0.5 / np.abs(samples).max()), RATE, "PCM_16")
        timed = [(lead / RATE + start * size, length * size, word.lower()) for start, length, word in speech.words]
        sides.append(Side(name, speaker, session_name, handset, len(samples) * 100 // RATE / 100, timed))
    return sides


def through_handset(samples: Vector, handset: str) -> Vector:
    low, high, drive = HANDSETS[handset]
    distorted = np.tanh(samples * (drive / np.abs(samples).max()))
    filtered = sosfilt(butter(3, (low, high), "bandpass", fs=RATE, output="sos"), distorted)
    return (filtered * (0.5 / np.abs(filtered).max())).astype(np.float32)


def utterance_name(side: Side, kind: str) -> str:
    return f"{side.name}-10s" if kind == "10sec" else side.name


def describe(sides: list[Side], genders: dict[str, str], with_segments: bool) -> dict[str, list[str]]:
    """The lines of a Kaldi data directory's tables."""
    tables = defaultdict(list)
    utterances = defaultdict(list)
    shares = {"1side": 1, "10sec": SHORT_SHARE} if with_segments else {"1side": 1}
    for side in sides:
        tables["wav.scp"].append(f"{side.name} audio/{side.name}.wav")
        tables["words.ctm"] += [f"{side.name} 1 {start:.2f} {length:.2f} {word}" for start, length, word in side.words]
        for kind, share in shares.items():
            utterance = utterance_name(side, kind)
            utterances[side.speaker].append(utterance)
            tables["utt2spk"].append(f"{utterance} {side.speaker}")
            tables["utt2session"].append(f"{utterance} {side.session}")
            tables["utt2handset"].append(f"{utterance} {side.handset}")
            if with_segments:
                tables["segments"].append(f"{utterance} {side.name} 0.00 {side.seconds * share:.2f}")
    tables["spk2utt"] = [f"{speaker} {' '.join(names)}" for speaker, names in utterances.items()]
    tables["spk2gender"] = [f"{speaker} {gender}" for speaker, gender in genders.items()]
    return dict(tables)


def protocol(sides: list[Side], genders: dict[str, str]) -> dict[str, list[str]]:
    """Enrolment and trial lists. A model meets every side of its gender that is from none of its own sessions."""
    models: dict[str, dict[str, list[Side]]] = defaultdict(dict)
    for speaker in genders:
        own = [side for side in sides if side.speaker == speaker]
        for kind, count in ENROLMENTS.items():
            for index in range(MODELS_A_SPEAKER):
                first = index * len(own) // MODELS_A_SPEAKER
                models[kind][f"{speaker}-{kind}-{index}"] = (own[first:] + own[:first])[:count]
    tables = {
        f"enroll/{kind}": [
            " ".join([model, *(utterance_name(side, kind) for side in enrolled)]) for model, enrolled in of_kind.items()
        ]
        for kind, of_kind in models.items()
    }
    for condition in CONDITIONS:
        kind, test_kind = condition.split("-")
        tables[f"trials/{condition}"] = lines = []
        for model, enrolled in models[kind].items():
            speaker, heard = enrolled[0].speaker, {side.session for side in enrolled}
            lines += [
                f"{model} {utterance_name(side, test_kind)} {'target' if side.speaker == speaker else 'nontarget'}"
                for side in sides
                if genders[side.speaker] == genders[speaker] and side.session not in heard
            ]
    return tables
