"""The loop's stages for many runs at once, compiled: `vmap` over lanes, and `shard_map` over devices.

Runs lie in (tile, lane) arrays. A CPU goes through its tiles one after another, all on the same fold. On an
accelerator each tile is another fold, and they are batched too.
"""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import NamedSharding
from jaxtyping import PyTree

from jaxface.compute import devices
from jaxface.compute.devices import SHARED, SPLIT
from jaxface.interfaces.examples import Parts
from jaxface.interfaces.recent import Recent
from jaxface.training import loop
from jaxface.training.loop import Model, RunSpec, Trainer

_COMPILED = Recent(128)


class Stages(NamedTuple):
    start: Any
    advance: Any
    finish: Any
    ordinary_model: Any


def batched(trainer: Trainer) -> Stages:
    """The stages, ready to be lowered. Under `trainer.is_stacked` the data has a leading axis of folds."""

    def over_runs(stage: Callable, numbers: int = 0, **options: Any) -> Any:
        def one_tile(runs: Any, data: Parts, *epochs: Any) -> Any:
            with jax.default_matmul_precision(trainer.precision):
                return jax.vmap(lambda run: stage(trainer, run, data, *epochs), axis_name=loop.LANES)(runs)

        def program(runs: Any, data: Parts, *epochs: Any) -> Any:
            if trainer.is_stacked:
                return jax.vmap(lambda tile, fold: one_tile(tile, fold, *epochs))(runs, data)
            return jax.lax.map(lambda tile: one_tile(tile, data, *epochs), runs)

        return devices.spread(program, (SPLIT, SHARED, *[SHARED] * numbers), **options)

    def ordinary_models(specs: RunSpec, models: Model, train_batch: PyTree) -> Model:
        return jax.vmap(partial(loop.ordinary_model, trainer), in_axes=(0, 0, None))(specs, models, train_batch)

    return Stages(
        start=over_runs(loop.start),
        advance=over_runs(loop.advance_fixed if trainer.is_stacked else loop.advance, 2, donate_argnums=0),
        finish=over_runs(loop.finish),
        ordinary_model=devices.jit(ordinary_models),
    )


def compiled(trainer: Trainer, key: Hashable, specs: RunSpec, data: Parts) -> Stages:
    """The stages for arguments like these. `key` stands for the trainer."""
    leaves, structure = jax.tree.flatten((specs, data))
    shapes = tuple(jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=x.sharding) for x in leaves)
    return _COMPILED.get((key, structure, shapes), lambda: _compile(trainer, *jax.tree.unflatten(structure, shapes)))


def _compile(trainer: Trainer, specs: RunSpec, data: Parts) -> Stages:
    """Each stage compiles on a thread while the next is traced."""
    stages = batched(trainer)
    with ThreadPoolExecutor() as pool:
        lowered = stages.start.lower(specs, data)
        start = pool.submit(lowered.compile)
        split = NamedSharding(devices.mesh(), SPLIT)
        run = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=split), lowered.out_info)
        advance = pool.submit(stages.advance.lower(run, data, np.int32(0), np.int32(0)).compile)
        finish = stages.finish.lower(run, data).compile()
        return stages._replace(start=start.result(), advance=advance.result(), finish=finish)
