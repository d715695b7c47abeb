"""One asset in a fleet's overview: what is open at the end of its logs, how far off, and which way it goes."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.charts.blocks import Spark
from faultbound.charts.words import counted, number
from faultbound.report import summary
from faultbound.report.digest import Digest
from faultbound.report.incidents import Incident
from faultbound.report.traces import with_band
from faultbound.trend.outlook import Outlook

# From the most pressing.
STATES = ("Alarm", "Drifting", "Signal lost", "Declining", "Ended", "Quiet")
ALARM, DRIFTING, SIGNAL_LOST, DECLINING, ENDED, QUIET = range(len(STATES))
_OPEN_STATES = {"process": ALARM, "frozen": ALARM, "drift": DRIFTING, "lost": SIGNAL_LOST}
# A gap grows if it has gained this share, and this many standard errors.
_LEAST_GAIN, _LEAST_ERRORS = 0.1, 3
_FEWEST_BINS, _SPARK_POINTS, _REMEMBERED_RUNS = 12, 40, 7


class Concern(NamedTuple):
    """`size` ranks those of one `state`. For an open event it is the gap over the least that would alarm."""

    state: int
    what: str = ""
    size: float = 0.0
    gap: str = ""
    since: str = ""
    lasting: str = ""
    course: str = ""
    spark: Spark | str = ""
    anchor: str = ""


class Health(NamedTuple):
    """`concerns` has the worst first. `extent` is in seconds since 1970, and None for logs without dates."""

    concerns: list[Concern]
    extent: tuple[float, float] | None
    last_row: str
    unwatched: float
    reason: str


def health_of(digest: Digest, outlook: Outlook, levels: dict[str, list[float]]) -> Health:
    """`levels` holds each open event's gap at the end of the last runs, by its number. It is brought up to date."""
    earlier, events = dict(levels), digest.events
    levels.clear()
    is_open = events["open"] & (digest.spans[:, 1] >= _last_start(digest))
    concerns = []
    for index in np.flatnonzero(is_open).tolist():
        key = str(events["number"][index])
        concern, gap = _open_concern(digest, index, earlier.get(key, []))
        concerns.append(concern)
        if np.isfinite(gap):
            levels[key] = [*earlier.get(key, []), gap][-_REMEMBERED_RUNS:]
    if (trend := outlook.trend).remaining is not None:
        what = f"May reach its limit in {digest.clock.span(trend.remaining)}"
        concerns.append(Concern(DECLINING, what, 1 / (1 + trend.remaining)))
    if ended := [k for k in digest.ranked(len(events)) if not is_open[k] and digest.incidents[k]]:
        worst = Incident(digest, ended[0])
        what = worst.title + f", and {counted(len(ended) - 1, 'other event')}" * (len(ended) > 1)
        rows = float(np.sum(events["last"][ended] - events["first"][ended] + 1))
        course = "recurring" * bool(len(outlook.recurring))
        concerns.append(Concern(ENDED, what, rows, worst.gap, worst.start, worst.length, course, "", worst.anchor))
    (lengths, unseen), (start, end) = summary.unwatched(digest), digest.extent
    whole = sum(lengths.values())
    blind = {reason: length for reason, length in lengths.items() if reason != summary.STOPPED}
    return Health(
        sorted(concerns, key=urgency) or [Concern(QUIET)],
        (start, end) if digest.clock.kind == "dates" and start <= end else None,
        digest.clock.moment(end) if start <= end else "",
        unseen * sum(blind.values()) / whole if whole else unseen,
        next(iter(blind), ""),
    )


def urgency(concern: Concern) -> tuple[int, float]:
    """Lowest first. What grows counts as twice its size."""
    return concern.state, -concern.size * (2 if concern.course == "growing" else 1)


def _last_start(digest: Digest) -> float:
    """What was open at the end of an earlier log is over, for all that is known."""
    if len(digest.logs) == 1 or digest.clock.kind != "dates":
        return -np.inf
    return max(log.start for log in digest.logs if log.rows) if digest.statuses else -np.inf


def _open_concern(digest: Digest, index: int, earlier: list[float]) -> tuple[Concern, float]:
    incident, (start, end) = Incident(digest, index), digest.spans[index]
    state, anchor = _OPEN_STATES[incident.kind], incident.anchor * bool(incident.traced)
    what = incident.title + f", with {incident.also}" * bool(incident.also)
    concern = Concern(state, what, 1.0, incident.gap, incident.start, incident.length, anchor=anchor)
    cause = int(digest.events["blame"][index])
    traced = incident.traced.causes.get(cause) if incident.traced else None
    if traced is None or incident.kind == "frozen":
        return concern, np.nan
    is_during = (traced.last >= start) & (traced.first <= end)
    bins = with_band(traced, digest.spans[[index]])
    gaps, bands = bins.mean[is_during & (bins.known[:, 3] > 0)][:, [3, 2]].T
    if not len(gaps):
        return concern, np.nan
    third = -(-len(gaps) // 3)
    gap, band = float(np.median(gaps[-max(third // 3, _FEWEST_BINS) :])), float(np.median(bands[-third:]))
    band = float(np.fmin(band, digest.lasting(cause, traced)))
    size = abs(gap) / band if band > 0 else np.nan
    text = f"{'+' if gap > 0 else '−'}{number(abs(gap))} {incident.unit}".strip()
    shown = bins.at_most(_SPARK_POINTS).mean[:, 3]
    concern = concern._replace(
        size=size if np.isfinite(size) else 1.0,
        gap=text + f" ({number(size, 2)} × limit)" * bool(np.isfinite(size)),
        course=_course(gaps, earlier),
        spark=Spark.of(np.r_[earlier, shown[np.isfinite(shown)]], band),
    )
    return concern, gap


def _course(gaps: Floats, earlier: list[float]) -> str:
    """The last third of an event against its first third, or against where earlier runs left it."""
    if len(gaps) < _FEWEST_BINS:
        return "new" * (not earlier)
    third = len(gaps) // 3
    now, then = np.median(gaps[-third:]), earlier[0] if earlier else np.median(gaps[:third])
    error = np.hypot(np.std(gaps[-third:]), np.std(gaps[:third])) / np.sqrt(min(third, 10))  # neighbours are alike
    gain = abs(now) - abs(then)
    if abs(gain) <= max(_LEAST_GAIN * abs(then), _LEAST_ERRORS * error):
        return "steady"
    return "growing" if gain > 0 else "easing"
