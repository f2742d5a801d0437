"""The devices that work is spread over, and how programs are compiled for them."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from jaxface.base.errors import InputError
from jaxface.base.machine import cores
from jaxface.base.terminal import Advance

SPLIT = P("device")
SHARED = P()
_MOST_CPU_DEVICES = 16
_TPU_START_SECONDS = 120
_ONE_HOST = "but jaxface uses one. Take single-host TPUs, and join several with a Dask worker on each and --cluster."


@cache
def mesh() -> Mesh:
    """All local devices. On a CPU that is one for each core, unless the user chose or JAX has started."""
    chosen = jax.config.jax_num_cpu_devices > 0 or "device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen:
        with suppress(RuntimeError):
            jax.config.update("jax_num_cpu_devices", min(cores(), _MOST_CPU_DEVICES))
    return Mesh(np.array(_local_devices()), ("device",))


def _local_devices() -> list:
    """One host of a TPU slice waits for ever for the others, unless they all start at once."""
    if not _uses_tpu():
        return jax.local_devices()
    hosts = os.environ.get("TPU_WORKER_HOSTNAMES", "").split(",")
    is_cut_off = "1,1,1" in (os.environ.get("TPU_PROCESS_BOUNDS"), os.environ.get("TPU_HOST_BOUNDS"))
    if len(hosts) > 1 and not is_cut_off:
        raise InputError(f"this TPU slice has {len(hosts)} hosts, {_ONE_HOST}")

    starting = threading.Thread(target=jax.local_devices, daemon=True)
    starting.start()
    starting.join(_TPU_START_SECONDS)
    if starting.is_alive():
        raise InputError(f"the TPU has not started in {_TPU_START_SECONDS} s. It may have several hosts, {_ONE_HOST}")
    if jax.process_count() > 1:
        raise InputError(f"this TPU slice has {jax.process_count()} hosts, {_ONE_HOST}")
    return jax.local_devices()


def _uses_tpu() -> bool:
    return find_spec("libtpu") is not None and "tpu" in (jax.config.jax_platforms or "tpu")


def put(tree: Any, spec: P) -> Any:
    return jax.device_put(tree, NamedSharding(mesh(), spec))


@contextmanager
def exactly() -> Iterator[None]:
    """Trace with full float32 products, which accelerators do not use by default, and with partitionable keys.

    Those give an array's first rows the same numbers whatever its length, so padding changes no run.
    """
    with jax.default_matmul_precision("highest"), jax.threefry_partitionable(True):
        yield


def compiler_options(platform: str) -> dict[str, Any]:
    """A GPU is asked for the same bits in every run, which rules out atomic sums and kernels chosen by a timer."""
    if platform == "gpu":
        return {"xla_gpu_deterministic_ops": True}
    if platform == "cpu":
        return {"xla_cpu_prefer_vector_width": 512}
    return {}


@lru_cache(maxsize=256)
def jit(function: Callable) -> Any:
    """Jit `function` for one device."""
    return jax.jit(exactly()(function), compiler_options=compiler_options(mesh().devices.flat[0].platform))


def spread(function: Callable, in_specs: Any, **jit_options: Any) -> Any:
    """Jit `function` so that each device takes a slice of the `SPLIT` arguments and returns its slice."""
    platform = mesh().devices.flat[0].platform
    options = compiler_options(platform)
    if platform == "cpu":  # where every core is a device, threads within one would only get in each other's way
        options["xla_cpu_multi_thread_eigen"] = mesh().size < cores()
    sharded = jax.shard_map(exactly()(function), mesh=mesh(), in_specs=in_specs, out_specs=SPLIT, check_vma=False)
    return jax.jit(sharded, compiler_options=options, **jit_options)


def map_rows(
    function: Callable, static: tuple, rows: Any, *shared: Any, chunk: int = 32, advance: Advance | None = None
) -> Any:
    """`function(row, *shared, *static)` for each row, compiled once and run a chunk to a device at a time.

    The rows and the results may be pytrees.
    """
    count = len(jax.tree.leaves(rows)[0])
    size = mesh().size * min(chunk, -(-count // mesh().size))
    program = _row_program(function, static)
    shared = put(shared, SHARED)
    out = None
    for start in range(0, count, size):
        chosen = np.arange(start, start + size).clip(max=count - 1)
        result = program(put(jax.tree.map(itemgetter(chosen), rows), SPLIT), shared)
        if out is None:
            out = jax.tree.map(lambda leaf: np.empty((count, *leaf.shape[1:]), leaf.dtype), result)
        for whole, part in zip(jax.tree.leaves(out), jax.tree.leaves(result), strict=True):
            whole[start : start + size] = np.asarray(part)[: count - start]
        if advance is not None:
            advance(size)
    return out


@cache
def _row_program(function: Callable, static: tuple) -> Callable:
    return spread(lambda rows, shared: jax.vmap(lambda row: function(row, *shared, *static))(rows), (SPLIT, SHARED))
