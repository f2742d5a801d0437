"""The same jobs as Dask tasks. Each worker is sent the data once, and only the client writes files."""

import sys
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from importlib.metadata import version
from typing import Any

from jaxface import __version__
from jaxface.base.errors import InputError
from jaxface.compute import devices
from jaxface.engine.jobs import Job
from jaxface.interfaces.content import is_library
from jaxface.interfaces.records import Hardware, Result
from jaxface.interfaces.source import Fold, Source
from jaxface.training.tiling import local_hardware

try:
    import cloudpickle
    import distributed
except ImportError:
    raise InputError(
        "running on a cluster needs Dask; install jaxface with its extra: pip install '.[cluster]'."
    ) from None

_WORKER_WAIT = 3600


class _DataPlugin(distributed.WorkerPlugin):
    """The scheduler hands a plugin to every worker, those that join later too, so no death loses the data."""

    def __init__(self, source: Source, folds: Sequence[Fold]) -> None:
        self.source = source
        self.folds = folds

    def __reduce__(self) -> tuple:
        with _users_code_by_value():  # the rows may be in containers that the user defined
            return _open_plugin, (cloudpickle.dumps((self.source, self.folds)),)


def _open_plugin(data: bytes) -> _DataPlugin:
    return _DataPlugin(*cloudpickle.loads(data))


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
        return client.submit(_checked_hardware, _versions(), memory_gb, pure=False).result(_WORKER_WAIT)
    except TimeoutError:
        raise InputError("the cluster has had no free worker for an hour; start one with `dask worker`.") from None


def _checked_hardware(expected: dict[str, str], memory_gb: float | None) -> Hardware:
    _check_worker(expected)
    return local_hardware(memory_gb)


@cache
def _versions() -> dict[str, str]:
    """Of what decides a run's result, or how a job is unpickled."""
    libraries = {name: version(name) for name in ("jax", "jaxlib", "optax", "numpy", "scipy", "scikit-learn")}
    return {"jaxface": __version__, "Python": "{}.{}".format(*sys.version_info), **libraries}


def _check_worker(expected: dict[str, str]) -> None:
    """Each task asks, since a worker may join at any time."""
    found = _versions()
    differences = [f"{name} {found[name]}, not {wanted}" for name, wanted in expected.items() if found[name] != wanted]
    if differences:
        raise InputError(
            f"the worker {distributed.get_worker().address} has {'; '.join(differences)}. "
            "Install this machine's versions there, so that all runs of the sweep are alike."
        )


def run_jobs(
    client: distributed.Client, source: Source, folds: Sequence[Fold], jobs: Sequence[Job]
) -> Iterator[tuple[Job, list[Result]]]:
    """Each job with its results, as they finish. Dask gives a dead worker's jobs to the others."""
    name = f"jaxface-{uuid.uuid4().hex}"
    client.register_plugin(_DataPlugin(source, folds), name)
    with _users_code_by_value():
        tasks = [_Task(name, cloudpickle.dumps(job)) for job in jobs]
    pending = {client.submit(task, pure=False, priority=-i): jobs[i] for i, task in enumerate(tasks)}
    try:
        for future, result in distributed.as_completed(list(pending), loop=client.loop, with_results=True):
            yield pending.pop(future), result
            future.release()
    finally:
        client.cancel(list(pending))
        client.unregister_worker_plugin(name)


@contextmanager
def _users_code_by_value() -> Iterator[None]:
    """Workers need not have the user's files, and must see their globals as they are here."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if getattr(module, "__file__", None) and module.__name__ == name and name not in registered
        if not is_library(module) and module.__file__.endswith(".py")  # type: ignore[union-attr]
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class _Task:
    """A job as bytes, so that only the worker that runs it opens it."""

    def __init__(self, plugin: str, job: bytes) -> None:
        self.plugin = plugin
        self.job = job
        self.versions = _versions()

    def __call__(self) -> list[Result]:
        _check_worker(self.versions)
        devices.mesh()  # before this worker's first JAX operation fixes the number of its devices
        data: Any = distributed.get_worker().plugins[self.plugin]
        job = cloudpickle.loads(self.job)
        return job.run(data.source, data.folds, lambda share: None)
