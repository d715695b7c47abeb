"""The decision stage's view of a Pareto front: its members, how it carries over to new rows, and its coefficients."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Ints
from faultbound.calibration.delays import Delays
from faultbound.calibration.promise import Target, percent
from faultbound.methods.pareto.fit import Members
from faultbound.methods.pareto.objectives import f1_of
from faultbound.methods.pareto.pick import offer_of
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import Method

# Neighbours on the front are close, and some swap by chance. The order holds up to this share of all pairs.
_MOST_CROSSED = 0.1


class Carried(NamedTuple):
    shifts: Floats  # how far each member moves, in the plane of the two error rates
    crossings: int  # the pairs of members that change places in either rate

    @property
    def pairs(self) -> int:
        return len(self.shifts) * (len(self.shifts) - 1) // 2

    @property
    def order_holds(self) -> bool:
        return self.crossings <= _MOST_CROSSED * self.pairs

    def sentence(self) -> str:
        moves = f"On the validation rows the front's error rates move by {100 * self.shifts.mean():.1f} points"
        if not self.pairs:
            return f"{moves}. It has one member, as no trade-off was found on the training rows."
        order = "holds" if self.order_holds else "does not hold, which suggests overfitting or too few faults"
        return f"{moves} on average. Its order {order}: {self.crossings} of {self.pairs} pairs change places."


def validation_errors(members: Members) -> tuple[Ints, Ints]:
    """Each member's false alarms and misses, and the healthy and faulty rows."""
    healthy, alarm = members.validation.labels == HEALTHY, members.validation.scores > 0
    errors = np.column_stack([alarm[:, healthy].sum(axis=1), (~alarm[:, ~healthy]).sum(axis=1)])
    return errors, np.array([healthy.sum(), (~healthy).sum()])


def carried(members: Members) -> Carried:
    errors, rows = validation_errors(members)
    before, after = members.errors / members.trained_on, errors / rows
    swapped = ((before[:, None] - before) * (after[:, None] - after) < 0).any(axis=2)
    return Carried(np.hypot(*(after - before).T), int(swapped.sum()) // 2)


_SPREAD = {"least": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "most": 1}


@dataclass(frozen=True)
class Front:
    """docs/papers/pareto.md describes each column. Members are numbered from 1, from few false alarms to few misses."""

    members: pl.DataFrame
    coefficients: pl.DataFrame  # a row for each signal: the spread over the members, then each member's own
    intercepts: tuple[float, ...]
    picked: int
    deformation: float
    crossings: int
    order_holds: bool
    summary: str

    def __str__(self) -> str:
        members = self.members.with_columns(
            pl.col("^.*(far|missed)$").map_elements(percent, pl.String),
            pl.col("limit").round_sig_figs(4),
            pl.col("^.*f1$", "shift").round(3),
            note=pl.coalesce(
                pl.when("picked").then(pl.lit("picked")),
                pl.when(~pl.col("in_region")).then(pl.lit("outside")),
                pl.when("under_ceiling").then(pl.lit("")).otherwise(pl.lit("over far")),
            ),
        ).drop("under_ceiling", "in_region", "picked")
        spread = self.coefficients.select("signal", pl.col(*_SPREAD).round(2), "could_go")
        with pl.Config(
            tbl_formatting="NOTHING",
            tbl_rows=-1,
            tbl_cols=-1,
            tbl_width_chars=-1,
            fmt_str_lengths=80,
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
        ):
            return f"{members}\n\n{self.summary}\n\n{spread}"


def front_of(method: Method[Members], members: Members, target: Target, delays: Delays) -> Front:
    errors, rows = validation_errors(members)
    moved, count = carried(members), len(errors)
    offers = [offer_of(members, k, method.options, target, delays) for k in range(count)]
    table = {
        "member": np.arange(1, count + 1),
        **figures_of("train_", members.errors, members.trained_on),
        **figures_of("valid_", errors, rows),
        "shift": moved.shifts,
        "limit": [offer.limit for offer in offers],
        **figures_of("", np.array([(offer.false_alarms, offer.misses) for offer in offers]), rows),
        "under_ceiling": [not offer.over_ceiling for offer in offers],
        "in_region": [not offer.outside for offer in offers],
        "picked": np.arange(count) == members.picked,
    }
    slopes = members.coefficients[:, 1:]
    spread = {
        "signal": [signal.name for signal in method.setting.signals],
        **{name: np.quantile(slopes, share, axis=0) for name, share in _SPREAD.items()},
        "could_go": members.spare,
        **{f"member_{k}": member for k, member in enumerate(slopes, 1)},
    }
    return Front(
        members=pl.DataFrame(table),
        coefficients=pl.DataFrame(spread),
        intercepts=tuple(members.coefficients[:, 0].tolist()),
        picked=members.picked + 1,
        deformation=float(moved.shifts.mean()),
        crossings=moved.crossings,
        order_holds=moved.order_holds,
        summary=moved.sentence(),
    )


def figures_of(prefix: str, errors: Ints, rows: Ints) -> dict[str, Any]:
    false_alarms, misses = errors.T
    return {
        f"{prefix}far": false_alarms / rows[0],
        f"{prefix}missed": misses / rows[1],
        f"{prefix}f1": f1_of(false_alarms, misses, rows[1]),
    }
