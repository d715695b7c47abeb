"""The figures of several methods, measured on the same rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from faultbound.base.schemas import Strict
from faultbound.calibration.promise import Rate, percent
from faultbound.methods.registry import Way
from faultbound.runtime.frames import as_pandas
from faultbound.storage.model import Model


class Entry(Strict):
    """One method's figures, with 95% intervals on the rates. One that was refused or failed has only a `note`."""

    method: str
    way: Way
    false_alarm_rate: Rate | None = None
    missed_rate: Rate | None = None
    volume: float | None = None
    fit_seconds: float | None = None
    row_seconds: float | None = None
    note: str = ""


@dataclass(frozen=True, repr=False)
class Scoreboard:
    """`notes` say what the methods were fitted and measured on. `models` are keyed by (way, method)."""

    entries: tuple[Entry, ...]
    notes: tuple[str, ...]
    models: dict[tuple[str, str], Model]
    wants_pandas: bool = False

    @property
    def table(self) -> Any:
        """A row for each method: pandas for a pandas input, else Polars."""
        return as_pandas(self.frame()) if self.wants_pandas else self.frame()

    def frame(self) -> pl.DataFrame:
        kinds = {name: pl.String if name in ("method", "way", "note") else pl.Float64 for name in Entry.model_fields}
        rows = [
            {name: value.value if isinstance(value, Rate) else value for name, value in entry} for entry in self.entries
        ]
        return pl.DataFrame(rows, schema=kinds)

    def to_json(self) -> str:
        return json.dumps({"methods": [entry.model_dump() for entry in self.entries], "notes": self.notes}, indent=2)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def columns(self) -> dict[str, list[str]]:
        """The table in words, without the columns that say nothing."""
        columns: dict[str, list[str]] = {
            "method": [entry.method for entry in self],
            "from": [entry.way for entry in self] if len({entry.way for entry in self}) > 1 else [],
            "false alarms": [percent(e.false_alarm_rate.value) if e.false_alarm_rate else "" for e in self],
            "missed": [percent(entry.missed_rate.value) if entry.missed_rate else "" for entry in self],
            "volume": ["" if entry.volume is None else f"{entry.volume:.3g}" for entry in self],
            "fit time": [_duration(entry.fit_seconds) for entry in self],
            "time a row": [_duration(entry.row_seconds) for entry in self],
            "note": [entry.note for entry in self],
        }
        return {title: cells for title, cells in columns.items() if any(cells)}

    def __repr__(self) -> str:
        shown = [[title, *cells] for title, cells in self.columns().items()]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in shown]
        return "\n".join([*("  ".join(row).rstrip() for row in zip(*padded, strict=True)), "", *self.notes])


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{scale * seconds:.{1 if scale * seconds >= 10 else 2}f} {unit}"
