"""The smallest faults that show, and the isolability matrix."""

import numpy as np

from faultbound.charts.blocks import Block, Bullets, Grid, Heading
from faultbound.charts.words import number
from faultbound.evaluation.sensitivity import sensitivity_frame, stated_sensitivity, worst_of
from faultbound.storage.model import Model

# A wider matrix could not be read, and the table says the same.
_MOST_COLUMNS = 30


def sensitivity_blocks(model: Model) -> list[Block]:
    if not (found := stated_sensitivity(model)):
        return []
    frame = sensitivity_frame(model, found)
    names, tried = frame["name"].to_list(), ~np.isnan(found.smallest)
    table = {
        "Fault of": names,
        "Kind": frame["kind"].to_list(),
        "Smallest that shows": [number(size) if size < np.inf else "none" for size in frame["smallest"]],
        "Unit": frame["unit"].to_list(),
        "Confused with": frame["confused_with"].to_list(),
    }
    blocks: list[Block] = [Bullets(worst_of(frame, found)), Grid(dict(table), ["Smallest that shows"])]
    if len(names) <= _MOST_COLUMNS:
        cells = np.where(found.confused, "○", np.where(np.diag(found.smallest < np.inf), "●", "·"))[tried][:, tried]
        matrix = {"Fault of": [f"{k}. {name}" for k, name in enumerate(names, 1)]}
        matrix |= {str(k): column for k, column in enumerate(cells.T.tolist(), 1)}
        key = "Each row is a fault. ● marks one that shows, and ○ another cause that explains it about as well."
        blocks += [Heading("Isolability"), key, Grid(dict(matrix))]
    return blocks
