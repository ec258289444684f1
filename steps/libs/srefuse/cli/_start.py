"""Run the recipe. With no options: every stage, on a small synthetic demonstration corpus."""

import argparse
import gc
import os
import shlex
import sys
from pathlib import Path

from srefuse.cli._run_options import recall, recipe_parser, remembered
from srefuse.cli._steps import code_state, reply, serve
from srefuse.engine.config import Stage, read_toml
from srefuse.engine.lock import HELD, HOLDER, check_ours
from srefuse.errors import InputError, run_program
from srefuse.files.atomic import write_text
from srefuse.options import whole_number
from srefuse.stages.corpora import claim_for, find_corpus
from srefuse.stages.step import config_from, open_work, refuse_edited_config, require_stage_0, save_config

NO_STOP = 999  # run.sh may have stages of the user's after the report


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = recipe_parser("run.sh", __doc__)
    parser.add_argument("--stage", type=whole_number, default=0, metavar="N", help="the first stage")
    parser.add_argument("--stop-stage", type=whole_number, default=NO_STOP, metavar="N", help="the last stage")
    parser.add_argument("--plan", action="store_true", help="list what would run, why, and its disk; write nothing")
    options = parser.parse(arguments)
    if options.stage > options.stop_stage:
        raise InputError(f"--stage {options.stage} comes after --stop-stage {options.stop_stage}")
    recall(options)
    return options


def start(options: argparse.Namespace, shell: int) -> dict[str, object]:
    """Check the run and make it the work folder's, for the process `shell`. Returns the variables for its steps."""
    config, starts_at_0 = config_from(options), options.stage == Stage.DATA
    corpus = find_corpus(options.corpus, options.work, config["corpus"]) if starts_at_0 else None
    check_ours(options.work, "config.toml")
    work = open_work(options.work, options, config, holder=shell)
    refuse_edited_config(work)
    if corpus:
        claim_for(work, corpus)
    else:
        require_stage_0(work, options.corpus)
    save_config(work)
    work.store.write("run", work.store.read("run") | remembered(options))
    print(f"Work folder: {options.work}", flush=True)

    passed = {"corpus": options.corpus, "stage": options.stage, "stop_stage": options.stop_stage}
    passed |= {"nj": options.nj, "cmd": options.cmd, "force": "1" if options.force else ""}
    variables: dict[str, object] = {f"SREFUSE_{name.upper()}": value for name, value in passed.items()}
    path = f"{python_for_steps(work.path).parent}:{os.environ['PATH']}"
    return variables | {HELD: work.path, HOLDER: shell, "PATH": path}


def python_for_steps(work: Path) -> Path:
    """Steps start as `python3`. Where that is not this Python's name in its own folder, a script stands in."""
    sibling = Path(sys.executable).with_name("python3")
    if sibling.exists() and sibling.samefile(sys.executable):
        return sibling
    script = work / ".records" / "bin" / "python3"
    write_text(script, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    script.chmod(0o755)
    return script


def main() -> None:
    """Arguments: the process of run.sh, then its options. The first reply holds what the shell is to do next."""
    options, imported_code = parse(sys.argv[2:]), code_state()
    if options.plan:
        from srefuse.cli._plan import show_plan

        show_plan(options)
        reply('wait "$starter"; exit')
        return
    gc.disable()  # what follows is mostly imports, of which a tenth would go to looking for garbage
    variables = {name: str(value) for name, value in start(options, int(sys.argv[1])).items()}
    os.environ.update(variables)
    read_toml(options.work / "config.toml")  # now, so that the steps find it parsed
    reply("export " + shlex.join(f"{name}={value}" for name, value in variables.items()))
    serve(imported_code)


if __name__ == "__main__":
    run_program(main)
