"""The residual-space method on the three tanks: tables 9-1 and 9-2 of Ritsma 2019, and figure 9-3 as a table.

python benchmarks/residual_space.py [selection] [stages] [methods] [--no-superlevel]
"""

import itertools
import sys
from functools import cache

import numpy as np
from equations import TANKS, scipy_alarms, tank_log
from measuring import print_table, seconds

import faultbound as fb
from faultbound.methods.residual_space.selection import LeastSet, svm_trainer
from faultbound.methods.residual_space.veto import no_veto
from faultbound.preprocess.history import no_history
from faultbound.sets.outliers import outside

SAMPLES = 100_000
VARIANTS = {
    "residual-space": {},
    "residual-space, one member": {"members": 1},
    "residual-space, networks": {"member": "network"},
    "residual-space, PCA to 1": {"components": 1},
}


@cache
def trained():
    """The default classifier, with the samplers that it was trained from."""
    method = fb.fit(plant=TANKS, method="residual-space").model.method
    return method.simulated(no_history(len(TANKS.columns)))[0]


def selection(training):
    """Both ways learn the same classes: healthy points that the classifier accepts, and points that it refuses."""
    accepts = training.classifier.accepts
    inliers, outliers = outside(lambda x: ~accepts(x), training.healthy.draw), outside(accepts, training.propose)
    tests, trainer, batch = (inliers(20_000), outliers(20_000)), svm_trainer(training.gamma, 100.0), 25

    def error(least):
        return f"{(np.mean(~least(tests[0])) + np.mean(least(tests[1]))) / 2:.2%}"

    least = LeastSet.begun(trainer, batch, inliers(batch), outliers(batch))
    for updates in range(2, 33):
        least.update(inliers, outliers)
        if updates in (2, 4, 8, 16, 32):
            random = LeastSet.begun(trainer, batch, inliers(updates * batch), outliers(updates * batch))
            yield 2 * batch * updates, error(least), error(random)


def stages(training):
    staged = training.classifier
    plain = staged._replace(first_stage=no_veto(staged.projection.dimensions))
    for name, points in ("Healthy", training.healthy.draw(SAMPLES)), ("Random", training.propose(SAMPLES)):
        times = [1e6 * seconds(lambda c=c, points=points: c.accepts(points)) / SAMPLES for c in (plain, staged)]
        yield name, *times, int(np.sum(plain.accepts(points) != staged.accepts(points)))


def methods():
    ends = ([p.value - p.margin, p.value + p.margin] for p in TANKS.parameters.values())
    corners = [dict(zip(TANKS.parameters, corner, strict=True)) for corner in itertools.product(*ends)]
    healthy = [tank_log(5000, corner, seed=seed) for seed, corner in enumerate(corners)]
    wandering, faulty = tank_log(50_000, "wandering"), tank_log(5000, "wandering", 0.1)
    baseline = seconds(lambda: scipy_alarms(wandering.head(500))) / 500
    # The superlevel set solves a linear programme on each row, so it gets few of them.
    slow = [] if "--no-superlevel" in sys.argv else [("superlevel", {"method": "superlevel"}, 50)]
    variants = [(name, {"method": "residual-space", **options}, None) for name, options in VARIANTS.items()]
    for name, options, rows in [*slow, ("knn", {"method": "knn"}, None), *variants, ("auto", {}, None)]:
        detector, timed = fb.fit(plant=TANKS, **options), wandering[:rows]
        worst = max(detector.detect(log[:rows]).alarm.mean() for log in healthy)
        missed = 1 - detector.detect(faulty[199:][: rows and 5 * rows]).alarm[1:].mean()
        each = seconds(lambda detector=detector, timed=timed: detector.detect(timed).alarm) / len(timed)
        yield name, f"{worst:.2%}", f"{missed:.1%}", 1e6 * each, baseline / each


if __name__ == "__main__":
    wanted = [word for word in sys.argv[1:] if not word.startswith("-")] or ["selection", "stages", "methods"]
    if "selection" in wanted:
        print_table(["Training samples", "Error, selective", "Error, random"], selection(trained()))
    if "stages" in wanted:
        print_table(["Points", "µs, members alone", "µs, with the first stage", "Verdicts changed"], stages(trained()))
    if "methods" in wanted:
        header = ["Method", "False alarms, worst corner", "10% clog missed", "µs a row", "Times the SciPy loop"]
        print_table(header, methods())
