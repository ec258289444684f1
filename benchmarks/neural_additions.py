#!/usr/bin/env python3
"""What other subsystems add to a speaker network. Each group is fused on dev, and measured on eval.

Both work folders are of one corpus. Brackets hold the 95% interval of a change, from a paired bootstrap over speakers.
"""

from functools import cache
from pathlib import Path

import numpy as np
from measure import RECIPE, table

from srefuse.arrays import Matrix, Vector
from srefuse.engine.config import read_toml
from srefuse.errors import run_program
from srefuse.files.datadir import DataDir
from srefuse.files.scores import join_scores, read_key
from srefuse.fusion import combiner
from srefuse.numerics.bootstrap import SpeakerBootstrap, interval
from srefuse.numerics.metrics import evaluate
from srefuse.options import Parser

PAPERS = [name for preset in ("iir2006", "sri2005") for name in read_toml(RECIPE / f"conf/{preset}.toml")["subsystems"]]
NETWORK = ["net_cosine", "net_plda", "net_wccn", "net_hidden"]
BASES = {"plain cosine": NETWORK[:1], "with back ends": NETWORK[:3], "with the hidden layer": NETWORK}
BASES["`conf/neural.toml`"] = [*NETWORK, "sv_mfcc"]


class Fusions:
    """Fusions of one condition's score files, by the combiner of `primary` without its quality measures."""

    def __init__(self, neural: Path, others: Path, condition: str) -> None:
        self.neural, self.others, self.condition = neural, others, condition
        self.keys = {name: read_key(neural / "data" / name / "trials" / condition) for name in ("dev", "eval")}
        self.bootstrap = SpeakerBootstrap(self.speakers("eval"), self.keys["eval"].is_target)
        self.scores, self.fused = cache(self._scores), cache(self._fused)

    def speakers(self, set_name: str) -> Matrix:
        data = DataDir(self.neural / "data" / set_name)
        enrolments, (models, tests, _) = (
            data.enrolments[data.enrolment_kind(self.condition)],
            data.trials(self.condition),
        )
        return np.array([(data.speaker[enrolments[m][0]], data.speaker[t]) for m, t in zip(models, tests, strict=True)])

    def _scores(self, set_name: str, system: str) -> Matrix:
        work = self.others if system in PAPERS else self.neural
        return join_scores(self.keys[set_name], [work / "exp" / "scores" / system / set_name / self.condition])

    def _fused(self, *systems: str) -> Vector:
        dev, test = (np.hstack([self.scores(name, system) for system in systems]) for name in ("dev", "eval"))
        settings = read_toml(RECIPE / "conf/default.toml")["fusion"]["primary"]
        fuser = combiner("logistic", nonnegative=True, penalties=tuple(settings["penalties"]))
        return fuser.fit(dev, self.keys["dev"].is_target, speakers=self.speakers("dev")).llr(test)

    def change(self, base: list[str], added: list[str]) -> list[str]:
        """The cells of EER and minDCF before, and after with the interval of the change."""
        pair = self.fused(*base), self.fused(*base, *added)
        old, new = (evaluate(scores, self.keys["eval"].is_target) for scores in pair)
        before, after = map(self.bootstrap.metrics, pair)
        return [
            f"{old.eer:.2f} / {old.min_dcf:.3f}",
            "{:.2f} [{:+.2f}, {:+.2f}]".format(new.eer, *interval(after.eer - before.eer)),
            "{:.3f} [{:+.3f}, {:+.3f}]".format(new.min_dcf, *interval(after.min_dcf - before.min_dcf)),
        ]


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("neural", type=Path, help="a finished work folder of conf/neural.toml")
    parser.add_argument("default", type=Path, help="one of the default configuration")
    parser.add_argument("--conditions", nargs="+", default=["1side-1side"])
    parser.add_argument("--each", action="store_true", help="also add each subsystem alone to the whole network")
    options = parser.parse()
    rows = []
    for condition in options.conditions:
        fusions = Fusions(options.neural, options.default, condition)
        rows += [[condition, title, "all fifteen", *fusions.change(base, PAPERS)] for title, base in BASES.items()]
        for name in [*PAPERS, "sv_mfcc"] * options.each:
            rows.append([condition, "with the hidden layer", f"`{name}`", *fusions.change(NETWORK, [name])])
    print(table(["Condition", "The network", "Added", "EER % / minDCF before", "EER % after", "minDCF after"], rows))


if __name__ == "__main__":
    run_program(main)
