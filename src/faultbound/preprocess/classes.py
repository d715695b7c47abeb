"""Whether a history's labels can teach a detector, and which of its rows a classifier learns from."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError, listed
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY, UNLABELLED, Labels
from faultbound.preprocess.schema import Signal

# With fewer rows of a fault, some folds could neither learn it nor test it.
FEWEST_ROWS = 10
# A column gives the label away when, alone, it sorts this share of the healthy rows and of the faulty ones.
_GIVEAWAY = 0.995
# A column is read as codes when it has at most one value for so many rows of the smaller class.
_ROWS_PER_CODE = 5
# Labels are often a little early or late. So many rows beside a fault are in doubt.
_EDGE_ROWS = 10


def check_classes(history: History, labels: Labels, signals: Sequence[Signal]) -> list[str]:
    """Refuse labels that cannot be learned or validated. Gives notes on those that can."""
    classes = history.labels
    healthy, *faulty = np.bincount(classes[classes != UNLABELLED], minlength=1 + len(labels.faults)).tolist()
    column = f"The label column {labels.column!r}"
    if not healthy and not any(faulty):
        raise InputError(f"{column} labels no row that has values. Fill it in, or fit healthy history without a label.")
    if not any(faulty):
        raise InputError(
            f"{column} holds only one class: every labelled row is healthy. Add a log with faults, or leave out "
            f"label= (--label) and give ignore={labels.column!r} (--ignore) to fit on healthy history."
        )
    if not healthy:
        raise InputError(
            f"{column} holds only {listed(labels.faults)}, and no healthy row. Add a healthy log, or name the "
            "healthy label with healthy= (--healthy). Give it as '' if the empty cells are healthy."
        )
    counts = dict(zip(labels.faults, faulty, strict=True))
    if rare := [name for name, rows in counts.items() if rows < FEWEST_ROWS]:
        raise InputError(
            f"{column} has too few usable rows of {listed(rare)} to validate: {counts[rare[0]]} of "
            f"{listed(rare[:1])}, and a fault needs {FEWEST_ROWS}. Add more, give them the label of a related "
            "fault, or empty their labels to leave them out."
        )

    notes = []
    if unlabelled := int((~np.isnan(history.values[classes == UNLABELLED])).any(axis=1).sum()):
        notes.append(f"Left out {unlabelled:,} unlabelled rows.")
    incidents = _incidents(history, 1 + len(counts))[1:]
    if single := [name for name, count in zip(counts, incidents, strict=True) if count == 1]:
        notes.append(
            f"Seen in one incident only: {listed(single)}. Its parts validate each other, so the next incident may "
            "be harder to name than the validation says."
        )
    known = classes != UNLABELLED
    is_faulty = classes[known] > HEALTHY
    if telling := [s.name for j, s in enumerate(signals) if _gives_away(history.values[known, j], is_faulty)]:
        notes.append(
            f"{listed(telling)} alone gives the label away. If it is no measurement, or is written only once a fault "
            "is known, leave it out with ignore= (--ignore): the detector leans on it."
        )
    return notes


def clear_of_faults(history: History) -> Flags:
    """The healthy rows that are not beside a fault, or all of them where most are."""
    from scipy.ndimage import maximum_filter1d

    healthy = history.labels == HEALTHY
    clear = healthy & ~maximum_filter1d(history.labels > HEALTHY, 2 * _EDGE_ROWS + 1)
    return np.asarray(clear if 2 * clear.sum() > healthy.sum() else healthy)


def _incidents(history: History, classes: int) -> list[int]:
    """How many times each class begins. Unlabelled rows do not end an incident."""
    counts = np.zeros(classes, np.int64)
    for stretch in history.stretches:
        labels = history.labels[stretch.rows]
        labels = labels[labels != UNLABELLED]
        counts += np.bincount(labels[np.diff(labels, prepend=UNLABELLED) != 0], minlength=classes)
    return list(counts)


def _gives_away(column: Floats, faulty: Flags) -> bool:
    """By its codes, by its range, or by being empty."""
    values, code = np.unique(column, return_inverse=True)
    if len(values) * _ROWS_PER_CODE <= min(faulty.sum(), (~faulty).sum()):
        in_healthy, in_faulty = (
            np.bincount(code[rows], minlength=len(values)) / rows.sum() for rows in (~faulty, faulty)
        )
        telling = in_faulty > in_healthy
        return bool(min(in_faulty[telling].sum(), in_healthy[~telling].sum()) >= _GIVEAWAY)
    # Codes keep the values' order, and put NaN last.
    tail = (1 - _GIVEAWAY) / 2
    for one in (faulty, ~faulty):
        low, high = np.quantile(code[one], [tail, 1 - tail], method="nearest")
        if np.mean((code[~one] < low) | (code[~one] > high)) >= _GIVEAWAY:
            return True
    return False


# However many faults share the allowance, each may keep this many rows.
_LEAST_ALLOWED = 100
# A signal that rests in health is scaled by this share of what it does in faults.
LEAST_SCALE = 1e-3


def examples_of(history: History, most_healthy: int, most_faulty: int, seed: int) -> Ints:
    return thinned(np.where(history.mask(), history.labels, UNLABELLED), most_healthy, most_faulty, seed)


def thinned(labels: Ints, most_healthy: int, most_faulty: int, seed: int) -> Ints:
    """Row numbers in order. The faults share `most_faulty` equally, so a rare one keeps all its rows."""
    faults, rng = np.unique(labels[labels > HEALTHY]).tolist(), np.random.default_rng(seed)
    allowed = {HEALTHY: most_healthy} | dict.fromkeys(faults, max(most_faulty // max(len(faults), 1), _LEAST_ALLOWED))
    chosen = [rng.permutation(np.flatnonzero(labels == label))[:most] for label, most in allowed.items()]
    return np.sort(np.concatenate(chosen))


def healthy_scale(values: Floats, healthy: Flags) -> tuple[Floats, Floats]:
    """Each signal's mean and deviation in the healthy rows. The deviation is never 0."""
    mean = mean_of_present(values[healthy])
    squares = (values - mean) ** 2
    variance = np.maximum(mean_of_present(squares[healthy]), LEAST_SCALE**2 * mean_of_present(squares))
    return mean, np.where(variance > (1e-12 * mean) ** 2, np.sqrt(variance), 1.0)


def mean_of_present(values: Floats) -> Floats:
    """Of each column, and 0 where it has no values."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1))
