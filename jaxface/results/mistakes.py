"""The test images that a variant got most wrong."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.results import tested
from jaxface.results.answers import Answer, ranked_answers

MOST_LISTED = 24
_LONGEST_SIDE = 128


def hardest(results: xr.Dataset, answer: Answer) -> pd.DataFrame:
    """The images that were most often wrong, over seeds and repeats, or in regression furthest off.

    Of those that were wrong equally often, the ones whose true class scored lowest come first, and people take turns.
    """
    tests = tested.list_tests(results)
    truth, classes, scores, _ = answer.predictions
    ensemble = tested.of_ensembles(results, tests, answer.chosen[None, tests.fold])
    each_test = pd.DataFrame({"image": tests.image})
    if classes is None:
        assert scores is not None and ensemble.scores is not None
        each_test["error"] = abs(scores - truth).mean(axis=(0, 2))
        for output, name in enumerate(results["target"].values):
            each_test[f"true_{name}"] = truth[:, output]
            each_test[f"predicted_{name}"] = ensemble.scores[0, :, output]
        table = each_test.groupby("image").mean().sort_values("error", ascending=False, kind="stable")
        table = table[table["error"] > 0][:MOST_LISTED]
    else:
        each_test["share_wrong"] = (classes != truth).mean(axis=0)
        each_test["score"] = 0 if ensemble.scores is None else ensemble.scores[0, np.arange(len(truth)), truth]
        table = each_test.groupby("image").mean()
        people = results["subject"].values[table.index]
        table["turn"] = table.groupby([people, "share_wrong", "score"]).cumcount()
        table = table.sort_values(["share_wrong", "score", "turn"], ascending=[False, True, True])
        table = table.loc[table["share_wrong"] > 0, ["share_wrong"]][:MOST_LISTED]
        names = np.append(results["class"].values, "")  # where a run diverged
        table["label"] = names[results["label"].values[table.index]]
        wrong_answers = [classes[(tests.image == image) & (classes != truth)] for image in table.index]
        table["mistaken_for"] = [names[pd.Series(given).mode()[0]] for given in wrong_answers]
    known = {name: results[name].values[table.index] for name in ("path", "subject")}
    return table.assign(**known).reset_index()


def with_faces(results: xr.Dataset, pixels_of: Callable[[int], np.ndarray]) -> xr.Dataset:
    """The results with the leading variant's hardest images. `pixels_of` gives all that a setting saw."""
    leader = ranked_answers(results)[0]
    images = hardest(results, leader)["image"].to_numpy()
    pixels = pixels_of(int(leader.chosen[0]))
    if pixels.ndim == 2 or not len(images):
        return results
    step = -(-max(pixels.shape[1:3]) // _LONGEST_SIDE)
    faces = pixels[images, ::step, ::step]
    axes = ("hardest", "hardest_row", "hardest_column", "hardest_channel")[: faces.ndim]
    return results.assign(hardest_face=(axes, faces), hardest_image=("hardest", images))
