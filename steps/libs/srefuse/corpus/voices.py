"""Listen to each label of a corpus, with a small model that is trained on the spot and then thrown away.

It serves two questions that come before any protocol: whether two labels are one person, and each speaker's gender.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from srefuse.arrays import FRAMES_PER_SECOND, RATE, Matrix, Vector
from srefuse.corpus.dataset import DataSet
from srefuse.files.audio import Source, read_audio
from srefuse.numerics import cepstra, trajectories, vad
from srefuse.numerics.gmm import Gmm, components_for, train_gmm
from srefuse.numerics.pitch import track_pitch
from srefuse.numerics.sounds import classify_sounds

# None of these is a setting, so that no ablation changes a corpus's protocol.
SECONDS, PIECE_SECONDS = 120, 30  # that are heard of a label, and of one utterance while there are others
MIN_FRAMES = 6 * FRAMES_PER_SECOND  # of speech, for a label to be compared
MIN_VOICED_FRAMES = 30
CEPSTRA, COMPONENTS = 16, 128
TRAINING_LABELS, TRAINING_FRAMES = 100, 60_000
WEIGHTS = np.tile((1 + np.arange(CEPSTRA, dtype=np.float32) / 4) ** -0.4, 2)  # the high cepstra are mostly noise


class Piece(NamedTuple):
    source: Source
    start: float
    seconds: float


class Voice(NamedTuple):
    halves: Matrix | None  # (2, dimensions): a vector for each half of the label's speech, if there is enough
    hertz: float | None  # the median pitch, if it was asked for and some speech is voiced


def listen(parts: Iterable[DataSet], with_pitch: bool, jobs: int) -> dict[str, Voice]:
    """{label: its voice}."""
    pieces = {label: _pieces(data, own) for data in parts for label, own in data.by_speaker().items()}
    labels, hear = sorted(pieces), partial(_hear, with_pitch=with_pitch)
    training = labels[:: -(-len(labels) // TRAINING_LABELS)]
    with ThreadPoolExecutor(jobs) as pool:
        heard = dict(zip(training, pool.map(hear, map(pieces.get, training)), strict=True))
        gmm = _background([frames for frames, _ in heard.values()])

        def voice(label: str) -> Voice:
            frames, hertz = heard.pop(label) if label in heard else hear(pieces[label])
            if gmm is None or len(frames) < MIN_FRAMES:
                return Voice(None, hertz)
            return Voice(np.array([_vector(gmm, half) for half in np.array_split(frames, 2)]), hertz)

        voices = tqdm(pool.map(voice, labels), "comparing voices", len(labels), leave=False, disable=None, delay=1)
        return dict(zip(labels, voices, strict=True))


def _pieces(data: DataSet, utterances: list[str]) -> list[Piece]:
    """Up to SECONDS of a label, from each session in turn, and then ordered so that the halves part the sessions."""
    sessions, chosen, left = defaultdict(list), [], float(SECONDS)
    for utterance in utterances:
        sessions[data.session.get(utterance, "")].append(utterance)
    for utterance in filter(None, chain(*zip_longest(*sessions.values()))):
        recording, start, _ = data.segment[utterance]
        seconds = min(data.duration[utterance], max(PIECE_SECONDS, SECONDS / len(utterances)))
        chosen.append((data.session.get(utterance, ""), utterance, Piece(data.source[recording], start, seconds)))
        if (left := left - seconds) < PIECE_SECONDS / 3:
            break
    return [piece for _, _, piece in sorted(chosen)]


def _samples(pieces: list[Piece]) -> Iterator[Vector]:
    read = lru_cache(1)(read_audio)
    for source, start, seconds in pieces:
        yield read(source)[round(start * RATE) : round((start + seconds) * RATE)]


def _hear(pieces: list[Piece], with_pitch: bool) -> tuple[Matrix, float | None]:
    """The normalised cepstra of a label's speech, and its median pitch."""
    frames, pitches = [np.zeros((0, len(WEIGHTS)), np.float32)], [np.zeros(0)]
    for samples in _samples(pieces):
        sounds, levels = classify_sounds(samples), vad.frame_levels(samples)
        levels[sounds == vad.INTRUSION] = vad.SILENT_DB
        is_speech = vad.speech_frames(levels, margin=3, depth=35, contrast=5) & (sounds == vad.VOICE)
        if is_speech.sum() < FRAMES_PER_SECOND // 5:
            continue
        bank = cepstra.filterbank(22, 20.0, RATE / 2, True)
        static = cepstra.filterbank_cepstra(cepstra.power_spectrum(samples), bank, CEPSTRA - 1, root=0.1)
        spoken = np.flatnonzero(vad.widened(is_speech, 5) & (sounds != vad.INTRUSION))
        frames.append(trajectories.normalise(trajectories.with_deltas(static, 1, 2), spoken, spoken, True, True))
        if with_pitch:
            log_pitch, voicing, _ = track_pitch(samples, 55, 450, 0.42).T
            pitches.append(log_pitch[is_speech & (voicing > 0)])
    voiced = np.concatenate(pitches)
    return np.concatenate(frames), float(np.exp(np.median(voiced))) if len(voiced) >= MIN_VOICED_FRAMES else None


def _background(speech: list[Matrix]) -> Gmm | None:
    if not (speech := [frames for frames in speech if len(frames) >= MIN_FRAMES]):
        return None
    sample = np.concatenate([frames[:: max(len(frames) * len(speech) // TRAINING_FRAMES, 1)] for frames in speech])
    return train_gmm(sample, components_for(len(sample), COMPONENTS), 3).softened(0.5)


def _vector(gmm: Gmm, frames: Matrix) -> Vector:
    """The direction in which the frames pull each component."""
    sums = gmm.centred_sums(frames)[1] * WEIGHTS
    return (sums / np.sqrt(np.vecdot(sums, sums) + WEIGHTS @ WEIGHTS)[:, None]).ravel()
