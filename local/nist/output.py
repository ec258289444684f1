"""Writing sets as Kaldi data directories with enrolment and trial lists."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from nist.corpus import Corpus, Side
from nist.rows import read_text
from srefuse.errors import InputError
from srefuse.files.atomic import replacing
from srefuse.files.ctm import CHANNELS
from srefuse.files.tables import parse_seconds, write_lists, write_table


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_protocol(folder: Path, corpus: Corpus) -> None:
    for kind, models in corpus.models.items():
        write_lists(folder / "enroll" / kind, models)
    for condition, trials in corpus.trials.items():
        write_lines(folder / "trials" / condition, (f"{t.model} {t.test} {t.label}" for t in trials))
        if common := [f"{trial.model} {trial.test}" for trial in trials if trial.common]:
            write_lines(folder / "trial_subsets" / f"{condition}.common", common)


def write_nist_ids(folder: Path, corpus: Corpus) -> None:
    ids = {model: corpus.nist_names.get(model, model) for models in corpus.models.values() for model in models}
    for test in {trial.test for trials in corpus.trials.values() for trial in trials}:
        ids[test] = f"{corpus.sides[test].file} {corpus.sides[test].channel}".strip()
    write_table(folder / "nist_ids", ids)


def write_sides(folder: Path, corpus: Corpus, notes: list[str]) -> None:
    sides = corpus.sides
    recordings = {side.kaldi_id(): side for side in sides.values()}
    utterances: dict[str, list[str]] = {}
    for name in sorted(sides):
        utterances.setdefault(sides[name].speaker, []).append(name)
    write_lists(folder / "spk2utt", utterances)
    tables: dict[str, dict[str, object]] = {
        "wav.scp": {name: side.audio for name, side in recordings.items()},
        "reco2channel": {name: side.channel.upper() for name, side in recordings.items() if side.channel},
        "utt2spk": {name: side.speaker for name, side in sides.items()},
        "spk2gender": {  # keys disagree on the sex of a few PINs
            speaker: Counter(sides[name].gender for name in names).most_common(1)[0][0]
            for speaker, names in utterances.items()
        },
        "utt2handset": {name: side.handset for name, side in sides.items() if side.handset},
        "utt2session": {name: side.call or side.file for name, side in sides.items()},
    }
    if any(side.span or name not in recordings for name, side in sides.items()):
        tables["segments"] = {name: "{} {} {}".format(s.kaldi_id(), *s.span or (0, -1)) for name, s in sides.items()}
    for name, table in tables.items():
        if table:
            write_table(folder / name, table)
    if transcribed := [recordings[name] for name in sorted(recordings) if recordings[name].transcripts]:
        write_lines(folder / "words.ctm", (line for side in transcribed for line in _words(side, notes)))
        notes.append(f"{folder.name}: NIST's transcripts cover {len(transcribed):,} of {len(recordings):,} sides")


def summarize(name: str, corpus: Corpus) -> Iterator[str]:
    for condition, trials in sorted(corpus.trials.items()):
        labels = Counter(trial.label for trial in trials)
        common = Counter(trial.label for trial in trials if trial.common)
        yield (
            f"{name} {condition}: {len(trials):,} trials, "
            + ("without labels" if labels["unknown"] else f"{labels['target']:,} of them target")
            + f"; common condition: {common.total():,}, {common['target']:,} of them target" * bool(common)
        )


def _words(side: Side, notes: list[str]) -> list[str]:
    """CTM lines of the side's channel. Transcripts are optional, so a faulty one is passed over."""
    words = set()
    try:
        for path in side.transcripts:
            for number, line in enumerate(read_text(path).splitlines(), 1):
                if not (fields := line.split()) or line.startswith((";;", "#")):
                    continue
                if len(fields) < 5 or not all(parse_seconds(time) >= 0 for time in fields[2:4]):
                    raise InputError(f"{path}:{number}: expected 'file channel start duration word'")
                if not side.channel or CHANNELS.get(fields[1].lower()) == side.channel.upper():
                    words.add((parse_seconds(fields[2]), parse_seconds(fields[3]), fields[4]))
    except InputError as error:
        notes.append(f"{error}; this transcript is not used")
        return []
    return [f"{side.kaldi_id()} 1 {start} {duration} {word}" for start, duration, word in sorted(words)]
