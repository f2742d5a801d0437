"""The test images that a variant got most wrong."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import Predictions
from jaxface.results import tested
from jaxface.results.answers import Answer, ranked_answers

MOST_LISTED = 24
_LONGEST_SIDE = 128


def hardest(results: xr.Dataset, answer: Answer) -> pd.DataFrame:
    """The images that were most often wrong, over seeds and repeats, or in regression furthest off.

    Of those that were wrong equally often, the ones whose true class scored lowest come first, and people take turns.
    """
    tests = tested.list_tests(results)
    ensemble = tested.of_ensembles(results, tests, answer.chosen[None, tests.fold])
    if answer.predictions.classes is None:
        table = _furthest_off(results, tests.image, answer.predictions, ensemble)
    else:
        table = _most_often_wrong(results, tests.image, answer.predictions, ensemble)
    known = {name: results[name].values[table.index] for name in ("path", "subject")}
    return table.assign(**known).reset_index()


def with_faces(results: xr.Dataset, pixels_of: Callable[[int], np.ndarray]) -> xr.Dataset:
    """The results with the leading variant's hardest images. `pixels_of` gives all that a setting saw."""
    leader = ranked_answers(results)[0]
    images = hardest(results, leader)["image"].to_numpy()
    pixels = pixels_of(int(leader.chosen[0]))
    if pixels.ndim == 2 or not len(images):
        return results
    step = math.ceil(max(pixels.shape[1:3]) / _LONGEST_SIDE)
    faces = pixels[images, ::step, ::step]
    axes = ("hardest", "hardest_row", "hardest_column", "hardest_channel")[: faces.ndim]
    return results.assign(hardest_face=(axes, faces), hardest_image=("hardest", images))


def _furthest_off(results: xr.Dataset, images: np.ndarray, by_seed: Predictions, ensemble: Predictions) -> pd.DataFrame:
    assert ensemble.scores is not None
    each_test = pd.DataFrame({"image": images, "error": tested.plain_scores(by_seed)})
    for output, name in enumerate(results["target"].values):
        each_test[f"true_{name}"] = by_seed.truth[:, output]
        each_test[f"predicted_{name}"] = ensemble.scores[0, :, output]
    table = each_test.groupby("image").mean().sort_values("error", ascending=False, kind="stable")
    return table[table["error"] > 0][:MOST_LISTED]


def _most_often_wrong(
    results: xr.Dataset, images: np.ndarray, by_seed: Predictions, ensemble: Predictions
) -> pd.DataFrame:
    truth, classes, _, _ = by_seed
    assert classes is not None
    is_wrong = classes != truth
    each_test = pd.DataFrame({"image": images, "share_wrong": is_wrong.mean(axis=0), "true_score": 0})
    if ensemble.scores is not None:
        each_test["true_score"] = ensemble.scores[0, np.arange(len(truth)), truth]
    table = each_test.groupby("image").mean()
    people = results["subject"].values[table.index]
    table["turn"] = table.groupby([people, "share_wrong", "true_score"]).cumcount()
    table = table.sort_values(["share_wrong", "true_score", "turn"], ascending=[False, True, True])
    table = table.loc[table["share_wrong"] > 0, ["share_wrong"]][:MOST_LISTED]

    names = np.append(results["class"].values, "")  # NO_ANSWER, where a run diverged, indexes the last
    commonest = []
    for image in table.index:
        wrong_answers = pd.Series(classes[(images == image) & is_wrong])
        commonest.append(names[wrong_answers.mode()[0]])
    return table.assign(label=names[results["label"].values[table.index]], mistaken_for=commonest)
