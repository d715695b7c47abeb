"""Feeds turn the messages that have arrived into rows."""

import time
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Generic, TypeVar

from faultbound.live.aligner import Aligner, Sample
from faultbound.live.inbox import Inbox
from faultbound.live.messages import MalformedError, RowReader
from faultbound.live.tally import Tally
from faultbound.preprocess.schema import Schema
from faultbound.runtime.intake import Row

T = TypeVar("T")


class Feed(ABC, Generic[T]):
    def __init__(self, tally: Tally) -> None:
        self.inbox: Inbox[T] = Inbox()
        self.tally = tally

    def take(self, timeout: float) -> list[Row] | None:
        """The rows that are ready, without waiting for more. None at the end."""
        messages = self.inbox.take(timeout)
        return None if messages is None else self._rows(messages)

    def fell_silent(self) -> None:
        """No row has been judged for so long that what the feed remembers is stale."""

    @abstractmethod
    def _rows(self, messages: list[T]) -> list[Row]: ...


class RowFeed(Feed[list[bytes]]):
    """One message is one row. Unless they are known to be JSON, the first one tells: CSV starts with a header."""

    def __init__(self, schema: Schema, tally: Tally, is_json: bool = False) -> None:
        super().__init__(tally)
        self._reader = RowReader(schema)
        self._read: Callable[[bytes], Row | None] = self._reader.json if is_json else self._first
        self._noun, self._count = "Message" if is_json else "Line", 0

    def _rows(self, messages: list[list[bytes]]) -> list[Row]:
        rows = []
        for batch in messages:
            for message in batch:
                self._count += 1
                try:
                    if message and not message.isspace() and (row := self._read(message)):
                        rows.append(row)
                except MalformedError as error:
                    self.tally.skip("malformed", f"{self._noun} {self._count:,}: {error}")
        return rows

    def _first(self, line: bytes) -> Row | None:
        line = line.removeprefix(BOM_UTF8).lstrip(b" ")
        if line.startswith(b"{") or line.rstrip().endswith(b"}"):  # a pipe may be joined in the middle of a line
            self._read = self._reader.json
            return self._read(line)
        self._reader.header(line)
        self._read = self._reader.csv
        return None


class TagFeed(Feed[Sample | MalformedError | None]):
    """One message is one tag's value. None says that the connection was lost, so changes may have been missed."""

    def __init__(self, aligner: Aligner, tally: Tally) -> None:
        super().__init__(tally)
        self._aligner = aligner

    def fell_silent(self) -> None:
        self._aligner.forget_times()

    def _rows(self, messages: list[Sample | MalformedError | None]) -> list[Row]:
        now, rows = time.monotonic(), []
        for message in messages:
            if isinstance(message, Sample):
                self._aligner.add(message)
                now = message.arrived  # more may be on its way behind a backlog, so its time has not yet run out
            elif message is None:
                rows += self._aligner.finish()
            else:
                self.tally.skip("malformed", str(message))
        return rows + self._aligner.rows(now)
