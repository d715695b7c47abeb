"""The one error that a user can mend, and help in wording it."""

import difflib
from collections.abc import Iterable
from importlib.util import find_spec


class InputError(ValueError):
    """Something is wrong with a file, a table or an option. The message names the place and the remedy."""


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)[:80]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists the choices."""
    choices = {name.casefold(): name for name in known}
    if near := difflib.get_close_matches(wrong[:200].casefold(), choices, n=1):
        return f"Did you mean {choices[near[0]]!r}?"
    return f"The choices are {listed(choices.values(), 14)}." if choices else "There are none to choose from."


def require(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f'{purpose} needs an extra. Run: pip install "faultbound[{extra}]"')
