"""SRE04, SRE05 or SRE06 from its lists, error lists and keys. No audio is needed until `with_audio`."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from nist.catalog import CATALOG, KINDS
from nist.corpus import Corpus, Side, Trial, side_id
from nist.keys import KEY_FILES, Key, Segment, read_key
from nist.lists import EVERY_MODEL, Errors, Listed, Model, Place, read_errors, read_indexes, read_models
from nist.tree import Tree
from srefuse.errors import InputError
from srefuse.files.audio import sphere
from srefuse.files.notes import caution
from srefuse.files.problems import gathering

DAMAGED = {"sre05": {"jagi", "jaly", "jbrg", "jcli", "jcrr", "jfmx"}}  # as other sites report
UNKEYED = Segment(gender="", call="", handset="", common=False)


def read_evaluation(tree: Tree, notes: list[str], conditions: Collection[str] | None = None) -> Corpus:
    """Every one-speaker model and side, and the trials of `conditions` (by default, of all that are found)."""
    with gathering() as problems:
        models = read_models(tree, problems)
        indexes = read_indexes(tree, models, problems)
        errors, key = read_errors(tree, problems), read_key(tree, problems)
    if not models:
        raise InputError(f"no training list (.trn) of {CATALOG[tree.name]} under {tree.where()}")
    models = {name: model for name, model in models.items() if name not in errors.models}
    if key.skipped:
        notes.append(f"{tree.title}: rows of the key that are skipped: {_reasons(key.skipped)}")

    corpus = Corpus(_training_sides(models, key))
    for name, model in models.items():
        corpus.models.setdefault(model.kind, {})[name] = [side_id(*place) for place in model.places]
    for condition, index in indexes.items():
        whole = KINDS[condition.partition("-")[2]].seconds is None
        for listed in index:
            if side_id(*listed.place) not in corpus.sides and (EVERY_MODEL, listed.place[0]) not in errors.pairs:
                corpus.sides[side_id(*listed.place)] = _test_side(listed.place, listed.gender, whole, key)
            corpus.nist_names[listed.model] = listed.written
        if conditions is None or condition in conditions:
            trials, left_out = _label(index, models, corpus.sides, errors, key)
            notes.append(f"{tree.title} {condition}: {_account(trials, len(index), left_out)}")
            if trials:
                corpus.trials[condition] = trials
    if tree.name == "sre04" and key.labels_trials and (kinds := _unlabelled_kinds(corpus)):
        notes.append(
            f"SRE04: the table of speakers has no training file of {', '.join(kinds)}, so those models have no "
            "labelled trials. 2004_1s.txt lists whole sides only"
        )
    for place, segment in key.segments.items():  # as background, a year serves without its indexes
        if segment.whole and segment.gender and (EVERY_MODEL, place[0]) not in errors.pairs:
            corpus.sides.setdefault(side_id(*place), _test_side(place, segment.gender, True, key))
    if not key.labels_trials:
        needed = " and ".join(file.description for file in KEY_FILES[tree.name] if not tree.all(file.pattern))
        notes.append(f"{tree.title}: without {needed}, trials have no labels and shared speakers may go unnoticed")
    return corpus


def with_audio(corpus: Corpus, trees: Sequence[Tree], notes: list[str], is_evaluated: bool = False) -> Corpus:
    """The part of the corpus whose audio lies under one of the trees, of which the first is its own."""
    own, sides = trees[0], {}
    for name, side in corpus.sides.items():
        tree = next((tree for tree in trees if side.file in tree.audio), None)
        if tree and side.file not in DAMAGED.get(own.name, ()):
            sides[name] = tree.locate(side, side.file)
    missing = sorted({side.file for name, side in corpus.sides.items() if name not in sides})
    kept = replace(corpus, sides=sides).keep(lambda side: True)
    if missing:
        lost = sum(map(len, corpus.trials.values())) - sum(map(len, kept.trials.values()))
        reused = own.name == "sre06" and any(file[0] in "jn" for file in missing)
        note = (
            f"{CATALOG[own.name]}: {len(missing):,} listed audio files are missing or known to be damaged "
            f"({', '.join([*missing[:3], '...'] if missing[3:] else missing)}), so {lost:,} trials are left out"
        )
        if reused:
            note += f"; those that begin with j or n are from {CATALOG['sre05']}"
        notes.append(caution(note) if is_evaluated and lost else note)
    return kept


def with_english_training(corpus: Corpus) -> Corpus:
    """Narrow SRE04's common condition. Its key is silent on training files, but their headers name a language."""
    enrolled = {model: names for models in corpus.models.values() for model, names in models.items()}
    foreign = {name for name in set().union(*enrolled.values()) if not _may_be_english(corpus.sides[name])}
    english = {model for model, names in enrolled.items() if foreign.isdisjoint(names)}
    trials = {
        condition: [trial._replace(common=trial.common and trial.model in english) for trial in listed]
        for condition, listed in corpus.trials.items()
    }
    return replace(corpus, trials=trials)


def _unlabelled_kinds(corpus: Corpus) -> list[str]:
    """The kinds of enrolment in which no model has a known speaker."""
    return [
        kind
        for kind, models in corpus.models.items()
        if not any(corpus.sides[sides[0]].identified for sides in models.values())
    ]


def _may_be_english(side: Side) -> bool:
    assert side.audio
    try:
        with side.audio.open("rb") as file:
            return sphere.read_fields(file)[0].get("language", "eng").lower().startswith("eng")
    except (InputError, OSError):  # converted audio has no such header, and stage 0 reports damaged files
        return True


def _training_sides(models: dict[str, Model], key: Key) -> dict[str, Side]:
    """The enrolment sides, with their speakers. Models that share a side are all one person's."""
    groups: dict[Place, set[Place]] = {}
    for model in models.values():
        joined = set(model.places).union(*(groups.get(place, ()) for place in model.places))
        groups.update(dict.fromkeys(joined, joined))
    speakers: dict[Place, set[str]] = {}  # under the first side of each group
    for name, model in models.items():
        named = speakers.setdefault(min(groups[model.places[0]]), set())
        named.update(key.model_speakers.get(name, ()), *(key.side_speakers.get(place, ()) for place in model.places))
    sides = {}
    for model in models.values():
        first = min(groups[model.places[0]])
        speaker, whole = min(speakers[first], default=side_id(*first)), KINDS[model.kind].seconds is None
        for place in model.places:
            sides[side_id(*place)] = Side(*place, speaker, model.gender, len(speakers[first]) == 1, whole)
    return sides


def _test_side(place: Place, gender: str, whole: bool, key: Key) -> Side:
    speakers, segment = key.side_speakers.get(place, set()), key.segments.get(place, UNKEYED)
    speaker = min(speakers, default=side_id(*place))
    return Side(*place, speaker, segment.gender or gender, len(speakers) == 1, whole, segment.handset, segment.call)


def _label(
    index: list[Listed], models: dict[str, Model], sides: dict[str, Side], errors: Errors, key: Key
) -> tuple[list[Trial], Counter[str]]:
    """The trials that stand, and how many were left out for each reason."""
    trials, left_out = [], Counter[str]()
    for model, place, *_ in index:
        if model in errors.models:
            left_out["with a bad model"] += 1
        elif (model, place[0]) in errors.pairs or (model, place) in key.bad:
            left_out["bad pairs"] += 1
        elif (EVERY_MODEL, place[0]) in errors.pairs:
            left_out["with a bad segment"] += 1
        elif not key.labels_trials:
            trials.append(Trial(model, side_id(*place), "unknown"))
        else:
            enrolled, test = sides[side_id(*models[model].places[0])], sides[side_id(*place)]
            if enrolled.identified and test.identified:
                label = "target" if enrolled.speaker == test.speaker else "nontarget"
                trials.append(Trial(model, test.recording, label, key.is_common(model, place)))
            else:
                left_out["whose truth the key does not give"] += 1
    return trials, left_out


def _account(trials: list[Trial], listed: int, left_out: Counter[str]) -> str:
    stand = f"{len(trials):,} of {listed:,} listed trials stand"
    return f"{stand}; left out: {_reasons(left_out)}" if left_out else stand


def _reasons(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in sorted(counts.items()))
