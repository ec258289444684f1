"""A corpus that needs a protocol: folders of audio, a single Kaldi data directory, or a published split."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from protocol import ProtocolSettings, cut_into_sides, split_speakers, write_protocol
from srefuse.corpus.check import unify_genders
from srefuse.corpus.copies import without_copies
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.folders import POOL
from srefuse.corpus.identities import alike_groups, detected_genders, refuse_alike
from srefuse.corpus.install import stop_at_problems
from srefuse.corpus.layout import ADAPT, COHORT, TRAIN
from srefuse.corpus.recordings import Inspector
from srefuse.corpus.settings import checked
from srefuse.corpus.sources import Reader
from srefuse.corpus.stamps import file_states
from srefuse.corpus.voices import listen
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.files.notes import caution
from srefuse.files.problems import Problems


class LabelSettings(msgspec.Struct, frozen=True):
    pattern: str
    same_speakers: list[list[str]]
    different_speakers: list[list[str] | Literal["all"]] | Literal["all"]  # --set makes a list of a word


def build(out: Path, settings: dict[str, Any], folder: Path, inspector: Inspector) -> dict[str, str]:
    protocol, labels = checked(settings, ProtocolSettings), checked(settings, LabelSettings)
    states, problems, notes = dict[str, str](), Problems(), list[str]()
    parts = Reader(labels.same_speakers, states, problems, notes).parts(folder, labels.pattern)
    parts = {
        role: inspector.measure(data, folder.name if role == POOL else role, problems, notes)
        for role, data in parts.items()
    }
    stop_at_problems(problems, out.parent / "data")
    write_text(out / "dropped.txt", "".join(f"{line}\n" for line in inspector.dropped))
    unify_genders(parts, notes)
    for role in (ADAPT, COHORT):
        if role in parts:
            parts.pop(role).write(out / role)
    parts = with_roles(parts, folder, notes)
    for role, data in parts.items():
        if not data.trials and role != "background":
            parts[role] = without_copies(data, notes)
            add_sessions(role, parts[role], notes)
            cut_notes: list[str] = []
            cut_into_sides(parts[role], protocol, cut_notes)
            notes += [note if role == POOL else f"{role}: {note}" for note in cut_notes]
    detected = check_labels(parts, labels, inspector, out.parent / "data" / "alike_speakers.txt", notes)
    if POOL in parts:
        parts = split_speakers(parts[POOL], protocol, notes)
    elif TRAIN in parts:
        parts |= split_speakers(parts.pop(TRAIN), protocol, notes, tested=("dev",))
    if (folder / "notes.txt").is_file() and parts["eval"].trials:  # as in a corpus that is read as it stands
        notes[:0] = (folder / "notes.txt").read_text("utf-8-sig", "replace").splitlines()
    write_protocol(out, parts, protocol, notes, has_true_genders=not detected)
    return states | inspector.states | file_states([folder / "notes.txt"])


def check_labels(
    parts: dict[str, DataSet], labels: LabelSettings, inspector: Inspector, listing: Path, notes: list[str]
) -> bool:
    """Refuse labels that sound like one person, and detect the genders if none are given. True if they were."""
    needs_genders, compares = not any(data.gender for data in parts.values()), "all" not in labels.different_speakers
    if all(role in parts and parts[role].trials for role in ("dev", "eval")):
        return False  # the protocol is the corpus's own
    voices = listen(parts.values(), needs_genders, inspector.jobs) if needs_genders or compares else {}
    if compares:
        different = [group for group in labels.different_speakers if isinstance(group, list)]
        groups = alike_groups(voices, different, notes)
        refuse_alike(groups, labels.same_speakers, different, listing)
        if labels.same_speakers:
            notes.append(
                caution("some people had several labels; any that are not merged count as their own impostors")
            )
    else:
        notes.append("did not check that no person has two labels, as corpus.different_speakers is 'all'")
    if not (genders := detected_genders(voices) if needs_genders else {}):
        return False
    for data in parts.values():
        data.gender = {speaker: genders[speaker] for speaker in data.speaker.values()}
    female = list(genders.values()).count("f")
    notes.append(f"no genders are given, so they were detected by pitch: {female} female, {len(genders) - female} male")
    return True


def with_roles(parts: dict[str, DataSet], folder: Path, notes: list[str]) -> dict[str, DataSet]:
    """The parts as one pool, as TRAIN and eval, or as background, dev and eval."""
    if len(parts) == 1:
        parts = {POOL: parts.popitem()[1]}
    elif TRAIN in parts and "background" in parts:
        raise InputError(f"{folder} has both a train and a background set; keep one of them in the corpus")
    elif parts.keys() == {"dev", "eval"}:
        if parts["dev"].trials:
            raise InputError(f"{folder / 'background'} is missing: dev has trials, so it cannot also train the models")
        notes.append("there is no train set, so dev gives the background too")
        parts[TRAIN] = parts.pop("dev")
    elif "eval" not in parts:
        notes.append("there is no test set, so the corpus's dev set is eval")
        parts["eval"] = parts.pop("dev")
    if TRAIN in parts:
        for role in [role for role in ("dev", TRAIN) if role in parts]:
            _leave_out_tested_speakers(parts, role, notes)
    if "dev" in parts and TRAIN in parts:
        parts["background"] = parts.pop(TRAIN)
    elif "dev" not in parts and "background" in parts:
        parts[TRAIN] = parts.pop("background")
    for role in parts.keys() & {POOL, TRAIN}:
        data = parts[role]
        if data.trials or data.enrolments:
            notes.append(f"the trials in {folder} are not used where it is split; a test/ set's would be")
        data.trials, data.enrolments, data.trial_subsets, data.nist_ids = {}, {}, {}, {}
    return parts


def _leave_out_tested_speakers(parts: dict[str, DataSet], role: str, notes: list[str]) -> None:
    """A split that was made for another task may have the same people on both sides."""
    others = [data for name, data in parts.items() if name not in (role, TRAIN)]
    data, tested = parts[role], {speaker for other in others for speaker in other.speaker.values()}
    if shared := tested & set(data.speaker.values()):
        if shared == set(data.speaker.values()):
            raise InputError(
                f"every speaker of {role} is tested too, such as {min(shared)}; verification needs sets that share "
                "none. Give one set to --corpus, or a corpus.pattern with no {set}, and the recipe splits by speaker"
            )
        notes.append(f"{role}: left out {len(shared)} speaker(s) who are in a later set too, such as {min(shared)}")
        parts[role] = data.only(utterance for utterance, speaker in data.speaker.items() if speaker not in shared)


def add_sessions(role: str, data: DataSet, notes: list[str]) -> None:
    """Where the corpus names no session, each recording counts as one."""
    if count := len(data.speaker) - len(data.session):
        note = (
            f"{count} of {len(data.speaker)} utterances{'' if role == POOL else f' of {role}'} have no session (a "
            "subfolder, {session} or utt2session), so each recording counts as a session; error rates are optimistic "
            "if a speaker's are from one sitting"
        )
        notes.append(note if role in (TRAIN, "dev") else caution(note))
    data.session = {utterance: segment.recording for utterance, segment in data.segment.items()} | data.session
