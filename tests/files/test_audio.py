import contextlib
import os
import shlex

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.errors import InputError
from srefuse.files import audio
from srefuse.files.audio import Source, opened, probe, read_audio, read_audio_file, resample

FORMATS = ["wav", "flac", "ogg", "mp3", "aiff", "au", "w64", "rf64", "caf", "nist"]


def tone(rate, seconds=1.0, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def write(path, samples, rate=8000, **options):
    soundfile.write(path, samples, rate, **options)
    return path


def probed(location):
    with opened(location) as file:
        return probe(file)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *((name, name) for name in ("1pcbe_shn", "1pcle_shn", "1ulaw_shn", "2alaw", "2pcbe_shn", "2pcle_shn")),
        ("2ulaw_shn", "2ulaw_shn"),
        ("1ulaw", "1ulaw_shn"),
        ("2ulaw", "2ulaw_shn"),
        ("synthetic/ulaw_allcodes", "ulaw_allcodes"),
        ("synthetic/ulaw_bitshift_shn", "ulaw_bitshift_shn"),
    ],
)
def test_sphere_equals_sph2pipe_on_each_channel(shared, monkeypatch, name, expected):
    folder, prefix = shared / "nist" / "sphere", "" if "/" in name else "123_"
    samples, rate = soundfile.read(folder / "expected" / f"{prefix}{expected}.wav", dtype="int16", always_2d=True)
    monkeypatch.setattr(audio, "RATE", rate)  # no resampling
    path = folder / f"{prefix}{name}.sph"
    assert probed(path) == (rate, samples.shape[1], len(samples))
    for channel, column in zip("AB", samples.T, strict=False):
        assert_array_equal(read_audio(Source(str(path), channel)) * 32768, column)


def test_a_cut_shorten_stream_is_an_error(shared, tmp_path):
    (tmp_path / "a.sph").write_bytes((shared / "nist/sphere/123_2ulaw_shn.sph").read_bytes()[:-4000])
    with pytest.raises(InputError, match=r"a\.sph: the shorten stream is damaged or cut off"):
        read_audio_file(tmp_path / "a.sph", "A")


def sphere(payload, length=1024, **fields):
    fields = {"sample_rate": 8000, "channel_count": 1, "sample_count": 2, "sample_n_bytes": 1} | fields
    lines = "".join(f"{name} -{'i' if isinstance(v, int) else f's{len(v)}'} {v}\n" for name, v in fields.items())
    return f"NIST_1A\n{length:7}\n{lines}end_head\n".encode().ljust(length) + payload


def test_sphere_with_a_long_header_another_spelling_and_trailing_bytes(tmp_path):
    (tmp_path / "a.sph").write_bytes(sphere(b"\xff\x80junk", 2048, sample_coding="mu-law"))
    assert_array_equal(read_audio_file(tmp_path / "a.sph") * 32768, [0, 32124])


def test_sphere_of_single_bytes_with_no_coding_is_not_guessed(tmp_path):
    (tmp_path / "a.sph").write_bytes(sphere(b"\xff\x80"))
    with pytest.raises(InputError, match="1-byte samples is unknown"):
        read_audio_file(tmp_path / "a.sph")


@pytest.mark.parametrize("rate", [8000, 11025, 48000])
@pytest.mark.parametrize("suffix", FORMATS)
def test_formats_and_rates_give_the_same_tone_across_blocks(tmp_path, monkeypatch, suffix, rate):
    monkeypatch.setattr(audio, "BLOCK", 3001)
    samples = read_audio_file(write(tmp_path / f"a.{suffix}", tone(rate, 2), rate))
    assert samples.dtype == np.float32
    assert_allclose(samples[400:-400], tone(8000, 2)[400:-400], atol=0.08 if suffix in ("ogg", "mp3") else 1e-3)


def test_resample_equals_reading_a_file(tmp_path):
    path = write(tmp_path / "a.wav", tone(44100), 44100, subtype="FLOAT")
    assert_allclose(resample(tone(44100), 44100), read_audio_file(path), atol=1e-6)


@pytest.mark.parametrize("kept", [0.02, 0.6, 0.995])
@pytest.mark.parametrize("suffix", FORMATS)
def test_a_cut_file_is_an_error_without_decoding_it(tmp_path, suffix, kept):
    path = write(tmp_path / f"a.{suffix}", np.random.default_rng(0).uniform(-0.5, 0.5, 16000))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    for read in (probed, read_audio_file):
        with pytest.raises(InputError, match=f"a.{suffix}: "):
            read(path)


def test_mp3_without_a_true_header_is_read_to_its_end(tmp_path):
    samples = np.concatenate([np.zeros(44100), np.random.default_rng(0).uniform(-0.5, 0.5, 88200)])
    whole = write(tmp_path / "a.mp3", samples, 44100).read_bytes()
    tag = b"ID3\3\0\0\0\0\0\x20" + b"\xff\xfb\x90\0".ljust(32, b"\0")
    for data, seconds in ((tag + whole.replace(b"Xing", bytes(4)) + b"TAG" + bytes(125), 3), (whole + tag + whole, 6)):
        (tmp_path / "b.mp3").write_bytes(data)
        assert len(read_audio_file(tmp_path / "b.mp3")) / 8000 == pytest.approx(seconds, abs=0.1)


def test_stereo_needs_a_channel(tmp_path):
    path = write(tmp_path / "a.wav", np.tile([0.5, -0.25], (100, 1)))
    assert [read_audio_file(path, channel)[0] for channel in ("A", "B", "mix")] == [0.5, -0.25, 0.125]
    with pytest.raises(InputError, match="2 channels and none is named"):
        read_audio_file(path)
    with pytest.raises(InputError, match="only one channel"):
        read_audio_file(write(path, np.zeros(10)), "B")


def test_odd_but_valid_samples(tmp_path):
    assert read_audio_file(write(tmp_path / "none.wav", np.zeros(0), 16000)).shape == (0,)
    assert_array_equal(read_audio_file(write(tmp_path / "loud.wav", [3.0, -3.0], subtype="FLOAT")), [1, -1])
    clipped = write(tmp_path / "clipped.wav", np.sign(tone(16000)), 16000)
    assert np.abs(read_audio_file(clipped)).max() == 1


def test_what_is_not_audio(tmp_path):
    write(tmp_path / "nan", [0.0, np.nan], subtype="FLOAT", format="WAV")
    unfinished = write(tmp_path / "unfinished", tone(8000), format="WAV").read_bytes()
    (tmp_path / "unfinished").write_bytes(unfinished[:40] + bytes(4) + unfinished[44:])
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("hello " * 50)
    (tmp_path / "long").write_bytes(sphere(b"", sample_coding="ulaw", sample_rate=2000, sample_count=15_000_000))
    os.truncate(tmp_path / "long", 16_000_000)
    os.mkfifo(tmp_path / "fifo")
    faults = {"nan": "not numbers", "unfinished": "counts no samples", "empty": "is empty", "text": "cannot be read"}
    faults |= {"long": "2.1 hours, and the limit is 2", "fifo": "not a regular file", "absent": "No such file"}
    for name, message in faults.items():
        with pytest.raises(InputError, match=f"{name}: .*{message}"):
            read_audio_file(tmp_path / name)


@pytest.mark.parametrize("size", [0, 16002, 0x7FFFF000, 0xFFFFFFFF])
def test_a_pipe_may_leave_its_size_open(tmp_path, size):
    path = write(tmp_path / "it's here.wav", tone(8000))
    expected, data = read_audio_file(path), path.read_bytes()
    path.write_bytes(data[:40] + size.to_bytes(4, "little") + data[44:])
    assert_array_equal(read_audio(Source(f"cat {shlex.quote(str(path))} | cat |")), expected)


def test_pipes_that_fail(tmp_path, monkeypatch):
    path = write(tmp_path / "a.wav", tone(8000))
    monkeypatch.setattr(audio, "MAX_PIPE_BYTES", 100_000)
    for command, message in {
        f"(cat {path}; echo oops >&2; exit 3) | cat |": "status 3: oops",
        f"head -c 9000 {path} |": "cut off",
        "true |": "is empty",
        "yes |": "the limit",
    }.items():
        with pytest.raises(InputError, match=message):
            read_audio(Source(command))


def test_a_file_name_is_never_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(read_audio_file(write(tmp_path / "a; touch ran |", tone(8000), format="WAV"))) == 8000
    assert not (tmp_path / "ran").exists()


def damage(path, original, rounds, reach):
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        data = bytearray(original if rng.random() < 0.7 else original[: rng.integers(1, len(original))])
        for place in rng.integers(0, min(reach, len(data)), rng.integers(1, 4)):
            data[place] = rng.choice([0, 255, ord("9"), ord("-"), rng.integers(256)])
        path.write_bytes(data)
        with contextlib.suppress(InputError):
            probed(path)
            assert np.abs(read_audio_file(path, "A")).max(initial=0) <= 1


@pytest.mark.parametrize("suffix", ["wav", "flac", "ogg", "mp3", "nist"])
def test_damaged_files_give_samples_or_an_input_error(tmp_path, suffix):
    original = write(tmp_path / f"a.{suffix}", tone(8000, 0.3)).read_bytes()
    damage(tmp_path / "damaged", original, 150, {"wav": 44, "nist": 200}.get(suffix, 1000))


def test_damaged_shorten_gives_samples_or_an_input_error(shared, tmp_path):
    damage(tmp_path / "damaged", (shared / "nist/sphere/synthetic/ulaw_bitshift_shn.sph").read_bytes(), 150, 1100)
