"""A set's enrolments and trials, as the recipe lays them out or as corpora publish them."""

from collections import defaultdict
from functools import cached_property, partial
from pathlib import Path
from statistics import median_low

from srefuse.corpus.dataset import DataSet, Trials
from srefuse.corpus.table_names import ENDINGS
from srefuse.files.audio import SUFFIXES
from srefuse.files.datadir import DataDir, enrolment_kind, listed_files
from srefuse.files.problems import Problems
from srefuse.files.scores import without_channel
from srefuse.files.tables import clean_id
from srefuse.files.trials import NOT_ENROLLED, Ids, read_trials

ONE_SIDE = "1side"
DASHES = str.maketrans("/\\:_", "----")
MAX_DEPTH = 5  # names in a path that does not start at the root


class Utterances:
    """Finds the utterance that a trial list means: by its id, or by the end of its file's path."""

    def __init__(self, data: DataSet) -> None:
        self.data = data
        self._found: dict[str, str] = {}

    def __call__(self, name: str) -> str:
        """The id. A name that fits no utterance, or several, is left as it is."""
        if name not in self._found:
            self._found[name] = self._find(clean_id(name))
        return self._found[name]

    def _find(self, own: str) -> str:
        if own in self.data.speaker:
            return own
        fitting = set(self._index.get(_loosely(own), ()))
        if not fitting and (bare := without_channel(own)) != own:  # NIST's lists name a channel even of a mono file
            fitting = {other for other in self._index.get(_loosely(bare), ()) if self._channel(other) == own[-1]}
        return fitting.pop() if len(fitting) == 1 else own

    def _channel(self, utterance: str) -> str:
        return (self.data.source[self.data.segment[utterance].recording].channel or "A").lower()

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for utterance, (recording, _, _) in self.data.segment.items():
            source = self.data.source[recording]
            index[_loosely(utterance)].append(utterance)
            parts = [] if source.is_pipe else _without_ending(clean_id(source.location)).split("/")
            for depth in range(1, min(len(parts), MAX_DEPTH) + 1):
                index["/".join(parts[-depth:]).translate(DASHES)].append(utterance)
            if parts:
                index["/".join(parts).translate(DASHES)].append(utterance)
        return index


def _without_ending(name: str) -> str:
    stem, dot, ending = name.lower().rpartition(".")
    return stem if dot + ending in SUFFIXES else name.lower()


def _loosely(name: str) -> str:
    """A name without its letter case or audio ending, and with - between its parts, as Kaldi's recipes make ids."""
    return _without_ending(name.removeprefix("./")).translate(DASHES)


def lists_in(folder: Path, problems: Problems) -> dict[str, Path]:
    """A folder's lists, by their names without .txt or the like."""
    lists: dict[str, Path] = {}
    for path in listed_files(folder):
        if (first := lists.setdefault(ENDINGS.sub("", path.name), path)) != path:
            problems.add(f"{first} and {path.name} have one name but for the ending; keep one of them")
    return lists


def read_protocol(folder: DataDir, data: DataSet, problems: Problems, *, is_installed: bool = False) -> None:
    """Fill in the enrolments, trials and trial subsets of `data`."""
    if is_installed:  # later stages read these tables as they stand
        data.enrolments = folder.enrolments
        data.trials = {condition: _installed_trials(folder, condition, problems) for condition in folder.conditions}
    else:
        if (path := folder.file("enroll")).is_file() and (models := folder.read_models(path)):
            data.enrolments[f"{median_low(map(len, models.values()))}side"] = models
        data.enrolments |= {kind: folder.read_models(file) for kind, file in lists_in(path, problems).items()}
        add_trials(folder.file("trials"), data, problems)
    utterances = Utterances(data)
    for name, path in lists_in(folder.file("trial_subsets"), problems).items():
        condition = max((own for own in data.trials if name.startswith(f"{own}.")), key=len, default="")
        if not condition:
            problems.add(f"{path}: name it <condition>.<name>, after a list in {folder.file('trials')}")
        enrolled = data.enrolments.get(enrolment_kind(condition, data.enrolments))
        models_ids = Ids(enrolled, partial(_model, enrolled or {}, utterances), NOT_ENROLLED)
        data.trial_subsets[name] = read_trials(path, problems, models=models_ids, tests=Ids(data.speaker, utterances))


def _model(enrolled: dict[str, list[str]], utterances: Utterances, name: str) -> str:
    return own if (own := clean_id(name)) in enrolled else utterances(name)


def _installed_trials(folder: DataDir, condition: str, problems: Problems) -> Trials:
    known_faults = len(problems)
    trials = folder.trials(condition)
    if not trials[0] and len(problems) == known_faults:
        problems.add(f"{folder.path / 'trials' / condition} is empty")
    return trials


def add_trials(place: Path, data: DataSet, problems: Problems) -> None:
    """Read one trial list, or a folder of them. In a set without enrolments, a list's first ids are utterances."""
    lists = {"": place} if place.is_file() else lists_in(place, problems)
    utterances, kinds = Utterances(data), list(data.enrolments)
    for name, path in lists.items():
        condition = name
        if "-" not in name:
            if len(kinds) > 1:
                problems.add(f"{path}: name a trial list trials/<enrolment>-<test>, such as trials/{kinds[0]}-1side")
                continue
            condition = f"{kinds[0] if kinds else ONE_SIDE}-{clean_id(name) if len(lists) > 1 else ONE_SIDE}"
        kind = enrolment_kind(condition, kinds)
        if kinds and kind not in kinds:
            problems.add(f"{path} needs the models in enroll/{kind}, which is missing")
            continue
        if kinds:
            models = Ids(data.enrolments[kind] or None, fault=NOT_ENROLLED)
        else:
            models = Ids(data.speaker, utterances, "'{}' is no one utterance of the set, and there is no enroll/")
        known_faults = len(problems)
        data.trials[condition] = read_trials(path, problems, models=models, tests=Ids(data.speaker, utterances))
        if not data.trials[condition][0] and len(problems) == known_faults:
            problems.add(f"{path} is empty")
        if not kinds:
            data.enrolments.setdefault(kind, {}).update({model: [model] for model in data.trials[condition][0]})
