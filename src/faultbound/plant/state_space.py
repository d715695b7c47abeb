"""The keys of a plant file for a linear system: dx/dt (or the next x) = A x + B u, y = C x + D u."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import InputError, suggestion
from faultbound.expressions.parser import GRAMMAR

# A sum is cut into terms of this many products, which keeps it within the limits on expressions.
_PRODUCTS = 40
Entries = Sequence[str] | Mapping[str, Mapping[str, Any]] | None


def keys_of(
    system: Any,
    dt: float | None,
    discrete: bool | None,
    entries: Mapping[str, Entries],
    tolerance: Any,
    noise: Any,
    disturbance: Any,
) -> dict[str, Any]:
    """`entries` holds the states, the inputs and the outputs, as names or with their keys."""
    matrices, own_dt = _matrices(system)
    if discrete is None:
        discrete = bool(own_dt)
    elif own_dt is not None and discrete != bool(own_dt):
        raise InputError(f"The system is {'discrete' if own_dt else 'continuous'}. Leave out discrete=.")
    if own_dt and own_dt is not True:
        if dt is not None and not np.isclose(dt, own_dt, rtol=1e-9, atol=0):
            raise InputError(
                f"The system steps by {own_dt:g} s, and dt is {dt:g}. Leave out dt=, or resample the system."
            )
        dt = float(own_dt)
    if dt is None:
        raise InputError("Give dt=, the seconds between rows of the log.")
    (m, n), u = matrices["C"].shape, matrices["B"].shape[1]
    keys: dict[str, Any] = {"dt": dt, "parameters": {}, "terms": {}}
    for table, letter, count in ("states", "x", n), ("inputs", "u", u), ("outputs", "y", m):
        keys[table] = _named(entries[table], getattr(system, f"{table[:-1]}_labels", None), table, letter, count)
    margins = _tolerances(tolerance, matrices)

    def total(row: int, of_states: str, of_inputs: str) -> str:
        products = []
        for letter, names in (of_states, keys["states"]), (of_inputs, keys["inputs"]):
            for column, name in enumerate(names):
                value, margin = float(matrices[letter][row, column]), margins[letter][row, column]
                factor = f"{value!r} * " * (value != 1)
                if margin and (value or not isinstance(margin, str)):
                    keys["parameters"][entry := f"{letter}{row + 1}_{column + 1}"] = {
                        "value": value,
                        "tolerance": margin,
                    }
                    factor = f"{entry} * "
                elif not value:
                    continue
                products.append(factor + (name if name.isidentifier() and name not in GRAMMAR else f"`{name}`"))
        sums = [
            " + ".join(products[k : k + _PRODUCTS]).replace("+ -", "- ") for k in range(0, len(products), _PRODUCTS)
        ]
        if len(sums) < 2:
            return sums[0] if sums else "0"
        keys["terms"] |= (terms := {f"{of_states}{row + 1}_part{k}": text for k, text in enumerate(sums, 1)})
        return " + ".join(terms)

    for row, (state, size) in enumerate(
        zip(keys["states"].values(), _each(disturbance, keys["states"], "disturbance"), strict=True)
    ):
        state |= {"next" if discrete else "derivative": total(row, "A", "B")} | ({"disturbance": size} if size else {})
    for row, (output, size) in enumerate(
        zip(keys["outputs"].values(), _each(noise, keys["outputs"], "noise"), strict=True)
    ):
        output |= {"equals": total(row, "C", "D")} | ({"noise": size} if size else {})
        if "noise" not in output:
            raise InputError("Give noise=, the standard deviation of each output's noise.")
    return keys


def _matrices(system: Any) -> tuple[dict[str, Floats], Any]:
    """And the system's own step: 0 if it is continuous, True if it is discrete without one, None if it does not say."""
    try:
        if hasattr(system, "to_ss") and not hasattr(system, "A"):
            system = system.to_ss()
        own = hasattr(system, "A")
        parts = [getattr(system, letter) for letter in "ABCD"] if own else [*system, 0.0][: max(len(system), 4)]
        with np.errstate(all="raise"):
            a, b, c, d = (
                np.asarray(0.0 if part is None else part).astype(float, casting="same_kind") for part in parts
            )
    except (TypeError, ValueError, FloatingPointError, AttributeError):
        raise InputError(
            "system must be real matrices (A, B, C) or (A, B, C, D), or a python-control or SciPy system."
        ) from None
    a, c = np.atleast_2d(a), np.atleast_2d(c)
    n = len(a)
    b = np.zeros((n, 0)) if parts[1] is None else b.reshape(-1, 1) if b.ndim < 2 else b
    d = np.full((len(c), b.shape[1]), d) if d.ndim == 0 else np.atleast_2d(d)
    shapes = {"A": (n, n), "B": (n, b.shape[1]), "C": (len(c), n), "D": (len(c), b.shape[1])}
    for (letter, shape), matrix in zip(shapes.items(), (a, b, c, d), strict=True):
        if matrix.shape != shape:
            raise InputError(f"{letter} has the shape {matrix.shape}, and the other matrices need {shape}.")
        if not np.isfinite(matrix).all():
            raise InputError(f"{letter} holds a value that is not finite.")
    return dict(zip("ABCD", (a, b, c, d), strict=True)), (getattr(system, "dt", 0) or 0) if own else None


def _named(given: Entries, labels: Sequence[str] | None, table: str, letter: str, count: int) -> dict[str, Any]:
    """python-control's own labels, such as x[0], give way to x1."""
    if given is None:
        plain = labels and all("[" not in label for label in labels)
        given = labels if labels and plain else [f"{letter}{k + 1}" for k in range(count)]
    found = {name: dict(given[name]) if isinstance(given, Mapping) else {} for name in given}
    if len(found) != count:
        raise InputError(f"The system has {count} {table}, and {table}= names {len(found)} different ones.")
    return found


def _tolerances(tolerance: Any, matrices: Mapping[str, Floats]) -> dict[str, Any]:
    """One tolerance is for A and B. A mapping gives one, or a matrix of them, for each matrix that has any."""
    given = tolerance if isinstance(tolerance, Mapping) else {"A": tolerance, "B": tolerance}
    for letter in given.keys() - matrices.keys():
        raise InputError(f"tolerance has no matrix {letter!r}. {suggestion(str(letter), matrices)}")
    found = {}
    for letter, matrix in matrices.items():
        try:
            margins = np.array(given.get(letter), dtype=object)
            found[letter] = np.broadcast_to(margins, matrix.shape).copy()
        except ValueError:
            raise InputError(
                f"The tolerance of {letter} must be one, or a matrix of the shape {matrix.shape}."
            ) from None
        if margins.ndim == 0:
            found[letter][matrix == 0] = None
    return found


def _each(sizes: Any, names: Mapping[str, Any], what: str) -> list[Any]:
    """From one deviation, a list of them, or a mapping by name."""
    if isinstance(sizes, Mapping):
        for name in sizes.keys() - names.keys():
            raise InputError(f"{what} names {name!r}. {suggestion(str(name), names)}")
        sizes = [sizes.get(name) for name in names]
    elif not isinstance(sizes, list | tuple) and np.ndim(sizes) == 0:
        sizes = [sizes] * len(names)
    if len(sizes) != len(names) or any(isinstance(size, list | tuple | np.ndarray) for size in sizes):
        raise InputError(f"{what} must be one standard deviation, or one for each of the {len(names)}.")
    return [size if isinstance(size, Mapping) or not size else {"sd": size} for size in sizes]
