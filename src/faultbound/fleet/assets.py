"""A fleet's assets (the files and subfolders of a folder, or a column's values), and file names for them."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.io.files.databases import address_in
from faultbound.io.files.header import units_in_names
from faultbound.io.files.parquet import PARQUET, check_decodes, has_offsets, write_cut
from faultbound.io.files.tables import untimed_pieces
from faultbound.io.table import Reading, Table

# Separators, what Windows forbids, the escape itself, and a start or an end that would hide or change the name.
_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*%\ud800-\udfff]|^[. -]|[. ]\Z')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|\Z)", re.IGNORECASE)
_MOST_BYTES = 120


def plain_stem(name: str) -> str:
    """The name itself wherever that is safe. Different names give different stems."""
    stem = _UNSAFE.sub(lambda match: _escaped(match[0]), name)
    if _DEVICE.match(stem):
        stem = _escaped(stem[0]) + stem[1:]
    return stem if len(stem.encode()) <= _MOST_BYTES else _marked(stem, name)


def marked_stem(name: str) -> str:
    return _marked(plain_stem(name), name)


def name_in(stem: str) -> str:
    """The asset that a file is for. A very long name comes back cut short."""
    return unquote(stem.partition("%~")[0])


def file_stems(names: Sequence[str]) -> dict[str, str]:
    """Names that some file systems take for the same, such as P1 and p1, get a mark each."""
    folded = {name: unicodedata.normalize("NFC", plain_stem(name)).casefold() for name in names}
    counts = Counter(folded.values())
    return {name: plain_stem(name) if counts[folded[name]] == 1 else marked_stem(name) for name in names}


def _escaped(character: str) -> str:
    return "".join(f"%{byte:02X}" for byte in character.encode(errors="surrogatepass"))


def _marked(stem: str, name: str) -> str:
    mark = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{stem.encode()[:_MOST_BYTES].decode(errors='ignore')}%~{mark}"


# What lies beside logs and is none: hidden files, Excel's locks, Spark's markers, models, plants and notes.
_OTHER_STARTS = (".", "~$", "_SUCCESS")
_OTHER_ENDS = (".fb", ".toml", ".md")
_NAMELESS = ""


@dataclass(frozen=True)
class Asset:
    """`files` are its runs, and `cells` is its share of a table. A `flaw` keeps it from being read."""

    name: str
    files: tuple[Path, ...] = ()
    cells: int = 0
    flaw: str = ""


@dataclass(frozen=True)
class Source:
    """`log` is a database's address, or else a path in full."""

    log: str
    by: str | None

    @classmethod
    def of(cls, data: PathLike, by: str | None) -> "Source":
        return cls(address_in(data) or str(Path(data).absolute()), by)

    @property
    def path(self) -> Path:
        return Path(self.log)

    @property
    def is_read_whole(self) -> bool:
        """Whether each task must pass over all the assets' rows to find its own."""
        return self.by is not None and not self.path.is_dir() and self.path.suffix != ".parquet"

    def assets(self, reading: Reading) -> list[Asset]:
        """In the order of their names."""
        with self._reading():
            if self.by is None and not self.path.is_dir():
                raise InputError(f"{self.log} is not a folder. For one log, name the assets' column with by (--by).")
            assets = self._in_folder() if self.by is None else self._in_table(reading)
        if not assets:
            raise InputError(f"{self.log} holds no logs.")
        return sorted(assets, key=lambda asset: asset.name)

    def with_files(self, assets: Sequence[Asset], scratch: Path, reading: Reading) -> list[Asset]:
        """Cut these assets' rows out of the table, in one pass, so that they are read as any other log is."""
        if self.by is None:
            return list(assets)
        files = {asset.name: scratch / f"{k}.parquet" for k, asset in enumerate(assets)}
        with self._reading():
            kept = []
            for rows, column, table in self._pieces(reading):  # noqa: B007
                kept.append(rows.filter(pl.col(column).is_in(list(files))).collect(engine="streaming"))
            parts = pl.concat(kept, how="diagonal_relaxed").partition_by(column, include_key=False, as_dict=True)
        for (name,), part in parts.items():
            write_cut(replace(table, frame=part), files[name])
        return [replace(asset, files=(files[asset.name],)) for asset in assets]

    def _in_folder(self) -> list[Asset]:
        entries: dict[str, list[Path]] = {}
        for entry in _logs_in(self.path):
            name = entry.name if entry.is_dir() else Path(entry.name.removesuffix(".gz")).stem
            entries.setdefault(name, []).append(entry)
        return [_asset_of(name, found) for name, found in entries.items()]

    def _in_table(self, reading: Reading) -> list[Asset]:
        counts, cells, by = Counter[str](), Counter[str](), self.by
        for file in self._parquet_files():
            check_decodes(file)
        for rows, column, _ in self._pieces(reading):
            found = rows.group_by(pl.col(column).fill_null(_NAMELESS)).agg(pl.len().alias(f"{column} rows"))
            by, width, counted = column, len(rows.collect_schema()), dict(found.collect(engine="streaming").iter_rows())
            counts.update(counted)
            cells.update({name: count * width for name, count in counted.items()})
        return [
            Asset(name, cells=cells[name], flaw=f"{count:,} rows have no {by!r}." * (name == _NAMELESS))
            for name, count in counts.items()
        ]

    def _parquet_files(self) -> list[Path]:
        """Those that Polars can scan as one table, and so skip most of."""
        files = [file for file in sorted(self.path.rglob("[!._]*.parquet")) if file.is_file()]
        if self.path.is_file():
            with self.path.open("rb") as file:
                files = [self.path] * (file.read(len(PARQUET)) == PARQUET)
        return [] if files and has_offsets(files[0]) else files

    def _pieces(self, reading: Reading) -> Iterator[tuple[pl.LazyFrame, str, Table]]:
        """The rows, their column of assets as text, and how they were read."""
        if files := self._parquet_files():
            rows, column = self._scan(files)
            table = Table(pl.DataFrame(), self.log, units=units_in_names(rows.collect_schema().names()))
            yield rows.cast({column: pl.String}), column, table
            return
        for log in _logs_in(self.path) if self.path.is_dir() else [self.log]:
            for table in untimed_pieces(log, reading, [self.by or ""]):
                [names] = table.columns([self.by or ""])
                yield table.frame.lazy().cast({names.name: pl.String}), names.name, table

    def _scan(self, files: list[Path]) -> tuple[pl.LazyFrame, str]:
        is_folder = self.path.is_dir()
        # Keys in folders' names stay text, or asset=007 would become 7.
        keys = {part.partition("=")[0]: pl.String() for part in files[0].parent.parts if "=" in part and is_folder}
        stored = pl.scan_parquet(files[0], glob=False, hive_partitioning=False).collect_schema()
        layout = {key: stored.get(key, kind) for key, kind in keys.items()}
        rows = pl.scan_parquet(files, glob=False, hive_partitioning=bool(keys), hive_schema=layout or None)
        [column] = Table(pl.DataFrame(schema=rows.collect_schema()), str(self.path)).columns([self.by or ""])
        return rows.drop(keys.keys() - {column.name, *stored}), column.name

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"Cannot read {self.log} as one table: {str(error).splitlines()[0]}") from None


def _logs_in(folder: Path) -> list[Path]:
    entries = sorted(folder.iterdir())
    return [e for e in entries if not e.name.startswith(_OTHER_STARTS) and not e.name.endswith(_OTHER_ENDS)]


def _asset_of(name: str, entries: list[Path]) -> Asset:
    if len(entries) > 1:
        names = " and ".join(entry.name for entry in entries)
        return Asset(name, flaw=f"{names} name the same asset. Put its runs in one subfolder.")
    try:
        files = _logs_in(entries[0]) if entries[0].is_dir() else entries
    except OSError as error:
        return Asset(name, flaw=f"Cannot read {entries[0]}: {error.strerror}.")
    return Asset(name, tuple(files), flaw="" if files else f"{entries[0]} holds no logs.")
