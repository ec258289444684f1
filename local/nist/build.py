"""From a file of paths to a corpus folder, or from an evaluation's lists to its trials alone."""

from pathlib import Path
from typing import Any

from nist.catalog import conditions_of
from nist.evaluation import read_evaluation
from nist.library import Library, describe, no_trials
from nist.output import summarize, write_lines, write_nist_ids, write_protocol, write_sides
from nist.paths import Roles, read_paths
from nist.roles import assign
from nist.tree import Tree
from srefuse.corpus.stamps import file_states
from srefuse.errors import InputError
from srefuse.options import Parser


def build_corpus(out: Path, settings: dict[str, Any], evaluation: str, paper: Roles) -> dict[str, str]:
    """Write the sets, and return the state of each folder and file searched, so that stage 0 can tell a change."""
    library = Library(read_paths(settings, evaluation, paper), evaluation)
    states = file_states([library.paths.file, *(path for tree in library.trees.values() for path in tree.searched)])
    library.announce()
    corpora, shares = assign(library)
    for name, corpus in corpora.items():
        corpus = corpus.with_kaldi_ids()
        write_sides(out / name, corpus, library.notes)
        write_protocol(out / name, corpus)
        if name == "eval":
            write_nist_ids(out / name, corpus)
        library.notes += summarize(name, corpus)
    for share, sides in shares.items():
        write_lines(out / "background" / "subsets" / share, sorted(side.kaldi_id() for side in sides))
    write_lines(out / "notes.txt", library.notes)
    return states


def build_lists(out: Path, roots: list[Path], evaluation: str) -> None:
    if out.exists() and not (out / "nist_ids").exists() and any(out.iterdir()):  # OUT was forgotten: this is a root
        raise InputError(f"{out} holds other files; the last argument is a new folder for the lists")
    tree, notes = Tree(evaluation, roots), list[str]()
    print(*describe(tree, with_audio=False), sep="\n", flush=True)
    corpus = read_evaluation(tree, notes)
    if not corpus.trials:
        raise InputError(no_trials(tree, notes))
    corpus = corpus.for_conditions(corpus.trials)
    write_nist_ids(out, corpus)
    for stale in (*out.glob("trials/*-*"), *out.glob("trial_subsets/*.common")):
        if stale.stem in conditions_of(evaluation):
            stale.unlink()
    write_protocol(out, corpus)
    notes += summarize(tree.title, corpus)
    write_lines(out / "notes.txt", notes)
    print(*notes, sep="\n")


def lists_program(description: str | None, evaluation: str) -> None:
    parser = Parser(description=description, usage="%(prog)s --lists-only ROOT... OUT")
    parser.add_argument("--lists-only", action="store_true", help="write enroll/ and trials/, without any audio")
    parser.add_argument("roots", nargs="+", type=Path, metavar="ROOT", help="a folder with lists or keys, or a key")
    parser.add_argument("out", type=Path, metavar="OUT", help="a new folder, or one that this program wrote")
    options = parser.parse()
    if not options.lists_only:
        parser.error(f"add --lists-only, or prepare everything: ./run.sh --corpus {evaluation} --set corpus.paths=FILE")
    build_lists(options.out, options.roots, evaluation)
