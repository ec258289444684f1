"""What a run makes, table by table, and which of that is still to do. Nothing here writes."""

from collections.abc import Callable, Container, Iterator
from functools import partial
from typing import NamedTuple

from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.plan import Node
from srefuse.engine.store import ABSENT
from srefuse.stages import sizes
from srefuse.stages.enrolment import COHORT, enrolled_archives
from srefuse.stages.scoring import scores
from srefuse.stages.work import Work

Files = dict[Artifact, Callable[[], float]]  # each with a function that estimates its size in bytes


class Item(NamedTuple):
    """One table of the configuration, with all the files that it gives."""

    stage: int
    table: str  # such as "features.mfcc"
    source: str  # the file that holds its method
    files: Files
    extra: str = ""  # of pyproject.toml, that it needs

    def to_make(self) -> list[Artifact]:
        return [artifact for artifact in self.files if artifact.work.force or not artifact.is_current()]

    def added_bytes(self) -> float:
        """A file that is made again takes the place of the old one."""
        present = {a: a.path.stat().st_size if a.digest != ABSENT and a.path.exists() else 0 for a in self.to_make()}
        return sum(max(self.files[artifact]() - size, 0) for artifact, size in present.items())


def source_of(node: Node) -> str:
    return node.module.removeprefix("srefuse.").replace(".", "/") + ".py"


def outline(work: Work, stages: Container[int]) -> list[Item]:
    """The items of these stages, from the features to the combiners, in the order in which they run."""
    items = []
    if Stage.PHONES in stages and work.demand["words"]:
        files: Files = {work.words(name): float for name in work.demand["words"]}
        items.append(Item(Stage.PHONES, "words", "stages/transcription.py", files))
    for node in (node for node in work.plan.values() if node.stage in stages):
        items.append(Item(node.stage, f"{node.section}.{node.name}", source_of(node), _files(work, node), node.extra))
    if Stage.FUSION in stages and "dev" in work.scored_sets:
        items += _fusion_items(work)
    return sorted(items, key=lambda item: item.stage)


def _files(work: Work, node: Node) -> Files:
    files: Files = {work.model(node.name): partial(sizes.model_bytes, work, node)} if node.trains else {}
    for name in work.demand[node.name] if node.extracts and not work.is_derived(node.name) else ():
        files[work.stream(node.name, name)] = partial(sizes.stream_bytes, work, node, name)
    if node.section == "systems":
        for (name, kind), archive in enrolled_archives(work, node).items():
            files[archive] = partial(_enrolled_bytes, work, node, name, kind)
        files |= {scores(work, node, *place): partial(sizes.score_bytes, work, *place) for place in _lists(work)}
    return files


def _enrolled_bytes(work: Work, node: Node, set_name: str, kind: str) -> float:
    like = next(name for name in work.scored_sets if kind in work.data(name).enrolments)
    data, background = work.data(like if set_name == COHORT else set_name), work.data("background")
    seconds = [sum(data.duration[side] for side in sides) for sides in data.enrolments[kind].values()]
    count = len(seconds)
    if set_name == COHORT:
        count = min(node.settings["cohort_size"] * len(set(background.gender.values())), len(background.utterances))
    return count * sizes.speaker_bytes(work, node, sum(seconds) / len(seconds) + 1)


def _fusion_items(work: Work) -> Iterator[Item]:
    from srefuse.stages import fusers

    # Which of dev's conditions trains each combiner is itself a result of this stage. Until it is known, it stands in.
    choice = fusers.trained_on_artifact(work)
    is_known = not work.force and choice.is_current() and choice.path.exists()
    conditions = list(dict.fromkeys(fusers.trained_on(work).values())) if is_known else []
    files: Files = {choice: float}
    files |= {fusers.calibration_artifact(work, n.name, c): float for n in work.systems() for c in conditions}
    yield Item(Stage.FUSION, "calibration", "fusion/calibration.py", files)
    for name, table in fusers.tables_of(work).items():
        files = {fusers.fuser_artifact(work, name, condition): float for condition in conditions}
        if is_known:
            for place in _lists(work):
                files[fusers.score_artifact(work, name, *place)] = partial(sizes.score_bytes, work, *place)
        else:
            files[choice] = lambda: sum(sizes.score_bytes(work, *place) for place in _lists(work))
        yield Item(Stage.FUSION, f"fusion.{name}", f"fusion/combiners/{table.method}.py", files)


def _lists(work: Work) -> list[tuple[str, str]]:
    return [(name, condition) for name in work.scored_sets for condition in work.conditions(name)]
