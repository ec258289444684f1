"""What --corpus names, and whether that is the corpus which a work folder already holds."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from srefuse.corpus.layout import is_complete
from srefuse.corpus.paths import fits_in_a_table
from srefuse.corpus.stamps import load_record
from srefuse.engine.digests import file_digest
from srefuse.errors import InputError, unknown
from srefuse.files.problems import Problems
from srefuse.files.tables import read_table
from srefuse.sources import find_recipe
from srefuse.stages.work import Work

FOLDER_BUILDER = "folder"
SHARED_AUDIO = 0.5  # the share of its recordings that a corpus keeps when it is moved and edited


class Corpus(NamedTuple):
    builder: str  # local/prepare_<builder>.py makes its sets; "" if the folder has them
    folder: Path | None = None  # the user's

    def __str__(self) -> str:
        return str(self.folder or self.builder)


def builder_script(name: str) -> Path:
    return find_recipe() / "local" / f"prepare_{name}.py"


def named_corpora() -> list[str]:
    """The names that --corpus takes: one for each local/prepare_<name>.py."""
    names = (path.stem.removeprefix("prepare_") for path in (find_recipe() / "local").glob("prepare_*.py"))
    return sorted(name for name in names if name != FOLDER_BUILDER)


def find_corpus(corpus: str, work: Path, settings: Mapping[str, Any] | None = None) -> Corpus:
    """The corpus that a name or a path stands for. Without `settings`, the [corpus] table, its builder may differ."""
    found = _find(corpus, work, settings or {})
    for name in ("pattern", "same_speakers"):
        if settings and settings.get(name) and found.builder != FOLDER_BUILDER:
            raise InputError(f"corpus.{name} is for a folder of your own audio, and {found.builder} has its own labels")
    return found


def _find(corpus: str, work: Path, settings: Mapping[str, Any]) -> Corpus:
    named = named_corpora()
    if corpus.lower() in named and (corpus in named or not Path(corpus).exists()):
        return Corpus(corpus.lower())
    folder, work = Path(os.path.expanduser(corpus)).resolve(), work.resolve()  # noqa: PTH111 (Path's fails on ~nobody)
    if not corpus.strip():
        raise InputError(f"the corpus is empty text; name a folder or one of: {', '.join(named)}")
    if not folder.exists():
        hint = "" if "/" in corpus else f", and it is an {unknown('corpus', corpus, named)}"
        raise InputError(f"there is no folder {folder}{hint}")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; a corpus is a folder")
    if work.is_relative_to(folder) or any(folder.is_relative_to(work / name) for name in ("data", "corpus", "exp")):
        raise InputError(f"the corpus {folder} and the work folder {work} overlap; choose another --work")
    for path in (folder, work):
        if not fits_in_a_table(path):
            raise InputError(f"{str(path)!a}: wav.scp cannot hold this name; rename the folder")
    if is_complete(folder, settings):
        return Corpus("", folder)
    if any((folder / name / "SPEAKERS.TXT").exists() for name in ("", "LibriSpeech")):
        return Corpus("librispeech", folder)
    return Corpus(FOLDER_BUILDER, folder)


def claim_for(work: Work, corpus: Corpus) -> None:
    """Note the folder's corpus. Another one is refused, as it would overwrite the results of the first."""
    run = work.store.read("run")
    if (last := run.get("corpus")) == str(corpus):
        return
    if last and work.has_set("background") and not _is_same(work, corpus, last):
        raise InputError(
            f"{work.path} holds the work on another corpus, {last}: give {corpus} a folder of its own with --work"
        )
    work.store.write("run", run | {"corpus": str(corpus)})


def _is_same(work: Work, corpus: Corpus, last: str) -> bool:
    """Whether the corpus is the last one in a new place: an exact copy, or moved and perhaps edited."""
    if corpus.builder not in ("", FOLDER_BUILDER) or corpus.folder is None:
        return last == corpus.builder or built_by(work) == corpus.builder
    if not Path(last).is_absolute():
        return False
    if (before := _layout(Path(last))) and before != _layout(corpus.folder):
        return False
    tables = filter(Path.exists, (work.path / "data" / name / "reco2stamp" for name in ("background", "dev", "eval")))
    known = {stamp.partition("-")[0] for table in tables for stamp in read_table(table).values()}
    return len(known & _audio_digests(work, corpus.folder)) >= (1 if before else SHARED_AUDIO) * len(known)


def built_by(work: Work) -> str | None:
    """The builder that wrote WORK/corpus."""
    return load_record(work.path / "corpus" / ".built.json").get("builder")


def _files(folder: Path) -> list[Path]:
    found = (Path(place, name) for place, _, names in os.walk(folder, followlinks=True) for name in names)
    return [path for path in found if not path.name.startswith(".") and path.is_file()]


def _layout(folder: Path) -> dict[Path, str]:
    """Each file's name, with the digest of each table but wav.scp, whose paths a copy may have changed."""
    from srefuse.files.audio import SUFFIXES

    return {
        path.relative_to(folder): "" if path.suffix.lower() in {*SUFFIXES, ".scp", ".ark"} else file_digest(path)
        for path in _files(folder)
    }


def _audio_digests(work: Work, folder: Path) -> set[str]:
    from srefuse.corpus.reading import read_set
    from srefuse.corpus.recordings import Inspector, Recording
    from srefuse.corpus.settings import AudioSettings, checked
    from srefuse.files.audio import SUFFIXES

    files = _files(folder)
    locations = [str(path) for path in files if path.suffix.lower() in SUFFIXES]
    for table in (path for path in files if path.name == "wav.scp"):
        locations += [source.location for source in read_set(table.parent, Problems()).source.values()]
    findings = Inspector(checked(work.config["corpus"], AudioSettings), work.jobs.count).inspect(locations)
    return {found.content for found in findings.values() if isinstance(found, Recording)}
