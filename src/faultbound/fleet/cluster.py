"""Hand a job to Dask, which schedules it and repeats the work of a worker that dies."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin

from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.base.version import __version__
from faultbound.fleet.assets import Asset, file_stems
from faultbound.fleet.jobs import Job, Outcome, reason_for

# Assets in one table are read together, as each reading may pass over all of it. This bounds the memory.
_MOST_BATCH_CELLS = 30_000_000
# Enough tasks that the workers finish at about the same time.
_BATCHES_FOR_A_WORKER = 8
_SECONDS_FOR_A_WORKER = 120
_SECONDS_BETWEEN_CHECKS = 2
# Dask's sampling profiler only feeds the dashboard. Each worker has one core, so Polars gets one thread.
_LOCAL_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_LOCAL_ENVIRONMENT = {"POLARS_MAX_THREADS": "1"}


@contextmanager
def prepared(job: Job, scheduler: Any, workers: int | None) -> Iterator[tuple[Any, list[Asset]]]:
    """A client, and the job's assets as its workers see them."""
    with ExitStack() as stack:
        if scheduler is None:
            assets = job.prepare()
            cluster = _local_cluster(min(workers or CPU_COUNT, len(assets)), stack)
            client = stack.enter_context(Client(cluster, set_as_default=False))
            client.run_on_scheduler(_close_http)
            client.register_plugin(_NoHttp())
            yield client, assets
            return
        try:
            is_own = not isinstance(scheduler, Client)
            client = stack.enter_context(Client(scheduler, set_as_default=False)) if is_own else scheduler
            client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"Cannot use the Dask scheduler {scheduler}: {error}") from None
        _check_version(client, scheduler)
        yield client, client.submit(job.prepare, pure=False).result()


def _check_version(client: Any, scheduler: Any) -> None:
    name = "faultbound.base.version:__version__"
    try:
        found = {client.run_on_scheduler(resolve_name, name), *client.run(resolve_name, name).values()}
    except ImportError:
        found = {"none"}
    if other := found - {__version__}:
        raise InputError(
            f"The Dask scheduler {scheduler} and its workers need faultbound {__version__}, but one has {min(other)}. "
            f'On each, run: pip install "faultbound[fleet]=={__version__}"'
        )


def _close_http(dask_scheduler: Any) -> None:
    """Dask has no setting for this. Its HTTP ports take no certificate, so they start with no pages and then close."""
    dask_scheduler.http_server.stop()


class _NoHttp(WorkerPlugin):  # type: ignore[misc]
    def setup(self, worker: Any) -> None:
        _close_http(worker)


def run_all(client: Any, job: Job, assets: Sequence[Asset]) -> dict[str, Outcome]:
    stems = file_stems([asset.name for asset in assets])
    outcomes = {asset.name: Outcome(asset.flaw) for asset in assets}

    def submit(batch: list[Asset]) -> Any:
        return client.submit(job.run, batch, [stems[asset.name] for asset in batch], pure=False)

    count = max(sum(client.nthreads().values()), 1) * (1 if job.source.is_read_whole else _BATCHES_FOR_A_WORKER)
    sound = [asset for asset in assets if not asset.flaw]
    tasks = {submit(batch): batch for batch in _batches(sound, count)}
    doubtful: list[Asset] = []
    try:
        for _, task in zip(track(range(len(tasks)), "Assets"), _as_done(client, list(tasks)), strict=True):
            if task.status == "finished":
                outcomes |= zip([asset.name for asset in tasks[task]], task.result(), strict=True)
            else:
                doubtful += tasks[task]
    finally:
        client.cancel(list(tasks))
    # An asset that kills its worker takes others down with it. Only alone can it be told from them.
    for asset in doubtful:
        [task] = _as_done(client, [submit([asset])])
        try:
            [outcomes[asset.name]] = task.result()
        except KilledWorker:
            outcomes[asset.name] = Outcome("Each worker that took it died. It may need more memory than they have.")
        except Exception as error:
            outcomes[asset.name] = Outcome(reason_for(error))
    return outcomes


def _as_done(client: Any, tasks: Sequence[Any]) -> Iterator[Any]:
    """Dask itself would wait for ever on a cluster that has lost all its workers."""
    done: SimpleQueue[Any] = SimpleQueue()
    for task in tasks:
        task.add_done_callback(done.put)
    left = len(tasks)
    while left:
        try:
            yield done.get(timeout=_SECONDS_BETWEEN_CHECKS)
            left -= 1
        except Empty:
            try:
                client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
            except OSError:
                raise InputError(
                    "The cluster has lost all its workers. The files that are written are whole."
                ) from None


def _batches(assets: Sequence[Asset], count: int) -> Iterator[list[Asset]]:
    most = min(sum(asset.cells for asset in assets) / count, _MOST_BATCH_CELLS)
    batch, cells = [], 0
    for asset in assets:
        batch.append(asset)
        cells += asset.cells
        if cells >= most or asset is assets[-1]:
            yield batch
            batch, cells = [], 0


def _local_cluster(workers: int, stack: ExitStack) -> Any:
    """On loopback, with keys of its own: a Dask port runs whatever it is sent, by any user of the machine."""
    stack.callback(_restore_environment, dict(os.environ))
    stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
    try:
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
            env=_LOCAL_ENVIRONMENT,
        )
    except RuntimeError as error:
        raise InputError(
            f"The workers did not start ({error}). They import the script that starts them, "
            'so keep its work under `if __name__ == "__main__":`.'
        ) from None
    return stack.enter_context(cluster)


def _restore_environment(before: dict[str, str]) -> None:
    """Dask leaves its workers' settings in the caller's environment."""
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
