"""Our versions of tables 8-1 to 8-7 of Ritsma (2019), and what the multivariate support gains.

python benchmarks/thesis.py
"""

import itertools

import numpy as np
from equations import TANKS, tank_log
from measuring import once, print_table, seconds

import faultbound as fb
from faultbound.methods.per_step.samples import Samples, robust_sampler, standardised
from faultbound.sets import recipes
from faultbound.sets.bound import bound_of, tuned
from faultbound.sets.frame import spread_of

OSCILLATOR = fb.Plant.example("van_der_pol")
ALPHA, CLOUDS, ROWS, SEEDS = 0.01, 5, 500, 5
SETS = {
    "KNN": (recipes.KNNRecipe, {}),
    "One-class SVM": (recipes.SVMRecipe, {}),
    "Parzen, Epanechnikov": (recipes.ParzenRecipe, {"kernel": "epanechnikov"}),
    "Parzen, triangular": (recipes.ParzenRecipe, {"kernel": "triangular"}),
    "Parzen, Gaussian": (recipes.ParzenRecipe, {"kernel": "gaussian"}),
    "Superlevel": (recipes.SuperlevelRecipe, {}),
}


def log_of(plant, rows, faulty=False, seed=0):
    """Parameters are drawn afresh at each step, as in the thesis."""
    if plant is TANKS:
        return tank_log(rows, "wandering", 0.1 * faulty, seed)
    faults = ["mu*0.5"] * faulty
    return plant.simulate(rows, faults=faults, parameters="wandering", initial={"x1": 2, "x2": 0}, seed=seed)


def thesis_samples(plant, count, sampling, seed):
    """Two plain draws, and a limit that bounds all of the second. This keeps no promise at a corner."""
    rng = np.random.default_rng(seed)
    if sampling == "noise":
        return Samples(standardised(plant, count, rng), standardised(plant, count, rng), 1)
    sample = robust_sampler(plant, count, ALPHA, sampling)
    return Samples(sample(count, rng), sample(count, rng), 1)


def clouds(plant, count, sampling, log, seed):
    """Each step's training and test clouds, less the reading, and its KNN set."""
    method = fb.fit(plant=plant, method="knn", samples=count).model.method
    return list(method.step_sets(thesis_samples(plant, count, sampling, seed), log.select(plant.columns).to_numpy()))


def bounded(recipe, step):
    spread = spread_of(step.training)
    recipe = tuned(recipe, step.training[::2], step.training[1::2], spread, ALPHA, 0)
    bound = bound_of(recipe, step.training, spread)
    return bound._replace(limit=bound.scores(step.calibration).max())


def volumes_and_times(plant, count):
    """Each column is relative to its best, as in the thesis. Volumes are geometric means over the clouds."""
    steps = [clouds(plant, count, "robust", log_of(plant, 20 * seed + 2), seed)[-1] for seed in range(CLOUDS)]
    figures = []
    for (kind, options), tune in itertools.product(SETS.values(), [True, False]):
        recipe = kind(tune=tune, whiten=False, **options)
        volumes = [bounded(recipe, step).volume().value for step in steps]
        figures += [np.exp(np.mean(np.log(volumes))), seconds(lambda recipe=recipe: bounded(recipe, steps[0]))]
    figures = np.reshape(figures, (len(SETS), 4))
    for name, row in zip(SETS, figures / figures.min(axis=0), strict=True):
        yield name, f"{row[0]:.2f}", row[1], f"{row[2]:.2f}", row[3]


def confusion():
    """The detectors as they ship, which keep the promise at every corner."""
    tables = itertools.product([("oscillator", OSCILLATOR), ("tanks", TANKS)], ["knn", "superlevel"])
    for number, ((name, plant), method) in enumerate(tables, 3):
        detector, logs = fb.fit(plant=plant, method=method), [log_of(plant, ROWS + 1, faulty) for faulty in (0, 1)]
        detector.detect(logs[0].head(3))
        alarms = []
        spent = once(lambda d=detector, logs=logs, into=alarms: into.extend(d.detect(log).alarm[1:] for log in logs))
        yield f"8-{number}", name, method, f"{alarms[0].mean():.1%}", f"{1 - alarms[1].mean():.1%}", spent


def samplings():
    """KNN on the tanks: means over the seeds, under the thesis's rule and then as shipped."""
    logs = log_of(TANKS, ROWS + 1), log_of(TANKS, ROWS + 1, True)
    for sampling in "noise", "robust", "robust-ball":
        figures = []
        for seed in range(SEEDS):
            healthy, faulty = (clouds(TANKS, 500, sampling, log, seed) for log in logs)
            inside = [np.mean([step.bound.contains(np.zeros((1, 3)))[0] for step in run]) for run in (healthy, faulty)]
            shipped = fb.fit(plant=TANKS, method="knn", sampling=sampling, seed=seed)
            alarms = [shipped.detect(log).alarm[1:].mean() for log in logs]
            volume = healthy[-1].bound.volume().value * 1e9
            figures.append([1 - inside[0], inside[1], alarms[0], 1 - alarms[1], volume])
        *rates, volume = np.mean(figures, axis=0)
        yield sampling, *(f"{rate:.2%}" for rate in rates[:2]), volume, *(f"{rate:.2%}" for rate in rates[2:])


if __name__ == "__main__":
    columns = ["Volume, tuned", "Time, tuned", "Volume, heuristic", "Time, heuristic"]
    print_table(["8-1: oscillator, 500 samples", *columns], volumes_and_times(OSCILLATOR, 500))
    print_table(["8-2: tanks, 256 samples", *columns], volumes_and_times(TANKS, 256))
    print_table(["Table", "Plant", "Method", "False alarms", "Missed", "Seconds for 1,000 rows"], confusion())
    shipped = ["False alarms, as shipped", "Missed, as shipped"]
    print_table(["8-7: sampling", "False alarms", "Missed", "Volume, mm³", *shipped], samplings())
