"""What a message says: a row, as a JSON object or a line of CSV, or one tag's value."""

import csv
import math
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from typing import Any, TypeAlias

from pydantic_core import from_json

from faultbound.base.errors import InputError
from faultbound.io.cells import number_of_cell
from faultbound.io.files.separators import given_separator
from faultbound.io.quality import is_good
from faultbound.io.quality_columns import row_qualities, speaks_against
from faultbound.io.stamps import is_time_name, seconds_of_cell
from faultbound.live.samples import Batch, Contact, Sample
from faultbound.preprocess.schema import Schema, Signal
from faultbound.preprocess.steps import NO_CLOCK
from faultbound.runtime.intake import NO_KEY, Keys, Row, find_keys

MOST_MESSAGE_BYTES = 2**20
_DELIMITERS = ",;\t|"
# The year 9999, after which a date cannot be written.
_LATEST_SECONDS = 2.5e11
# OPC UA writes an absent time as the earliest that it has.
_NO_TIME = ("1601-01-01", "0001-01-01")
_EXCERPT = 160

Part: TypeAlias = Row | Sample | Contact


class MalformedError(Exception):
    """One message cannot be read. The next one may be sound."""


class Decoder(ABC):
    """Reads one kind of message. Its `memory` goes into the state."""

    @abstractmethod
    def decode(self, payload: bytes, batch: Batch) -> Sequence[Part]: ...

    def memory(self) -> dict[str, Any]:
        return {}

    def recall(self, memory: dict[str, Any]) -> None:
        return


class RowReader(Decoder):
    """One message is one row. Unless they are known to be JSON, the first one tells: CSV starts with a header.

    Once a feed has given a time, or the user has named its key, each of its rows must.
    """

    def __init__(self, schema: Schema, is_json: bool = False) -> None:
        self._schema = schema
        self._read: Callable[[bytes], Row | None] = self._json if is_json else self._first
        self._signals = frozenset(name for name in schema.names if not name.isdecimal())
        self._codes = [column.codes for column in schema.columns]
        self._marks = repeat(schema.reading.decimal_mark)
        self._names: list[str] = []
        self._keys: Keys | None = None
        self._is_timed, self._has_rows = schema.reading.time is not None, False
        self._delimiter = ","
        self._places: list[int] = []
        self._qualities: dict[str, str] = {}
        self._follows_header = False
        self._time_places: list[int] = []

    def decode(self, payload: bytes, batch: Batch) -> Sequence[Part]:
        row = self._read(payload) if payload and not payload.isspace() and not batch.is_retained else None
        return [row] if row else []

    def memory(self) -> dict[str, Any]:
        return {"known": self._has_rows}

    def recall(self, memory: dict[str, Any]) -> None:
        """A signal that is absent after a restart is lost, and no mistake in the set-up."""
        self._has_rows = memory["known"]

    def readings(self, fields: Mapping[str, Any]) -> tuple[list[float], list[object], object]:
        """Each column's value and own time, and the time of the whole. A cell may be `{"value": ..., "time": ...}`."""
        keys, usual, marks = self._keys_of(fields), self._schema.reading.good_quality, self._marks
        pairs = [
            value_and_stamp(cell, signal, usual)
            if isinstance(cell, dict)
            else (number_of_cell(cell, signal.codes, mark), None)
            for cell, signal, mark in zip(map(fields.get, keys.columns), self._schema.columns, marks, strict=False)
        ]
        bad = {key for name, key in self._qualities.items() if speaks_against(fields[name], name, usual)}
        values = [math.nan if key in bad else value for key, (value, _) in zip(keys.columns, pairs, strict=True)]
        return values, [stamp for _, stamp in pairs], _dated(keys.stamp_in(fields))

    def row(self, cells: list[float], stamps: list[object], stamp: object) -> Row:
        return self._row(cells, next((s for s in (stamp, *stamps) if s is not None), None))

    def _first(self, line: bytes) -> Row | None:
        line = line.removeprefix(BOM_UTF8).lstrip(b" ")
        if line.startswith(b"{") or line.rstrip().endswith(b"}"):  # a pipe may be joined in the middle of a line
            self._read = self._json
            return self._read(line)
        self._header(line)
        self._read = self._csv
        return None

    def _keys_of(self, names: Mapping[str, Any] | list[str]) -> Keys:
        if self._keys is None or list(names) != self._names:
            self._names, self._keys = list(names), find_keys(self._schema, names)
            present = [key for key in self._keys.columns if key in names]
            self._qualities = row_qualities(self._names, present, self._schema.reading.label)
        return self._keys

    def _json(self, message: bytes) -> Row:
        fields = parsed(message)
        if not isinstance(fields, dict):
            raise MalformedError("It is not a JSON object. --extract reads other shapes.")
        keys = self._keys_of(fields)
        if keys.strangers and len(keys.absent) == len(keys.columns):
            raise MalformedError(f"It {keys.complaint} --extract reads other shapes.")
        if keys.absent and keys.strangers and not self._has_rows:
            raise MalformedError(f"It {keys.complaint}")
        cells = list(map(fields.get, keys.columns))
        if self._qualities or dict in map(type, cells):
            return self.row(*self.readings(fields))
        return self._row(cells, keys.stamp_in(fields))

    def _header(self, line: bytes) -> None:
        text = self._decoded(line)
        given = self._schema.reading.separator
        self._delimiter = max([*_DELIMITERS, *([given_separator(given)] if given else [])], key=text.count)
        if self._delimiter == ";":  # semicolons are what writers of decimal commas use
            self._marks = repeat(self._schema.reading.decimal_mark or ",")
        keys = self._keys_of(self._fields(line))
        if keys.absent and (not self._has_rows or len(keys.absent) == len(keys.columns)):
            raise InputError(f"The header on standard input {keys.complaint}")
        self._places = [self._names.index(key) if key in self._names else -1 for key in keys.columns]
        self._time_places = [self._names.index(key) for key in (keys.time, keys.clock) if key is not NO_KEY]
        self._follows_header = True

    def _csv(self, line: bytes) -> Row | None:
        fields = self._fields(line)
        if fields == self._names:
            raise MalformedError("It repeats the header.")
        if 2 * len(self._signals.intersection(fields)) > max(len(self._signals), 2):  # a logger has started anew
            self._header(line)
            return None
        if len(fields) != len(self._names):
            raise MalformedError(f"It has {len(fields)} fields, and the header has {len(self._names)}.")
        if self._follows_header and self._is_units(fields):
            return None
        if self._qualities:
            return self.row(*self.readings(dict(zip(self._names, fields, strict=True))))
        stamp = " ".join([fields[place].strip() for place in self._time_places]) if self._time_places else None
        fields.append("")  # for a signal that the header lacks
        return self._row([fields[place] for place in self._places], stamp)

    def _is_units(self, fields: list[str]) -> bool:
        """A line of units holds no number and no date."""
        self._follows_header = False
        if any(re.match(r"\W*\d[\d\W]*(e.*)?$|\d{4}", field) for field in fields) or not any(
            c.unit for c in self._schema.columns
        ):
            return False
        units = {name: field for name, field in zip(self._names, fields, strict=True) if field.strip()}
        self._schema.check_units(units, "Standard input")
        return True

    def _decoded(self, line: bytes) -> str:
        check_size(line)
        return line.decode(self._schema.reading.encoding or "utf-8", "replace")

    def _fields(self, line: bytes) -> list[str]:
        text = self._decoded(line).removesuffix("\r")
        if '"' not in text:
            return text.split(self._delimiter)
        try:
            return next(csv.reader([text], delimiter=self._delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise MalformedError(f"It is not a line of CSV: {error}.") from None

    def _row(self, cells: list[Any], stamp: object) -> Row:
        if stamp is None and self._is_timed:
            named = self._schema.reading.time
            raise MalformedError(f"It has no time in {named!r}." if named else "It has no time, as earlier rows had.")
        seconds = NO_CLOCK if stamp is None else seconds_in_stamp(stamp, self._schema)
        self._is_timed, self._has_rows = stamp is not None, True
        try:
            return Row(list(map(float, cells)), seconds, stamp)
        except (TypeError, ValueError, OverflowError):
            return Row(list(map(number_of_cell, cells, self._codes, self._marks)), seconds, stamp)


def read_tag(message: bytes, signal: Signal, usual: str | None = None) -> tuple[float, object]:
    """The value and the stamp, if any, of `12.5`, `ON` or `{"value": 12.5, "time": ..., "quality": "good"}`."""
    check_size(message)
    if not message.lstrip().startswith((b"{", b"[")):
        return number_of_cell(message.decode(errors="replace").strip().strip('"'), signal.codes), None
    return value_and_stamp(parsed(message), signal, usual)


def value_and_stamp(item: Any, signal: Signal, usual: str | None) -> tuple[float, object]:
    """`usual` is the history's code for good quality. OPC UA's DataValue is such an object, and may lack its value."""
    if not isinstance(item, dict | list):
        return number_of_cell(item, signal.codes), None
    fields = {name.lower(): field for name, field in item.items()} if isinstance(item, dict) else {}
    value, is_sound = fields.get("value", fields.get("body")), is_good(fields, usual)
    if is_sound and not fields.keys() & {"value", "body"}:
        raise MalformedError(f'The message for {signal.name!r} has no "value". --extract reads other shapes.')
    stamps = (
        _dated(fields.get(name)) for name in ("sourcetimestamp", *filter(is_time_name, fields), "servertimestamp")
    )
    value = value.get("Body") if isinstance(value, dict) else value
    return number_of_cell(value, signal.codes) if is_sound else math.nan, next(
        (s for s in stamps if s is not None), None
    )


def _dated(stamp: object) -> object:
    return None if isinstance(stamp, str) and stamp.startswith(_NO_TIME) else stamp


def excerpt(message: bytes) -> str:
    return message[:_EXCERPT].decode(errors="replace").strip().replace("\n", " ")


def seconds_in_stamp(stamp: object, schema: Schema) -> float:
    try:
        seconds = seconds_of_cell(stamp, schema.reading)
    except (ValueError, OverflowError):
        seconds = math.nan
    if isinstance(stamp, bool) or not abs(seconds) < _LATEST_SECONDS:
        raise MalformedError(f"{str(stamp)[:40]!r} is not a time. Give an ISO date and time, or seconds.")
    return seconds


def parsed(message: bytes) -> Any:
    check_size(message)
    try:
        return from_json(message)
    except ValueError as error:
        raise MalformedError(f"It is not JSON: {error}.") from None


def check_size(message: bytes) -> None:
    if len(message) > MOST_MESSAGE_BYTES:
        raise MalformedError(f"It is longer than {MOST_MESSAGE_BYTES >> 20} MiB.")
