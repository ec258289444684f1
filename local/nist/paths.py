"""The user's file of paths: where the corpora lie, and which of them plays which role."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import msgspec

from nist.catalog import CATALOG, conditions_of
from nist.rows import read_text
from srefuse.errors import InputError, unknown
from srefuse.files.problems import Problems, gathering

SHARES = ("svm", "ubm", "sounds", "tokens")
CORPUS_ROLES = ("background", *SHARES, "cohort", "dev")
Count = Annotated[int, msgspec.Meta(ge=2)]


class Roles(msgspec.Struct, frozen=True):
    """The corpora in each role, and how much is drawn from them."""

    background: tuple[str, ...] = ()  # beside the four shares
    svm: tuple[str, ...] = ()
    ubm: tuple[str, ...] = ()
    sounds: tuple[str, ...] = ()
    tokens: tuple[str, ...] = ()
    cohort: tuple[str, ...] = ()
    dev: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()  # none: all that are found
    svm_sides: Count = 8000  # IIR06
    background_sides: Count = 4000  # from each corpus other than SRE04 to SRE06
    dev_speakers: Count = 1000  # where trials are made here
    switchboard_speakers: Annotated[int, msgspec.Meta(ge=0)] = 0  # in `background`, beside another corpus; 0 for all
    one_speaker: tuple[str, ...] = ()  # corpora whose roots, the user says, hold no file with two speakers summed


class Paths(msgspec.Struct):
    file: Path
    roots: dict[str, list[Path]]
    roles: Roles  # the paper's, with the user's in their place
    assigned: set[str]  # the roles that the user named


def read_paths(settings: dict[str, Any], evaluation: str, paper: Roles) -> Paths:
    if not settings.get("paths") or not isinstance(settings["paths"], str):
        raise InputError(
            f"{CATALOG[evaluation]} comes from the LDC and is not included. Copy conf/paths.example.toml, write in "
            "where your corpora and keys lie, and add --set corpus.paths=FILE. See docs/nist.md"
        )
    file = _expanded(settings["paths"]).absolute()
    try:
        document = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file}: {error}. Write each path in quotes, as conf/paths.example.toml does") from error
    except OSError as error:
        raise InputError(f"corpus.paths: {file}: {error.strerror}") from error

    with gathering() as problems:
        tables = _entries(document, "table", ("corpora", "roles"), file, problems)
        roots = {}
        for name, value in _entries(tables.get("corpora", {}), "corpus", CATALOG, file, problems).items():
            if texts := [text for text in _texts(value, f"{file}: {name}", problems) if text.strip()]:
                roots[name] = [file.parent / _expanded(text) for text in texts]
            for root in roots.get(name, ()):
                if not root.exists():
                    problems.add(f"{file}: {root} does not exist; remove it if you lack this part of {CATALOG[name]}")
        if evaluation not in roots:
            problems.add(f'{file}: add {evaluation} = "FOLDER" under [corpora], with the root of {CATALOG[evaluation]}')
        years = _entries(tables.get("roles", {}), "table under [roles]", ("sre04", "sre06"), file, problems)
        assigned = _entries(years.get(evaluation, {}), "role", Roles.__struct_fields__, file, problems)
        for role in assigned.keys() & {*CORPUS_ROLES, "conditions", "one_speaker"}:
            where = f"{file}: roles.{evaluation}.{role}"
            assigned[role] = list(dict.fromkeys(text.lower() for text in _texts(assigned[role], where, problems)))
            for name in assigned[role]:
                if fault := _fault(role, name, evaluation, roots):
                    problems.add(f"{where}: {fault}")
    try:
        roles = msgspec.convert(msgspec.structs.asdict(paper) | assigned, Roles)
    except msgspec.ValidationError as error:
        raise InputError(f"{file}: roles.{evaluation}: {error}") from error
    return Paths(file, roots, roles, set(assigned))


def _expanded(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser fails on ~nobody-here)


def _fault(role: str, name: str, evaluation: str, roots: dict[str, list[Path]]) -> str:
    if role == "conditions":
        known = conditions_of(evaluation)
        return "" if name in known else str(unknown("condition", name, known))
    if name not in CATALOG:
        return str(unknown("corpus", name, CATALOG))
    if name == evaluation:
        return f"{name} is the evaluation, and can have no other role"
    return "" if name in roots else f"{name} has no path under [corpora]"


def _entries(table: object, what: str, known: Collection[str], file: Path, problems: Problems) -> dict[str, Any]:
    if not isinstance(table, dict):
        problems.add(f"{file}: expected a table with a line for each {what}, found {table!r}")
        return {}
    for name in table:
        if name.lower() not in known:
            hint = "; corpora go below a line [corpora]" if what == "table" and name.lower() in CATALOG else ""
            problems.add(f"{file}: {unknown(what, name, known)}{hint}")
    return {name.lower(): value for name, value in table.items() if name.lower() in known}


def _texts(value: object, where: str, problems: Problems) -> list[str]:
    texts: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and "\0" not in text for text in texts):
        problems.add(f"{where}: expected text in quotes or a list of such, found {value!r}")
        return []
    return texts
