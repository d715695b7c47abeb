"""The report on the methods side by side."""

from dataclasses import replace
from functools import partial
from math import nan

from faultbound.calibration.promise import percent
from faultbound.charts import errors as charts
from faultbound.charts.blocks import Block, Bullets, Grid, Page, Picture, Section
from faultbound.charts.words import counted
from faultbound.evaluation.scoreboard import Entry, Scoreboard
from faultbound.report.error_pictures import asked_share, confusion_picture, ends
from faultbound.report.fit_page import portraits


def comparison_face(comparison: Scoreboard) -> Page:
    columns = {title.capitalize(): cells for title, cells in comparison.columns().items()}
    grid = Grid(dict(columns), [title for title in columns if title not in ("Method", "From", "Note")])
    subject = f"A comparison of {counted(len(comparison), 'method')}"
    return Page(subject, _headline(comparison), [Bullets(comparison.notes), grid])


def comparison_page(comparison: Scoreboard) -> Page:
    learned: list[Block] = []
    for entry in comparison:
        if model := comparison.models.get((entry.way, entry.method)):
            blocks = portraits(model)
            blocks += [confusion_picture(model.card.validation.confusion)] if model.card.validation else []
            name = _name(comparison, entry)
            learned += [
                replace(b, title=f"{name}: {b.title[0].lower()}{b.title[1:]}") for b in blocks if isinstance(b, Picture)
            ]
    sections = [Section("Side by side", comparison_pictures(comparison)), Section("What each method learned", learned)]
    return comparison_face(comparison)._replace(sections=sections)


def comparison_pictures(comparison: Scoreboard) -> list[Picture]:
    entries, pictures = [entry for entry in comparison if entry.fit_seconds is not None], []
    measured = [
        charts.Measured(_name(comparison, e), ends(e.false_alarm_rate), ends(e.missed_rate) if e.missed_rate else None)
        for e in entries
        if e.false_alarm_rate
    ]
    if both := [method for method in measured if method.missed]:
        caption = "Best is low, and left of the dashed line. The crosses are 95% intervals."
        draw = partial(charts.draw_methods, methods=both, far=_far(comparison))
        pictures.append(Picture("False alarms against misses", caption, draw, 3.8))
    elif measured:
        draw = partial(charts.draw_false_alarms, methods=measured, far=_far(comparison))
        pictures.append(Picture("False alarms", "The bars are 95% intervals.", draw, 1 + 0.25 * len(measured)))
    panels = {
        "Missed (%)": [100 * entry.missed_rate.value if entry.missed_rate else nan for entry in entries],
        "Fit time (s)": [entry.fit_seconds or nan for entry in entries],
        "Time a row (µs)": [1e6 * (entry.row_seconds or nan) for entry in entries],
    }
    if entries:
        draw = partial(charts.draw_bars, names=[_name(comparison, entry) for entry in entries], panels=panels)
        pictures.append(Picture("Misses and costs", "Shorter is better.", draw, 0.5 + 0.25 * len(entries)))
    return pictures


def _far(comparison: Scoreboard) -> float:
    return asked_share(next(iter(comparison.models.values())).card.promise.target)


def _name(comparison: Scoreboard, entry: Entry) -> str:
    return entry.method if len({other.way for other in comparison}) == 1 else f"{entry.method} ({entry.way})"


def _headline(comparison: Scoreboard) -> str:
    """A method is out only if its whole interval is over the rate."""
    rates = [(e, e.false_alarm_rate, e.missed_rate) for e in comparison if e.false_alarm_rate and e.missed_rate]
    if not rates:
        return "The methods side by side"
    kept = [
        (missed.value, alarms.value, _name(comparison, e))
        for e, alarms, missed in rates
        if not alarms.low > _far(comparison)
    ]
    if not kept:
        return f"No method kept to {percent(_far(comparison))} false alarms"
    missed, alarms, name = min(kept)
    among = " of those that kept the rate" * (len(kept) < len(rates))
    return f"{name} missed least{among}: {percent(missed)}, with {percent(alarms)} false alarms"
