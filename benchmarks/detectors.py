#!/usr/bin/env python3
"""The speech detector beside energy alone and Silero's: cost, music that passes, and EER under uneven noise.

Each stands in turn in the model's stream `sounds`. Debian's lincity-ng-data has recordings of traffic, trains and
machines, and the wheel silero-vad has silero_vad.onnx.
"""

import time
from collections import ChainMap
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from measure import table
from trial_sets import Voice, some_of, trials_among, voices_of

from srefuse.arrays import HOP, RATE, Vector
from srefuse.errors import run_program
from srefuse.files.audio import read_audio_file
from srefuse.numerics.cepstra import frames_of
from srefuse.numerics.metrics import eer
from srefuse.numerics.sounds import classify_sounds
from srefuse.numerics.vad import VOICE, frame_levels, speech_frames, widened
from srefuse.options import Parser
from srefuse.verification.audio import NewSide
from srefuse.verification.enrolment import candidate, enrolled
from srefuse.verification.gallery import Gallery
from srefuse.verification.model import ExportedModel
from srefuse.verification.recordings import Recording

Detector = Callable[[Sequence[Vector]], list[Vector]]  # from recordings to their streams `sounds`
PAUSES, PAUSE_SECONDS = 3, 5  # that are added to a recording, as where the other party speaks
SILERO_STEP, SILERO_CONTEXT = 256, 32  # samples at 8 kHz


def silero(path: Path) -> Detector:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def detect(recordings: Sequence[Vector]) -> list[Vector]:
        longest = max(map(len, recordings)) + SILERO_STEP
        batch = np.array([np.pad(own, (SILERO_CONTEXT, longest - len(own))) for own in recordings], np.float32)
        state, steps = np.zeros((2, len(batch), 128), np.float32), []
        for start in range(0, longest - SILERO_STEP + 1, SILERO_STEP):
            piece = batch[:, start : start + SILERO_CONTEXT + SILERO_STEP]
            chance, state = session.run(None, {"input": piece, "state": state, "sr": np.array(RATE)})
            steps.append(chance[:, 0] > 0.5)
        frames = [np.arange(len(frames_of(own))) * HOP // SILERO_STEP for own in recordings]
        return [VOICE * widened(row[at], 10) for row, at in zip(np.transpose(steps), frames, strict=True)]

    return detect


def with_uneven_noise(speech: Vector, noises: Sequence[Vector], rng: np.random.Generator) -> Vector:
    """With long pauses, and with noises 5 to 15 dB below the speech over about half of the time."""
    level, pause = speech.std(), np.zeros(PAUSE_SECONDS * RATE)
    result = np.concatenate([part for piece in np.array_split(speech, PAUSES) for part in (piece, pause)])
    result += 0.03 * level * rng.normal(size=len(result))
    start = 0
    while start < len(result):
        noise = noises[rng.integers(len(noises))][: len(result) - start]
        if rng.random() < 0.5:
            result[start : start + len(noise)] += noise * level * 10 ** (-rng.uniform(5, 15) / 20)
        start += len(noise)
    return result.clip(-1, 1).astype(np.float32)


def error_rate(model: ExportedModel, voices: Sequence[Voice], audio: Sequence[Vector], sounds: list[Vector]) -> float:
    recordings = []
    for samples, own in zip(audio, sounds, strict=True):
        extractors = ChainMap({"sounds": lambda side, own=own: own}, model.extractors)
        recordings.append(Recording(NewSide((samples, RATE), None, {}), extractors).keep_only(model.scored_streams))
    listed = [candidate(model, "", [own], voice.gender, None) for own, voice in zip(recordings, voices, strict=True)]
    pairs, is_target = trials_among(voices)
    gallery = Gallery(model, enrolled(model, listed, against_each_gender=False))
    return eer(gallery.judge(recordings, *np.transpose(pairs), np.inf, suspect_from=np.inf)["llr"], is_target)


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--music", type=Path, default="/usr/share/asterisk/moh", metavar="DIR")
    parser.add_argument("--silero", type=Path, metavar="FILE.onnx")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("noise", type=Path, nargs="+", metavar="NOISE", help="recordings of noise")
    options = parser.parse()
    detectors: dict[str, Detector] = {
        "energy alone": lambda recordings: [np.full(len(frames_of(own)), VOICE) for own in recordings],
        "ours": lambda recordings: list(map(classify_sounds, recordings)),
    }
    if options.silero:
        detectors["Silero"] = silero(options.silero)
    model, voices, rng = ExportedModel(options.model), some_of(voices_of(options.data), 6), np.random.default_rng(0)
    noises = [(noise := read_audio_file(path, "mix")) / noise.std() for path in options.noise]
    clean = [voice.samples() for voice in voices]
    noisy = [with_uneven_noise(own, noises, rng) for own in clean]
    music = [read_audio_file(path)[: 70 * RATE] for path in sorted(options.music.glob("*.wav"))]
    rows = []
    for name, detect in detectors.items():
        start, sounds = time.process_time(), detect(clean)
        cost = (time.process_time() - start) / sum(map(len, clean)) * RATE * 3600
        passed = [
            (own == VOICE) & speech_frames(frame_levels(m), 3, 35, 5)
            for own, m in zip(detect(music), music, strict=True)
        ]
        rates = error_rate(model, voices, clean, sounds), error_rate(model, voices, noisy, detect(noisy))
        rows.append([name, f"{cost:.1f}", f"{100 * np.concatenate(passed).mean():.1f}", *(f"{r:.2f}" for r in rates)])
    print(table(["Detector", "CPU s an hour", "Hold music passed %", "EER %", "EER % in uneven noise"], rows))


if __name__ == "__main__":
    run_program(main)
