#!/usr/bin/env python3
"""Stage 0: check a corpus and write WORK/data/<set>/.

CORPUS is demo, librispeech, sre04, sre06, or a folder: one with background/, dev/ and eval/, a single Kaldi data
directory, or one folder of audio a speaker. The settings are the [corpus] table of WORK/config.toml.
"""

import importlib
import os
import shutil
import sys
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import srefuse
from srefuse.corpus import stamps
from srefuse.corpus.paths import fits_in_a_table
from srefuse.engine.lock import lock_work
from srefuse.errors import InputError, run_program, unknown
from srefuse.options import Parser, positive_integer

if TYPE_CHECKING:
    from srefuse.corpus.recordings import Inspector

LOCAL = Path(__file__).resolve().parent
LIBRARY = Path(srefuse.__file__).resolve().parent
NAMED = ("demo", "librispeech", "sre04", "sre06")  # each is built by local/prepare_<name>.py


def read_settings(work: Path) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for path in (LOCAL.parent / "conf" / "default.toml", work / "config.toml"):
        try:
            settings |= tomllib.loads(path.read_text("utf-8-sig")).get("corpus", {}) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: {error}") from error
    return settings


def find_corpus(corpus: str, work: Path) -> tuple[str, Path | None]:
    """The builder's name, or "" if the corpus needs none, and the user's folder."""
    if corpus.lower() in NAMED and (corpus in NAMED or not Path(corpus).exists()):
        return corpus.lower(), None
    folder = Path(os.path.expanduser(corpus)).resolve()  # noqa: PTH111 (Path.expanduser fails on ~nobody-here)
    if not corpus.strip():
        raise InputError(f"the corpus is empty text; name a folder or one of: {', '.join(NAMED)}")
    if not folder.exists():
        hint = "" if "/" in corpus else f", and it is an {unknown('corpus', corpus, NAMED)}"
        raise InputError(f"there is no folder {folder}{hint}")
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; a corpus is a folder")
    if work.is_relative_to(folder) or any(folder.is_relative_to(work / name) for name in ("data", "corpus", "exp")):
        raise InputError(f"the corpus {folder} and the work folder {work} overlap; choose another --work")
    if any(
        (folder / name / table).exists() for name in ("background", "dev", "eval") for table in ("wav.scp", "utt2spk")
    ):
        return "", folder
    if any((folder / name / "SPEAKERS.TXT").exists() for name in ("", "LibriSpeech")):
        return "librispeech", folder
    return "folder", folder


def code_files() -> list[Path]:
    """The recipe's own modules that have been imported."""
    paths = (
        Path(name).resolve()
        for module in list(sys.modules.values())
        if (name := getattr(module, "__dict__", {}).get("__file__"))
    )
    return sorted({path for path in paths if path.is_relative_to(LOCAL) or path.is_relative_to(LIBRARY)})


def contents(out: Path) -> str:
    files = (path for path in out.rglob("[!.]*") if path.is_file())
    return stamps.digest_of({str(path.relative_to(out)): path.stat().st_size for path in files})


def build(name: str, folder: Path | None, out: Path, settings: dict[str, Any], inspector: "Inspector") -> None:
    """Build a corpus with sets in `out`. A builder may return the states of the files that it read."""
    record_path = out / ".built.json"
    if out.exists() and not record_path.exists() and any(out.glob("[!.]*")):
        raise InputError(f"{out} holds files that stage 0 did not make; move them, or choose another --work")
    was_same_builder = stamps.load_record(record_path).get("builder") == name
    stamps.save_record(record_path, {"builder": name})
    for path in out.glob("[!.]*"):
        if not path.is_dir() or path.is_symlink():
            path.unlink()
        elif not (path.name == "audio" and name == "librispeech" and was_same_builder):  # it tends its own
            shutil.rmtree(path)
    source = (folder, inspector) if name == "folder" else ()
    inputs = importlib.import_module(f"prepare_{name}").build(out, settings, *source)
    record = {
        "builder": name,
        "settings": stamps.digest_of([folder, settings]),
        "inputs": inputs or {},
        "code": {str(path): stamps.content_digest(path) for path in code_files()},
        "contents": contents(out),
    }
    stamps.save_record(record_path, record)


def is_built(name: str, folder: Path | None, out: Path, settings: dict[str, Any]) -> bool:
    record = stamps.load_record(out / ".built.json")
    return (
        (record.get("builder"), record.get("settings")) == (name, stamps.digest_of([folder, settings]))
        and all(stamps.content_digest(Path(path)) == content for path, content in record["code"].items())
        and stamps.are_unchanged(record["inputs"])
        and record["contents"] == contents(out)
    )


def prepare(corpus: str, work: Path, jobs: int, force: bool) -> list[str]:
    settings = read_settings(work)
    name, folder = find_corpus(corpus, work)
    for path in (folder, work):
        if not fits_in_a_table(path):
            raise InputError(f"{str(path)!a}: wav.scp cannot hold this name; rename the folder")
    if name == "librispeech" and folder:
        settings["librispeech_root"] = str(folder)
    out, data = work / "corpus", work / "data"
    needs_build = bool(name) and (force or not is_built(name, folder, out, settings))
    request = stamps.digest_of([name, folder, settings, work, LOCAL, LIBRARY])
    done = stamps.load_record(data / ".done.json")
    if not (force or needs_build) and done.get("request") == request and stamps.are_unchanged(done["files"]):
        return done["notes"]

    from srefuse.corpus.recordings import Inspector
    from srefuse.corpus.settings import AudioSettings, checked

    inspector = Inspector(checked(settings, AudioSettings), jobs, data / ".recordings.json", force=force)
    (data / ".done.json").unlink(missing_ok=True)
    if needs_build:
        os.environ["SREFUSE_NJ"] = str(jobs)
        build(name, folder, out, settings, inspector)

    from srefuse.corpus.install import install

    notes, files = install(out if name or folder is None else folder, data, inspector, force)
    files |= stamps.file_states(code_files())
    stamps.save_record(data / ".done.json", {"request": request, "files": files, "notes": notes})
    return notes


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("corpus", metavar="CORPUS")
    parser.add_argument("work", metavar="WORK", type=Path)
    jobs = os.environ.get("SREFUSE_NJ") or str(os.cpu_count() or 1)
    parser.add_argument("--nj", type=positive_integer, default=jobs, help="parallel jobs")
    force = bool(os.environ.get("SREFUSE_FORCE"))
    parser.add_argument("--force", action="store_true", default=force, help="redo it all, and replace edited tables")
    options = parser.parse()
    find_corpus(options.corpus, options.work.resolve())  # before the lock, which must not be put inside a corpus
    lock_work(options.work.resolve())
    for note in prepare(options.corpus, options.work.resolve(), options.nj, options.force):
        print(f"  {note}")


if __name__ == "__main__":
    run_program(main)
