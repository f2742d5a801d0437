"""`jaxface.sweep_model`: the same sweeps and reports for a model of your own."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import xarray as xr

from jaxface import devices
from jaxface.data.splits import Fold
from jaxface.engine import batch
from jaxface.engine.baselines import baselines
from jaxface.engine.bench import score
from jaxface.engine.jobs import Outcome
from jaxface.engine.networks import stack_knobs
from jaxface.engine.tiling import Hardware, choose_tiling, local_hardware, traced_cost
from jaxface.errors import InputError, some
from jaxface.experiment import machine
from jaxface.results.collect import Collector, Design
from jaxface.spec.files import plain
from jaxface.spec.grid import check_size, read_seeds
from jaxface.spec.schema import Train
from jaxface.system import Advance, digest, progress, say, share_of
from jaxface.training.learner import Knobs, Parts, Rows
from jaxface.training.user import UserModel, accepts

_RESERVED = {
    "key",
    "setting",
    "variant",
    "fold",
    "seed",
    "status",
    "epoch",
    "epochs",
    "seconds",
    "form",
    "label",
    "class",
    "image",
}
_RESERVED |= {
    "role",
    "path",
    "subject",
    "prediction",
    "baseline",
    "partiality",
    "batch_size",
    "n",
    "runs",
    "diverged",
    "data",
}


def sweep_model(
    init: Callable[..., Any],
    loss: Callable[..., Any],
    optimizer: Callable[..., Any],
    train: Any,
    test: Any = None,
    *,
    grid: Mapping[str, Any] | None = None,
    seeds: int | Sequence[int] = 10,
    epochs: int = 200,
    validation: Any = None,
    metrics: Mapping[str, Callable[..., Any]] | None = None,
    predict: Callable[..., Any] | None = None,
    title: str = "Sweep",
    **options: Any,
) -> xr.Dataset:
    """Train a model for every seed and every point of a grid, and return results that `write_report` accepts.

    Each function gets, as keywords, the grid's keys that it names. An axis with a float in it is traced
    and batched; any other axis, such as a width, is static and compiles once for each value.

    Args:
        init: `init(key)` → parameters.
        loss: `loss(params, batch)` → the mean loss. If it names `key`, it gets a fresh one for each update.
        optimizer: a factory of optax transforms, such as `optax.adam`.
        train, test, validation: pytrees of arrays with a row for each example. Validation turns on early stopping.
        metrics: further functions of `(params, batch)`, reported as `train_<name>` and `test_<name>`.
        predict: `predict(params, x)` → (example, class) scores, for batches `(x, labels)`. It adds accuracy.
        options: `batch_size`, `goal`, `min_grad` and `max_fail`, as in a sweep's `[train]`.
    """
    if unknown := options.keys() - {"batch_size", "goal", "min_grad", "max_fail"}:
        raise InputError(f"sweep_model has no option {some(unknown)}; numbers to sweep go in grid=.")
    rules, seeds = Train.checked(plain({"epochs": epochs, **options})), read_seeds(plain(seeds))
    data = Parts(train, validation, test).map(_rows)
    axes = _axes(plain(grid or {}), [init, loss, optimizer, predict, *(metrics or {}).values()])
    check_size(math.prod(map(len, axes.values())), len(seeds), 1)
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    traced = {
        name
        for name, values in axes.items()
        if all(type(value) in (int, float) for value in values) and float in map(type, values)
    }

    fold, labels, classes = _split(data, predict is not None)
    say(f"Read {_attrs(title, data, fold)['split']}, split as they were given. Their people are unknown.")
    names = [
        f"{part}_{name}" for name in ("loss", *(metrics or ())) for part in ("train", "test") if getattr(data, part)
    ]
    names += ["train_accuracy", "test_accuracy", "balanced_accuracy", "partiality"] if predict else []
    swept = {name: [point[name] for point in points] for name in axes}
    design = Design(
        [title] * len(points),
        np.arange(len(points)),
        swept,
        seeds,
        [fold],
        [],
        epochs,
        [*names, "seconds"],
        classes,
        labels,
    )
    collector, hardware = Collector(design), local_hardware()

    groups = defaultdict(list)
    for number, point in enumerate(points):
        groups[tuple((name, value) for name, value in point.items() if name not in traced)].append(number)
    size = None if rules.batch_size in (None, "full") or rules.batch_size >= len(fold.train) else rules.batch_size
    with progress("Training", len(points) * len(seeds)) as advance:
        for static, members in groups.items():
            model = UserModel(init, loss, optimizer, tuple((metrics or {}).items()), predict, static, size)
            numbers = [{f"grid.{name}": float(points[i][name]) for name in traced} for i in members]
            which, slot = np.divmod(np.arange(len(members) * len(seeds)), len(seeds))
            knobs = stack_knobs([_loop_knobs(rules, data) | row for row in numbers], which, np.array(seeds)[slot])
            for runs, values in _train(model, knobs, data, hardware, advance):
                if predict:
                    values |= score(values.pop("scores"), values["status"], labels[fold.test], fold)
                place = {"fold": np.array(0), "setting": np.array(members)[which[runs]], "seed": slot[runs]}
                collector.add(values | place)

    coords = {}
    if predict:
        x = np.concatenate([rows.arrays[0].reshape(len(rows.weights), -1) for rows in data if rows])
        collector.add(baselines(x, labels, fold) | {"fold": np.array(0)})
        coords["path"] = "image", np.char.mod("row %d", np.arange(len(x)) + 1)
        coords["subject"] = "image", np.full(len(x), "")
    return collector.dataset(coords, _attrs(title, data, fold) | machine(hardware))


def _train(
    model: UserModel, knobs: Knobs, data: Parts, hardware: Hardware, advance: Advance
) -> Iterator[tuple[np.ndarray, Outcome]]:
    """The positions of each block's runs among `knobs`, and their values."""
    count, placed = len(knobs["seed"]), devices.put(data, devices.SHARED)
    cost = traced_cost(model, {name: values[0] for name, values in knobs.items()}, data)
    tiling, epoch_seconds = choose_tiling(cost, count, knobs["epochs"][0], hardware), cost.operations / hardware.speed
    for runs in np.split(np.arange(count), range(tiling.size, count, tiling.size)):
        block, report = {name: values[runs] for name, values in knobs.items()}, share_of(advance, len(runs))
        values, _, seconds = batch.train(model, block, placed, tiling, epoch_seconds, runs[:0], report)
        yield runs, values | {"seconds": np.full(len(runs), seconds / len(runs))}


def _attrs(title: str, data: Parts, fold: Fold) -> dict[str, str]:
    fingerprint = digest(*map(np.ascontiguousarray, jax.tree.leaves(data)))
    parts = [f"{len(rows):,} {part} rows" for part, rows in fold._asdict().items() if len(rows)]
    attrs = {"title": title, "label": "label", "data_title": "arrays", "data_layout": "arrays", "findings": "[]"}
    attrs |= {"split": ", ".join(parts), "split_by": "row"}
    return attrs | dict.fromkeys(("data_fingerprint", "split_fingerprint", "work"), fingerprint)


def _rows(arrays: Any) -> Rows:
    arrays = jax.tree.map(np.asarray, arrays)
    lengths = {leaf.shape[0] if leaf.ndim else 0 for leaf in jax.tree.leaves(arrays)}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(
            f"the arrays of train, validation or test need the same number of rows, but have {some(lengths)}."
        )
    return Rows(arrays, np.ones(lengths.pop(), np.float32))


def _axes(grid: dict[str, Any], functions: list) -> dict[str, list]:
    for name, values in grid.items():
        if name in _RESERVED or not name.isidentifier() or values == []:
            raise InputError(f"the grid's key {name!r} is empty, or is a name that the results use; rename it.")
        if not any(accepts(function, name) for function in functions if function):
            raise InputError(f"the grid has {name}, but no function has an argument of that name.")
    return {
        name: [
            tuple(value) if isinstance(value, list) else value
            for value in (values if isinstance(values, list) else [values])
        ]
        for name, values in grid.items()
    }


def _split(data: Parts, classifies: bool) -> tuple[Fold, np.ndarray, list[str]]:
    """The rows of all parts, numbered in order; with a classifier, their labels and the classes too."""
    sizes = [len(rows.weights) if rows else 0 for rows in data[:3]]
    train, validation, test = np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:2])
    fold = Fold(train, validation, test)
    if not classifies:
        return fold, np.zeros(0, int), []
    pairs = [rows.arrays for rows in data if rows]
    if data.test is None or not all(
        isinstance(p, tuple | list) and len(p) == 2 and p[1].ndim == 1 and p[1].dtype.kind in "iu" and p[1].min() >= 0
        for p in pairs
    ):
        raise InputError("predict= needs train and test as (x, labels), with the labels as whole numbers from 0.")
    labels = np.concatenate([pair[1] for pair in pairs]).astype(int)
    return fold, labels, [str(label) for label in range(labels.max() + 1)]


def _loop_knobs(rules: Train, data: Parts) -> dict[str, Any]:
    knobs: dict[str, Any] = {"epochs": rules.epochs}
    if rules.goal is not None or rules.min_grad:
        knobs["goal"] = -np.inf if rules.goal is None else rules.goal
    if rules.min_grad:
        knobs["min_grad"] = rules.min_grad
    if data.validation:
        knobs |= {"early_stopping": True, "max_fail": 5 if rules.max_fail is None else rules.max_fail}
    elif rules.max_fail is not None:
        raise InputError("max_fail needs validation=.")
    return knobs
