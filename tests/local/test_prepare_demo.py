from collections import Counter

import numpy as np
import pytest
import soundfile

from demo_text import draw_habits, talk
from prepare_demo import build
from srefuse.errors import InputError

SMALL = {"demo_scale": 0.1}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo corpus")
    build(out, SMALL)
    return out


def rows(path):
    return [line.split() for line in path.read_text().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_settings_give_the_same_files(demo, tmp_path):
    build(tmp_path, SMALL)
    assert contents(tmp_path) == contents(demo)
    assert "not accuracy" in (demo / "notes.txt").read_text()


def test_it_has_the_files_of_libritel(demo, shared):
    for name in ("background", "dev", "eval"):
        assert set(contents(demo / name)) == set(contents(shared / "libritel" / name))


def test_sets_share_no_speaker_or_audio(demo):
    speakers = [row[0] for name in ("background", "dev", "eval") for row in rows(demo / name / "spk2gender")]
    assert len(set(speakers)) == len(speakers)
    audio = contents(demo / "audio")
    assert len(set(audio.values())) == len(audio)


def test_trials_keep_to_a_gender_and_targets_cross_sessions(demo):
    speaker, session, gender = (dict(rows(demo / "dev" / name)) for name in ("utt2spk", "utt2session", "spk2gender"))
    conditions = list((demo / "dev/trials").iterdir())
    assert len(conditions) == 7
    for path in conditions:
        kind = path.name.split("-")[0]
        models = {model: sides for model, *sides in rows(demo / "dev/enroll" / kind)}
        assert {len(sides) for sides in models.values()} == {{"3side": 3, "8side": 8}.get(kind, 1)}
        assert {label for *_, label in rows(path)} == {"target", "nontarget"}
        for model, test, label in rows(path):
            [enrolled] = {speaker[side] for side in models[model]}
            assert gender[enrolled] == gender[speaker[test]]
            assert (label == "target") == (enrolled == speaker[test])
            assert session[test] not in {session[side] for side in models[model]}


def test_words_lie_where_the_audio_is_loud(demo):
    words, ratios = rows(demo / "background/words.ctm"), []
    for recording, path in rows(demo / "background/wav.scp"):
        samples, rate = soundfile.read(demo / path)
        is_word = np.zeros(len(samples), bool)
        for _, _, start, length, _ in (row for row in words if row[0] == recording):
            assert float(start) + float(length) <= len(samples) / rate
            is_word[int(float(start) * rate) : int((float(start) + float(length)) * rate)] = True
        ratios.append(samples[is_word].std() / samples[~is_word].std())
    assert np.median(ratios) > 3


def test_speakers_have_habits_of_wording():
    rng = np.random.default_rng(0)
    one, other = draw_habits(rng), draw_habits(rng)
    first, second, third = (Counter(talk(habits, 2000, rng).split()) for habits in (one, one, other))
    assert 1.5 * (first - second).total() < (first - third).total()


@pytest.mark.parametrize("scale", [0, -1, 1e9, "big", True, float("nan")])
def test_a_bad_scale_is_refused(tmp_path, scale):
    with pytest.raises(InputError, match="demo_scale"):
        build(tmp_path, {"demo_scale": scale})
