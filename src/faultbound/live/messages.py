"""What a message says: a row, as a JSON object or a line of CSV, or one tag's value."""

import csv
import math
from itertools import repeat
from typing import Any

from pydantic_core import from_json

from faultbound.base.errors import InputError
from faultbound.io.cells import number_of_cell
from faultbound.io.stamps import is_time_name, seconds_of_cell
from faultbound.preprocess.schema import Schema, Signal
from faultbound.preprocess.steps import NO_CLOCK
from faultbound.runtime.intake import NO_KEY, Keys, Row, find_keys

MOST_MESSAGE_BYTES = 2**20
_DELIMITERS = ",;\t|"
# The year 9999, after which a date cannot be written.
_LATEST_SECONDS = 2.5e11
# OPC DA's codes of good quality, which gateways pass on.
_GOOD_CODES = range(192, 256)


class MalformedError(Exception):
    """One message cannot be read. The next one may be sound."""


class RowReader:
    """Once a feed has given a time, or the user has named its key, each of its rows must."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._codes = [column.codes for column in schema.columns]
        self._marks = repeat(schema.reading.decimal_mark)
        self._names: list[str] = []
        self._keys: Keys | None = None
        self._is_timed, self._has_rows = schema.reading.time is not None, False
        self._delimiter = ","
        self._places: list[int] = []
        self._time_places: list[int] = []

    def json(self, message: bytes) -> Row:
        fields = _parsed(message)
        if not isinstance(fields, dict):
            raise MalformedError("It is not a JSON object.")
        if self._keys is None or list(fields) != self._names:
            self._names, self._keys = list(fields), find_keys(self._schema, fields)
        keys = self._keys
        if keys.absent and keys.strangers and (not self._has_rows or len(keys.absent) == len(keys.columns)):
            raise MalformedError(f"It {keys.complaint}")
        return self._row(list(map(fields.get, keys.columns)), keys.stamp_in(fields))

    def header(self, line: bytes) -> None:
        text = self._decoded(line)
        self._delimiter = max(_DELIMITERS, key=text.count)
        if self._delimiter == ";":  # semicolons are what writers of decimal commas use
            self._marks = repeat(self._schema.reading.decimal_mark or ",")
        self._names = self._fields(line)
        keys = find_keys(self._schema, self._names)
        if keys.absent:
            raise InputError(f"The header on standard input {keys.complaint}")
        self._places = [self._names.index(key) for key in keys.columns]
        self._time_places = [self._names.index(key) for key in (keys.time, keys.clock) if key is not NO_KEY]

    def csv(self, line: bytes) -> Row:
        fields = self._fields(line)
        if len(fields) != len(self._names):
            raise MalformedError(f"It has {len(fields)} fields, and the header has {len(self._names)}.")
        if fields == self._names:
            raise MalformedError("It repeats the header.")
        stamp = " ".join([fields[place].strip() for place in self._time_places]) if self._time_places else None
        return self._row([fields[place] for place in self._places], stamp)

    def _decoded(self, line: bytes) -> str:
        _check_size(line)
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


def read_tag(message: bytes, signal: Signal) -> tuple[float, object]:
    """The value and the stamp, if any, of `12.5`, `ON` or `{"value": 12.5, "time": ..., "quality": "good"}`."""
    _check_size(message)
    if not message.lstrip().startswith((b"{", b"[")):
        return number_of_cell(message.decode(errors="replace").strip().strip('"'), signal.codes), None
    fields = _parsed(message)
    fields = {name.lower(): field for name, field in fields.items()} if isinstance(fields, dict) else {}
    if "value" not in fields:
        raise MalformedError(f'The message for {signal.name!r} has no "value".')
    stamp = next((field for name, field in fields.items() if is_time_name(name)), None)
    quality = fields.get("quality", True)
    is_good = quality is True or quality in _GOOD_CODES or str(quality).lower().startswith("good")
    return number_of_cell(fields["value"], signal.codes) if is_good else math.nan, stamp


def seconds_in_stamp(stamp: object, schema: Schema) -> float:
    try:
        seconds = seconds_of_cell(stamp, schema.reading)
    except (ValueError, OverflowError):
        seconds = math.nan
    if isinstance(stamp, bool) or not abs(seconds) < _LATEST_SECONDS:
        raise MalformedError(f"{str(stamp)[:40]!r} is not a time. Give an ISO date and time, or seconds.")
    return seconds


def _parsed(message: bytes) -> Any:
    _check_size(message)
    try:
        return from_json(message)
    except ValueError as error:
        raise MalformedError(f"It is not JSON: {error}.") from None


def _check_size(message: bytes) -> None:
    if len(message) > MOST_MESSAGE_BYTES:
        raise MalformedError(f"It is longer than {MOST_MESSAGE_BYTES >> 20} MiB.")
