"""Error rates and costs of score files, which are joined to the key by (model, test).

EER is in percent. The DCFs are normalised. act_dcf and cllr take the scores as natural log-likelihood ratios.
"""

import argparse
import json
import math
from typing import Any

from srefuse.cli._costs import add_costs, costs_of
from srefuse.cli._trials import add_key_options, add_score_options, key_speakers, read_for_key
from srefuse.errors import InputError
from srefuse.files.scores import read_key
from srefuse.numerics.metrics import Costs, Metrics, error_rates, evaluate
from srefuse.options import Parser


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="srefuse evaluate", description=__doc__)
    add_key_options(parser)
    add_score_options(parser)
    parser.add_argument("--json", action="store_true", help="print a list of objects, one a file")
    add_costs(parser)
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="add 95%% intervals over speakers, and those of each file's difference from the first; needs --utt2spk",
    )
    return parser.parse(arguments)


def main(arguments: list[str]) -> None:
    options = parse(arguments)
    costs = costs_of(options)
    if options.intervals and not options.utt2spk:
        raise InputError("--intervals draws speakers, so it needs --utt2spk")
    key = read_key(options.trials)
    is_target = key.is_target
    if options.intervals:
        from srefuse.numerics.bootstrap import SpeakerBootstrap, interval  # numba is slow to import

        bootstrap, draws = SpeakerBootstrap(key_speakers(key, options), is_target), []

    results: list[dict[str, Any]] = []
    for path in options.scores:
        file, rows = read_for_key(path, key)
        scores, decisions = file.values[rows], None if file.decisions is None else file.decisions[rows]
        del file, rows
        result: dict[str, Any] = {"system": str(path), **evaluate(scores, is_target, costs)._asdict()}
        if decisions is not None:
            result["submitted_dcf"] = float(costs.dcf(*error_rates(decisions, is_target, 0.5)))
        if options.intervals:
            draws.append(bootstrap.metrics(scores, costs))
            for name, own, first in zip(draws[0]._fields, draws[-1], draws[0], strict=True):
                result[f"{name}_interval"] = interval(own)
                if results:
                    result[f"{name}_difference_interval"] = interval(own - first)
        if not math.isfinite(result["cllr"]):
            raise InputError(f"{path}: the scores are too large to add up")
        results.append(result)
    print(json.dumps(results, indent=2) if options.json else table(results, costs))


def table(results: list[dict[str, Any]], costs: Costs) -> str:
    def cell(column: str, value: Any) -> str:
        if isinstance(value, tuple):
            return f"[{cell(column, value[0])}, {cell(column, value[1])}]"
        return f"{value:.{2 if column.startswith('eer') else 4}f}" if isinstance(value, float) else str(value)

    columns = list(dict.fromkeys(["system", *Metrics._fields, *(name for result in results for name in result)]))
    rows = [columns, *([cell(column, result.get(column, "-")) for column in columns] for result in results)]
    widths = [max(len(row[number]) for row in rows) for number in range(len(columns))]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    point = f"Cmiss {costs.miss:g}, Cfa {costs.false_alarm:g}, Ptarget {costs.target_prior:g}"
    return "\n".join([*lines, f"EER in percent; DCF normalised, at {point}."])
