"""From rough values and healthy logs to a plant's parameters, noise and tolerances."""

import math
from collections.abc import Collection

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError, listed, suggestion
from faultbound.plant.compiled import compile_plant
from faultbound.plant.definition import UNSTATED_NOISE, Definition
from faultbound.plant.identification.certainty import Certainty, certainty_of
from faultbound.plant.identification.coverage import cover
from faultbound.plant.identification.likelihood import Likelihood, gain
from faultbound.plant.identification.offsets import offsets_as_parameters, offsets_restored
from faultbound.plant.identification.replay import blank_spikes
from faultbound.plant.identification.report import Identification, forecasts_of, report
from faultbound.plant.identification.timings import timings_of, with_timings
from faultbound.plant.identification.unknowns import Numbers, first_noise, unknowns_of, with_numbers
from faultbound.preprocess.history import History

_READINGS_PER_UNKNOWN = 20
# The search runs the observer once for each unknown in each round. It gets this many rows, over the product of
# states and unknowns, within these ends, and in about so many pieces. The tolerances always cover every row.
_SEARCH_WORK, _SEARCH_ROWS, _PIECES = 1_000_000, (3_000, 30_000), 8
_FIRST_ROUNDS = 10
# A dead time's grid has this many points, and spans this ratio. One within this share of a row of a whole is whole.
_SCANNED, _SCANNED_RATIO, _WHOLE = 24, 12.0, 0.03
# A disturbance must gain this much log-likelihood, which chance does about once in 10,000 tries.
_WORTH_A_DISTURBANCE = 7.0
# The observer never quite trusts the equations, which makes the sensors' noise come out 2.5% to 5% low.
_NOISE_ALLOWANCE = 1.04
_STANDARD_ERRORS = 3.0
# Logs fit unevenly if covering them takes this many times the usual noise.
_UNEVEN = 3.0
# Equations explain nothing if they save less than this share of a naive forecast's squared error, in logs that
# move by this many times their noise.
_LEAST_SKILL, _MOVING = 0.05, 10.0
_REMEDY = "Check the equations, the units and the columns, or start from closer values."


def identify(
    draft: Definition, history: History, hold: Collection[str], margin: float, notes: list[str]
) -> tuple[Definition, Identification]:
    plant = offsets_as_parameters(draft)
    _check(plant, history, hold, margin)
    pieces = _sample(plant, history)
    likelihood = Likelihood(unknowns_of(plant, pieces, hold), pieces)
    point = _estimate(likelihood)
    if spikes := blank_spikes(likelihood.unknowns.plant_at(point), history.pieces()):
        notes = [*notes, f"Left out {spikes:,} lone readings that lie far from their neighbours."]
        point = _estimate(likelihood)
    if forecasts_of(likelihood.unknowns.plant_at(point), pieces).skill.max() < _LEAST_SKILL and _moves(plant, pieces):
        raise InputError(
            "The fit did not converge: at the best values found, the equations forecast the logs no better than "
            f"their mean or their last reading does. {_REMEDY}"
        )
    certainty = certainty_of(likelihood, point)
    unknowns, p = likelihood.unknowns, len(plant.parameters)
    kept = certainty.unseen | ~unknowns.free[:p]
    if certainty.unseen.any():  # those go back to their given values, so the rest must suit them
        point[:p][kept] = unknowns.start[:p][kept]
        point, _ = likelihood.maximised(point, np.r_[~kept, unknowns.free[p:]], "Refining them")
    numbers = _noise(Likelihood(unknowns, pieces, drifting=True), point)
    usual, numbers = numbers.noises, _tolerances(plant, history, numbers, certainty, kept, margin)
    if rough := [name for name, raised in zip(plant.outputs, numbers.noises / usual, strict=True) if raised > _UNEVEN]:
        notes = [
            *notes,
            f"Some rows of {listed(rough)} fit far worse than the rest, and the noise was raised to cover them. "
            "If they are not healthy, leave them out with a label.",
        ]
    fitted = _rounded(plant, numbers, kept)
    if len(history.runs()) == 1 and not kept.all():
        notes = [*notes, "The tolerances cover one run. If the plant differs from day to day, add logs of other days."]
    found = report(plant, fitted, certainty, forecasts_of(fitted, pieces), notes)
    return offsets_restored(fitted, draft), found


def _check(plant: Definition, history: History, hold: Collection[str], margin: float) -> None:
    known = [*plant.parameters, *(timing.name for timing in timings_of(plant))]
    for name in hold:
        if name not in known:
            raise InputError(f"Cannot hold {name!r}: it is no parameter or timing. {suggestion(str(name), known)}")
    if not (isinstance(margin, int | float) and 1 <= margin <= 100):
        raise InputError(f"margin is a factor on the tolerances, from 1 to 100, not {margin!r}.")
    counts = sum((np.sum(~np.isnan(piece[plant.warm_up :]), axis=0) for piece in history.pieces()), start=0)
    counts = np.broadcast_to(counts, len(plant.columns))
    needed = math.ceil(_READINGS_PER_UNKNOWN * _unknown_count(plant) / len(plant.outputs))
    if (most := counts[len(plant.inputs) :].max()) < needed:
        raise InputError(f"The logs have {most:,} usable rows, and this plant needs {needed:,}. Give longer logs.")
    if scarce := [name for name, count in zip(plant.columns, counts, strict=True) if count < _READINGS_PER_UNKNOWN]:
        raise InputError(f"The logs have hardly any values of {listed(scarce)}. Give logs that hold them.")


def _unknown_count(plant: Definition) -> int:
    return len(plant.parameters) + len(plant.states) + len(plant.outputs) + len(timings_of(plant))


def _sample(plant: Definition, history: History) -> list[Floats]:
    """All of a short history. Of a long one, the pieces in which each output moves most, and others evenly."""
    rows = int(np.clip(_SEARCH_WORK / (max(len(plant.states), 1) * _unknown_count(plant)), *_SEARCH_ROWS))
    if len(history) <= rows:
        return list(history.pieces())
    pieces = [part for piece in history.pieces() for part in np.array_split(piece, -(-len(piece) * _PIECES // rows))]
    spreads = [np.ma.masked_invalid(piece[:, len(plant.inputs) :]).std(axis=0).filled(-1) for piece in pieces]
    evenly = np.linspace(0, len(pieces) - 1, max(len(pieces) * rows // len(history), 2)).astype(int)
    return [pieces[index] for index in np.union1d(np.argmax(spreads, axis=0), evenly)]


def _estimate(likelihood: Likelihood) -> Floats:
    """First the parameters alone, under large disturbances. Then everything."""
    unknowns = likelihood.unknowns
    readings = sum(np.sum(~np.isnan(piece[:, len(unknowns.plant.inputs) :])) for piece in likelihood.pieces)
    if np.count_nonzero(likelihood.errors(unknowns.start).scales) < readings / 4:
        raise InputError(
            "The fit cannot start: at the starting values, the equations give no number on most rows. Check their "
            "domain and the states' ranges, or raise `substeps`."
        )
    point, parameters = _scan_delays(likelihood, unknowns.start), unknowns.free & ~unknowns.is_noise
    if parameters.any():
        point, _ = likelihood.maximised(point, parameters, "Finding the parameters", _FIRST_ROUNDS)
    point = _scan_delays(likelihood, point)
    point, settled = likelihood.maximised(point, unknowns.free, "Refining them")
    if not settled:
        raise InputError(f"The fit did not converge: the search ended short of the best values. {_REMEDY}")
    return point


def _scan_delays(likelihood: Likelihood, point: Floats) -> Floats:
    """The likelihood has many peaks along a dead time, so each is tried on a grid, and then on a finer one."""
    unknowns, dt = likelihood.unknowns, likelihood.unknowns.plant.dt
    for index, timing in enumerate(timings_of(unknowns.plant), len(point) - len(unknowns.longest)):
        if timing.kind != "delay" or not unknowns.free[index]:
            continue
        errors, longest = likelihood.errors(point), unknowns.longest[index - len(point)] / dt
        low, high = longest / _SCANNED_RATIO, longest
        while True:
            for rows in np.unique(np.floor(np.linspace(low, high, _SCANNED)) + 0.5):
                trial = np.where(np.arange(len(point)) == index, np.log(rows * dt), point)
                if rows < longest and gain(errors, tried := likelihood.errors(trial)) > 0:
                    point, errors = trial, tried
            if (step := (high - low) / (_SCANNED - 1)) <= 1:
                break
            low, high = max(np.exp(point[index]) / dt - step, 0.0), np.exp(point[index]) / dt + step
    return point


def _moves(plant: Definition, pieces: list[Floats]) -> bool:
    """Whether any signal moves far beyond its noise, as seen or as stated. At rest there is nothing to forecast."""
    columns = np.concatenate(pieces).T
    stated = np.array(
        [0.0] * len(plant.inputs) + [o.noise.spread * (not o.noise.relative) for o in plant.outputs.values()]
    )
    noises = np.minimum(
        [first_noise(column)[0] for column in columns], np.where(stated > UNSTATED_NOISE, stated, np.inf)
    )
    return bool(np.any(np.nanstd(columns, axis=1) > _MOVING * noises))


def _noise(likelihood: Likelihood, point: Floats) -> Numbers:
    """The noise, once drift is left to the tolerances, and with only the disturbances that the logs demand."""
    unknowns = likelihood.unknowns
    point, _ = likelihood.maximised(point, unknowns.free & ~unknowns.is_parameter, "Measuring the noise")
    errors = likelihood.errors(point)
    for index in len(unknowns.sizes) + np.arange(len(unknowns.plant.states)):
        without = np.where(np.arange(len(point)) == index, -np.inf, point)
        if gain(errors, others := likelihood.errors(without)) > -_WORTH_A_DISTURBANCE:
            point, errors = without, others
    numbers = unknowns.numbers(point)
    rows = numbers.seconds / unknowns.plant.dt
    whole = (abs(rows - rows.round()) < _WHOLE) & np.array(
        [t.kind == "delay" for t in timings_of(unknowns.plant)], np.bool_
    )
    seconds = np.where(whole, rows.round() * unknowns.plant.dt, [float(f"{time:.4g}") for time in numbers.seconds])
    held = ~unknowns.free[len(point) - len(seconds) :]
    return numbers._replace(noises=_NOISE_ALLOWANCE * numbers.noises, seconds=np.where(held, unknowns.longest, seconds))


def _tolerances(
    plant: Definition, history: History, numbers: Numbers, certainty: Certainty, kept: Flags, margin: float
) -> Numbers:
    """Twice over, since a new centre and more noise change what the observer sees."""
    runs: dict[int, list[Floats]] = {}
    for stretch in history.stretches:
        runs.setdefault(stretch.run, []).append(history.values[stretch.rows])
    given, margins = np.array([(p.value, p.margin) for p in plant.parameters.values()]).reshape(-1, 2).T
    numbers, probes = numbers._replace(values=np.where(kept, given, numbers.values)), numbers.margins
    least = np.where(kept, margins, _STANDARD_ERRORS * certainty.doubts) / probes
    twins = compile_plant(plant).quantities["twin"][: len(plant.states)]
    for centred in (False, True):
        found = cover(with_numbers(plant, numbers), list(runs.values()), least, kept, centred)
        disturbances = numbers.disturbances * np.where(twins >= 0, found.inflations[twins], found.inflations.max())
        values = numbers.values + found.shifts * probes
        numbers = Numbers(values, probes, disturbances, numbers.noises * found.inflations, numbers.seconds)
    return numbers._replace(margins=np.maximum(margin * found.tolerances, 1) * probes)


def _rounded(plant: Definition, numbers: Numbers, kept: Flags) -> Definition:
    """Numbers fit to be read. A tolerance stays a percentage if it was one, and a value is good to 1% of it."""
    keys = with_timings(plant, numbers.seconds.tolist()).model_dump()
    for parameter, value, margin, keep in zip(keys["parameters"].values(), *numbers[:2], kept, strict=True):
        if not keep:
            parameter["value"] = value = round(float(value), 2 - math.floor(math.log10(margin)))
            relative = isinstance(parameter["tolerance"], str) and margin < abs(value)
            parameter["tolerance"] = f"{_up(100 * margin / abs(value)):g}%" if relative else _up(margin)
    for state, sd in zip(keys["states"].values(), numbers.disturbances, strict=True):
        state["disturbance"] = (
            {"sd": float(f"{sd:.3g}"), "memory": (state["disturbance"] or {}).get("memory")} if sd else None
        )
    for (name, output), sd in zip(keys["outputs"].items(), numbers.noises, strict=True):
        size = f"{100 * sd:.3g}%" if plant.outputs[name].noise.relative else float(f"{sd:.3g}")
        output["noise"] |= {"sd": size, "bound": None}
    return Definition(**keys)


def _up(size: float) -> float:
    """Rounded up to two figures."""
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{math.ceil(size / unit) * unit:.2g}")
