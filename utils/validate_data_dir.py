#!/usr/bin/env python3
"""Check a Kaldi data directory, or a corpus folder with background/, dev/ and eval/, as stage 0 does.

Every problem is listed at once, and nothing is written. Pipes in wav.scp are run, unless --no-audio is given.
"""

import os
from pathlib import Path

from srefuse.corpus.check import check_corpus, set_names
from srefuse.corpus.findings import describe
from srefuse.corpus.layout import ADAPT, SETS, is_data_dir
from srefuse.corpus.reading import read_set
from srefuse.corpus.recordings import Inspector
from srefuse.corpus.settings import AudioSettings
from srefuse.errors import InputError, run_program
from srefuse.files.problems import Problems
from srefuse.options import Parser, positive_integer


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    audio = parser.add_mutually_exclusive_group()
    audio.add_argument("--no-audio", action="store_true", help="check only the tables of each set")
    audio.add_argument("--decode", action="store_true", help="decode all the audio, not only its headers")
    parser.add_argument("--channel", metavar="A|B|...|mix", default="", help="where reco2channel names none")
    parser.add_argument("--nj", type=positive_integer, default=os.cpu_count() or 1, help="parallel jobs")
    options = parser.parse()
    folder, problems, notes = options.folder.resolve(), Problems(), list[str]()
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    has_sets = any((folder / name).is_dir() for name in SETS)
    inspector = Inspector(AudioSettings(options.channel, False, options.decode), options.nj)
    if options.no_audio:
        for path in [folder / name for name in set_names(folder)] if has_sets else [folder]:
            if path.name != ADAPT or is_data_dir(path):
                read_set(path, problems, notes, is_labelled=path.name != ADAPT)
    elif has_sets:
        _, notes = check_corpus(folder, set_names(folder), inspector, problems)
    else:
        data = read_set(folder, problems, notes, is_labelled=folder.name != ADAPT)
        data = inspector.measure(data, folder.name, problems, notes)
        notes = notes if problems else describe({folder.name: data}) + notes
    problems.raise_any(shown=None)
    print(*notes, f"{folder}: no problems", sep="\n")


if __name__ == "__main__":
    run_program(main)
