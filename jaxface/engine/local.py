"""Running jobs in this process. Folds whose work is too small to fill the cores run side by side, on threads."""

import itertools
import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from jaxface.base.machine import blas_threads, cores
from jaxface.base.terminal import Advance, share_of
from jaxface.engine.jobs import Job
from jaxface.interfaces.records import Result
from jaxface.interfaces.source import Fold, Source

# What the folds that run side by side may hold between them.
_MOST_BYTES = 2**31


def run_jobs(source: Source, folds: Sequence[Fold], jobs: Sequence[Job], advance: Advance) -> Iterator[Result]:
    """The results as they finish. `jobs` are in a plan's order, so that those which share work are neighbours."""
    for _, group in itertools.groupby(jobs, lambda job: source.stages(job.preprocessing)[0]):
        sharing = list(group)
        threads = min(_threads_for(source, sharing), len(folds))
        if threads > 1:
            yield from _side_by_side(source, folds, sharing, threads, advance)
            continue
        for job in sharing:
            yield from job.run(source, folds, share_of(advance, job.seconds))


def _threads_for(source: Source, jobs: Sequence[Job]) -> int:
    if not source.has_twins or not all(job.is_thread_safe for job in jobs):
        return 1
    data = max(map(source.bytes, {job.preprocessing for job in jobs}))
    return folds_that_fit(data + max(job.bytes for job in jobs))


def folds_that_fit(fold_bytes: float) -> int:
    return max(1, min(cores(), int(_MOST_BYTES // fold_bytes)))


def _side_by_side(
    source: Source, folds: Sequence[Fold], jobs: Sequence[Job], threads: int, advance: Advance
) -> Iterator[Result]:
    """One thread does all the jobs of a fold, with a twin of the source that remembers that fold."""
    finished: queue.SimpleQueue[Result | Future] = queue.SimpleQueue()
    is_cancelled = threading.Event()
    # Images are described here, where Ctrl-C is heard and the user's own functions expect to run.
    shared = source.twin(jobs[0].preprocessing)

    def run_fold(own_jobs: list[Job]) -> None:
        twin = shared.twin(own_jobs[0].preprocessing)
        for job in itertools.takewhile(lambda _: not is_cancelled.is_set(), own_jobs):
            for result in job.run(twin, folds, share_of(advance, job.seconds)):
                finished.put(result)

    by_fold = [list(own_jobs) for _, own_jobs in itertools.groupby(jobs, lambda job: min(job.folds))]
    with blas_threads(cores() // threads), ThreadPoolExecutor(threads) as pool:
        try:
            for own_jobs in by_fold:
                pool.submit(run_fold, own_jobs).add_done_callback(finished.put)
            folds_left = len(by_fold)
            while folds_left:
                news = finished.get()
                if isinstance(news, Future):
                    news.result()  # raises whatever ended that fold
                    folds_left -= 1
                else:
                    yield news
        finally:
            is_cancelled.set()
