"""Run the recipe. With no options: every stage, on a small synthetic demonstration corpus."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Any

from srefuse.corpus import stamps
from srefuse.engine.folder import find_recipe
from srefuse.engine.store import Store
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.options import Parser
from srefuse.sources import LIBRARY
from srefuse.stages.step import add_options, config_from, open_work

NAMED_CORPORA = ("demo", "librispeech", "sre04", "sre06")


def recipe_parser(program: str, description: str | None) -> Parser:
    parser = Parser(prog=program, description=description)
    parser.add_argument("--corpus", default="demo", help=f"a folder, or one of: {', '.join(NAMED_CORPORA)}")
    parser.add_argument("--work", type=Path, metavar="DIR", help="where all is written (work/CORPUS/PRESET)")
    add_options(parser)
    return parser


def default_work(corpus: str, presets: list[str]) -> Path:
    return Path("work", Path(corpus).resolve().name, "+".join(Path(name).stem for name in presets) or "default")


def check_folders(corpus: str, work: Path) -> None:
    if corpus not in NAMED_CORPORA and corpus and work.resolve().is_relative_to(Path(corpus).resolve()):
        raise InputError(f"the work folder {work} lies inside the corpus, which is never written to: give --work")
    for name in ("config.toml", ".scratch"):
        if (work / name).exists() and not (work / ".lock").exists():
            raise InputError(f"{work} holds a {name} that the recipe did not write: give another --work")


def recall(options: argparse.Namespace) -> dict[str, Any]:
    """Fill in --work, --corpus and --config. A work folder keeps its corpus and presets unless it is given others."""
    if options.work is None:
        options.corpus = "demo" if options.corpus is None else options.corpus
        options.work = default_work(options.corpus, options.config)
    last = Store(options.work).read("run")
    if options.stage > 0 and not (options.work / "data").is_dir():
        others = ", ".join(sorted(str(path.parent) for path in Path("work").glob("[!.]*/*/data")))
        hint = f", or name your run with its --corpus and --config, or as --work (one of: {others})" if others else ""
        raise InputError(f"{options.work} has no data yet: run stage 0 first (--stage 0){hint}")
    if not options.config and last.get("config") and (options.corpus is None or options.stage > 0):
        options.config = last["config"]
        print(f"Using --config {' '.join(options.config)}, as the last run here did")
    if options.corpus is None:
        options.corpus = last.get("corpus", "demo")
    if options.stage > 0 and (omitted := [word for word in last.get("changes", []) if word not in _changes(options)]):
        print(f"Note: unlike the last run here, this one has no {', '.join(omitted)}")
    return last


def require_stage_0(work: Path, corpus: str, last: dict[str, Any]) -> None:
    """Only stage 0 looks at the corpus, so a run that skips it must not work from an older one."""
    if last.get("corpus", corpus) != corpus:
        raise InputError(f"{work} was prepared from {last['corpus']}: run stage 0 first (--stage 0)")
    ours = (f"{work}/", f"{LIBRARY}/", f"{find_recipe()}/local/")
    for path, state in stamps.load_record(work / "data" / ".done.json").get("files", {}).items():
        if not path.startswith(ours) and stamps.file_state(path) not in (state, "") and Path(path).is_file():
            raise InputError(f"{path} has changed: run stage 0 first (--stage 0)")


def python_for_steps(work: Path) -> str:
    """Steps start as `python3`. Where that is not this Python's name in its own folder, a script stands in."""
    sibling = Path(sys.executable).with_name("python3")
    if sibling.exists() and sibling.samefile(sys.executable):
        return sys.executable
    script = work / ".records" / "bin" / "python3"
    write_text(script, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    script.chmod(0o755)
    return str(script)


def _changes(options: argparse.Namespace) -> list[str]:
    named = [f"--{name} {value}" for name in ("systems", "conditions") if (value := getattr(options, name))]
    return named + [f"--set {assignment}" for assignment in options.set]


def main(arguments: list[str]) -> None:
    script = find_recipe() / "run.sh"
    titles = re.findall(r'^if stage (\d+) "(.*)"', script.read_text(encoding="utf-8"), re.MULTILINE)
    stages = {int(number): title for number, title in titles}
    parser = recipe_parser("run.sh", __doc__)
    parser.epilog = "stages:\n" + "\n".join(f"  {number:>2}  {title}" for number, title in stages.items())
    for option, default, what in (("--stage", min(stages), "first"), ("--stop-stage", max(stages), "last")):
        parser.add_argument(option, type=int, choices=stages, default=default, metavar="N", help=f"the {what} stage")
    parser.set_defaults(corpus=None)
    options = parser.parse(arguments)
    if options.stage > options.stop_stage:
        raise InputError(f"--stage {options.stage} comes after --stop-stage {options.stop_stage}")
    last = recall(options)
    check_folders(options.corpus, options.work)
    is_folder = options.corpus not in NAMED_CORPORA and options.corpus and Path(options.corpus).exists()
    corpus = str(Path(options.corpus).resolve()) if is_folder else options.corpus
    if options.stage > 0:
        require_stage_0(options.work.resolve(), corpus, last)
    work = open_work(options.work, options, config_from(options))
    presets = [str(Path(name).resolve()) if Path(name).is_file() else name for name in options.config]
    presets = [name.removeprefix(f"{find_recipe()}/") for name in presets]
    work.store.write("run", {"corpus": corpus, "config": presets, "changes": _changes(options)})
    print(f"Work folder: {options.work}", flush=True)

    passed = {"work": work.path, "corpus": options.corpus, "stage": options.stage, "stop_stage": options.stop_stage}
    passed |= {"nj": options.nj, "cmd": options.cmd, "force": "1" if options.force else ""}
    passed |= {"python": python_for_steps(work.path), "to_the_end": int(options.stop_stage == max(stages))}
    environment = os.environ | {f"SREFUSE_{name.upper()}": str(value) for name, value in passed.items()}
    os.execvpe("bash", ["bash", str(script)], environment)
