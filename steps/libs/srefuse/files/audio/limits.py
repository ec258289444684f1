"""The most that a recording may be."""

from srefuse.errors import InputError

MAX_HOURS = 2
RATES = range(2000, 768_001)
MAX_CHANNELS = 64


def check_limits(rate: int, channels: int, frames: int) -> None:
    if rate not in RATES:
        raise InputError(f"its sample rate of {rate} Hz is outside {RATES[0]} to {RATES[-1]}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"it has {channels} channels, and the limit is {MAX_CHANNELS}")
    if frames > MAX_HOURS * 3600 * rate:
        raise InputError(f"it lasts at least {frames / rate / 3600:.1f} hours, and the limit is {MAX_HOURS}: split it")
