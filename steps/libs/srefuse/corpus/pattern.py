"""The pattern by which a recording's path names its speaker, session, gender and set."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from srefuse.corpus.layout import ROLES
from srefuse.errors import InputError, unknown
from srefuse.files.datadir import GENDERS

FIELD = r"\{(\w*)(?::((?:[^{}]|\{[\d,]+\})+))?\}"  # {name} or {name:regular expression}
TOKEN = re.compile(rf"{FIELD}|\*\*|.", re.DOTALL)
WORDS = {"gender": GENDERS, "set": ROLES}
FIELDS = ("speaker", "session", *WORDS)
ANY_FOLDERS = "**"
EXAMPLES = "'{gender}/{speaker}/', '{speaker}/{session}/' or '{speaker}_*'"


class PathPattern:
    """Matches a path from the corpus folder, name by name. A final / stands for all that lies below."""

    def __init__(self, text: str) -> None:
        self.text = text
        names: list[list[re.Match[str]]] = [[]]
        for token in TOKEN.finditer(text.strip().removeprefix("./")):
            if token[0] == "/":
                names.append([])
            else:
                names[-1].append(token)
        self.is_open = not names[-1]
        names = names[:-1] if self.is_open else names
        self.names = ["".join(token[0] for token in name) for name in names]
        fields = [token[1] for name in names for token in name if token[1] is not None]
        try:
            if wrong := set(fields) - set(FIELDS):
                raise unknown("field", wrong.pop(), FIELDS)
            if "speaker" not in fields or len(set(fields)) < len(fields):
                raise InputError(f"it needs {{speaker}}, and each field at most once, as in {EXAMPLES}")
            if self.names.count(ANY_FOLDERS) > 1 or (ANY_FOLDERS in self.names and self.is_open):
                raise InputError("** may stand once, and not with a final /")
            self.readings = [[_compiled(name, suffix) for name in names] for suffix in ("", "?")]
        except (InputError, re.error) as error:
            raise InputError(f"bad setting: corpus.pattern '{text}': {error}") from error

    def labels(self, parts: Sequence[str]) -> dict[str, str] | None:
        """{field: text}, always with a session; None if the path does not match."""
        if (places := self._places(len(parts))) is None:
            return None
        longest, shortest = (self._read(reading, places, parts) for reading in self.readings)
        if longest is None or shortest is None:
            return None
        if field := next((name for name in FIELDS if longest.get(name) != shortest.get(name)), None):
            raise InputError(
                f"corpus.pattern '{self.text}' reads {'/'.join(parts)} in two ways: the {field} may be "
                f"'{shortest[field]}' or '{longest[field]}'. Say what a field holds, as in {{speaker:[^_-]+}} or "
                "{session:[0-9]{8}.*}"
            )
        return {"session": self._default_session(places, parts)} | longest

    def _places(self, depth: int) -> dict[int, int] | None:
        """{a name's place in the pattern: its place in a path of this depth}."""
        count = len(self.names)
        if ANY_FOLDERS not in self.names:
            return {n: n for n in range(count)} if (depth > count if self.is_open else depth == count) else None
        gap = self.names.index(ANY_FOLDERS)
        return (
            {n: n if n < gap else n + depth - count for n in range(count) if n != gap} if depth >= count - 1 else None
        )

    @staticmethod
    def _read(reading: list[re.Pattern[str]], places: dict[int, int], parts: Sequence[str]) -> dict[str, str] | None:
        labels: dict[str, str] = {}
        for own, place in places.items():
            name = parts[place]
            stem = name.rpartition(".")[0] if place == len(parts) - 1 else name  # a file's ending may be left out
            if not (match := reading[own].fullmatch(stem) or reading[own].fullmatch(name)):
                return None
            labels |= {field: text for field, text in match.groupdict().items() if field in FIELDS}
        return labels if all(labels.values()) else None

    def _default_session(self, places: dict[int, int], parts: Sequence[str]) -> str:
        """The speaker's folder if its name says more than who speaks, and otherwise the folder or file within it."""
        own = next(n for n, name in enumerate(self.names) if "{speaker" in name)
        says_more = any(token[0] in ("*", "?") for token in TOKEN.finditer(self.names[own]))
        return "/".join(parts[: places[own] + (1 if says_more else 2)])


def _compiled(tokens: list[re.Match[str]], lazy: str) -> re.Pattern[str]:
    """The pattern as a regular expression. With `lazy` = "?", each field and * takes as little as it can."""
    pieces = []
    for token, following in zip_longest(tokens, tokens[1:]):
        if field := token[1]:
            words = "|".join(sorted(WORDS.get(field, ()), key=len, reverse=True))
            if field == "gender" and following and following[1]:
                words = "m|f"  # or TIMIT's MANB0 would be a man called B0
            pieces.append(f"(?P<{field}>{token[2] or words or f'.+{lazy}'})")
        elif token[0] in "{}":
            raise InputError("a brace is not closed")
        else:
            pieces.append({"*": f".*{lazy}", "**": f".*{lazy}", "?": "."}.get(token[0], re.escape(token[0])))
    return re.compile("".join(pieces), re.IGNORECASE)
