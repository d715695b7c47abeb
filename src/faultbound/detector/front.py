"""The decision stage's view of a Pareto front: its members, how it carries over to new rows, and its coefficients."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from faultbound.alarms.picking import offer_of
from faultbound.alarms.promise import percent
from faultbound.base.arrays import Ints
from faultbound.detector.model import Model
from faultbound.detector.picking import pareto_of
from faultbound.methods.pareto.carrying import carried, validation_errors
from faultbound.methods.pareto.objectives import f1_of
from faultbound.methods.pareto.training import Members

_SPREAD = {"least": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "most": 1}


@dataclass(frozen=True)
class Front:
    """docs/pareto.md describes each column. Members are numbered from 1, from few false alarms to few misses."""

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


def front_of(model: Model) -> Front:
    choice, card = pareto_of(model).options, model.card
    members: Members = model.parameters
    errors, rows = validation_errors(members)
    moved, count = carried(members), len(errors)
    offers = [offer_of(members, k, choice, card.promise.target, card.delays) for k in range(count)]
    table = {
        "member": np.arange(1, count + 1),
        **_figures("train_", members.errors, members.trained_on),
        **_figures("valid_", errors, rows),
        "shift": moved.shifts,
        "limit": [offer.limit for offer in offers],
        **_figures("", np.array([(offer.false_alarms, offer.misses) for offer in offers]), rows),
        "under_ceiling": [not offer.over_ceiling for offer in offers],
        "in_region": [not offer.outside for offer in offers],
        "picked": np.arange(count) == members.picked,
    }
    slopes = members.coefficients[:, 1:]
    spread = {
        "signal": [signal.name for signal in card.job.log.signals],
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


def _figures(prefix: str, errors: Ints, rows: Ints) -> dict[str, object]:
    false_alarms, misses = errors.T
    return {
        f"{prefix}far": false_alarms / rows[0],
        f"{prefix}missed": misses / rows[1],
        f"{prefix}f1": f1_of(false_alarms, misses, rows[1]),
    }
