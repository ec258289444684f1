"""The options that run.sh and `srefuse ablate` share, and what a work folder remembers of them."""

import argparse
from pathlib import Path
from typing import Any

from srefuse.engine.config import STAGE_OF_SECTION, Stage, parse_assignment
from srefuse.engine.store import Store
from srefuse.errors import InputError
from srefuse.options import Parser
from srefuse.sources import find_recipe
from srefuse.stages.corpora import named_corpora
from srefuse.stages.step import add_options


def recipe_parser(program: str, description: str | None) -> Parser:
    parser = Parser(prog=program, description=description)
    parser.add_argument("--corpus", help=f"a folder, or one of: {', '.join(named_corpora())} (demo)")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where all is written (work/CORPUS/PRESET)")
    add_options(parser)
    return parser


def default_work(corpus: str, presets: list[str]) -> Path:
    return Path("work", Path(corpus).resolve().name, "+".join(Path(name).stem for name in presets) or "default")


def recall(options: argparse.Namespace) -> None:
    """Fill in --work, --corpus and --config. A work folder keeps its corpus and presets unless it is given others."""
    continues = options.stage > Stage.DATA and options.work and options.corpus is None and not options.config
    if options.work is None:
        options.corpus = "demo" if options.corpus is None else options.corpus
        options.work = default_work(options.corpus, options.config)
    last = Store(options.work).read("run")
    if options.stage > Stage.DATA and not (options.work / "data").is_dir():
        others = ", ".join(sorted(str(path.parent) for path in Path("work").glob("[!.]*/*/data")))
        hint = f", or name your run with its --corpus and --config, or as --work (one of: {others})" if others else ""
        raise InputError(f"{options.work} has no data yet: run stage 0 first (--stage 0){hint}")
    recalled = []
    if not options.config and last.get("config") and (options.corpus is None or options.stage > Stage.DATA):
        options.config = last["config"]
        recalled += [f"--config {name}" for name in options.config]
    if options.corpus is None:
        options.corpus = last.get("corpus", "demo")
    if continues:
        recalled += _recall_changes(options, last.get("changes", []))
    if recalled:
        print(f"Using {' '.join(recalled)}, as the last run here did")
    omitted = [change for change in last.get("changes", []) if change not in _changes(options)]
    if options.stage > Stage.DATA and omitted:
        print(f"Note: unlike the last run here, this one has no {', '.join(omitted)}")


def remembered(options: argparse.Namespace) -> dict[str, Any]:
    """What `recall` needs of this run's options."""
    presets = [str(Path(name).resolve()) if Path(name).is_file() else name for name in options.config]
    return {"config": [name.removeprefix(f"{find_recipe()}/") for name in presets], "changes": _changes(options)}


def _changes(options: argparse.Namespace) -> list[str]:
    named = [f"--{name} {value}" for name in ("systems", "conditions") if (value := getattr(options, name))]
    return named + [f"--set {assignment}" for assignment in options.set]


def _recall_changes(options: argparse.Namespace, changes: list[str]) -> list[str]:
    """`--work DIR --stage N` carries on the last run: with its selection, and the settings of the stages before N."""
    recalled, earlier = [], []
    for change in changes:
        option, _, value = change.removeprefix("--").partition(" ")
        if option == "set" and _last_stage_of(value) < options.stage and value not in options.set:
            earlier.append(value)
            recalled.append(change)
        elif option != "set" and not getattr(options, option):
            setattr(options, option, value)
            recalled.append(change)
    options.set = earlier + options.set
    return recalled


def _last_stage_of(assignment: str) -> int:
    """The stage of a setting's table. A setting of no such table counts as stage 0's."""
    ((key, value),) = parse_assignment(assignment).items()
    if key == "defaults":
        key = {"system": "systems"}.get(kind := next(iter(value)), kind)
    return (STAGE_OF_SECTION | {"report": Stage.REPORT}).get(key, Stage.DATA)
