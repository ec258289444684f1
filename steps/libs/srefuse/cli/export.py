"""Write the models of a finished run as one self-contained folder, for `enroll` and `verify`."""

from pathlib import Path

from srefuse.engine.lock import lock_work
from srefuse.options import Parser
from srefuse.stages.work import Work
from srefuse.verification.export import export


def main(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse export", description=__doc__)
    parser.add_argument("--combiner", default="primary", metavar="NAME", help="of the run (%(default)s)")
    parser.add_argument("work", type=Path, metavar="WORK", help="the run's work folder")
    parser.add_argument("model", type=Path, metavar="MODEL", help="a new folder")
    options = parser.parse(arguments)
    work = Work(options.work)
    if work.config:  # reading it refuses a folder that is no run's, before a lock file is left there
        lock_work(work.path)
    description = export(work, options.model, options.combiner)
    print(f"Wrote {options.model}, with the subsystems {', '.join(description.systems)}.")
    if work.adapts("eval"):
        print("It is not adapted, as eval was: `srefuse adapt` does that, from the corpus's adapt/ folder.")
    if any("words" in node.streams for node in description.nodes.values()):
        print("Some need words, so enroll and verify will run the recogniser. A run of conf/fast.toml needs none.")
