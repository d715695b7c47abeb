"""Parquet files. A corrupt one can make Polars abort, which nothing catches, so another process decodes them."""

import atexit
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

import polars as pl

from faultbound.base.errors import InputError
from faultbound.io.files import parquet_decoder
from faultbound.io.files.header import Header, plain_layout
from faultbound.io.files.streams import CELL_BYTES, Opened, check_columns, check_growth, damage_reported
from faultbound.io.table import Reading, Table
from faultbound.numerics.jit import cache_folder

PARQUET = b"PAR1"
PIECE_CELLS = 2**21


class _Decoder:
    """The process starts at the first request and serves all later ones. It ends when this one does."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, path: Path, source: str, task: str, **details: object) -> dict[str, Any]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._start()
            with damage_reported(source, "a Parquet file"):
                reply = self._exchange(json.dumps({"path": str(path), "task": task, **details}) + "\n")
                if "error" in reply:
                    raise ValueError(reply["error"])
        if "failure" in reply:  # such as a full disk, which is no fault of the file
            raise InputError(f"Cannot read {source} by way of {cache_folder()}: {reply['failure']}.")
        return reply

    def _start(self) -> None:
        self.stop()
        settings = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "POLARS_IGNORE_TIMEZONE_PARSE_ERROR": "1"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", parquet_decoder.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | settings | {"RUST_BACKTRACE": "0"},
        )
        try:
            self._exchange("")
        except EOFError:
            raise InputError(f"Parquet is decoded by {sys.executable}, which does not start with Polars.") from None

    def _exchange(self, request: str) -> dict[str, Any]:
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            process.stdin.write(request.encode())
            process.stdin.flush()
            if not (reply := process.stdout.readline()):
                raise EOFError("it stopped the decoder, or needs more memory than there is")
            return dict(json.loads(reply))
        except BaseException:  # the rest of this reply would pass for the next
            self.stop()
            raise

    def stop(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process as process:
                self._process = None
                process.kill()


_decoders: dict[int, _Decoder] = {}


def _decoder() -> _Decoder:
    """A forked process must not share its parent's."""
    return _decoders.setdefault(os.getpid(), _Decoder())


atexit.register(lambda: _decoder().stop())


def check_decodes(path: Path) -> None:
    _decoder().ask(path, str(path), "try")


def has_offsets(path: Path) -> bool:
    """Whether it has times in a zone such as +05:30, which only `ParquetFile` reads."""
    return bool(_decoder().ask(path, str(path), "describe")["has_offsets"])


def write_cut(table: Table, path: Path) -> None:
    """Save rows that were cut from a log, with what its header and its cells showed."""
    origin = json.dumps([dict(table.units), table.named, table.reading.decimal_mark])
    table.frame.write_parquet(path, compression="uncompressed", metadata={"faultbound": origin})


@contextmanager
def open_parquet(opened: Opened) -> Iterator["ParquetFile"]:
    with ExitStack() as stack:
        if (path := opened.path) is None:
            path = Path(stack.enter_context(TemporaryDirectory(dir=cache_folder()))) / "log.parquet"
            with path.open("wb") as copy:
                opened.file.seek(0)
                shutil.copyfileobj(opened.file, copy)
        yield ParquetFile(path, opened.source, opened.size)


class ParquetFile:
    def __init__(self, path: Path, source: str, size: int) -> None:
        self._path, self._source, self._size, self._reading = path, source, size, Reading()
        facts = _decoder().ask(path, source, "describe")
        names, self._rows = facts["names"], facts["rows"]
        check_columns(len(names), source)
        self.layout = plain_layout(names)
        if facts["origin"]:
            with damage_reported(source, "a Parquet file"):
                units, named, mark = json.loads(facts["origin"])
                self.layout = (
                    self.layout._replace(units=dict(units)) if named else Header([""] * len(names), {}, None, 0)
                )
                self._reading = self._reading.updated(decimal_mark=mark)

    def whole(self) -> list[Table]:
        size = self._rows * len(self.layout.names) * CELL_BYTES
        check_growth(size, self._size, self._source, "Use a part of it, or `faultbound detect`.")
        return [self._slice(0, self._rows)]

    def pieces(self) -> Iterator[Table]:
        count = max(PIECE_CELLS // max(len(self.layout.names), 1), 1)
        for start in range(0, max(self._rows, 1), count):
            yield self._slice(start, count)

    def _slice(self, start: int, count: int) -> Table:
        with TemporaryDirectory(dir=cache_folder(), ignore_cleanup_errors=True) as folder:
            target = Path(folder) / "rows"
            _decoder().ask(self._path, self._source, "read", start=start, count=count, target=str(target))
            with damage_reported(self._source, "a Parquet file"), target.open("rb") as file:
                frame = pl.read_ipc(file)
                if frame.height != min(count, self._rows - start):
                    raise ValueError("it has fewer rows than it says")
        return Table(frame, self._source, reading=self._reading)
