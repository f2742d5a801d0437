"""Where a job is carried out, in this process or on a cluster's worker."""

import time
from typing import Any

import numpy as np

from jaxface.data.cohort import Cohort
from jaxface.data.copies import find_copies
from jaxface.data.splits import Fold
from jaxface.engine import batch, exhibits, networks
from jaxface.engine.baselines import baselines
from jaxface.engine.jobs import Baselines, Block, Display, Job, Outcome
from jaxface.engine.tiling import local_hardware
from jaxface.features.pipeline import Inputs, Labelled, Pipeline
from jaxface.features.subspace import DEFAULT_DIMS
from jaxface.models import knn
from jaxface.spec.schema import Setting
from jaxface.system import Advance
from jaxface.vocabulary import OFF, ON, Status


class Bench:
    """Holds the data of a sweep, and whatever consecutive jobs can share."""

    def __init__(self, cohort: Cohort, folds: list[Fold]) -> None:
        self.cohort, self.folds, self.pipeline = cohort, folds, Pipeline(cohort)

    def run(self, job: Job, report: Advance = lambda share: None) -> Outcome:
        fold = self.folds[job.fold]
        if isinstance(job, Baselines):
            return self._baselines(job, fold)
        inputs = self.pipeline.inputs(job.front, fold)
        if isinstance(job, Display):
            return {
                f"{name}@{job.key}": array for name, array in exhibits.of_front(job, inputs, self.cohort, fold).items()
            }
        values = self._networks(job, inputs, report) if job.recipe else self._neighbors(job, inputs, fold)
        if inputs.fitted.subspace is not None:
            asked = np.array([setting.projection.dims or DEFAULT_DIMS for setting in job.settings])
            values["dims"] = np.minimum(asked, inputs.train.x.shape[1])[job.which]
        values |= score(values.pop("scores")[:, : len(fold.test)], values["status"], inputs.test.labels, fold)
        if fold.serves:
            values = {name: values[name] for name in ("status", "correct", "error")}
        return values | {"setting": np.array(job.keys)[job.which], "seed": job.seeds}

    def train(self, block: Block, inputs: Inputs, report: Advance) -> batch.Trained:
        """Train a block of networks. The parameters of its shown runs come back as ordinary weights."""
        recipe, tiling = block.recipe, block.tiling
        assert recipe and tiling
        inputs, originals = first_dims(inputs, block.settings[0]), len(self.folds[block.fold].train)
        key = (
            block.front,
            block.fold,
            block.settings[0].projection.dims,
            recipe[2:],
            recipe.learner.gram,
            recipe.learner.needs_rows,
        )
        data = self.pipeline.remember("placed", key, lambda: networks.place(recipe, inputs, originals))
        knobs = networks.make_knobs(recipe, block.settings, block.which, block.seeds, len(inputs.train.x))
        epoch_seconds = recipe.cost().operations / local_hardware().speed
        trained = batch.train(recipe.learner, knobs, data, tiling, epoch_seconds, block.shown, report)
        if not len(block.shown):
            return trained
        shown = {name: values[block.shown] for name, values in knobs.items()}
        return trained._replace(params=networks.direct_params(recipe, trained.params, shown, inputs.train.x))

    def _networks(self, block: Block, inputs: Inputs, report: Advance) -> Outcome:
        recipe = block.recipe
        assert recipe
        pixels = self.cohort.pixels[block.front.image.view]
        if pixels.ndim < 3 or block.front.features.kind != "pixels" or len(recipe.shape) > 1:
            block = block._replace(shown=block.shown[:0])  # its weights make no picture
        values, params, seconds = self.train(block, inputs, report)
        costs = np.array([recipe.cost(setting).operations for setting in block.settings])
        work = costs[block.which] * (values["epochs"] + 1)
        values["seconds"] = seconds * work / work.sum()
        values["gram"] = np.full(len(work), recipe.learner.gram)
        for i, which in enumerate(block.which[block.shown]):
            weights = [layer.weights[i] for layer in params]
            pictures = exhibits.of_weights(weights, block.settings[which], inputs.fitted, pixels.shape[1:])
            values |= {f"{name}@{block.keys[which]}": array for name, array in pictures.items()}
        return values

    def _neighbors(self, block: Block, inputs: Inputs, fold: Fold) -> Outcome:
        def fit(setting: Setting) -> dict[str, Any]:
            began, (_, train, _, test) = time.perf_counter(), first_dims(inputs, setting)
            classes, labels = len(self.cohort.classes), train.labels[: len(fold.train)]
            run = {"scores": knn.scores(test.x, *train, setting.model, classes), "status": Status.FITTED, "epochs": 0}
            if not fold.serves:
                if setting.model.neighbors == 1:  # each row's nearest is the first that is just like it
                    own = np.eye(classes)[labels[find_copies([train.x[: len(labels)]])]]
                else:
                    own = knn.scores(train.x[: len(labels)], *train, setting.model, classes)
                run |= {
                    "train_mse": squared_errors(own, labels).mean(),
                    "train_accuracy": (own.argmax(axis=1) == labels).mean(),
                }
            return run | {"seconds": time.perf_counter() - began}

        runs = [fit(block.settings[which]) for which in block.which]
        return {name: np.array([run[name] for run in runs]) for name in runs[0]}

    def _baselines(self, job: Baselines, fold: Fold) -> Outcome:
        pixels = self.cohort.pixels[job.front.image.view]
        return baselines(pixels.reshape(len(pixels), -1), self.cohort.labels, fold)


def first_dims(inputs: Inputs, setting: Setting) -> Inputs:
    """The inputs of a setting whose projection keeps only some of the fitted columns."""
    if inputs.fitted.subspace is None:
        return inputs
    dims = setting.projection.dims or DEFAULT_DIMS
    subspace = inputs.fitted.subspace._replace(basis=inputs.fitted.subspace.basis[:, :dims])
    parts = (Labelled(np.ascontiguousarray(x[:, :dims]), labels) for x, labels in inputs[1:])
    return Inputs(inputs.fitted._replace(subspace=subspace), *parts)


def squared_errors(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each image's mean squared error, from (..., image, class) scores."""
    errors = np.float64(scores) - np.where(labels[:, None] == np.arange(scores.shape[-1]), ON, OFF)
    return np.einsum("...c,...c->...", errors, errors) / scores.shape[-1]


def score(scores: np.ndarray, status: np.ndarray, labels: np.ndarray, fold: Fold) -> Outcome:
    """Judge (run, image, class) test scores. A diverged run predicts −1, so it has no image right."""
    diverged = status == Status.DIVERGED
    scores = np.where(diverged[:, None, None], 0, scores)
    prediction = np.where(diverged[:, None], -1, scores.argmax(axis=2)).astype(np.int16)
    errors = np.where(diverged[:, None], np.nan, squared_errors(scores, labels))
    if not fold.serves:
        return {
            "prediction": prediction,
            "test_mse": errors.mean(axis=1),
            "scores": scores.clip(-1e4, 1e4).astype(np.float16),
        }
    totals = {"correct": prediction == labels, "error": errors}
    return {
        name: np.stack([each[:, mask].sum(axis=1) for _, mask in fold.serves], axis=1) for name, each in totals.items()
    }
