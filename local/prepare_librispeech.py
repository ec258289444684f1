"""LibriSpeech (Panayotov, Chen, Povey and Khudanpur, 2015; CC BY 4.0) as an SRE-style corpus.

A side is a run of consecutive utterances of one chapter, and a chapter stands for a recording session.
"""

import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from tqdm import tqdm

from download import MD5, fetch, local_copy
from protocol import ProtocolSettings, sessions_of, split_speakers, spread, write_protocol
from srefuse.arrays import RATE
from srefuse.corpus import stamps
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.install import stop_at_problems
from srefuse.corpus.layout import ADAPT, COHORT, by_role, role_of
from srefuse.corpus.recordings import DROP_HINT
from srefuse.corpus.settings import checked
from srefuse.corpus.sources import read_adapt
from srefuse.corpus.table_names import entries
from srefuse.errors import InputError, unknown
from srefuse.files import audio, tables
from srefuse.files.atomic import replacing
from srefuse.files.datadir import GENDERS, Segment
from srefuse.files.problems import Problems
from srefuse.numerics import channel

KEEPS_AUDIO = True  # between builds: `build` writes only the sides that have changed
ROLES = {"train": "background", "dev": "dev", "test": "eval"}  # by the start of a part's name


class Settings(ProtocolSettings, frozen=True):
    librispeech_root: str
    librispeech_parts: list[str]
    librispeech_url: str
    librispeech_downloads: str
    librispeech_telephone: bool
    drop_unreadable: bool


class Side(NamedTuple):
    files: list[Path]
    role: str


def build(out: Path, table: dict[str, Any]) -> dict[str, str]:
    settings, problems, notes = checked(table, Settings), Problems(), list[str]()
    root, parts = find_parts(settings, notes)
    states = stamps.file_states([root, root / "SPEAKERS.TXT"])
    pool, sides, unreadable = DataSet(), dict[str, Side](), list[str]()
    for part in parts:
        states |= stamps.file_states([root / part, *(root / part).glob("*"), *(root / part).glob("*/*")])
        for chapter in sorted(path for path in (root / part).glob("[0-9]*/[0-9]*") if path.is_dir()):
            sides |= add_chapter(pool, chapter, settings, states, problems, unreadable)
    genders = read_genders(root / "SPEAKERS.TXT", problems)
    pool.gender = {speaker: genders[speaker] for speaker in pool.speaker.values() if speaker in genders}
    if genders or not problems:
        for speaker in sorted(set(pool.speaker.values()) - genders.keys()):
            problems.add(f"{root / 'SPEAKERS.TXT'} gives no sex for reader {int(speaker[1:])}", "sex")
    if unreadable and settings.drop_unreadable:
        notes.append(f"dropped {len(unreadable)} unreadable recording(s); the first is {unreadable[0]}")
    elif unreadable:
        for message in unreadable:
            problems.add(message, "unreadable")
        problems.advise(DROP_HINT)
    if not sides and not problems:
        problems.add(f"{root} holds no <part>/<reader>/<chapter>/*.flac")
    given = Path(settings.librispeech_root or root).expanduser().resolve()
    unlabelled = added_adapt_set(sorted({given, root}), states, problems, notes)
    stop_at_problems(problems, out.parent / "data")

    speakers = pool.by_speaker().values()
    pool = pool.only(side for own in speakers for side in spread(sessions_of(pool, own), settings.max_sides))
    line = "a simulated telephone for each side" if settings.librispeech_telephone else "its own channel"
    notes.append(f"LibriSpeech at 8 kHz with {line}: up to {settings.max_sides} sides a speaker")
    render_all(out, pool, sides, settings, states)
    sets = {role: pool.only(name for name in pool.speaker if sides[name].role == role) for role in ROLES.values()}
    if not all(data.speaker for data in sets.values()):
        sets = split_speakers(pool, settings, notes)
    unlabelled.write(out / ADAPT)
    write_protocol(out, sets, settings, notes)
    return states


def added_adapt_set(homes: list[Path], states: dict[str, str], problems: Problems, notes: list[str]) -> DataSet:
    """The unlabelled set that a user has put in one of these folders. It is empty if there is none."""
    states |= stamps.file_states(homes)
    folders = (path for home in homes for path in entries(home) if path.is_dir())
    added = by_role([path for path in folders if role_of(path.name) in (ADAPT, COHORT)])
    if COHORT in added:
        notes.append(f"{added[COHORT]} is not used: LibriSpeech's cohort is drawn from its background")
    return read_adapt(added[ADAPT], states, problems, notes) if ADAPT in added else DataSet()


def find_parts(settings: Settings, notes: list[str]) -> tuple[Path, list[str]]:
    """The folder that holds the parts, and their names. Only without a local copy is anything downloaded."""
    wanted = list(dict.fromkeys(settings.librispeech_parts))
    for part in wanted or [""]:
        if part not in MD5:
            raise unknown("part of LibriSpeech", part, MD5)
    if not settings.librispeech_root:
        return fetch(wanted, settings.librispeech_url, settings.librispeech_downloads), wanted
    root = local_copy(settings.librispeech_root)
    present = [part for part in MD5 if (root / part).is_dir()]
    # Each role takes its wanted parts or, if the copy has none of them, the first that it does have.
    parts = []
    for prefix in ROLES:
        if any(part.startswith(prefix) for part in wanted):
            own = [part for part in present if part.startswith(prefix)]
            parts += [part for part in own if part in wanted] or own[:1]
    if set(parts) != set(wanted):
        absent = ", ".join(part for part in wanted if part not in present)
        notes.append(f"{root} lacks {absent}; using {', '.join(parts)}")
    return root, parts


def read_genders(path: Path, problems: Problems) -> dict[str, str]:
    """Each speaker's gender, from lines of `id | sex | part | minutes | name`."""
    rows = ([cell.strip().lower() for cell in line.split("|")] for line in tables.read_text(path, problems).split("\n"))
    return {_speaker(row[0]): GENDERS[row[1]] for row in rows if row[0].isdecimal() and row[1:] and row[1] in GENDERS}


def _speaker(reader: str) -> str:
    return f"s{int(reader):04d}"


def add_chapter(
    pool: DataSet, chapter: Path, settings: Settings, states: dict[str, str], problems: Problems, unreadable: list[str]
) -> dict[str, Side]:
    if not (chapter.name + chapter.parent.name).isdecimal():
        return {}
    files, transcripts = sorted(chapter.glob("[!.]*.flac")), sorted(chapter.glob("[!.]*.trans.txt"))
    states |= stamps.file_states(files + transcripts)
    text = {name: words for path in transcripts for name, words in tables.read_table(path, problems).items()}
    speaker, sides = _speaker(chapter.parent.name), dict[str, Side]()
    session = f"{speaker}-{int(chapter.name):06d}"
    runs: list[dict[Path, float]] = [{}]
    for path in files:
        try:
            with audio.opened(path) as file:
                seconds = audio.probe(file).seconds
        except InputError as error:
            unreadable.append(str(error))
            continue
        if runs[-1] and sum(runs[-1].values()) + seconds / 2 > settings.side_seconds:
            if len(runs) == settings.max_sides:
                break
            runs.append({})
        runs[-1][path] = seconds
    if len(runs) > 1 and sum(runs[-1].values()) < settings.side_seconds / 2:
        runs.pop()
    for number, run in enumerate(filter(None, runs)):
        name = f"{session}-{number:02d}"
        sides[name] = Side(list(run), ROLES[chapter.parents[1].name.partition("-")[0]])
        pool.speaker[name], pool.session[name], pool.duration[name] = speaker, session, sum(run.values())
        pool.segment[name] = Segment(name, 0.0, None)
        if all(path.stem in text for path in run):
            pool.text[name] = " ".join(text[path.stem] for path in run).lower()
    return sides


def render_all(out: Path, pool: DataSet, sides: dict[str, Side], settings: Settings, states: dict[str, str]) -> None:
    """Write the sides' audio. A file's name holds a hash of all that it depends on, so one that exists is right."""
    code = [stamps.content_digest(Path(path)) for path in (__file__, audio.__file__, channel.__file__)]
    files, seeds = {}, {}
    for name in pool.speaker:
        seed = int(stamps.digest_of([settings.split_seed, name]), 16) if settings.librispeech_telephone else None
        sources = [(path.name, states[str(path)]) for path in sides[name].files]
        path = out / "audio" / f"{name}.{stamps.digest_of([code, seed, sources])[:8]}.flac"
        files[path], seeds[path] = sides[name].files, seed
        pool.source[name] = audio.Source(str(path.relative_to(out)))
    for path in set((out / "audio").glob("*")) - files.keys():
        path.unlink()
    missing = [path for path in files if not path.exists()]
    with ProcessPoolExecutor(int(os.environ.get("SREFUSE_NJ") or 1)) as workers:
        done = workers.map(render, missing, map(files.get, missing), map(seeds.get, missing))
        for _ in tqdm(done, "writing sides", len(missing), leave=False, disable=None):
            pass


def render(path: Path, files: list[Path], seed: int | None) -> None:
    samples = np.concatenate([audio.read_audio_file(file) for file in files])
    if seed is not None:
        samples = channel.degrade(samples, np.random.default_rng(seed))
    with replacing(path) as temporary:
        soundfile.write(temporary, np.clip(samples, -1, 1), RATE, "PCM_16", format="FLAC")
