"""Background audio without speaker labels, such as SRE02 and SRE03. Each side stands for a speaker."""

import random
from pathlib import Path

import numpy as np
from tqdm import tqdm

from nist.corpus import Corpus, Side, of_sides, side_id
from nist.paths import Roles
from nist.rows import read_text
from nist.sampling import SEED
from nist.tree import Tree, folder_gender
from srefuse.arrays import RATE
from srefuse.errors import InputError
from srefuse.files import audio
from srefuse.files.datadir import GENDERS

LISTS = r".*\.(ndx|trn|lst)"
DIVIDING_HERTZ = 160  # between men's and women's median pitch
PITCH_SECONDS = 90


def read_unlabelled(tree: Tree, roles: Roles, notes: list[str]) -> Corpus:
    """A random draw of sides. Folders and lists give the gender where they can, else pitch does.

    A file of one channel may be the sum of both ends of a call, so it is taken only on the user's word.
    """
    files, most_sides = sorted(tree.audio), roles.background_sides
    random.Random(SEED).shuffle(files)
    listed = _listed_genders(tree)
    sides: list[Side] = []
    estimated = silent = maybe_summed = 0
    for file in tqdm(files, tree.title, unit="file", leave=False, disable=None):
        if len(sides) >= most_sides:
            break
        path, name = tree.audio[file], f"{tree.name}_{'_'.join(file.split())}"  # years reuse file names
        info = probe(path)
        is_call = info is not None and info.channels > 1
        if not is_call and tree.name not in roles.one_speaker:
            maybe_summed += 1
            continue
        for channel in "ab" if is_call else [""]:
            gender = "" if channel else listed.get(file) or folder_gender(path)  # a call has two people in it
            if not gender:
                gender = gender_by_pitch(path, channel)
                estimated, silent = estimated + bool(gender), silent + (not gender)
            if gender:
                sides.append(tree.locate(Side(name, channel, side_id(name, channel), gender, identified=False), file))
    if maybe_summed:
        notes.append(
            f"{tree.title}: {maybe_summed:,} files of one channel are left out, as some may hold two speakers. To use "
            f'them, list only one-speaker folders, and add one_speaker = ["{tree.name}"] to your table of roles'
        )
    if not sides:
        return Corpus()
    note = f"{tree.title}: no speaker labels, so each of {len(sides[:most_sides]):,} sides stands for a speaker"
    if estimated:
        note += f"; {estimated:,} have their gender from their pitch"
    if silent:
        note += f"; {silent:,} with no voice are left out"
    notes.append(note)
    return of_sides(sides[:most_sides])


def probe(path: Path) -> audio.AudioInfo | None:
    """The file's header, or None for a damaged file, which stage 0 goes on to report together with all others."""
    try:
        with audio.opened(path) as file:
            return audio.probe(file)
    except InputError:
        return None


def gender_by_pitch(path: Path, channel: str) -> str:
    """The gender as m or f, or empty if nothing is voiced."""
    from srefuse.numerics.pitch import track_pitch

    try:
        samples = audio.read_audio_file(path, channel.upper() or None)
    except InputError:
        return "m"  # never used: stage 0 stops at this file or drops it
    log_pitch, voicing, energy = track_pitch(samples[: PITCH_SECONDS * RATE], 60, 400, 0.5).T
    if not (voiced := voicing > 0).any():
        return ""
    loud = voiced & (energy >= np.median(energy[voiced]))  # the rest may be the other talker's echo
    return "f" if np.exp(np.median(log_pitch[loud])) > DIVIDING_HERTZ else "m"


def _listed_genders(tree: Tree) -> dict[str, str]:
    """{file: the gender of a row or folder of a list that names it}, as these lists' form is not known."""
    genders = {}
    for path in tree.all(LISTS):
        for line in read_text(path).lower().splitlines():
            words = [word.removesuffix(".sph") for word in line.replace(",", " ").split()]
            gender = next((GENDERS[word] for word in words if word in GENDERS), folder_gender(path))
            genders.update({word: gender for word in words if gender and word in tree.audio})
    return genders
