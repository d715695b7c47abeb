"""The overview of a fleet: which assets need attention, and which nobody is watching."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple
from urllib.parse import quote

from faultbound.base.durations import spoken
from faultbound.charts.blocks import Block, Grid, Link, Links, Page, Section, Tag, Tile, Tiles
from faultbound.charts.words import counted, share
from faultbound.report.health import (
    ALARM,
    DECLINING,
    DRIFTING,
    ENDED,
    QUIET,
    SIGNAL_LOST,
    STATES,
    Concern,
    Health,
    urgency,
)

# An asset that was not monitored for this share of its logs' time is unwatched.
_MOSTLY = 0.5
_KEY = (
    "Alarms come first, then drifts, then lost signals. Within each, the furthest past its limit is "
    "first, and one that grows counts double. The line is the reading less its expected value, and the band is the "
    "limit: the smallest lasting gap that alarms."
)


class Entry(NamedTuple):
    """An asset, why it could not be judged, and the path of its own page from the overview."""

    name: str
    error: str
    health: Health | None
    page: str

    def link(self, anchor: str = "") -> Link | str:
        return Link(self.name, anchor, quote(self.page)) if self.page else self.name or "(no name)"


def fleet_page(entries: Sequence[Entry]) -> Page:
    blind = _unwatched(entries)
    judged = [(entry, entry.health.concerns) for entry in entries if entry.health]
    judged.sort(key=lambda pair: urgency(pair[1][0]))
    pressing = [(entry, concerns) for entry, concerns in judged if concerns[0].state < DECLINING]
    ended = [(entry, concerns) for entry, concerns in judged if DECLINING <= concerns[0].state <= ENDED]
    quiet = [entry for entry, concerns in judged if concerns[0].state == QUIET and entry.name not in blind]
    counts = Counter(concerns[0].state for _, concerns in pressing)
    dated = [(e.health.extent[1], e.health.last_row) for e in entries if e.health and e.health.extent]
    need = f"{len(pressing):,} of {counted(len(entries), 'asset')} need{'s' * (len(pressing) == 1)} attention"
    headline = (
        need if pressing else "No asset that was watched needs attention" if blind else "No asset needs attention"
    )
    if len(blind) == len(entries) and not pressing:
        headline = "No asset is being watched"
    elif blind:
        headline += f". {len(blind):,} {'is' if len(blind) == 1 else 'are'} unwatched"
    tiles = [
        Tile("In alarm", f"{counts[ALARM]:,}", "at the end of their logs"),
        Tile(
            "Drifting",
            f"{counts[DRIFTING]:,}",
        ),
        Tile("Signal lost", f"{counts[SIGNAL_LOST]:,}"),
        Tile("Unwatched", f"{len(blind):,}", "listed below" * bool(blind), "unwatched" * bool(blind)),
        Tile("Worth a look", f"{len(ended):,}", "a trend, or an event that ended"),
        Tile("Quiet", f"{len(quiet):,}"),
    ]
    lost = [entry for entry in entries if entry.name in blind]
    unwatched: list[Block] = [Grid({"Asset": [e.link() for e in lost], "Why": [blind[e.name] for e in lost]})]
    return Page(
        f"Fleet of {counted(len(entries), 'asset')}" + (f" · up to {max(dated)[1]}" if dated else ""),
        headline,
        [Tiles(tiles)],
        [
            Section("Needing attention", [_grid(pressing), _KEY] * bool(pressing)),
            Section("Unwatched", unwatched * bool(lost)),
            Section("Worth a look", [_grid(ended)] * bool(ended)),
            Section("Quiet", [Links([entry.link() for entry in quiet])] * bool(quiet)),
        ],
    )


def _grid(assets: Sequence[tuple[Entry, list[Concern]]]) -> Grid:
    worst = [concerns[0] for _, concerns in assets]
    more = [sum(concern.state < DECLINING for concern in concerns[1:]) for _, concerns in assets]
    return Grid(
        {
            "Asset": [entry.link(concerns[0].anchor) for entry, concerns in assets],
            "State": [Tag(STATES[c.state], c.state == ALARM) for c in worst],
            "What": [c.what + f" (and {count} more)" * bool(count) for c, count in zip(worst, more, strict=True)],
            "How far off": [c.gap for c in worst],
            "Since": [c.since for c in worst],
            "For": [c.lasting for c in worst],
            "Course": [Tag(c.course, True) if c.course == "growing" else c.course for c in worst],
            " ": [c.spark for c in worst],
        },
        ["How far off", "Since", "For"],
    )


def _unwatched(entries: Sequence[Entry]) -> dict[str, str]:
    """Why, for each. A log is behind if it ends over half a usual log's length before the usual end."""
    extents = [entry.health.extent for entry in entries if entry.health and entry.health.extent]
    ends = sorted(end for _, end in extents)
    usual_end, length = (ends[len(ends) // 2], median(end - start for start, end in extents)) if ends else (0, 0)
    reasons = {}
    for name, error, health, _ in entries:
        if error or health is None:
            reasons[name] = error
        elif health.extent and (lag := usual_end - health.extent[1]) > _MOSTLY * length:
            reasons[name] = f"Its log ends at {health.last_row}, {spoken(lag)} before most others."
        elif health.unwatched > _MOSTLY:
            reasons[name] = f"{share(health.unwatched)} of the time was not monitored, mostly {health.reason}."
    return reasons
