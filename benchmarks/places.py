#!/usr/bin/env python3
"""What exported models do on other corpora, as they are and after adaptation on about 70 unlabelled recordings.

The speakers that adapt a model are not those that test it. Each draw takes other ones.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from measure import table
from trial_sets import Rates, Voice, rates_of, scored, some_of, voices_of

from srefuse.errors import run_program
from srefuse.options import Parser, whole_number
from srefuse.verification import Verifier

RECORDINGS = 70
MAX_A_SPEAKER = 6


def adapted(model: Path, voices: Sequence[Voice], draws: int) -> Rates:
    results = []
    for draw in range(draws):
        order = np.random.default_rng(draw).permutation(sorted({voice.speaker for voice in voices})).tolist()
        local = sorted(voices, key=lambda voice: order.index(voice.speaker))[:RECORDINGS]
        with tempfile.TemporaryDirectory() as folder:
            Verifier(model).adapt(Path(folder) / "model", [voice.source.location for voice in local])
            others = [voice for voice in voices if voice.speaker not in {each.speaker for each in local}]
            results.append(scored(Path(folder) / "model", others))
    return rates_of(results)


def cells(rates: Rates) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.1f}" for value in rates]


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--draws", type=whole_number, default=3, help="of the recordings to adapt on (%(default)s)")
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA", help="data directories with no training speaker")
    options, rows = parser.parse(), []
    for folder in options.data:
        voices = some_of(voices_of(folder), MAX_A_SPEAKER)
        rows.append([str(folder), "as exported", *cells(rates_of([scored(options.model, voices)]))])
        if options.draws:
            rows.append([str(folder), "adapted", *cells(adapted(options.model, voices, options.draws))])
    print(table(["Audio", "Model", "Impostors accepted %", "Targets accepted %", "No verdict %", "EER %"], rows))


if __name__ == "__main__":
    run_program(main)
