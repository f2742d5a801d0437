"""An experiment → its results, with the store, the cluster and the files around the engine's driver."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from jaxface.base.digests import digest
from jaxface.engine.driver import execute
from jaxface.engine.experiment import Experiment
from jaxface.engine.plan import Plan
from jaxface.engine.store import Store
from jaxface.results import mistakes, params
from jaxface.results.collect import Collector
from jaxface.results.design import Design
from jaxface.results.folder import PRIVATE, claim
from jaxface.results.io import versions
from jaxface.training.tiling import local_hardware


class Description(NamedTuple):
    """How an experiment's results are labelled. `identity` is what runs share if they may use one folder.

    `pixels_of` gives the images that a setting saw, if the report may show some.
    """

    design: Design
    coords: dict[str, Any]
    attrs: dict[str, Any]
    identity: str
    pixels_of: Callable[[int], np.ndarray] | None = None


def store_in(out: Path, plan: Plan) -> Store:
    return Store(out / PRIVATE / "work" / plan.data_key)


def run_experiment(
    experiment: Experiment,
    description: Description,
    out: Path | None,
    report: bool,
    cluster: Any,
    memory: float | None,
    on_planned: Callable[[Plan], None] = lambda plan: None,
) -> xr.Dataset:
    collector = Collector(description.design, [trial.name for trial in experiment.trials if trial.is_baseline])
    with ExitStack() as stack:
        client = None
        hardware = local_hardware(memory)
        if cluster is not None:
            from jaxface.engine.cluster import connect, remote_hardware

            client = stack.enter_context(connect(cluster))
            hardware = remote_hardware(client, memory)
        plan = Plan(experiment, hardware)
        on_planned(plan)
        folder = None if out is None else stack.enter_context(claim(out))
        if folder is not None:
            folder.note("identity", description.identity)
        for result in execute(plan, None if out is None else store_in(out, plan), client):
            collector.add(result)

        if experiment.keep_params:
            for key, trial, problem in zip(plan.keys, experiment.trials, plan.problems, strict=True):
                params.remember(key, partial(trial.estimator.to_tree, problem=problem))
        trials = description.design.distinct
        coords = {"trial": ("setting", np.array(plan.keys)[trials]), "is_random": ("setting", plan.is_random[trials])}
        attrs = {
            "work": digest(plan.data_key, plan.keys, plan.fold_keys, experiment.seeds),
            "backend": hardware.platform,
            "device": hardware.kind,
            "devices": hardware.devices,
            "precision": ", ".join(sorted({group.batch.precision for group in plan.groups} - {""})) or "float32",
            "versions": versions(),
        }
        results = collector.dataset(description.coords | coords, description.attrs | attrs)
        if description.pixels_of is not None:
            results = mistakes.with_faces(results, description.pixels_of)
        if folder is not None:
            from jaxface.report.write import write_into

            write_into(folder, results, report)
    return results
