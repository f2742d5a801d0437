"""The same jobs as Dask tasks. Each worker is sent the data once, and only the client writes files."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from jaxface import devices
from jaxface.engine.bench import Bench
from jaxface.engine.jobs import Job, Outcome
from jaxface.engine.tiling import Hardware, local_hardware
from jaxface.errors import InputError

try:
    import distributed
except ImportError:
    raise InputError(
        "running on a cluster needs Dask; install jaxface with its extra: pip install '.[cluster]'."
    ) from None

_WORKER_WAIT = 3600


class _BenchPlugin(distributed.WorkerPlugin):
    """The scheduler hands a plugin to every worker, those that join later too, so no death loses the data."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench


@contextmanager
def connect(cluster: Any) -> Iterator[distributed.Client]:
    """A client for an address, or the caller's own, which stays open."""
    try:
        opened = (
            distributed.Client(cluster, timeout=10, set_as_default=False)
            if isinstance(cluster, str)
            else nullcontext(cluster)
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"no Dask scheduler answers at {cluster} ({error}); start one with `dask scheduler`."
        ) from None
    with opened as client:
        yield client


def remote_hardware(client: distributed.Client, memory_gb: float | None) -> Hardware:
    """The first free worker's devices. This waits for one, since a queue may take a while to start it."""
    try:
        return client.submit(local_hardware, memory_gb, pure=False).result(_WORKER_WAIT)
    except TimeoutError:
        raise InputError("the cluster has had no free worker for an hour; start one with `dask worker`.") from None


def run_jobs(client: distributed.Client, bench: Bench, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, as they finish. Dask gives a dead worker's jobs to the others."""
    name = f"jaxface-{uuid.uuid4().hex}"
    client.register_plugin(_BenchPlugin(bench), name)
    pending = {client.submit(_Task(name, job), pure=False, priority=-i): job for i, job in enumerate(jobs)}
    try:
        for future, outcome in distributed.as_completed(list(pending), loop=client.loop, with_results=True):
            yield pending.pop(future), outcome
            future.release()
    finally:
        client.cancel(list(pending))
        client.unregister_worker_plugin(name)


class _Task:
    """Opaque to Dask, which would otherwise search a job's tuples for other tasks."""

    def __init__(self, plugin: str, job: Job) -> None:
        self.plugin, self.job = plugin, job

    def __call__(self) -> Outcome:
        devices.mesh()  # before this worker's first JAX operation fixes the number of its devices
        return distributed.get_worker().plugins[self.plugin].bench.run(self.job)  # type: ignore[attr-defined]
