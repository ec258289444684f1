"""Write a copy of an exported model that also knows a new microphone, line or room, from recordings made there.

About 70 recordings of many people are enough, and they need no labels. Enrolled speakers carry over. If the
recordings' speakers are known, from utt2spk or with --labelled, the ratios are calibrated again too.
"""

import sys

from srefuse.cli._speaker_options import add_jobs, list_unused, model_parser
from srefuse.errors import InputError
from srefuse.verification.sources import named_audio
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> None:
    parser = model_parser("adapt", __doc__)
    parser.add_argument("--labelled", action="store_true", help="AUDIO has a folder for each speaker")
    parser.add_argument("--no-labels", action="store_true", help="do not use the utt2spk of a data directory")
    add_jobs(parser)
    parser.add_argument("new_model", metavar="NEW_MODEL", help="a new folder")
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="files, folders or Kaldi data directories")
    options = parser.parse(arguments)
    if options.labelled and options.no_labels:
        raise InputError("--labelled and --no-labels contradict each other")
    verifier, named = Verifier(options.model), named_audio(options.audio, options.labelled)
    labels = [each.speaker for each in named if each.speaker and not options.no_labels]
    if (labels or options.labelled) and len(labels) < len(named):
        lacking = next(each.name for each in named if not each.speaker)
        raise InputError(f"{lacking} has no speaker: label every recording, or adapt without labels (--no-labels)")
    done = verifier.adapt(
        options.new_model, [each.audio for each in named], labels or None, options.channel, options.nj
    )

    list_unused(done.unused)
    place = done.place
    print(
        f"Wrote {options.new_model}, from {place.recordings} of {len(named)} recordings: about {place.voices} voices."
    )
    if labels:
        print(f"The labels calibrated its ratios: times {place.scale:.2f}, {place.offset:+.2f}.")
    for gender in sorted(set(verifier.description.genders) - set(place.genders)):
        print(f"Too few voices sound of gender {gender}, so it is not adapted for those.")
    if done.carried_over:
        print(f"Carried over {len(done.carried_over)} enrolled speaker(s).")
    for reason in done.left_behind:
        print(f"Not carried over: {reason}", file=sys.stderr)
