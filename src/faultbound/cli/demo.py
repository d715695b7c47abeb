"""`faultbound demo`."""

import io
import re
from pathlib import Path
from typing import Annotated

from typer import Option

from faultbound.base.outputs import EVENTS, MODEL, REPORT, Kind, check_outputs, make_folder, whole_file
from faultbound.cli.arguments import Force
from faultbound.cli.terminal import show, show_table, tell

_CLOG = "p2*0.9@4000"
_REPORT = "demo-report.html"


def demo(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="A folder for its files.")] = None,
    force: Force = False,
) -> None:
    """Simulate three tanks with a pipe that clogs, and find it."""
    tell("Three tanks in a row, each pipe known within 3%. At 4,000 s the middle pipe (p2) clogs by 10%.")
    tell("The first run compiles the detector, which takes a while. Later runs start at once.")
    from importlib.resources import files

    import numpy as np

    from faultbound.detector.fit import fit
    from faultbound.detector.plant import Plant
    from faultbound.io.csv_output import write_csv
    from faultbound.io.table import Table
    from faultbound.numerics.jit import cache_folder

    plant = Plant.example("three_tank")
    pumps = {"u1": np.repeat(np.resize([3.2e-5, 2.7e-5, 3.6e-5], 20), 300), "u2": np.repeat([2e-5, 1.4e-5] * 4, 750)}
    log = plant.simulate(inputs=pumps, faults=_CLOG, initial={"h1": 0.36, "h2": 0.255, "h3": 0.15})
    detector = fit(plant=plant, far="1%")
    result = detector.detect(Table(log, "Three tanks, simulated", "time"))
    show("\n" + "\n".join(detector.promise.sentences(plant.dt)) + "\n")
    show_table(result.events)
    show(f"\n{detector.evaluate(log, label='fault')}")
    if output is None:  # the cache is ours, so no file of the user's is replaced and none piles up
        report = result.report(cache_folder() / _REPORT, force=True)
        tell(f"\nOpen the report in a browser: {report.resolve().as_uri()}")
        return
    make_folder(output)
    names = ["demo-tanks.toml", "demo-log.csv", "demo-events.csv", "demo-model.fb"]
    source = (files("faultbound.plant") / "examples" / "three_tank.toml").read_bytes()
    write_csv(log.clear(), header := io.BytesIO())
    own = [Kind("the demo's plant", re.escape(source) + rb"\Z"), Kind("the demo's log", re.escape(header.getvalue()))]
    kinds = zip([*names, _REPORT], [*own, EVENTS, MODEL, REPORT], strict=True)
    check_outputs([(output / name, kind) for name, kind in kinds], force=force)
    with whole_file(output / names[0]) as file:
        file.write(source)
    for name, frame in zip(names[1:], [log, result.events], strict=False):
        with whole_file(output / name) as file:
            write_csv(frame, file)
    detector.save(output / names[3])
    report = result.report(output / _REPORT, force=force)
    tell(f"\nWrote {', '.join(names)} in {output}.", f"Open the report in a browser: {report}")
