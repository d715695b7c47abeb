"""`learn`: a new model from an old one's summary of its history, and new healthy rows.

A recalibration or an overhaul replaces a level, so the old rows are moved to the new one. A new operating mode keeps
both. Unless told, it is a recalibration when offsets of a few signals explain all that is new.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, listed, suggestion
from faultbound.charts.words import counted, number
from faultbound.evaluation.sensitivity import stated_sensitivity
from faultbound.expressions.parser import parse
from faultbound.expressions.tree import names_in
from faultbound.io.table import Table, match_names
from faultbound.methods.registry import METHODS, method_class
from faultbound.preprocess.bad_values import clean
from faultbound.preprocess.history import History, assemble
from faultbound.preprocess.schema import Schema
from faultbound.scoring.scorer import Scorer
from faultbound.storage.model import Ancestor, Model, model_of
from faultbound.storage.summary import Summary, joined, sampled, summary_of

Change: TypeAlias = Literal["auto", "mode", "recalibration"]

# A recalibration moves at most this share of the signals, or one, within so many rows.
_FEW, _AT_ONCE = 0.25, 50
# An offset counts from this share of the smallest fault that would show. They are found one by one, in so many turns.
_NOTICEABLE, _MOST_TURNS = 0.4, 40
# Offsets are measured on the last quarter of the new rows, and on at least and at most so many.
_LATEST_ROWS = 200, 1500
# The user is told of a sensitivity that changes by the first factor, and warned of one that worsens by the second.
_CHANGED, _MUCH_WORSE = 1.25, 2.0
_MOST_TOLD, _MOST_ANCESTORS = 12, 100
_NO_TIME = 1e300


def schema_after(model: Model, drop: Sequence[str], rename: Mapping[str, str]) -> tuple[Schema, list[int]]:
    """With these tags retired and renamed, and the old place of each signal that is left."""
    schema, job = model.card.job.log, model.card.job
    if job.way == "labelled":
        raise InputError("A model from labelled history cannot learn on. Fit it again, with the new logs added.")
    if model.summary is None:
        raise InputError("This model is from an earlier version, and kept no summary of its history. Fit it again.")
    if job.plant and (drop or rename):
        raise InputError("A plant's signals are named by its equations. Edit the plant file, and fit again.")
    found = match_names([*drop, *rename], schema.names)
    if absent := [name for name, column in found.items() if column is None]:
        raise InputError(f"There is no signal {absent[0]!r}. {suggestion(absent[0], schema.names)}")
    gone, names = {found[name] for name in drop}, {found[old]: new for old, new in rename.items()}
    if (
        needed := {*match_names(names_in(parse(schema.running)), schema.names).values()} & {*found.values()}
        if schema.running
        else set()
    ):
        raise InputError(f"The condition {schema.running!r} reads {listed(needed)}. Fit again, with a new one.")
    if schema.batch and schema.batch in gone:
        raise InputError(f"The batches are told apart by {schema.batch!r}, so it cannot be dropped. Fit again.")
    places = [
        j
        for j, s in enumerate(schema.signals)
        if s.name not in gone and not (s.kind == "progress" and s.source in gone)
    ]
    if followers := [s.name for j, s in enumerate(schema.signals) if j in places and s.source in gone - {None}]:
        raise InputError(f"The angles {listed(followers)} wrap with one that is dropped. Drop them too, or fit again.")
    signals, switches = (
        tuple(
            s.model_copy(update={"name": names.get(s.name, s.name), "source": names.get(s.source, s.source)})
            for s in part
        )
        for part in ([schema.signals[j] for j in places], schema.switches)
    )
    if all(signal.condition for signal in signals):
        raise InputError("That would leave no signal to watch. Drop fewer.")
    if len({column.name for column in signals + switches}) < len(signals + switches) or "" in names.values():
        raise InputError(f"Each signal needs a name of its own, and {listed(names.values())} would not give them.")
    header = tuple(names.get(name, name) for name in schema.header if name not in gone)
    return schema.changed(
        signals=signals, switches=switches, header=header, batch=names.get(schema.batch, schema.batch)
    ), places


def learned(model: Model, schema: Schema, places: list[int], tables: Sequence[Table], change: Change) -> Model:
    card, old = model.card, model.summary
    assert old is not None
    old, least = (
        old._replace(centre=old.centre[places], deviations=old.deviations[:, places]),
        2 * card.promise.target.rows_needed,
    )
    before, parts, until, notes = list(model.causes), [old], None, [note for table in tables for note in table.notes]
    lessons = [
        f"renamed {before[j]!r} to {s.name!r}"
        for j, s in zip(places, schema.signals, strict=True)
        if before[j] != s.name
    ]
    lessons += [f"retired {s.name!r}" for j, s in enumerate(card.job.log.signals) if j not in places]
    if tables:
        history, left_out = assemble(schema, tables, None)
        if np.isnan(history.values[:, : len(schema.logged)]).all():
            raise InputError(f"{tables[0].source} has no rows to learn from: none has values while the plant runs.")
        resting = [s.name for s in schema.signals if not s.frozen_after]
        seen, cleaned = clean(schema.signals, history, resting)
        patience = (
            max(s.frozen_after or 0, new.frozen_after or 0) or None for s, new in zip(schema.signals, seen, strict=True)
        )
        schema = schema.changed(
            signals=tuple(
                s.model_copy(update={"frozen_after": rows}) for s, rows in zip(schema.signals, patience, strict=True)
            )
        )
        new = sampled(history, least, int(old.lessons.max(initial=-1)) + 1)
        *parts, lesson = _reconciled(model, places, old, new, change, schema)
        lessons.append(f"{counted(len(history), 'row')}{lesson}")
        until, notes = (
            _NO_TIME if history.times is None else float(np.nanmax(history.times)),
            notes + left_out + cleaned,
        )
    if not lessons:
        raise InputError("There is nothing to learn. Give healthy logs, or a tag to drop or rename.")
    summary = joined(parts)
    kind = method_class(card.job.way, card.job.method if card.job.method in METHODS[card.job.way] else "auto")
    steps = summary.history()
    learner, job = card.job.model_copy(update={"log": schema}).learner(kind, steps)
    found = learner.calibrate(steps, card.promise.target, card.delays)
    moves = [places.index(c) if c in places else -1 for c in range(len(card.job.log.signals))]
    moves += range(len(places), len(places) + len(model.method.suspects))
    lineage = [
        *card.lineage[1 - _MOST_ANCESTORS :],
        Ancestor(fingerprint=card.fingerprint, lesson=", ".join(lessons), causes=tuple(range(len(moves))), until=None),
    ]
    lineage = [
        a.model_copy(update={"causes": tuple(moves[c] if c >= 0 else -1 for c in a.causes), "until": until or a.until})
        for a in lineage
    ]
    notes += [*found.notes, *learner.findings(found.parameters, found.limit)]
    new_model = model_of(job, card.delays, found, notes, summary.thinned(least), lineage)
    told = (f"Learned: {lineage[-1].lesson}.", *_changes(model, new_model, places), *notes)
    return replace(new_model, card=new_model.card.model_copy(update={"notes": told}))


def _reconciled(
    model: Model, places: list[int], old: Summary, new: Summary, change: Change, schema: Schema
) -> tuple[Summary, Summary, str]:
    """Both summaries at the present levels, and what the change was, in words."""
    if change == "mode" or not len(old.lessons):
        return old, new, ", as a new operating mode" * (change == "mode")
    values: Floats = np.full((len(new.lessons), len(model.card.job.log.signals)), np.nan)
    values[:, places] = new.values
    steps = replace(new.history(), values=values)
    offsets, is_explained = _offsets(model, steps)
    moved, watched = np.flatnonzero(offsets), sum(not signal.condition for signal in schema.signals)
    if not len(moved):
        return old, new, ", much like the history"
    # The new rows may begin before the recalibration did.
    residuals = _residuals(model, replace(steps, values=values - offsets))
    is_later = np.nan_to_num(np.sign(abs(residuals + offsets) - abs(residuals))[:, moved], nan=1)
    onsets = np.argmin(np.cumsum(np.pad(is_later, ((1, 0), (0, 0))), axis=0), axis=0)
    together = np.sum(abs(onsets - onsets[:, None]) <= _AT_ONCE, axis=0).max()
    if change == "auto" and not (is_explained and together <= max(_FEW * watched, 1)):
        return old, new, ", as a new operating mode"
    for j, onset in zip(moved, onsets, strict=True):
        values[:onset, j] += offsets[j]
    sizes = (
        f"{s.name!r} by {number(offset)} {s.unit}".strip()
        for s, offset in zip(schema.signals, offsets[places], strict=True)
        if offset
    )
    shifted = old._replace(centre=old.centre + offsets[places])
    return (
        shifted,
        summary_of(values[:, places], new.restarts, new.lessons),
        f", as a recalibration of {', '.join(sizes)}",
    )


def _residuals(model: Model, history: History) -> Floats:
    """With no limit, so that no signal is taken for faulty and reconstructed."""
    residuals: Floats = np.full(history.values.shape, np.nan)
    for rows, scores in Scorer(model.method, model.layout, np.inf).replay(history):
        residuals[rows] = history.values[rows] - scores.expected[:, : residuals.shape[1]]
    return residuals


def _offsets(model: Model, history: History) -> tuple[Floats, bool]:
    """The offsets that bring the latest rows back to what the model expects, and whether they do."""
    assert model.summary is not None
    count, signals = len(history.values), model.card.job.log.signals
    latest = history.where(np.arange(count) >= count - np.clip(count // 4, *_LATEST_ROWS))
    stated, offsets = stated_sensitivity(model), np.zeros(len(signals))
    smallest = stated.smallest[: len(signals)] if stated else np.nanstd(model.summary.values, axis=0)
    # A constant that has moved is at a new level, however little.
    smallest = np.where(np.isnan(smallest), 1e-6 * abs(model.summary.centre) + 1e-12, smallest)
    smallest[[signal.condition or bool(signal.codes) for signal in signals]] = np.inf
    for _ in range(_MOST_TURNS):
        residuals = _residuals(model, replace(latest, values=latest.values - offsets))[latest.mask()]
        misses = np.nanmedian(np.where(np.isnan(residuals).all(axis=0), 0, residuals), axis=0)
        sizes = abs(misses) / smallest * np.where(offsets, 10, 1)  # one that has moved is placed finely
        if sizes.max() < _NOTICEABLE:
            break
        offsets += np.where(sizes >= 0.9 * sizes.max(), misses, 0)
    offsets *= abs(offsets) > _NOTICEABLE * smallest
    scorer, shifted = (
        Scorer(model.method, model.layout, model.card.limit),
        replace(latest, values=latest.values - offsets),
    )
    alarms = sum(np.sum(scores.marks["score"] > model.card.limit) for _, scores in scorer.replay(shifted))
    return offsets, bool(alarms <= max(10 * model.card.job.far, 0.1) * len(latest))


def _changes(old: Model, new: Model, places: list[int]) -> list[str]:
    lines = [f"The limit was {number(old.card.limit)}, and is {number(new.card.limit)}."]
    if not (before := stated_sensitivity(old)) or not (after := stated_sensitivity(new)):
        return lines
    signals, was, now = new.card.job.log.signals, before.smallest[places], after.smallest[: len(places)]
    with np.errstate(invalid="ignore"):
        ratios = np.nan_to_num(np.log(now / was), posinf=1e3, neginf=-1e3)
    changed = [j for j in np.argsort(-abs(ratios), kind="stable") if abs(ratios[j]) > np.log(_CHANGED)]
    told = (
        f"{signals[j].name} {number(was[j])} to {number(now[j])} {signals[j].unit}".strip()
        for j in changed[:_MOST_TOLD]
    )
    rest = f", and {len(changed) - _MOST_TOLD} more" * (len(changed) > _MOST_TOLD)
    lines.append(
        f"The smallest fault that shows: {', '.join(told)}{rest}."
        if changed
        else "Each signal's sensitivity is much as it was."
    )
    if worse := [signals[j].name for j in changed if ratios[j] > np.log(_MUCH_WORSE)]:
        lines.append(
            f"Warning: much less is now seen of {listed(worse)}. Check that the new rows are healthy (--exclude), say "
            "whether they are a mode or a recalibration (--change), or keep the old model."
        )
    return lines
