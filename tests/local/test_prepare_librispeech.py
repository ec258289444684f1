import hashlib
import io
import shutil
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from tiny_corpus import installed, run_stage, write_noise

import download
from srefuse.corpus import stamps
from srefuse.errors import InputError
from srefuse.files.audio import read_audio, read_audio_file
from srefuse.files.datadir import DataDir

PARTS = {"train-clean-100": range(10, 16), "dev-clean": range(20, 23), "test-clean": range(30, 33)}
SMALL = ("side_seconds = 4.0", f"librispeech_parts = {list(PARTS)}")


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    root = tmp_path_factory.mktemp("copy") / "LibriSpeech"
    lines = ["; ID |SEX| SUBSET |MINUTES| NAME"]
    for part, readers in PARTS.items():
        for reader in readers:
            lines.append(f"{reader}   | {'FM'[reader % 2]} | {part} | 25.03 | |CBW|Simon")
            for chapter in (7, 123):
                folder, names = (
                    root / part / str(reader) / str(chapter),
                    [f"{reader}-{chapter}-000{n}" for n in range(4)],
                )
                for name in names:
                    write_noise(folder / f"{name}.flac", 2, 16000)
                text = "".join(f"{name} IT'S WORD{name[-1]}\n" for name in names)
                (folder / f"{reader}-{chapter}.trans.txt").write_text(text)
    (root / "SPEAKERS.TXT").write_text("\n".join(lines))
    return root


@pytest.fixture
def server(monkeypatch):
    """Serves `files` on loopback, and notes each request. It hangs up halfway through the first `cuts` answers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests.append(self.path)
            if (data := site.files.get(self.path[1:])) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if len(site.requests) <= site.cuts else data)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files, site.requests, site.cuts = {}, [], 0
        site.url = f"http://127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def test_a_local_copy_gives_sides_and_targets_across_chapters(copy, tmp_path):
    run_stage("librispeech", tmp_path, *SMALL, f"librispeech_root = '{copy.parent}'")
    data = DataDir(tmp_path / "data/eval")
    assert (set(data.speaker.values()), data.gender["s0031-000007-00"]) == ({"s0030", "s0031", "s0032"}, "m")
    files = [copy / f"test-clean/30/7/30-7-000{number}.flac" for number in (2, 3)]
    expected = np.concatenate([read_audio_file(path) for path in files])
    np.testing.assert_allclose(read_audio(data.source["s0030-000007-01"]), expected, atol=1e-4)
    assert "s0030-000007-01 it's word2 it's word3\n" in installed(tmp_path)["eval/text"]
    models, tests, labels = data.trials("1side-1side")
    targets = [(m, test) for m, test, label in zip(models, tests, labels, strict=True) if label]
    assert len(targets) == 12
    assert all(data.session[data.enrolments["1side"][model][0]] != data.session[test] for model, test in targets)


def test_sides_are_written_again_only_when_they_change(copy, tmp_path):
    def sides(*settings):
        run_stage(copy, tmp_path, *SMALL, *settings)
        return stamps.file_states((tmp_path / "corpus/audio").iterdir()), installed(tmp_path)["dev/reco2stamp"]

    clean = sides()
    assert sides("max_nontargets = 5") == clean
    files, stamp = sides("librispeech_telephone = true")
    assert (len(files), files.keys() & clean[0].keys(), stamp != clean[1]) == (48, set(), True)


def test_a_copy_with_one_role_is_split_by_speaker(copy, tmp_path):
    for part in PARTS:
        shutil.copytree(copy / part, tmp_path / "in/dev-other", dirs_exist_ok=True)
    shutil.copy(copy / "SPEAKERS.TXT", tmp_path / "in")
    notes = run_stage(tmp_path / "in", tmp_path / "work", *SMALL)
    assert all(words in notes for words in ("using dev-other", "6 for background, 3 for dev, 3 for eval"))


@pytest.mark.parametrize("name", ["adapt", "LibriSpeech/Unlabelled"])
def test_an_unlabelled_set_beside_the_parts_is_used_while_it_is_there(copy, tmp_path, name):
    corpus, work = tmp_path / "in", tmp_path / "work"
    shutil.copytree(copy, corpus / "LibriSpeech")
    run_stage(corpus, work, *SMALL)
    write_noise(corpus / name / "call.wav")
    (corpus / "cohort").mkdir()
    assert "cohort is not used" in run_stage(corpus, work, *SMALL)
    (source,) = DataDir(work / "data/adapt").source.values()
    assert source.location == str(corpus / name / "call.wav")
    shutil.rmtree(corpus / name)
    run_stage(corpus, work, *SMALL)
    assert "adapt/utt2spk" not in installed(work)


def archive_of(members):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for name, path in members.items():
            archive.add(path, name)
    return buffer.getvalue()


@pytest.fixture
def published(copy, server, monkeypatch):
    for part in PARTS:
        data = archive_of({f"LibriSpeech/{name}": copy / name for name in (part, "SPEAKERS.TXT")})
        server.files[f"{part}.tar.gz"] = data
        monkeypatch.setitem(download.MD5, part, hashlib.md5(data).hexdigest())
    return server


def test_the_download_gives_what_a_local_copy_does(copy, published, tmp_path):
    online = (*SMALL, f"librispeech_url = '{published.url}'", f"librispeech_downloads = '{tmp_path}/downloads'")
    run_stage("librispeech", tmp_path / "online", *online)
    run_stage("librispeech", tmp_path / "online", *online, force=True)
    run_stage(copy, tmp_path / "local", *SMALL)
    assert len(published.requests) == 3
    for table in ("eval/reco2stamp", "eval/trials/1side-1side"):
        assert installed(tmp_path / "online")[table] == installed(tmp_path / "local")[table]


def test_a_broken_connection_is_tried_again(published, tmp_path):
    published.cuts = download.RETRIES
    assert len(list(download.fetch(["dev-clean"], published.url, str(tmp_path)).glob("dev-clean/**/*.flac"))) == 24
    assert len(published.requests) == download.RETRIES + 1


def test_an_archive_that_the_user_saved_is_used(published, tmp_path):
    (tmp_path / "dev-clean.tar.gz").write_bytes(published.files["dev-clean.tar.gz"])
    assert (download.fetch(["dev-clean"], published.url, str(tmp_path)) / "SPEAKERS.TXT").exists()
    assert not published.requests


@pytest.mark.parametrize(("part", "message"), [("dev-clean", "does not match the known hash"), ("dev-other", "404")])
def test_a_wrong_checksum_or_address_leaves_nothing(published, tmp_path, part, message):
    published.files["dev-clean.tar.gz"] = published.files["test-clean.tar.gz"]
    with pytest.raises(InputError, match=f"cannot fetch .*{part}.tar.gz: .*{message}"):
        download.fetch([part], published.url, str(tmp_path))
    assert [path.name for path in tmp_path.rglob("[!.]*")] == ["LibriSpeech"]
