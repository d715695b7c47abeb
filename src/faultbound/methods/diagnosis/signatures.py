"""Blame the signals of a row in alarm, and name its fault: one from the labels, or unknown if none of them fits."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints, Singles
from faultbound.numerics.jit import kernel, leaf
from faultbound.preprocess.labels import HEALTHY

# This share of a class's rows, at each end of a feature, lies outside its envelope.
_OUTER_SHARE = 0.002
# A signal's usual share of the blame for a fault is this quantile of its shares.
_USUAL_QUANTILE = 0.95
# Added to a feature's healthy spread, as a feature may have none.
_LEAST_SPREAD = 0.1
# Each row in alarm gives every labelled fault the trees' vote for it, and gives "unknown" a vote of its own. That
# is twice the excess over these allowances: of the distance outside the leading fault's envelope, in its widths,
# or of the blame on signals that it does not usually touch.
_GAIN, _MISFIT_ALLOWED, _STRAY_BLAME_ALLOWED = 2.0, 0.2, 0.3
# A known fault may be larger than any in the history, so a misfit never outvotes trees that are sure.
_MOST_FOR_MISFIT = 0.7
# When only the novelty is in alarm, this share of the trees' vote for health goes to unknown too.
_UNSEEN = 0.5
# No name falls more than this many votes behind the leader, so that a second fault can take over. Unknown may
# fall further, or a named fault would be renamed as soon as it tripped the plant.
_LONGEST_LEAD, _LONGEST_LEAD_ON_UNKNOWN = 15.0, 200.0


class Signatures(NamedTuple):
    """How each class looked. Feature f belongs to signal f % signals, in the first `families` · signals."""

    centre: Annotated[Singles, "features"]  # of the healthy rows
    spread: Annotated[Singles, "features"]
    families: Annotated[int, "<features+1"]
    envelopes: Annotated[Singles, "classes 2 features"]  # the lowest and highest, in the class or in health
    usual_blame: Annotated[Floats, "classes signals"]

    def is_sound(self) -> bool:
        return len(self.envelopes) >= 2 and bool(self.families * self.usual_blame.shape[1] <= len(self.centre))


def signatures_of(features: Singles, labels: Ints, families: int, signals: int) -> Signatures:
    classes, healthy = [labels == k for k in range(labels.max() + 1)], features[labels == HEALTHY]
    ends = np.array([np.quantile(features[rows], [_OUTER_SHARE, 1 - _OUTER_SHARE], axis=0) for rows in classes])
    envelopes = np.stack([np.minimum(ends[:, 0], ends[HEALTHY, 0]), np.maximum(ends[:, 1], ends[HEALTHY, 1])], axis=1)
    usual = np.zeros((len(classes), signals))
    signatures = Signatures(healthy.mean(axis=0), healthy.std(axis=0), families, envelopes.astype(np.float32), usual)
    shares = _blame_rows(signatures, features)
    usual[:] = [np.quantile(shares[rows], _USUAL_QUANTILE, axis=0) for rows in classes]
    return signatures


@kernel
def _blame_rows(signatures: Signatures, features: Singles) -> Floats:
    shares = np.empty((len(features), signatures.usual_blame.shape[1]))
    for i in range(len(features)):
        blame(signatures, features[i], shares[i])
    return shares


@leaf
def blame(signatures: Signatures, features: Singles, shares: Floats) -> None:
    """Fill each signal's share: the square of its features' squared distance from health, so that few stand out."""
    total, signals = 1e-300, len(shares)
    for j in range(signals):
        shares[j] = 0.0
    for family in range(signatures.families):
        part = slice(family * signals, (family + 1) * signals)
        values, centre, spread = features[part], signatures.centre[part], signatures.spread[part]
        for j in range(signals):
            shares[j] += ((values[j] - centre[j]) / (spread[j] + np.float32(_LEAST_SPREAD))) ** 2
    for j in range(signals):
        shares[j] *= shares[j]
        total += shares[j]
    for j in range(len(shares)):
        shares[j] /= total


@leaf
def name_fault(
    signatures: Signatures, votes: Floats, features: Singles, shares: Floats, probabilities: Singles, recognised: bool
) -> int:
    """Add a row to the `votes` since the alarm began, and give the leader. The last of them is unknown."""
    unknown, best = len(votes) - 1, 0
    for k in range(unknown):
        votes[k] += probabilities[k + 1]
        best = k if votes[k] > votes[best] else best
    low, high, worst, stray = signatures.envelopes[best + 1, 0], signatures.envelopes[best + 1, 1], np.int32(0), 0.0
    for f in range(len(features)):
        outside = max(low[f] - features[f], features[f] - high[f]) / (high[f] - low[f] + np.float32(1.0))
        # The bits of positive floats sort as the floats do, and a maximum of whole numbers uses vector instructions.
        worst = max(worst, np.float32(outside).view(np.int32))
    misfit = float(np.int32(worst).view(np.float32))
    for j in range(len(shares)):
        stray += max(shares[j] - signatures.usual_blame[best + 1, j], 0.0)
    strange = _GAIN * max(misfit - _MISFIT_ALLOWED, 0.0) + (0.0 if recognised else _UNSEEN * probabilities[HEALTHY])
    votes[unknown] += max(min(strange, _MOST_FOR_MISFIT), _GAIN * (stray - _STRAY_BLAME_ALLOWED))
    best = unknown if votes[unknown] > votes[best] else best
    most = votes[best]
    for k in range(len(votes)):
        votes[k] = max(votes[k] - most, -_LONGEST_LEAD_ON_UNKNOWN if k == unknown else -_LONGEST_LEAD)
    return best
