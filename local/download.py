"""Where LibriSpeech's parts lie: in the user's own copy, or in a download that several work folders share."""

import shutil
import sys
import tarfile
from pathlib import Path

import pooch
from filelock import FileLock

from srefuse.errors import InputError

MD5 = {  # as OpenSLR publishes them for resource 12
    "dev-clean": "42e2234ba48799c1f50f24a7926300a1",
    "dev-other": "c8d0bcc9cca99d4f8b62fcc847357931",
    "test-clean": "32fa31d27d2e1cad72775fee3f4849a9",
    "test-other": "fb5a50374b501bb3bac4815ee91d3135",
    "train-clean-100": "2a93770f6d5c6c964bc36631d331a522",
    "train-clean-360": "c0e676e450a7ff2f54aeade5171606fa",
    "train-other-500": "d1a0fd59409feb2c614ce4d30c387708",
}
RETRIES = 2


def local_copy(folder: str) -> Path:
    """The folder that holds the parts, given that folder or the one above it."""
    root = Path(folder).expanduser().resolve()
    root = root / "LibriSpeech" if (root / "LibriSpeech").is_dir() else root
    if not any((root / part).is_dir() for part in MD5):
        raise InputError(f"{root} holds no part of LibriSpeech, such as dev-clean/")
    return root


def fetch(parts: list[str], url: str, folder: str) -> Path:
    """Download and unpack the parts that are not there yet, and return the folder that holds them."""
    downloads = Path(folder).expanduser().resolve()
    root, scratch = downloads / "LibriSpeech", downloads / ".unpacking"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / ".lock"):
        for part in parts:
            if (root / part).is_dir():
                continue
            print(f"  fetching {part} into {downloads} (corpus.librispeech_root names a local copy)", flush=True)
            shutil.rmtree(scratch, ignore_errors=True)
            _unpack_verified(f"{url.rstrip('/')}/", downloads / f"{part}.tar.gz", MD5[part], scratch)
            for path in (scratch / "LibriSpeech").glob("*.TXT"):
                path.replace(root / path.name)
            (scratch / "LibriSpeech" / part).rename(root / part)  # last, so a part that is there is whole
            shutil.rmtree(scratch)
    return root


def _unpack_verified(base_url: str, archive: Path, md5: str, folder: Path) -> None:
    """An archive that is already there is used if it has the checksum. No other is ever unpacked."""
    pooch.get_logger().setLevel("WARNING")
    source = pooch.Pooch(archive.parent, base_url, {archive.name: f"md5:{md5}"}, retry_if_failed=RETRIES)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=1 << 20, timeout=60)
    try:
        source.fetch(archive.name, pooch.Untar(extract_dir=str(folder)), downloader)
    except (OSError, ValueError, tarfile.TarError) as error:
        raise InputError(
            f"cannot fetch {base_url}{archive.name}: {error}\nRun again, or save it as {archive} yourself"
        ) from error
