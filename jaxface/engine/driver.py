"""Carrying out a plan, here or on a cluster. `run`, `sweep_model` and `export` all come through this."""

from collections.abc import Iterator, Sequence
from typing import Any

from jaxface.base.terminal import Advance, progress, say
from jaxface.engine import local
from jaxface.engine.jobs import Job
from jaxface.engine.plan import Plan
from jaxface.engine.store import Store
from jaxface.interfaces.records import Result


def execute(plan: Plan, store: Store | None = None, client: Any = None) -> Iterator[Result]:
    """Every result that the plan needs, numbered as it does: first those in the store, and then each new one."""
    if store is not None:
        yield from filter(None, map(plan.accept, store.read()))
        stored = plan.runs - plan.runs_left
        say(f"Training {plan.runs_left:,} runs" + (f"; {stored:,} more are stored already." if stored else "."))

    jobs = plan.jobs()
    with progress("Training", sum(job.seconds for job in jobs)) as advance:
        for result in _run(plan, jobs, client, advance):
            if store is not None:
                store.add(result)
            if accepted := plan.accept(result):
                yield accepted


def _run(plan: Plan, jobs: Sequence[Job], client: Any, advance: Advance) -> Iterator[Result]:
    source = plan.experiment.source
    folds = plan.experiment.folds
    if client is None:
        yield from local.run_jobs(source, folds, jobs, advance)
        return

    from jaxface.engine.cluster import run_jobs

    for job, results in run_jobs(client, source, folds, jobs):
        advance(job.seconds)
        yield from results
