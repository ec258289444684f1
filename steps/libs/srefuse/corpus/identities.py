"""What the voices say of a corpus's labels: which of them are one person, and each one's gender."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from srefuse.arrays import FRAMES_PER_SECOND
from srefuse.corpus.voices import MIN_FRAMES, Voice
from srefuse.errors import InputError, unknown
from srefuse.files.atomic import write_text
from srefuse.files.notes import caution
from srefuse.numerics.likeness import Pair, nearest_pairs
from srefuse.numerics.speakers import linked

MIN_LABELS = 8
# The least (closeness, deviations) of a pair. One that is beyond doubt stops the run, and so do several likely ones.
# The corpus then has this fault, so a weaker likeness is worth listing too.
SUSPECT, LIKELY, BEYOND_DOUBT = (0.4, 2.0), (0.6, 3.0), (0.8, 4.0)
SEVERAL, SEVERAL_SHARE = 3, 0.01  # pairs, and pairs for each label
GROUPS_SHOWN = 12
FEMALE_HERTZ = 160  # from this median pitch
MAX_UNVOICED_SHARE = 0.1


def alike_groups(voices: Mapping[str, Voice], different: Sequence[Sequence[str]], notes: list[str]) -> list[list[str]]:
    """The groups of labels that sound like one person, the surest first. Each group of `different` is not one."""
    if wrong := [label for group in different for label in group if label not in voices]:
        raise InputError(f"bad setting: corpus.different_speakers: {unknown('speaker', wrong[0], voices)}")
    labels = [label for label, voice in voices.items() if voice.halves is not None]
    enough = f"{MIN_FRAMES // FRAMES_PER_SECOND} s of speech"
    if len(labels) < MIN_LABELS:
        notes.append(caution(f"too few speakers have {enough} to check that no person has two labels"))
        return []
    apart = [set(group) for group in different]
    suspects = [
        pair
        for pair in nearest_pairs(np.array([voices[label].halves for label in labels]))
        if _reaches(pair, SUSPECT) and not any({labels[pair.first], labels[pair.second]} <= group for group in apart)
    ]
    is_several = sum(_reaches(pair, LIKELY) for pair in suspects) >= max(SEVERAL, SEVERAL_SHARE * len(labels))
    if not (is_several or any(_reaches(pair, BEYOND_DOUBT) for pair in suspects)):
        rest = f"; {len(voices) - len(labels)} with under {enough} were not compared" * (len(labels) < len(voices))
        notes.append(f"compared the voices of {len(labels)} speakers, and none are clearly one person{rest}")
        return []
    suspects.sort(key=lambda pair: -pair.deviations)
    person = linked(len(labels), np.array([pair[:2] for pair in suspects]))
    order = dict.fromkeys(person[pair.first] for pair in suspects)
    return [[labels[row] for row in np.flatnonzero(person == number)] for number in order]


def _reaches(pair: Pair, least: tuple[float, float]) -> bool:
    return pair.closeness >= least[0] and pair.deviations >= least[1]


def refuse_alike(groups: list[list[str]], same: list[list[str]], different: list[list[str]], listing: Path) -> None:
    """Stop with the suspects and the ways on. `same` and `different` are what the settings already say."""
    if not groups:
        listing.unlink(missing_ok=True)
        return
    write_text(listing, "".join(f"{' '.join(group)}\n" for group in groups))
    lines = [
        f"{sum(map(len, groups))} speaker labels sound like only {len(groups)} person(s). One person under two labels "
        "leaks between the sets and counts as their own impostor, so the figures would be wrong:",
        *(f"  {' '.join(group)}" for group in groups[:GROUPS_SHOWN]),
        *[f"  ... and {len(groups) - GROUPS_SHOWN} more, in {listing}"] * (len(groups) > GROUPS_SHOWN),
        "If the audio's paths say who is who, give their pattern, which also merges what this check misses, as in",
        "  --set 'corpus.pattern={speaker}-{session:[0-9]{8}.*}/'   for ada-20140314-abc/wav/a1.wav",
    ]
    for advice, name, value in (
        ("If you have listened and each line is one person, add", "same_speakers", same + groups),
        ("If they are different people, add", "different_speakers", different + groups),
    ):
        lines += [advice, "  --set " + shlex.quote(f"corpus.{name}={json.dumps(value, ensure_ascii=False)}")]
    raise InputError("\n".join(lines))


def detected_genders(voices: Mapping[str, Voice]) -> dict[str, str]:
    """{label: m or f} by pitch, or nothing if many labels have none. The few without join the larger gender."""
    genders = {label: "mf"[voice.hertz >= FEMALE_HERTZ] for label, voice in voices.items() if voice.hertz}
    if len(genders) < (1 - MAX_UNVOICED_SHARE) * len(voices):
        return {}
    return dict.fromkeys(voices, max("mf", key=list(genders.values()).count)) | genders
