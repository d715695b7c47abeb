"""Make the next item on a second core while this one is used. Kernels, NumPy and Polars let go of Python's lock."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T], is_worth_it: bool = True) -> Iterator[T]:
    """No item may be None."""
    if not is_worth_it:
        yield from items
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
