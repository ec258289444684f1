"""Run named variants of a configuration, and print their paired differences from the base.

FILE holds settings for all the runs, then a table [variants.NAME] of changes for each variant. Each runs in
WORK/ablations/<FILE's name>/<NAME>, and links to whatever WORK or another variant has already made.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import tomli_w

from srefuse.cli.run import check_folders, recall, recipe_parser
from srefuse.engine.config import Config, find_preset, load_config, parse_assignment, read_toml
from srefuse.engine.folder import find_recipe
from srefuse.engine.lock import lock_work
from srefuse.files.atomic import link_or_copy, write_text
from srefuse.report.ablation import FOR_CHOOSING, ablation_table, ablation_text, read_variants, variant_configs
from srefuse.stages.work import Work


def main(arguments: list[str]) -> int:
    parser = recipe_parser("srefuse ablate", __doc__)
    parser.add_argument("file", metavar="FILE", help="the variants, such as conf/examples/ablation.toml")
    parser.set_defaults(corpus=None, stage=0)
    options = parser.parse(arguments)
    recipe = find_recipe()
    file = find_preset(recipe, options.file)
    shared, variants = read_variants(file)
    recall(options)
    presets = [read_toml(find_preset(recipe, name)) for name in options.config]
    layers = [*presets, FOR_CHOOSING, shared, *map(parse_assignment, options.set)]
    configs = variant_configs(load_config(recipe, layers, options.systems, options.conditions), variants)

    folder = options.work / "ablations" / file.stem
    check_folders(options.corpus, folder)
    lock_work(folder.resolve())
    for name, config in configs.items():
        print(f"Variant {name}", flush=True)
        lenders = [options.work, *(folder / other for other in configs if other != name)]
        named = [options.work / path for path in config["reuse"]]
        config["reuse"] = [os.path.relpath(path, folder / name) for path in [*lenders, *named]]
        _share_corpus(folder / name, config, lenders)
        if status := _run(folder / name, config, options):
            return status

    works = {name: Work(folder / name) for name in configs}
    table = ablation_table(works)
    write_text(folder / "ablation.tsv", table.tsv())
    print(f"\n{ablation_text(table, works)}\n\ntable: {folder / 'ablation.tsv'}")
    return 0


def _share_corpus(work: Path, config: Config, lenders: list[Path]) -> None:
    """Link to a corpus that stage 0 has built with the same settings. Stage 0 checks it, and rebuilds it if it must."""
    for lender in lenders if not (work / "corpus").exists() else ():
        is_built = (lender / "corpus").is_dir() and (lender / "data" / ".done.json").exists()
        if is_built and read_toml(lender / "config.toml")["corpus"] == config["corpus"]:
            partial = work / ".corpus"
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(lender / "corpus", partial, True, copy_function=lambda a, b: link_or_copy(Path(a), Path(b)))
            partial.rename(work / "corpus")
            return


def _run(work: Path, config: Config, options: argparse.Namespace) -> int:
    """The recipe, showing only what it makes. Its errors and progress bars pass through."""
    preset = work.with_name(f"{work.name}.toml")
    write_text(preset, tomli_w.dumps(config))
    command = [sys.executable, "-P", "-m", "srefuse", "run", f"--corpus={options.corpus}", f"--work={work}"]
    command += [f"--config={preset}", f"--nj={options.nj}", f"--cmd={options.cmd}", *["--force"] * options.force]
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
