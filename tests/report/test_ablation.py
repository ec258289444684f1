"""The variants file and the table. tests/test_ablations_page.py runs the whole command."""

import shutil

import pytest

from srefuse.cli.ablate import main
from srefuse.errors import InputError
from srefuse.numerics.metrics import eer
from srefuse.report.ablation import ablation_table, ablation_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"needs a table \[variants.NAME\]"),
        ("[variant.a]\nwithout = ['gmm_mfcc']", "'variant' is not that"),
        ("[[variants]]\nname = 'a'", "write each variant as a table"),
        ("[variants.a]", "at least one setting"),
        ("[variants.Base]\ncompress = true", "is taken"),
        ("[variants.'../up']\ncompress = true", "not made of letters"),
        ("[variants.a]\ncompress = true\n[variants.b]\nwithout = ['gmm_mfc']", "b: .*did you mean 'gmm_mfcc'"),
        ("[variants.a]\nmodels.ubm_mfcc.component = 8", "a: .*did you mean 'components'"),
        ("[variants.a]\nfusion.primary.nonegative = true", "a: .*did you mean 'nonnegative'"),
        ("[variants.a]\nreport.draws = 50", "the same in all variants"),
        ("sets = ['eval']\n[variants.a]\ncompress = true", 'must hold "dev"'),
    ],
)
def test_a_mistake_in_any_variant_stops_it_before_anything_is_written(tmp_path, text, message):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        main([str(tmp_path / "study.toml"), "--work", str(tmp_path / "work")])
    assert not (tmp_path / "work").exists()


def test_only_changed_systems_are_listed_and_only_equal_trials_are_paired(generated):
    shared, folder = ["sets=dev", "conditions=1side-1side"], generated.folder
    for name in ("swapped", "shorter"):
        shutil.copytree(generated.data, folder / name / "data")
    trials = folder / "shorter/data/dev/trials/1side-1side"
    trials.write_text("".join(trials.read_text().splitlines(keepends=True)[1:]))
    swap = f"systems.snerf.path={folder}/noise.{{set}}.{{condition}}"
    works = {
        "base": generated.report(*shared),
        "swapped": generated.report(*shared, swap, work="swapped"),
        "shorter": generated.report(*shared, "without=noise,snerf", work="shorter"),
    }
    table = ablation_table(works)
    rows = {(row["system"], row["variant"]): row for row in table.rows}
    assert [system for system, variant in rows if variant == "swapped"] == ["primary", "snerf"]
    noise, snerf = (eer(generated.scores(name, "dev"), generated.trials("dev")[2]) for name in ("noise", "snerf"))
    row = rows["snerf", "swapped"]
    assert 0 < row["delta_eer_low"] < row["delta_eer"] == pytest.approx(noise - snerf)
    assert "delta_eer" not in rows["primary", "shorter"] and ("noise", "base") not in rows
    assert "primary met the same trials in training" in ablation_text(table, works)
    assert f"| snerf | swapped | {noise:.2f} [" in ablation_text(table, works, "markdown")
    assert rf"\textbf{{{noise - snerf:+.2f}}}" in ablation_text(table, works, "latex")


def test_a_swapped_file_that_the_variants_will_not_take_is_named_before_they_run(generated, monkeypatch, capsys):
    monkeypatch.setattr("srefuse.cli.ablate._run", lambda *_: 1)  # the first variant fails at once
    (study := generated.folder / "study.toml").write_text("[variants.a]\ncompress = false")

    def printed():
        work = generated.fuse("conditions=1side-1side", "subsystems=snerf")
        capsys.readouterr()
        assert main([str(study), "--work", str(work.path)]) == 1
        return capsys.readouterr().out

    assert printed() == "Variant base\n"
    path = generated.exp / "scores/snerf/dev/1side-1side"
    path.write_text(path.read_text().replace("\n", "1\n"))
    assert "without your own exp/scores/snerf/dev/1side-1side in" in printed().splitlines()[0]
