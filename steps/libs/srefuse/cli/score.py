"""Score a list of trials with an exported model. Each line of SCORES is `model test log-likelihood-ratio`.

A trial with no verdict scores 0, which is no evidence, and SCORES.no_verdict says why. The exit status is 2 if
that leaves the scores of little use.
"""

import sys
from collections import Counter
from pathlib import Path

from srefuse.cli._costs import add_costs, costs_of
from srefuse.cli._speaker_options import SHOWN, add_condition, add_jobs, check_outputs, model_parser
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.verification.lists import score_list
from srefuse.verification.model import ExportedModel
from srefuse.verification.sources import trials_of_data, trials_of_files

MAX_UNFAMILIAR, MAX_WITHOUT_VERDICT = 0.1, 0.5  # shares of the trials


def main(arguments: list[str]) -> None:
    parser = model_parser("score", __doc__)
    add = parser.add_argument
    add(
        "--trials",
        type=Path,
        required=True,
        metavar="LIST",
        help="in any layout that evaluate reads; labels are unused",
    )
    add("--audio-root", type=Path, metavar="DIR", help="where the paths in LIST start from")
    add("--data", type=Path, metavar="DIR", help="a Kaldi data directory, whose models and utterances LIST names")
    add("--enroll", type=Path, metavar="FILE", help="lines of `model utterance...`; by default those in DIR/enroll")
    add("--out", type=Path, required=True, metavar="SCORES")
    add("--force", action="store_true", help="replace SCORES")
    add("--adapt", action="store_true", help="first adapt to the list's own recordings, without their labels")
    add_condition(parser)
    add_costs(parser)
    add_jobs(parser)
    options = parser.parse(arguments)
    if bool(options.audio_root) == bool(options.data) or (options.enroll and not options.data):
        raise InputError("give either --audio-root, for a list of paths, or --data, with --enroll if it needs one")
    if options.out.resolve() in {path.resolve() for path in (options.trials, options.enroll) if path}:
        raise InputError(f"--out {options.out} is one of the inputs")
    check_outputs([options.out], options.force)
    model, threshold = ExportedModel(Path(options.model)), costs_of(options).threshold
    if options.data:
        models, tests, listed = trials_of_data(options.trials, options.data, options.enroll)
    else:
        models, tests, listed = trials_of_files(options.trials, options.audio_root)
    settings = {"condition": options.condition, "channel": options.channel, "jobs": options.nj, "adapts": options.adapt}
    scores = score_list(model, listed, threshold, **settings)

    from srefuse.files.scores import write_scores

    write_scores(options.out, models, tests, scores.llr)
    print(f"Wrote {len(models):,} trials, of {len(listed.audio):,} recordings, to {options.out}.")
    listing = options.out.with_name(f"{options.out.name}.no_verdict")
    if not scores.reasons:
        listing.unlink(missing_ok=True)
        return
    lines = (f"{models[at]}\t{tests[at]}\t{reason.partition('. `')[0]}\n" for at, reason in scores.reasons.items())
    write_text(listing, "".join(lines))
    print(f"{len(scores.reasons):,} have no verdict and score 0. {listing} lists them:", file=sys.stderr)
    for reason, count in Counter(scores.reasons.values()).most_common(SHOWN):
        print(f"  {count:,}: {reason}", file=sys.stderr)
    if scores.unfamiliar > MAX_UNFAMILIAR * len(models):
        way_out = "" if options.adapt else " Add --adapt to adapt it on the list's own recordings."
        raise InputError(
            f"the model does not know the audio of {scores.unfamiliar / len(models):.0%} of the trials.{way_out}"
        )
    if len(scores.reasons) > MAX_WITHOUT_VERDICT * len(models):
        raise InputError("most of the trials have no verdict")
