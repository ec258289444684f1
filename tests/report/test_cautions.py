"""Notes that stand beside the headline figure."""

import kaldiio
import numpy as np
import pytest

from srefuse.files.models import save_model
from srefuse.files.notes import caution
from srefuse.files.tables import write_table
from srefuse.report.notes import cautions
from srefuse.report.outputs import summary
from srefuse.stages.work import Work

ONE_LIST = ("conditions=1side-1side", "subsystems=snerf")


def above_the_table(work):
    return summary(work).partition("EER % and")[0].strip().splitlines()


def with_familiarity(generated, unfamiliar):
    """The settings of a run in which that many of eval's 144 sides are unfamiliar, and one more has no speech."""
    for name in ("dev", "eval"):
        sides = [line.split()[0] for line in (generated.data / name / "utt2spk").read_text().splitlines()]
        values = {side: np.array([name == "dev" or n >= unfamiliar, 0], "f") for n, side in enumerate(sides)}
        values[sides[-1]] = np.zeros(0, "f")
        path = generated.folder / f"familiarity.{name}"
        kaldiio.save_ark(f"{path}.ark", values, scp=f"{path}.scp")
    stream = f"models.familiarity={{kind='external', scp='{generated.folder}/familiarity.{{set}}.scp'}}"
    return (*ONE_LIST, stream, "side_information=quality,familiarity")


def test_a_marked_note_stands_above_the_table_and_at_the_top_of_the_page(generated):
    notes = ["dev: 16 speakers", caution("eval: targets\n share a <session>"), " Caution: typed by a user"]
    (generated.data / "notes.txt").write_text("\n".join(notes))
    work = generated.report(*ONE_LIST, "report.page=true")
    assert above_the_table(work) == ["CAUTION: eval: targets share a <session>", "CAUTION: typed by a user"]
    top = (generated.exp / "report.html").read_text(encoding="utf-8").partition('<div class="cards">')[0]
    assert "targets share a &lt;session&gt;" in top and "typed by a user" in top and "16 speakers" not in top


@pytest.mark.parametrize("unfamiliar", [0, 9])
def test_the_few_sides_that_look_unfamiliar_by_chance_raise_nothing(generated, unfamiliar):
    assert above_the_table(generated.report(*with_familiarity(generated, unfamiliar))) == []


def test_unfamiliar_audio_is_counted_and_the_remedy_named(generated):
    (line,) = above_the_table(generated.report(*with_familiarity(generated, 100)))
    assert "70% of eval's sides (100 of 143)" in line and "actual DCF cannot be trusted" in line
    assert "adapt/" in line and "srefuse adapt" in line

    settings = with_familiarity(generated, 10)
    assert "(10 of 143)" in above_the_table(generated.report(*settings))[0]
    write_table(generated.data / "adapt/utt2spk", {"u": "u"})
    share, limit = above_the_table(generated.report(*settings))
    assert "srefuse adapt" not in share and "adapt/ cannot adapt snerf" in limit


@pytest.mark.parametrize(("men", "left_out"), [(5, []), (4, ["m"])])
def test_an_adapted_set_is_named_with_any_gender_that_has_too_few_voices(generated, men, left_out):
    cosine = "systems.own_cosine={kind='cosine', vectors='own', norm='none'}"
    folder = generated.fuse("conditions=1side-1side", cosine, "subsystems=own_cosine").path
    assert cautions(Work(folder), "eval") == []
    write_table(generated.data / "adapt/utt2spk", {"u": "u"})
    (generated.folder / "vectors.adapt.scp").touch()
    save_model(generated.exp / "systems/own_cosine/adapt.npz", {"genders": np.array(["f"] * 20 + ["m"] * men)})
    adapted, *limits, swapped = cautions(Work(folder), "eval")
    assert "your own exp/systems/own_cosine/adapt.npz" in swapped  # as it was not the recipe that wrote it
    assert adapted == "eval was adapted on the unlabelled recordings of adapt/."
    assert [limit.partition("too few voices of gender ")[2][0] for limit in limits] == left_out
    assert cautions(Work(folder), "dev") == [swapped]


def test_a_file_of_the_users_is_named_for_as_long_as_it_is_used(generated):
    assert above_the_table(generated.report(*ONE_LIST)) == []
    path = generated.exp / "scores/snerf/eval/1side-1side"
    path.write_text(
        "".join(f"{line.rpartition(' ')[0]} {n % 7}.5\n" for n, line in enumerate(path.read_text().splitlines()))
    )
    (line,) = above_the_table(generated.report(*ONE_LIST))
    assert "your own exp/scores/snerf/eval/1side-1side," in line
    path.unlink()
    assert above_the_table(generated.report(*ONE_LIST)) == []
