"""Which paths a table can hold."""

import re
from pathlib import Path


def fits_in_a_table(path: Path | None) -> bool:
    """A path cannot have a tab, a line break or bytes that are not UTF-8."""
    return not re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", str(path))
