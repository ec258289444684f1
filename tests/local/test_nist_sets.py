"""The sets that are built from disc-shaped trees, against what the builder of the trees knows."""

import shutil
import tomllib
from collections import Counter
from itertools import combinations
from pathlib import Path

import pytest
from local.discs import Discs, iir06_discs, reuse_in_sre06, sex_of, sri05_discs, voice, write_sphere
from tiny_corpus import run_stage

import prepare_sre04
import prepare_sre06
from nist.catalog import CATALOG
from srefuse.corpus import stamps
from srefuse.errors import InputError
from srefuse.files.ctm import read_ctm
from srefuse.files.datadir import DataDir
from srefuse.files.notes import cautions_among

CORE = "1conv4w-1conv4w"


class Built:
    def __init__(self, discs, module, out, roles="", only=None):
        self.discs, self.out = discs, out
        self.inputs = module.build(out, {"paths": str(discs.paths(roles, only))})
        self.sets = {path.name: DataDir(path) for path in out.iterdir() if path.is_dir()}
        self.notes = (out / "notes.txt").read_text()

    def pin(self, name, utterance):
        """Who really speaks in the file and channel that the utterance points to."""
        source = self.sets[name].source[self.sets[name].segment[utterance].recording]
        return self.discs.truth[Path(source.location).stem, (source.channel or "").lower()]

    def pins(self, name, condition=None):
        """Of the set or, if it has that condition, of its trials."""
        data = self.sets[name]
        if condition not in data.conditions:
            return {self.pin(name, utterance) for utterance in data.utterances}
        models, tests, _ = data.trials(condition)
        enrolled = data.enrolments[data.enrolment_kind(condition)]
        return {self.pin(name, utterance) for utterance in set(tests).union(*map(enrolled.get, models))}

    def share(self, name):
        return [self.pin("background", u) for u in (self.out / "background/subsets" / name).read_text().split()]

    def check(self):
        """What must hold however the roles are given."""
        for one, other in combinations(self.sets, 2):
            if {one, other} not in ({"background", "cohort"}, {"dev", "eval"}):
                assert self.pins(one).isdisjoint(self.pins(other))
        assert all(self.pins("dev", c).isdisjoint(self.pins("eval", c)) for c in self.sets["eval"].conditions)
        for name, data in self.sets.items():
            assert all(data.gender[u] == sex_of(self.pin(name, u)) for u in data.utterances)
            speakers = [data.speaker[utterance] for utterance in data.utterances]
            assert speakers == sorted(speakers)  # as Kaldi demands
            for condition in data.conditions:
                models = data.enrolments[data.enrolment_kind(condition)]
                for model, test, label in zip(*data.trials(condition), strict=True):
                    (pin,) = {self.pin(name, utterance) for utterance in models[model]}
                    assert label in (-1, pin == self.pin(name, test))
                    assert sex_of(pin) == data.gender[test]
                    assert data.segment[test].recording not in {data.segment[u].recording for u in models[model]}
        return self


@pytest.fixture(scope="module", params=["ldc", "nist"])
def iir06(request, tmp_path_factory):
    return iir06_discs(tmp_path_factory.mktemp("the discs é"), request.param)


@pytest.fixture(scope="module", params=["ldc", "nist"])
def sri05(request, tmp_path_factory):
    return sri05_discs(tmp_path_factory.mktemp("discs"), request.param)


@pytest.fixture
def small(tmp_path):
    discs = Discs(tmp_path / "discs", seconds=0.6)
    discs.evaluation("sre06", range(6000, 6004))
    discs.fisher(range(100, 116))
    return discs


def test_sre06_as_in_iir06(iir06, tmp_path):
    built = Built(iir06, prepare_sre06, tmp_path, "[roles.sre06]\nsvm_sides = 16").check()
    assert built.sets["eval"].conditions == built.sets["dev"].conditions == sorted(prepare_sre06.IIR06.conditions)
    assert all(min(built.sets["eval"].trials(condition)[2]) == 0 for condition in built.sets["eval"].conditions)
    assert built.pins("eval") == set(range(6000, 6004))
    assert built.pins("dev") == set(range(5000, 5008))
    assert built.pins("cohort") == set(range(4000, 4006))
    assert sorted(built.sets["cohort"].enrolments) == ["10sec4w", "1conv4w", "3conv4w", "8conv4w"]
    assert set(built.sets["cohort"].speaker.values()) <= set(built.sets["background"].speaker.values())
    assert Counter((pin // 4, sex_of(pin)) for pin in built.share("svm")) == {
        (corpus, sex): 2 for corpus in range(25, 29) for sex in "fm"
    }
    assert sorted(built.share("ubm")) == list(range(4000, 4006))
    assert sorted(built.share("sounds")) == list(range(200, 206))
    assert Counter(built.share("tokens")) == dict.fromkeys(range(4000, 4006), 10)  # no excerpts
    assert f"SRE05 as dev, {CORE}: 18 of 82 trials are removed" in built.notes
    assert "SRE04 as background: 1 of 7 speakers (13 sides) are removed, as they are in dev" in built.notes


def test_sre04_as_in_sri05(sri05, tmp_path):
    few = Built(sri05, prepare_sre04, tmp_path / "few", "[roles.sre04]\nswitchboard_speakers = 2")
    pins = [few.pin("background", utterance) for utterance in few.sets["background"].utterances]
    assert sorted(sex_of(pin) for pin in pins if pin >= 300) == ["f", "m"]  # one side of each
    built = Built(sri05, prepare_sre04, tmp_path := tmp_path / "all").check()
    assert sorted(built.sets) == ["background", "dev", "eval"]
    assert built.pins("background") | built.pins("dev") == {*range(100, 124), *range(300, 304)}
    for name in ("dev", "background"):
        data = built.sets[name]
        cells = Counter((data.gender[u], data.handset[u]) for u in data.utterances if u in data.handset)
        assert len(cells) == 4
        assert len(set(cells.values())) == 1
    assert built.sets["dev"].conditions == ["10sec-10sec", "1side-10sec", "1side-1side"]  # three calls a speaker
    common = (tmp_path / "eval/trial_subsets/1side-1side.common").read_text().split()[1::2]
    assert {built.sets["eval"].handset[test] for test in common} == {"landline"}
    assert {len(line.split()) for line in (tmp_path / "eval/nist_ids").read_text().splitlines()} == {2}


@pytest.mark.parametrize(
    ("owned", "roles", "dev", "background"),
    [
        (["sre05"], "", {5}, {5}),
        (["sre04"], "", {4, 5}, {4, 5}),
        (["sre05", "swbd_cell1"], "", {5}, {0}),
        (["sre04", "swbd_cell1", "swbd_cell2", "swbd2_phase2", "swbd2_phase3"], "", {0}, {0, 4, 5}),
        (["sre04", "sre05"], 'dev = "SRE04"\nubm = ["sre05"]\ntokens = []\ncohort = ["sre05"]', {4, 5}, {5}),
    ],
)
def test_owning_only_some_corpora(iir06, tmp_path, capsys, owned, roles, dev, background):
    built = Built(iir06, prepare_sre06, tmp_path, f"[roles.sre06]\n{roles}", ["sre06", *owned]).check()
    assert {pin // 1000 for pin in built.pins("dev")} <= dev
    assert {pin // 1000 for pin in built.pins("background")} <= background
    assert CORE in built.sets["dev"].conditions
    assert "missing  SRE02 (LDC2004S04), which the paper uses for: sounds" in capsys.readouterr().out


def test_no_development_data_names_what_would_do(iir06, tmp_path):
    with pytest.raises(InputError, match=r"no development data.*LDC2011S01"):
        Built(iir06, prepare_sre06, tmp_path, only=["sre06", "sre02"])


def test_without_keys_trials_are_kept_for_submission(tmp_path, capsys):
    discs = Discs(tmp_path / "discs", seconds=0.6)
    discs.evaluation("sre06", range(6000, 6004), key=False)
    discs.evaluation("sre05", range(5000, 5004), key=False)
    discs.fisher(range(100, 116))
    built = Built(discs, prepare_sre06, tmp_path / "out").check()
    models, tests, labels = built.sets["eval"].trials(CORE)
    assert labels.tolist() == [-1] * 16
    ids = {line.split()[0]: line.split()[1:] for line in (built.out / "eval/nist_ids").read_text().splitlines()}
    index = next(discs.root.glob(f"sre06/**/{CORE}.ndx")).read_text().splitlines()
    assert [[*ids[m], *ids[t]] for m, t in zip(models, tests, strict=True)] == [
        [model, file, channel.lower()] for model, _, file, channel in map(str.split, index)
    ]
    assert "SRE05 cannot be dev" in built.notes
    assert "missing  SRE05: the key sre05-key-v7b.txt (OpenSLR 10)" in capsys.readouterr().out


def reusing(root, pins, key=True):
    discs = Discs(root, seconds=0.6)
    discs.evaluation("sre06", range(6000, 6004), key=key)
    discs.evaluation("sre05", range(5000, 5008))
    discs.switchboard("swbd_cell1", range(200, 204))
    reuse_in_sre06(discs, pins)
    return discs


@pytest.mark.parametrize("key", [True, False])
def test_sre05_speakers_that_sre06_reuses_leave_only_that_condition_of_dev(tmp_path, key):
    built = Built(reusing(tmp_path / "discs", [5000, 5001], key), prepare_sre06, tmp_path / "out").check()
    assert {5000, 5001} < built.pins("eval", "8conv4w-1conv4w")  # their audio lies under SRE05's root only
    assert built.pins("dev", "8conv4w-1conv4w") == set(range(5002, 5008))
    assert built.pins("dev", CORE) == built.pins("dev", "8conv4w-10sec4w") == set(range(5000, 5008))
    assert "SRE05 as dev, 8conv4w-1conv4w: 28 of 64 trials are removed" in built.notes


def test_a_condition_that_dev_cannot_serve_takes_its_speakers_out_of_every_other(tmp_path):
    discs = reusing(tmp_path / "discs", [5000, 5001])
    next(discs.root.glob("sre05/**/8conv4w-1conv4w-v2.ndx")).unlink()
    built = Built(discs, prepare_sre06, tmp_path / "out").check()
    assert built.pins("dev") == set(range(5002, 5008))


def test_stage_0_holds_a_nist_corpus_apart_by_condition_and_no_other(tmp_path):
    built = Built(reusing(tmp_path / "discs", [5000]), prepare_sre06, tmp_path / "out")
    run_stage(built.out, tmp_path / "work")
    for change in ("dev/trials/8conv4w-1conv4w", "eval/nist_ids"):
        (built.out / change).rename(tmp_path / "aside")
        with pytest.raises(InputError, match="are the same recording") as error:
            run_stage(built.out, tmp_path / "work")
        assert str(error.value).count("speaker 'mixer5000' is in both dev and eval") == 1
        (tmp_path / "aside").rename(built.out / change)
    shutil.copy(built.out / f"dev/trials/{CORE}", built.out / "dev/trials/1conv4w-again")
    shutil.copy(built.out / "eval/trials/8conv4w-1conv4w", built.out / "eval/trials/8conv4w-again")
    with pytest.raises(InputError, match="speaker 'mixer5000' is in both dev and eval"):
        run_stage(built.out, tmp_path / "work")


def test_files_of_one_channel_without_labels_are_used_only_on_the_users_word(small, tmp_path):
    small.unlabelled("sre02", range(200, 204))
    small.unlabelled("sre03", range(300, 304))
    built = Built(small, prepare_sre06, tmp_path / "out", "[roles.sre06]\none_speaker = []").check()
    assert built.pins("background") < set(range(100, 116))
    assert "SRE02: 4 files of one channel are left out" in built.notes
    built = Built(small, prepare_sre06, tmp_path / "told").check()
    assert built.pins("background") == set(range(200, 204))
    assert "SRE03: not used" in built.notes


def test_missing_audio_is_counted_and_a_model_is_never_enrolled_from_fewer_sides(small, tmp_path):
    next(small.root.glob("**/kaaf.sph")).unlink()
    built = Built(small, prepare_sre06, tmp_path / "out").check()
    assert [len(sides) for sides in built.sets["eval"].enrolments["8conv4w"].values()] == [8, 8, 8]
    (said,) = cautions_among(built.notes.splitlines())
    assert said.endswith("1 listed audio files are missing or known to be damaged (kaaf), so 8 trials are left out")


def test_a_year_in_the_background_without_its_keys_is_a_caution(small, tmp_path):
    small.evaluation("sre04", range(4000, 4002), key=False)
    (said,) = cautions_among(Built(small, prepare_sre06, tmp_path / "out").notes.splitlines())
    assert said == "SRE04 trains the systems without its keys, so it may hold speakers of eval"


def test_transcripts_follow_the_channel(small, tmp_path):
    small.table("sre06/asr_tran/kaaa.cmt", [";; made up", "kaaa A 0.1 0.2 left 0.9", "kaaa B 0.1 0.2 right"])
    small.table("sre06/asr_tran/kaab.ctm", ["kaab A soon"])
    built = Built(small, prepare_sre06, tmp_path / "out")
    ((recording, _, *word),) = map(str.split, (built.out / "eval/words.ctm").read_text().splitlines())
    assert word == ["0.100", "0.200", {"A": "left", "B": "right"}[built.sets["eval"].source[recording].channel]]
    assert "kaab.ctm:1: expected" in built.notes


def test_fisher_words_share_their_turn(small, tmp_path):
    for call in small.root.glob("**/fe_03_*.sph"):
        small.table(f"fisher/trans/{call.stem}.txt", ["# made up", "", "1.0 2.0 A: (( an )) eye", "2 3 B: well"])
    built = Built(small, prepare_sre06, tmp_path / "out")
    words = read_ctm(built.out / "dev/words.ctm")
    expected = {"A": [(1.2, 0, "an"), (1.7, 0, "eye")], "B": [(2.5, 0, "well")]}  # no duration: the times are guesses
    assert words == {name: expected[source.channel] for name, source in built.sets["dev"].source.items()}


def test_long_calls_are_cut_to_the_length_of_the_conditions(tmp_path, monkeypatch):
    monkeypatch.setattr("nist.development.SIDE_SECONDS", 21)
    discs = Discs(tmp_path / "discs", seconds=0.6)
    discs.evaluation("sre04", range(4000, 4002))
    discs.fisher(range(100, 108), calls=2, seconds=23)
    dev = Built(discs, prepare_sre04, tmp_path / "out").check().sets["dev"]
    assert {(name.endswith("-10s"), *span[1:]) for name, span in dev.segment.items()} == {(False, 0, 21), (True, 3, 23)}


def test_made_trials_have_the_papers_prior_within_a_half(tmp_path):
    discs = Discs(tmp_path / "discs", seconds=0.01)
    discs.evaluation("sre04", range(4000, 4002))
    discs.fisher(range(100, 400), calls=2)
    roles = "[roles.sre04]\ndev_speakers = 100\nbackground_sides = 40"
    built = Built(discs, prepare_sre04, tmp_path / "out", roles).check()
    assert (len(built.pins("dev")), len(built.sets["background"].utterances)) == (100, 40)
    assert Counter(built.sets["dev"].trials("1side-1side")[2].tolist()) == {1: 200, 0: 2 * 10 * 200}


def test_sre04_common_condition_needs_english_training(tmp_path):
    discs = Discs(tmp_path / "discs", seconds=0.6)
    discs.evaluation("sre04", range(4000, 4002))
    discs.fisher(range(100, 116))
    write_sphere(next(discs.root.glob("**/taaa.sph")), [voice(4000, "f", 1, discs.rng)], language="Spanish")
    Built(discs, prepare_sre04, tmp_path / "out")
    assert set((tmp_path / "out/eval/trial_subsets/1side-1side.common").read_text().split()[::2]) == {"7006"}


@pytest.mark.parametrize("layout", ["ldc", "nist"])
def test_switchboard_phase_1(tmp_path, layout):
    discs = Discs(tmp_path / "discs", layout, seconds=0.01)
    discs.evaluation("sre06", range(6000, 6002))
    discs.switchboard("swbd2_phase1", range(100, 116))
    built = Built(discs, prepare_sre06, tmp_path / "out").check()
    assert built.pins("dev") | built.pins("background") == set(range(100, 116))


def test_calls_without_tables_and_listed_genders(small, tmp_path):
    small.seconds = 3
    small.switchboard("swbd_cell1", range(200, 204), calls=1)
    next(small.root.glob("**/swb_callstats.tbl")).unlink()
    small.audio("sre02/test/high.sph", {"": (301, "f")})  # a man with a high voice
    small.table("sre02/test/male/detect1.ndx", ["high 1001 1002"])
    built = Built(small, prepare_sre06, tmp_path / "out").check()
    assert sorted(built.share("svm")) == [200, 201, 202, 203]
    assert "each of 4 sides stands for a speaker; 4 have their gender from their pitch" in built.notes


def test_the_returned_states_show_a_new_key(small, tmp_path):
    inputs = Built(small, prepare_sre06, tmp_path / "out").inputs
    assert stamps.are_unchanged(inputs)
    small.table("sre06/keys/model-errors.txt", ["t7001"])
    assert not stamps.are_unchanged(inputs)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[corpora]\nsre06 = /discs", "line 2.*in quotes"),
        ("sre06 = 'sre06'", r"corpora go below a line \[corpora\]"),
        ("corpora = 3", "expected a table"),
        ("[corpora]\nsre6 = 'sre06'", "did you mean 'sre06'"),
        ("[corpora]\nsre06 = 3", "expected text in quotes"),
        ("[corpora]\nsre06 = 'sre06'\nsre05 = '~nobody-here'", r"does not exist.*SRE05 \(LDC2011S01, LDC2011S04\)"),
        ("[corpora]\nsre06 = 'sre06/keys'", r"no audio \(.sph\) of SRE06"),
        ("[corpora]\nsre06 = 'sre06/LDC2012S01'", "no training list"),
        ("[corpora]\nsre06 = 'sre06'\n[roles.sre06]\ndev = 'sre05'", "sre05 has no path"),
        ("[corpora]\nsre06 = 'sre06'\n[roles.sre06]\nubm = 'sre06'", "can have no other role"),
        ("[corpora]\nsre06 = 'sre06'\n[roles.sre06]\ncohorts = []", "did you mean 'cohort'"),
        ("[corpora]\nsre06 = 'sre06'\n[roles.sre06]\nsvm_sides = 0", "svm_sides"),
        ("[corpora]\nsre06 = 'sre06'\n[roles.sre06]\nconditions = '1conv-1conv'", "did you mean '1conv4w-1conv4w'"),
    ],
)
def test_faults_in_the_file_of_paths(small, tmp_path, text, message):
    small.table("paths.toml", [text])
    with pytest.raises(InputError, match=message):
        prepare_sre06.build(tmp_path / "out", {"paths": str(small.root / "paths.toml")})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("settings", [{}, {"paths": ""}])
def test_no_file_of_paths(tmp_path, settings):
    with pytest.raises(InputError, match=r"LDC2006S44.*paths\.example\.toml.*--set corpus\.paths=FILE"):
        prepare_sre04.build(tmp_path, settings)


def test_the_example_names_every_corpus_with_its_numbers():
    example = tomllib.loads((Path(__file__).resolve().parents[2] / "conf" / "paths.example.toml").read_text())
    assert example["corpora"].keys() == CATALOG.keys()
    assert all(number in str(example["corpora"][name]) for name in CATALOG for number in CATALOG[name].numbers)
