"""Fitting transforms on a fold's training rows, with each step shared between the settings that agree on it."""

import itertools
import math
from collections.abc import Hashable, Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import InputError
from jaxface.data.cohort import Cohort
from jaxface.data.options import View
from jaxface.data.storage import limits
from jaxface.data.storage.cache import Arrays, cached
from jaxface.interfaces.examples import Examples, FoldData, Memo, Parts
from jaxface.interfaces.source import Fold, Source
from jaxface.interfaces.transform import Shape, State, Transform
from jaxface.transforms import artifacts, augment
from jaxface.transforms.augment import Augment
from jaxface.transforms.projection import Projection

# The copies of the features that one fold holds at once, without and with a projection.
_HELD_COPIES = 4
_HELD_COPIES_PROJECTED = 7


@dataclass(frozen=True)
class Preprocessing:
    """All that comes before a model: how images become pixels, their altered copies, and the transforms.

    `people` limits training to so many of a fold's people.
    """

    view: View
    augment: Augment = Augment()
    steps: tuple[Transform, ...] = ()
    people: int | None = None

    @property
    def per_image_steps(self) -> tuple[Transform, ...]:
        """The leading steps that run once for all folds."""
        return tuple(itertools.takewhile(lambda step: step.per_image, self.steps))

    @property
    def is_projected(self) -> bool:
        return any(isinstance(step, Projection) for step in self.steps)

    def apply(self, states: Sequence[State], pixels: np.ndarray, people: np.ndarray | None) -> np.ndarray:
        """New images as a model's inputs."""
        x = pixels
        for step, state in zip(self.steps, states, strict=True):
            x = step.apply(state, x, people)
        return x

    def restore(self, states: Sequence[State], scores: np.ndarray) -> np.ndarray:
        for step, state in zip(self.steps, states, strict=True):
            scores = step.restore(state, scores)
        return scores


class Pipeline(Source):
    """The source for a cohort of faces.

    `shows_faces` allows artifacts that hold a real face, and `seed` draws the people that a limit keeps.
    """

    has_twins = True

    def __init__(self, cohort: Cohort, shows_faces: bool = False, seed: int = 0) -> None:
        self.cohort = cohort
        self.task = cohort.task
        self.targets = cohort.targets
        self._seed = seed
        self.drawing_key = self._shows_faces = shows_faces
        self._shapes: dict[Preprocessing, list[Shape]] = {}
        self._described = Memo()
        self._memo = Memo()

    def twin(self, preprocessing: Preprocessing) -> "Pipeline":
        self._descriptions(self.stages(preprocessing)[0])
        twin = shallow_copy(self)
        twin._shapes = self._shapes
        twin._memo = Memo()
        return twin

    def __getstate__(self) -> dict:
        """A worker gets the data alone. The user's functions travel with each job."""
        return vars(self) | {"_shapes": {}}

    def shape(self, preprocessing: Preprocessing) -> Shape:
        return self._step_shapes(preprocessing)[-1]

    def content(self, preprocessing: Preprocessing) -> str:
        inputs = self._step_shapes(preprocessing)
        return "".join(step.content(shape) for step, shape in zip(preprocessing.steps, inputs, strict=False))

    def sizes(self, preprocessing: Preprocessing, folds: Sequence[Fold]) -> Parts:
        sizes = super().sizes(preprocessing, [self._limited(preprocessing, fold) for fold in folds])
        if copies := preprocessing.augment.copies:
            return sizes._replace(train=sizes.train * (1 + copies), original=sizes.train)
        return sizes

    def bytes(self, preprocessing: Preprocessing) -> float:
        length = max(map(math.prod, self._step_shapes(preprocessing)[-2:]))
        held = _HELD_COPIES_PROJECTED if preprocessing.is_projected else _HELD_COPIES
        features = 4.0 * len(self.targets) * (1 + preprocessing.augment.copies) * length * held
        return features + sum(pixels.nbytes for pixels in self.cohort.pixels.values())

    def stages(self, preprocessing: Preprocessing) -> list[Preprocessing]:
        first = len(preprocessing.per_image_steps)
        lengths = range(first, len(preprocessing.steps) + 1)
        return [replace(preprocessing, steps=preprocessing.steps[:length], people=None) for length in lengths]

    def fold_data(self, preprocessing: Preprocessing, fold: Fold) -> FoldData:
        fold = self._limited(preprocessing, fold)
        rows = fold.train.tobytes(), fold.validation.tobytes(), fold.test.tobytes()
        first, *later = self.stages(preprocessing)
        data = self._memo.get("rows", (first, rows), lambda: self._rows(first, fold))
        for depth, stage in enumerate(later):
            data = self._memo.get(("step", depth), (stage, rows), partial(_after, stage.steps[-1], data))
        if not preprocessing.augment.copies:
            return data
        train = data.parts.train
        original = Examples(train.x[: len(fold.train)], train.y[: len(fold.train)])
        return data._replace(parts=data.parts._replace(original=original))

    def training_targets(self, preprocessing: Preprocessing, fold: Fold) -> np.ndarray:
        return self.targets[self._limited(preprocessing, fold).train]

    def restore(self, preprocessing: Preprocessing, data: FoldData, scores: np.ndarray) -> np.ndarray:
        return preprocessing.restore(data.states, scores)

    def values(self, preprocessing: Preprocessing, data: FoldData) -> dict[str, float]:
        return {"dims": data.parts.train.x.shape[1]} if preprocessing.is_projected else {}

    def worth_drawing(self, preprocessings: Sequence[Preprocessing]) -> list[int]:
        """The first of each kind that has something to show. Of those that differ only in `dims`, the widest."""
        widest: dict[Hashable, tuple[int, int]] = {}
        for position, preprocessing in enumerate(preprocessings):
            last = preprocessing.steps[-1] if preprocessing.steps else None
            if last is None or not (self._shows_faces or artifacts.has_artifacts(preprocessing.steps)):
                continue
            family, dims = preprocessing, 0
            if isinstance(last, Projection):
                family = replace(preprocessing, steps=(*preprocessing.steps[:-1], replace(last, dims=1)))
                dims = last.dims
            if family not in widest or dims > widest[family][0]:
                widest[family] = dims, position
        return [position for _, position in widest.values()]

    def artifacts(self, preprocessing: Preprocessing, fold: Fold) -> dict[str, np.ndarray]:
        pixels = self.cohort.pixels[preprocessing.view]
        data = self.fold_data(preprocessing, fold)
        return artifacts.of_preprocessing(preprocessing.steps, data, pixels, fold, self._shows_faces)

    def draws_weights(self, preprocessing: Preprocessing) -> bool:
        return self.cohort.pixels[preprocessing.view].ndim == 3 and artifacts.keeps_pixels(preprocessing.steps)

    def as_images(self, preprocessing: Preprocessing, data: FoldData, weights: np.ndarray) -> np.ndarray:
        if preprocessing.is_projected:
            weights = weights @ data.states[-1]["basis"].T
        return weights.reshape(len(weights), *self.cohort.pixels[preprocessing.view].shape[1:])

    def _limited(self, preprocessing: Preprocessing, fold: Fold) -> Fold:
        """Larger limits keep the people of smaller ones. People of each class take turns, so that few lack none."""
        if preprocessing.people is None:
            return fold
        subjects, labels = self.cohort.subjects[fold.train], self.cohort.labels[fold.train]
        people, first_rows, rows_person = np.unique(subjects, return_index=True, return_inverse=True)
        shows_several = np.bincount(rows_person, labels != labels[first_rows][rows_person]) > 0
        kinds = np.where(shows_several, -1, labels[first_rows])
        draws = np.random.default_rng(self._seed).random(len(self.cohort.people))[people]
        turns = np.empty(len(people))
        for kind in np.unique(kinds):
            members = kinds == kind
            turns[members] = draws[members].argsort().argsort() / members.sum()
        kept = people[np.lexsort((draws, turns))[: preprocessing.people]]
        return fold._replace(train=fold.train[np.isin(subjects, kept)])

    def _step_shapes(self, preprocessing: Preprocessing) -> list[Shape]:
        """One example's shape before the first step and after each. Refuses what cannot work."""
        if preprocessing not in self._shapes:
            pixels = self.cohort.pixels[preprocessing.view]
            needs_images = preprocessing.view != View() or preprocessing.augment.copies or preprocessing.per_image_steps
            if pixels.ndim == 2 and needs_images:
                raise InputError(
                    f"{self.cohort.source} holds features, not images; leave out [image], [augment] and features.kind."
                )
            rows = len(pixels) * (1 + preprocessing.augment.copies)
            shapes = [pixels.shape[1:]]
            for step in preprocessing.steps:
                shapes.append(step.output_shape(shapes[-1], rows))
                size = 4 * rows * math.prod(shapes[-1])
                limits.check_held(size, "the features", "use smaller images or fewer augment.copies")
            self._shapes[preprocessing] = shapes
        return self._shapes[preprocessing]

    def _rows(self, preprocessing: Preprocessing, fold: Fold) -> FoldData:
        """The fold after the per-image steps. Altered copies follow the original rows in `train`."""
        cohort = self.cohort
        described, targets, has_target = self._descriptions(preprocessing)
        copy, position = np.nonzero(has_target[:, fold.train])
        rows = fold.train[position]
        people = copy * len(cohort.subjects) + cohort.subjects[rows]  # each copy is centred on its own
        train = Examples(described[copy, rows], targets[copy, rows], people=people)

        def held_out(rows: np.ndarray) -> Examples | None:
            return Examples(described[0, rows], self.targets[rows], people=cohort.subjects[rows]) if len(rows) else None

        states = tuple({} for _ in preprocessing.steps)  # type: ignore[var-annotated]
        return FoldData(Parts(train, held_out(fold.validation), held_out(fold.test)), states, Memo())

    def _descriptions(self, preprocessing: Preprocessing) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._described.get("described", preprocessing, lambda: self._describe(preprocessing))

    def _describe(self, preprocessing: Preprocessing) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(copy, image, ...) descriptions and targets, and whether each copy has a target."""
        pixels = self.cohort.pixels[preprocessing.view]

        def describe(copy: int) -> np.ndarray:
            x = augment.altered(pixels, preprocessing.augment, copy)
            for position, step in enumerate(preprocessing.steps):
                x = _apply_cached(step, self._companions(preprocessing, position), x)
            return x

        original = describe(0)
        copies = range(1 + preprocessing.augment.copies)
        has_target = np.ones((len(copies), len(original)), bool)
        if len(copies) == 1:
            return original[None], self.targets[None], has_target
        described = np.repeat(original[None], len(copies), axis=0)
        del original
        targets = np.repeat(self.targets[None], len(copies), axis=0)
        for copy in copies[1:]:
            described[copy] = describe(copy)
            if augment.is_mirrored(preprocessing.augment, copy):
                targets[copy], has_target[copy] = self.cohort.mirrored_targets()
        return described, targets, has_target

    def _companions(self, preprocessing: Preprocessing, position: int) -> list[Transform]:
        """The steps of other planned settings that get the same images as this one's, and share its work."""
        step = preprocessing.steps[position]
        before = replace(preprocessing, steps=preprocessing.steps[:position])
        found: dict[Transform, None] = {}
        for other in self._shapes:
            if replace(other, steps=other.steps[:position], people=None) == before:
                found |= {rival: None for rival in other.steps[position : position + 1] if rival != step}
        return [other for other in found if step.shares_work_with(other)]


def _after(step: Transform, data: FoldData) -> FoldData:
    state, parts = step.fit_fold(data)
    return FoldData(parts, (*data.states, state), Memo())


def _apply_cached(step: Transform, companions: Sequence[Transform], x: np.ndarray) -> np.ndarray:
    """If a costly step has to run, its companions' results are put in the cache too."""
    if not step.is_costly(x.shape[1:]):
        return step.apply({}, x)
    images = digest(x)

    def key(step: Transform) -> tuple[str, ...]:
        return "transform", step.content(x.shape[1:]), images

    def compute() -> Arrays:
        own, *others = step.apply_together([step, *companions], x)
        for companion, result in zip(companions, others, strict=True):
            cached(key(companion), partial(dict, x=result))
        return {"x": own}

    return cached(key(step), compute)["x"]
