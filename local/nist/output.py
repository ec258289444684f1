"""Writing sets as Kaldi data directories with enrolment and trial lists."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from nist.corpus import Corpus, Side
from nist.transcripts import read_words
from srefuse.errors import InputError
from srefuse.files.atomic import replacing
from srefuse.files.ctm import format_ctm
from srefuse.files.tables import write_lists, write_table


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
        write_lines(folder / "words.ctm", (line for side in transcribed for line in _ctm_lines(side, notes)))
        notes.append(f"{folder.name}: transcripts cover {len(transcribed):,} of {len(recordings):,} sides")


def summarize(name: str, corpus: Corpus) -> Iterator[str]:
    for condition, trials in sorted(corpus.trials.items()):
        labels = Counter(trial.label for trial in trials)
        common = Counter(trial.label for trial in trials if trial.common)
        line = f"{name} {condition}: {len(trials):,} trials, "
        line += "without labels" if labels["unknown"] else f"{labels['target']:,} of them target"
        if common:
            line += f"; common condition: {common.total():,}, {common['target']:,} of them target"
        yield line


def _ctm_lines(side: Side, notes: list[str]) -> list[str]:
    """The side's words as CTM. Transcripts are optional, so a faulty one is noted and passed over."""
    try:
        return format_ctm({side.kaldi_id(): read_words(side)}).splitlines()
    except InputError as error:
        notes.append(f"{error}; this transcript is not used")
        return []
