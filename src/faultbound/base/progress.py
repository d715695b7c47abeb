"""Long work reports its progress here. It is silent unless a display, such as the command line's, listens."""

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

display: ContextVar[Callable[[Collection[Any], str], Iterable[Any]] | None] = ContextVar("display", default=None)


def track(items: Collection[T], doing: str) -> Iterable[T]:
    show = display.get()
    return show(items, doing) if show else items
