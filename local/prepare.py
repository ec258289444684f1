#!/usr/bin/env python3
"""Stage 0: check a corpus, and write its sets as Kaldi data directories.

Settings  [corpus]
Runs      local/prepare_<name>.py for a corpus that has a name; local/prepare_folder.py and local/protocol.py for a
          folder without sets; then corpus/check.py on every corpus. stages/preparation.py calls them.
Reads     CORPUS: a name, or a folder with background/, dev/ and eval/, a Kaldi data directory, or speakers' folders
Writes    corpus/, if the sets have to be built; data/<set>/ with wav.scp, utt2spk, enroll/, trials/ and the other
          tables; data/notes.txt
"""

import os
from pathlib import Path

from srefuse.engine.lock import lock_work
from srefuse.errors import run_program
from srefuse.options import Parser, cores, positive_integer
from srefuse.stages import preparation
from srefuse.stages.corpora import find_corpus
from srefuse.stages.work import Work


def prepare(corpus: str, folder: Path, jobs: int, force: bool) -> list[str]:
    """This step alone may start a work folder, whose config.toml is then absent or holds only a few settings."""
    work = Work(folder, jobs=jobs, force=force)
    default, own = work.default_config, work.config if (folder / "config.toml").exists() else {}
    work.config = default | own | {"corpus": default["corpus"] | own.get("corpus", {})}
    return preparation.prepare(work, find_corpus(corpus, folder, work.config["corpus"]))


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS")
    parser.add_argument("work", metavar="WORK", type=Path)
    jobs = os.environ.get("SREFUSE_NJ") or cores()
    parser.add_argument("--nj", type=positive_integer, default=jobs, help="parallel jobs")
    force = bool(os.environ.get("SREFUSE_FORCE"))
    parser.add_argument("--force", action="store_true", default=force, help="redo it all, and set edited tables aside")
    options = parser.parse()
    find_corpus(options.corpus, options.work)  # before the lock, which must not be put inside a corpus
    lock_work(options.work.resolve())
    for note in prepare(options.corpus, options.work.resolve(), options.nj, options.force):
        print(f"  {note}")


if __name__ == "__main__":
    run_program(main)
