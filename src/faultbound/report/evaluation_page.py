"""The report on how a detector did on logs whose truth is known."""

import numpy as np

from faultbound.calibration.promise import Rate, Target, percent
from faultbound.calibration.validation import curve_of, tradeoff
from faultbound.charts.blocks import Block, Bullets, Facts, Page, Section, Tile, Tiles
from faultbound.charts.words import counted, number, share
from faultbound.evaluation.judged import Judged
from faultbound.evaluation.measures import Measures
from faultbound.preprocess.labels import HEALTHY, Labels
from faultbound.report import error_pictures as errors
from faultbound.report.detection_page import batch_section, findings_section, timeline_section
from faultbound.report.digest import digest_of
from faultbound.report.fit_page import how_fitted, portraits


def evaluation_page(found: Measures, result: Judged, labels: Labels | None) -> Page:
    model, far = result.model, errors.asked_share(result.model.card.promise.target)
    tables = [model.card.job.log.named(run.table) for run in result.runs]
    classes = [labels.codes(table) if labels else np.full(table.frame.height, HEALTHY) for table in tables]
    digest = digest_of(model, result.runs, [codes > HEALTHY for codes in classes])
    wrong: list[Block] = []
    if found.confusion:
        truth = np.concatenate(classes)
        faulty, judged = truth > HEALTHY, ~np.isnan(result.score)
        counted_rows = faulty | (judged & (truth == HEALTHY))
        # A faulty row that was not judged is missed at every limit.
        scores = np.clip(np.nan_to_num(result.score, nan=-np.inf), -1e300, 1e300)[counted_rows]
        curve = (
            curve_of(tradeoff(scores, faulty[counted_rows]), found.healthy_rows, model.card.limit)
            if found.healthy_rows
            else ()
        )
        wrong += [errors.confusion_picture(found.confusion), errors.classes_grid(found.classes)]
        wrong += errors.tradeoff_picture(curve, found.confusion, far)
    if found.false_alarm_rate:
        wrong.append(errors.rate_picture("these logs", found.false_alarm_rate, far))
    return Page(
        f"Evaluation on {digest.subject()}",
        _headline(found),
        [_tiles(found), Bullets(_sentences(found, model.card.promise.target, labels))],
        [
            timeline_section(digest),
            batch_section(digest),
            Section("Errors", wrong),
            Section("All the figures", [Facts(list(found.facts().items()))]),
            findings_section(digest, result.notes),
            how_fitted(model),
            Section("What the detector learned", portraits(model)),
        ],
    )


def _headline(found: Measures) -> str:
    parts = [f"found {found.incidents_found:,} of {counted(found.incidents, 'incident')}"] * bool(found.incidents)
    parts += [f"{percent(found.false_alarm_rate.value)} false alarms"] if found.false_alarm_rate else []
    return ", with ".join(parts).capitalize() or "Nothing could be measured"


def _tiles(found: Measures) -> Tiles:
    def rate_tile(name: str, rate: Rate | None) -> list[Tile]:
        return [Tile(name, share(rate.value), f"{share(rate.low)} to {share(rate.high)}")] if rate else []

    tiles = [*rate_tile("False alarms", found.false_alarm_rate), *rate_tile("Missed", found.missed_rate)]
    if found.f1 is not None:
        tiles.append(Tile("F1", f"{found.f1:.3f}", "by rows"))
    return Tiles([*tiles, Tile("False events", f"{found.false_events:,}", f"of {counted(found.events, 'event')}")])


def _sentences(found: Measures, target: Target, labels: Labels | None) -> list[str]:
    lines = [
        f"The truth is in the column “{labels.column}”." if labels else "With no label, every row counts as healthy."
    ]
    if target.events_per_row:
        allowed = number(target.events_per_row * found.healthy_rows, 2)
        lines.append(
            f"The budget of {target.asked} allows {allowed} false events here. There were {found.false_events}."
        )
    elif rate := found.false_alarm_rate:
        over = "over that, though it could be chance" if rate.low <= target.far else "clearly over that"
        verdict = "within that" if rate.value <= target.far else over
        lines.append(f"The fit aimed at {target.asked} false alarms. The {percent(rate.value)} here is {verdict}.")
    if found.batches:
        lines.append(f"By batch: {found.batches}.")
    if delay := found.facts().get("Mean delay"):
        lines.append(f"The first alarm came {delay} into an incident, on average.")
    if found.unjudged_rows:
        lines.append(
            f"{counted(found.unjudged_rows, 'row')} could not be judged. Any that were faulty count as missed."
        )
    return [*lines, "The ranges under the rates are 95% intervals."]
