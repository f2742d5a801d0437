"""One block of gradient descent: its settings as arrays of numbers, and its fold as padded rows on the devices."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PyTree

from jaxface.base.terminal import Advance, share_of
from jaxface.compute import devices
from jaxface.estimators import weights
from jaxface.estimators.supervised import ACTIVE_UNITS, UPDATES, Supervised, sample_targets
from jaxface.interfaces.estimator import Batch, Estimator, Runs
from jaxface.interfaces.examples import Examples, FoldData, Parts
from jaxface.interfaces.records import Fits, Params
from jaxface.interfaces.task import Task
from jaxface.training import lanes
from jaxface.training.gram import FirstLayer, GramForm
from jaxface.training.loop import RunSpec, Trainer
from jaxface.training.objective import Rows
from jaxface.training.stopping import Limits
from jaxface.training.tiling import Tiling


@dataclass(frozen=True, kw_only=True)
class DescentBatch(Batch):
    """Settings that share one program.

    Attributes:
        content: a key for the user's functions, or "" if there are none.
        traced: the keys that each run gives as numbers.
        sizes: the rows that each part is padded to, or None for one that keeps its own.
    """

    trainer: Trainer
    content: str
    traced: tuple[str, ...]
    first_layer: FirstLayer | None
    sizes: Parts
    tiling: Tiling
    epoch_seconds: float
    has_goal: bool
    has_min_grad: bool

    def fit(self, runs: Runs, data: FoldData, task: Task | None, report: Advance) -> Fits:
        return self.fit_folds(runs, [data], task, report)[0]

    def fit_folds(self, runs: Runs, folds: Sequence[FoldData], task: Task | None, report: Advance) -> list[Fits]:
        """Folds whose rows are padded to one shape share a program."""
        alike: dict[Hashable, dict[int, lanes.FoldRuns]] = defaultdict(dict)
        for position, data in enumerate(folds):
            trainer = self.trainer_for(data.parts, task)
            rows, placed = self._placed(trainer, data)
            fold = lanes.FoldRuns(self.specs(runs, trainer, data.parts.map(_length)), placed, rows.train.batch)
            alike[trainer, tuple(leaf.shape for leaf in jax.tree.leaves(placed))][position] = fold

        fits = {}
        for (trainer, _), members in alike.items():  # type: ignore[misc]
            tiling = self.tiling._replace(tiles=len(members)) if len(alike) > 1 else self.tiling
            block = lanes.Block(trainer, self._program_key(trainer), tiling, self.epoch_seconds, runs.kept)
            trained = lanes.train(block, list(members.values()), share_of(report, len(members) / len(folds)))
            for (position, fold), own in zip(members.items(), trained, strict=True):
                fits[position] = _to_fits(own, fold.specs, folds[position].parts.map(_length), runs, task)
        return [fits[position] for position in range(len(folds))]

    def _placed(self, trainer: Trainer, data: FoldData) -> tuple[Parts, Parts]:
        objective = trainer.objective
        form = trainer.form if isinstance(trainer.form, GramForm) else None
        rows = (objective.shape, objective.balances_classes) if isinstance(objective, Supervised) else None
        return data.memo.get("placed", (form, self.sizes, rows), lambda: self.place(trainer, data.parts))

    def _program_key(self, trainer: Trainer) -> Hashable:
        """Users' functions are known by their content, so that a new lambda with the same program compiles nothing."""
        if not self.content:
            return trainer
        objective = trainer.objective
        shape = objective.shape if isinstance(objective, Supervised) else None
        return replace(trainer, objective=(self.content, shape, objective.keys))  # type: ignore[arg-type]

    def trainer_for(self, parts: Parts, task: Task | None) -> Trainer:
        """The trainer for one fold, whose features may be fewer than was planned."""
        trainer = self.trainer
        if isinstance(trainer.objective, Supervised):
            objective = trainer.objective.on(parts.train.x.shape[1:], task)
            trainer = replace(trainer, objective=objective)
        if trainer.batch_size and trainer.batch_size > _length(parts.train) and trainer.whole_batches:
            trainer = replace(trainer, batch_size=_length(parts.train))
        if isinstance(form := trainer.form, GramForm):
            shape = jax.tree.leaves(parts.train)[form.layer.input_leaf].shape[1:]
            if isinstance(trainer.objective, Supervised):
                shape = trainer.objective.shape
            layer = form.layer._replace(features=int(np.prod(shape)))
            trainer = replace(trainer, form=replace(form, layer=layer, input_shape=shape))
        return trainer

    def place(self, trainer: Trainer, parts: Parts) -> tuple[Parts, Parts]:
        """Each part's padded `Rows`, as they are and as the form needs them on the devices."""

        def to_rows(batch: PyTree, size: int | None) -> Rows:
            count = _length(batch)
            size = size or count
            if isinstance(trainer.objective, Supervised):
                x = np.asarray(batch.x, np.float32).reshape(count, *trainer.objective.shape)
                batch = Examples(x, batch.y.astype(sample_targets(trainer.objective.task, count).dtype)).padded(size)
                if trainer.objective.balances_classes:
                    batch.weights[:] *= trainer.objective.task.class_weights(parts.train.y)[batch.y]
            return Rows(batch, np.int32(count))

        rows = parts.map(to_rows, self.sizes)
        return rows, devices.put(trainer.form.place(rows), devices.SHARED)

    def specs(self, runs: Runs, trainer: Trainer, counts: Parts) -> RunSpec:
        """Arrays with an entry for each run."""
        estimators: Any = runs.estimators
        real = jnp.result_type(float)

        def column(values: list, dtype: Any) -> np.ndarray:
            with np.errstate(over="ignore"):
                return np.array(values, dtype)[runs.which]

        limits = Limits(epochs=column([item.epochs for item in estimators], np.int32))
        if self.has_goal:
            limits = limits._replace(goal=column([-np.inf if e.goal is None else e.goal for e in estimators], real))
        if self.has_min_grad:
            limits = limits._replace(min_grad=column([item.min_grad or 0 for item in estimators], real))
        if counts.validation:
            limits = limits._replace(
                early_stopping=column([item.early_stopping for item in estimators], bool),
                max_fail=column([item.max_fail for item in estimators], np.int32),
            )

        hyperparameters = {}
        for name in self.traced:
            if name == ACTIVE_UNITS:
                hyperparameters[name] = column([item.width for item in estimators], real)
            elif name == UPDATES:
                batches = counts.train / (trainer.batch_size or counts.train)
                batches = np.floor(batches) if trainer.whole_batches else np.ceil(batches)
                hyperparameters[name] = (limits.epochs * batches).astype(real)
            else:
                hyperparameters[name] = column([item.objective.keys[name] for item in estimators], real)
        return RunSpec(runs.seeds.astype(np.uint32), limits, hyperparameters)

    @property
    def has_artifacts(self) -> bool:
        return self.first_layer is not None and isinstance(self.trainer.objective, Supervised)

    def artifacts(self, estimator: Estimator, params: Params) -> dict[str, np.ndarray]:
        assert self.first_layer is not None
        return weights.pictures(params, self.first_layer, estimator.width or None)  # type: ignore[attr-defined]


def _length(batch: PyTree) -> int:
    return len(jax.tree.leaves(batch)[0])


def _to_fits(trained: lanes.Trained, specs: RunSpec, counts: Parts, runs: Runs, task: Task | None) -> Fits:
    """One fold's results, without the rows of padding."""
    finished = trained.finished
    train_scores = test_scores = None
    if finished.train_scores is not None:
        train_scores = finished.train_scores[:, : counts.reported]
        test_scores = finished.test_scores
        if task is not None and train_scores.shape[2] < task.outputs:
            train_scores, test_scores = _class_scores(train_scores, test_scores)
    work = (finished.epochs + 1) * specs.hyperparameters.get(ACTIVE_UNITS, 1)
    return Fits(
        status=finished.status,
        epochs=finished.epochs,
        seconds=trained.seconds * work / work.sum(),
        train_scores=train_scores if runs.scores_training else None,
        test_scores=None if test_scores is None else test_scores[:, : counts.test],
        values=finished.values,
        curves=finished.curves,
        params=None if finished.model is None else weights.to_params(finished.model),
    )


def _class_scores(train: np.ndarray, test: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """A lone score is that of class 1: a probability if it is one on every training row, and otherwise a logit."""
    is_probability = ((train >= 0) & (train <= 1)).all(axis=(1, 2), keepdims=True)

    def both(scores: np.ndarray) -> np.ndarray:
        second = np.where(is_probability, scores, (1 + np.tanh(scores / 2)) / 2)
        return np.concatenate([1 - second, second], axis=2)

    return both(train), None if test is None else both(test)
