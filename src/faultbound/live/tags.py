"""Single tags' values: one on each topic, or any that a JMESPath expression extracts from a message."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from faultbound.base.errors import InputError, listed
from faultbound.io.table import match_names
from faultbound.live.messages import (
    Decoder,
    MalformedError,
    Part,
    RowReader,
    parsed,
    read_tag,
    seconds_in_stamp,
    value_and_stamp,
)
from faultbound.live.samples import Batch, Sample
from faultbound.preprocess.schema import Schema

_MOST_EXPRESSION = 4000


class Extractor:
    """JMESPath only selects and reshapes: it runs no code."""

    def __init__(self, expression: str) -> None:
        if len(expression) > _MOST_EXPRESSION:
            raise InputError(f"--extract may have at most {_MOST_EXPRESSION:,} characters.")
        try:
            self._compiled = jmespath.compile(expression)
        except (JMESPathError, RecursionError) as error:
            raise InputError(f"--extract is not a JMESPath expression. {error}") from None

    def __call__(self, payload: bytes) -> Any:
        try:
            return self._compiled.search(parsed(payload))
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise MalformedError(f"--extract fails on it: {str(error)[:160]}.") from None


def sample_of(column: int, value: float, stamp: object, schema: Schema, batch: Batch) -> Sample:
    seconds = (0.0 if batch.is_retained else math.nan) if stamp is None else seconds_in_stamp(stamp, schema)
    return Sample(column, value, seconds, stamp, batch.arrived, batch.is_retained)


class TopicDecoder(Decoder):
    """Each signal has a topic."""

    def __init__(self, schema: Schema, topics: Sequence[str], extract: Extractor | None) -> None:
        self._schema, self._extract = schema, extract
        self._columns = {topic: column for column, topic in enumerate(topics)}

    def decode(self, payload: bytes, batch: Batch) -> Sequence[Part]:
        column = self._columns[batch.topic]
        signal, usual = self._schema.columns[column], self._schema.reading.good_quality
        if self._extract is None:
            return [sample_of(column, *read_tag(payload, signal, usual), self._schema, batch)]
        if (found := self._extract(payload)) in (None, []):
            raise MalformedError("--extract finds nothing in it.")
        readings = (value_and_stamp(item, signal, usual) for item in (found if isinstance(found, list) else [found]))
        return [sample_of(column, *reading, self._schema, batch) for reading in readings]


class ExtractDecoder(Decoder):
    """The expression gives an object or a list of them: each a row or part of one, or a tag's `name` and `value`.

    `addresses` are the signals' names in the messages. Whole rows pass as they are, until a part has to be aligned.
    """

    def __init__(self, schema: Schema, addresses: Sequence[str], extract: Extractor, can_align: bool) -> None:
        self._schema, self._extract, self._can_align = schema, extract, can_align
        self._addresses, self._rows, self._is_aligning = addresses, RowReader(schema), False
        self._columns = lru_cache(maxsize=4096)(self._find_columns)

    def decode(self, payload: bytes, batch: Batch) -> Sequence[Part]:
        if not payload.strip():
            return []
        found = self._extract(payload)
        items = [item for item in (found if isinstance(found, list) else [found]) if isinstance(item, dict)]
        records = [self._as_row(item) for item in items]
        if not any(self._columns(tuple(record)) for record in records):
            names = dict.fromkeys(name for record in records for name in record)
            raise MalformedError(f"--extract finds no signal in it{f', only {listed(names)}' * bool(names)}.")
        return [part for record in records for part in self._parts(record, batch)]

    def memory(self) -> dict[str, Any]:
        return {"aligning": self._is_aligning}

    def recall(self, memory: dict[str, Any]) -> None:
        self._is_aligning = memory["aligning"]

    def _as_row(self, item: dict[str, Any]) -> dict[str, Any]:
        if isinstance(item.get("name"), str) and "value" in item and not self._columns(tuple(item)):
            return {item["name"]: item}
        return item

    def _find_columns(self, keys: tuple[str, ...]) -> dict[str, int]:
        found = match_names(self._addresses, keys).values()
        return {key: column for column, key in enumerate(found) if key is not None}

    def _parts(self, record: Mapping[str, Any], batch: Batch) -> Sequence[Part]:
        if not (columns := self._columns(tuple(record))):
            return []
        schema = self._schema
        named = {schema.names[columns[key]] if key in columns else key: cell for key, cell in record.items()}
        self._is_aligning |= len(columns) < len(schema.columns) and self._can_align
        cells, stamps, stamp = self._rows.readings(named)
        if self._is_aligning:
            return [
                sample_of(c, cells[c], stamps[c] if stamps[c] is not None else stamp, schema, batch)
                for c in columns.values()
            ]
        if len(columns) < len(schema.columns):
            raise InputError(
                "Tags that come apart need a period, which the history lacked. Add one, as in --period 5s."
            )
        return [] if batch.is_retained else [self._rows.row(cells, stamps, stamp)]
