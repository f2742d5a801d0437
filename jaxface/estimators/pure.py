"""Closed-form estimators that are written in JAX, and so are batched over their numbers and seeds."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.base.errors import InputError
from jaxface.base.terminal import Advance
from jaxface.compute import devices, programs
from jaxface.estimators.supervised import sample_targets
from jaxface.interfaces.estimator import Batch, Estimator, Problem, Runs, check_scores
from jaxface.interfaces.examples import Examples, FoldData, Parts
from jaxface.interfaces.keys import Keys
from jaxface.interfaces.progress import Status
from jaxface.interfaces.recent import Recent
from jaxface.interfaces.records import Fits, Params
from jaxface.interfaces.task import Task
from jaxface.training.objective import call_users

_COMPILED = Recent(64)


class PureEstimator(Estimator):
    """An `Estimator` whose `fit` and `predict` JAX can trace.

    Its float fields are the leaves that `vmap` batches, unless it branches on them. The others are static, so settings
    of equal structure are one program. Folds share it too: their rows are padded, and `fit` must heed `train.weights`,
    which is 0 there.

    Attributes:
        uses_seed, flatten: as for `Estimator`.

    Example:
        >>> from dataclasses import dataclass
        >>> @dataclass(frozen=True)
        ... class Templates(jaxface.PureEstimator):
        ...     shrinkage: float = 1.0
        ...
        ...     def fit(self, train, task, seed):
        ...         members = jax.nn.one_hot(train.y, task.outputs) * train.weights[:, None]
        ...         counts = members.sum(axis=0, keepdims=True)
        ...         return {"templates": train.x.T @ members / (counts + self.shrinkage)}
        ...
        ...     def predict(self, params, x, task):
        ...         return x @ params["templates"]
        >>> model = {"kind": Templates, "shrinkage": [1.0, 100.0]}
        >>> sweep = {"image": {"height": 15, "width": 16}, "split": {"folds": 2, "select": "none"}, "model": model}
        >>> jaxface.run(sweep, faces).sizes["setting"]
        2
    """

    @classmethod
    def batches(cls, estimators: Sequence[Self], problem: Problem) -> list[Batch]:
        traced_in: dict[Keys, tuple[str, ...]] = {}
        groups = defaultdict(list)
        for position, estimator in enumerate(estimators):
            keys = Keys(vars(estimator))
            floats = tuple(name for name, value in keys.items() if isinstance(value, float))
            family = keys.without(floats)
            if family not in traced_in:
                traced_in[family] = _traced_fields(estimator, floats, problem)
            traced = traced_in[family]
            groups[keys.without(traced), traced].append(position)
        return [
            _PureBatch(
                members=members, program=(cls.__qualname__, static, problem.sizes), sizes=problem.sizes, traced=traced
            )
            for (static, traced), members in groups.items()
        ]


def _traced_fields(estimator: Any, floats: tuple[str, ...], problem: Problem) -> tuple[str, ...]:
    """The float fields that the estimator does not branch on."""
    assert problem.task is not None
    rows = problem.sizes.train
    shape = (math.prod(problem.shape),) if estimator.flatten else problem.shape
    train = Examples(
        x=jax.ShapeDtypeStruct((rows, *shape), jnp.float32),
        y=sample_targets(problem.task, rows),
        weights=jax.ShapeDtypeStruct((rows,), jnp.float32),
    )

    def attempt(traced: tuple[str, ...]) -> None:
        numbers = dict.fromkeys(traced, jax.ShapeDtypeStruct((), jnp.result_type(float)))
        programs.trace(partial(_one_run, estimator, problem.task), numbers, np.uint32(0), Parts(train))

    try:
        attempt(floats)
    except InputError:
        return programs.traceable(floats, attempt)
    return floats


def _one_run(estimator: Any, task: Any, numbers: dict[str, Any], seed: Any, parts: Parts) -> tuple[Any, Parts]:
    """The parameters, and the scores of the training and test rows."""
    name = type(estimator).__name__
    if numbers:
        estimator = replace(estimator, **numbers)
    params = call_users(f"{name}'s", estimator.fit, parts.train, task, seed)
    scored = Parts(train=parts.reported, test=parts.test)
    scores = scored.map(lambda part: call_users(f"{name}'s", estimator.predict, params, part.x, task))
    check_scores(scores.train, len(scored.train.x), task, f"{name}.predict")
    return params, scores


@dataclass(frozen=True, kw_only=True)
class _PureBatch(Batch):
    sizes: Parts
    traced: tuple[str, ...]

    def fit(self, runs: Runs, data: FoldData, task: Task | None, report: Advance) -> Fits:
        assert task is not None
        first: Any = runs.estimators[0]
        counts = data.parts.map(lambda part: len(part.x))
        inputs = data.parts.map(lambda part: Examples(np.float32(first.inputs(part.x)), part.y))
        parts = inputs.map(Examples.padded, self.sizes)

        numbers = {
            name: np.array([vars(item)[name] for item in runs.estimators], jnp.result_type(float))[runs.which]
            for name in self.traced
        }
        arguments = numbers, runs.seeds.astype(np.uint32), parts
        program = _compiled(jax.vmap(partial(_one_run, first, task), in_axes=(0, 0, None)), arguments)
        start_time = time.perf_counter()
        params, scores = jax.device_get(program(*arguments))
        seconds = time.perf_counter() - start_time
        report(1)

        is_finite = np.all([np.isfinite(part).all(axis=(1, 2)) for part in scores if part is not None], axis=0)
        kept = None
        if len(runs.kept):
            kept = Params.join(
                [Params.of_dict(jax.tree.map(lambda leaf, run=run: leaf[run], params)) for run in runs.kept]
            )
        return Fits(
            status=np.where(is_finite, Status.FITTED, Status.DIVERGED),
            epochs=np.zeros(len(is_finite), int),
            seconds=np.full(len(is_finite), seconds / len(is_finite)),
            train_scores=scores.train[:, : counts.reported] if runs.scores_training else None,
            test_scores=None if scores.test is None else scores.test[:, : counts.test],
            params=kept,
        )


def _compiled(function: Callable, arguments: tuple) -> Callable:
    program, shapes = programs.trace(function, *arguments)
    content = programs.program_content(program) + str(jax.tree.structure(shapes))
    return _COMPILED.get(content, lambda: devices.jit(function).lower(*arguments).compile())
