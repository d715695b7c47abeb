"""`faultbound simulate`."""

import io
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from faultbound.base.outputs import Kind, check_outputs, whole_file
from faultbound.cli.arguments import Force, Seed, settings
from faultbound.cli.terminal import tell

_FAULT = "Such as p2*0.9@300, level1+0.01@300:600 or u1=stuck@300. May be repeated."
_PARAMETERS = "Where the plant stands within its tolerances: random, nominal, corner or wandering."


def simulate(
    plant: Annotated[Path, Argument(metavar="PLANT", help="A plant file.")],
    output: Annotated[Path, Option("--output", "-o", metavar="LOG", help="The CSV file to write.")],
    rows: Annotated[int | None, Option(help="How many. By default 1,000, or all those of --inputs.")] = None,
    inputs: Annotated[Path | None, Option(metavar="LOG", help="The inputs. By default they are random.")] = None,
    fault: Annotated[list[str] | None, Option("--fault", metavar="FAULT", help=_FAULT)] = None,
    parameters: Annotated[str, Option(metavar="HOW", help=_PARAMETERS)] = "random",
    initial: Annotated[list[str] | None, Option(metavar="STATE=VALUE", help="A state's first value.")] = None,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Simulate a plant's log, healthy or with faults."""
    from faultbound.detector.plant import Plant
    from faultbound.io.csv_output import write_csv

    start = settings(initial, "--initial")
    log = Plant.load(plant).simulate(
        rows, inputs=inputs, faults=fault or (), parameters=parameters, initial=start, seed=seed
    )
    # An earlier simulation has the same columns, and starts at 0.
    write_csv(log.clear(), header := io.BytesIO())
    kind = Kind("a simulated log of this plant", re.escape(header.getvalue() + b"0.0,"))
    check_outputs([(output, kind)], [plant, inputs], force)
    with whole_file(output) as file:
        write_csv(log, file)
    tell(f"Wrote {log.height:,} rows to {output}.")
