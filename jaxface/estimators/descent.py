"""Gradient descent as an estimator: which settings share a program, and in which form."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import jax
import numpy as np
from pydantic import Field

from jaxface.base.errors import InputError
from jaxface.compute import devices
from jaxface.data.storage import limits
from jaxface.estimators import weights
from jaxface.estimators.descent_batch import DescentBatch
from jaxface.estimators.supervised import ACTIVE_UNITS, Supervised
from jaxface.interfaces.estimator import Batch, Estimator, Problem, Runs
from jaxface.interfaces.examples import Examples, FoldData, Memo, Parts
from jaxface.interfaces.keys import Count, Epochs, Flag, NonNegative
from jaxface.interfaces.records import Params
from jaxface.interfaces.task import Task
from jaxface.training import optimizers
from jaxface.training.gram import GramForm
from jaxface.training.loop import Model, Trainer
from jaxface.training.objective import DirectForm, Objective
from jaxface.training.profile import Profile, profile_of
from jaxface.training.tiling import Cost, choose_tiling, chunk_for, local_hardware, run_cost

_KERNEL_BYTES = 2**30
# Products run up to half as fast again when a row of examples is a whole number of cache lines.
_ALIGNMENT = 16
# Padding a narrow network is worth it until the waste outweighs compiling another program.
_COMPILE_SECONDS = 1.0
_MOST_PADDING = 4
_FREE_WIDTH = 16
BatchSize = Annotated[Count | Literal["full"], Field(union_mode="left_to_right")]


@dataclass(frozen=True)
class GradientDescent(Estimator):
    """Train an objective. The fields after it are keys of `[train]`."""

    objective: Objective
    batch_size: BatchSize = "full"
    epochs: Epochs = 1500
    goal: NonNegative | None = None
    min_grad: NonNegative | None = None
    early_stopping: Flag = True
    max_fail: Epochs = 5
    form: Literal["auto", "gram", "direct"] = "auto"
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"

    def fit(self, train: Examples, task: Task, seed: int) -> Model:
        problem = _problem(train.x, task)
        (batch,) = self.batches([self], problem)
        runs = Runs([self], which=np.zeros(1, int), seeds=np.array([seed]), kept=np.zeros(1, int))
        params = batch.fit(runs, FoldData(Parts(train), (), Memo()), task, lambda share: None).params
        assert params is not None
        return weights.to_model(self.profile(problem).model, params.take(0).leaves)

    def predict(self, params: Model, x: np.ndarray, task: Task) -> np.ndarray:
        return self._mean_scores(jax.tree.map(lambda leaf: leaf[None], params), x, task)

    def profile(self, problem: Problem) -> Profile:
        objective = self.objective.on(problem.shape, problem.task)
        return profile_of(objective, problem.shape, self._batch_size(problem) or problem.sizes.train, problem.memo)

    def is_random(self, problem: Problem) -> bool:
        return self.objective.reports_losses or self.batch_size != "full" or self.profile(problem).uses_key

    def content(self, problem: Problem) -> str:
        return self.profile(problem).content

    @classmethod
    def batches(cls, estimators: Sequence[Self], problem: Problem) -> list[Batch]:
        """Settings that differ only in traced numbers share a program, and so may a few widths."""
        groups: dict[Any, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for position, estimator in enumerate(estimators):
            width = 0 if problem.keep_params else estimator.width
            varying = [*estimator.profile(problem).traced, *([estimator._padded_key] if width else [])]
            structure = (
                estimator.objective.without_keys(varying),
                estimator.batch_size,
                estimator.form,
                estimator.precision,
            )
            groups[structure][width].append(position)
        return [batch for by_width in groups.values() for batch in _pad_widths(estimators, by_width, problem)]

    def inputs(self, x: np.ndarray) -> np.ndarray:
        return x

    def to_arrays(self, params: Params) -> dict[str, np.ndarray]:
        return dict(zip(weights.leaf_names(params.paths), params.leaves, strict=True))

    def predict_exported(self, arrays: dict[str, np.ndarray], x: np.ndarray, task: Task) -> np.ndarray:
        return self._mean_scores(weights.restore(self.profile(_problem(x, task)).model, arrays), x, task)

    def to_tree(self, params: Params, problem: Problem) -> Any:
        model = weights.to_model(self.profile(problem).model, params.leaves)
        objective = self.objective.on(problem.shape, problem.task)
        if isinstance(objective, Supervised):
            return objective.assemble(model.params, model.state)
        return model.params

    def _mean_scores(self, models: Model, x: np.ndarray, task: Task) -> np.ndarray:
        objective = self.objective.on(x.shape[1:], task)
        assert isinstance(objective, Supervised)
        scorer = weights.Scorer(objective, self.content(_problem(x, task)))
        return devices.map_rows(scorer, (), np.float32(x).reshape(len(x), *objective.shape), models, chunk=128)

    def _batch_size(self, problem: Problem) -> int | None:
        return None if self.batch_size == "full" or self.batch_size >= problem.sizes.train else self.batch_size

    @property
    def _padded_key(self) -> str:
        assert isinstance(self.objective, Supervised)
        return f"model.{self.objective.network.padded_key}"

    @property
    def width(self) -> int:
        """The width of its lone hidden layer if that can be padded, and otherwise 0."""
        if not isinstance(self.objective, Supervised):
            return 0
        widths = self.objective.keys.get(self._padded_key, ())
        return widths[0] if len(widths) == 1 else 0


def _problem(x: np.ndarray, task: Task) -> Problem:
    return Problem(task=task, shape=x.shape[1:], sizes=Parts(len(x)), seeds=1, hardware=local_hardware())


def _pad_widths(
    estimators: Sequence[GradientDescent], by_width: dict[int, list[int]], problem: Problem
) -> Iterator[DescentBatch]:
    """Let narrower networks join each widest one, while that costs less than another compilation."""
    widths = sorted(by_width, reverse=True)
    while widths:
        widest = widths.pop(0)
        batch = _plan(estimators, by_width[widest], problem)
        members = list(batch.members)
        waste = 0.0
        while widths and widest <= max(_FREE_WIDTH, _MOST_PADDING * widths[0]):
            narrow = _plan(estimators, by_width[widths[0]], problem)
            runs = len(narrow.members) * problem.seeds * problem.folds
            waste += runs * (batch.run_seconds - narrow.run_seconds)
            if waste > _COMPILE_SECONDS:
                break
            members += by_width[widths.pop(0)]
        yield batch if members == batch.members else _plan(estimators, members, problem)


def _plan(estimators: Sequence[GradientDescent], members: list[int], problem: Problem) -> DescentBatch:
    """The program, form and tiling for some estimators, of which the first is the widest."""
    group = [estimators[position] for position in members]
    first, hardware = group[0], problem.hardware
    profile = first.profile(problem)
    batch_size = first._batch_size(problem)
    sizes = _padded_sizes(problem.sizes, profile, batch_size)
    rows = sizes.train or problem.sizes.train
    runs = len(group) * (problem.seeds if first.is_random(problem) else 1)
    epochs = max(estimator.epochs for estimator in group)

    form, cost, kernel_bytes = _choose_form(first, profile, problem, rows, runs * epochs)
    limits.check_held(cost.bytes + kernel_bytes, "one run", "use a smaller model or smaller images, or mini-batches")

    traced = list(profile.traced)
    if any(estimator.width != first.width for estimator in group):
        traced.append(ACTIVE_UNITS)
    is_cpu = hardware.platform == "cpu"
    takes_chunks = profile.work.is_convolutional and profile.splits_rows and form.name == "direct"
    trainer = Trainer(
        objective=first.objective.without_keys(traced),
        form=form,
        batch_size=batch_size,
        whole_batches=not profile.pads_training,
        precision=first.precision,
        chunk=chunk_for(profile.work, hardware) if takes_chunks else None,
        rewrites=is_cpu and profile.has_slow_operations,
        is_stacked=not is_cpu,
    )
    folds = 1 if is_cpu else _folds_at_once(problem, cost.bytes + kernel_bytes)
    tiling = choose_tiling(Cost(folds * cost.operations, folds * cost.bytes, cost.lanes), runs, epochs, hardware)
    return DescentBatch(
        members=members,
        block_size=tiling.size,
        run_seconds=max(epochs, 1) * cost.operations / hardware.speed / hardware.devices,
        bytes=folds * (tiling.size * cost.bytes + kernel_bytes * (1 + hardware.devices)),
        folds_at_once=folds,
        program=(profile.content or trainer.objective, replace(trainer, objective=None), sizes, tiling),  # type: ignore[arg-type]
        form=form.name,
        precision=first.precision,
        trainer=trainer,
        content=profile.content,
        traced=tuple(traced),
        first_layer=profile.first_layer,
        sizes=sizes,
        tiling=tiling if is_cpu else tiling._replace(tiles=folds),
        epoch_seconds=cost.operations / hardware.speed,
        has_goal=batch_size is None or any(item.goal is not None or item.min_grad for item in group),
        has_min_grad=any(item.min_grad for item in group),
    )


def _choose_form(
    estimator: GradientDescent, profile: Profile, problem: Problem, rows: int, epochs_in_all: int
) -> tuple[DirectForm | GramForm, Cost, int]:
    """The form, one run's cost in it, and the bytes of its Gram matrices."""
    layer = profile.first_layer
    optimizer = estimator.objective.make_optimizer
    batch_size = estimator._batch_size(problem)
    hardware = problem.hardware
    direct = run_cost(profile.work, layer, rows, batch_size, gram=False)
    if layer and optimizers.is_linear(optimizer) and estimator.form != "direct":
        gram = run_cost(profile.work, layer, rows, batch_size, gram=True)
        kernel_size = rows * sum(filter(None, problem.sizes))
        pays_off = epochs_in_all * (direct.operations - gram.operations) > 2 * kernel_size * layer.features
        fits = 4 * kernel_size <= max(_KERNEL_BYTES, hardware.memory) / hardware.devices
        if estimator.form == "gram" or (pays_off and fits):
            return GramForm(layer, (), profile.starts_at_zero), gram, 4 * kernel_size
    elif estimator.form == "gram":
        raise InputError(
            "train.form = 'gram' is exact only under gdm, gdx or sgd, for a model whose input reaches one dense "
            "layer and nothing else, and whose weights there are used nowhere else."
        )
    if layer and not layer.units_first and optimizers.is_elementwise(optimizer) and hardware.platform == "cpu":
        return DirectForm(transposed=layer.weight_leaf), direct, 0
    return DirectForm(), direct, 0


def _folds_at_once(problem: Problem, run_bytes: float) -> int:
    """As many folds as fit on a device, in equal stacks."""
    if isinstance(problem.shape, tuple) and all(isinstance(side, int) for side in problem.shape):
        values = sum(filter(None, problem.sizes)) * math.prod(problem.shape)
    else:  # a user's own pytree, with all the rows
        values = sum(leaf.size for leaf in jax.tree.leaves(problem.shape))
    # Each fold is held alone and in the stack.
    fitting = max(1, int(problem.hardware.memory / problem.hardware.devices / (2 * 4 * values + run_bytes)))
    return math.ceil(problem.folds / math.ceil(problem.folds / fitting))


def _padded_sizes(sizes: Parts, profile: Profile, batch_size: int | None) -> Parts:
    """How many rows each part is padded to, so that folds share a program; None for a part that cannot be."""
    if not profile.pads_testing:
        return Parts()
    if not profile.pads_training and batch_size is None:
        return sizes._replace(train=None)
    multiple = batch_size or _ALIGNMENT
    return sizes._replace(train=math.ceil(sizes.train / multiple) * multiple)
