"""Many runs of one trainer at once: `vmap` over lanes, `lax.map` over tiles, `shard_map` over devices."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding
from jaxtyping import PyTree

from jaxface import devices
from jaxface.devices import SHARED, SPLIT
from jaxface.interfaces.examples import Parts
from jaxface.interfaces.progress import Status, marks_for
from jaxface.system import Advance
from jaxface.training import loop
from jaxface.training.loop import Model, RunSpec, Trainer
from jaxface.training.tiling import Tiling

# The loop returns to Python about this often, to show progress and to hear Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHECK = 64
_MOST_COMPILED = 128
_COMPILED: OrderedDict[Hashable, "Programs"] = OrderedDict()


class Programs(NamedTuple):
    start: Any
    advance: Any
    finish: Any
    ordinary_model: Any


class Trained(NamedTuple):
    """What `loop.finish` gave each run, with the models of only the runs asked for, and the time without compiling."""

    finished: Any
    seconds: float


class Block(NamedTuple):
    """Runs of one trainer.

    Attributes:
        key: what stands for the trainer among compiled programs. It holds the content of the user's functions.
        specs: arrays with an entry for each run.
        epoch_seconds: an estimate for one lane.
        kept: the runs whose models are wanted.
    """

    trainer: Trainer
    key: Hashable
    specs: RunSpec
    tiling: Tiling
    epoch_seconds: float
    kept: np.ndarray


def train(block: Block, data: Parts, train_batch: PyTree, report: Advance) -> Trained:
    """Train a block on `data`, which the devices hold already.

    `train_batch` is the padded training rows as they were before any form. `report` hears of each further share
    of the work done.
    """
    limits, lanes = block.specs.limits, block.tiling.lanes
    count = len(limits.epochs)
    longest = int(limits.epochs.max())
    tiles = -(-block.tiling.devices * block.tiling.tiles // devices.mesh().size)
    slots = _slots(Tiling(devices.mesh().size, tiles, lanes))
    specs = jax.tree.map(lambda values: np.resize(values, slots.size), block.specs)
    specs.limits.epochs[count:] = -1  # marks the spare lanes
    on_devices = devices.put(jax.tree.map(lambda values: values[slots], specs), SPLIT)
    programs = _compiled(block, on_devices, data)

    start_time = time.perf_counter()
    run = programs.start(on_devices, data)
    has_goal = limits.goal is not None and limits.goal.max() > -np.inf
    has_other_rule = limits.min_grad is not None or data.validation is not None
    can_stop_early = has_goal or has_other_rule or limits.epochs.min() < longest
    done = 0
    busiest = tiles
    while done < longest:
        chunk = max(1, int(_CHUNK_SECONDS / (block.epoch_seconds * lanes * busiest)))
        if can_stop_early:
            chunk = min(chunk, max(done // 2, _FIRST_CHECK))
        until = min(longest, done + chunk)
        run = programs.advance(run, data, np.int32(done), np.int32(until))
        if until < longest:
            live = np.asarray(run.progress.status) == Status.RUNNING
            if not live.any():
                until = longest
            run, slots, busiest = _regroup(run, slots, live)
        report((until - done) / longest)
        done = until

    tiled = programs.finish(run, data)
    order = np.argsort(slots, axis=None)[:count]
    finished = jax.tree.map(partial(_rows, order), jax.device_get(tiled._replace(model=None)))
    seconds = time.perf_counter() - start_time
    curves = {name: curve[:, : marks_for(longest)] for name, curve in finished.curves.items()}
    model = None
    if len(block.kept):
        model = jax.tree.map(partial(_rows, order[block.kept]), tiled.model)
        if block.trainer.form.name != "direct":
            kept_specs = jax.tree.map(lambda values: values[block.kept], block.specs)
            model = jax.device_get(programs.ordinary_model(kept_specs, model, train_batch))
    return Trained(finished._replace(model=model, curves=curves), seconds)


def batched(trainer: Trainer) -> Programs:
    """The loop's stages over (tile, lane) arrays of runs, with the other arguments shared."""

    def over_runs(stage: Callable, shared: int, **options: Any) -> Any:
        def program(runs: Any, *rest: Any) -> Any:
            return jax.lax.map(jax.vmap(lambda run: stage(trainer, run, *rest), axis_name=loop.LANES), runs)

        return devices.spread(program, (SPLIT, *[SHARED] * shared), **options)

    @devices.exactly()
    def ordinary_models(specs: RunSpec, models: Model, train_batch: PyTree) -> Model:
        return jax.vmap(partial(loop.ordinary_model, trainer), in_axes=(0, 0, None))(specs, models, train_batch)

    return Programs(
        start=over_runs(loop.start, 1),
        advance=over_runs(loop.advance, 3, donate_argnums=0),
        finish=over_runs(loop.finish, 1),
        ordinary_model=jax.jit(ordinary_models),
    )


def _compiled(block: Block, specs: RunSpec, data: Parts) -> Programs:
    structure, shapes = _signature((specs, data))
    key = block.key, structure, shapes
    if key not in _COMPILED:
        _COMPILED[key] = _compile(block.trainer, *structure.unflatten(shapes))
        if len(_COMPILED) > _MOST_COMPILED:
            _COMPILED.popitem(last=False)
    _COMPILED.move_to_end(key)
    return _COMPILED[key]


def _compile(trainer: Trainer, specs: RunSpec, data: Parts) -> Programs:
    """Each stage compiles on a thread while the next is traced."""
    programs = batched(trainer)
    with ThreadPoolExecutor() as pool:
        lowered = programs.start.lower(specs, data)
        start = pool.submit(lowered.compile)
        split = NamedSharding(devices.mesh(), SPLIT)
        run = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=split), lowered.out_info)
        advance = pool.submit(programs.advance.lower(run, data, np.int32(0), np.int32(0)).compile)
        finish = programs.finish.lower(run, data).compile()
        return programs._replace(start=start.result(), advance=advance.result(), finish=finish)


def _signature(tree: Any) -> tuple[Any, tuple]:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in leaves)


def _slots(tiling: Tiling) -> np.ndarray:
    """(tile, lane) run numbers. Full tiles are dealt to the devices in turn, so that they share the work."""
    dealt = np.arange(tiling.size).reshape(tiling.tiles, tiling.devices, tiling.lanes)
    return dealt.swapaxes(0, 1).reshape(-1, tiling.lanes)


def _rows(positions: np.ndarray, tiled: Any) -> np.ndarray:
    is_key = jax.dtypes.issubdtype(tiled.dtype, jax.dtypes.prng_key)  # NumPy has no such type
    return (tiled if is_key else np.asarray(tiled))[np.divmod(positions, tiled.shape[1])]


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
