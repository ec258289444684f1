"""Each set's words.ctm. A recording's words come from the corpus's CTM, else its text, else the recogniser."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from srefuse.arrays import Vector
from srefuse.errors import InputError
from srefuse.files.audio import Source, read_audio
from srefuse.files.ctm import Word, format_ctm, read_ctm, write_ctm
from srefuse.files.datadir import DataDir
from srefuse.files.problems import gathering
from srefuse.files.recogniser import Precision, load_recogniser, recognise
from srefuse.files.tables import clean_id, numbered_lines
from srefuse.kinds.base import Share
from srefuse.recipe.artifacts import Artifact
from srefuse.recipe.asr_extra import require_asr
from srefuse.recipe.extraction import batches
from srefuse.recipe.tasks import Task
from srefuse.recipe.work import Work, find_recipe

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
        try:
            return msgspec.convert(table, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"[words]: {str(error).replace('`$.', '`')}") from error


def transcribe_samples(samples: Vector, table: Mapping[str, Any]) -> list[Word]:
    """The words of new audio, as a work folder would hold them. `table` is the configuration's [words]."""
    settings = WordSettings.of(table)
    require_asr(find_recipe(), settings.install)
    return _recognised(samples, settings)


def transcribe(work: Work) -> None:
    for name in work.demand["words"]:
        if (artifact := work.words(name)).is_wanted():
            _make_words(work, work.data(name), artifact)


def words_from_text(data: DataDir) -> dict[str, list[Word]]:
    """Each utterance's words are spread over it by their lengths. Where utterances overlap, the longer one's count.

    Their durations are 0, which tells the aligner that the times are only guesses.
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


def _make_words(work: Work, data: DataDir, artifact: Artifact) -> None:
    settings = WordSettings.of(work.config["words"])
    timed = read_ctm(data.path / "corpus.ctm") if data.has("corpus.ctm") else {}
    words = {name: found for name, found in (words_from_text(data) | timed).items() if name in data.source}
    missing = [name for name in data.source if name not in words]
    is_recognised = len(missing) > settings.max_without_words * len(data.source)
    from_ctm = len(words.keys() & timed.keys())
    counts = {
        "from the corpus's words.ctm": from_ctm,
        "from its text": len(words) - from_ctm,
        "to recognise" if is_recognised else "left without (words.max_without_words)": len(missing),
    }
    origins = ", ".join(f"{count} {origin}" for origin, count in counts.items() if count)
    print(f"  words of the {len(data.source)} recordings in {data.name}: {origins}", flush=True)
    tasks = _run_recogniser(work, data, missing, artifact.scratch(), settings) if is_recognised else []
    for task in tasks:
        words |= read_ctm(task.folder / "ctm")
    with artifact.writing(sum(task.cpu_seconds for task in tasks)) as temporary:
        temporary.write_text(format_ctm(words), encoding="utf-8")


def _run_recogniser(work: Work, data: DataDir, names: list[str], scratch: Path, settings: WordSettings) -> list[Task]:
    require_asr(work.recipe, settings.install)
    seconds: dict[str, float] = defaultdict(float)
    for utterance, (recording, start, _) in data.segment.items():
        seconds[recording] = max(seconds[recording], start + data.duration[utterance])
    tasks, left = [], 0.0
    for index, batch in enumerate(batches(names, seconds.__getitem__, SHARD_SECONDS)):
        sources = {name: data.source[name] for name in batch}
        tasks.append(Task(scratch / str(index), recognise_shard, (sources, settings)))
        left += 0 if tasks[-1].folder.exists() else sum(seconds[name] for name in batch)
    jobs = min(work.jobs.count, len(tasks))
    least, most = (left * cost / jobs / 60 for cost in CPU_SECONDS_A_SECOND)
    print(
        f"  {settings.model} has {left / 60:.1f} minutes of audio left to hear: "
        f"about {least:.1f} to {most:.1f} minutes on CPUs at --nj {jobs}",
        flush=True,
    )
    work.jobs.run(f"transcribe_{data.name}", tasks)
    return tasks
