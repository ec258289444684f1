"""Giving corpora their roles: the sets eval, dev, background and cohort, which keep their speakers apart."""

from typing import NamedTuple

from nist.catalog import CATALOG, CORE, EVALUATIONS, KINDS, ONE_SIDE, SWITCHBOARD
from nist.corpus import Corpus, Side, of_sides
from nist.development import make_trials
from nist.evaluation import with_english_training
from nist.keys import KEY_FILES
from nist.library import Library
from nist.overlap import apart, apart_by_condition, shared_speakers
from nist.paths import SHARES
from nist.sampling import balanced, by_speaker, draw
from srefuse.errors import InputError
from srefuse.files.notes import caution

BACKGROUND_ROLES = ("background", *SHARES)
DEV_CHOICES = (("sre05",), ("fisher",), SWITCHBOARD, ("sre04",), ("sre06",))  # in place of the paper's
FEWEST_DEV_SPEAKERS = 4  # two in each half


class Sets(NamedTuple):
    corpora: dict[str, Corpus]  # by the set's name
    shares: dict[str, list[Side]]  # of the background


def assign(library: Library) -> Sets:
    evaluation = library.read(library.evaluation)
    if library.evaluation == "sre04":
        evaluation = with_english_training(evaluation)
    dev, roles = _choose_dev(library, evaluation)

    rest = {}
    for name in dict.fromkeys(name for names in roles.values() for name in names):
        rest[name] = apart(library.read(name), name, "background", {"eval": evaluation, "dev": dev}, library.notes)
        if rest[name].sides and not all(library.trees[name].all(file.pattern) for file in KEY_FILES.get(name, ())):
            warning = f"{CATALOG[name].title} trains the systems without its keys, so it may hold speakers of eval"
            library.notes.append(caution(warning))
    chosen = {role: _background(role, {name: rest[name] for name in roles[role]}, library) for role in BACKGROUND_ROLES}
    background = of_sides(side for sides in chosen.values() for side in sides)
    if not background.sides:
        raise InputError("\n  ".join(["no background audio is left; add a corpus to the paths", *library.notes]))
    for role, sides in chosen.items():
        if sides:
            library.notes.append(
                f"{role}: {len(sides):,} sides of {_titles([n for n in roles[role] if rest[n].sides])}"
            )
        elif role in SHARES and getattr(library.paths.roles, role):
            library.notes.append(f"{role}: no corpus for this share, so its systems use the whole background")

    if unused := library.unread():
        library.notes.append(f"{_titles(unused)}: not used, as no role is left for it; see docs/nist.md")

    corpora = {"background": background, "dev": dev, "eval": evaluation}
    if cohort := _cohort({name: rest[name] for name in roles["cohort"]}, evaluation, library.notes):
        corpora["cohort"] = cohort
    return Sets(corpora, {share: chosen[share] for share in SHARES if chosen[share]})


def _choose_dev(library: Library, evaluation: Corpus) -> tuple[Corpus, dict[str, list[str]]]:
    """The first choice of dev that yields trials, and the background roles that go with it."""
    paths = library.paths
    choices = (paths.roles.dev,) if "dev" in paths.assigned else dict.fromkeys((paths.roles.dev, *DEV_CHOICES))
    for names in filter(None, map(library.owned, choices)):
        roles = {role: library.owned(getattr(paths.roles, role)) for role in (*BACKGROUND_ROLES, "cohort")}
        if not any(library.read(name).sides for role in BACKGROUND_ROLES for name in roles[role]):
            others = [name for name in library.owned(CATALOG) if name not in names and library.read(name).sides]
            roles["background"] = others or names
        shared = any(name in members for name in names for members in roles.values())
        dev = _dev(library, names, evaluation, shared)
        labels = {trial.label for trials in dev.trials.values() for trial in trials}
        if labels == {"target", "nontarget"} and len(dev.speakers) >= FEWEST_DEV_SPEAKERS:
            library.notes.append(f"dev: {_titles(names)}{', whose other speakers are background' if shared else ''}")
            return dev, roles
        library.notes.append(f"{_titles(names)} cannot be dev: it gives too few labelled trials")
    message = (
        f"{paths.file} gives no development data, which the combiners need: at least {FEWEST_DEV_SPEAKERS} known "
        f"speakers with two calls each. Any of {CATALOG['sre05']}, {CATALOG['fisher']}, Switchboard or another year "
        "will do, with its key or tables. See docs/nist.md"
    )
    raise InputError("\n  ".join([message, *library.notes]))


def _dev(library: Library, names: list[str], evaluation: Corpus, shared: bool) -> Corpus:
    """A year's own trials where it has them, else trials made here. A corpus that is shared gives half its speakers."""
    known = {name: library.read(name).keep(lambda side: side.identified) for name in names}
    step = 2 if shared else 1
    if len(names) == 1 and (year := known[names[0]]).trials:
        evaluated = shared_speakers(year, evaluation)  # of no use to the background, so they are not halved
        others = balanced(by_speaker(year.of_speakers(year.speakers - evaluated)), step)
        year = year.of_speakers(evaluated | {group[0].speaker for group in others})
        if (dev := apart_by_condition(year, names[0], evaluation, library.notes)).trials:
            return dev
    corpora = [apart(corpus, name, "dev", {"eval": evaluation}, library.notes) for name, corpus in known.items()]
    pooled = of_sides(side for corpus in corpora for side in corpus.sides.values() if side.whole)
    groups = balanced((group for group in by_speaker(pooled) if len(group) > 1), step)
    groups = groups[: library.paths.roles.dev_speakers]
    dev = make_trials(groups, evaluation.trials)
    return dev if dev.trials else make_trials(groups, [CORE[library.evaluation]])


def _background(role: str, corpora: dict[str, Corpus], library: Library) -> list[Side]:
    roles, chosen = library.paths.roles, list[Side]()
    if role == "background" and roles.switchboard_speakers and corpora.keys() - SWITCHBOARD:
        pooled = of_sides(side for name in SWITCHBOARD if name in corpora for side in corpora[name].sides.values())
        chosen += draw((sides[:1] for sides in by_speaker(pooled)), roles.switchboard_speakers)
        corpora = {name: corpus for name, corpus in corpora.items() if name not in SWITCHBOARD}
    for name, corpus in corpora.items():
        if role == "ubm" and (kinds := [kind for kind in corpus.models if KINDS[kind] == ONE_SIDE]):
            corpus = corpus.for_enrolment(kinds)
        corpus = corpus.keep(lambda side: side.whole)
        if role == "svm":
            chosen += draw(([side] for side in corpus.sides.values()), roles.svm_sides // len(corpora))
        else:  # whole speakers, since session compensation needs several sides of each
            chosen += draw(by_speaker(corpus), len(corpus.sides) if name in EVALUATIONS else roles.background_sides)
    return list({side.recording: side for side in chosen}.values())


def _cohort(corpora: dict[str, Corpus], evaluation: Corpus, notes: list[str]) -> Corpus | None:
    """The models of an earlier year, in the evaluation's training conditions."""
    cohort = Corpus()
    for corpus in corpora.values():
        matched = corpus.for_enrolment(evaluation.models)
        cohort.sides |= matched.sides
        for kind, models in matched.models.items():
            cohort.models.setdefault(kind, {}).update(models)
    if corpora and (lacking := sorted(evaluation.models.keys() - cohort.models.keys())):
        notes.append(f"cohort: {_titles(list(corpora))} has no models for {', '.join(lacking)}")
    if unknown := sum(not side.identified for side in cohort.sides.values()):
        notes.append(f"cohort: {unknown:,} sides have no known speaker, so they cannot be checked against dev and eval")
    return cohort if cohort.sides else None


def _titles(names: list[str]) -> str:
    return ", ".join(CATALOG[name].title for name in names)
