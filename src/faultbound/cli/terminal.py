"""Results go to standard output; progress and findings go to standard error."""

import sys
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

_SECONDS_BEFORE_A_BAR = 0.5
_NO_ALARMS = {
    "drift": "the signal stands off what was expected, but got there too slowly for an alarm.",
    "lost": "the signals that it names gave no readings. With 0 rows, no rows came at all.",
}


def tell(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show(text: object) -> None:
    print(printable(str(text)))


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def show_table(frame: "pl.DataFrame", most: int = 30) -> None:
    """Aligned columns, leaving out those that are empty throughout."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.10g}" if value.is_integer() else f"{value:.5g}"
        return "" if value is None else str(value).replace("\n", " ")

    exact = ("start", "end")
    columns = [[c.name, *(cell(v) if c.name not in exact else str(v) for v in c)] for c in frame.head(most)]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in columns if any(column[1:])]
    for row in zip(*padded, strict=True):
        show("  ".join(row).rstrip())
    if frame.height > most:
        show(f"... and {frame.height - most:,} more")


def show_events(events: "pl.DataFrame") -> None:
    """With a key to the kinds that are no alarms."""
    import polars as pl

    kinds = set(events.get_column("kind", default=pl.Series()))
    show_table(events.with_columns(unit=pl.when(pl.col("kind") != "lost").then("unit")) if "lost" in kinds else events)
    for kind in (kind for kind in _NO_ALARMS if kind in kinds):
        show(f"{kind}: {_NO_ALARMS[kind]}")


def progress_bar(items: Collection[Any], doing: str) -> Iterator[Any]:
    """A bar appears only once the work turns out to be long."""
    started, bar = time.monotonic(), None
    with ExitStack() as stack:
        for done, item in enumerate(items):
            if bar is None and time.monotonic() - started > _SECONDS_BEFORE_A_BAR:
                from rich.console import Console
                from rich.progress import Progress

                bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                task = stack.enter_context(bar).add_task(doing, total=len(items))
            if bar is not None:
                bar.update(task, completed=done)
            yield item
