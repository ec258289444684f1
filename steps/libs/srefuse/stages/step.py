"""The command line that all steps share."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

import tomli_w

from srefuse.engine.config import (
    STAGE_OF_FAMILY,
    Config,
    apply_layer,
    find_preset,
    load_config,
    parse_assignment,
    read_toml,
    select,
)
from srefuse.engine.lock import lock_work
from srefuse.engine.plan import Node
from srefuse.engine.store import ABSENT
from srefuse.engine.tasks import use_one_thread
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.options import Parser, cores, positive_integer
from srefuse.sources import find_recipe
from srefuse.stages.derived_sets import derived_artifacts
from srefuse.stages.preparation import tables_manifest
from srefuse.stages.work import Work


def add_options(parser: Parser) -> None:
    """run.sh hands its own --nj, --cmd and --force to the steps through the environment."""
    add = parser.add_argument
    add("--config", action="append", default=[], metavar="FILE", help="a preset, laid over conf/default.toml")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, such as systems.gmm_mfcc.top=3")
    add("--systems", default="", metavar="A,B", help="only these subsystems, or these combiners")
    add("--conditions", default="", metavar="A,B", help="only these conditions")
    add("--nj", type=positive_integer, default=os.environ.get("SREFUSE_NJ") or cores(), help="jobs (%(default)s)")
    add("--cmd", default=os.environ.get("SREFUSE_CMD", ""), help="a launcher, such as utils/slurm.py or run.pl")
    add("--force", action="store_true", default=bool(os.environ.get("SREFUSE_FORCE")), help="redo finished work")


def config_from(options: argparse.Namespace) -> Config:
    recipe = find_recipe()
    layers = [read_toml(find_preset(recipe, name)) for name in options.config]
    return load_config(recipe, [*layers, *map(parse_assignment, options.set)], options.systems, options.conditions)


def find_launcher(command: str) -> str:
    """A launcher of the recipe, such as utils/slurm.py, is found from any folder."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--cmd {command}: {error}") from error
    if not words:
        return ""
    for program in (words[0], find_recipe() / words[0], find_recipe() / "utils" / words[0]):
        if found := shutil.which(program):
            return shlex.join([str(found), *words[1:]])
    raise InputError(f"--cmd: there is no executable '{words[0]}'")


def open_work(path: Path, options: argparse.Namespace, config: Config | None = None, holder: int | None = None) -> Work:
    """Lock the folder, and check the given configuration or else the folder's own."""
    work = Work(path, jobs=options.nj, launcher=find_launcher(options.cmd), force=options.force)
    work.config = config or work.config
    use_one_thread()
    lock_work(work.path, holder)
    work.plan  # noqa: B018 (making it checks every table)
    return work


def refuse_edited_config(work: Work) -> None:
    """A run that starts from presets must not lose an edit to config.toml in silence."""
    path, written = work.path / "config.toml", work.store.read("config.toml").get("digest")
    if written and work.store.digest(path) not in (ABSENT, written) and read_toml(path) != work.config:
        raise InputError(
            f"{path} has been edited, and this run would write over it. To use it, move it elsewhere and give it as "
            "--config; otherwise remove it"
        )


def save_config(work: Work) -> None:
    """config.toml keeps its date while it says the same, as a user's file is judged by that date."""
    path, text = work.path / "config.toml", tomli_w.dumps(work.config)
    if not path.is_file() or path.read_bytes() != text.encode():
        work.store.write("config.toml", {})  # or a kill just here would leave what looks like an edit
        write_text(path, text)
        work.store.write("config.toml", {"digest": work.store.digest(path)})


def require_stage_0(work: Work, corpus: str | None = None, *, with_derived_sets: bool = True) -> None:
    """Later stages read stage 0's tables as plain files, so each step first makes sure that they are up to date."""
    manifest = tables_manifest(work)
    last = manifest.settings["--corpus"]
    if last and corpus and last not in (corpus.lower(), os.path.realpath(os.path.expanduser(corpus))):  # noqa: PTH111
        raise InputError(f"{work.path} was prepared from {last}: run stage 0 first (--stage 0)")
    if not manifest.is_current():
        raise InputError(f"{work.path / 'data'} is out of date ({manifest.why()}): run stage 0 first (--stage 0)")
    for artifact in derived_artifacts(work) if with_derived_sets else ():
        artifact.require()


def parse_step(parser: Parser, *, derives_sets: bool = False) -> tuple[Work, argparse.Namespace]:
    """A step uses the work folder's configuration. --config starts it afresh, and the other options change it."""
    add_options(parser)
    parser.add_argument("work", type=Path, metavar="WORK", help="the work folder")
    options = parser.parse()
    config = None
    if options.config or (not (options.work / "config.toml").exists() and (options.work / "data").is_dir()):
        config = config_from(options)
    elif options.set or options.systems or options.conditions:
        config = Work(options.work).config
        for assignment in options.set:
            apply_layer(config, parse_assignment(assignment))
        select(config, options.systems, options.conditions)
    work = open_work(options.work, options, config)
    require_stage_0(work, with_derived_sets=not derives_sets)
    if options.config:
        refuse_edited_config(work)
    if config:
        save_config(work)
    return work, options


def start_step(description: str | None, *, derives_sets: bool = False) -> Work:
    return parse_step(Parser(description=description), derives_sets=derives_sets)[0]


def start_system_step(description: str | None) -> tuple[Work, list[Node]]:
    parser = Parser(description=description)
    parser.add_argument("--only", choices=STAGE_OF_FAMILY, help="only the GMM subsystems, or only the vector ones")
    work, options = parse_step(parser)
    return work, work.systems(STAGE_OF_FAMILY.get(options.only))
