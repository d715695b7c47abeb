"""What an identification found, for the user."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from faultbound.base.errors import listed
from faultbound.plant.definition import Definition
from faultbound.plant.identification.certainty import Certainty
from faultbound.plant.identification.forecasts import AHEAD, Forecasts

# A forecast this many times worse than the noise, and explaining less than this share, is a poor one.
_POOR_ERROR, _POOR_SHARE = 3.0, 0.8


@dataclass(frozen=True)
class Identification:
    """`parameters` and `outputs` have a row for each; docs/identify.md explains their columns."""

    parameters: pl.DataFrame
    outputs: pl.DataFrame
    confounded: tuple[tuple[str, ...], ...]  # groups of parameters that the logs cannot tell apart
    undetermined: tuple[str, ...]  # parameters on which the logs say too little
    notes: tuple[str, ...]


def report(
    start: Definition, fitted: Definition, certainty: Certainty, forecasts: Forecasts, notes: list[str]
) -> Identification:
    names, noises = list(fitted.parameters), np.array([output.noise.spread for output in fitted.outputs.values()])
    parameters = {
        "parameter": pl.Series(names, dtype=pl.String),
        "start": np.array([parameter.value for parameter in start.parameters.values()]),
        "value": np.array([parameter.value for parameter in fitted.parameters.values()]),
        "standard_error": np.where((certainty.errors > 0) & ~certainty.unseen, certainty.errors, np.nan),
        "tolerance": np.array([parameter.margin for parameter in fitted.parameters.values()]),
    }
    with np.errstate(all="ignore"):
        explained = np.where(forecasts.spread > 0, 1 - (forecasts.ahead / forecasts.spread) ** 2, np.nan)
    outputs = {
        "output": list(fitted.outputs),
        "noise": noises,
        "error_next_row": forecasts.next_row,
        f"error_{AHEAD}_rows": forecasts.ahead,
        "explained": explained,
    }
    confounded = tuple(tuple(names[j] for j in group) for group in certainty.groups if len(group) > 1)
    vague = [names[group[0]] for group in certainty.groups if len(group) == 1]
    unseen = [name for name, hidden in zip(names, certainty.unseen, strict=True) if hidden]
    poor = (forecasts.ahead > _POOR_ERROR * noises) & (explained < _POOR_SHARE)
    findings = {
        "The logs fix {} only roughly. Add logs in which the inputs move more.": vague,
        "The logs say too little about {}, so the value and tolerance are kept as given.": unseen,
        "The sign of {} has changed. Check the equations.": [
            name for name in names if start.parameters[name].value * fitted.parameters[name].value < 0
        ],
        "Added a disturbance to {}, for what the equations leave out.": [
            name for name, state in fitted.states.items() if state.disturbance and not start.states[name].disturbance
        ],
        "The equations forecast {} poorly, so only large faults will show there. Look for a missing term or input.": [
            name for name, is_poor in zip(fitted.outputs, poor, strict=True) if is_poor
        ],
    }
    notes = notes + [
        f"The logs cannot tell {listed(group)} apart: other values of them fit as well. "
        "Hold one that you know, or add logs from other operating points."
        for group in confounded
    ]
    notes += [text.format(listed(found)) for text, found in findings.items() if found]
    tables = (pl.DataFrame(columns).fill_nan(None) for columns in (parameters, outputs))
    return Identification(next(tables), next(tables), confounded, (*vague, *unseen), tuple(notes))
