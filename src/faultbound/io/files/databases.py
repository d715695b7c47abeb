"""The result of a query on PostgreSQL or SQLite, read in batches on a connection that cannot write."""

import os
import re
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from faultbound.base.errors import InputError, listed, require
from faultbound.base.outputs import PathLike
from faultbound.io.cells import typed
from faultbound.io.files.header import plain_layout
from faultbound.io.files.streams import check_columns
from faultbound.io.table import Reading, Table

SQLITE = b"SQLite format 3\0"
BATCH_CELLS = 2**20
_ADDRESS = re.compile(r"(?:jdbc:)?([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
_PASSWORD = re.compile(r"(password|pwd)\s*=", re.IGNORECASE)
_CONNECT_SECONDS = 20
# All that SQLite may do. A read-only connection could still attach, and so create, another file.
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def address_in(log: PathLike) -> str | None:
    """The log as a database's address, if it is one. One with a password is refused before anything can quote it."""
    match = _ADDRESS.fullmatch(text := os.fspath(log))
    has_password = _PASSWORD.search(unquote(text)) and not os.path.exists(text)  # noqa: PTH110
    if has_password or (match and match[1].lower() != "sqlite" and ":" in match[2].rpartition("@")[0]):
        raise InputError("A database's address may not hold a password. Put it in the environment, as PGPASSWORD.")
    if match and match[1].lower() not in ("sqlite", "postgres", "postgresql"):
        raise InputError(
            f"Logs are not read from {match[1][:20]}:// addresses. Give a file, postgresql://USER@HOST/DATABASE or "
            "sqlite:///FILE. In Python, any other source can come as a frame."
        )
    return match and f"{'sqlite' if match[1].lower() == 'sqlite' else 'postgresql'}://{match[2]}"


class Query:
    """Each pass over its `pieces` runs the query again, but for the first, which began when the names were needed."""

    def __init__(self, address: str, source: str, reading: Reading, verbatim: Collection[str]) -> None:
        self._address, self._source, self._reading = address, source, reading
        self._query = (reading.query or "").strip().rstrip("; \n")
        batches = self._batches()
        names, first = next(batches)
        check_columns(len(names), source)
        self.layout = plain_layout(names)
        self._verbatim = self.layout.places(verbatim)
        self._begun = [chain([(names, first)], batches)]

    def whole(self) -> list[Table]:
        return list(self.pieces())

    def pieces(self) -> Iterator[Table]:
        for _, columns in self._begun.pop() if self._begun else self._batches():
            frame = pl.DataFrame([self._plain(column.alias(str(k))) for k, column in enumerate(columns)])
            yield Table(frame, self._source)

    def _plain(self, column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.BaseExtension):  # PostgreSQL's NUMERIC, as text
            column = column.ext.storage()
        if column.dtype == pl.String and column.name not in self._verbatim:
            return typed(column, self._reading.decimal)
        return column

    def _batches(self) -> Iterator[tuple[Sequence[str], list[pl.Series]]]:
        """At least one, which may be empty."""
        return self._from_sqlite() if self._address.startswith("sqlite") else self._from_postgresql()

    def _no_query(self, tables: Sequence[str] = ()) -> InputError:
        known = f" Its tables are {listed(tables)}." * bool(tables)
        return InputError(f"{self._source} is a database. Say what to read, as in --query 'SELECT * FROM log'.{known}")

    def _from_sqlite(self) -> Iterator[tuple[Sequence[str], list[pl.Series]]]:
        """With Python's own driver, as a column may hold numbers in one row and words in the next."""
        uri = Path(self._address.removeprefix("sqlite://").removeprefix("/")).absolute().as_uri() + "?mode=ro"
        try:
            with closing(sqlite3.connect(uri, _CONNECT_SECONDS, uri=True, check_same_thread=False)) as database:
                database.set_authorizer(
                    lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
                )
                if not self._query:
                    tables = database.execute("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
                    raise self._no_query([name for (name,) in tables])
                cursor = database.execute(self._query)
                if not (names := [column[0] for column in cursor.description or ()]):
                    raise self._no_query()
                size = max(BATCH_CELLS // len(names), 1)
                yield names, _columns(cursor.fetchmany(size), len(names))
                while rows := cursor.fetchmany(size):
                    yield names, _columns(rows, len(names))
        except (sqlite3.Error, ValueError) as error:
            raise error if isinstance(error, InputError) else self._failed(error) from None

    def _from_postgresql(self) -> Iterator[tuple[Sequence[str], list[pl.Series]]]:
        if not self._query:
            raise self._no_query()
        require("database", "PostgreSQL", "adbc_driver_postgresql")
        import adbc_driver_postgresql
        from adbc_driver_manager import AdbcConnection, AdbcStatement, Error

        uri = self._address
        if "connect_timeout" not in uri and "PGCONNECT_TIMEOUT" not in os.environ:
            uri += f"{'&' if '?' in uri else '?'}connect_timeout={_CONNECT_SECONDS}"
        try:
            with (
                adbc_driver_postgresql.connect(uri) as database,
                AdbcConnection(database) as connection,
                AdbcStatement(connection) as statement,
            ):
                statement.set_sql_query("BEGIN TRANSACTION READ ONLY")
                statement.execute_update()
                statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(8 * BATCH_CELLS)})
                statement.set_sql_query(f"SELECT * FROM ({self._query}\n) AS log")
                rows = pl.scan_arrow_c_stream(statement.execute_query()[0])
                empty = pl.DataFrame(schema=rows.collect_schema())
                batches = iter(rows.collect_batches(chunk_size=max(BATCH_CELLS // max(empty.width, 1), 1)))
                for batch in chain([next(batches, empty)], batches):
                    yield empty.columns, batch.get_columns()
        except (Error, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise self._failed(error) from None

    def _failed(self, error: BaseException) -> InputError:
        cause = re.sub(r"^\w+: (\[libpq\] )?", "", " ".join(str(error).split()))[:400].rstrip(".")
        cause += ". A query may only read" * ("not authorized" in cause or "authorization denied" in cause)
        return InputError(f"Cannot query {self._source}: {cause}." + " Set PGPASSWORD." * ("password" in cause))


def _columns(rows: Sequence[tuple[object, ...]], width: int) -> list[pl.Series]:
    columns = []
    for cells in zip(*rows, strict=True) if rows else [()] * width:
        kinds = set(map(type, cells)) - {type(None)}
        if kinds <= {int, float}:
            columns.append(pl.Series(cells, dtype=pl.Int64 if kinds == {int} else pl.Float64))
        else:
            columns.append(pl.Series([None if isinstance(c, bytes | None) else str(c) for c in cells], dtype=pl.String))
    return columns
