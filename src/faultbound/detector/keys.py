"""Which keys of a live row hold the model's columns, and which holds the time."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from faultbound.base.errors import listed, suggestion
from faultbound.logs.schema import Schema
from faultbound.logs.stamps import is_time_name
from faultbound.logs.table import folded, match_names

NO_KEY = object()


class Keys(NamedTuple):
    columns: list[Any]  # one for each of the schema's columns: its own name where the row lacks it
    time: Any  # or NO_KEY
    clock: Any  # the time of day, where `time` holds only the date; or NO_KEY
    absent: list[str]
    strangers: list[str]  # keys that the history did not have

    def stamp_in(self, row: Any) -> Any:
        stamp = row.get(self.time)
        return stamp if stamp is None or self.clock is NO_KEY else f"{stamp} {row.get(self.clock)}"

    @property
    def complaint(self) -> str:
        hint = f" {suggestion(self.absent[0], self.strangers)}" if self.strangers else ""
        return f"has no {listed(self.absent)}.{hint}"


def find_keys(schema: Schema, keys: Iterable[Any]) -> Keys:
    present = {str(key): key for key in keys}
    found = match_names(schema.names, present)
    taken = set(found.values())
    others = [name for name in present if name not in taken]
    stamps = [name for name in others if schema.time and folded(name) == folded(schema.time)]
    stamps = stamps or sorted(filter(is_time_name, others), key=lambda name: folded(name) != "date")
    clock = schema.reading.clock or ("time" if stamps and folded(stamps[0]) == "date" else None)
    clocks = [name for name in others if clock and folded(name) == folded(clock) and [name] != stamps[:1]]
    known = {*stamps, *clocks, *schema.header}
    return Keys(
        [name if key is None else present[key] for name, key in found.items()],
        present[stamps[0]] if stamps else NO_KEY,
        present[clocks[0]] if clocks else NO_KEY,
        [name for name, key in found.items() if key is None],
        [name for name in others if name not in known],
    )
