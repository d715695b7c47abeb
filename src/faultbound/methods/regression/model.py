"""What the history default learns, and its layout for the kernel.

Each signal has five features: its standard score z, its distances from two EWMAs of z, and |z − knot| at two knots.
Conditions add ramps, and products. A signal's regression takes a few features of the other signals.
"""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Records, Singles, aligned
from faultbound.methods.control_charts import model as charts
from faultbound.methods.control_charts.model import LANES, Charts, blocks_for, lanes_of

FAMILIES = 5
# The kernel sums so many terms at a time. Spare ones take a last feature that is always 0.
GROUP = 4


class Tuning(NamedTuple):
    """Every constant of the score that is not the charts'."""

    quick: float = 1 / 4  # the rates of the EWMAs among the features
    slow: float = 1 / 32
    freedom: float = 1.0  # ν of the leverage
    gross: float = 2.5  # so many of the history's ranges beyond it is always an alarm
    foreign: float = 1.0  # and a condition so many ranges beyond it cannot be judged
    slack: float = 2.0  # in deviations of the error that missing or rounded readings cause
    leak: float = 0.5  # in deviations: what is left of a drift in the reading that others are explained by
    stray: float = 0.3  # a correction may carry a reading so many ranges out of its history
    regularity: float = 0.12  # cycles whose periods differ by less than this share are hunting
    brevity: float = 12.0  # a cycle of so many rows counts half, as short ones agree by chance
    most_cycles: float = 4.0  # they are counted up to so many times what is hunting
    confirm: float = 0.85  # a signal goes adrift once its baseline too is at this share of the limit
    release: float = 0.5  # and is adrift until it is within this share
    between: float = 0.2  # the rate at which time between operating modes is averaged


class Inputs(NamedTuple):
    """How each signal is standardised, and what its history showed, in standard scores."""

    centre: Annotated[Floats, "signals"]
    scale: Annotated[Floats, "signals"]
    knots: Annotated[Floats, "2 signals"]
    span: Annotated[Floats, "2 signals"]
    reach: Annotated[Floats, "2 signals"]  # so many ranges outside the span, a level is in alarm, and adrift
    gap: Annotated[Floats, "2 signals"]  # between two operating modes, or of no width
    grids: Annotated[Floats, "2 signals"]  # the coarsest and finest decimal steps that the history was not rounded to
    swing: Annotated[Floats, "signals"]  # a cycle is a swing of the two EWMAs' difference beyond ± this
    cycles: Annotated[Floats, "2 signals"]  # so many regular ones are hunting, if their period is under the second


class Extras(NamedTuple):
    """Features after the signals' own. A ramp is clip((z − start) / width, 0, 1), and a product is of two features."""

    ramp_of: Annotated[Ints, "ramps", "<signals"]
    ramps: Annotated[Floats, "ramps 2"]
    factors: Annotated[Ints, "products 2", f"<{FAMILIES}*signals+ramps"]


class Terms(NamedTuple):
    """Signal j is its intercept plus the terms from `starts[j]` to `starts[j + 1]`, each a standardised feature times
    a weight. Feature f · signals + j is family f of signal j. The leverage is the terms' sum of squared features, over
    its median."""

    mean: Annotated[Floats, "features"]
    deviation: Annotated[Floats, "features"]
    feature: Annotated[Ints, "terms", "<features"]
    weight: Annotated[Floats, "terms"]
    starts: Annotated[Ints, "signals+1", "<terms+1"]
    intercept: Annotated[Floats, "signals"]
    usual_leverage: Annotated[Floats, "signals"]


class Regressions(NamedTuple):
    tuning: Tuning
    inputs: Inputs
    extras: Extras
    terms: Terms
    charts: Annotated[Charts, "residuals=signals"]

    def is_sound(self) -> bool:
        return len(self.terms.mean) == len(sources_of(self.extras, len(self.inputs.scale)))


def sources_of(extras: Extras, signals: int) -> Ints:
    """(features, 2) the signals that each feature is made of."""
    single = np.r_[np.tile(np.arange(signals), FAMILIES), extras.ramp_of]
    return np.vstack([np.column_stack([single, single]), single[extras.factors]])


_TRAITS = lanes_of(
    "knot0", "knot1", "band", "reach", "margin", "swing", "cycles", "longest",
    "intercept", "leverage", "deviation", "watched",
    *(f"{name}{f}" for name in ("mean", "gain") for f in range(FAMILIES)),
)  # fmt: skip
# Since the last restart: the features' EWMAs, and the cycle that is being timed.
_RECENT = lanes_of("quick", "slow", "side", "rows", "period", "cycles")
# `creep` is the drift that is taken off a reading before it explains others, and `filled` is what explained them
# last. `residual` and `z` are the last that were read, and `flag` is IN_ALARM, ADRIFT or 0.
# While an accepted offset is `placing`, it takes up whatever the residual's baseline moves from `home`.
_LASTING = lanes_of(
    "creep", "filled", "residual", "z", "flag", "score", "low", "high", "gap_low", "gap_high", "patience",
    "placing", "home",
)  # fmt: skip
WORK = lanes_of("z", "expected", "squares", "hunting")
FEATURES = lanes_of(*(f"f{f}" for f in range(FAMILIES)))
# `grid` is the decimal step that the readings are rounded to, where the history's were not. `trial` is the one
# that is being tried for so many `changes`.
_READINGS = np.dtype([(name, "f8") for name in ("grid", "trial", "changes", "value")])
_TOTALS = np.dtype([("rows", "i8"), ("flagged", "i8"), ("rounded", "i8"), ("between", "f8")])


class Layout(NamedTuple):
    tuning: Tuning  # in single precision
    traits: Records
    inputs: Inputs
    conditions: Ints
    gapped: Ints  # the signals that have a gap between modes
    # Features stand block by block, and then the extras that are used. Each is (source, start, 1 / width) or
    # (factor, factor), then its mean and its gain.
    ramps: Singles
    products: Singles
    sources: Ints  # (features, 2)
    gains: Singles  # (features,) squared
    place: Ints  # (terms,) of each term's feature
    weight: Singles
    starts: Ints
    charts: charts.Layout


class Lasting(NamedTuple):
    lanes: Records
    offsets: Floats  # the accepted corrections, in the log's units
    readings: Records
    totals: Records  # (1,)
    charts: charts.Memory


class Memory(NamedTuple):
    recent: Records
    age: Ints  # (1,) rows since the restart
    lasting: Lasting


class Workspace(NamedTuple):
    work: Records
    features: Singles
    blocks: Records  # the same memory
    doubt: Singles  # (signals,) the variance of what stands in for each reading
    rows: Records  # the charts'
    healthy: Singles  # (lanes,) the expected standard scores
    bands: Singles


def places_of(features: int, signals: int) -> Ints:
    """Where the kernel keeps each feature."""
    family, signal = np.divmod(np.arange(FAMILIES * signals), signals)
    extras = FAMILIES * (signals + -signals % LANES) + np.arange(features - FAMILIES * signals)
    return np.concatenate([(signal // LANES * FAMILIES + family) * LANES + signal % LANES, extras])


def layout_of(model: Regressions, conditions: Flags) -> Layout:
    inputs, extras, terms, count = model.inputs, model.extras, model.terms, len(conditions)
    places, own, ramps = places_of(len(terms.mean), count), FAMILIES * count, len(extras.ramp_of)
    mean, gain = terms.mean, 1 / terms.deviation
    fields = {
        f"{name}{f}": part[f * count :][:count]
        for name, part in [("mean", mean), ("gain", gain)]
        for f in range(FAMILIES)
    }
    fields |= {"knot0": inputs.knots[0], "knot1": inputs.knots[1]}
    fields |= {"band": np.where(conditions, np.nan, model.charts.scales[:, charts.ROW_OLD])}
    fields |= {"reach": 1 / inputs.reach[0], "margin": 1 / inputs.reach[1]}
    fields |= {"swing": inputs.swing, "cycles": 1 / inputs.cycles[0], "longest": inputs.cycles[1]}
    fields |= {"intercept": terms.intercept, "deviation": model.charts.deviation}
    fields |= {"leverage": 1 / (model.tuning.freedom + terms.usual_leverage)}
    starts, widths = extras.ramps.T
    # A ramp or a product is of features as they are standardised. z is its own standard form.
    ramp_table = np.column_stack([places[extras.ramp_of], starts, 1 / widths, mean[own:][:ramps], gain[own:][:ramps]])
    product_table = np.column_stack([places[extras.factors], mean[own + ramps :], gain[own + ramps :]])
    size = FAMILIES * (count + -count % LANES) + len(mean) - own + 1
    sources, gains = np.zeros((size, 2), np.int64), np.zeros(size, np.float32)
    sources[places], gains[places] = sources_of(extras, count), gain**2
    lengths = np.diff(terms.starts)
    ends = np.repeat(terms.starts[1:], -lengths % GROUP)
    return Layout(
        Tuning._make(map(np.float32, model.tuning)),
        blocks_for(count, _TRAITS, watched=~conditions, **fields),
        inputs,
        np.flatnonzero(conditions),
        np.flatnonzero(inputs.gap[1] > inputs.gap[0]),
        ramp_table.astype(np.float32),
        product_table.astype(np.float32),
        sources,
        gains,
        np.insert(places[terms.feature], ends, size - 1).astype(np.uint32),
        np.insert(terms.weight, ends, 0).astype(np.float32),
        np.cumsum([0, *(lengths + -lengths % GROUP)]).astype(np.uint32),
        charts.layout_of(model.charts),
    )


def first_memory(layout: Layout) -> Memory:
    inputs, count = layout.inputs, len(layout.inputs.scale)
    bounds = dict(zip(("low", "high", "gap_low", "gap_high"), (*inputs.span, *inputs.gap), strict=True))
    readings = np.zeros(count, _READINGS)
    readings["value"] = np.nan
    lanes = blocks_for(count, _LASTING, **bounds)
    lasting = Lasting(lanes, np.zeros(count), readings, np.zeros(1, _TOTALS), charts.first_memory(layout.charts))
    return Memory(blocks_for(count, _RECENT), np.zeros(1, np.int64), lasting)


def workspace_for(layout: Layout) -> Workspace:
    count, features = len(layout.inputs.scale), aligned(np.zeros(len(layout.gains), np.float32))
    blocks = features[: FAMILIES * LANES * len(layout.traits)].view(FEATURES)
    work, doubt = blocks_for(count, WORK), np.zeros(count, np.float32)
    return Workspace(
        work, features, blocks, doubt, charts.rows_for(layout.charts), *np.zeros((2, LANES * len(work)), np.float32)
    )
