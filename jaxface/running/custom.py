"""`jaxface.sweep_model`: the same sweeps and reports for any `loss(params, batch)` on any pytree."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxface.base.digests import digest
from jaxface.base.errors import InputError, some
from jaxface.base.terminal import say
from jaxface.config import axes
from jaxface.config.grid import check_size, read_seeds
from jaxface.engine.experiment import Experiment
from jaxface.estimators.baselines import baselines_for
from jaxface.estimators.descent import GradientDescent
from jaxface.estimators.own_loss import OwnLoss
from jaxface.interfaces.examples import Parts
from jaxface.interfaces.keys import Keys, checked_arguments, parameters, plain, show
from jaxface.interfaces.metrics import choose_metric
from jaxface.interfaces.records import Trial
from jaxface.results.design import Design
from jaxface.running.runner import Description, run_experiment
from jaxface.training.objective import check_factory
from jaxface.transforms.arrays import FLAT, ArraySource, divide

_OPTIONS = ("batch_size", "goal", "min_grad", "max_fail", "form", "precision")
# Names that the results or the loop use themselves.
_RESERVED = frozenset(
    "key training setting variant trial fold seed status epoch epochs seconds form label class image role path subject "  # noqa: SIM905
    "prediction baseline partiality batch_size n runs diverged data params".split()
)


def sweep_model(
    init: Callable[..., Any],
    loss: Callable[..., Any],
    optimizer: Callable[..., Any],
    train: Any,
    test: Any = None,
    *,
    grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    seeds: int | Sequence[int] = 10,
    epochs: int = 200,
    validation: Any = None,
    metrics: Mapping[str, Callable[..., Any]] | None = None,
    predict: Callable[..., Any] | None = None,
    metric: str | None = None,
    title: str = "Sweep",
    groups: Any = None,
    split: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    report: bool = True,
    cluster: Any = None,
    memory: float | None = None,
    keep_params: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Train a model for every seed, fold and point of a grid, and return the stacked results.

    Each function gets, as keywords, the grid's keys that it names. Floats are batched, unless a function branches
    on them; any other value, such as a width, compiles once.

    Args:
        init: `init(key)` → parameters.
        loss: `loss(params, batch)` → the mean loss. If it names `key`, it gets a fresh one for each update. If it
            names `training`, that is false whenever it is only measured.
        optimizer: a factory of optax transforms, such as `optax.adam`.
        train, test, validation: pytrees of arrays with a row for each example. Validation turns on early stopping.
        grid: lists of values to cross, by key; or a list of points, each a dict.
        seeds: a count, or the seeds themselves.
        epochs: passes over the training rows.
        metrics: further functions of `(params, batch)`, reported for each part and as curves.
        predict: `predict(params, x)` → (example, class) scores, for batches `(x, labels)`. It adds accuracy.
        metric: with `predict`, what leads the headline and chooses settings, as in a sweep. Without
            `predict`, the loss does both.
        title: the report's title.
        groups: the person, say, of each training row, so that none is on two sides of a split. With `test` or
            `validation`, a dict that has the groups of each part.
        split: the keys of a sweep's `[split]`. With this or `groups`, settings are chosen on inner folds, and
            without `test` the training rows are dealt into folds.
        out, report, cluster, memory, keep_params: as for `run`.
        options: `batch_size`, `goal`, `min_grad`, `max_fail`, `form` and `precision`, as in a sweep's `[train]`.

    Returns:
        An xarray `Dataset`, as from `run`. It has the loss and each metric of each part, such as `train_loss` and
        `test_loss`, for every setting, fold and seed.

    Example:
        >>> def init(key):
        ...     return jax.random.normal(key, (3,))
        >>> def loss(weights, batch):
        ...     x, y = batch
        ...     return jnp.mean((x @ weights - y) ** 2)
        >>> x = np.random.default_rng(0).normal(size=(60, 3))
        >>> y = x.sum(axis=1)
        >>> grid = {"learning_rate": [0.001, 0.1]}
        >>> fits = jaxface.sweep_model(init, loss, optax.sgd, (x[:40], y[:40]), (x[40:], y[40:]), grid=grid, seeds=2)
        >>> has_converged = fits["test_loss"].mean(["fold", "seed"]) < 0.001
        >>> has_converged.values.tolist()
        [False, True]
    """
    if unknown := options.keys() - set(_OPTIONS):
        raise InputError(f"sweep_model has no option {some(unknown)}; numbers to sweep go in grid=.")
    check_factory(optimizer)
    metrics = dict(metrics or {})
    _check_metrics(metrics, predict is not None)
    rules = checked_arguments("train", GradientDescent, plain({"epochs": epochs, **options}), skip=1)
    seed_list = read_seeds(plain(seeds))
    points = _points(grid or {}, [init, loss, optimizer, predict, *metrics.values()], len(seed_list))

    source = ArraySource(Parts(train, validation, test), classifies=predict is not None)
    population, splits = divide(source, groups, split, nested=len(points) > 1)
    if "max_fail" in rules and not len(splits.outer[0].validation):
        raise InputError("max_fail needs validation=, or split={'validation': 0.25}.")
    people = f"in {len(population.people):,} groups" if population.people else "whose people are unknown"
    findings = [f"Read {len(population.labels):,} rows {people}. The split is {splits.description}.", *splits.findings]
    for finding in findings:
        say(finding)

    trials = []
    for point in dict.fromkeys(points):
        objective = OwnLoss(
            keys=point,
            init_params=init,
            batch_loss=loss,
            factory=optimizer,
            metrics=tuple(metrics.items()),
            predict=predict,
            classes=len(population.classes),
        )
        name = str([sorted(rules.items()), {key: _text(value) for key, value in sorted(point.items())}])
        trials.append(
            Trial(
                name=name, preprocessing=None, estimator=GradientDescent(objective, **rules), has_rivals=len(points) > 1
            )
        )
    number = {point: position for position, point in enumerate(dict.fromkeys(points))}
    if source.task:
        trials += [
            Trial(name=name, preprocessing=FLAT, estimator=item, is_baseline=True)
            for name, item in baselines_for(source.task).items()
        ]

    parts = ["train", *(part for part in ("validation", "test") if len(getattr(splits.outer[0], part)))]
    names = [f"{part}_{name}" for name in ("loss", *metrics) for part in parts]
    if predict:
        names += ["train_accuracy", "test_accuracy", "balanced_accuracy", "partiality"]
    design = Design(
        variants=[title] * len(points),
        distinct=np.array([number[point] for point in points]),
        swept={key: [point.get(key) for point in points] for key in dict.fromkeys(k for p in points for k in p)},
        seeds=seed_list,
        outer=splits.outer,
        inner=splits.inner,
        epochs=epochs,
        values=[*names, "seconds"],
        metric=choose_metric(metric, source.task),
        task=source.task,
        targets=population.labels,
    )
    split_key = digest(*(rows for fold in splits.outer for rows in (fold.train, fold.validation, fold.test)))
    attrs = {"title": title, "label": "label", "data_title": "arrays", "data_layout": "arrays"}
    attrs |= {"findings": json.dumps(splits.findings), "split": splits.description, "split_by": splits.by}
    attrs |= {"data_fingerprint": source.fingerprint, "split_fingerprint": split_key}
    coords = {
        "path": ("image", np.char.mod("row %d", np.arange(len(population.labels)) + 1)),
        "subject": ("image", population.subject_names),
    }
    experiment = Experiment(
        source=source,
        trials=trials,
        outer=splits.outer,
        inner=splits.inner,
        seeds=seed_list,
        data_key=source.fingerprint,
        keep_params=keep_params,
    )
    description = Description(design, coords, attrs, digest(source.fingerprint, split_key))
    return run_experiment(experiment, description, None if out is None else Path(out), report, cluster, memory)


def _check_metrics(metrics: Mapping[str, Callable], classifies: bool) -> None:
    for name in metrics:
        is_taken = name in ("loss", "curve") or (classifies and name == "accuracy")
        if is_taken or not name.isidentifier():
            raise InputError(f"the metric {name!r} needs another name: one word that the results do not use already.")


def _points(grid: Any, functions: list, seeds: int) -> list[Keys]:
    if isinstance(grid, Mapping):
        crossed = axes.make_axes(plain(grid), together=[], samples=None, seed=0)
        check_size(axes.size(crossed), seeds, 1)
        points = list(axes.points(crossed))
    elif isinstance(grid, Sequence) and all(isinstance(point, Mapping) for point in grid):
        check_size(len(grid), seeds, 1)
        points = plain(list(grid))
    else:
        raise InputError("grid should be a dict of lists to cross, or a list of dicts that are each one point.")

    named = {name for function in functions if function for name in parameters(function)}
    real = {name for point in points for name, value in point.items() if isinstance(value, float)}
    for name in {name for point in points for name in point}:
        if name in _RESERVED or not name.isidentifier():
            raise InputError(f"the grid's key {name!r} is a name that the results use; rename it.")
        if name not in named:
            raise InputError(f"the grid has {name}, but no function has an argument of that name.")

    def typed(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(value)
        return float(value) if name in real and type(value) is int else value

    return [Keys({name: typed(name, value) for name, value in point.items()}) for point in points]


def _text(value: Any) -> str:
    return repr(value) if isinstance(value, float) else show(value)
