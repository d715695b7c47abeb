"""Libraries that only some users need."""

from importlib.util import find_spec

from faultbound.base.errors import InputError


def require(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(f'{purpose} needs an extra. Run: pip install "faultbound[{extra}]"')
