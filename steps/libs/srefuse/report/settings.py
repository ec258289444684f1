"""The [report] table, checked."""

from typing import Annotated

import msgspec

from srefuse.engine.config import Config, checking
from srefuse.engine.plan import SAFE_NAME
from srefuse.errors import InputError, unknown
from srefuse.numerics.metrics import Costs


class Submission(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    scores: str
    decisions: str = ""  # another system, whose decisions go with those scores
    llr: bool = False  # write the scores as log-likelihood ratios, calibrated on dev


class Settings(msgspec.Struct, frozen=True):
    miss_cost: float
    false_alarm_cost: float
    target_prior: float
    draws: Annotated[int, msgspec.Meta(ge=20, le=10_000)]
    reference: str
    condition: str
    page: bool
    printed: list[str]
    noncepstral: list[str]
    submissions: dict[str, Submission]

    @property
    def costs(self) -> Costs:
        return Costs(self.miss_cost, self.false_alarm_cost, self.target_prior)


def report_settings(config: Config) -> Settings:
    """The checked settings. A system that is named must exist, but the run need not have it."""
    known = [*config["systems"], *config["fusion"]]
    with checking("report"):
        settings = msgspec.convert(config["report"], Settings)
        named = [name for entry in settings.submissions.values() for name in (entry.scores, entry.decisions) if name]
        for name in {settings.reference, *settings.noncepstral, *named} - set(known):
            raise unknown("system", name, known)
        for name in settings.submissions:
            if not SAFE_NAME.fullmatch(name):
                raise InputError(f"the submission's name '{name}' is not made of letters, digits and _")
        _ = settings.costs
    return settings
