"""Write one vector for each recording as PREFIX.ark and PREFIX.scp. Their inner products compare voices."""

import re
from pathlib import Path
from urllib.parse import quote

from srefuse.cli._speaker_options import add_jobs, check_outputs, list_unused, model_parser
from srefuse.corpus.paths import fits_in_a_table
from srefuse.errors import InputError
from srefuse.files.archive import write_entry, write_scp
from srefuse.files.atomic import replacing
from srefuse.verification.batch import recordings_of
from srefuse.verification.embedding import Embedder
from srefuse.verification.model import ExportedModel
from srefuse.verification.sources import named_audio


def main(arguments: list[str]) -> None:
    parser = model_parser("embed", __doc__)
    parser.add_argument("--out", required=True, metavar="PREFIX")
    parser.add_argument("--force", action="store_true", help="replace the two files")
    parser.add_argument("--system", metavar="NAME", help="whose vectors to write; by default the strongest")
    add_jobs(parser)
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="files, folders or Kaldi data directories")
    options = parser.parse(arguments)
    prefix = re.sub(r"\.(ark|scp)$", "", options.out)
    if prefix.rpartition("/")[2] in ("", ".", ".."):
        raise InputError(f"--out is the start of two files' names, such as {Path(prefix) / 'vectors'}, not a folder")
    ark, scp = Path(f"{prefix}.ark"), Path(f"{prefix}.scp")
    check_outputs([ark, scp], options.force)
    model, named = ExportedModel(Path(options.model)), named_audio(options.audio)
    keys = [re.sub(r"\s", lambda space: quote(space[0]), each.name) for each in named]  # Kaldi's keys hold no space
    for name in (name for name in [*keys, str(ark.absolute())] if not fits_in_a_table(Path(name))):
        raise InputError(f"{name!a}: an scp cannot hold this name; rename the file")
    if len(set(keys)) < len(keys):
        raise InputError("two paths differ only in that one has a space where the other has %20: rename one")

    embedder = Embedder(model, options.system)
    processed = list(
        recordings_of(model, [each.audio for each in named], options.channel, options.nj, embedder.streams)
    )
    usable = {key: each for key, each in zip(keys, processed, strict=True) if not isinstance(each, InputError)}
    list_unused([str(each) for each in processed if isinstance(each, InputError)])
    if 2 * len(usable) < len(named):
        raise InputError("most of the recordings cannot be used, so nothing was written")
    vectors, offsets = embedder.vectors(list(usable.values())), {}
    with replacing(ark) as temporary, temporary.open("wb") as file:
        for key, vector in zip(usable, vectors, strict=True):
            offsets[key] = file.tell() + len(key.encode()) + 1
            write_entry(file, key, vector)
    write_scp(scp, ark, offsets)
    print(f"Wrote {len(vectors)} vectors of {embedder.system}, of {vectors.shape[1]} values, to {ark} and {scp}.")
    if keys != [each.name for each in named]:
        print("A space in a path is %20 in its key.")
