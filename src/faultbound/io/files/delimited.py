"""Delimited text as tables. Polars parses it: directly where it is clean, and line by line where it is not."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.errors import InputError
from faultbound.io.cells import Mark, decimal_mark, typed
from faultbound.io.files.header import Header, find_layout, kind_of
from faultbound.io.files.lines import line_blocks
from faultbound.io.files.ragged import ragged_table
from faultbound.io.files.separators import SPACES, find_separator, given_separator, records_in, split
from faultbound.io.files.streams import LONGEST_LINE, LONGEST_PREAMBLE, Opened
from faultbound.io.table import Reading, Table
from faultbound.io.time_formats import spelled_times

# Large enough to keep all cores busy, and small enough that a few copies of a block are little memory.
BLOCK_BYTES = 2**24
_HEAD_BYTES = 2**18
_HEAD_LINES = LONGEST_PREAMBLE + 100
_SAMPLE_CELLS = 4000
_MARKUP = re.compile(r'\s*(\[?\s*\{\s*"|<(\?xml|!doctype|html))', re.IGNORECASE)


class TextFile:
    """Its tables have a column for each place in a line, named by its number. `layout` has the real names."""

    def __init__(self, opened: Opened, reading: Reading, signals: Collection[str], verbatim: Collection[str]) -> None:
        self.opened, self.encoding = opened, reading.encoding
        head = self._head()
        self.separator = given_separator(reading.separator) if reading.separator else find_separator(head)
        if hint := re.fullmatch(r'"?sep=([\t;|,])"?', head[0].strip(" ")):
            self.separator, head[0] = self.separator if reading.separator else hint[1], ""
        records = dict(records_in(head, 1, self.separator, None))
        rows = [split(records.get(line, ""), self.separator) for line in range(1, len(head) + 1)]
        self.layout = find_layout(rows, signals, opened.source, reading.header_row)
        body = [row for row in rows[self.layout.start :] if any(row)]
        if self.separator == SPACES and body and self.layout.header is not None:
            self.layout = _spaced_names(self.layout, head[self.layout.header], body[0])
        self._verbatim = self.layout.places([*verbatim, *spelled_times(self.layout.names, reading)])
        self._above = head[: self.layout.start]
        self._headers = [line.strip() for line in self._above[self.layout.header or 0 :] if line.strip()]
        width = len(self.layout.names)
        body = body[: max(_SAMPLE_CELLS // width, 5)]
        proven = decimal_mark(pl.Series([cell for row in body for cell in row], dtype=pl.String))
        has_commas = any(re.fullmatch(r"-?\d+,\d+", cell) for row in body for cell in row)
        # The history's decimal comma is no reason to take a later file's 1.234 for a thousand.
        self.mark: Mark | None = reading.decimal or proven or (reading.decimal_mark if has_commas else None)
        self._has_commas = self.mark == "," or (self.mark is None and has_commas)
        plain = re.compile(rf"([-+]?\d*{',' if self._has_commas else '[.]'}?\d+([eE][-+]?\d+)?|NaN|)")
        self._schema: Mapping[str, Any] = {
            str(k): pl.Float64 if all(plain.fullmatch(row[k]) for row in body if k < len(row)) else pl.String
            for k in range(width)
        } | dict.fromkeys(self._verbatim, pl.String)

    def _head(self) -> list[str]:
        head: list[str] = []
        for _, block in line_blocks(self.opened, self.encoding, _HEAD_BYTES):
            head += block.decode().removesuffix("\n").split("\n")
            # Wide files fill memory with few lines, and those are surely past the preamble.
            if len(head) >= _HEAD_LINES or sum(len(line) > 2000 for line in head) > 40:
                break
        if _MARKUP.match("".join(head[:5])[:200]):
            raise InputError(f"{self.opened.source}, line 1: this is JSON, XML or HTML. Export the log as CSV.")
        return head[:_HEAD_LINES] or [""]

    def whole(self) -> list[Table]:
        """A large clean file goes to Polars in one call."""
        opened = self.opened
        if opened.path and opened.size > BLOCK_BYTES and not self.encoding and opened.read(opened.size - 1) == b"\n":
            above = "\n".join(self._above).encode()

            def count(byte: bytes) -> int:
                blocks = (
                    np.frombuffer(opened.read(at, _HEAD_BYTES), np.uint8) for at in range(0, opened.size, _HEAD_BYTES)
                )
                return sum(int(np.count_nonzero(block == byte[0])) for block in blocks) - above.count(byte)

            head = opened.read(0, _HEAD_BYTES)
            is_plain = b"\r" not in head.replace(b"\r\n", b"")[:-1] and BOM_UTF8 not in head[1:]
            if is_plain and (table := self._clean(opened.path, self._schema, len(self._above) + 1, count)):
                return [table]
        return list(self.pieces())

    def pieces(self) -> Iterator[Table]:
        for line, block in line_blocks(self.opened, self.encoding, BLOCK_BYTES):
            if (skip := len(self._above) + 1 - line) > 0:
                line, block = line + skip, b"".join(block.split(b"\n", skip)[skip:])
            ends_in_quotes = block.count(b'"', block.rfind(b"\n", 0, -1) + 1) % 2
            # A word among the numbers fails the first try. The second takes every cell as text.
            schemas = [self._schema, dict.fromkeys(self._schema, pl.String)] if block and not ends_in_quotes else []
            if clean := next(filter(None, (self._clean(block, schema, line, block.count) for schema in schemas)), None):
                yield clean
            else:
                width, source = len(self._schema), self.opened.source
                yield self._typed(ragged_table(block.decode(), line, self.separator, width, self._headers, source))

    def _clean(
        self, data: Path | bytes, schema: Mapping[str, Any], line: int, count: Callable[[bytes], int]
    ) -> Table | None:
        """None unless each line is one whole row, and each number was read as it is meant."""
        separator, commas = self.separator, self._has_commas
        if separator == SPACES or (commas and separator != ";" and (separator == "," or self.mark is None)):
            return None
        skip = line - 1 if isinstance(data, Path) else 0
        options: dict[str, Any] = {"separator": separator, "skip_lines": skip, "decimal_comma": commas, "glob": False}
        try:
            frame = pl.read_csv(data, has_header=False, schema=schema, **options)
        except pl.exceptions.PolarsError:
            return None
        if frame.height > 1 and all(cell is None for cell in frame.row(-1)):
            frame = frame.head(-1)
        if frame[:, -1].has_nulls() and count(separator.encode()) != frame.height * (frame.width - 1):
            return None
        texts = [column for column in frame if column.dtype == pl.String]
        # Polars would take the 1.234 of a file with decimal commas for a little over one.
        if commas and count(b".") != sum(text.str.count_matches(".", literal=True).sum() for text in texts):
            return None
        for text in texts:
            is_odd = text.str.contains(r'^#|[\n\r\x00\ufeff"]') | (text.str.len_bytes() > LONGEST_LINE)
            if is_odd.any() or (text == self.layout.names[int(text.name)]).any():
                return None
        return self._typed(Table(frame, self.opened.source, lines=line + np.arange(frame.height)))

    def _typed(self, table: Table) -> Table:
        columns = []
        for column in table.frame:
            if column.name in self._verbatim:
                column = column.str.strip_chars().replace("", None)
            elif column.dtype == pl.String and kind_of(str(column.first()).strip()) != "time":
                if self.mark is None and self.separator != ";":
                    self._refuse_unsure_commas(column, table)
                column = typed(column, self.mark)
            columns.append(column)
        return replace(table, frame=pl.DataFrame(columns), reading=Reading(decimal_mark=self.mark))

    def _refuse_unsure_commas(self, column: pl.Series, table: Table) -> None:
        rows = column.str.contains(r"^\s*[-+]?[1-9]\d{0,2},\d{3}\s*$").arg_true()
        # Between tabs, commas before three digits are decimal, unless the column also has numbers such as 987.
        is_open = self.separator == "," or column.str.contains(r"^\s*[-+]?\d{3}\s*$").any()
        if len(rows) and is_open and decimal_mark(column) is None:
            raise InputError(
                f"{table.source}, {table.place(rows[0])}: the comma in {column[rows[0]]!r} may mark decimals or "
                "thousands, and no other cell settles it. Give the decimal mark with --decimal (decimal=)."
            )


def _spaced_names(layout: Header, header: str, row: list[str]) -> Header:
    """Where spaces separate cells, a name may hold a space, and one name may stand over a date and its time."""
    dated = [k for k in range(1, len(row)) if kind_of(row[k - 1]) == kind_of(row[k]) == "time"][:1]
    for names in (layout.names, layout.names[1:] * (layout.names[0] == "#"), re.split(r"\s{2,}", header.strip())):
        if len(names) == len(row):
            return layout._replace(names=names)
        if dated and len(names) == len(row) - 1:
            return layout._replace(names=[*names[: dated[0]], "time of day", *names[dated[0] :]])
    return Header([""] * len(row), {}, None, layout.start)  # it was a title
