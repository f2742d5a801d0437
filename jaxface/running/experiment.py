"""`jaxface.run`: from a sweep to its results."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from jaxface.base.errors import InputError, some
from jaxface.base.terminal import one_line
from jaxface.config.files import SweepLike, read_sweep
from jaxface.data.faces import Faces
from jaxface.engine.jobs import Block
from jaxface.engine.plan import Plan
from jaxface.results.folder import check_claimable
from jaxface.running.runner import run_experiment, store_in
from jaxface.running.study import DataLike, Study, prepare
from jaxface.training.tiling import local_hardware


def run(
    sweep: SweepLike,
    data: DataLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    report: bool = True,
    cluster: Any = None,
    memory: float | None = None,
    keep_params: bool = False,
    test_data: DataLike = None,
) -> xr.Dataset:
    """Train every setting, fold and seed of a sweep, and return the stacked results.

    Args:
        sweep: a TOML file, the name of a shipped sweep, or a dict of the same shape.
        data: what `load` returned, or a source, in place of the sweep's own.
        out: a folder for the results and the report. Work stored there is reused. Without it nothing is written.
        overrides: dotted keys that replace the sweep's, as `--set` does.
        report: with `out`, whether to write the page and figures as well as the CSV files.
        cluster: a Dask `Client`, or a scheduler's address.
        memory: the gigabytes that a block of runs may take.
        keep_params: whether the results hold every tested model's parameters, for `get_params`.
        test_data: a second source or set of faces, which only tests, in place of the sweep's `[test_data]`.

    Returns:
        An xarray `Dataset`, which is what `results.nc` holds. Each score has a value for every setting, fold and seed.

    Raises:
        InputError: for a mistake in the sweep or the data.

    Example:
        >>> sweep = {
        ...     "image": {"height": 15, "width": 16},
        ...     "split": {"folds": 3},
        ...     "model": {"kind": "knn", "neighbors": [1, 5]},
        ... }
        >>> neighbors = jaxface.run(sweep, faces)
        >>> neighbors["test_accuracy"].dims
        ('setting', 'fold', 'seed')
        >>> neighbors["model.neighbors"].values.tolist()
        [1, 5]
    """
    if isinstance(data, Faces) and "task" in data.options:  # the defaults of a setting follow the task
        overrides = {"data.task": data.options["task"], **(overrides or {})}
    study = prepare(read_sweep(sweep, overrides), data, test_data)
    study.announce()
    return run_study(study, None if out is None else Path(out), report, cluster, memory, keep_params)


def run_study(
    study: Study, out: Path | None, report: bool, cluster: Any, memory: float | None, keep_params: bool = False
) -> xr.Dataset:
    experiment = study.experiment(keep_params)
    return run_experiment(experiment, study.description, out, report, cluster, memory, study.remember_own)


def describe_plan(study: Study, out: Path, memory: float | None) -> str:
    """What `--dry-run` prints. It writes nothing."""
    cohort = study.cohort
    hardware = local_hardware(memory)
    plan = Plan(study.experiment(), hardware)
    check_claimable(out)
    for result in store_in(out, plan).read():
        plan.accept(result)
    stored = plan.runs - plan.runs_left
    blocks = sum(isinstance(job, Block) for job in plan.jobs())
    programs = {group.batch.program for group in plan.groups} - {None}
    forms = sorted({group.batch.form.replace("gram", "Gram") for group in plan.groups} - {""})
    lines = {
        "data": f"{len(cohort.labels):,} images of {len(cohort.people) or 'unknown'} people from {cohort.title}",
        "targets" if cohort.task.is_regression else "classes": some(cohort.task.names),
        "split": study.splits.description,
        "settings": f"{len(study.sweep.rows):,}, with {len(study.sweep.seeds):,} seeds",
        "runs": f"{plan.runs:,}, of which {plan.inner_runs:,} choose settings and {stored:,} are stored",
        "blocks": f"{blocks:,}, on {hardware.devices} × {hardware.kind}",
        "compilations": f"{len(programs)}" + (f", in the {' and '.join(forms)} form" if forms else ""),
        "memory": f"about {(plan.peak_bytes() + study.design.bytes) / 2**30:.1f} GB",
        "folder": str(out),
    }
    try:
        study.design.check_size()
    except InputError as refusal:
        lines["refused"] = f"a real run would stop, since {refusal}"
    return "\n".join(f"{name:<14}{one_line(text)}" for name, text in lines.items())
