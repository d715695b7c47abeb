"""How revision 1 of `diagnosis` named a fault: by each class's envelope and usual blame."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.methods.diagnosis.features import Banks
from faultbound.numerics.jit import leaf
from faultbound.numerics.trees import Forest
from faultbound.preprocess.labels import HEALTHY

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


class Known(NamedTuple):
    banks: Banks
    importances: Annotated[Floats, "features"]
    signatures: Signatures
    forest: Annotated[Forest, "outputs=classes"]

    def is_sound(self) -> bool:
        return len(self.importances) == self.banks.width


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
