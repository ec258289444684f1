"""What libsndfile cannot read, through PyAV: MP3, M4A, WebM, AMR, a video's sound and more.

FFmpeg gets the open file and no name. It may use only formats that hold their own samples, and no protocol, so a
playlist, or anything else that names another file or a URL, is not audio.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO, Any

import numpy as np

from srefuse.arrays import Matrix
from srefuse.errors import InputError
from srefuse.files.audio import mp3
from srefuse.files.audio.limits import check_limits
from srefuse.files.audio.sound import Sound

FORMATS = "aac,ac3,aiff,amr,asf,au,avi,caf,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav,wv"
OPTIONS = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}
BLOCK = 1 << 16  # frames
AMR_SPEECH_MODES = {"amrnb": 8, "amrwb": 9}  # a higher frame type stands for a pause that was not transmitted
AMR_FRAME_SECONDS = 0.02


@contextmanager
def open_sound(file: IO[bytes]) -> Iterator[Sound]:
    import av  # it takes a tenth of a second, which most runs need not spend

    file.seek(0)
    try:
        nameless = io.FileIO(file.fileno(), closefd=False)
        container = av.open(nameless, "r", container_options=OPTIONS, metadata_errors="ignore")
    except (av.FFmpegError, OSError) as error:
        raise InputError("cannot be read as audio: its format is unknown, or its header is damaged") from error
    with container:
        try:
            stream = _sound_track(container)
            frames = _frames(container, stream)
            if (first := next(frames, None)) is None:
                raise InputError("cannot be read as audio: it holds no samples")
            check_limits(first.rate, first.layout.nb_channels, 0)
            blocks = _blocks(first, frames, mp3.least_samples(file))
            is_float = stream.codec_context.name.startswith("pcm_f")
            yield Sound(first.rate, first.layout.nb_channels, blocks, lambda: sum(map(len, blocks)), is_float)
        except av.FFmpegError as error:
            raise InputError(f"the file is cut off or damaged: {error.strerror}") from error


def _sound_track(container: Any) -> Any:
    tracks = [stream for stream in container.streams.audio if stream.codec_context]
    if not tracks:
        raise InputError("cannot be read as audio: it has no sound track in a known coding")
    if len(tracks) > 1:
        raise InputError(f"it has {len(tracks)} sound tracks; take one out, as by ffmpeg -i FILE -map 0:a:0 OUT.wav")
    tracks[0].codec_context.thread_count = 1
    return tracks[0]


def _frames(container: Any, stream: Any) -> Iterator[Any]:
    import av

    codec = stream.codec_context.codec.canonical_name.replace("_", "")
    is_cut = False
    for packet in container.demux(stream):
        opening = bytes(memoryview(packet)[:4]) if packet.size else b""
        if opening and opening[0] >> 3 & 15 >= AMR_SPEECH_MODES.get(codec, 16):
            yield _silence(stream.codec_context)  # FFmpeg's decoder refuses these frames
            continue
        if opening and codec == "mp3":
            is_cut = packet.size < mp3.frame_size(opening)
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if codec != "mp3" or mp3.frame_size(opening):  # otherwise it is a tag, as between two joined files
                raise
    if is_cut:
        raise InputError("the file is cut off: its last MP3 frame is incomplete")


def _silence(codec: Any) -> Any:
    import av

    samples = np.zeros((1, round(AMR_FRAME_SECONDS * codec.rate)), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, format=codec.format.name, layout="mono")
    frame.rate = codec.rate
    return frame


def _blocks(first: Any, rest: Iterator[Any], least: int) -> Iterator[Matrix]:
    import av

    rate, channels, count = first.rate, first.layout.nb_channels, 0
    converter = av.AudioResampler("flt", frame_size=BLOCK)
    for frame in chain([first], rest, [None]):
        if frame is not None:
            frame.pts = None  # the samples are joined as they come, whatever their time stamps say
        try:
            converted = converter.resample(frame)
        except ValueError as error:
            raise InputError("its sample rate or channels change part of the way through; convert it") from error
        for block in converted:
            count += block.samples
            check_limits(rate, channels, count)
            yield block.to_ndarray().reshape(-1, channels)
    if count < least:
        raise InputError(f"the file is cut off: it holds {count / rate:.1f} of about {least / rate:.1f} seconds")
