"""Train the front on half of a history, and keep each member's scores on the other half."""

from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.errors import InputError
from faultbound.calibration.folds import labelled_folds
from faultbound.calibration.validation import tradeoff
from faultbound.methods.pareto.detrend import WARM_UP, Ranges, detrended, healthy_trends, ranges_of
from faultbound.methods.pareto.objectives import Objectives, f1_of, logistic_fits, thinned
from faultbound.methods.pareto.options import ParetoOptions
from faultbound.methods.pareto.search import evolve
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY, UNLABELLED
from faultbound.scoring.method import Setting

FOLDS = 10
# Features are cut to this many deviations, so that scores fit single precision.
LARGEST_FEATURE = 1e12
# The search sees at most this many rows of each class: more would not move a handful of coefficients.
_SEARCHED_ROWS = 200_000
# Either half needs this many judged healthy rows, and a faulty one.
_FEWEST_HEALTHY = 10
# Signals could go while the best F1 without them is lower by no more than this.
_SPARE_F1 = 0.01
# Added to the variances that name a fault, in units of the features' own, to keep them invertible.
_RIDGE = 1e-3
# A healthy trend goes as far as this quantile of the history's. The rest is mostly the first rows of runs.
_WANDER = 0.99


class Rehearsal(NamedTuple):
    """The validation rows, in time order. This is all it takes to set any member's limit for any rate."""

    scores: Annotated[Singles, "members rows"]
    # Each row's label, the fault that an alarm would name, and its fold.
    labels: Annotated[NDArray[np.uint8], "rows", "<faults+1"]
    named: Annotated[NDArray[np.uint8], "rows", "<faults"]
    folds: Annotated[NDArray[np.uint8], "rows", f"<{FOLDS}"]

    def is_sound(self) -> bool:
        return bool(np.isfinite(self.scores).all() and self.labels.any() and not self.labels.all())


class Members(NamedTuple):
    """A signal's feature is (its change from the trend − centre) × gain. Coefficients begin with the intercept."""

    ranges: Ranges
    centre: Annotated[Floats, "signals"]
    gain: Annotated[Floats, "signals"]
    coefficients: Annotated[Floats, "members signals+1"]
    naming: Annotated[Floats, "faults signals+1"]
    level: Annotated[Floats, "signals"]  # the mean healthy trend
    wander: Annotated[Floats, "members"]  # how much of its logit a healthy trend has taken up, from that level
    picked: Annotated[int, "<members"]
    healthy_rows: int  # in the whole history
    trained_on: Annotated[Ints, "2"]  # healthy and faulty rows
    errors: Annotated[Ints, "members 2"]  # false alarms and misses among those, at a logit of zero
    spare: Annotated[Flags, "signals"]
    validation: Rehearsal

    def is_sound(self) -> bool:
        return bool((self.trained_on > 0).all() and np.isfinite(self.coefficients).all())


def train_front(history: History, setting: Setting, options: ParetoOptions) -> Members:
    faults = len(setting.faults)
    labels = np.where(history.mask(), history.labels, UNLABELLED)
    fold = np.argmax(labelled_folds(history, FOLDS), axis=0).astype(np.uint8)
    held_out = _validation_folds(labels, fold, faults)[fold]
    healthy, faulty = labels == HEALTHY, labels > HEALTHY
    _check_halves(healthy, faulty, held_out)
    ranges = ranges_of(history.values[healthy & ~held_out], history.values[faulty & ~held_out])
    features = detrended(history, ranges, options.window, held_out)
    judged = (labels != UNLABELLED) & ~np.isnan(features).all(axis=1)
    _check_halves(healthy & judged, faulty & judged, held_out)
    training, validation = judged & ~held_out, judged & held_out

    # A wild cell in a faulty row must not set its signal's scale.
    tame = np.clip(features[training], *_tame_changes(ranges, options.window))
    centre, gain = _scaling(tame, healthy[training], ranges)
    tame = np.nan_to_num((tame - centre) * gain)
    features = np.nan_to_num((features - centre) * gain, copy=False).clip(-LARGEST_FEATURE, LARGEST_FEATURE)
    classes = features[training & healthy], features[training & faulty]
    guesses = logistic_fits(tame[healthy[training]], tame[faulty[training]], options.population // 2, options.bound)
    searched = [thinned(rows, _SEARCHED_ROWS) for rows in classes]
    # The front runs up to alarming on every row, so even sectors would leave one or two members under the ceiling.
    coefficients, _ = evolve(Objectives(*searched), guesses, options, setting.seed, setting.far * len(searched[0]))
    coefficients[:, 1:] *= gain > 0
    naming = _naming(tame[faulty[training]], labels[training & faulty] - 1, faults)
    trends = np.ma.masked_invalid(healthy_trends(history, ranges, options.window))
    level = trends.mean(axis=0).filled(0)
    absorbed = ((trends - level) * gain).filled(0) @ coefficients[:, 1:].T

    features = features[validation]
    scores = np.array([_logits(member, features) for member in coefficients], np.float32)
    named = np.argmax(_logits(naming.T, features), axis=1).astype(np.uint8)
    return Members(
        ranges,
        centre,
        gain,
        coefficients,
        naming,
        level,
        wander=np.quantile(absorbed, _WANDER, axis=0).clip(0),
        picked=0,
        healthy_rows=int(healthy.sum()),
        trained_on=np.array([len(rows) for rows in classes], np.int64),
        errors=np.array(
            [[np.sum(_logits(b, classes[0]) > 0), np.sum(_logits(b, classes[1]) <= 0)] for b in coefficients], np.int64
        ),
        spare=_spare(coefficients, features, faulty[validation]),
        validation=Rehearsal(scores, labels[validation].astype(np.uint8), named, fold[validation]),
    )


def _logits(coefficients: Floats, features: Floats) -> Floats:
    return np.asarray(coefficients[0] + features @ coefficients[1:])


def _validation_folds(labels: Ints, fold: NDArray[np.uint8], faults: int) -> Flags:
    """One of each two neighbouring folds, chosen so that each class is split as evenly as it can be."""
    known = labels != UNLABELLED
    rows = np.bincount(labels[known] * FOLDS + fold[known], minlength=(faults + 1) * FOLDS).reshape(-1, FOLDS)
    rows = np.vstack([rows[0], rows[1:].sum(axis=0), rows[1:]])
    splits = np.array([np.ravel(pairs) for pairs in product([(False, True), (True, False)], repeat=FOLDS // 2)])
    uneven = (splits @ rows.T / np.maximum(rows.sum(axis=1), 1) - 0.5) ** 2
    return np.asarray(splits[np.argmin(uneven[:, :2].sum(axis=1) + uneven[:, 2:].mean(axis=1))])


def _check_halves(healthy: Flags, faulty: Flags, held_out: Flags) -> None:
    for half in (held_out, ~held_out):
        if np.sum(healthy & half) < _FEWEST_HEALTHY or not np.any(faulty & half):
            raise InputError(
                f"Method 'pareto' trains on half of the history and validates on the rest, and one half has only "
                f"{np.sum(healthy & half):,} healthy and {np.sum(faulty & half):,} faulty rows that it can judge. "
                f"The first {WARM_UP} rows of a run only start the moving average. Add longer runs with faults, "
                "or give the option window=0."
            )


def _tame_changes(ranges: Ranges, window: int) -> tuple[Floats, Floats]:
    return (-ranges.margin, ranges.margin) if window else (ranges.low - ranges.margin, ranges.high + ranges.margin)


def _scaling(changes: Floats, healthy: Flags, ranges: Ranges) -> tuple[Floats, Floats]:
    """The healthy mean, and 1 over the deviation of all rows. A signal that never moves gets no gain."""
    cells = np.ma.masked_invalid(changes)
    deviation = cells.std(axis=0).filled(0)
    moves = np.isfinite(ranges.margin) & (deviation > 0)
    return cells[healthy].mean(axis=0).filled(0), np.divide(1, deviation, out=np.zeros_like(deviation), where=moves)


def _naming(features: Floats, fault: Ints, faults: int) -> Floats:
    """Fisher's linear discriminants between the faults. One that is not in these rows is never named."""
    counts = np.bincount(fault, minlength=faults)
    means = np.array([features[fault == k].sum(axis=0) / max(count, 1) for k, count in enumerate(counts)])
    within = features - means[fault]
    slopes = np.linalg.solve(within.T @ within / len(within) + _RIDGE * np.eye(features.shape[1]), means.T).T
    return np.column_stack([np.where(counts > 0, -np.sum(slopes * means, axis=1) / 2, -np.inf), slopes])


def _spare(coefficients: Floats, features: Floats, faulty: Flags) -> Flags:
    """The signals that could all go together. Those whose coefficients stay nearest to zero are tried first,
    on the member with the best validation F1."""

    def best_f1(scores: Floats) -> float:
        _, false_alarms, misses = tradeoff(scores, faulty)
        return float(f1_of(false_alarms, misses, misses[-1]).max())

    best = max(coefficients, key=lambda member: best_f1(_logits(member, features)))
    scores = _logits(best, features)
    enough, spare = best_f1(scores) - _SPARE_F1, np.zeros(features.shape[1], np.bool_)
    for j in np.argsort(np.median(abs(coefficients[:, 1:]), axis=0))[:-1]:
        if best_f1(without := scores - best[j + 1] * features[:, j]) >= enough:
            scores, spare[j] = without, True
    return spare
