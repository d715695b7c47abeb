"""Where a transport's thread leaves messages for the watch."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TypeAlias

from faultbound.base.errors import InputError
from faultbound.live.messages import MOST_MESSAGE_BYTES
from faultbound.live.samples import Batch, Contact, Hold, Sample

Item: TypeAlias = Batch | Sample | Hold | Contact

# Enough for a block of rows. A full inbox holds the transport back, so nothing is dropped here.
_MOST_BYTES = 2**20
# What Python needs for a message, beside its payload.
_OVERHEAD_BYTES = 200


class Inbox:
    """It `is_spent` once its source has come to its end."""

    def __init__(self) -> None:
        self.is_spent = False
        self._changed = threading.Condition()
        self._messages: list[Item] = []
        self._bytes = 0
        self._closed = False
        self._error: Exception | None = None

    def put(self, message: Item, size: int = 0) -> None:
        with self._changed:
            if not self._closed:
                self._messages.append(message)
                self._bytes += size + _OVERHEAD_BYTES
                self._changed.notify_all()
            self._changed.wait_for(lambda: self._bytes < _MOST_BYTES or self._closed)

    def close(self, error: Exception | None = None) -> None:
        """No more will come. `take` gives what is left, and then raises the error, if there is one."""
        with self._changed:
            self._closed, self._error = True, self._error or error
            self._changed.notify_all()

    def take(self, timeout: float) -> list[Item] | None:
        """All that has arrived, as soon as anything has. None at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._messages or self._closed, timeout)
            messages, self._messages, self._bytes = self._messages, [], 0
            self._changed.notify_all()
            if messages or not self._closed:
                return messages
            if self._error:
                raise self._error
            return None


_READ_BYTES = 2**18


@contextmanager
def reading_lines(source: BinaryIO, inbox: Inbox) -> Iterator[None]:
    """Start a thread that hands over each line as soon as it is whole."""
    # A raw read gives whatever has arrived, and holds no lock that would keep Python from exiting.
    raw = getattr(source, "raw", source)

    def read() -> None:
        rest = b""
        try:
            while chunk := raw.read(_READ_BYTES):
                *lines, rest = (rest + chunk).split(b"\n")
                rest = rest[: MOST_MESSAGE_BYTES + 1]  # enough to be refused as too long
                if lines:
                    inbox.put(Batch(lines, time.monotonic()), sum(map(len, lines)) + len(lines))
            inbox.put(Batch([rest], time.monotonic()))
            inbox.is_spent = True
            inbox.close()
        except OSError as error:
            inbox.close(InputError(f"Cannot read standard input: {error.strerror or error}."))

    threading.Thread(target=read, daemon=True).start()
    yield
