#!/usr/bin/env python3
"""CPU time from audio files to CAM++ embeddings on one thread: srefuse, sherpa-onnx, and the network's PyTorch code.

Needs the extra `test`. Loading a network is not timed, and each figure is the best of several passes, taken in turn.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import kaldi_native_fbank
import numpy as np
import onnx
import soundfile
import soxr
from measure import RECIPE, machine, table

from srefuse.engine.config import load_config, read_toml
from srefuse.engine.plan import make_plan
from srefuse.engine.tasks import use_one_thread
from srefuse.stages.extraction import build_extractors
from srefuse.stages.sides import ComputedSide
from srefuse.verification.audio import NewSide

RATE = 16000
SHERPA_METADATA = {
    "framework": "3d-speaker",
    "language": "any",
    "sample_rate": str(RATE),
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}
TORCH_WORKER = """
import sys, time, numpy, torch
from camplusplus import CAMPPlus
torch.set_num_threads(1)
network, sides = CAMPPlus(feat_dim=80, embedding_size=192).eval(), numpy.load(sys.argv[1])
network.load_state_dict(torch.load(sys.argv[2], weights_only=True, map_location="cpu"))
sides = [torch.from_numpy(sides[name])[None] for name in sides]
with torch.inference_mode():
    network(sides[0])
    start = time.process_time()
    for side in sides:
        network(side)
print(time.process_time() - start)
"""


def cpu_seconds(embed: Callable[[Path], object], files: list[Path]) -> float:
    start = time.process_time()
    for path in files:
        embed(path)
    return time.process_time() - start


def decoded(path: Path) -> Any:
    samples, rate = soundfile.read(path, dtype="float32")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def kaldi_features(path: Path) -> Any:
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    computer = kaldi_native_fbank.OnlineFbank(options)
    computer.accept_waveform(RATE, decoded(path))
    energies = np.array([computer.get_frame(index) for index in range(computer.num_frames_ready)])
    return energies - energies.mean(axis=0)


def srefuse(network: Path) -> Callable[[Path], object]:
    """With speech detection, and the hidden layer's statistics."""
    layers = [read_toml(RECIPE / "conf/neural.toml"), {"vectors": {"embedding": {"model": str(network)}}}]
    plan = make_plan(load_config(RECIPE, layers), load_config(RECIPE, []))
    model = plan["embedding"].build().train(SimpleNamespace(note=str))
    extractors = build_extractors([plan[name] for name in ("sounds", "vad", "embedding")], {"embedding": model})
    return lambda path: ComputedSide(NewSide(path, None, {}), extractors)["embedding"]


def sherpa(network: Path, folder: Path, threads: int = 1) -> Callable[[Path], object]:
    import sherpa_onnx

    labelled = onnx.load(network)
    onnx.helper.set_model_props(labelled, SHERPA_METADATA)
    onnx.save(labelled, folder / "labelled.onnx")
    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(folder / "labelled.onnx"), num_threads=threads)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(settings)

    def embed(path: Path) -> object:
        stream = extractor.create_stream()
        stream.accept_waveform(RATE, decoded(path))
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", type=Path, help="CAM++ as an ONNX file")
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument("--torch", nargs=3, metavar=("PYTHON", "CODE", "WEIGHTS"), help="CODE holds camplusplus.py")
    parser.add_argument("--passes", type=int, default=3)
    options = parser.parse_args()
    use_one_thread()
    files = options.audio
    with tempfile.TemporaryDirectory() as name:
        ours, theirs = srefuse(options.network), sherpa(options.network, Path(name))
        passes = {"srefuse": lambda: cpu_seconds(ours, files), "sherpa-onnx": lambda: cpu_seconds(theirs, files)}
        if options.torch:
            python, code, weights = options.torch
            np.savez(features := Path(name) / "features.npz", *map(kaldi_features, files))
            command = [python, "-c", TORCH_WORKER, features, Path(weights).absolute()]
            passes["PyTorch"] = lambda: (
                cpu_seconds(kaldi_features, files) + float(subprocess.check_output(command, cwd=code))
            )
        best = np.min([[run() for run in passes.values()] for _ in range(options.passes)], axis=0)
    audio = sum(soundfile.info(path).duration for path in files)
    rows = [[who, f"{cpu / audio:.4f}", f"{cpu / best[0]:.2f}"] for who, cpu in zip(passes, best, strict=True)]
    print(f"{len(files)} files, {audio:.0f} s. {machine()}\n", file=sys.stderr)
    print(table(["", "CPU seconds a second", "Times srefuse's"], rows))


if __name__ == "__main__":
    main()
