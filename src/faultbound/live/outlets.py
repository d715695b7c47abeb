"""Where the watch's lines go. A reader that stops reading must not stop the watch, so lines wait in a queue."""

import io
import os
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from typing import TextIO

MOST_WAITING = 50_000
# An outlet that has taken nothing for so long is not waited for.
STALL_SECONDS = 5.0
# A pipe takes so many bytes whole or not at all, so a kill leaves no half line.
_ATOMIC_BYTES = 4096
_POLL_SECONDS = 0.005


class Outlet(ABC):
    """`name` is for messages and for the state."""

    def __init__(self, name: str) -> None:
        self.name, self.dropped = name, 0
        self._moved, self._moved_at = threading.Event(), time.monotonic()

    @abstractmethod
    def waiting(self) -> int:
        """How many lines have not yet been taken."""

    @abstractmethod
    def unsent(self) -> str:
        """Those lines."""

    @abstractmethod
    def _queue(self, lines: str) -> None: ...

    @property
    def is_full(self) -> bool:
        return self.waiting() >= MOST_WAITING

    @property
    def is_stalled(self) -> bool:
        return self.waiting() > 0 and time.monotonic() - self._moved_at > STALL_SECONDS

    def put(self, lines: str, may_drop: bool = True) -> None:
        if may_drop and self.is_full and self.is_stalled:
            self.dropped += lines.count("\n")
        elif lines:
            self._moved_at = self._moved_at if self.waiting() else time.monotonic()
            self._queue(lines)

    def drain(self, is_over: Callable[[], bool]) -> None:
        while self.waiting() and not is_over():
            self._moved.wait(_POLL_SECONDS)
            self._moved.clear()

    def _move(self) -> None:
        self._moved_at = time.monotonic()
        self._moved.set()


class Console(Outlet):
    """Standard output or error, as UTF-8. A failed write is raised by `waiting`, unless the stream `is_optional`."""

    def __init__(self, name: str, stream: TextIO, is_optional: bool = False) -> None:
        super().__init__(name)
        self._stream, self._is_optional = stream, is_optional
        self._chunks: deque[bytes] = deque()
        self._ready = threading.Semaphore(0)
        self._queued = self._written = 0
        self._error: OSError | None = None
        threading.Thread(target=self._pump, daemon=True).start()

    def waiting(self) -> int:
        if self._error:
            raise self._error
        return self._queued - self._written

    def unsent(self) -> str:
        return b"".join(self._chunks.copy()).decode()

    def close(self) -> None:
        self.drain(lambda: self.is_stalled)
        self._chunks.append(b"")
        self._ready.release()

    def _queue(self, lines: str) -> None:
        for chunk in _chunks(lines.encode(errors="backslashreplace")):
            self._queued += chunk.count(b"\n")
            self._chunks.append(chunk)
            self._ready.release()

    def _pump(self) -> None:
        while self._ready.acquire() and (chunk := self._chunks[0]):
            try:
                self._write(chunk)
            except OSError as error:
                if not self._is_optional:
                    self._error = error
                    return
            self._written += self._chunks.popleft().count(b"\n")
            if not self._chunks:
                self._move()
            self._moved_at = time.monotonic()

    def _write(self, chunk: bytes) -> None:
        """Past the stream's buffer, whose lock would keep Python from exiting."""
        try:
            descriptor = self._stream.fileno()
        except io.UnsupportedOperation:
            self._stream.write(chunk.decode())
            return
        while chunk:
            try:
                chunk = chunk[os.write(descriptor, chunk) :]
            except BlockingIOError:
                time.sleep(_POLL_SECONDS)


def _chunks(lines: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + _ATOMIC_BYTES) + 1 or lines.index(b"\n", start) + 1
        yield lines[start:end]
        start = end
