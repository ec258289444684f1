"""Each set's words.ctm. A recording's words come from the corpus's CTM, else its text, else the recogniser."""

import itertools
import random
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from srefuse.arrays import Vector
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import checking
from srefuse.engine.plan import Node
from srefuse.engine.tasks import Task
from srefuse.errors import InputError
from srefuse.files.audio import Source, read_audio
from srefuse.files.ctm import Word, format_ctm, read_ctm, write_ctm
from srefuse.files.datadir import DataDir
from srefuse.files.problems import gathering
from srefuse.files.tables import clean_id, numbered_lines
from srefuse.kinds.base import Share
from srefuse.numerics.batches import batches
from srefuse.numerics.sounds import classify_sounds
from srefuse.numerics.vad import VOICE
from srefuse.sources import find_recipe
from srefuse.speech.recogniser import Precision, load_recogniser, recognise
from srefuse.stages.extras import needs_installing, require_extra
from srefuse.stages.training import training_sides
from srefuse.stages.work import Work

SHARD_SECONDS = 240  # of audio: under a minute of work is lost to a kill
CPU_SECONDS_A_SECOND = 0.08, 0.2  # of audio, for a base model with and without bfloat16; only for the first estimate
# A tag such as [noise] or <unk>, or a word without the punctuation around it.
TOKEN = re.compile(r"\[[^\s\]]+\]|<[^\s>]+>|\w+(?:['.-]\w+)*")


class WordSettings(msgspec.Struct, frozen=True):
    model: str
    precision: Precision
    max_without_words: Share
    install: bool

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> "WordSettings":
        with checking("words"):
            return msgspec.convert(table, cls)


def transcribe_samples(samples: Vector, table: Mapping[str, Any]) -> list[Word]:
    """The words of new audio, as a work folder would hold them. `table` is the configuration's [words]."""
    settings = WordSettings.of(table)
    require_extra(find_recipe(), "asr", settings.install)
    return _recognised(samples, settings)


def transcribe(work: Work) -> None:
    for name in work.demand["words"]:
        if (artifact := work.words(name)).is_wanted():
            _make_words(work, work.data(name), artifact)


def foretell(work: Work, is_due: bool) -> None:
    """Say before any long work what the recogniser will cost. If it `is_due` in this run, it has to be at hand."""
    settings = WordSettings.of(work.config["words"])
    seconds: list[float] = []
    for name in work.demand["words"]:
        if work.force or not work.words(name).is_current():
            words, _ = _corpus_words(work.data(name))
            seconds += _to_recognise(work, work.data(name), words, settings).values()
    if not seconds:
        return
    print(f"  {len(seconds)} recordings have no words, so stage 2 is to recognise {_cost(work, seconds)}")
    try:
        if needs_installing(work.recipe, "asr", settings.install):
            print(f"  it will first install torch and transformers into .venv, and fetch {settings.model}")
    except InputError as error:
        if is_due:
            raise InputError(f"{error}\n{_other_ways(work)}") from error
        print(f"  {error}")
    print(textwrap.indent(_other_ways(work), "  "), flush=True)


def words_from_text(data: DataDir) -> dict[str, list[Word]]:
    """Timed words from the table `text`, by recording. Where utterances overlap, the longer one's words count.

    Words are placed by their lengths. Their durations are 0, which tells the aligner that the times are guesses.
    """
    with gathering(None) as problems:
        lines = numbered_lines(data.path / "text", problems) if data.has("text") else []
    text = {name: " ".join(said) for name, *said in (line.split() for _, line in lines)}  # an utterance may say nothing
    words: dict[str, list[Word]] = defaultdict(list)
    covered: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for utterance in sorted((name for name in data.utterances if name in text), key=lambda name: -data.duration[name]):
        recording, start, _ = data.segment[utterance]
        end = start + data.duration[utterance]
        overlaps = [(first, last) for first, last in covered[recording] if first < end and start < last]
        covered[recording].append((start, end))
        spoken = TOKEN.findall(text[utterance].lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        per_letter = (end - start) / max(sum(map(len, spoken)), 1)
        for word in spoken:
            middle = start + per_letter * len(word) / 2
            if not any(first <= middle < last for first, last in overlaps):
                words[recording].append((middle, 0.0, word))
            start += per_letter * len(word)
    return {recording: sorted(words[recording]) for recording in covered}


def recognise_shard(folder: Path, sources: Mapping[str, Source], settings: WordSettings) -> None:
    write_ctm(folder / "ctm", {name: _recognised(read_audio(source), settings) for name, source in sources.items()})


def _recognised(samples: Vector, settings: WordSettings) -> list[Word]:
    words = recognise(samples, load_recogniser(settings.model, settings.precision))
    return [(round(start, 3), round(length, 3), clean_id(word)) for start, length, word in words]


def _corpus_words(data: DataDir) -> tuple[dict[str, list[Word]], int]:
    """The words that the corpus gives, and how many recordings have them from its CTM."""
    timed = read_ctm(data.path / "corpus.ctm") if data.has("corpus.ctm") else {}
    words = {name: found for name, found in (words_from_text(data) | timed).items() if name in data.source}
    return words, len(words.keys() & timed.keys())


def _to_recognise(
    work: Work, data: DataDir, words: Mapping[str, list[Word]], settings: WordSettings
) -> dict[str, float]:
    """The seconds of each recording that the recogniser has to hear."""
    wordless = [name for name in data.source if name not in words]
    if wordless and (trainers := work.only_trainers_on_words(data.name)):
        sampled = {name for node in trainers for name in _sample(work, node, words)}
        wordless = [name for name in wordless if name in sampled]
    allowed = int(settings.max_without_words * len(data.source))
    # A CTM cannot list a recording in which nothing was said, so where there is one the audio has to tell.
    speaking = (name for name in wordless if not words or VOICE in classify_sounds(read_audio(data.source[name])))
    if len(wordless) <= allowed or next(itertools.islice(speaking, allowed, None), None) is None:
        return {}
    seconds = dict.fromkeys(wordless, 0.0)
    for utterance, (recording, start, _) in data.segment.items():
        if recording in seconds:
            seconds[recording] = max(seconds[recording], start + data.duration[utterance])
    return seconds


def _sample(work: Work, node: Node, words: Mapping[str, list[Word]]) -> Iterator[str]:
    """Random recordings of a node's training sides, enough to bring those with words to the node's `hours`."""
    data, seconds = work.data("background"), defaultdict[str, float](float)
    for side in training_sides(work, node):
        if side.folder == data.path:
            seconds[data.segment[side.utterance].recording] += data.duration[side.utterance]
    left = node.settings["hours"] * 3600 - sum(seconds[name] for name in seconds if words.get(name))
    for name in random.Random(0).sample(sorted(seconds), len(seconds)):
        if left > 0 and name not in words:
            left -= seconds[name]
            yield name


def _cost(work: Work, seconds: list[float]) -> str:
    minutes, jobs = sum(seconds) / 60, min(work.jobs.count, int(sum(seconds) / SHARD_SECONDS) + 1)
    least, most = (minutes * cost / jobs for cost in CPU_SECONDS_A_SECOND)
    return f"{minutes:.1f} minutes of audio: about {least:.1f} to {most:.1f} minutes on CPUs at --nj {jobs}"


def _other_ways(work: Work) -> str:
    wordy = {"words"}
    for node in work.plan.values():
        if wordy & {*node.streams, *node.training_streams, *node.models}:
            wordy.add(node.name)
    others = ",".join(node.name for node in work.systems() if node.name not in wordy)
    ways = ["run with --config conf/fast.toml, which needs no words"]
    if others:
        ways.append(f"keep the subsystems that need none: --systems {others}")
    ways += ["give the corpus its words (docs/words.md)"]
    if all(work.data(name).has("corpus.ctm") or work.data(name).has("text") for name in work.demand["words"]):
        ways += ["leave the recordings that lack words without them: --set words.max_without_words=1"]
    return "To do without the recogniser:\n" + "\n".join(f"  - {way}" for way in ways)


def _make_words(work: Work, data: DataDir, artifact: Artifact) -> None:
    settings = WordSettings.of(work.config["words"])
    words, from_ctm = _corpus_words(data)
    seconds = _to_recognise(work, data, words, settings)
    counts = {
        "from the corpus's words.ctm": from_ctm,
        "from its text": len(words) - from_ctm,
        "to recognise": len(seconds),
        "left without, being silent, not needed or within words.max_without_words": (
            len(data.source) - len(words) - len(seconds)
        ),
    }
    origins = ", ".join(f"{count} {origin}" for origin, count in counts.items() if count)
    print(f"  words of the {len(data.source)} recordings in {data.name}: {origins}", flush=True)
    tasks = _run_recogniser(work, data, seconds, artifact.scratch(), settings) if seconds else []
    for task in tasks:
        words |= read_ctm(task.folder / "ctm")
    with artifact.writing(sum(task.cpu_seconds for task in tasks)) as temporary:
        temporary.write_text(format_ctm(words), encoding="utf-8")


def _run_recogniser(
    work: Work, data: DataDir, seconds: dict[str, float], scratch: Path, settings: WordSettings
) -> list[Task]:
    try:
        require_extra(work.recipe, "asr", settings.install)
    except InputError as error:
        raise InputError(f"{error}\n{_other_ways(work)}") from error
    tasks, left = [], list[float]()
    for index, batch in enumerate(batches(list(seconds), seconds.__getitem__, SHARD_SECONDS)):
        sources = {name: data.source[name] for name in batch}
        tasks.append(Task(scratch / str(index), recognise_shard, (sources, settings)))
        left += [] if tasks[-1].folder.exists() else [seconds[name] for name in batch]
    print(f"  {settings.model} has yet to hear {_cost(work, left)}", flush=True)
    work.jobs.run(f"transcribe_{data.name}", tasks)
    return tasks
