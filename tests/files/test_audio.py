import contextlib
import os
import shlex
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from srefuse.errors import InputError
from srefuse.files.audio import Source, opened, pipes, probe, read_audio, read_audio_file, resample, sound
from srefuse.files.audio.wav_command import source_of, wav_command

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
def test_sphere_equals_sph2pipe_on_each_channel(shared, name, expected):
    folder, prefix = shared / "nist" / "sphere", "" if "/" in name else "123_"
    samples, rate = soundfile.read(folder / "expected" / f"{prefix}{expected}.wav", dtype="int16", always_2d=True)
    path = folder / f"{prefix}{name}.sph"
    assert probed(path) == (rate, samples.shape[1], len(samples))
    for channel, column in zip("AB", samples.T, strict=False):
        assert_array_equal(read_audio(Source(str(path), channel), rate) * 32768, column)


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
    monkeypatch.setattr(sound, "BLOCK", 3001)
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
    with pytest.raises(InputError, match="only 1 channel"):
        read_audio_file(write(path, np.zeros(10)), "B")


def test_odd_but_valid_samples(tmp_path):
    assert read_audio_file(write(tmp_path / "none.wav", np.zeros(0), 16000)).shape == (0,)
    assert_array_equal(read_audio_file(write(tmp_path / "loud.wav", [3.0, -3.0], subtype="FLOAT")), [1, -1])
    clipped = write(tmp_path / "clipped.wav", np.sign(tone(16000)), 16000)
    assert np.abs(read_audio_file(clipped)).max() == 1


def test_what_is_not_audio(tmp_path):
    write(tmp_path / "nan", [0.0, np.nan], subtype="FLOAT", format="WAV")
    (tmp_path / "joined").write_bytes(2 * write(tmp_path / "joined", tone(8000), format="WAV").read_bytes())
    (tmp_path / "empty").touch()
    (tmp_path / "text").write_text("hello " * 50)
    (tmp_path / "long").write_bytes(sphere(b"", sample_coding="ulaw", sample_rate=2000, sample_count=15_000_000))
    os.truncate(tmp_path / "long", 16_000_000)
    os.mkfifo(tmp_path / "fifo")
    faults = {"nan": "not numbers", "joined": "several WAV files", "empty": "is empty", "text": "cannot be read"}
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
    monkeypatch.setattr(pipes, "MAX_BYTES", 100_000)
    for command, message in {
        f"(cat {path}; echo oops >&2; exit 3) | cat |": "status 3: oops",
        f"head -c 9000 {path} |": "cut off",
        "echo cannot open a.sph >&2; yes | head -c 9000 |": "cannot be read as audio.*said: cannot open a.sph",
        "yes | head -c 9000; echo bad disc >&2; exit 1 |": "status 1: bad disc",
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


def encode(path, samples, rate, container, codec, *, is_live=False, tracks=1, has_video=False, **options):
    """samples: (channels, frames). A live writer cannot go back to its header."""

    class Live:
        write = (file := path.open("wb")).write

    layout = "mono" if len(samples) == 1 else "stereo"
    with Live.file, av.open(Live() if is_live else Live.file, "w", container, options) as output:
        video = output.add_stream("mpeg4", 1, width=16, height=16) if has_video else None
        streams = [output.add_stream(codec, rate, layout=layout) for _ in range(tracks)]
        if video:
            output.mux([*video.encode(av.VideoFrame(16, 16, "yuv420p")), *video.encode()])
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32), "fltp", layout)
            frame.rate, frame.pts = rate, 0
            output.mux([*stream.encode(frame), *stream.encode()])
    return path


WRITERS = {
    "voice memo": ("ipod", "aac", {}),
    "Safari": ("mp4", "aac", {"is_live": True, "movflags": "frag_keyframe+empty_moov"}),
    "Chrome": ("webm", "libopus", {"is_live": True}),
    "WebM": ("webm", "libopus", {}),
    "raw AAC": ("adts", "aac", {}),
    "video": ("mp4", "aac", {"has_video": True}),
    "streamed MP3": ("mp3", "mp3", {"is_live": True}),
    "streamed FLAC": ("flac", "flac", {"is_live": True}),
    "Ogg FLAC": ("ogg", "flac", {}),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_phones_and_browsers_write_is_read_under_any_name_unless_it_is_cut(tmp_path, writer):
    container, codec, options = WRITERS[writer]
    path = encode(tmp_path / "a.wav", np.tile(tone(48000, 2), (2, 1)), 48000, container, codec, **options)
    samples = read_audio_file(path, rate=16000)  # its two channels are the same, so none is named
    assert 2 <= len(samples) / 16000 == pytest.approx(probed(path).seconds, abs=1e-3)
    assert len(samples) / 16000 < 2.1
    assert np.abs(np.fft.rfft(samples[8000:24000]))[440] / 8000 == pytest.approx(0.5, abs=0.03)
    os.truncate(path, int(0.6 * path.stat().st_size))
    for read in (probed, read_audio_file):
        with pytest.raises(InputError, match="cut off"):
            read(path)


def test_amr_with_pauses_that_were_not_transmitted(tmp_path):
    speech, comfort_noise, no_data = b"\x3c" + bytes(range(31)), b"\x44" + bytes(5), b"\x7c"
    (tmp_path / "a.amr").write_bytes(b"#!AMR\n" + no_data + speech * 20 + comfort_noise + no_data * 8 + speech * 20)
    samples = read_audio_file(tmp_path / "a.amr").reshape(50, 160)
    assert (samples[1:21].any(), samples[21:30].any(), samples[30:].any()) == (True, False, True)


def test_an_mp3_cut_exactly_on_a_frame_is_known_by_its_stated_length(tmp_path):
    path = write(tmp_path / "a.mp3", tone(44100, 2), 44100)
    with av.open(path) as container:
        os.truncate(path, [packet.pos for packet in container.demux()][30])
    with pytest.raises(InputError, match=r"cut off: it holds 0\.8 of about 1\.9 seconds"):
        read_audio_file(path)


def test_ogg_without_its_last_page_or_of_two_streams_in_a_row(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 48000)
    one, other = (write(tmp_path / "a.ogg", noise, 16000, subtype="OPUS").read_bytes() for _ in range(2))
    unflagged = one[: one.rindex(b"OggS")]
    seconds = int.from_bytes(unflagged[unflagged.rindex(b"OggS") + 6 :][:8], "little") / 48000
    for data, expected in ((unflagged, seconds), (one + other, 6)):
        (tmp_path / "b.ogg").write_bytes(data)
        assert len(read_audio_file(tmp_path / "b.ogg")) / 8000 == pytest.approx(expected, abs=0.03)


def test_two_sound_tracks_are_not_chosen_between(tmp_path):
    with pytest.raises(InputError, match="2 sound tracks"):
        read_audio_file(encode(tmp_path / "a.mp4", tone(8000)[None], 8000, "mp4", "aac", tracks=2))


@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.aac\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nfile://{other}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_file_that_names_another_is_not_followed(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    other = encode(tmp_path / "other.aac", tone(8000)[None], 8000, "adts", "aac")
    (tmp_path / "a.m3u8").write_text(text.format(other=other))
    with av.open("a.m3u8") as unguarded:
        assert sum(frame.samples for frame in unguarded.decode()) >= 8000
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_audio_file(tmp_path / "a.m3u8")


def test_a_name_that_looks_like_a_protocol_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.aac", tone(8000)[None], 8000, "adts", "aac")
    with pytest.raises(InputError, match="No such file"):
        read_audio(Source("concat:other.aac"))


@pytest.mark.parametrize("size", [0, 2048, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_header_that_was_never_finished(tmp_path, size):
    path = write(tmp_path / "a.wav", tone(8000))
    expected, data = read_audio_file(path), path.read_bytes()
    path.write_bytes(b"RIFF\x24\0\0\0" + data[8:40] + size.to_bytes(4, "little") + data[44:])
    assert_array_equal(read_audio_file(path), expected)


@pytest.mark.parametrize("tail", [b"LIST\0\x20\0\0" + bytes(8192), b"ID3\3" + bytes(8192), b"\1\2\3"])
def test_what_follows_the_samples_of_a_wav_is_not_audio(tmp_path, tail):
    path = write(tmp_path / "a.wav", tone(8000))
    path.write_bytes(path.read_bytes() + tail)
    assert len(read_audio_file(path)) == 8000


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize(("level", "scale"), [(1, 2**15), (0.01, 2**15), (1, 2**23), (1, 2**31)])
def test_floats_on_an_integers_scale(tmp_path, rate, level, scale):
    plain = write(tmp_path / "a.wav", level * tone(rate), rate, subtype="FLOAT")
    scaled = write(tmp_path / "b.wav", level * tone(rate) * scale, rate, subtype="FLOAT")
    assert_allclose(read_audio_file(scaled), read_audio_file(plain), atol=1e-6)


def test_floats_with_headroom_are_not_clipped_and_a_click_does_not_set_the_scale(tmp_path):
    loud = write(tmp_path / "a.wav", 6 * tone(8000), subtype="FLOAT")
    assert_allclose(read_audio_file(loud), 2 * tone(8000), atol=1e-4)
    clicked = write(tmp_path / "a.wav", np.append(tone(8000, 3), 500), subtype="FLOAT")
    assert_allclose(read_audio_file(clicked)[:-1], tone(8000, 3), atol=1e-6)


def test_any_channel_of_several_by_letter_or_number(tmp_path):
    path = write(tmp_path / "a.wav", np.tile(np.arange(1, 31) / 32, (100, 1)))
    assert [32 * read_audio_file(path, name)[0] for name in ("c", "3", "Right", "Z", "30")] == [3, 3, 2, 26, 30]
    for name, message in {"31": "only 30 channels", "0": "'0' is not a channel"}.items():
        with pytest.raises(InputError, match=message):
            read_audio_file(path, name)


def test_a_second_voice_late_in_one_channel_needs_a_channel(tmp_path, monkeypatch):
    monkeypatch.setattr(sound, "BLOCK", 8000)
    samples = np.column_stack([tone(8000, 5)] * 2)
    samples[-4000:, 1] += 0.1 * tone(8000, 0.5, 300)
    with pytest.raises(InputError, match="none is named"):
        read_audio_file(write(tmp_path / "a.wav", samples))


def test_the_command_for_kaldi_gives_the_channel_and_is_read_back(tmp_path):
    samples = np.random.default_rng(0).integers(-32768, 32768, (999, 2), np.int16)
    path = write(tmp_path / "it's a | b.flac", samples, 16000)
    for source in (Source(str(path), "B"), Source(f"cat {shlex.quote(str(path))} |", "B")):
        command = wav_command(source)
        assert (source_of(command), source_of(f"{command} cat |")) == (source, Source(f"{command} cat |"))
        (tmp_path / "out.wav").write_bytes(subprocess.check_output(command[:-1], shell=True, env={}))
        assert_array_equal(soundfile.read(tmp_path / "out.wav", dtype="int16")[0], samples[:, 1])


def test_reading_a_wav_does_not_load_ffmpeg(tmp_path):
    code = "import sys, srefuse.files.audio as a; a.read_audio_file(sys.argv[1]); sys.exit('av' in sys.modules)"
    environment = {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code, write(tmp_path / "a.wav", tone(8000))], check=True, env=environment)


@pytest.mark.parametrize("writer", ["voice memo", "Chrome", "raw AAC"])
def test_damaged_containers_give_samples_or_an_input_error(tmp_path, writer):
    container, codec, options = WRITERS[writer]
    original = encode(tmp_path / "a", tone(8000, 0.5)[None], 8000, container, codec, **options).read_bytes()
    damage(tmp_path / "damaged", original, 100, len(original))
