#!/usr/bin/env python3
"""`srefuse score` from start to exit, beside a sherpa-onnx loop over the same list; then a million trials.

The loop embeds each file once with CAM++ on all cores, and takes a cosine for each trial. Needs the extra `test`.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from measure import CORES, call, machine, scratch_folder, table, timed
from neural_speed import sherpa
from trial_sets import voices_of

from srefuse.errors import run_program
from srefuse.options import Parser, positive_integer


def peer(network: Path, root: Path, trials: Path, out: Path) -> None:
    embed, pairs = sherpa(network, out.parent, CORES), [line.split()[1:] for line in trials.read_text().splitlines()]
    vectors = {name: np.array(embed(root / name)) for name in {name for pair in pairs for name in pair}}
    vectors = {name: vector / np.linalg.norm(vector) for name, vector in vectors.items()}
    out.write_text("".join(f"{one} {other} {vectors[one] @ vectors[other]}\n" for one, other in pairs))


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--network", type=Path, required=True, metavar="FILE.onnx", help="CAM++")
    parser.add_argument("--files", type=positive_integer, default=100, help="in the list for the peer (%(default)s)")
    parser.add_argument("root", type=Path, metavar="LIBRITEL")
    parser.add_argument("models", type=Path, nargs="+", metavar="MODEL", help="the first also scores the long lists")
    options = parser.parse()
    voices = [*voices_of(options.root / "dev"), *voices_of(options.root / "eval")][:1000]
    names = [Path(voice.source.location).relative_to(options.root.absolute()) for voice in voices]
    with scratch_folder(None) as folder:
        trials, out, rows = folder / "trials", folder / "scores", []

        def write_list(files: list[Path], tests: int) -> str:
            lines = [f"0 {one} {files[at - back]}\n" for at, one in enumerate(files) for back in range(1, tests + 1)]
            trials.write_text("".join(lines))
            return f"{len(lines):,} of {len(files):,} files"

        def score(model: Path) -> None:
            command = sys.executable, "-m", "srefuse", "score", model, "--force", "--out", out
            call(*command, "--trials", trials, "--audio-root", options.root)

        size = write_list(names[:: len(names) // options.files][: options.files], 20)
        base = timed(partial(peer, options.network, options.root, trials, out))
        rows.append(["sherpa-onnx", size, f"{base.cpu:.1f}", f"{base.wall:.1f}", ""])
        for model in options.models:
            cost = timed(partial(score, model))
            rows.append([model.name, size, f"{cost.cpu:.1f}", f"{cost.wall:.1f}", f"{base.wall / cost.wall:.1f}"])
        for tests in (1, len(names)):
            size, cost = write_list(names, tests), timed(partial(score, options.models[0]))
            rows.append([options.models[0].name, size, f"{cost.cpu:.1f}", f"{cost.wall:.1f}", ""])
    print(f"{machine()}\n\n{table(['Program or model', 'Trials', 'CPU s', 'Wall s', 'Times faster'], rows)}")


if __name__ == "__main__":
    run_program(main)
