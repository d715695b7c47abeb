"""`Plant`, the public face of a plant's equations."""

import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import ValidationError

from faultbound.base.errors import InputError, suggestion
from faultbound.base.schemas import explain
from faultbound.base.writing import PathLike
from faultbound.logs.sources import Data, open_tables
from faultbound.logs.table import Reading
from faultbound.plant.definition import Definition
from faultbound.plant.simulation import simulate

MOST_BYTES = 1_000_000
_EXAMPLES = ("three_tank", "van_der_pol")


class Plant(Definition):
    """A plant's equations. The keywords are the keys of a plant file, with dictionaries for its tables."""

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            raise InputError(explain(error, Definition)) from None

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a plant file. No code in it is ever run."""
        try:
            with Path(path).open("rb") as file:
                content = file.read(MOST_BYTES + 1)
            if len(content) > MOST_BYTES:
                raise InputError(f"a plant file may have at most {MOST_BYTES:,} bytes.")
            return cls(**tomllib.loads(content.decode("utf-8-sig")))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save the plant file as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None

    @classmethod
    def example(cls, name: str) -> Self:
        """A plant that ships with faultbound: "three_tank" or "van_der_pol"."""
        if name not in _EXAMPLES:
            raise InputError(f"There is no example {name!r}. {suggestion(name, _EXAMPLES)}")
        with as_file(files("faultbound.plant") / "examples" / f"{name}.toml") as path:
            return cls.load(path)

    def simulate(
        self,
        rows: int | None = None,
        *,
        inputs: Data = None,
        faults: str | Sequence[str] = (),
        parameters: str | Mapping[str, float] = "random",
        initial: Mapping[str, float] | None = None,
        seed: int = 0,
    ) -> pl.DataFrame:
        """A log with `time`, the inputs, the outputs, and a label `fault` that is "normal" on healthy rows.

        Args:
            rows: How many. The default is 1,000, or all the rows of `inputs`.
            inputs: A log that holds the inputs. Without one they are random steps within their ranges.
            faults: Such as "p2*0.9@300", "level1+0.01@300:600" or "u1=stuck@300". A faulty input is logged as
                commanded, and a faulty sensor as it reads.
            parameters: Where the healthy plant stands within its tolerances: at a "random" point, at the
                "nominal" one, at a "corner", "wandering" from row to row, or at given values.
            initial: First values of states, where the plant's own `initial` or `range` will not do.
        """
        table = None if inputs is None else open_tables(inputs, Reading(), self.columns)[0]
        faults = [faults] if isinstance(faults, str) else faults
        return simulate(self, rows, table, faults, parameters, initial or {}, seed)
