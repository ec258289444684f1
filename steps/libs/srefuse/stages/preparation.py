"""Stage 0's first step: build a corpus's sets if it has none, check them, and write their tables in WORK/data."""

import importlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from srefuse.corpus import stamps
from srefuse.corpus.layout import ADAPT, COHORT, SETS
from srefuse.corpus.table_names import FOLDERS, TABLES
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.manifests import Manifest
from srefuse.engine.store import ABSENT
from srefuse.errors import InputError
from srefuse.files.datadir import listed_files
from srefuse.files.problems import Problems
from srefuse.stages.corpora import FOLDER_BUILDER, Corpus, builder_script, built_by, claim_for
from srefuse.stages.work import Work

if TYPE_CHECKING:
    from srefuse.corpus.recordings import Inspector

STEP = "local/prepare.py"
DERIVED = ("spk2utt", "utt2dur", "reco2stamp")  # they follow from the other tables
SCORED_FROM = ("reco2stamp", "segments", "utt2spk", "spk2gender", "enroll")  # a change outdates a set's scores


@dataclass(eq=False)
class Table(Artifact):
    """One table of a set. Its `settings` are the digest of the text that the corpus gives it."""

    corpus_changed_at: int = 0

    def last_change(self, has_history: bool) -> int:
        return max(self.corpus_changed_at, super().last_change(has_history)) if self.settings or has_history else 0

    def announce(self) -> None:
        """Stage 0's notes name all the user's tables together."""


def prepare(work: Work, corpus: Corpus) -> list[str]:
    """Bring the sets up to date, and return the notes on them."""
    claim_for(work, corpus)
    root, built = _built_corpus(work, corpus) if corpus.builder else (corpus.folder, None)
    assert root is not None
    installed = tables_manifest(work, corpus)
    if installed.is_wanted() or installed.content["roots"][0] != str(root):
        read = _install(work, root, _inspector(work), installed.content.get("outputs", {}))
        installed.write(
            (built.content["read"] if built else {}) | read.pop("states"),
            roots=[str(path) for path in (root, corpus.folder) if path],
            corpus=[corpus.builder, str(corpus.folder or "")],
            **read,
        )
    return installed.content["notes"]


def tables_manifest(work: Work, corpus: Corpus | None = None) -> Manifest:
    """What stands for all that this step wrote. Without `corpus`, it is that of the corpus which was last prepared."""
    path = work.path / "data" / ".tables.json"
    if corpus is None:
        builder, folder = Manifest(work, path, Stage.DATA, STEP).content.get("corpus", ["", ""])
        corpus = Corpus(builder, Path(folder) if folder else None)

    def outputs() -> dict[str, str]:
        paths = [*_installed_tables(work), work.path / "data" / "notes.txt"]
        return {work.store.name_of(path): work.store.digest(path) for path in paths}

    code: list[str | Path] = [*_builder_code(corpus), "corpus.check", "stages.preparation"]
    return Manifest(work, path, Stage.DATA, STEP, _settings(work, corpus), code, outputs=outputs)


def users_tables(work: Work) -> list[Path]:
    return [path for path in _installed_tables(work) if Artifact(work, path, Stage.DATA, STEP).is_foreign]


def _settings(work: Work, corpus: Corpus) -> dict[str, Any]:
    return {"--corpus": str(corpus), "corpus": work.config["corpus"]}


def _builder_code(corpus: Corpus) -> list[Path]:
    return [builder_script(corpus.builder)] if corpus.builder else []


def _inspector(work: Work) -> "Inspector":
    """The one Inspector of this step, so that a builder's findings serve the check too."""
    from srefuse.corpus.recordings import Inspector
    from srefuse.corpus.settings import AudioSettings, checked

    def make(cache: Path) -> Inspector:
        return Inspector(checked(work.config["corpus"], AudioSettings), work.jobs.count, cache, force=work.force)

    return work.once(work.path / "data" / ".recordings.json", make)


# Building a corpus with sets in WORK/corpus


def _built_corpus(work: Work, corpus: Corpus) -> tuple[Path, Manifest]:
    """The folder with the sets. One that a work folder in `reuse` has built is read where it is."""
    own = built_manifest(work, corpus)
    if not own.is_wanted():
        return work.path / "corpus", own
    for store in () if work.force else work.lenders:
        lender = Work(store.path, is_dry=True)
        lender.config = work.config | {"reuse": []}
        if (lent := built_manifest(lender, corpus)).is_current():
            return store.path / "corpus", lent
    _build(work, corpus, own)
    return work.path / "corpus", own


def built_manifest(work: Work, corpus: Corpus) -> Manifest:
    def outputs() -> dict[str, str]:
        out = work.path / "corpus"
        files = {path: path.is_relative_to(out / "audio") for path in out.rglob("[!.]*") if path.is_file()}
        return {
            work.store.name_of(path): str(path.stat().st_size) if is_audio else work.store.digest(path)
            for path, is_audio in files.items()
        }

    path = work.path / "data" / ".built.json"
    return Manifest(work, path, Stage.DATA, STEP, _settings(work, corpus), _builder_code(corpus), outputs=outputs)


def _build(work: Work, corpus: Corpus, manifest: Manifest) -> None:
    """A builder is `build(out, settings)` in local/prepare_<name>.py. It may return the states of what it read."""
    out, last_builder = work.path / "corpus", built_by(work)
    if last_builder is None and any(out.glob("[!.]*")):
        raise InputError(f"{out} holds files that stage 0 did not make; move them, or choose another --work")
    made = manifest.content.get("outputs", {})
    for name, digest in manifest.outputs().items() if made and not work.force else ():
        if made.get(name) != digest:
            raise InputError(
                f"{work.path / name} is not a file that the recipe wrote. Remove it, or give --force, to have the "
                f"corpus built again; your own tables belong in {work.path / 'data'}"
            )
    manifest.remove()
    stamps.save_record(out / ".built.json", {"builder": corpus.builder})

    script = builder_script(corpus.builder)
    if str(script.parent) not in sys.path:
        sys.path.insert(0, str(script.parent))
    builder = importlib.import_module(script.stem)
    keeps_audio = getattr(builder, "KEEPS_AUDIO", False) and last_builder == corpus.builder
    for path in out.glob("[!.]*"):
        if not path.is_dir() or path.is_symlink():
            path.unlink()
        elif not (path.name == "audio" and keeps_audio):
            shutil.rmtree(path)
    os.environ["SREFUSE_NJ"] = str(work.jobs.count)
    settings = dict(work.config["corpus"])
    if corpus.builder == "librispeech" and corpus.folder:
        settings["librispeech_root"] = str(corpus.folder)
    source = (corpus.folder, _inspector(work)) if corpus.builder == FOLDER_BUILDER else ()
    manifest.write(builder.build(out, settings, *source) or {})


# Writing the tables in WORK/data


def _install(work: Work, root: Path, inspector: "Inspector", before: Mapping[str, str]) -> dict[str, Any]:
    """Check the sets under `root` and write their tables. Returns the notes, and the states of the files read."""
    from srefuse.corpus.check import check_corpus, set_names
    from srefuse.corpus.install import forget_problems, stop_at_problems

    data, names, problems = work.path / "data", set_names(root), Problems()
    states = stamps.file_states([root, root / "notes.txt", *(root / name for name in names)])
    sets, notes = check_corpus(root, names, inspector, problems)
    stop_at_problems(problems, data)
    notes = _lines(root / "notes.txt") + notes
    dropped = sorted({*_lines(root / "dropped.txt"), *inspector.dropped})
    _convert_ledger(work)
    changed_at = max(map(stamps.changed_at, (states | inspector.states).values()))

    def write(texts: Mapping[Path, str | None], is_replaceable: bool = True) -> list[str]:
        """Write each table, or remove it for None. Returns the names of the user's, which stay."""
        tables = {
            Table(work, path, Stage.DATA, STEP, text and stamps.digest_of(text), (), (), None, is_replaceable): text
            for path, text in texts.items()
        }
        for table in tables:
            table.corpus_changed_at = changed_at
        return [str(table.path.relative_to(data)) for table, text in tables.items() if not _put(table, text)]

    texts: dict[Path, str | None] = dict.fromkeys(_installed_tables(work))
    texts |= {data / name / table: text for name in names for table, text in sets[name].tables().items()}
    derived = {path: texts.pop(path) for path in list(texts) if path.name in DERIVED and path.parent.parent == data}
    own = write(texts)
    if own:  # the user's tables count, so they are checked too, and the derived ones must describe them
        names = [name for name in set_names(data) if name in names or work.has_set(name)]
        sets, _ = check_corpus(data, names, inspector, problems, is_installed=True)
        problems.advise(f"you have edited {', '.join(own)} in {data}: remove a table to get the corpus's own again")
        stop_at_problems(problems, data)
        for name in names:
            tables = sets[name].tables()
            follows = [*DERIVED, "wav.scp"] if f"{name}/reco2channel" in own else DERIVED  # a line names its channel
            derived |= {data / name / table: tables[table] for table in follows}
    own += write(derived)
    if own:
        notes.append(f"using your own {', '.join(sorted(set(own)))} in {data}; remove one to get the corpus's again")
    lists = {data / "notes.txt": notes, data / "dropped.txt": dropped}
    write({path: "".join(f"{line}\n" for line in lines) or None for path, lines in lists.items()}, False)
    forget_problems(data)
    _remove_outdated_scores(work, before)
    states |= {path: state for path, state in inspector.states.items() if not path.startswith(f"{data}/")}
    return {"notes": notes, "states": states}


def _put(table: Table, text: str | None) -> bool:
    """Make the table hold the text, or be absent for None. Returns False where the user's table stands instead."""
    if text is None:
        if table.is_foreign and table.work.force and "digest" in table.record:
            table.clear_way()
        table.remove()
        return not (table.is_foreign and table.is_replaceable and table.is_users())
    if table.digest != ABSENT and table.path.read_bytes() == text.encode():
        table.finish(table.new_record(table.digest, 0.0))  # the file keeps its date, on which a user's file is judged
    elif table.work.force or not table.is_users():
        with table.writing() as temporary:
            temporary.write_text(text, encoding="utf-8")
    return not table.is_foreign


def _installed_tables(work: Work) -> Iterator[Path]:
    for folder in (work.path / "data" / name for name in (*SETS, COHORT, ADAPT)):
        yield from filter(Path.is_file, (folder / table for table in dict.fromkeys([*TABLES, *DERIVED])))
        yield from (path for name in FOLDERS for path in listed_files(folder / name))


def _remove_outdated_scores(work: Work, before: Mapping[str, str]) -> None:
    """A run remakes only the scores of its own systems and conditions. Those of others must not stay among them."""
    changed = [name.split("/")[1:] for name, old in before.items() if work.store.digest(work.path / name) != old]
    sets = {parts[0] for parts in changed if parts[1:] and parts[1] in SCORED_FROM}
    for path in (work.path / "exp" / "scores").glob("*/*/[!.]*"):
        set_name = path.parent.name
        if sets & {"background", COHORT, set_name} or [set_name, "trials", path.name] in changed:
            Artifact(work, path, Stage.DATA, STEP).remove()


def _convert_ledger(work: Work) -> None:
    """0.2.0 listed the digests of its tables in one file. Without records, they would pass for the user's."""
    ledger = work.path / "data" / ".written.json"
    if ledger.exists():
        hashes = stamps.load_record(ledger).get("files", {})
        for path in [*_installed_tables(work), ledger.with_name("notes.txt"), ledger.with_name("dropped.txt")]:
            digest = work.store.digest(path)
            if path.suffix == ".txt" or digest in hashes.get(str(path.relative_to(ledger.parent)), ()):
                work.store.write(work.store.name_of(path), {"digest": digest})
        ledger.unlink()


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []
