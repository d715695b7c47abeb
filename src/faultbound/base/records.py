"""Take nested tuples of arrays apart for saving, and rebuild them only if their shapes are safe for kernels.

A field is a float, an int, a bool, another NamedTuple, or an annotated array:

    Annotated[Floats, "signals modes"]     a length for each axis: a name, a number, or a sum like 2*signals+1
    Annotated[Ints, "nodes", "<nodes"]     indices, each from 0 to below that length
    Annotated[Ints, "nodes", "-1<nodes"]   the same, with -1 allowed
    Annotated[int, "<modes+1"]             one index or count
    Annotated[Floats, "rows", GAPS]        may hold NaN, as no other may. Any may hold infinities, which are limits

A name takes its value where it first stands alone, and must agree everywhere else. A nested NamedTuple sees the
names that stand before it, and keeps its new ones to itself. `Annotated[Radial, "dimensions=2*signals"]` sets
one for it. Where all that is not enough, the NamedTuple may have a method `is_sound()`.

A record that is padded for the processor has a method `statistics()`. It gives the record that is saved in its
place, whose `laid_out()` gives the padded one back.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Halves, aligned

GAPS = "gaps"


class UnsoundError(Exception):
    """The named array is not what its declaration says."""


def arrays_in(record: tuple[Any, ...], prefix: str = "") -> dict[str, NDArray[Any]]:
    """Each leaf by its dotted name. Arrays are the record's own, not copies."""
    found: dict[str, NDArray[Any]] = {}
    for name, value in zip(getattr(record, "_fields", range(len(record))), record, strict=True):
        found |= (
            arrays_in(value, f"{prefix}{name}.") if isinstance(value, tuple) else {f"{prefix}{name}": np.asarray(value)}
        )
    return found


def statistics_of(record: Any) -> Any:
    """The record as it is saved."""
    if hasattr(record, "statistics"):
        return record.statistics()
    return type(record)(*map(statistics_of, record)) if hasattr(record, "_fields") else record


def rebuilt(
    kind: Any, arrays: Mapping[str, NDArray[Any]], sizes: dict[str, int], prefix: str = "", padded: bool = False
) -> Any:
    """The NamedTuple `kind` from the leaves of its statistics, or from its own if they are `padded`.

    `sizes` holds the lengths that are known, and gains the rest.
    """
    if hasattr(kind, "statistics") and not padded:
        stored = rebuilt(get_type_hints(kind.statistics)["return"], arrays, dict(sizes), prefix)
        return rebuilt(kind, arrays_in(stored.laid_out(), prefix), sizes, prefix, padded=True)
    fields, bounds = {}, []
    for field, hint in get_type_hints(kind, include_extras=True).items():
        name = prefix + field
        base, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if hasattr(base, "_fields"):
            given = {key: _length(formula, sizes) for key, _, formula in (note.partition("=") for note in notes)}
            fields[field] = rebuilt(base, arrays, sizes | given, f"{name}.", padded)
            continue
        is_scalar = base in (float, int, bool)
        axes = [] if is_scalar else notes.pop(0).split()
        dtype = np.dtype(
            base if is_scalar else get_args(get_args(base)[-1])[0] if len(get_args(base)) > 1 else get_args(base)[0]
        )
        array = arrays.get(name)
        if array is None or array.dtype != dtype or array.ndim != len(axes):
            raise UnsoundError(name)
        for axis, length in zip(axes, array.shape, strict=True):
            if length != (sizes.setdefault(axis, length) if axis.isidentifier() else _length(axis, sizes)):
                raise UnsoundError(name)
        # Every comparison with NaN is false, so one in a model would silence its alarms.
        if GAPS not in notes and np.isnan(_widened(array) if base == Halves else array).any():
            raise UnsoundError(name)
        bounds += [(name, array, note) for note in notes if note != GAPS]
        fields[field] = array.item() if is_scalar else aligned(array)
    for name, array, note in bounds:
        lowest, _, length = note.partition("<")
        if array.size and not int(lowest or 0) <= array.min() <= array.max() < _length(length, sizes):
            raise UnsoundError(name)
    record = kind(**fields)
    if hasattr(record, "is_sound") and not record.is_sound():
        raise UnsoundError(prefix.rstrip(".") or "parameters")
    return record


def _widened(halves: Halves) -> NDArray[Any]:
    return (halves.astype(np.uint32) << 16).view(np.float32)


def _length(formula: str, sizes: Mapping[str, int]) -> int:
    terms = (term.split("*") for term in formula.split("+"))
    return sum(math.prod(sizes[part] if part in sizes else int(part) for part in term) for term in terms)
