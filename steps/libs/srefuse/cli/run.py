"""Run the recipe. With no options: every stage, on a small synthetic demonstration corpus."""

import os
import re
import sys
from pathlib import Path

from srefuse.errors import InputError
from srefuse.options import Parser
from srefuse.recipe.digests import LIBRARY
from srefuse.recipe.step import add_options, config_from, open_work
from srefuse.recipe.work import find_recipe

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
    if (work / "config.toml").exists() and not (work / ".lock").exists():
        raise InputError(f"{work} holds a config.toml that the recipe did not write: give another --work")


def main(arguments: list[str]) -> None:
    script = find_recipe() / "run.sh"
    stages = {int(n): title for n, title in re.findall(r'^if stage (\d+) "(.*)"', script.read_text(), re.MULTILINE)}
    parser = recipe_parser("run.sh", __doc__)
    parser.epilog = "stages:\n" + "\n".join(f"  {number:>2}  {title}" for number, title in stages.items())
    for option, default, what in (("--stage", min(stages), "first"), ("--stop-stage", max(stages), "last")):
        parser.add_argument(option, type=int, choices=stages, default=default, metavar="N", help=f"the {what} stage")
    options = parser.parse(arguments)
    if options.stage > options.stop_stage:
        raise InputError(f"--stage {options.stage} comes after --stop-stage {options.stop_stage}")
    path = options.work or default_work(options.corpus, options.config)
    check_folders(options.corpus, path)
    work = open_work(path, options, config_from(options))

    passed = {"work": work.path, "corpus": options.corpus, "stage": options.stage, "stop_stage": options.stop_stage}
    passed |= {"nj": options.nj, "cmd": options.cmd, "force": "1" if options.force else "", "python": sys.executable}
    environment = os.environ | {f"SREFUSE_{name.upper()}": str(value) for name, value in passed.items()}
    if not (LIBRARY / "recipe_files").is_dir():
        environment["PYTHONPATH"] = str(LIBRARY.parent)
    os.execvpe("bash", ["bash", str(script)], environment)
