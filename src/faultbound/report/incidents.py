"""Events in words and in tables."""

import numpy as np

from faultbound.charts.blocks import Grid, Link
from faultbound.charts.words import counted, is_a_yes, number, told_apart
from faultbound.report.digest import Digest
from faultbound.runtime.events import KINDS
from faultbound.runtime.frames import also_named, within_turn

NO_CAUSE = "no clear cause"
_FEED = "the whole feed"
_MOST_CAUSES = 15


class Incident:
    """Event `index` of a digest, as text."""

    def __init__(self, digest: Digest, index: int) -> None:
        model, clock, event = digest.model, digest.clock, digest.events[index]
        causes, (start, end) = list(model.causes), digest.spans[index]
        self.number, self.anchor = index + 1, f"event-{index + 1}"
        self.traced = digest.traced.get((int(digest.owners[index]), int(event["number"])))
        self.log = digest.names[digest.owners[index]] if len(digest.logs) > 1 else ""
        self.start, self.end, self.length = (
            clock.moment(start),
            clock.moment(end),
            clock.span(end - start + clock.period),
        )
        self.is_open = bool(event["open"])
        self.kind, self.peak = KINDS[event["kind"]], number(event["peak"])
        self.blame = causes[event["blame"]] if event["blame"] >= 0 else NO_CAUSE
        self.unit = model.causes.get(self.blame, "") * (self.kind != "lost")
        self.also = also_named(causes, event["also"], event["others"])
        self.fault = model.method.faults[event["fault"]] if event["fault"] >= 0 else ""
        if len(model.method.setting.faults) == 1 and is_a_yes(self.fault):
            self.fault = ""
        self.seen_by = model.method.views[event["seen_by"]] if event["seen_by"] >= 0 else ""
        signals = model.card.job.log.signals
        signal = signals[event["blame"]] if 0 <= event["blame"] < len(signals) else None
        self._verb = "was estimated at" if signal is None else "rose by" if signal.kind == "counter" else "read"
        values = actual, expected = event[["actual", "expected"]].tolist()
        values = within_turn(signal, np.array(values)).tolist() if signal else values
        words = {code: word for word, code in signal.codes.items()} if signal else {}
        self.actual, self.expected = (
            words.get(np.rint(value), text) for value, text in zip(values, told_apart(*values), strict=True)
        )
        self.gap = ""
        if abs(actual - expected) > 0 and not words and self.kind != "frozen":
            self.gap = f"{'+' if actual > expected else '−'}{number(abs(actual - expected))} {self.unit}".strip()
        self._is_carried = self.kind != "lost" and bool(start < digest.logs[digest.owners[index]].start < np.inf)
        if self.kind == "lost" and event["blame"] < 0 and (running := model.card.job.log.condition):
            self.blame = ", ".join(running.names)
        elif (
            self.kind == "lost"
            and 1 + np.sum(event["also"] >= 0) + event["others"] == len(model.card.job.log.logged) > 1
        ):
            self.blame, self.also = _FEED, ""
        self._state = {"process": "", "drift": "drifting"}.get(self.kind, self.kind)
        if self.actual and self.expected and self.actual != self.expected and not (self.kind == "frozen" or words):
            size = f"{number(100 * abs(actual / expected - 1), 2)}% " if signal is None and expected else ""
            self._state = f"{self._state} {size}".lstrip() + ("high" if actual > expected else "low")

    @property
    def when(self) -> str:
        where = f" in {self.log}" if self.log else ""
        start = self.start + " (before this log)" * self._is_carried
        if self.is_open:
            return f"From {start}{where}, and still open when the log ends {self.length} later"
        return f"From {start} to {self.end}{where} ({self.length})"

    @property
    def title(self) -> str:
        return f"{self.blame} {self._state}".strip() + f" ({self.fault})" * bool(self.fault)

    @property
    def what(self) -> str:
        unit = f" {self.unit}" * bool(self.unit)
        if self.kind == "lost":
            names = self.blame + f", {self.also}" * bool(self.also)
            return "No new values came at all." if self.blame == _FEED else f"There were no readings of {names}."
        if self.kind == "frozen":
            told = f"{self.blame} stopped changing" + f", at {self.actual}{unit}" * bool(self.actual)
        elif self.actual and self.expected and self.actual != self.expected:
            told = f"At worst, {self.blame} {self._verb} {self.actual}{unit} where {self.expected}{unit} was expected"
        else:
            told = "No one signal stood out" if self.blame == NO_CAUSE else f"{self.blame} was most to blame"
        told += ". It got there too slowly for an alarm" * (self.kind == "drift")
        named = f" The fault was classed as “{self.fault}”." * bool(self.fault)
        return f"{told}." + f" Also blamed: {self.also}." * bool(self.also) + named


def events_grid(digest: Digest, most: int) -> Grid:
    """The most serious events, in their order. Those that have a picture link to it."""
    events = [Incident(digest, index) for index in sorted(digest.ranked(most))]
    columns: dict[str, list[str | Link]] = {
        "No.": [Link(str(e.number), e.anchor) if e.traced else str(e.number) for e in events],
        "Log": [e.log for e in events],
        "Start": [e.start for e in events],
        "End": ["still open" if e.is_open else e.end for e in events],
        "Length": [e.length for e in events],
        "Blamed": [e.blame + f" ({e.kind})" * (e.kind != "process") for e in events],
        "Expected": [e.expected for e in events],
        "Actual": [e.actual for e in events],
        "Unit": [e.unit for e in events],
        "Also": [e.also for e in events],
        "Fault": [e.fault for e in events],
        "Seen by": [e.seen_by for e in events],
        "Peak score": [e.peak for e in events],
    }
    return Grid(dict(columns), ["No.", "Start", "End", "Length", "Expected", "Actual", "Peak score"])


def causes_grid(digest: Digest) -> Grid:
    """All the incidents, summed by what was blamed."""
    names, blame = [NO_CAUSE, *digest.model.causes], digest.events["blame"][digest.incidents] + 1
    lengths = np.ptp(digest.spans[digest.incidents], axis=1) + digest.clock.period
    counts, totals = np.bincount(blame), np.bincount(blame, lengths)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(counts)]
    groups = [(names[cause], [cause]) for cause in order[:_MOST_CAUSES]]
    groups += [(counted(len(rest), "other"), list(rest)) for rest in [order[_MOST_CAUSES:]] if len(rest)]
    columns = {
        "Blamed": [name for name, _ in groups],
        "Events": [f"{counts[causes].sum():,}" for _, causes in groups],
        "In all": [digest.clock.span(totals[causes].sum()) for _, causes in groups],
        "Longest": [digest.clock.span(lengths[np.isin(blame, causes)].max()) for _, causes in groups],
    }
    return Grid(dict(columns), ["Events", "In all", "Longest"])
