"""Find the smallest fault of each cause that a method shows, by injecting faults of growing size and scoring them."""

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError
from faultbound.base.records import arrays_in
from faultbound.base.threads import side_by_side
from faultbound.preprocess.history import History
from faultbound.scoring.method import JUDGED, Method, Sensitivity
from faultbound.scoring.scorer import Scorer

# A fault lasts this many rows, after as many healthy ones. It is tried so many times, up and down in turn.
FAULT_ROWS, TRIALS = 200, 8
# A size shows if all but this many of its trials have a jump, or so many rows in alarm in succession.
_MISSES, _SUCCESSIVE = 2, 3
_FEWEST_ROWS = 40
# Sizes grow by this factor until one shows. The last factor is then halved so many times.
_GROWTH, _HALVINGS = 4.0, 3
# Blame is read at this many times the smallest size. A rival has this share of the most blame, in this many trials.
_CLEAR, _RIVAL_SHARE, _RIVAL_TRIALS = 3.0, 0.25, 3
# In a log, biases are tried from this share of a signal's deviation, up to this many deviations.
_LEAST_BIAS, _MOST_BIAS = 1e-3, 100.0


class Experiment(NamedTuple):
    """`steps(trial, cause, size)` gives a trial's rows, whose second half has the fault. A size of zero is none."""

    steps: Callable[[int, int, float], Floats]
    least: Floats  # (causes,) the first size to try, or NaN for a cause that is not tried
    most: Floats  # (causes,) the last
    scales: Floats  # as in `Sensitivity`


def injected(method: Method[Any], layout: Any, limit: float, experiment: Experiment) -> Sensitivity:
    """Each trial's healthy half is scored once, and causes are tried side by side."""
    logs, causes, simulating = (
        [experiment.steps(trial, 0, 0.0) for trial in range(TRIALS)],
        len(experiment.least),
        Lock(),
    )
    onset = len(logs[0]) // 2

    def alarms(scorer: Scorer, steps: Floats) -> Flags:
        scorer.steps[: len(steps)] = steps
        scorer.score(len(steps))
        return np.asarray((scorer.scores.marks["status"] == JUDGED) & (scorer.scores.marks["score"] > limit))

    scorer, memories, quiet = Scorer(method, layout, limit, logs[0][onset:].copy()), [], []
    for log in logs:
        scorer.restart(wholly=True)
        alarms(scorer, log[:onset])
        memories.append([array.copy() for array in arrays_in(scorer.state).values()])
        quiet.append(~alarms(scorer, log[onset:]))

    def search(cause: int) -> None:
        scorer = Scorer(method, layout, limit, logs[0][onset:].copy())
        state, most = list(arrays_in(scorer.state).values()), experiment.most[cause]

        def votes_in(trial: int, size: float) -> Floats | None:
            """Each cause's, over the rows that the fault put in alarm. None if it was missed."""
            with simulating:
                steps = experiment.steps(trial, cause, size * (-1) ** trial)
            for array, memory in zip(state, memories[trial], strict=True):
                array[...] = memory
            rows = np.flatnonzero(alarms(scorer, steps[onset:]) & quiet[trial])
            if not _shows(scorer, rows):
                return None
            weights = np.maximum(np.nan_to_num(scorer.scores.weights[rows], posinf=1e300), 0)
            return np.asarray(np.sum(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300), axis=0))

        def shows(size: float) -> bool:
            seen = missed = 0
            while missed <= _MISSES and seen < TRIALS - _MISSES:
                is_missed = votes_in(seen + missed, size) is None
                seen, missed = seen + (not is_missed), missed + is_missed
            return missed <= _MISSES

        found.smallest[cause] = size = _smallest(shows, experiment.least[cause], most)
        if size < np.inf:
            tallies = (votes_in(trial, min(_CLEAR * size, most)) for trial in range(TRIALS))
            rivals = (votes > _RIVAL_SHARE * votes.max() for votes in tallies if votes is not None)
            found.confused[cause] = sum(rivals) >= _RIVAL_TRIALS
            found.confused[cause, cause] = False

    found = Sensitivity(np.full(causes, np.nan), experiment.scales, np.zeros((causes, causes), np.bool_))
    side_by_side(search, np.flatnonzero(experiment.least > 0).tolist(), "Trying faults")
    return found


def _shows(scorer: Scorer, rows: Ints) -> bool:
    successive = rows[_SUCCESSIVE - 1 :] - rows[: 1 - _SUCCESSIVE] == _SUCCESSIVE - 1
    return bool(successive.any() or scorer.scores.marks["urgent"][rows].any())


def _smallest(shows: Callable[[float], bool], size: float, most: float) -> float:
    hidden = size
    while not shows(size):
        if size >= most:
            return np.inf
        hidden, size = size, min(_GROWTH * size, most)
    for _ in range(_HALVINGS if hidden < size else 0):
        middle = (hidden * size) ** 0.5
        hidden, size = (hidden, middle) if shows(middle) else (middle, size)
    return size


def windows_of(history: History, half: int = FAULT_ROWS) -> list[Floats]:
    """A stretch of the log for each trial, spread over all of it."""
    pieces = list(history.pieces())
    rows = min(2 * half, max(map(len, pieces), default=0))
    if rows < _FEWEST_ROWS:
        raise InputError(f"The log has no {_FEWEST_ROWS} rows in succession to try faults on. Give a longer one.")
    pieces = [piece for piece in pieces if len(piece) >= rows]
    firsts = np.cumsum([0, *(len(piece) - rows + 1 for piece in pieces)])
    places = np.linspace(0, firsts[-1] - 1, TRIALS).astype(int)
    homes = np.searchsorted(firsts, places, side="right") - 1
    return [pieces[home][place - firsts[home] :][:rows] for home, place in zip(homes, places, strict=True)]


def biases_in(method: Method[Any], history: History) -> Experiment:
    """Each signal of a healthy log reads high or low in turn. Those that are logged as words are not tried."""
    windows = windows_of(history)
    values = np.ma.masked_invalid(np.concatenate(windows))
    spreads, levels = values.std(axis=0).filled(np.nan), abs(values).max(axis=0).filled(np.nan)
    sizes = np.where(spreads > 0, spreads, levels + 1)
    sizes[[bool(signal.codes) for signal in method.setting.signals]] = np.nan
    sizes = np.r_[sizes, np.full(len(method.suspects), np.nan)]

    def steps(trial: int, cause: int, size: float) -> Floats:
        biased = windows[trial].copy()
        biased[len(biased) // 2 :, cause] += size
        return biased

    return Experiment(steps, _LEAST_BIAS * sizes, _MOST_BIAS * sizes, sizes)
