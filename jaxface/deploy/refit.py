"""A finished sweep → its best setting, trained again on all the data."""

import json
import os

import numpy as np
import xarray as xr

from jaxface.data.cohort import Cohort, gather
from jaxface.data.faces import Faces
from jaxface.data.splits import final_fold
from jaxface.deploy.model import Model
from jaxface.deploy.overwrite import check_replaceable
from jaxface.deploy.queries import Habits
from jaxface.engine.bench import Bench
from jaxface.engine.jobs import Block
from jaxface.engine.networks import make_recipe
from jaxface.engine.tiling import choose_tiling, local_hardware
from jaxface.errors import InputError, some, suggest
from jaxface.features.front import Front
from jaxface.features.pipeline import input_shape
from jaxface.results.answers import best_settings, ranking
from jaxface.results.io import checked, open_results
from jaxface.spec.schema import Data, Image, Setting, Split
from jaxface.study import DataLike, open_faces
from jaxface.system import progress, share_of
from jaxface.vocabulary import Status


def export(
    results: xr.Dataset | str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    variant: str | None = None,
    setting: int | None = None,
    seeds: int = 1,
    data: DataLike = None,
) -> Model:
    """Refit the setting with the best cross-validated accuracy, or the one named, and save it to `path`.

    `seeds` above 1 keeps an ensemble. `data` says where the sweep's data is now, if it has moved.
    """
    results = checked(results) if isinstance(results, xr.Dataset) else open_results(results)
    if "resolved" not in results:
        raise InputError("these results are of your own model, which jaxface cannot save.")
    if path is not None:
        check_replaceable(path)
    position = _choose(results, variant, setting)
    chosen = Setting.from_dict(json.loads(results["resolved"].values[position]))
    spec = Data.checked(json.loads(results.attrs["data"]))
    cohort = _read_again(results, spec, data, chosen)
    if cohort.fingerprint != results.attrs["data_fingerprint"]:
        raise InputError(
            f"{cohort.source} is not the data that the sweep ran on; name that with --data, or run the sweep again."
        )
    if not 1 <= seeds <= results.sizes["seed"]:
        raise InputError(f"seeds = {seeds}, but the sweep has {results.sizes['seed']}; use from 1 to that many.")

    stops_early = bool(chosen.train.early_stopping and (results["role"] == "validation").any())
    fold = final_fold(cohort, Split.checked(json.loads(results.attrs["split_spec"])), stops_early)
    bench = Bench(cohort, [fold])
    inputs = bench.pipeline.inputs(Front.of(chosen), fold)
    arrays = {"features": inputs.train.x, "labels": inputs.train.labels}
    if chosen.trains:
        arrays = _train(bench, chosen, results["seed"].values[: seeds if chosen.is_random else 1])
    name = f"setting {results['setting'].values[position]} of “{results['variant'].values[position]}”"
    origin = f"{name}, fitted on {len(fold.train):,} images from {cohort.title}"
    habits = Habits(cohort.recipe.pattern, cohort.recipe.columns, cohort.bits)
    shape = cohort.pixels[chosen.image.view].shape[1:]
    model = Model(chosen, cohort.label, cohort.classes, shape, inputs.fitted, arrays, origin, habits)
    if path is not None:
        model.save(path)
    return model


def _read_again(results: xr.Dataset, spec: Data, data: DataLike, chosen: Setting) -> Cohort:
    if data is None and spec.source is None:
        raise InputError("the sweep ran on arrays in memory; pass them again as data=.")
    if isinstance(data, Faces) and data.options.get("rename"):  # `load` has renamed these classes already
        spec = spec.model_copy(update={"rename": dict(spec.rename.items() - data.options["rename"].items())})
    # Any crop of the sweep may have left rows out, and the refit must leave out the same ones.
    images = (Image.checked(json.loads(text)["image"]) for text in results["resolved"].values)
    cropped = (image.view for image in images if image.crop in ("eyes", "box"))
    return gather(open_faces(spec, data), spec, dict.fromkeys([chosen.image.view, *cropped]))


def _choose(results: xr.Dataset, variant: str | None, setting: int | None) -> int:
    best, numbers = best_settings(results), results["setting"].values.tolist()
    if variant is not None and variant not in best:
        raise InputError(f"there is no variant {variant!r}; {suggest(variant, best)}")
    if setting is None:
        return int(ranking(results).argmin()) if variant is None else best[variant]
    own = [number for number, name in zip(numbers, results["variant"].values, strict=True) if variant in (None, name)]
    if setting not in own:
        raise InputError(
            f"there is no setting {setting}{' in that variant' if variant else ''}; summary.csv lists {some(own)}."
        )
    return numbers.index(setting)


def _train(bench: Bench, setting: Setting, seeds: np.ndarray) -> dict[str, np.ndarray]:
    cohort, hardware, front = bench.cohort, local_hardware(), Front.of(setting)
    epochs = setting.train.epochs
    recipe = make_recipe(
        [setting], input_shape(setting, cohort), len(cohort.classes), bench.folds, len(seeds) * epochs, hardware
    )
    tiling = choose_tiling(recipe.cost(), len(seeds), epochs, hardware)
    arrays: dict[str, list] = {}
    with progress("Training", len(seeds)) as advance:
        for part in np.split(seeds, range(tiling.size, len(seeds), tiling.size)):
            block = Block(0, front, [setting], [0], 0 * part, part, 0, recipe, tiling, np.arange(len(part)))
            trained = bench.train(block, bench.pipeline.inputs(front, bench.folds[0]), share_of(advance, len(part)))
            if (trained.values["status"] == Status.DIVERGED).any():
                raise InputError("this setting diverged on the whole data; export another with --setting.")
            for i, layer in enumerate(trained.params):
                for name, values in layer._asdict().items():
                    arrays.setdefault(f"{name}_{i}", []).append(values)
    return {name: np.concatenate(parts) for name, parts in arrays.items()}
