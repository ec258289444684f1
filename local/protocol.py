"""Make an SRE-style protocol from labelled utterances: sets that share no speaker, enrolments and trials."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from statistics import median
from typing import Annotated

import msgspec
import numpy as np

from srefuse.corpus.dataset import DataSet, Trials
from srefuse.corpus.folders import PATTERN_HINT
from srefuse.corpus.settings import Count
from srefuse.corpus.stamps import digest_of
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.files.datadir import Segment
from srefuse.files.notes import caution

MIN_TEST_SPEAKERS = 3  # in dev and in eval; of three, two share a gender, so there are nontarget trials
MAX_TEST_SPEAKERS = 1000
SPEAKERS_NAMED = 15  # in a message
MIN_BACKGROUND_SECONDS = 60
MIN_SIDE_SECONDS = 1.0  # for a side that is enrolled or tested
MIN_PIECE_SECONDS = 4.0
ENOUGH_SIDES = 4  # with fewer for the median speaker, long utterances are cut up
MIN_TARGETS = 10  # for a condition other than 1side-1side
MODELS_A_SPEAKER = 6
EXCERPT_SECONDS = 12.0  # holds about ten seconds of speech
ENROLMENTS = {"10sec": 1, "1side": 1, "3side": 3, "8side": 8}
CORE = "1side-1side"


class ProtocolSettings(msgspec.Struct, frozen=True):
    side_seconds: Annotated[float, msgspec.Meta(ge=MIN_PIECE_SECONDS, le=3600)]
    max_sides: Annotated[int, msgspec.Meta(ge=2)]
    max_test_speakers: Annotated[int, msgspec.Meta(ge=MIN_TEST_SPEAKERS, le=MAX_TEST_SPEAKERS)]
    max_nontargets: Count
    split_seed: Annotated[int, msgspec.Meta(ge=0)]


def cut_into_sides(pool: DataSet, settings: ProtocolSettings, notes: list[str]) -> None:
    """Where speakers have few utterances, cut the long ones into equal pieces."""
    speakers = pool.by_speaker().values()
    if median(map(len, speakers)) >= ENOUGH_SIDES:
        return
    typical = median(sum(pool.duration[utterance] for utterance in utterances) for utterances in speakers)
    seconds = min(settings.side_seconds, max(MIN_PIECE_SECONDS, math.floor(typical / ENOUGH_SIDES)))
    long = [utterance for utterance in sorted(pool.speaker) if pool.duration[utterance] >= 2 * seconds]
    for utterance in long:
        count = int(pool.duration[utterance] / seconds)
        length = pool.duration[utterance] / count
        for piece in range(count):
            _add_excerpt(pool, utterance, f"{utterance}-{piece:04d}", piece * length, length)
        for table in (pool.speaker, pool.segment, pool.duration, pool.session, pool.handset, pool.text):
            table.pop(utterance, None)
    if long:
        notes.append(f"speakers have few recordings, so {len(long)} were cut into sides of about {seconds:g} s")


def _add_excerpt(data: DataSet, utterance: str, name: str, offset: float, seconds: float) -> str:
    while name in data.speaker:
        name += "x"
    recording, start, _ = data.segment[utterance]
    data.segment[name], data.duration[name] = Segment(recording, start + offset, start + offset + seconds), seconds
    for table in (data.speaker, data.session, data.handset):
        if utterance in table:
            table[name] = table[utterance]
    if utterance in data.text:  # the words have no times, so they are shared out evenly
        words = data.text[utterance].split()
        first, last = (round(len(words) * at / data.duration[utterance]) for at in (offset, offset + seconds))
        data.text[name] = " ".join(words[first:last])
    return name


def sessions_of(data: DataSet, utterances: Iterable[str]) -> list[list[str]]:
    """One speaker's usable sides, grouped by session."""
    sessions = defaultdict(list)
    for utterance in utterances:
        if data.duration[utterance] >= MIN_SIDE_SECONDS:
            sessions[data.session[utterance]].append(utterance)
    return list(sessions.values())


def spread(sessions: list[list[str]], count: int) -> list[str]:
    """Up to `count` sides, from each session in turn."""
    return sorted([side for side in chain(*zip_longest(*sessions)) if side is not None][:count])


def split_speakers(
    pool: DataSet, settings: ProtocolSettings, notes: list[str], tested: Sequence[str] = ("dev", "eval")
) -> dict[str, DataSet]:
    """One share of the speakers for each `tested` set, from those who can give target trials, and two for the rest."""
    utterances, shares = pool.by_speaker(), len(tested) + 2
    sessions = {speaker: sessions_of(pool, sides) for speaker, sides in utterances.items()}
    testable = [speaker for speaker in sessions if len(sessions[speaker]) > 1]
    if len(testable) < len(tested) * MIN_TEST_SPEAKERS:
        testable = [speaker for speaker in sessions if sum(map(len, sessions[speaker])) > 1]
    if len(utterances) < shares * MIN_TEST_SPEAKERS or len(testable) < len(tested) * MIN_TEST_SPEAKERS:
        raise InputError(
            f"too little data: found {_named(utterances)}{' to train on' * (len(tested) == 1)}, of whom "
            f"{len(testable)} can be tested. At least {shares * MIN_TEST_SPEAKERS} speakers are needed, and "
            f"{len(tested) * MIN_TEST_SPEAKERS} of them need two recordings of {MIN_SIDE_SECONDS:g} s or one of "
            f"{2 * MIN_PIECE_SECONDS:g} s. Error rates mean little below 100 speakers.\n"
            f"If those are not the speakers of a folder of audio, {PATTERN_HINT}"
        )
    count = min(len(utterances) // shares, len(testable) // len(tested), settings.max_test_speakers)
    # Each gender's speakers are spaced evenly from 0 to 1, so any leading stretch has the corpus's own mix.
    place: dict[str, tuple[float, str]] = {}
    for gender in {pool.gender.get(speaker) for speaker in testable}:
        group = [speaker for speaker in testable if pool.gender.get(speaker) == gender]
        group.sort(key=lambda speaker: digest_of([settings.split_seed, speaker]))
        place |= {speaker: ((rank + 0.5) / len(group), speaker) for rank, speaker in enumerate(group)}
    chosen = sorted(
        sorted(testable, key=place.__getitem__)[: len(tested) * count], key=lambda s: pool.gender.get(s, "")
    )
    roles = {"background": sorted(utterances.keys() - set(chosen))}
    roles |= {name: chosen[turn :: len(tested)] for turn, name in enumerate(tested)}
    notes.append(f"split the speakers at random: {', '.join(f'{len(who)} for {name}' for name, who in roles.items())}")
    return {name: pool.only(chain(*(utterances[speaker] for speaker in who))) for name, who in roles.items()}


def _named(speakers: Collection[str]) -> str:
    more = ", ..." * (len(speakers) > SPEAKERS_NAMED)
    return f"{len(speakers)} speaker(s) ({', '.join(sorted(speakers)[:SPEAKERS_NAMED])}{more})"


def add_trials(name: str, data: DataSet, settings: ProtocolSettings, notes: list[str]) -> DataSet:
    """The set with every condition that its data allows. Targets cross sessions wherever enough speakers have two."""
    sessions = {speaker: sessions_of(data, sides) for speaker, sides in data.by_speaker().items()}
    if len(sessions) > MAX_TEST_SPEAKERS:  # only a published set is so large, and every pair is weighed for a trial
        drawn = sorted(sessions, key=lambda speaker: (len(sessions[speaker]) < 2, digest_of(speaker)))
        notes.append(f"{name}: kept {MAX_TEST_SPEAKERS} of {len(sessions)} speakers; give it a trial list to use all")
        sessions = {speaker: sessions[speaker] for speaker in sorted(drawn[:MAX_TEST_SPEAKERS])}
        data = data.only(side for side, speaker in data.speaker.items() if speaker in sessions)
    kept = data.only(chain(*(spread(own, settings.max_sides) for own in sessions.values())))
    if left_out := len(data.speaker) - len(kept.speaker):
        reason = f"under {MIN_SIDE_SECONDS:g} s or beyond {settings.max_sides} a speaker"
        notes.append(f"{name}: left out {left_out} utterance(s) {reason}")
    sessions = {speaker: sessions_of(kept, sides) for speaker, sides in kept.by_speaker().items()}
    if sum(len(own) > 1 for own in sessions.values()) < MIN_TEST_SPEAKERS:
        sessions = {speaker: [[side] for side in chain(*own)] for speaker, own in sessions.items()}
        notes.append(
            caution(f"{name}: few speakers have two sessions, so targets share one and error rates are optimistic")
        )
    sides = sorted(kept.speaker)
    views = {"1side": dict(zip(sides, sides, strict=True))}
    if sides and median(kept.duration.values()) >= 1.5 * EXCERPT_SECONDS:
        views["10sec"] = {
            side: _add_excerpt(kept, side, f"{side}-10s", 0, min(EXCERPT_SECONDS, kept.duration[side]))
            for side in sides
        }
    rng = np.random.default_rng(settings.split_seed)
    for kind, size in ENROLMENTS.items():
        enrol_view = views.get("10sec" if kind == "10sec" else "1side")
        models = _models(sessions, kind, size)
        pairs = _pair(kept, models, sides, settings.max_nontargets, rng)
        if enrol_view is None or (pairs[2].sum() < MIN_TARGETS and kind != "1side"):
            continue
        kept.enrolments[kind] = {model: [enrol_view[side] for side in own] for model, (own, _) in models.items()}
        for test_kind, view in views.items():
            if kind != "10sec" or test_kind == "10sec":
                kept.trials[f"{kind}-{test_kind}"] = pairs[0], [view[side] for side in pairs[1]], pairs[2]
    if set(kept.trials[CORE][2].tolist()) != {0, 1}:
        needs = "two speakers of one gender, and one with two recordings"
        raise InputError(f"too little data: {name} has {_named(data.by_speaker())}, and needs {needs}")
    return kept


def _models(sessions: dict[str, list[list[str]]], kind: str, size: int) -> dict[str, tuple[list[str], set[str]]]:
    """{model: (its sides, its target sides)}. A model takes whole sessions in turn, and the others test it."""
    models = {}
    for speaker, own in sessions.items():
        seen: set[frozenset[str]] = set()
        for first in range(len(own)):
            enrolled: list[str] = []
            rest = own[first:] + own[:first]
            while rest and len(enrolled) < size:
                enrolled += rest.pop(0)[: size - len(enrolled)]
            if rest and frozenset(enrolled) not in seen:
                models[f"{speaker}-{kind}-{len(seen)}"] = (sorted(enrolled), set(chain(*rest)))
                seen.add(frozenset(enrolled))
            if len(seen) == MODELS_A_SPEAKER:
                break
    return dict(sorted(models.items()))


def _pair(
    data: DataSet, models: dict[str, tuple[list[str], set[str]]], sides: list[str], limit: int, rng: np.random.Generator
) -> Trials:
    """Every target trial, and up to `limit` nontarget trials within a gender."""
    names, column = list(models), {side: number for number, side in enumerate(sides)}
    speaker = np.unique([data.speaker[side] for side in sides], return_inverse=True)[1]
    gender = np.array([data.gender.get(data.speaker[side]) == "f" for side in sides])
    labels = np.full((len(names), len(sides)), -1, np.int8)
    for row, (own, targets) in zip(labels, models.values(), strict=True):
        row[(speaker != speaker[column[own[0]]]) & (gender == gender[column[own[0]]])] = 0
        row[[column[side] for side in targets]] = 1
    nontargets = np.flatnonzero(labels == 0)
    if len(nontargets) > limit:
        labels.flat[nontargets] = -1
        labels.flat[rng.choice(nontargets, limit, replace=False)] = 0
    rows, columns = np.nonzero(labels >= 0)
    return [names[row] for row in rows], [sides[number] for number in columns], labels[rows, columns]


def write_protocol(
    out: Path, sets: dict[str, DataSet], settings: ProtocolSettings, notes: list[str], *, has_true_genders: bool = True
) -> None:
    """Make the trials that dev and eval lack, and write the sets. Detected genders only pair the trials."""
    if (seconds := sum(sets["background"].duration.values())) < MIN_BACKGROUND_SECONDS:
        raise InputError(
            f"too little data: the background's {_named(sets['background'].by_speaker())} have {seconds:.0f} s of "
            f"audio and need {MIN_BACKGROUND_SECONDS} s, which takes about {2 * MIN_BACKGROUND_SECONDS} s in the corpus"
        )
    made = {name: add_trials(name, sets[name], settings, notes) for name in ("dev", "eval") if not sets[name].trials}
    sets = sets | made
    conditions = sorted(sets["dev"].trials.keys() & sets["eval"].trials.keys()) or [CORE]
    for data in made.values():
        data.trials = {condition: data.trials[condition] for condition in conditions}
        data.enrolments = {kind: data.enrolments[kind] for kind in {c.partition("-")[0] for c in conditions}}
    for name, data in sets.items():
        (data if has_true_genders else replace(data, gender={})).write(out / name)
    if made:
        pairing = "within a gender" if sets["background"].gender else "across all speakers"
        notes.append(f"made the trials of {' and '.join(made)} {pairing}; the data allows {', '.join(conditions)}")
    if "eval" in made and not made["eval"].gender:
        notes.append(
            caution("the corpus gives no genders, so impostors of the other gender make error rates optimistic")
        )
    write_text(out / "notes.txt", "".join(f"{note}\n" for note in notes))
