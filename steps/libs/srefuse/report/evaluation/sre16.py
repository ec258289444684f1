"""SRE16's key has no columns for its partitions. They follow from the tables that the LDC ships with it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from srefuse.arrays import Vector
from srefuse.errors import InputError
from srefuse.files.id_tables import column_rows, read_column
from srefuse.files.scores import Trials, without_channel
from srefuse.files.tables import Table, clean_id
from srefuse.report.evaluation.groups import key_column

COLUMNS = ("num_enroll_segs", "phone_num_match", "gender", "language")


def missing_metadata(key: Trials) -> Path | None:
    """The first of the LDC's tables that is not in its place beside the key."""
    return next((path for path in _tables(key) if not path.is_file()), None)


def with_metadata(key: Trials) -> Trials:
    """The key with those of COLUMNS that it lacks."""
    enrolment, segment_key, call_sides, calls, subjects = _tables(key)
    call_of, phone_of = read_column(segment_key, "call_id"), read_column(call_sides, "phone_id")
    segments_of = defaultdict(list)
    for _, model, segment in column_rows(enrolment, "segment"):
        segments_of[model].append(segment)

    models = key.models.dictionary.to_pylist()
    if absent := [model for model in models if model not in segments_of]:
        raise InputError(f"{enrolment} has no model '{absent[0]}'")
    model_phones = [_through(segments_of[model], call_of, phone_of) for model in models]
    tests = [without_channel(test) for test in key.tests.dictionary.to_pylist()]
    phones, test_phones = np.unique(_through(tests, call_of, phone_of), return_inverse=True)
    of_model, of_test = key.models.indices.to_numpy(), key.tests.indices.to_numpy()
    is_same_phone = np.array([np.isin(phones, own) for own in model_phones])[of_model, test_phones[of_test]]
    sexes = _through(tests, call_of, read_column(call_sides, "subject_id"), read_column(subjects, "sex"))
    columns = (
        _column([str(len(own)) for own in model_phones], of_model),
        _column(["N", "Y"], is_same_phone.astype(np.int32)),
        _column(sexes, of_test),
        _column(_through(tests, call_of, read_column(calls, "language_id")), of_test),
    )
    header = key.header or ("",) * len(key.columns)
    added = {name: column for name, column in zip(COLUMNS, columns, strict=True) if key_column(key, name) is None}
    return replace(key, header=(*header, *added), columns=(*key.columns, *added.values()))


def _tables(key: Trials) -> list[Path]:
    """The LDC puts the key at docs/sre16_dev_trial_key.tsv or docs/sre16_eval_trial_key.tsv, beside metadata/."""
    docs, prefix = key.path.resolve().parent, "sre16_dev" if "dev" in key.path.resolve().name else "sre16_eval"
    paths = [docs / f"{prefix}_{name}.tsv" for name in ("enrollment", "segment_key")]
    return paths + [docs.parent / "metadata" / f"{name}.tsv" for name in ("call_sides", "calls", "subjects")]


def _through(names: Sequence[str], *tables: Table) -> list[str]:
    """Each name looked up in the first table, what that gives in the second, and so on."""
    found = list(names)
    for table in tables:
        if missing := [name for name in found if clean_id(name) not in table]:
            raise InputError(f"{table.path} has no row for '{missing[0]}'")
        found = [table[clean_id(name)] for name in found]
    return found


def _column(values: Sequence[str], numbers: Vector) -> pa.DictionaryArray:
    return pa.array(values).take(numbers).dictionary_encode()
