"""`Plant`, the public face of a plant's equations."""

import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field, replace
from importlib.resources import as_file, files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl
import tomlkit
from pydantic import PrivateAttr, ValidationError
from tomlkit.items import InlineTable, Item

from faultbound.base.errors import InputError, listed, suggestion
from faultbound.base.outputs import PLANT_MARK, PathLike, whole_file
from faultbound.base.schemas import Names, checked, explain
from faultbound.io.period_lists import Periods
from faultbound.io.sources import Data, open_tables
from faultbound.io.table import Reading
from faultbound.plant.definition import ROUGH_TOLERANCE, Definition, with_rough_defaults
from faultbound.plant.history import healthy_history
from faultbound.plant.simulation import simulate
from faultbound.plant.state_space import Entries, keys_of
from faultbound.preprocess.labels import find_labels
from faultbound.preprocess.periods import open_history

if TYPE_CHECKING:
    from faultbound.plant.identification.report import Identification

MOST_BYTES = 1_000_000
# Other healthy runs reach a little further than those at hand.
MARGIN = 1.25
_EXAMPLES = ("three_tank", "van_der_pol", "battery", "exchanger", "pump", "reactor")


@dataclass(frozen=True)
class _Origin:
    """Where a plant came from. Plants that say the same are equal, whatever their origins."""

    text: str = field(default="", compare=False)
    keys: Mapping[str, Any] = field(default_factory=dict, compare=False)
    untold: frozenset[str] = field(default=frozenset(), compare=False)  # parameters that were given no tolerance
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
            untold = frozenset(name for name in plant.parameters if "tolerance" not in keys["parameters"][name])
            plant._origin = _Origin(text, plant.model_dump(mode="json", exclude_defaults=True), untold)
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
        """A plant that ships: "three_tank", "van_der_pol", "battery", "exchanger", "pump" or "reactor"."""
        if name not in _EXAMPLES:
            raise InputError(f"There is no example {name!r}. {suggestion(name, _EXAMPLES)}")
        with as_file(files("faultbound.plant") / "examples" / f"{name}.toml") as path:
            return cls.load(path)

    @classmethod
    @checked
    def from_state_space(
        cls,
        system: Any,
        *,
        dt: float | None = None,
        discrete: bool | None = None,
        states: Entries = None,
        inputs: Entries = None,
        outputs: Entries = None,
        tolerance: Any = None,
        noise: Any = None,
        disturbance: Any = None,
        name: str = "plant",
    ) -> Self:
        """A linear plant. Each entry of a matrix that has a tolerance becomes a parameter, such as `A1_2`.

        Args:
            system: (A, B, C), (A, B, C, D), or a python-control or SciPy system, continuous or discrete.
            dt: The seconds between rows, unless the system has its own.
            discrete: Whether bare matrices give the next state, and not its derivative.
            states: Their names, or a mapping of each name to its keys in a plant file, such as `range`. So too for
                `inputs` and `outputs`.
            tolerance: One for every nonzero entry of A and B, such as "2%". Or a mapping from "A", "B", "C" or "D"
                to one tolerance, or to a matrix of them.
            noise: The outputs' standard deviation: one, a list, or a mapping by name. So too for the states'
                `disturbance`.
        """
        entries = {"states": states, "inputs": inputs, "outputs": outputs}
        return cls(name=name, **keys_of(system, dt, discrete, entries, tolerance, noise, disturbance))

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
        from faultbound.detector.draft_sensitivity import with_sensitivity
        from faultbound.plant.identification.identify import identify

        if healthy is not None and label is None:
            raise InputError("healthy= (--healthy) names a label, so it needs label= (--label) too.")
        reading = (reading or Reading()).updated(**read_options)
        tables, label = open_history(data, reading, self.columns, label, healthy, exclude, between)
        labels = None if label is None else find_labels(tables, label, healthy)
        history, notes = healthy_history(self, tables, labels, running)
        found, identification = identify(self, history, [hold] if isinstance(hold, str) else hold, margin, notes)
        fitted = type(self)(**found.model_dump())
        untold = [name for name in self.parameters if name in self._origin.untold]
        if untold := [name for name in untold if fitted.parameters[name] == self.parameters[name]]:
            note = (
                f"{listed(untold)} had no tolerance and got none from the logs, so {ROUGH_TOLERANCE} stands in. Set it."
            )
            identification = replace(identification, notes=(*identification.notes, note))
        identification = with_sensitivity(identification, fitted, history)
        fitted._origin = _Origin(self._origin.text, self._origin.keys, identification=identification)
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
            inputs: A log that holds the inputs. Without one they are random steps within their ranges. An input that
                a loop drives is the controller's, and the set point follows the log's readings if it has them.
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
