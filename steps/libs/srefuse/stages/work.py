"""A work folder: its configuration, plan, data directories and the artifacts of its nodes."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path

from srefuse.corpus.layout import ADAPT, COHORT
from srefuse.engine.archives import Archive
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.derived import Derived
from srefuse.engine.folder import Folder
from srefuse.engine.plan import SOURCES, Node, side_information
from srefuse.errors import InputError, unknown
from srefuse.files.ctm import read_ctm
from srefuse.files.datadir import DataDir, listed_files
from srefuse.files.models import load_model
from srefuse.kinds.base import Kind
from srefuse.stages.sides import AUGMENTED, CUTS, StoredSide, origin_of
from srefuse.stages.user_files import external_files, is_external, user_files

STEP_OF_SECTION = {
    "features": "steps/make_features.py",
    "phones": "steps/make_phones.py",
    "models": "steps/train_background.py",
    "vectors": "steps/make_vectors.py",
    "systems": "steps/enroll.py",
    "projections": "steps/train_pca.py",
    "clusters": "steps/cluster.py",
}
AUDIO_TABLES = ("reco2stamp", "reco2channel", "segments", "utt2augment")
MADE_LIKE_BACKGROUND = (COHORT, ADAPT, CUTS, AUGMENTED)  # their sides join the background's in training or cohorts
LABEL_TABLES = ("utt2spk", "spk2gender", "utt2handset")


class Work(Folder):
    """A work folder with its sets of speech. It gives the artifact of each node's model and streams."""

    @cached_property
    def _data(self) -> dict[str, DataDir]:
        return {}

    def data(self, name: str) -> DataDir:
        if name not in self._data:
            if not self.has_set(name):
                raise InputError(f"{self.path / 'data' / name} is missing: run stage 0 first (--stage 0)")
            self._data[name] = DataDir(self.tables_root / "data" / name)
        return self._data[name]

    def has_set(self, name: str) -> bool:
        table = self.tables_root / "data" / name / "utt2spk"
        return table.is_file() and table.stat().st_size > 0

    def read_tables_in(self, other: Path) -> None:
        """Judge the artifacts by the tables of another work folder, in which --plan has rehearsed stage 0."""
        self.tables_root = other
        self._data.clear()
        self._artifacts.clear()

    @cached_property
    def scored_sets(self) -> list[str]:
        for name in self.config["sets"]:
            if name not in ("dev", "eval"):
                raise unknown("name in sets", name, ["dev", "eval"])
        if not self.config["sets"]:
            raise InputError("sets is empty: name dev, eval or both")
        return list(dict.fromkeys(self.config["sets"]))

    def conditions(self, set_name: str) -> list[str]:
        """The set's conditions that the run has. `dev` keeps all if it lacks a chosen one, to offer the nearest."""
        chosen, own = self.config["conditions"], self.data(set_name).conditions
        known = {
            condition for name in ("dev", "eval") if self.has_set(name) for condition in self.data(name).conditions
        }
        for condition in chosen:
            if condition not in known:
                raise unknown("condition", condition, known)
        if not chosen or (set_name == "dev" and not set(chosen) <= set(own)):
            return own
        return [condition for condition in own if condition in chosen]

    def systems(self, stage: int | None = None) -> list[Node]:
        nodes = [self.plan[name] for name in self.config["subsystems"]]
        return [node for node in nodes if stage in (None, node.stage)]

    def training_sets(self, node: Node) -> list[str]:
        return ["background", AUGMENTED] if node.augmented and self.has_set(AUGMENTED) else ["background"]

    def training_share(self, node: Node) -> Path | None:
        """The list of background sides that `train_on` names. Only a share that default.toml names may be absent."""
        folder = self.data("background").path / "subsets"
        if not node.train_on or (folder / node.train_on).is_file():
            return folder / node.train_on if node.train_on else None
        name, default = node.name, self.default_config[node.section]
        while name not in default and (other := self.config[node.section][name].get("like")):
            name = other
        if default.get(name, {}).get("train_on") == node.train_on:
            return None
        shares = [path.name for path in listed_files(folder)]
        fault = unknown("share", node.train_on, shares) if shares else f"the background has no share '{node.train_on}'"
        raise InputError(f"[{node.section}.{node.name}] train_on: {fault}. A share is a list of sides in {folder}")

    def nodes(self, section: str) -> list[Node]:
        """The tables of a section that the run needs, each after those that it names."""
        return [node for node in self.plan.values() if node.section == section]

    def adapts(self, set_name: str) -> bool:
        """Whether the set's scores are normalised again by the corpus's unlabelled `adapt` set."""
        return set_name == "eval" and "eval" in self.scored_sets and self.has_set(ADAPT)

    def cohort_sets(self, node: Node) -> list[str]:
        names = ["background", "cohort", CUTS] if node.settings["norm"] != "none" else []
        return [name for name in names if self.has_set(name)]

    @cached_property
    def demand(self) -> dict[str, list[str]]:
        """For each stream, the sets that it is needed on."""
        sets: dict[str, set[str]] = {name: set() for name in [*SOURCES, *self.plan]}
        for name in side_information(self.config):
            sets[name] |= set(self.scored_sets)
        adapted = {ADAPT} if self.adapts("eval") else set()
        if "gender" in self.plan:
            sets["gender"] |= adapted
        for node in reversed(self.plan.values()):
            read_on = sets[node.name]
            if node.section == "systems":
                read_on = {*self.scored_sets, *self.cohort_sets(node), *adapted}
            trained_on = set(self.training_sets(node) if node.trains else ())
            for stream in node.streams:
                sets[stream] |= read_on | trained_on
            for stream in node.training_streams:
                sets[stream] |= trained_on
        sets["words"] = set(map(origin_of, sets["words"]))
        return {name: sorted(names) for name, names in sets.items()}

    @cached_property
    def is_derived(self) -> Callable[[str], bool]:
        """Whether a stream is computed by its readers. It is stored after all once the user has put a file of it."""

        @cache
        def is_derived(name: str) -> bool:
            if not self.plan[name].is_derived or name in side_information(self.config):
                return False
            return not any(self.stream(name, set_name).is_foreign for set_name in self.demand[name])

        return is_derived

    @cached_property
    def derived(self) -> dict[str, Kind]:
        return {name: node.build() for name, node in self.plan.items() if self.is_derived(name)}

    def side(self, set_name: str, utterance: str) -> StoredSide:
        """An utterance as kinds see it. It has labels only if its set is not one that is scored."""
        data = self.data(set_name)
        if set_name in ("dev", "eval"):
            return StoredSide(data.path, utterance, derived=self.derived)
        labels = data.speaker[utterance], data.gender[utterance], data.handset.get(utterance, "")
        return StoredSide(data.path, utterance, *labels, derived=self.derived)

    def model(self, name: str) -> Artifact:
        def make(path: Path) -> Artifact:
            node = self.plan[name]
            inputs: list[Artifact | Path] = [self.model(other) for other in node.models]
            inputs += filter(None, [self.training_share(node)])
            for set_name in self.training_sets(node):
                inputs += [self.data(set_name).path / table for table in LABEL_TABLES]
                inputs += self.inputs([*node.streams, *node.training_streams], set_name)
            inputs += user_files(node)
            step, code = STEP_OF_SECTION[node.section], [node.module, "stages.training"]
            settings = node.settings | {"train_on": node.train_on, "augmented": node.augmented}
            return Artifact(self, path, node.stage, step, settings, code, inputs, load_model)

        folder = f"systems/{name}/model" if self.plan[name].section == "systems" else f"models/{name}"
        return self.once(self.path / "exp" / f"{folder}.npz", make)

    def models_of(self, node: Node) -> dict[str, Artifact]:
        """The models that a node uses, its own among them."""
        return {name: self.model(name) for name in [*node.models, node.name] if self.plan[name].trains}

    def stream(self, name: str, set_name: str) -> Archive:
        def make(path: Path) -> Archive:
            node, data = self.plan[name], self.data(set_name)
            inputs: list[Artifact | Path]
            if self.is_cut_from_users(node, set_name):
                inputs = [self.stream(name, "background"), data.path / "segments"]
            else:
                inputs = [*self.models_of(node).values(), *self.inputs(node.streams, set_name), data.path / "utt2spk"]
                inputs += external_files(node, set_name) if is_external(node) else user_files(node)
            settings, code = node.settings | {"compress": node.is_compressed}, [node.module, "stages.extraction"]
            archive = Archive(self, path, node.stage, STEP_OF_SECTION[node.section], settings, code, inputs)
            archive.keys, archive.is_by_frame = lambda: data.utterances, node.section in ("features", "phones")
            if set_name in MADE_LIKE_BACKGROUND and not (archive.is_foreign or self.is_cut_from_users(node, set_name)):
                self._refuse_mixing(node, archive)
            return archive

        return self.once(self.path / "data" / set_name / f"{name}.ark", make)

    def users_background(self, node: Node) -> Archive | None:
        """The background's stream of a node, if the run needs it and it is the user's file."""
        archive = self.stream(node.name, "background") if "background" in self.demand[node.name] else None
        return archive if archive and archive.is_foreign else None

    def is_cut_from_users(self, node: Node, set_name: str) -> bool:
        """Whether the cuts' frames are to be taken from the user's own features of the background."""
        return set_name == CUTS and node.section == "features" and self.users_background(node) is not None

    def _refuse_mixing(self, node: Node, archive: Archive) -> None:
        """The recipe's stream of a set that joins the background would pass for the same thing as the user's."""
        if (yours := self.users_background(node)) and not (self.is_dry and self.force):
            set_name, other_way = archive.path.parent.name, ""
            if set_name == AUGMENTED:
                tables = [f"{each.section}.{each.name}" for each in self.plan.values() if each.augmented]
                other_way = " Or do without that set: " + " ".join(f"--set {name}.augmented=false" for name in tables)
            raise InputError(
                f"{yours.files()[0]} is your own file, and the run needs the same stream for the set '{set_name}' too. "
                f"Put yours at {archive.path}, or remove the background's.{other_way}"
            )

    def words(self, set_name: str) -> Artifact:
        def make(path: Path) -> Artifact:
            folder = self.data(path.parent.name).path
            inputs = [folder / table for table in ("corpus.ctm", "text", "utt2dur", *AUDIO_TABLES)]
            trainers = self.only_trainers_on_words(path.parent.name)
            settings = self.config["words"] | {"hours": [node.settings["hours"] for node in trainers]}
            inputs += filter(None, map(self.training_share, trainers))
            inputs += sorted(file for file in Path(settings["model"]).glob("*") if file.is_file())
            step, code = "steps/transcribe.py", ["stages.transcription"]
            return Artifact(self, path, Stage.PHONES, step, settings, code, inputs, read_ctm)

        return self.once(self.path / "data" / origin_of(set_name) / "words.ctm", make)

    def only_trainers_on_words(self, set_name: str) -> list[Node]:
        """The nodes that read the set's words, if each of them only trains on so many `hours`. Otherwise none."""
        readers = [node for node in self.plan.values() if "words" in node.streams + node.training_streams]
        is_sample_enough = all("words" not in node.streams and "hours" in node.settings for node in readers)
        return readers if set_name == "background" and is_sample_enough else []

    def inputs(self, streams: Sequence[str], set_name: str) -> list[Artifact | Path]:
        """What stands for these streams of a set in a fingerprint."""
        folder = self.data(set_name).path
        inputs: list[Artifact | Path] = []
        for name in streams:
            if name == "audio":
                inputs += [folder / table for table in AUDIO_TABLES]
                if set_name in (CUTS, AUGMENTED):
                    inputs.append(folder.with_name("background") / "reco2stamp")
            elif name == "words":
                inputs += [self.words(set_name), folder / "segments", folder / "utt2augment"]
            elif self.is_derived(name):
                inputs.append(self._derived_stream(self.plan[name], set_name))
            else:
                inputs.append(self.stream(name, set_name))
        return inputs

    def _derived_stream(self, node: Node, set_name: str) -> Artifact:
        def make(path: Path) -> Artifact:
            code, inputs = [node.module, "stages.sides"], self.inputs(node.streams, set_name)
            return Derived(self, path, node.stage, STEP_OF_SECTION[node.section], node.settings, code, inputs)

        return self.once(self.path / "data" / set_name / node.name, make)
