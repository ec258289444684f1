import struct
import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from srefuse.errors import InputError
from srefuse.files.archive import read_ark, read_entry, read_offsets, read_scp, write_entry
from srefuse.files.models import load_model, save_model

RNG = np.random.default_rng(0)
MATRICES = {"a": RNG.normal(size=(12, 3)), "één": RNG.normal(size=(1, 3)), "none": np.zeros((0, 0))}


def write(path, entries, compress=False):
    with path.open("ab") as file:
        for key, array in entries.items():
            write_entry(file, key, array, compress)
    return path


def mutations(data, count):
    rng = np.random.default_rng(1)
    for _ in range(count):
        at, size = rng.integers(len(data)), rng.integers(1, 6)
        filler = [rng.bytes(size), b"\xff" * size, b"\x7f" * size, bytes(size), b"", data[:at][-size:] * 2]
        yield data[:at] + filler[rng.integers(len(filler))] + data[at + size :] * (rng.random() < 0.9)


@pytest.mark.parametrize(
    ("options", "form", "tolerance"),
    [([], "ark", 1e-6), ([], "ark,t", 1e-5)]
    + [(["--compress=true", f"--compression-method={method}"], "ark", 0.03) for method in (1, 2, 3, 5)],
)
def test_we_read_what_kaldi_writes(kaldi, options, form, tolerance, tmp_path):
    ark, scp = tmp_path / "k.ark", tmp_path / "k.scp"
    command = [kaldi / "copy-feats", *options, f"ark:{write(tmp_path / 'ours', MATRICES)}", f"{form},scp:{ark},{scp}"]
    subprocess.run(command, check=True, capture_output=True)
    entries = read_scp(scp)
    assert read_offsets(ark) == {key: entry.offset for key, entry in entries.items()}
    for (key, _, array), expected in zip(read_ark(ark), MATRICES.values(), strict=True):
        assert array.shape == expected.shape or array.size == expected.size == 0
        np.testing.assert_allclose(array.ravel(), expected.ravel(), atol=tolerance)
        np.testing.assert_array_equal(array, read_entry(entries[key]))


@pytest.mark.filterwarnings("error")
def test_a_mangled_ark_gives_arrays_or_an_input_error(tmp_path):
    ark = write(write(tmp_path / "a.ark", MATRICES | {"v": np.ones(4)}), {"c": MATRICES["a"]}, compress=True)
    double = b"d \0BDV \4" + struct.pack("<i2d", 2, 1, 2)
    refused = 0
    tracemalloc.start()
    for data in mutations(ark.read_bytes() + double + b"t [\n 1 2\n 3 4 ]\nu [ 1 2 ]\n", 2000):
        ark.write_bytes(data)
        try:
            assert all(array.dtype == np.float32 and array.size <= len(data) for _, _, array in read_ark(ark))
        except InputError as error:
            refused += 1
            assert str(ark) in str(error)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 500 < refused < 2000 and peak < 20e6


@pytest.mark.parametrize("location", ["touch ran |", "a.ark:5[3]", "a.ark:5[,0:1]"])
def test_an_scp_runs_no_command_and_a_range_has_two_ends(location, tmp_path):
    (tmp_path / "a.scp").write_text(f"key {location}\n")
    with pytest.raises(InputError, match=r"a\.scp:1"):
        read_scp(tmp_path / "a.scp")


def as_kaldi_reads(kaldi, program, source):
    """{key: values}, or None if Kaldi refuses."""
    if subprocess.run([kaldi / program, source, "ark:kaldi.ark"], capture_output=True).returncode:
        return None
    return {key: array.tolist() for key, _, array in read_ark(Path("kaldi.ark"))}


@pytest.mark.parametrize(
    "location",
    [
        *(f"a b.ark:2{part}" for part in ("", "[1:2]", "[1:2,0:1]", "[:,1:1]", "[:]", "[9:14]", "[9:15]", "[0:1,1:3]")),
        *("a b.ark:2[2:1]", "compressed.ark:2[3:5,1:2]", "whole.mat", "whole.mat[0:0]", "whole.txt", "vector.txt[1:2]"),
    ],
)
def test_an_scp_entry_is_read_or_refused_as_by_kaldi(kaldi, location, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("whole.mat").write_bytes(write(Path("a b.ark"), {"a": MATRICES["a"]}).read_bytes()[2:])
    write(Path("compressed.ark"), {"a": MATRICES["a"]}, compress=True)
    Path("whole.txt").write_text(" [\n 1 2\n 3 4 ]\n")
    Path("vector.txt").write_text(" [ 1 2 3 4 ]\n")
    Path("a.scp").write_text(f"key {location}\n")
    entry = read_scp(Path("a.scp"))["key"]
    if expected := as_kaldi_reads(kaldi, "copy-vector" if "vector" in location else "copy-feats", "scp:a.scp"):
        np.testing.assert_allclose(read_entry(entry), expected["key"], atol=1e-5)
    else:
        with pytest.raises(InputError, match="is not within"):
            read_entry(entry)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("copy-vector", "a\t[ 1 2 3 ]\r\nb [ 4e-1 ] c []"),
        ("copy-feats", "a [ 1 2; 3 4 ]\nb\n[ 1 2\n 3 4 ]\n\nc \n\n [ 1\n\n 2 ] d [\n 5 6 ]"),
    ],
)
def test_a_text_ark_in_any_spacing_is_read_as_by_kaldi(kaldi, program, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.ark").write_bytes(text.encode())
    ours = {key: array.tolist() for key, _, array in read_ark(Path("a.ark"))}
    assert ours == as_kaldi_reads(kaldi, program, "ark:a.ark")


def test_a_mangled_model_is_refused_or_unharmed(tmp_path):
    path = tmp_path / "model.npz"
    save_model(path, {"means": MATRICES["a"]})
    for data in mutations(path.read_bytes(), 1000):
        path.write_bytes(data)
        try:
            model = load_model(path)
        except InputError:
            continue
        np.testing.assert_array_equal(model["means"], MATRICES["a"])
