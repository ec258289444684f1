"""Put a checked corpus into WORK/data, around the user's edits and the files of later stages."""

from collections.abc import Iterable
from pathlib import Path

import xxhash

from srefuse.corpus import stamps
from srefuse.corpus.check import check_corpus, set_names
from srefuse.corpus.reading import FOLDERS, table_paths
from srefuse.corpus.recordings import Inspector
from srefuse.files.atomic import write_text
from srefuse.files.problems import Problems

DERIVED = ("spk2utt", "utt2dur", "reco2stamp")  # they follow from the other tables


class Installer:
    """Its ledger holds the hashes of what it wrote, which is how it tells its own files from edited ones."""

    def __init__(self, data: Path, force: bool) -> None:
        self.data, self.force = data, force
        self.ledger_path = data / ".written.json"
        self.ledger: dict[str, list[str]] = stamps.load_record(self.ledger_path).get("files", {})

    def write(self, texts: dict[str, str | None]) -> list[str]:
        """Write each file, or remove it for None. Returns the names of those left as the user edited them."""
        changes, edited, settled = {}, [], {}
        for name, text in texts.items():
            present = stamps.content_digest(self.data / name)
            wanted = None if text is None else xxhash.xxh3_128_hexdigest(text.encode())
            if not (self.force or present in (None, wanted, *self.ledger.get(name, ()))):
                edited.append(name)
                continue
            settled[name] = [wanted] if wanted else []
            if present != wanted:
                changes[name] = text
        # Until the end, old and new both count as ours: a kill must not make either look like an edit.
        self._save({name: [*self.ledger.get(name, ()), *hashes] for name, hashes in settled.items()})
        for name, text in changes.items():
            path = self.data / name
            for leftover in path.parent.glob(".[0-9]*.*"):
                if leftover.name.split(".", 2)[2] == path.name:
                    leftover.unlink()
            if text is None:
                path.unlink()
            else:
                write_text(path, text)
        self._save(settled)
        return edited

    def _save(self, entries: dict[str, list[str]]) -> None:
        self.ledger = {name: hashes for name, hashes in (self.ledger | entries).items() if hashes}
        stamps.save_record(self.ledger_path, {"files": self.ledger})


def install(root: Path, data: Path, inspector: Inspector, force: bool) -> tuple[list[str], dict[str, str]]:
    """Check the corpus under `root` and install it. Returns the notes, and the state of each file they rest on."""
    names, problems = set_names(root), Problems()
    states = stamps.file_states([root / "cohort", root / "notes.txt", *_watched(root, names, ["words.ctm"])])
    sets, notes = check_corpus(root, names, inspector, problems)
    stop_at_problems(problems, data)
    notes = _lines(root / "notes.txt") + notes
    dropped = sorted({*_lines(root / "dropped.txt"), *inspector.dropped})

    installer = Installer(data, force)
    texts: dict[str, str | None] = {name: None for name in installer.ledger if _is_inside(name)}
    texts |= {f"{name}/{table}": text for name in names for table, text in sets[name].tables().items()}
    derived = {name: texts.pop(name) for name in list(texts) if name.partition("/")[2] in DERIVED}
    present = [str(path.relative_to(data)) for name in names for path in table_paths(data / name) if path.exists()]
    own = installer.write(texts) + [name for name in present if name not in texts and name not in derived]
    if own:  # the user's tables count, so they are checked too, and the derived ones must describe them
        sets, _ = check_corpus(data, names, inspector, problems, is_installed=True)
        problems.advise("these tables were edited in the work folder; --force restores those that the corpus has")
        stop_at_problems(problems, data)
        tables = {name: sets[name].tables() for name in names}
        derived |= {f"{name}/{table}": tables[name][table] for name in names for table in DERIVED}
    own += installer.write(derived)
    if own:
        notes.append(f"using your own {', '.join(sorted(own))} in {data}; --force restores what the corpus has")

    for name, lines in (("notes.txt", notes), ("dropped.txt", dropped)):
        if lines:
            write_text(data / name, "".join(f"{line}\n" for line in lines))
        else:
            (data / name).unlink(missing_ok=True)
    (data / "problems.txt").unlink(missing_ok=True)
    return notes, states | inspector.states | stamps.file_states([data / "notes.txt", *_watched(data, names, DERIVED)])


def stop_at_problems(problems: Problems, data: Path) -> None:
    """Where the message must leave some out, a file has them all."""
    if list(problems.lines()) != (lines := list(problems.lines(None))):
        write_text(data / "problems.txt", "".join(f"{line}\n" for line in lines).encode(errors="replace").decode())
        problems.advise(f"the full list is in {data / 'problems.txt'}")
    if any(":1: " in line for line in lines):
        problems.advise("if a table's first line is a title or header, remove it or start it with #")
    problems.raise_any()


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []


def _watched(root: Path, names: list[str], more: Iterable[str]) -> list[Path]:
    others = [*FOLDERS, *more]
    return [path for name in names for path in (*table_paths(root / name), *(root / name / n for n in others))]


def _is_inside(name: str) -> bool:
    """A work folder may come from someone else, so its ledger is not trusted to name files elsewhere."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts
