"""One type for each column of a folder, whose files may disagree and whose names add columns."""

import re
from collections.abc import Collection

import pyarrow as pa

from sparsewise.data.column_types import Kind, judge_text
from sparsewise.data.spellings import MISSING
from sparsewise.tables.triage import IDENTIFIER_NAME

NUMBERS = "numbers"
TEXT = "text"
DATES = "dates"
OTHER = "neither numbers nor text"
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")

# As programs write a number in a folder's name. A leading zero, as in 007, makes a code.
KEY_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+([eE][-+]?\d+)?|[eE][-+]\d+)?")


def kind_of(stored: pa.DataType) -> str:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return NUMBERS
    if stored in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_(), pa.null()):
        return TEXT
    return DATES if types.is_temporal(stored) else OTHER


class Schema:
    """`types` is how each column is read, and `kinds` what it holds.

    `conflicts` has a message for each column that cannot be read, which matters only if it is used.
    """

    def __init__(self) -> None:
        self._stored: dict[str, dict[pa.DataType, str]] = {}  # a file for each type
        self._keys: dict[str, set[str | None]] = {}
        self.types: dict[str, pa.DataType] = {}
        self.kinds: dict[str, str] = {}
        self.conflicts: dict[str, str] = {}

    def add(self, schema: pa.Schema, keys: dict[str, str | None], file: str) -> None:
        if len(set(schema.names)) < len(schema):
            raise ValueError(f"{file} has two columns of the same name; rename one.")
        for field in schema:
            # One file may use a dictionary for a column, and the next not.
            plain = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
            self._stored.setdefault(field.name, {}).setdefault(plain, file)
        for name, text in keys.items():
            self._keys.setdefault(name, set()).add(text)

    def settle(self) -> None:
        for name, stored in self._stored.items():
            if not UNNAMED_INDEX.fullmatch(name):
                self.types[name], self.kinds[name] = self._common(name, stored)
        for name, texts in self._keys.items():
            if name not in self.types:
                self.types[name] = pa.large_string()
                self.kinds[name] = NUMBERS if _are_numbers(texts) else TEXT

    def _common(self, name: str, stored: dict[pa.DataType, str]) -> tuple[pa.DataType, str]:
        """A column can be integers in one file, and floats or all missing in the next."""
        filled = {kind: file for kind, file in stored.items() if kind != pa.null()}
        try:
            schemas = [pa.schema([(name, kind)]) for kind in stored]
            common = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            return common, kind_of(common)
        except pa.ArrowException:
            kinds = set(map(kind_of, filled))
        if kinds == {NUMBERS}:
            return pa.float64(), NUMBERS
        unusable = {DATES, OTHER} & kinds  # which a fit sets aside, and so never reads
        if unusable or not (kinds == {TEXT} or IDENTIFIER_NAME.fullmatch(name)):
            where = " and ".join(f"{kind} in {file}" for kind, file in list(filled.items())[:3])
            self.conflicts[name] = (
                f"Column {name!r} is {where}. Write the files with one type for it"
            )
        return pa.large_string(), min(unusable, default=TEXT)


def _are_numbers(texts: Collection[str | None]) -> bool:
    present = [text for text in texts if text is not None and text.lower() not in MISSING]
    readable = set(filter(KEY_NUMBER.fullmatch, present))
    verdict = judge_text(dict.fromkeys(present, 1), readable=readable)
    return bool(present) and verdict.kind is Kind.NUMBERS
