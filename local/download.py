"""Fetch and unpack an archive. An interrupted download resumes, and only a verified one is unpacked."""

import hashlib
import shutil
import tarfile
import time
import urllib.error
import urllib.request
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path

from tqdm import tqdm

from srefuse.errors import InputError

ATTEMPTS = 3  # in a row that gain nothing
PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 60


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def download(url: str, path: Path, md5: str) -> None:
    if not url.startswith(("https://", "http://")):
        raise InputError(f"'{url}' is not an http or https address")
    if path.exists():
        if md5_of(path) != md5:
            raise InputError(f"{path} does not have the published checksum; delete it to download it again")
        return
    partial = path.with_name(f"{path.name}.part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    partial.touch()
    failures, most = 0, partial.stat().st_size
    while True:
        try:
            _fetch_rest(url, partial)
            break
        except (urllib.error.URLError, HTTPException, ConnectionError, TimeoutError) as error:
            failures = 0 if partial.stat().st_size > most else failures + 1
            most = max(most, partial.stat().st_size)
            if failures == ATTEMPTS:
                raise InputError(
                    f"cannot download {url}: {error}. Run again to resume, or save it as {path}"
                ) from error
            time.sleep(PAUSE_SECONDS)
    if md5_of(partial) != md5:
        partial.unlink()
        raise InputError(f"{url} does not have the published checksum, so it was deleted; run again")
    partial.replace(path)


def _fetch_rest(url: str, partial: Path) -> None:
    start = partial.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={start}-"} if start else {})
    try:
        response = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        error.close()
        if start and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # nothing is left
            return
        raise
    start = start if response.status == HTTPStatus.PARTIAL_CONTENT else 0
    total = None if response.length is None else start + response.length
    bar = tqdm(desc=partial.stem, total=total, initial=start, unit="B", unit_scale=True, leave=False, disable=None)
    with response, bar, partial.open("ab" if start else "wb") as file:
        while chunk := response.read1(1 << 20):
            bar.update(file.write(chunk))
        if total is not None and file.tell() < total:
            raise ConnectionError("the connection closed early")


def unpack(archive: Path, folder: Path) -> None:
    """Into an empty `folder`. No member can land outside it."""
    shutil.rmtree(folder, ignore_errors=True)
    try:
        with tarfile.open(archive) as members:
            members.extractall(folder, filter="data")
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"cannot unpack {archive}: {error}") from error
