"""Making a stage's models and streams. Streams that are ready together share one pass over the sides."""

import json
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np

from srefuse.arrays import Array, Model
from srefuse.corpus.stamps import digest_of
from srefuse.engine.archives import Archive, shard_writer
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import Node
from srefuse.engine.tasks import Task
from srefuse.errors import InputError
from srefuse.kinds.base import Side
from srefuse.numerics.batches import batches
from srefuse.stages.sides import CUTS, ComputedSide, StoredSide, stored_model
from srefuse.stages.training import train
from srefuse.stages.user_files import check_sets_agree, cut_reader, external_reader, is_external
from srefuse.stages.work import Work

SHARD_SECONDS = 1800  # of audio
MIN_SHARDS = 8


def make_section(work: Work, section: str) -> None:
    """Train and extract the nodes of one section of the configuration, each once what it needs is there."""
    for nodes in passes(work.nodes(section)):
        for node in nodes:
            train(work, node)
        extract(work, nodes)


def passes(nodes: Sequence[Node]) -> Iterator[list[Node]]:
    """Runs of nodes that can all be trained, and then all be extracted in one pass over the sides."""
    together: list[Node] = []
    for node in nodes:
        # Training reads streams from the disk. So does a node whose input is rounded, to see it as others will.
        read = [other for other in together if other.name in {*node.streams, *node.training_streams}]
        if not node.is_derived and any(node.trains or other.is_compressed or other.is_derived for other in read):
            yield together
            together = []
        together.append(node)
    yield together


def extract(work: Work, nodes: Sequence[Node]) -> None:
    """Write data/<set>/<node>.ark and .scp for each of the nodes that gives a stream, on the sets that need it."""
    for node in nodes:
        for set_name in work.demand[node.name] if work.is_derived(node.name) else ():
            work.stream(node.name, set_name).remove()  # if an earlier run stored it, as nothing would keep it current
    nodes = [node for node in nodes if node.extracts and not work.is_derived(node.name)]
    for archive in filter(None, map(work.users_background, nodes if work.force else ())):
        archive.clear_way()  # first, as the derived sets follow the background
    _extract(work, [node for node in nodes if not node.is_derived])
    _extract(work, [node for node in nodes if node.is_derived])  # stored after all, from what the disk now holds
    for node in nodes:
        check_sets_agree({name: work.stream(node.name, name) for name in work.demand[node.name]})


def _extract(work: Work, nodes: Sequence[Node]) -> None:
    archives = {(name, node.name): work.stream(node.name, name) for node in nodes for name in work.demand[node.name]}
    wanted = {key: archive for key, archive in archives.items() if archive.is_wanted()}
    if not wanted:
        return
    for archive in wanted.values():
        for item in archive.inputs:
            if isinstance(item, Artifact) and item not in wanted.values():
                item.require()
    nodes = [node for node in nodes if any(name == node.name for _, name in wanted)]
    print(f"  extracting {', '.join(node.name for node in nodes)}", flush=True)

    title = f"make_{nodes[0].section}"
    scratch_name = f"{title}.{digest_of(list(archives))}"
    scratch = work.store.scratch(scratch_name, _pass_key(work, list(archives.values())))
    model_paths = {name: artifact.path for node in nodes for name, artifact in work.models_of(node).items()}
    cut = [node.name for node in nodes if work.is_cut_from_users(node, CUTS)]
    tasks, shards = [], defaultdict(list)
    for index, sides in enumerate(_shards(work, sorted({set_name for set_name, _ in archives}))):
        folder, set_names = scratch / str(index), {side.folder.name for side in sides}
        outputs = [key for key in wanted if key[0] in set_names]
        for key in outputs:
            shards[key].append(folder / _shard_name(*key))
            if folder.exists() and not shards[key][-1].exists():
                shutil.rmtree(folder)
        if outputs:
            tasks.append(Task(folder, extract_shard, (sides, outputs, nodes, model_paths, cut)))
    work.jobs.run(title, tasks)

    seconds: Counter[str] = Counter()
    for task in tasks:
        seconds.update(json.loads((task.folder / "seconds.json").read_text()))
    for key, archive in wanted.items():
        archive.join(shards[key], seconds[_shard_name(*key)])
        for shard in shards[key]:  # at once, so that the disk never holds everything twice
            shard.unlink()
    work.store.clear_scratch(scratch_name)


def extract_shard(
    folder: Path,
    sides: Sequence[StoredSide],
    outputs: Sequence[tuple[str, str]],
    nodes: Sequence[Node],
    model_paths: Mapping[str, Path],
    cut: Sequence[str],
) -> None:
    """One job's task. `outputs` are (set, stream), in dependency order; `cut` names the user's own features."""
    extractors = build_extractors(nodes, {name: stored_model(path) for name, path in model_paths.items()})
    extractors |= {node.name: external_reader(node) for node in nodes if is_external(node)}
    compressed = {node.name for node in nodes if node.is_compressed} - set(cut)
    seconds: dict[str, float] = defaultdict(float)
    with ExitStack() as stack:
        writers = {
            key: stack.enter_context(shard_writer(folder / _shard_name(*key), key[1] in compressed)) for key in outputs
        }
        for stored in sides:
            set_name = stored.folder.name
            chosen = (extractors | {name: cut_reader(name) for name in cut}) if set_name == CUTS else extractors
            side = ComputedSide(stored, {name: chosen[name] for owner, name in outputs if owner == set_name})
            for name in side.extractors:
                start = time.process_time()
                try:
                    if not np.isfinite(side[name]).all():
                        raise InputError("it holds a value that is not a finite number")
                except InputError as error:
                    raise InputError(f"{name} of '{stored.utterance}' in {set_name}: {error}") from error
                writers[set_name, name](stored.utterance, side[name])
                seconds[_shard_name(set_name, name)] += time.process_time() - start
    (folder / "seconds.json").write_text(json.dumps(seconds))


def build_extractors(nodes: Iterable[Node], models: Mapping[str, Model]) -> dict[str, Callable[[Side], Array]]:
    return {node.name: node.build().extractor(models.get(node.name, {}), models) for node in nodes}


def _shard_name(set_name: str, stream: str) -> str:
    return f"{set_name}.{stream}.ark"


def _shards(work: Work, set_names: Sequence[str]) -> Iterator[list[StoredSide]]:
    """The sides of each task, chosen by the data alone. A recording's sides stay together, so it is decoded once."""
    recordings = defaultdict(list)
    for data in map(work.data, set_names):
        for utterance, segment in data.segment.items():
            side = StoredSide(data.path, utterance, derived=work.derived)
            recordings[segment.recording].append((side, data.duration[utterance]))
    seconds = {name: sum(duration for _, duration in sides) for name, sides in recordings.items()}
    limit = min(SHARD_SECONDS, sum(seconds.values()) / MIN_SHARDS)
    for batch in batches(sorted(recordings), seconds.__getitem__, limit):
        yield [side for name in batch for side, _ in recordings[name]]


def _pass_key(work: Work, archives: Sequence[Archive]) -> str:
    """A fingerprint of the whole pass that stays the same while its archives are written, one by one."""

    @cache
    def key(artifact: Artifact) -> str:
        is_to_come = artifact in archives and (work.force or not artifact.is_users())
        return artifact.fingerprint(key) if is_to_come else artifact.digest

    return digest_of([key(archive) for archive in archives])
