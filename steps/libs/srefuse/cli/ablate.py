"""Run named variants of a configuration, and print their paired differences from the base.

FILE holds settings for all the runs, then a table [variants.NAME] of changes for each variant. Each runs in
WORK/ablations/<FILE's name>/<NAME>, and reuses whatever WORK or another variant has already made.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

import tomli_w

from srefuse.cli._run_options import recall, recipe_parser
from srefuse.engine.config import Config, find_preset, load_config, parse_assignment, read_toml
from srefuse.engine.lock import lock_work
from srefuse.engine.store import Store
from srefuse.files.atomic import write_text
from srefuse.report.ablation import FOR_CHOOSING, ablation_table, ablation_text, read_variants, variant_configs
from srefuse.report.markup import FORMS, SUFFIXES
from srefuse.sources import find_recipe
from srefuse.stages.corpora import find_corpus
from srefuse.stages.work import Work


def main(arguments: list[str]) -> int:
    parser = recipe_parser("srefuse ablate", __doc__)
    parser.add_argument("file", metavar="FILE", help="the variants, such as conf/examples/ablation.toml")
    parser.add_argument("--format", choices=list(FORMS), default="text", help="of the table (%(default)s)")
    parser.set_defaults(stage=0)
    options = parser.parse(arguments)
    # In another format than text, the standard output holds the table alone.
    with redirect_stdout(sys.stdout if options.format == "text" else sys.stderr):
        folder, configs = _variants(options)
        lock_work(folder.resolve())
        if yours := Store(options.work).users_files():
            print(f"caution: the variants start from the corpus, without your own {', '.join(yours)} in {options.work}")
        for name, config in configs.items():
            print(f"Variant {name}", flush=True)
            lenders = [options.work, *(folder / other for other in configs if other != name)]
            lenders += [options.work / path for path in config["reuse"]]
            config["reuse"] = [os.path.relpath(path, folder / name) for path in lenders]
            if status := _run(folder / name, config, options):
                return status

    works = {name: Work(folder / name) for name in configs}
    table = ablation_table(works)
    write_text(folder / "ablation.tsv", table.tsv())
    for form, suffix in SUFFIXES.items():
        write_text(folder / f"ablation{suffix}", ablation_text(table, works, form) + "\n")
    text = ablation_text(table, works, options.format)
    print(f"\n{text}\n\ntable: {folder / 'ablation.tsv'}" if options.format == "text" else text)
    return 0


def _variants(options: argparse.Namespace) -> tuple[Path, dict[str, Config]]:
    """The folder that holds the runs, and the checked configuration of each."""
    recipe = find_recipe()
    file = find_preset(recipe, options.file)
    shared, variants = read_variants(file)
    recall(options)
    presets = [read_toml(find_preset(recipe, name)) for name in options.config]
    layers = [*presets, FOR_CHOOSING, shared, *map(parse_assignment, options.set)]
    folder = options.work / "ablations" / file.stem
    find_corpus(options.corpus, folder)
    return folder, variant_configs(load_config(recipe, layers, options.systems, options.conditions), variants)


def _run(work: Path, config: Config, options: argparse.Namespace) -> int:
    """Run the recipe, showing only what it makes. Its errors and progress bars pass through."""
    preset = work.with_name(f"{work.name}.toml")
    write_text(preset, tomli_w.dumps(config))
    command = [sys.executable, "-P", "-m", "srefuse", "run", f"--corpus={options.corpus}", f"--work={work}"]
    command += [f"--config={preset}", f"--nj={options.nj}", f"--cmd={options.cmd}"]
    if options.force:
        command.append("--force")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace") as run:
        try:
            for line in _work_done(run.stdout or ()):
                print(line, end="", flush=True)
        except KeyboardInterrupt:
            run.terminate()
            raise
    return run.returncode if run.returncode >= 0 else 128 - run.returncode


def _work_done(lines: Iterable[str]) -> Iterator[str]:
    """The steps' own lines, without stage 0's description of the corpus."""
    is_shown = False
    for line in lines:
        if line.startswith("Stage "):
            is_shown = not line.startswith("Stage 0:")
        elif is_shown and line.startswith("  "):
            yield line
