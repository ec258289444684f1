"""About how many bytes a node's files will take, from its settings and the amount of audio.

The figures were fitted to runs on LibriTel. A kind that is not listed, such as a new one, counts as small.
"""

import math
from typing import NamedTuple

from srefuse.arrays import FRAMES_PER_SECOND
from srefuse.engine.plan import Node
from srefuse.files.compressed import LONG_VECTOR
from srefuse.stages.work import Work

FLOAT, ROUNDED = 4, 1.125  # bytes of a value, as it is and in a rounded model
SPEECH_SHARE, WITH_CONTEXT_SHARE = 0.72, 0.86  # of the frames
FRAMES_PER_COMPONENT = 100  # below which a GMM is made smaller
PHONES = 40
FRONT_END_SETTINGS = {"count", "c0", "deltas", "keep", "context", "every"}


class Shape(NamedTuple):
    """The size of one side's array in a stream."""

    width: float = 40  # values in a row, or in the vector with its zeros
    rows_per_second: float = 0  # 0 for one vector a side
    stored_per_second: float = math.inf  # values that a sparse vector gains with each second of audio


def shape_of(work: Work, name: str) -> Shape:
    node = work.plan[name]
    settings = node.settings
    if settings.keys() >= FRONT_END_SETTINGS:
        width = (settings["count"] + settings["c0"]) * (1 + settings["deltas"]) * settings.get("coefficients", 1)
        share = 1 if settings["keep"] == "all" else WITH_CONTEXT_SHARE if settings["context"] else SPEECH_SHARE
        return Shape(width, FRAMES_PER_SECOND * share / settings["every"])
    frames = shape_of(work, settings["features"]) if settings.get("features") in list(work.plan) else Shape()
    match node.kind:
        case "vad" | "sounds":
            return Shape(1, FRAMES_PER_SECOND)
        case "pitch":
            return Shape(3, FRAMES_PER_SECOND)
        case "alignment" | "tokenizer" | "phone_models":
            return Shape(3, 16)  # six whole numbers a phone, in half the bytes of floats
        case "feature_mapping":
            return frames
        case "glds":
            return Shape(math.comb(int(frames.width) + 3, 3))
        case "supervector" | "phone_supervector" | "statistics":
            return Shape(_components(work, settings["ubm"]) * frames.width)
        case "mllr":
            return Shape(3120)
        case "mllr_gmm":
            return Shape(settings["classes"] * frames.width * (frames.width + 1))
        case "token_ngram":
            tokens = _components(work, settings["tokenizers"])
            return Shape(work.plan[settings["tokenizers"]].settings["tokenizers"] * tokens * (tokens + 1), 0, 700)
        case "bag_of_sounds":
            return Shape(2500 * len(settings["tokenizers"]), 0, 120)
        case "phone_ngram":
            return Shape(settings["ngrams"])
        case "word_ngram":
            return Shape(min(_seconds(work, "background") / 4, 3 * settings["max_ngrams"]), 0, 6)
        case "snerf":
            return Shape(3 * settings["max_ngrams"], 0, 200)
        case "hidden_layer":
            return Shape(5000)
    return Shape()


def stream_bytes(work: Work, node: Node, set_name: str) -> float:
    width, rows_per_second, _ = shape_of(work, node.name)
    if rows_per_second:
        return (1 if node.is_compressed else FLOAT) * width * rows_per_second * _seconds(work, set_name)
    value = FLOAT / 2 if node.is_compressed and width > LONG_VECTOR else FLOAT
    return value * _vector_values(work, node.name, set_name)


def _vector_values(work: Work, stream: str, set_name: str) -> float:
    width, _, stored_per_second = shape_of(work, stream)
    return sum(min(width, stored_per_second * (seconds + 1)) for seconds in work.data(set_name).duration.values())


def model_bytes(work: Work, node: Node) -> float:
    """An SVM's model holds its background's vectors and their inner products. Other models are small beside that."""
    if node.kind not in ("svm", "projection_svms"):
        return 100 * speaker_bytes(work, node) if node.kind in ("cosine", "plda") else 1e6
    sets, parts = work.training_sets(node), 2 if node.kind == "projection_svms" else 1
    sides = sum(len(work.data(name).utterances) for name in sets)
    share = len(path.read_bytes().splitlines()) / sides if (path := work.training_share(node)) else 1
    values = sum(_vector_values(work, stream, name) for stream in node.streams for name in sets)
    value = ROUNDED if node.settings["round_background"] else FLOAT
    value += FLOAT * ("rank" in node.settings["transforms"])  # the ranks' table holds the values again
    return parts * (share * value * values + len(node.streams) * FLOAT * (share * sides) ** 2)


def speaker_bytes(work: Work, node: Node, seconds: float = math.inf) -> float:
    """The size of one model that is enrolled from so many seconds."""
    shapes = [shape_of(work, name) for name in node.streams if name in work.plan]
    width, value = sum(shape.width for shape in shapes), ROUNDED if node.is_compressed else FLOAT
    match node.kind:
        case "gmm":
            return value * width * _components(work, node.settings["ubm"])
        case "svm":  # on sparse vectors, it keeps the speaker's own and a weight for each side of the background
            return min(
                value * width,
                FLOAT * len(work.data("background").utterances) + value * shapes[0].stored_per_second * seconds,
            )
        case "duration":
            return 20_000
    return value * width


def score_bytes(work: Work, set_name: str, condition: str) -> float:
    """A score takes about as much of its line as the trial's label does."""
    return (work.data(set_name).path / "trials" / condition).stat().st_size


def _components(work: Work, model: str) -> float:
    node = work.plan[model]
    if node.kind == "phone_ubm":
        return PHONES * node.settings["components"]
    frames = _seconds(work, "background") * FRAMES_PER_SECOND * SPEECH_SHARE
    return min(node.settings.get("components", 1), 2 ** int(math.log2(max(frames / FRAMES_PER_COMPONENT, 1))))


def _seconds(work: Work, set_name: str) -> float:
    return sum(work.data(set_name).duration.values())


def in_words(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB" if size >= 1e6 else "<1 MB"
