"""Work on further cores. Kernels, NumPy and Polars let go of Python's lock, so threads run side by side."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from faultbound.base.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Each thread has its own buffers, and more of them would mostly wait for Python's lock.
_MOST_THREADS = 8


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item while the one before is used. None may be None.

    The first is made in the caller's thread: nothing can overlap it, and an interrupt can end the wait for it.
    """
    item = next(items, None)
    with ThreadPoolExecutor(1) as thread:
        while item is not None:
            coming = thread.submit(next, items, None)
            yield item
            item = coming.result()


@contextmanager
def behind() -> Iterator[Callable[[Callable[[], object]], None]]:
    """Gives a function that starts a job on a second thread, once the last is done. It raises that one's error."""
    with ThreadPoolExecutor(1) as thread:
        running: list[Future[object]] = []

        def finish() -> None:
            while running:
                running.pop().result()

        def start(job: Callable[[], object]) -> None:
            finish()
            running.append(thread.submit(job))

        yield start
        finish()


def side_by_side(work: Callable[[T], R], items: Sequence[T], doing: str) -> list[R]:
    """As `map`. Of several errors, the first item's is raised."""
    if (count := min(len(items), cores(), _MOST_THREADS)) < 2:
        return [work(item) for item in (track(items, doing) if len(items) > 1 else items)]
    threads = ThreadPoolExecutor(count)
    try:
        return [result.result() for result in track([threads.submit(work, item) for item in items], doing)]
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
