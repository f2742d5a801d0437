"""Training a block of runs: dealing them to lanes, advancing them in chunks of epochs, and gathering the results."""

import itertools
import time
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxface.base.terminal import Advance
from jaxface.compute import devices, programs
from jaxface.compute.devices import SPLIT
from jaxface.interfaces.examples import Parts
from jaxface.interfaces.progress import MARKS, Status, marks_for
from jaxface.training import loop, stages
from jaxface.training.loop import RunSpec, Trainer
from jaxface.training.objective import DirectForm
from jaxface.training.tiling import Tiling

# The host waits for the devices about this often, to show progress and to hear Ctrl-C.
_CHUNK_SECONDS = 0.25
_FIRST_CHECK = 64
_SPARE = -1


class Block(NamedTuple):
    """Runs of one trainer.

    Attributes:
        key: what stands for the trainer among compiled programs. It holds the content of the user's functions.
        tiling: for a stacked trainer, its tiles are the folds that one program takes.
        epoch_seconds: an estimate for one lane.
        kept: the runs whose models are wanted.
    """

    trainer: Trainer
    key: Hashable
    tiling: Tiling
    epoch_seconds: float
    kept: np.ndarray


class FoldRuns(NamedTuple):
    """A block's runs on one fold.

    Attributes:
        specs: arrays with an entry for each run.
        data: `Rows`, which the devices hold already.
        train_batch: the padded training rows as they were before any form.
    """

    specs: RunSpec
    data: Parts
    train_batch: PyTree


class Trained(NamedTuple):
    """What `loop.finish` gave each run, with the models of only the runs asked for, and the time without compiling."""

    finished: Any
    seconds: float


def train(block: Block, folds: Sequence[FoldRuns], report: Advance) -> list[Trained]:
    """Train a block on one fold or, if its trainer is stacked, on several. `report` hears of each share done."""
    specs = jax.tree.map(lambda *columns: np.concatenate(columns), *(fold.specs for fold in folds))
    runs = len(folds[0].specs.seed)
    slots = _stacked_slots(block.tiling, runs, len(folds)) if block.trainer.is_stacked else _slots(block.tiling, runs)
    tiled_specs = jax.tree.map(lambda values: values[slots], specs)
    tiled_specs.limits.epochs[slots == _SPARE] = -1
    on_devices = devices.put(tiled_specs, SPLIT)
    data = folds[0].data
    if block.trainer.is_stacked:  # always as many, so that a sweep that is resumed has the same program and bits
        padded = itertools.islice(itertools.cycle(fold.data for fold in folds), block.tiling.tiles)
        data = devices.put(jax.tree.map(lambda *arrays: jnp.stack(arrays), *padded), devices.SHARED)
    compiled = stages.compiled(block.trainer, block.key, on_devices, data)

    start_time = time.perf_counter()
    run, slots = _advance_to_the_end(block, compiled, specs, compiled.start(on_devices, data), data, slots, report)
    tiled = compiled.finish(run, data)
    on_host = jax.device_get(tiled._replace(model=None))
    seconds = (time.perf_counter() - start_time) / len(folds)

    marks = marks_for(int(specs.limits.epochs.max()))
    positions = np.argsort(slots, axis=None)[-runs * len(folds) :].reshape(len(folds), runs)
    trained = []
    for fold, own in zip(folds, positions, strict=True):
        finished = jax.tree.map(partial(_rows, own), on_host)
        curves = {name: curve[:, :marks] for name, curve in finished.curves.items()}
        model = jax.tree.map(partial(_rows, own[block.kept]), tiled.model) if len(block.kept) else None
        if model is not None and block.trainer.form != DirectForm():
            kept_specs = jax.tree.map(lambda values: values[block.kept], fold.specs)
            model = jax.device_get(compiled.ordinary_model(kept_specs, model, fold.train_batch))
        trained.append(Trained(finished._replace(model=model, curves=curves), seconds))
    return trained


def _advance_to_the_end(
    block: Block,
    compiled: stages.Stages,
    specs: RunSpec,
    run: loop.Run,
    data: Parts,
    slots: np.ndarray,
    report: Advance,
) -> tuple[loop.Run, np.ndarray]:
    """The runs once all have stopped, and the slots that they lie in by then."""
    limits = specs.limits
    longest = int(limits.epochs.max())
    has_goal = limits.goal is not None and limits.goal.max() > -np.inf
    has_other_rule = limits.min_grad is not None or data.validation is not None
    can_stop_early = has_goal or has_other_rule or limits.epochs.min() < longest
    done = 0
    busiest = len(slots) // devices.mesh().size
    while done < longest:
        chunk = max(1, int(_CHUNK_SECONDS / (block.epoch_seconds * slots.shape[1] * busiest)))
        if can_stop_early:
            chunk = min(chunk, max(done // 2, _FIRST_CHECK))
        until = min(longest, done + chunk)
        for first, end in _calls(block.trainer, done, until):
            run = compiled.advance(run, data, np.int32(first), np.int32(end))
        if until < longest:
            live = np.asarray(run.progress.status) == Status.RUNNING
            if not live.any():
                until = longest
            elif not block.trainer.is_stacked:
                run, slots, busiest = _regroup(run, slots, live)
        report((until - done) / longest)
        done = until
    return run, slots


def _calls(trainer: Trainer, since: int, until: int) -> Iterator[tuple[int, int]]:
    """The epochs of each call of `advance`. The host queues a stacked trainer's calls without waiting for any."""
    if not trainer.is_stacked:
        yield since, until
        return
    edges = [since, *MARKS[(since < MARKS) & (until > MARKS)].tolist(), until]
    for mark, next_mark in itertools.pairwise(edges):
        yield from itertools.pairwise([*range(mark, next_mark, trainer.fixed_epochs), next_mark])


def _slots(tiling: Tiling, runs: int) -> np.ndarray:
    """(tile, lane) run numbers. Full tiles are dealt to the devices in turn, so that they share the work."""
    count = devices.mesh().size
    tiles = -(-tiling.devices * tiling.tiles // count)
    dealt = np.arange(count * tiles * tiling.lanes).reshape(tiles, count, tiling.lanes)
    return np.where(dealt < runs, dealt, _SPARE).swapaxes(0, 1).reshape(-1, tiling.lanes)


def _stacked_slots(tiling: Tiling, runs: int, folds: int) -> np.ndarray:
    """(tile, lane) run numbers, counted fold after fold. Each device has a tile for every fold."""
    count = devices.mesh().size
    lanes = -(-tiling.devices * tiling.lanes // count)
    device, fold, lane = np.indices((count, tiling.tiles, lanes))
    run = device * lanes + lane
    return np.where((run < runs) & (fold < folds), fold * runs + run, _SPARE).reshape(-1, lanes)


def _rows(positions: np.ndarray, tiled: Any) -> np.ndarray:
    rows = tiled if programs.is_key(tiled) else np.asarray(tiled)  # NumPy has no type for keys
    return rows[np.divmod(positions, tiled.shape[1])]


def _regroup(run: loop.Run, slots: np.ndarray, live: np.ndarray) -> tuple[loop.Run, np.ndarray, int]:
    """Pack the live runs into the fewest tiles, if that saves enough: a tile with none costs nothing.

    The shapes stay the same, so nothing is compiled again. Also returns the busiest device's live tiles.
    """
    count = devices.mesh().size
    busiest = int(live.any(axis=1).reshape(count, -1).sum(axis=1).max())
    packed = -(-int(live.sum()) // (count * live.shape[1]))
    if packed > 0.8 * busiest:
        return run, slots, busiest
    dealt = _slots(Tiling(count, len(live) // count, live.shape[1]), live.size)
    sources = np.argsort(~live, axis=None, kind="stable")[dealt]
    return devices.put(jax.tree.map(partial(_rows, sources), run), SPLIT), slots.ravel()[sources], packed
