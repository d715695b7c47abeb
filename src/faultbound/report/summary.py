"""The top of the detect report, which is also a result's face in a notebook."""

from faultbound.calibration.promise import percent
from faultbound.charts.blocks import Tile, Tiles
from faultbound.charts.words import counted, share
from faultbound.report.digest import Digest
from faultbound.report.fit_page import promise_tile
from faultbound.report.incidents import Incident
from faultbound.runtime.events import alarms_among

_MOST_TOLD = 3
STOPPED = "with the plant off"
_UNJUDGED = {
    "no-data": "without readings",
    "cannot-judge": "outside what the detector can judge",
    "off": STOPPED,
    "warming-up": "warming up",
}
# With more of the time unwatched than this, "no incidents" must not stand alone.
_MUCH_UNWATCHED = 0.1


def judged_rows(digest: Digest) -> int:
    return digest.statuses.total() - sum(digest.statuses[status] for status in _UNJUDGED)


def unwatched(digest: Digest) -> tuple[dict[str, float], float]:
    """The time that was not monitored, by its reason, and its share of the whole."""
    period = digest.clock.period
    lengths = {reason: digest.statuses[status] * period for status, reason in _UNJUDGED.items()}
    lengths["in gaps with no rows"] = digest.lost
    whole = digest.statuses.total() * period + digest.lost
    by_length = dict(sorted(((reason, length) for reason, length in lengths.items() if length), key=lambda x: -x[1]))
    return by_length, sum(lengths.values()) / whole if whole else 1.0


def headline(digest: Digest) -> str:
    count, (_, unseen) = int(digest.incidents.sum()), unwatched(digest)
    if not judged_rows(digest):
        return "Nothing could be judged" if digest.statuses else "The log has no rows"
    if not count:
        if len(digest.events) and unseen <= _MUCH_UNWATCHED:
            return f"No incidents, but {Incident(digest, digest.ranked(1)[0]).title.removesuffix(' lost')} was lost"
        return "No incidents" + f", but {share(unseen)} of the time was not monitored" * (unseen > _MUCH_UNWATCHED)
    worst = Incident(digest, digest.ranked(1)[0])
    if count == 1:
        return f"1 incident{', still open' * worst.is_open}: {worst.title}"
    return f"{count:,} incidents. The most serious: {worst.title}"


def tiles(digest: Digest) -> Tiles:
    clock, (lengths, unseen), judged = digest.clock, unwatched(digest), judged_rows(digest)
    alarms, ends = digest.statuses["alarm"], digest.spans[digest.incidents]
    lasting = clock.span(float((ends[:, 1] - ends[:, 0] + clock.period).sum()))
    return Tiles(
        [
            Tile("Incidents", f"{len(ends):,}", f"{lasting} in all" if len(ends) else ""),
            Tile("In alarm", share(alarms / judged) if judged else "–", f"{alarms:,} of {judged:,} judged rows"),
            Tile("Not monitored", clock.span(sum(lengths.values())), f"{share(unseen)} of the time"),
            promise_tile(digest.model),
        ]
    )


def sentences(digest: Digest) -> list[str]:
    count, lines = len(digest.events), []
    for index in sorted(digest.ranked(_MOST_TOLD)):
        incident = Incident(digest, index)
        lines.append(f"Event {incident.number}. {incident.when}. {incident.what}")
    if count > _MOST_TOLD:
        lines.append(f"Those are the {_MOST_TOLD} most serious of {count:,} events, by length and score.")
    card, alarms, judged = digest.model.card, digest.statuses["alarm"], judged_rows(digest)
    if alarms and not len(alarms_among(digest.events)):
        lines.append(
            f"{counted(alarms, 'row')} passed the limit, but never the {card.delays.on} in a row that open an event."
        )
    elif alarms and not card.promise.target.events_per_row and alarms <= card.job.far * judged:
        lines.append(
            f"The rows in alarm are within the {percent(card.job.far)} allowed for false alarms, so a short event "
            "with a low score may be false."
        )
    lengths, _ = unwatched(digest)
    parts = [f"{digest.clock.span(length)} {reason}" for reason, length in lengths.items()]
    if digest.statuses:
        lines.append(f"Not monitored: {', '.join(parts)}." if parts else "Every row was monitored.")
    if drifting := digest.statuses["drifting"]:
        lines.append(f"{counted(drifting, 'row')} showed a drift: no alarm, but a signal stood off what was expected.")
    if degraded := digest.statuses["degraded"]:
        lines.append(f"{counted(degraded, 'row')} looked healthy, but with some signals missing.")
    return [*lines, digest.model.claims()[0]]
