"""`Plant`, the public face of a plant's equations."""

import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl
import tomlkit
from pydantic import PrivateAttr, ValidationError
from tomlkit.items import InlineTable, Item

from faultbound.base.errors import InputError, suggestion
from faultbound.base.outputs import PLANT_MARK, PathLike, whole_file
from faultbound.base.schemas import Names, checked, explain
from faultbound.io.period_lists import Periods
from faultbound.io.sources import Data, open_tables
from faultbound.io.table import Reading
from faultbound.plant.definition import Definition, with_rough_defaults
from faultbound.plant.history import healthy_history
from faultbound.plant.simulation import simulate
from faultbound.preprocess.labels import find_labels
from faultbound.preprocess.periods import open_history

if TYPE_CHECKING:
    from faultbound.plant.identification.report import Identification

MOST_BYTES = 1_000_000
# Other healthy runs reach a little further than those at hand.
MARGIN = 1.25
_EXAMPLES = ("three_tank", "van_der_pol")


@dataclass(frozen=True)
class _Origin:
    """Where a plant came from. Plants that say the same are equal, whatever their origins."""

    text: str = field(default="", compare=False)
    keys: Mapping[str, Any] = field(default_factory=dict, compare=False)
    identification: "Identification | None" = field(default=None, compare=False)


class Plant(Definition):
    """A plant's equations. The keywords are the keys of a plant file, with dictionaries for its tables."""

    _origin: _Origin = PrivateAttr(default_factory=_Origin)

    def __init__(self, /, **keys: Any) -> None:
        try:
            super().__init__(**keys)
        except ValidationError as error:
            message = explain(error, Definition)
            if message.endswith((".tolerance' is missing. Add it.", ".noise' is missing. Add it.")):
                message += " `faultbound identify` can find it from logs, as can Plant.load(path, rough=True).identify."
            raise InputError(message) from None

    @classmethod
    @checked
    def load(cls, path: PathLike, *, rough: bool = False) -> Self:
        """Read a plant file. No code in it is ever run.

        For `identify`, a `rough` one needs no tolerance or noise.
        """
        try:
            with Path(path).open("rb") as file:
                content = file.read(MOST_BYTES + 1)
            if len(content) > MOST_BYTES:
                raise InputError(f"a plant file may have at most {MOST_BYTES:,} bytes.")
            keys = tomllib.loads(text := content.decode("utf-8-sig"))
            plant = cls(**(with_rough_defaults(keys) if rough else keys))
            plant._origin = _Origin(text, plant.model_dump(mode="json", exclude_defaults=True))
            return plant
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save the plant file as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None

    @classmethod
    @checked
    def example(cls, name: str) -> Self:
        """A plant that ships with faultbound: "three_tank" or "van_der_pol"."""
        if name not in _EXAMPLES:
            raise InputError(f"There is no example {name!r}. {suggestion(name, _EXAMPLES)}")
        with as_file(files("faultbound.plant") / "examples" / f"{name}.toml") as path:
            return cls.load(path)

    @checked
    def save(self, path: PathLike) -> None:
        """Write a plant file, with the comments and layout of the one that this plant came from."""

        text = toml_of(self, self._origin.text, self._origin.keys)
        if self._origin.identification and not text.startswith(PLANT_MARK):
            text = PLANT_MARK + text
        with whole_file(path) as file:
            file.write(text.encode())

    @checked
    def identify(
        self,
        data: Data,
        *,
        hold: Names = (),
        margin: float = MARGIN,
        label: Periods = None,
        healthy: object = None,
        exclude: Periods = None,
        between: Periods = None,
        running: str | None = None,
        reading: Reading | None = None,
        **read_options: Any,
    ) -> Self:
        """A new plant, with the parameters, noise and tolerances that healthy logs show. See its `identification`.

        Args:
            data: A log, or a list of separate runs, in any form that `fit` takes.
            hold: Parameters that keep their value and tolerance.
            margin: A factor on the narrowest tolerances that cover the logs.
            label: A column that marks faulty rows, which are left out. It and the other arguments are as in `fit`.
        """
        from faultbound.plant.identification.identify import identify

        if healthy is not None and label is None:
            raise InputError("healthy= (--healthy) names a label, so it needs label= (--label) too.")
        reading = (reading or Reading()).updated(**read_options)
        tables, label = open_history(data, reading, self.columns, label, healthy, exclude, between)
        labels = None if label is None else find_labels(tables, label, healthy)
        history, notes = healthy_history(self, tables, labels, running)
        found, identification = identify(self, history, [hold] if isinstance(hold, str) else hold, margin, notes)
        fitted = type(self)(**found.model_dump())
        fitted._origin = _Origin(self._origin.text, self._origin.keys, identification)
        return fitted

    @property
    def identification(self) -> "Identification":
        """How well a plant from `identify` fits its logs, and what they left open."""
        if self._origin.identification is None:
            raise AttributeError("Only a plant that `identify` has returned has an identification.")
        return self._origin.identification

    @checked
    def simulate(
        self,
        rows: int | None = None,
        *,
        inputs: Data = None,
        faults: Names = (),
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


def toml_of(plant: Definition, source: str, was: Mapping[str, Any]) -> str:
    """`was` holds the keys that `source` stood for. Only those that have changed since are rewritten."""
    document = tomlkit.parse(source)
    _update(document, was, plant.model_dump(mode="json", exclude_defaults=True), depth=0)
    text = tomlkit.dumps(document)
    # A layout that cannot take the changes is given up, and never the numbers.
    return text if not source or _says(text, plant) else toml_of(plant, "", {})


def _update(table: MutableMapping[str, Any], was: Mapping[str, Any], keys: Mapping[str, Any], depth: int) -> None:
    for key, value in keys.items():
        if isinstance(value, dict):
            if key not in table and depth > 0:
                table[key] = _inline(value)
            else:
                table.setdefault(key, {})
                before = list(entry := table[key])
                _update(entry, was.get(key, {}), value, depth + 1)
                if isinstance(entry, InlineTable) and list(entry) != before:  # its spacing would be left ragged
                    table[key] = _inline(entry)
        elif key not in table or was.get(key) != value:
            table[key] = value
    for key in was.keys() - keys.keys():
        table.pop(key, None)


def _inline(table: Mapping[str, Any]) -> Item:
    """{ key = value, ... }, with each value spelled as it was."""
    items = {key: _inline(part) if isinstance(part, dict) else tomlkit.item(part) for key, part in table.items()}
    pairs = (f"{tomlkit.key(key).as_string()} = {item.as_string()}" for key, item in items.items())
    return tomlkit.value(f"{{ {', '.join(pairs)} }}")


def _says(text: str, plant: Definition) -> bool:
    try:
        return Definition(**tomllib.loads(text)).model_dump() == plant.model_dump()
    except ValueError:
        return False
