"""Which file of a user's data directory is which table."""

import difflib
import os
import re
from collections.abc import Container
from pathlib import Path

from srefuse.files.problems import Problems

TABLES = (
    *("wav.scp", "segments", "reco2channel", "utt2spk", "spk2utt", "spk2gender"),
    *("utt2session", "utt2handset", "text", "corpus.ctm", "nist_ids"),
)
FOLDERS = ("enroll", "trials", "trial_subsets", "subsets")
PROTOCOL = ("enroll", "trials", "trial_subsets", "nist_ids")
LABELS = ("utt2spk", "spk2utt", "spk2gender", "subsets", *PROTOCOL)
ENDINGS = re.compile(r"(\.(txt|csv|tsv|lst|list|gz))+$", re.IGNORECASE)  # as editors and spreadsheets add them
SYNONYMS = {"speaker": "spk", "utterance": "utt", "recording": "reco", "sex": "gender", "_to_": "2"}
OTHER_NAMES = {"enrol": "enroll", "trial": "trials", "veritest": "trials", "veritest2": "trials"}
DERIVED = ("utt2dur", "reco2dur", "reco2stamp", "utt2num_frames", "frame_shift")  # the audio itself says as much
NEAR = 0.85  # the likeness from which a name is taken for a slip of the hand


def _spelling(name: str) -> str:
    name = ENDINGS.sub("", name).lower()
    for word, short in SYNONYMS.items():
        name = name.replace(word, short)
    name = re.sub(r"[\W_]", "", name)
    return OTHER_NAMES.get(name, name)


SPELLINGS = {_spelling(name): name for name in (*TABLES, "words.ctm", *FOLDERS)}


def table_meant(name: str) -> str | None:
    """The table that a file's name stands for, whatever its letter case, punctuation and ending."""
    return SPELLINGS.get(_spelling(name))


def entries(folder: Path) -> list[Path]:
    """What a folder holds, without hidden files and editors' backups."""
    paths = folder.iterdir() if folder.is_dir() and os.access(folder, os.R_OK) else ()
    return sorted(p for p in paths if p.name[0] != "." and not p.name.endswith(("~", ".bak", ".orig")))


def find_tables(
    folder: Path, problems: Problems, notes: list[str], ignored: Container[str] = ()
) -> tuple[dict[str, Path], list[str]]:
    """({table: its file or folder}, the names of the folder's other files and of its `ignored` tables).

    A name that is only spelled another way is used. One that looks mistyped is a fault, unless the table is there.
    """
    found, others = dict[str, Path](), list[Path]()
    for path in sorted(entries(folder), key=lambda path: path.name != table_meant(path.name)):
        table = table_meant(path.name)
        is_misfit = table not in FOLDERS if path.is_dir() else table in FOLDERS[2:]  # enroll and trials may be either
        if table and table in ignored:
            others.append(path)
        elif table is None or is_misfit or (folder / table == found.get(table)):
            others += [path] if path.is_file() and path.name not in DERIVED else []
        elif found.setdefault(table, path) != path:
            problems.add(f"{found[table]} and {path.name} could each be {table}; give one of them that name")
        elif path.name != table:
            notes.append(f"read {path} as {table}")
    from srefuse.files.audio import SUFFIXES  # it brings in numpy

    recordings = {path.stem for path in others if path.suffix.lower() in SUFFIXES}
    others = [path for path in others if path.stem not in recordings]  # nor is a recording's transcript a table
    missing = [spelling for spelling, table in SPELLINGS.items() if table not in found and table not in ignored]
    for path in others:
        spelling = "trials" if path.name.lower().startswith("trials") else _spelling(path.name)
        if near := difflib.get_close_matches(spelling, missing, 1, NEAR):
            problems.add(f"{path} is no table's name; if it is {SPELLINGS[near[0]]}, rename it, and otherwise move it")
    return found, [path.name for path in others]
