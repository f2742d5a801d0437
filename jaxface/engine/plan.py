"""Trials, folds and seeds → jobs, ordered so that those which share work are neighbours."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from jaxface import __version__
from jaxface.base.digests import digest
from jaxface.engine import local
from jaxface.engine.experiment import Experiment
from jaxface.engine.jobs import Block, Drawing, Job
from jaxface.interfaces.estimator import Batch, Problem
from jaxface.interfaces.records import NO_SEED, Hardware, Result

MOST_SHOWN = 48
_LIBRARY_BYTES = 500e6
_DRAWING_SECONDS = 0.01


class Group(NamedTuple):
    """Trials that run together on each of some folds."""

    trials: list[int]
    folds: range
    batch: Batch


class Plan:
    """All the work of an experiment, and which of it is done.

    Stored work is found by what it was made from, so it survives any edit that leaves that alone.

    Attributes:
        keys, fold_keys: for the content of each trial and fold.
        problems: what each trial meets on the outer folds.
        done: (trial, fold, seed), which also marks the runs that are not needed.
    """

    def __init__(self, experiment: Experiment, hardware: Hardware) -> None:
        self.experiment = experiment
        self.hardware = hardware
        self.data_key = digest(__version__, experiment.data_key)
        self._problems: dict[Hashable, Problem] = {}
        self._memo: dict = {}
        trials = experiment.trials
        source = experiment.source
        outer = range(len(experiment.outer))
        inner = range(len(experiment.outer), len(experiment.folds))

        self.problems = [self._problem(trial.preprocessing, outer) for trial in trials]
        contents = {item: source.content(item) for item in {trial.preprocessing for trial in trials}}
        self.keys = []
        self.is_random = np.zeros(len(trials), bool)
        for number, (trial, problem) in enumerate(zip(trials, self.problems, strict=True)):
            name = (trial.name, trial.preprocessing) if trial.is_baseline else trial.name  # no setting names its inputs
            self.keys.append(_key(name, contents[trial.preprocessing], trial.estimator.content(problem)))
            self.is_random[number] = trial.estimator.is_random(problem)
        self.fold_keys = [
            _key(number if number in outer else None, fold.train, fold.validation, fold.test, *_flat(fold.serves))
            for number, fold in enumerate(experiment.folds)
        ]

        has_rivals = np.array([trial.has_rivals for trial in trials]) & bool(inner)
        self.done = np.zeros((len(trials), len(experiment.folds), len(experiment.seeds)), bool)
        self.done[~self.is_random, :, 1:] = True
        self.done[~has_rivals, len(outer) :] = True
        self._counted = np.array([not trial.is_baseline for trial in trials])
        self.runs = self.runs_left
        self.inner_runs = int((~self.done[:, len(outer) :]).sum())

        self.groups = self._group(range(len(trials)), outer) + self._group(np.flatnonzero(has_rivals).tolist(), inner)
        self._drawings = {job.key: job for job in self._plan_drawings()}
        self._trial_numbers: dict[int, int] = {key: number for number, key in enumerate(self.keys)}
        self._fold_numbers = {key: number for number, key in enumerate(self.fold_keys)}
        self._seed_slots = {seed: slot for slot, seed in enumerate(experiment.seeds)} | {NO_SEED: 0}

    @property
    def runs_left(self) -> int:
        """Not counting baselines."""
        return int((~self.done[self._counted]).sum())

    def jobs(self) -> list[Job]:
        """What is still to do."""
        jobs: list[Job] = [block for group in self.groups for block in self._blocks(group)]
        jobs += self._drawings.values()
        ranks: dict[Hashable, int] = {}
        places: dict[Hashable, list[int]] = {}
        for job in jobs:
            if job.preprocessing not in places:
                stages = self.experiment.source.stages(job.preprocessing)
                places[job.preprocessing] = [ranks.setdefault(stage, len(ranks)) for stage in stages]
        return sorted(
            jobs, key=lambda job: (places[job.preprocessing][0], min(job.folds), *places[job.preprocessing][1:])
        )

    def peak_bytes(self) -> float:
        """An estimate: the libraries, and the largest group's data and block."""
        source = self.experiment.source
        trials = self.experiment.trials
        sizes = []
        for group in self.groups:
            first = trials[group.trials[0]]
            size = source.bytes(first.preprocessing) + group.batch.bytes
            is_threaded = source.has_twins and first.estimator.is_thread_safe and not first.is_baseline
            sizes.append(size * min(local.folds_that_fit(size), len(group.folds)) if is_threaded else size)
        return _LIBRARY_BYTES + max(sizes)

    def accept(self, result: Result) -> Result | None:
        """The part of a result that this plan still needs, numbered as the plan does; it then counts as done."""
        fold = self._fold_numbers.get(result.fold)
        if fold is None:
            return None
        artifacts = tuple(
            artifact._replace(trial=self._trial_numbers[artifact.trial])
            for artifact in result.artifacts
            if artifact.trial in self._trial_numbers
        )
        if result.fits is None:
            is_wanted = self._drawings.pop(int(result.trials[0]), None) is not None
            return replace(result, fold=fold, artifacts=artifacts) if is_wanted else None

        trials = np.array([self._trial_numbers.get(key, -1) for key in result.trials.tolist()])
        seeds = np.array([self._seed_slots.get(seed, -1) for seed in result.seeds.tolist()])
        wanted = (trials >= 0) & (seeds >= 0) & ~self.done[trials, fold, seeds]
        if result.fits.params is None and self._keeps_params(fold):
            wanted &= ~self._counted[trials]
        if not wanted.any():
            return None
        self.done[trials[wanted], fold, seeds[wanted]] = True
        fits = result.fits if wanted.all() else result.fits.take(wanted)
        if not self._keeps_params(fold):
            fits = replace(fits, params=None)
        return replace(result, fold=fold, trials=trials[wanted], seeds=seeds[wanted], fits=fits, artifacts=artifacts)

    def _keeps_params(self, fold: int) -> bool:
        return self.experiment.keep_params and fold < len(self.experiment.outer)

    def _problem(self, preprocessing: Hashable, folds: range) -> Problem:
        if (preprocessing, folds) not in self._problems:
            source = self.experiment.source
            self._problems[preprocessing, folds] = Problem(
                task=source.task,
                shape=source.shape(preprocessing),
                sizes=source.sizes(preprocessing, self.experiment.folds[folds.start : folds.stop]),
                seeds=len(self.experiment.seeds),
                folds=len(folds),
                hardware=self.hardware,
                keep_params=self._keeps_params(folds.start),
                memo=self._memo,
            )
        return self._problems[preprocessing, folds]

    def _group(self, numbers: Sequence[int], folds: range) -> list[Group]:
        trials = self.experiment.trials
        alike = defaultdict(list)
        for number in numbers:
            alike[trials[number].preprocessing, type(trials[number].estimator)].append(number)
        groups = []
        for (preprocessing, kind), members in alike.items():
            estimators = [trials[number].estimator for number in members]
            for batch in kind.batches(estimators, self._problem(preprocessing, folds)):
                groups.append(Group([members[position] for position in batch.members], folds, batch))
        return groups

    def _stacks(self, group: Group) -> Iterator[list[int]]:
        """The folds that go into one job. They have the same runs left."""
        alike = defaultdict(list)
        for fold in group.folds:
            alike[self.done[group.trials, fold].tobytes()].append(fold)
        size = group.batch.folds_at_once
        for folds in alike.values():
            yield from (folds[start : start + size] for start in range(0, len(folds), size))

    def _blocks(self, group: Group) -> Iterator[Block]:
        trials = self.experiment.trials
        batch = group.batch
        first = trials[group.trials[0]]
        seeds = np.array(self.experiment.seeds, np.int64)
        keys = np.array(self.keys)
        spacing = math.ceil(self._counted.sum() / MOST_SHOWN)
        is_drawn = self.experiment.makes_artifacts and batch.has_artifacts
        is_drawn = is_drawn and self.experiment.source.draws_weights(first.preprocessing)
        for folds in self._stacks(group):
            fold = folds[0]
            members, all_slots = np.nonzero(~self.done[group.trials, fold])
            for start in range(0, len(members), batch.block_size):
                numbers = np.array(group.trials)[members[start : start + batch.block_size]]
                slots = all_slots[start : start + batch.block_size]
                distinct, which = np.unique(numbers, return_inverse=True)
                is_reported = fold < len(self.experiment.outer) and not first.is_baseline
                yield Block(
                    folds={number: self.fold_keys[number] for number in folds},
                    preprocessing=first.preprocessing,
                    seconds=len(folds) * len(numbers) * batch.run_seconds,
                    bytes=batch.bytes,
                    is_thread_safe=type(first.estimator).is_thread_safe,
                    batch=batch,
                    estimators=[trials[number].estimator for number in distinct.tolist()],
                    trials=keys[distinct],
                    which=which,
                    seeds=np.where(self.is_random[numbers], seeds[slots], NO_SEED),
                    shown=np.flatnonzero((numbers % spacing == 0) & (slots == 0) & (fold == 0 and is_drawn)),
                    is_reported=is_reported,
                    keep_params=is_reported and self.experiment.keep_params,
                )

    def _plan_drawings(self) -> list[Drawing]:
        source = self.experiment.source
        trials = self.experiment.trials
        if not self.experiment.makes_artifacts:
            return []
        return [
            Drawing(
                folds={0: self.fold_keys[0]},
                preprocessing=trials[number].preprocessing,
                seconds=_DRAWING_SECONDS,
                trial=self.keys[number],
                key=_key("drawing", self.keys[number], source.drawing_key),
            )
            for number in sorted(source.worth_drawing([trial.preprocessing for trial in trials]))[:MOST_SHOWN]
        ]


def _key(*parts: object) -> int:
    """A digest that fits a signed 64-bit integer."""
    return int(digest(*parts)[:15], 16)


def _flat(serves: Sequence[tuple]) -> list:
    return [part for served in serves for part in served]
