"""A finished sweep → its best setting, trained again on all the data."""

import json
import os
from dataclasses import replace
from typing import Any

import xarray as xr

from jaxface.base.errors import InputError, some, suggest
from jaxface.config.build import make_estimator, make_preprocessing
from jaxface.config.files import SweepLike
from jaxface.config.saved import own_keys, restore
from jaxface.config.settings import Setting
from jaxface.data.cohort import Cohort, gather
from jaxface.data.faces import Faces
from jaxface.data.options import Data, Split, View
from jaxface.data.splits import final_fold
from jaxface.deploy.model import Model
from jaxface.deploy.overwrite import check_replaceable
from jaxface.deploy.queries import Habits
from jaxface.engine.driver import execute
from jaxface.engine.experiment import Experiment
from jaxface.engine.plan import Plan
from jaxface.interfaces.progress import Status
from jaxface.interfaces.records import Params, Trial
from jaxface.results.answers import best_settings, setting_places
from jaxface.results.io import checked, open_results, versions
from jaxface.results.layout import VALIDATION
from jaxface.running.study import OWN_SETTINGS, DataLike, open_faces
from jaxface.training.tiling import local_hardware
from jaxface.transforms.pipeline import Pipeline


def export(
    results: xr.Dataset | str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    variant: str | None = None,
    setting: int | None = None,
    seeds: int = 1,
    data: DataLike = None,
    network: Any = None,
    sweep: SweepLike | None = None,
) -> Model:
    """Train the best setting again on all the data, and save it.

    Args:
        results: what `run` returned, or the folder that it wrote.
        path: the file to write, if any.
        variant: take the best setting of this variant, and not the best of all.
        setting: take the setting with this number.
        seeds: how many of the sweep's seeds to train. Several make an ensemble, which averages their scores.
        data: where the sweep's data is now, if it has moved or was arrays in memory.
        network, sweep: as for `load_model`. The process that ran the sweep needs neither.

    Returns:
        The fitted `Model`.

    Example:
        >>> model = jaxface.export(results, "pose.npz", variant="pca")
        >>> model.label
        'pose'
    """
    results = checked(results) if isinstance(results, xr.Dataset) else open_results(results)
    if "resolved" not in results:
        raise InputError("these results are sweep_model's, which has nothing to export; use keep_params=True.")
    if path is not None:
        check_replaceable(path)
    if not 1 <= seeds <= results.sizes["seed"]:
        raise InputError(f"seeds = {seeds}, but the sweep has {results.sizes['seed']}; use from 1 to that many.")
    position = _choose(results, variant, setting)
    saved = str(results["resolved"].values[position])  # a file gives NumPy's strings, which make another key
    key = results["trial"].values[position] if own_keys(json.loads(saved)) else None
    is_remembered = network is None and sweep is None and key in OWN_SETTINGS
    chosen = OWN_SETTINGS[key] if is_remembered else restore(saved, network, sweep, is_regression="truth" in results)
    cohort = _read_again(results, Data.checked(json.loads(results.attrs["data"])), data, chosen)
    if cohort.fingerprint != results.attrs.get("train_fingerprint", results.attrs["data_fingerprint"]):
        raise InputError(
            f"{cohort.source} is not the data that the sweep ran on; name that with --data, or run the sweep again."
        )

    stops_early = bool(chosen.train.get("early_stopping") and (results["role_code"].values == VALIDATION).any())
    fold = final_fold(cohort, Split.checked(json.loads(results.attrs["split_spec"])), stops_early)
    preprocessing = replace(make_preprocessing(chosen, cohort.task), people=None)
    trial = Trial(name=saved, preprocessing=preprocessing, estimator=make_estimator(chosen))
    experiment = Experiment(
        source=Pipeline(cohort),
        trials=[trial],
        outer=[fold],
        seeds=results["seed"].values[:seeds].tolist(),
        data_key=cohort.fingerprint,
        keep_params=True,
        makes_artifacts=False,
    )
    plan = Plan(experiment, local_hardware())
    # Another version of JAX traces another program from the same code, which says nothing about the code.
    if key is not None and results.attrs["versions"] == versions() and plan.keys != [key]:
        raise InputError("your own code, or a global that it reads, has changed since the sweep; run it again.")
    arrays = trial.estimator.to_arrays(_fit(plan))
    name = f"setting {results['setting'].values[position]} of “{results['variant'].values[position]}”"
    model = Model(
        setting=chosen,
        saved_setting=saved,
        label=cohort.label,
        task=cohort.task,
        shape=cohort.pixels[chosen.view].shape[1:],
        states=experiment.source.fold_data(trial.preprocessing, fold).states,
        arrays=arrays,
        origin=f"{name}, fitted on {len(fold.train):,} images from {cohort.title}",
        habits=Habits(cohort.recipe.pattern, cohort.recipe.columns, cohort.bits, cohort.recipe.rename),
    )
    if path is not None:
        model.save(path)
    return model


def _fit(plan: Plan) -> Params:
    kept = []
    for result in execute(plan):
        assert result.fits is not None and result.fits.params is not None
        if (result.fits.status == Status.DIVERGED).any():
            raise InputError("this setting diverged on the whole data; export another with --setting.")
        kept.append(result.fits.params)
    return Params.join(kept)


def _read_again(results: xr.Dataset, spec: Data, data: DataLike, chosen: Setting) -> Cohort:
    if data is None and spec.source is None:
        raise InputError("the sweep ran on arrays in memory; pass them again as data=.")
    if isinstance(data, Faces) and data.options.get("rename"):  # `load` has renamed these classes already
        spec = spec.model_copy(update={"rename": dict(spec.rename.items() - data.options["rename"].items())})
    # Any crop of the sweep may have left rows out, and the refit must leave out the same ones.
    images = (json.loads(text)["image"] for text in results["resolved"].values)
    views = (View(**{key: image[key] for key in View._fields if key in image}) for image in images)
    cropped = (view for view in views if view.crop in ("eyes", "box"))
    return gather(open_faces(spec, data), spec, dict.fromkeys([chosen.view, *cropped]))


def _choose(results: xr.Dataset, variant: str | None, setting: int | None) -> int:
    best, numbers = best_settings(results), results["setting"].values.tolist()
    if variant is not None and variant not in best:
        raise InputError(f"there is no variant {variant!r}; {suggest(variant, best)}")
    if setting is None:
        return int(setting_places(results).argmin()) if variant is None else best[variant]
    own = [number for number, name in zip(numbers, results["variant"].values, strict=True) if variant in (None, name)]
    if setting not in own:
        raise InputError(
            f"there is no setting {setting}{' in that variant' if variant else ''}; summary.csv lists {some(own)}."
        )
    return numbers.index(setting)
