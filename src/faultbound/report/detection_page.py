"""The report on what happened in some logs."""

from collections.abc import Sequence
from numbers import Integral

from faultbound.base.errors import InputError, suggestion
from faultbound.charts.blocks import Block, Bullets, Grid, Heading, Page, Picture, Section
from faultbound.charts.words import counted, number, share
from faultbound.evaluation.judged import Judged
from faultbound.io.table import match_names
from faultbound.report import summary as summaries
from faultbound.report.digest import MOST_TIMELINES, Digest, digest_of, trace_events
from faultbound.report.fit_page import how_fitted
from faultbound.report.incidents import Incident, causes_grid, events_grid
from faultbound.report.timelines import event_picture, signal_pictures, timelines, trend_picture
from faultbound.report.traces import MOST_TRACED
from faultbound.trend.outlook import Outlook

_MOST_LISTED, _MOST_IN_A_NOTEBOOK = 300, 10
# From this many events on, they are first summed by their cause.
_MANY_EVENTS = 12
_MOST_GAPPY = 10
_MOST_OF_AN_ASSET = 5


def detection_page(digest: Digest, outlook: Outlook, notes: Sequence[str], asset: str | None = None) -> Page:
    """An `asset` is one of many, and drawing takes most of the time. So it gets the pictures that it needs."""
    is_whole, recurring = asset is None, outlook.recurrences()
    trend = outlook.trend
    state, is_declining = str(trend).removeprefix("Trend: "), trend.declining
    pressing, is_eventful = [str(trend)] * is_declining + recurring[:1], bool(len(digest.events)) or is_declining
    most = MOST_TRACED if is_whole else _MOST_OF_AN_ASSET
    kept = {(int(digest.owners[k]), int(digest.events["number"][k])) for k in digest.pictured()[:most]}
    digest.traced = {key: traced for key, traced in digest.traced.items() if key in kept}
    trends = trend_picture(digest, trend) if is_whole or is_declining else []
    return Page(
        digest.subject() if is_whole else f"{asset} · {digest.subject()}",
        summaries.headline(digest),
        [summaries.tiles(digest), Bullets([*digest.batches.sentences(), *summaries.sentences(digest), *pressing])],
        [
            timeline_section(digest) if is_whole or is_eventful else Section("Timeline", []),
            batch_section(digest),
            Section("Events", _event_tables(digest)),
            Section("Expected against actual", _event_pictures(digest, most)),
            Section("Trend", [state[0].upper() + state[1:], *trends, *recurring]),
            findings_section(digest, notes),
            how_fitted(digest.model),
        ],
    )


def result_page(result: Judged) -> Page:
    digest = digest_of(result.model, result.runs)
    trace_events(digest, result.runs, digest.pictured())
    return detection_page(digest, result.outlook, result.notes)


def result_face(result: Judged) -> Page:
    """For a notebook."""
    digest = digest_of(result.model, result.runs)
    blocks: list[Block] = [Bullets(summaries.sentences(digest)), events_grid(digest, _MOST_IN_A_NOTEBOOK)]
    return Page(digest.subject(), summaries.headline(digest), blocks)


def result_pictures(result: Judged, event: int | None, signal: str | None) -> list[Picture]:
    digest = digest_of(result.model, result.runs)
    if signal is not None:
        if event is not None:
            raise InputError("Plot an event or a signal, not both.")
        causes = list(result.model.causes)
        if (name := match_names([str(signal)], causes)[str(signal)]) is None:
            raise InputError(f"There is no signal {signal!r}. {suggestion(str(signal), causes)}")
        return signal_pictures(digest, result, causes.index(name))
    if event is None:
        return timelines(digest)
    count = len(digest.events)
    if not isinstance(event, Integral) or not -count <= event < count:
        choices = f"Give a row of `events`, from 0 to {count - 1}." if count else "This result has none."
        raise InputError(f"There is no event {event!r}. {choices}")
    trace_events(digest, result.runs, [event % count])
    return event_picture(digest, event % count)


def timeline_section(digest: Digest) -> Section:
    is_cut = any(log.binner is None for log in digest.logs)
    cut = [f"The {MOST_TIMELINES} logs with the most alarms are shown, of {len(digest.logs):,}."] * is_cut
    return Section("Timeline", [*cut, *timelines(digest)])


def batch_section(digest: Digest) -> Section:
    """Those that are not plainly good."""
    shown = [batch for batch in digest.batches.found if batch.status != "ok" or batch.is_faulty]
    cut = [f"The first {_MOST_LISTED} of {len(shown):,} are listed."] * (len(shown) > _MOST_LISTED)
    shown = shown[:_MOST_LISTED]
    columns = {
        "Batch": [batch.name for batch in shown],
        "Status": [batch.status for batch in shown],
        "Labelled": ["faulty" * batch.is_faulty for batch in shown],
        "Blamed": [batch.blame for batch in shown],
        "Rows": [f"{batch.rows:,}" for batch in shown],
        "In alarm": [share(batch.alarms / batch.rows) for batch in shown],
        "Peak score": [number(batch.peak) for batch in shown],
    }
    grid = Grid(dict(columns), ["Rows", "In alarm", "Peak score"])
    return Section("Batches", [*cut, grid] if shown else [])


def findings_section(digest: Digest, notes: Sequence[str]) -> Section:
    rows, lines = digest.statuses.total(), list(notes)
    if gappy := +digest.missing:
        worst = ", ".join(f"{name} ({share(count / rows)})" for name, count in gappy.most_common(_MOST_GAPPY))
        more = f", and {counted(len(gappy) - _MOST_GAPPY, 'more signal')}" * (len(gappy) > _MOST_GAPPY)
        lines.append(f"Values are missing in {worst}{more}.")
    if digest.lost:
        lines.append(f"There are no rows for {digest.clock.span(digest.lost)} in all.")
    if digest.clock.kind == "rows":
        lines.append("There is no time column, so rows were taken as evenly spaced. They are numbered from 0.")
    return Section("Findings about the data", [Bullets(lines) if lines else "Nothing odd was found in reading it."])


def _event_tables(digest: Digest) -> list[Block]:
    count = len(digest.events)
    if count < _MANY_EVENTS:
        return [events_grid(digest, count) if count else "There were none."]
    cut = f"For all {count:,}, use --events on the command line, or result.events in Python."
    listed: list[Block] = (
        [Heading(f"The {_MOST_LISTED} most serious"), cut] if count > _MOST_LISTED else [Heading("One by one")]
    )
    return [Heading("By what was blamed"), causes_grid(digest), *listed, events_grid(digest, _MOST_LISTED)]


def _event_pictures(digest: Digest, most: int) -> list[Block]:
    shown = sorted(digest.pictured()[:most])
    blocks: list[Block] = []
    if len(shown) < digest.incidents.sum():
        blocks.append(f"The {len(shown)} events that are still open, or most serious by length and score.")
    for index in shown:
        incident = Incident(digest, index)
        blocks += [Heading(f"Event {incident.number}: {incident.title}", incident.anchor)]
        blocks += [f"{incident.when}. {incident.what}", *event_picture(digest, index)]
    return blocks
