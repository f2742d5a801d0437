"""Many runs of one learner at once: `vmap` over lanes, `lax.map` over tiles, `shard_map` over devices."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding

from jaxface import devices
from jaxface.devices import SHARED, SPLIT
from jaxface.engine.tiling import Tiling
from jaxface.system import Advance
from jaxface.training import loop
from jaxface.training.learner import Knobs, Learner, Parts
from jaxface.vocabulary import Status, marks_for

# The loop returns to Python about this often, to show progress and to hear Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHECK = 64


class Programs(NamedTuple):
    start: Any
    advance: Any
    finish: Any


class Trained(NamedTuple):
    """What `loop.finish` gave each run, the parameters of the runs asked for, and the time without compiling."""

    values: dict[str, np.ndarray]
    params: Any
    seconds: float


def train(
    learner: Learner,
    knobs: Knobs,
    data: Parts,
    tiling: Tiling,
    epoch_seconds: float,
    keep: np.ndarray,
    report: Advance = lambda share: None,
) -> Trained:
    """Train a run for each entry of `knobs` on `data`, which the devices hold already.

    `epoch_seconds` estimates one lane's epoch. `report` hears of each further share of the work done.
    """
    count, longest = len(knobs["epochs"]), int(knobs["epochs"].max())
    tiles = -(-tiling.devices * tiling.tiles // devices.mesh().size)
    slots = _slots(Tiling(devices.mesh().size, tiles, tiling.lanes))
    knobs = {name: np.resize(values, slots.size) for name, values in knobs.items()}
    knobs["epochs"][count:] = -1  # marks the spare lanes
    on_devices = devices.put({name: values[slots] for name, values in knobs.items()}, SPLIT)
    programs = compiled(learner, *_signature((on_devices, data)))

    began = time.perf_counter()
    run = programs.start(on_devices, data)
    stoppable = "goal" in knobs and knobs["goal"].max() >= 0
    stoppable |= "min_grad" in knobs or data.validation is not None or knobs["epochs"][:count].min() < longest
    done, busiest = 0, tiles
    while done < longest:
        chunk = max(1, int(_CHUNK_SECONDS / (epoch_seconds * tiling.lanes * busiest)))
        until = min(longest, done + (min(chunk, max(done // 2, _FIRST_CHECK)) if stoppable else chunk))
        run = programs.advance(run, data, np.int32(done), np.int32(until))
        if until < longest:
            live = np.asarray(run.state.status) == Status.RUNNING
            until = until if live.any() else longest
            run, slots, busiest = _regroup(run, slots, live)
        report((until - done) / longest)
        done = until

    values = programs.finish(run, data)
    params, order = values.pop("params"), np.argsort(slots, axis=None)[:count]
    values = jax.tree.map(partial(_rows, order), jax.device_get(values))
    values["curves"] = values["curves"][..., : marks_for(longest)]
    params = jax.tree.map(partial(_rows, order[keep]), params) if len(keep) else None
    return Trained(values, params, time.perf_counter() - began)


def batched(learner: Learner) -> Programs:
    """The loop's three stages over (tile, lane) arrays of runs, with the other arguments shared."""

    def over_runs(stage: Callable, shared: int, **options: Any) -> Any:
        def program(runs: Any, *rest: Any) -> Any:
            return jax.lax.map(jax.vmap(lambda run: stage(learner, run, *rest), axis_name=loop.LANES), runs)

        return devices.spread(program, (SPLIT, *[SHARED] * shared), **options)

    return Programs(over_runs(loop.start, 1), over_runs(loop.advance, 3, donate_argnums=0), over_runs(loop.finish, 1))


@lru_cache(maxsize=128)
def compiled(learner: Learner, structure: Any, shapes: tuple) -> Programs:
    """Each stage compiles on a thread while the next is traced."""
    knobs, data = structure.unflatten(shapes)
    start, advance, finish = batched(learner)
    with ThreadPoolExecutor() as pool:
        lowered = start.lower(knobs, data)
        first = pool.submit(lowered.compile)
        split = NamedSharding(devices.mesh(), SPLIT)
        run = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=split), lowered.out_info)
        second = pool.submit(advance.lower(run, data, np.int32(0), np.int32(0)).compile)
        third = finish.lower(run, data).compile()
        return Programs(first.result(), second.result(), third)


def _signature(tree: Any) -> tuple[Any, tuple]:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in leaves)


def _slots(tiling: Tiling) -> np.ndarray:
    """(tile, lane) run numbers. Full tiles are dealt to the devices in turn, so that they share the work."""
    dealt = np.arange(tiling.size).reshape(tiling.tiles, tiling.devices, tiling.lanes)
    return dealt.swapaxes(0, 1).reshape(-1, tiling.lanes)


def _rows(positions: np.ndarray, tiled: Any) -> np.ndarray:
    return np.asarray(tiled)[np.divmod(positions, tiled.shape[1])]


def _regroup(run: loop.Run, slots: np.ndarray, live: np.ndarray) -> tuple[loop.Run, np.ndarray, int]:
    """Pack the live runs into the fewest tiles, if that saves enough: a tile with none costs nothing.

    The shapes stay the same, so nothing is compiled again. Also returns the busiest device's live tiles.
    """
    count = devices.mesh().size
    busiest = int(live.any(axis=1).reshape(count, -1).sum(axis=1).max())
    packed = -(-int(live.sum()) // (count * live.shape[1]))
    if not packed or packed > 0.8 * busiest:
        return run, slots, busiest
    sources = np.argsort(~live, axis=None, kind="stable")[_slots(Tiling(count, len(live) // count, live.shape[1]))]
    return devices.put(jax.tree.map(partial(_rows, sources), run), SPLIT), slots.ravel()[sources], packed
