"""Tiny trees shaped like the LDC's discs, with buzzes for voices. They test the plumbing, not accuracy.

Layout "ldc" is that of the LDC's releases. Layout "nist" is NIST's original or a merged copy, with CRLF line ends.
"""

import gzip
import io
import json
from collections import defaultdict
from itertools import count, product
from string import ascii_lowercase

import numpy as np
import soundfile
from scipy.signal import lfilter

RATE = 8000
VOWELS = [(300, 2200), (500, 1700), (700, 1200), (350, 900)]
FOLDERS = {  # lists of models, training audio, trial indexes, test audio
    ("sre04", "ldc"): ("r93_6_1/sp04-06/train", "r93_1_1/sp04-01/train/data", "r93_6_1/trials", "r93_5_1/test/data"),
    ("sre04", "nist"): ("train", "train/data", "trials", "test/data"),
    ("sre05", "ldc"): ("LDC2011S01/data", "LDC2011S01/data/speech", "LDC2011S04/data", "LDC2011S04/data/speech"),
    ("sre05", "nist"): ("r101_1_1/train", "r101_1_1/train/data", "r101_1_1/trials", "r101_1_1/test/data"),
    ("sre06", "ldc"): ("LDC2011S09/data/train", "LDC2011S09/data/train/data", "LDC2011S10/trials", "LDC2012S01/data"),
    ("sre06", "nist"): ("r108_1_1/train", "r108_1_1/train/data", "r108_1_1/trials", "r108_1_1/test/data"),
}
SEXES = {"m": "male", "f": "female"}


def sex_of(pin):
    return "fm"[pin % 2]


def voice(pin, sex, seconds, rng):
    """Vowels and pauses, with a pitch and vocal tract that belong to the PIN."""
    own = np.random.default_rng(pin)
    period, size = int(RATE / (own.uniform(95, 135) if sex == "m" else own.uniform(190, 240))), own.uniform(0.8, 1.25)
    samples = rng.normal(0, 0.001, int(seconds * RATE))
    pulses = (np.arange(1600) % period == 0) + rng.normal(0, 0.02, 1600)
    for start in range(400, len(samples) - 1600, 2000):
        poles = 0.95 * np.exp(2j * np.pi * size * np.array(VOWELS[rng.integers(4)]) / RATE)
        vowel = lfilter([1], np.poly([*poles, *poles.conj()]).real, pulses)
        samples[start : start + 1600] += 0.4 * vowel / np.abs(vowel).max()
    return samples


def write_sphere(path, channels, language="English"):
    payload = io.BytesIO()
    soundfile.write(payload, np.column_stack(channels), RATE, "ULAW", format="RAW")
    header = (
        f"NIST_1A\n   1024\nchannel_count -i {len(channels)}\nsample_rate -i {RATE}\n"
        f"sample_count -i {len(channels[0])}\nsample_n_bytes -i 1\nsample_byte_format -s1 1\n"
        f"sample_coding -s4 ulaw\nlanguage -s{len(language)} {language}\nend_head\n"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(header.encode().ljust(1024) + payload.getvalue())


class Discs:
    """`truth` maps (audio file's name, channel) to the PIN that speaks there."""

    def __init__(self, root, layout="ldc", seconds=3):
        self.root, self.layout, self.seconds = root, layout, seconds
        self.rng, self.truth = np.random.default_rng(0), {}
        self.names = defaultdict(lambda: map("".join, product(ascii_lowercase, repeat=3)))
        self.calls = count(1)

    def table(self, path, lines):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        text = "".join(line + ("\n" if self.layout == "ldc" else "\r\n") for line in lines).encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)

    def audio(self, path, talkers, seconds=None):
        """`talkers` is {channel: (PIN, sex)}, with channel "" for a mono file. A stranger takes a free channel."""
        channels = [""] if "" in talkers else "ab"
        voices = [voice(*talkers.get(c, (1, "m")), seconds or self.seconds, self.rng) for c in channels]
        write_sphere(self.root / path, voices)
        name = (self.root / path).stem.lower()
        self.truth |= {(name, channel): pin for channel, (pin, _) in talkers.items()}

    def paths(self, roles="", only=None):
        names = only or [path.name for path in sorted(self.root.iterdir()) if path.is_dir()]
        lines = [f"{name} = {json.dumps(name)}" for name in names]
        if "sre02" in names and "one_speaker" not in roles:
            roles = (roles or "[roles.sre06]") + '\none_speaker = ["sre02"]'
        self.table("paths.toml", ["[corpora]", *lines, roles])
        return self.root / "paths.toml"

    def evaluation(self, year, pins, key=True):
        """Each speaker has a model of every kind, and two tests of each length."""
        lists, training, indexes, testing = (f"{year}/{folder}" for folder in FOLDERS[year, self.layout])
        short, *whole = ("10sec", "1side", "3sides", "8sides") if year == "sre04" else KINDS_05_06
        letters, prefix = {"sre04": ("tx", ""), "sre05": ("jn", "M"), "sre06": ("ko", "T")}[year]
        numbers, models, tests = count(7001), [], []

        def side(letter, folder, pin):
            file = letter + next(self.names[letter])
            channel = "" if year == "sre04" else "ab"[self.rng.integers(2)]
            self.audio(f"{folder}/{file}.sph", {channel: (pin, sex_of(pin))})
            return file, channel

        for pin in pins:
            sides = [side(letters[0], training, pin) for _ in range(9)]
            for kind, own in zip((short, *whole), (sides[8:], sides[:1], sides[:3], sides[:8]), strict=True):
                models.append((f"{prefix}{next(numbers)}", kind, pin, own))
            tests += [(kind, pin, *side(letters[1], testing, pin)) for kind in (short, short, whole[0], whole[0])]
        for kind, (sex, folder) in product((short, *whole), SEXES.items()):
            rows = [(model, own) for model, k, pin, own in models if (k, sex_of(pin)) == (kind, sex)]
            self.table(f"{lists}/{folder}/{kind}.trn", (f"{model} {_files(own)}" for model, own in rows))
        for enrolment, test in [(short, short), *product(whole, (short, whole[0]))]:
            self.table(
                f"{indexes}/{enrolment}-{test}{'-v2' * (year == 'sre05')}.ndx",
                (
                    f"{model} {sex_of(pin)} {file} {channel.upper()}".strip()
                    for (model, kind, pin, _), (length, other, file, channel) in product(models, tests)
                    if (kind, length, sex_of(pin)) == (enrolment, test, sex_of(other))
                ),
            )
        if key:
            getattr(self, f"_{year}_key")(models, tests)

    def _sre04_key(self, models, tests):
        self.table(
            "sre04/keys/sre04_key-v2.txt",
            (
                f"{file} E {next(self.calls)} B {'10' if kind == '10sec' else '1s'} {pin} {sex_of(pin).upper()} 320 "
                f"dial=E handset {'cellphone' if index % 2 else 'regular_phone'}"
                for index, (kind, pin, file, _) in enumerate(tests)
            ),
        )
        sides = [(pin, file) for _, _, pin, own in models for file, _ in own] + [test[1:3] for test in tests]
        if self.layout == "ldc":  # a table with numbers of its own
            self.table("sre04/keys/speaker_list", (f"{p + 500} {sex_of(p)} sre2004 {f} A" for p, f in set(sides)))
        else:
            self.table("sre04/keys/2004_1s.txt", (f"{sex_of(pin)} {pin} {file}" for pin, file in sorted(set(sides))))

    def _sre05_key(self, models, tests):
        self.table(
            "sre05/keys/sre05-key-v7b.txt.gz",
            (
                f"{model} {file} eng call_{file} {channel} {pin} {file}.sph xx {sex_of(pin)}"
                for (model, _, pin, _), (_, other, file, channel) in product(models, tests)
                if pin == other
            ),
        )

    def _sre06_key(self, models, tests):
        self.table(
            "sre06/keys/sre06_model_key_v9.txt",
            (
                f"{model} {kind} {pin} {sex_of(pin)} eng {_files(own)} eng land hand 1".lower()
                for model, kind, pin, own in models
            ),
        )
        self.table(
            "sre06/keys/sre06_test_seg_key_v11.txt",
            (
                f"{file} {kind} {index} call.sph {pin} {sex_of(pin)} {channel} {'chn' if index % 2 else 'use'} mixer3 "
                "t0000 xx cell hand 1 - target"
                for index, (kind, pin, file, channel) in enumerate(tests)
            ),
        )

    def _calls(self, pins, calls):
        """(call number, PIN A, PIN B), such that each speaker makes `calls` calls."""
        for _ in range(calls):
            for a, b in self.rng.permutation(list(pins)).reshape(-1, 2).tolist():
                yield next(self.calls), a, b

    def fisher(self, pins, calls=3, seconds=None):
        disc = "fe_03_p1_sph1" if self.layout == "ldc" else "fisher_eng_tr_sp_d1"
        rows = ["CALL_ID,DATE_TIME,TOPICID,SIG_GRADE,CNV_GRADE,APIN,ASX.DL,APHNUM,APHSET,APHTYP,BPIN,BSX.DL,BPHNUM,..."]
        for call, a, b in self._calls(pins, calls):
            path = f"fisher/LDC2004S13/{disc}/audio/000/fe_03_{call:05d}.sph"
            self.audio(path, {"a": (a, sex_of(a)), "b": (b, sex_of(b))}, seconds)
            ends = (f"{pin},{sex_of(pin)}.a,555abc,,{pin // 2 % 2 + 1}" for pin in (a, b))
            rows.append(f"{call:05d},20030101_12:00:00,ENG01,2.5,2.5,{','.join(ends)}")
        self.table("fisher/LDC2004T19/fe_03_p1_tran/doc/fe_03_p1_calldata.tbl", rows)

    def switchboard(self, name, pins, calls=2):
        """The "ldc" layout has the tables with a row a call, the other those with a row a side and a person."""
        docs, data = ("DISC1/doc", "DISC1/data") if self.layout == "ldc" else ("docs", "data")
        by_call, by_side = [], []
        for call, a, b in self._calls(pins, calls):
            number = 10000 + call
            self.audio(f"{name}/{data}/sw_{number}.sph", {"a": (a, sex_of(a)), "b": (b, sex_of(b))})
            sexes = f"{sex_of(a)},{sex_of(b)}".upper()
            by_call.append(
                {
                    "swbd2_phase1": f"sw_{number}.sph,970101,{a},{b},0,{sexes}",
                    "swbd2_phase2": f"{call},970101,{a},{b},{sexes}",
                    "swbd2_phase3": f"{number},970101,0,{a},{b},{sexes}",
                }.get(name, f"{number},{a},{b},{sexes},0")
            )
            file = number if name == "swbd2_phase3" else f"sw_{number}.sph"
            by_side += [f'{file},970101,{pin},{side},0,0,0,"static, hum"' for pin, side in ((a, "A"), (b, "B"))]
        if "cell" in name:
            self.table(f"{name}/{docs}/swb_callstats.tbl", by_call)
            return
        if self.layout == "ldc":
            self.table(f"{name}/{docs}/callstat.tbl", by_call)
        else:
            self.table(f"{name}/{docs}/spkrinfo.tbl", (f"{pin},{sex_of(pin).upper()},30" for pin in pins))
        if self.layout != "ldc" or name == "swbd2_phase2":
            self.table(f"{name}/{docs}/callinfo.tbl", by_side)

    def unlabelled(self, year, pins):
        """In folders by gender, or all in one."""
        for pin in pins:
            folder = f"train/{SEXES[sex_of(pin)]}" if self.layout == "ldc" else "data"
            self.audio(f"{year}/{folder}/g{next(self.names['g'])}.sph", {"": (pin, sex_of(pin))})


KINDS_05_06 = ("10sec4w", "1conv4w", "3conv4w", "8conv4w")


def reuse_in_sre06(discs, pins):
    """As NIST did: these speakers' SRE05 models of eight sides are SRE06's too, with SRE05's tests."""

    def rows(pattern):
        return [line.split() for path in discs.root.glob(pattern) for line in path.read_text().splitlines()]

    def append(pattern, lines):
        with next(discs.root.glob(pattern)).open("a") as file:
            file.writelines(f"{line}\n" for line in lines)

    for pin in pins:
        sex, folder = sex_of(pin), SEXES[sex_of(pin)]
        models = rows(f"sre05/**/{folder}/8conv4w.trn")
        model, files = next(row for row in models if discs.truth[row[1][:4], row[1][9].lower()] == pin)
        tests = [row[2:] for row in rows("sre05/**/8conv4w-1conv4w-v2.ndx") if row[0] == model]
        tests = [(file, channel) for file, channel in tests if discs.truth[file, channel.lower()] == pin]
        append(f"sre06/**/{folder}/8conv4w.trn", [f"{model} {files}"])
        append("sre06/**/8conv4w-1conv4w.ndx", [f"{model} {sex} {file} {channel}" for file, channel in tests])
        if (discs.root / "sre06/keys").exists():
            append("sre06/keys/*model_key*", [f"{model} 8conv4w {pin} {sex} eng {files}"])
            append("sre06/keys/*test_seg*", [f"{file} 1conv4w 1 c {pin} {sex} {side} eng" for file, side in tests])


def _files(sides):
    return ",".join(f"{file}.sph" + f":{channel.upper()}" * bool(channel) for file, channel in sides)


def iir06_discs(root, layout):
    """Speaker 6000 is in all three years, and speaker 5001 in SRE04 and SRE05."""
    discs = Discs(root, layout)
    discs.evaluation("sre06", range(6000, 6004))
    discs.evaluation("sre05", [6000, *range(5000, 5008)])
    discs.evaluation("sre04", [6000, 5001, *range(4000, 4006)])
    for index, name in enumerate(("swbd_cell1", "swbd_cell2", "swbd2_phase2", "swbd2_phase3")):
        discs.switchboard(name, range(100 + 4 * index, 104 + 4 * index))
    discs.unlabelled("sre02", range(200, 206))
    return discs


def sri05_discs(root, layout):
    discs = Discs(root, layout)
    discs.evaluation("sre04", range(4000, 4004))
    discs.fisher(range(100, 124))
    discs.switchboard("swbd2_phase2", range(300, 304))
    return discs


def real_sre06(discs, source, speakers=2):
    """NIST's own SRE06 rows for a few speakers of each sex, with buzzes under the names that they list."""

    def rows(path):
        return [line.split() for line in (source / path).read_text().splitlines() if line.strip()]

    lists, training, indexes, testing = (f"sre06/{folder}" for folder in FOLDERS["sre06", discs.layout])
    models = {row[0].upper(): row for row in rows("sre06_model_key.txt")}
    tests = {(row[0], row[6].upper()): row for row in rows("sre06_test_seg_key_short.txt")}
    trials = {kind: rows(f"trials/{kind}-1conv4w.ndx") for kind in ("1conv4w", "8conv4w")}
    pairs = {kind: [(r, models[r[0]][2], tests.get((r[2], r[3]), "-----")[4]) for r in trials[kind]] for kind in trials}
    able = set.intersection(*({pin for _, pin, other in pairs[kind] if pin == other != "-"} for kind in pairs))
    sexes = {row[2]: row[3] for row in models.values()}
    pins = {pin for sex in SEXES for pin in sorted(pin for pin in able if sexes[pin] == sex)[:speakers]}
    files = defaultdict(dict)
    for kind, listed in pairs.items():
        chosen = []
        for pin, is_target in product(sorted(pins), (True, False)):
            chosen += [row for row, own, other in listed if own == pin and (other == pin) == is_target][:3]
        discs.table(f"{indexes}/{kind}-1conv4w.ndx", map(" ".join, chosen))
        for _, sex, file, channel in chosen:
            pin = tests.get((file, channel), "11111")[4]
            files[f"{testing}/{file}.sph"][channel.lower()] = (int(pin), sex)
        for sex, folder in SEXES.items():
            own = [row for row in rows(f"train/{folder}/{kind}.trn") if models[row[0]][2] in pins]
            discs.table(f"{lists}/{folder}/{kind}.trn", map(" ".join, own))
            for model, names in own:
                for file, channel in (name.split(":") for name in names.split(",")):
                    files[f"{training}/{file}"][channel.lower()] = (int(models[model][2]), sex)
    for path, talkers in files.items():
        discs.audio(path, talkers)
    (discs.root / "sre06" / "keys").mkdir()
    for table in source.glob("*.txt"):
        (discs.root / "sre06" / "keys" / table.name).symlink_to(table)
