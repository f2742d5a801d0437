"""`jaxface.run`: from a sweep to its results."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

from jaxface.engine.bench import Bench
from jaxface.engine.jobs import Block, Job, Outcome
from jaxface.engine.plan import Plan
from jaxface.engine.store import Store
from jaxface.engine.tiling import Hardware, local_hardware
from jaxface.errors import some
from jaxface.results.collect import Collector
from jaxface.results.folder import PRIVATE, check_claimable, claim
from jaxface.results.io import versions
from jaxface.spec.files import SweepLike, read_sweep
from jaxface.study import DataLike, Study, prepare
from jaxface.system import Advance, digest, one_line, progress, say, share_of


def run(
    sweep: SweepLike,
    data: DataLike = None,
    *,
    out: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    report: bool = True,
    cluster: Any = None,
    memory: float | None = None,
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
    """
    study = prepare(read_sweep(sweep, overrides), data)
    study.announce()
    return run_study(study, None if out is None else Path(out), report, cluster, memory)


def make_plan(study: Study, hardware: Hardware) -> Plan:
    sweep = study.sweep
    return Plan(
        study.cohort, study.splits, study.settings, study.chosen_among, sweep.seeds, hardware, sweep.report.faces
    )


def run_study(study: Study, out: Path | None, report: bool, cluster: Any, memory: float | None) -> xr.Dataset:
    collector = Collector(study.design)
    with ExitStack() as stack:
        if cluster is not None:
            from jaxface.engine.cluster import connect, remote_hardware

            cluster = stack.enter_context(connect(cluster))
        folder = out and stack.enter_context(claim(out))
        plan = make_plan(study, local_hardware(memory) if cluster is None else remote_hardware(cluster, memory))
        store = folder and Store(folder.private / "work" / plan.data_key)
        if folder and store:
            folder.note("identity", study.identity)
            for outcome in filter(None, map(plan.accept, store.read())):
                collector.add(outcome)
            left = int((~plan.done).sum())
            say(
                f"Training {left:,} runs"
                + (f"; {plan.runs - left:,} more are stored already." if left < plan.runs else ".")
            )

        jobs = plan.jobs()
        with progress("Training", sum(job.seconds for job in jobs)) as advance:
            for job, outcome in _carry_out(Bench(study.cohort, plan.folds), jobs, cluster, advance):
                outcome = plan.stamp(job, outcome)
                if store:
                    store.add(outcome)
                collector.add(plan.accept(outcome) or {})

        attrs = {"work": digest(plan.data_key, plan.keys, plan.fold_keys, study.sweep.seeds), **machine(plan.hardware)}
        results = collector.dataset(study.coords(), study.attrs() | attrs)
        if folder:
            from jaxface.report.write import write_into

            folder.save(results)
            write_into(folder, results, report)
    return results


def describe_plan(study: Study, out: Path, memory: float | None) -> str:
    """What `--dry-run` prints. It writes nothing."""
    plan, cohort = make_plan(study, local_hardware(memory)), study.cohort
    check_claimable(out)
    for outcome in Store(out / PRIVATE / "work" / plan.data_key).read():
        plan.accept(outcome)
    jobs, hardware = plan.jobs(), plan.hardware
    networks = [(group.recipe, group.tiling) for group in plan.groups if group.recipe and group.tiling]
    stored = plan.runs - (~plan.done).sum()
    forms = sorted({"Gram" if recipe.learner.gram else "direct" for recipe, _ in networks})
    lines = {
        "data": f"{len(cohort.labels):,} images of {len(cohort.people) or 'unknown'} people from {cohort.title}",
        "classes": some(cohort.classes),
        "split": study.splits.description,
        "settings": f"{len(study.sweep.rows):,}, with {len(study.sweep.seeds):,} seeds",
        "runs": f"{plan.runs:,}, of which {plan.inner_runs:,} choose settings and {stored:,} are stored",
        "blocks": f"{sum(isinstance(job, Block) for job in jobs):,}, on {hardware.devices} × {hardware.kind}",
        "compilations": f"{len(set(networks))}" + (f", in the {' and '.join(forms)} form" if forms else ""),
        "memory": f"about {(plan.peak_bytes() + 2 * study.design.bytes) / 2**30:.1f} GB",
        "folder": str(out),
    }
    return "\n".join(f"{name:<14}{one_line(text)}" for name, text in lines.items())


def machine(hardware: Hardware) -> dict[str, Any]:
    return {"backend": hardware.platform, "device": hardware.kind, "devices": hardware.devices, "versions": versions()}


def _carry_out(bench: Bench, jobs: Sequence[Job], client: Any, advance: Advance) -> Iterator[tuple[Job, Outcome]]:
    if client is not None:
        from jaxface.engine.cluster import run_jobs

        for job, outcome in run_jobs(client, bench, jobs):
            advance(job.seconds)
            yield job, outcome
        return
    for job in jobs:
        yield job, bench.run(job, share_of(advance, job.seconds))
        advance(0 if getattr(job, "recipe", None) else job.seconds)
