"""The bytes of a network that a setting names: a file, or a file on Hugging Face."""

import hashlib
import os
import re
from pathlib import Path

from srefuse.errors import InputError

HUB_FORM = "hf://OWNER/REPOSITORY[@REVISION]/FILE[#sha256=DIGEST]"
HUB_FILE = re.compile(
    r"hf://(?P<repository>[^/@]+/[^/@]+)(?:@(?P<revision>[^/]+))?/(?P<file>[^#]+)(?:#sha256=(?P<digest>[0-9a-fA-F]{64}))?"
)
MAX_BYTES = 2**31 - 1  # of one ONNX file, by its format


def read_network(name: str) -> bytes:
    """`name` is a path, or has the form HUB_FORM. The hub's client keeps a download for later runs."""
    if not name.startswith("hf://"):
        return _read(Path(os.path.expanduser(name)))  # noqa: PTH111 (Path's fails on ~nobody)
    if not (match := HUB_FILE.fullmatch(name)):
        raise InputError(f"write a file on Hugging Face as {HUB_FORM}, not as '{name}'")
    content = _read(_download(match["repository"], match["revision"], match["file"]))
    if match["digest"] and (digest := hashlib.sha256(content).hexdigest()) != match["digest"].lower():
        raise InputError(f"{match['file']} of {match['repository']} has the SHA-256 {digest}, not {match['digest']}")
    return content


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} is not a file. `model` names an ONNX file, or one on Hugging Face as {HUB_FORM}")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than 2 GiB, so it is not an ONNX file")
    return path.read_bytes()


def _download(repository: str, revision: str | None, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the client raises its own kinds, and those of its HTTP library
        cause = " ".join(str(error.__cause__ or error).split())
        raise InputError(
            f"cannot download {file} from {repository} on Hugging Face. Fetch it on another machine, "
            f"and name the copy with --set vectors.embedding.model=FILE.onnx. The cause: {cause}"
        ) from error
