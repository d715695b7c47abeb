"""Faults of a plant's actuators, sensors and parameters to try a method on, simulated under its own controllers."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError
from faultbound.plant.definition import Definition
from faultbound.plant.faults import Fault
from faultbound.plant.identification.replay import beliefs
from faultbound.plant.rig import Run
from faultbound.plant.simulation import Simulator, held
from faultbound.preprocess.history import History
from faultbound.scoring.injection import FAULT_ROWS, TRIALS, Experiment, windows_of

# Faults are tried from this share of their scale up to this many times it. A parameter may lose this share at most.
_LEAST, _MOST, _LARGEST_LOSS = 1e-5, 2.0, 0.95


def faults_of(plant: Definition, history: History, seed: int) -> Experiment:
    """Without a log, each trial is a healthy plant at a random place in its tolerances, under random inputs. With one,
    a stretch of the log gains the difference that the fault makes to a simulation from the observer's state.
    Signals that are not in the equations are missing, and are not tried."""
    simulator, rng, rows = Simulator(plant), np.random.default_rng(seed), FAULT_ROWS + plant.warm_up
    own, others = len(plant.columns), history.values.shape[1] - len(plant.columns)
    if history.stretches:
        logs = [log[:, :own].copy() for log in windows_of(history, rows)]
        runs = [_run_from(simulator, log, rng) for log in logs]
        healthy = [simulator.log(run.with_faults(plant, []))[0] for run in runs]
        onset = 0
    else:
        runs, onset = [simulator.draw(2 * rows, None, "random", {}, rng) for _ in range(TRIALS)], rows
        healthy = [simulator.log(run.with_faults(plant, []))[0] for run in runs]
        logs = [log.copy() for log in healthy]
        for log in logs:
            simulator.measure_inputs(log, rng)
    usable = [trial for trial, log in enumerate(healthy) if np.isfinite(log).all()]
    if not usable:
        raise InputError(
            f"Faults cannot be tried on {plant.name!r}, as its simulation gives no finite numbers. Check its ranges, "
            "`initial` values and loops, or give a log."
        )
    names = [*plant.inputs, *plant.outputs, *plant.parameters]
    kinds = ["inputs"] * len(plant.inputs) + ["outputs"] * len(plant.outputs) + ["parameters"] * len(plant.parameters)

    def steps(trial: int, cause: int, size: float) -> Floats:
        trial, cause = usable[trial % len(usable)], cause if cause < own else cause - others
        if parameter := kinds[cause] == "parameters" and plant.parameters[names[cause]]:
            crosses = parameter.margin < abs(parameter.value) and size / parameter.value < -_LARGEST_LOSS
            size = -size if crosses else size
        fault = Fault(names[cause], slice(onset, None), offset=size, table=kinds[cause])
        faulty, log = simulator.log(runs[trial].with_faults(plant, [fault] if size else []))[0], logs[trial].copy()
        log[len(log) - len(faulty) :] += np.where(abs(faulty) < 1e30, faulty - healthy[trial], np.nan)
        return np.hstack([log, np.full((len(log), others), np.nan)]) if others else log

    scales = _scales(simulator, np.concatenate([logs[trial] for trial in usable]))
    least = _LEAST * scales
    least[own:] += [parameter.margin / 2 for parameter in plant.parameters.values()]
    least, scales = (np.insert(sizes, own, np.full(others, np.nan)) for sizes in (least, scales))
    return Experiment(steps, least, _MOST * scales, scales)


def _run_from(simulator: Simulator, log: Floats, rng: np.random.Generator) -> Run:
    plant, onset = simulator.plant, len(log) // 2
    state, _ = list(beliefs(plant, log[: onset + 1], onset))[-1]
    initial = {name: value for name, value in zip(plant.states, state.tolist(), strict=False) if np.isfinite(value)}
    return simulator.draw(len(log) - onset, held(log)[onset:], "nominal", initial, rng)


def _scales(simulator: Simulator, log: Floats) -> Floats:
    """A signal's range, or what the log shows of it. A parameter's value, or ten tolerances if that is more."""
    plant, at, quantities = simulator.plant, simulator.equations.at, simulator.equations.quantities
    signals, values = quantities[np.r_[at.inputs : at.disturbances, at.outputs : at.rows]], np.ma.masked_invalid(log)
    seen = np.maximum(values.max(axis=0) - values.min(axis=0), abs(values).max(axis=0) / 2).filled(0)
    widths = np.where(np.isfinite(signals["low"]), signals["high"] - signals["low"], seen)
    widths = np.maximum(widths, 100 * signals["noise"] * ~signals["relative"])
    sizes = np.r_[widths, [max(abs(p.value), 10 * p.margin) for p in plant.parameters.values()]]
    return np.where(sizes > 0, sizes, 1.0)
