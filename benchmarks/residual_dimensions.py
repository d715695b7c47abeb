"""How the residual-space method fares with size: ever longer rows of tanks, with one pipe 15% clogged.

python benchmarks/residual_dimensions.py [TANKS...]
"""

import sys

import numpy as np
from measuring import print_table

import faultbound as fb

VARIANTS = {"SVMs": {}, "Networks": {"member": "network"}, "SVMs after PCA": {"components": 3}}
PIPE, FLOW, HEAD = 2.25e-5, 3e-5, 0.09


def row_of_tanks(count):
    drops = [*(f"(h{i} - h{i + 1})" for i in range(count - 1)), f"h{count - 1}"]
    flows = ["pump", *(f"p{i} * sign({drop}) * sqrt(19.62 * abs({drop}))" for i, drop in enumerate(drops))]
    levels = [HEAD * (count - i) for i in range(count)]
    return fb.Plant(
        dt=1.0,
        integrator="euler",
        parameters={f"p{i}": {"value": PIPE, "tolerance": "3%"} for i in range(count)},
        inputs={"pump": {"range": [0, 1e-4]}},
        states={
            f"h{i}": {
                "derivative": f"({flows[i]} - {flows[i + 1]}) / 0.0154",
                "range": [max(level - 0.3, 0), level + 0.3],
                "initial": level,
            }
            for i, level in enumerate(levels)
        },
        outputs={f"level{i}": {"equals": f"h{i}", "noise": {"sd": 3e-5, "bound": 9e-5}} for i in range(count)},
    )


def measure(count):
    plant, pump = row_of_tanks(count), {"pump": np.full(3000, FLOW)}
    zigzag = {f"p{i}": PIPE * (1 + 0.03 * (-1) ** i) for i in range(count)}
    healthy = [plant.simulate(inputs=pump, parameters=how, seed=s) for s, how in enumerate([zigzag, *["corner"] * 4])]
    faulty = plant.simulate(inputs=pump, parameters="wandering", faults=f"p{count // 2}*0.85")
    for name, options in VARIANTS.items():
        detector = fb.fit(plant=plant, method="residual-space", **options)
        worst = max(detector.detect(log).alarm.mean() for log in healthy)
        missed = 1 - detector.detect(faulty).alarm[200:].mean()
        yield count, name, detector.model.parameters.classifier.projection.dimensions, f"{worst:.2%}", f"{missed:.1%}"


if __name__ == "__main__":
    counts = map(int, sys.argv[1:] or [3, 6, 10])
    header = ["Tanks", "Members", "Dimensions", "False alarms, worst plant", "Missed"]
    print_table(header, (row for count in counts for row in measure(count)))
