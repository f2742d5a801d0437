"""Tables of single images: where each was used, and what each variant gave it."""

import numpy as np
import pandas as pd
import xarray as xr

from jaxface.interfaces.metrics import Predictions
from jaxface.results import layout, tested
from jaxface.results.answers import Answer, answer_of, answers, ranked_answers
from jaxface.results.mistakes import hardest
from jaxface.results.tables.context import CONTEXT_COLUMNS, stack, with_variant

# Past both of these, `splits` leaves out the rows that train.
_MOST_FOLDS_IN_FULL = 10
_MOST_ROWS_IN_FULL = 100_000
# With more classes than this, scores get no columns.
_MOST_SCORE_COLUMNS = 100


def splits(results: xr.Dataset) -> pd.DataFrame:
    """List who trained, validated and tested in each fold.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each `fold` and `subject`, with their `role`: "train", "validation" or "test". Where the split is by
        image, there is a row for each fold and image, which also has `image` and `path`. With more than 10 folds and
        100,000 rows, as in leaving one out, those that train are not listed.

    Example:
        >>> jaxface.tables.splits(results).query("fold == 0")["role"].value_counts().to_dict()
        {'train': 10, 'test': 5}
    """
    codes = results["role_code"].values
    subjects = results["subject"].values
    by_person = results.attrs["split_by"] == "subject"
    folds = len(codes)
    rows_per_fold = len(set(subjects.tolist())) if by_person else len(subjects)
    is_long = folds > _MOST_FOLDS_IN_FULL and folds * rows_per_fold > _MOST_ROWS_IN_FULL
    unlisted = layout.TRAIN if is_long else layout.UNUSED
    fold, image = np.nonzero(codes != unlisted)
    if by_person:
        person = np.unique(subjects, return_inverse=True)[1]
        shape = (folds, len(subjects), len(layout.ROLES))
        cells = np.ravel_multi_index((fold, person[image], codes[fold, image]), shape)
        first_of_each = np.sort(np.unique(cells, return_index=True)[1])
        fold = fold[first_of_each]
        image = image[first_of_each]
    roles = layout.ROLES[codes[fold, image]]
    table = pd.DataFrame({"fold": results["fold"].values[fold], "subject": subjects[image], "role": roles})
    if by_person:
        return table
    return table.assign(image=image, path=results["path"].values[image])


def predictions(results: xr.Dataset) -> pd.DataFrame:
    """List what each variant gave each test image, by the mean of its seeds' outputs.

    Args:
        results: from `run` or `open_results`.

    Returns:
        A row for each `variant` and test, with `fold`, `image` (its position in the results), `path`, `subject`, the
        `setting` that the fold chose, and the data's other columns. Classes add the true `label`, the `prediction`,
        `share_right` (of the seeds) and, for up to 100 classes, `score_CLASS`. Regression adds `true_TARGET` and
        `predicted_TARGET`.

    Example:
        >>> table = jaxface.tables.predictions(results)
        >>> table[["variant", "path", "label", "prediction", "score_left", "eyes"]].shape
        (960, 6)
    """
    tests = tested.list_tests(results)
    of_image = {
        "fold": results["fold"].values[tests.fold],
        "image": tests.image,
        "path": results["path"].values[tests.image],
        "subject": results["subject"].values[tests.image],
    }
    parts = []
    for answer in answers(results):
        setting = answer.chosen[tests.fold]
        ensemble = tested.of_ensembles(results, tests, setting[None])
        if ensemble.classes is None:
            columns = of_image | _value_columns(results, ensemble)
        else:
            columns = of_image | _class_columns(results, ensemble, answer)
        columns["setting"] = results["setting"].values[setting]
        taken = {*CONTEXT_COLUMNS, *columns}
        for name, values in tested.other_columns(results).items():
            heading = f"data_{name}" if name in taken else name
            columns[heading] = values[tests.image]
        parts.append(with_variant(answer, columns))
    return stack(parts, results)


def mistakes(results: xr.Dataset, variant: str | None = None) -> pd.DataFrame:
    """List the test images that a variant got wrong most often, or in regression by most.

    Args:
        results: from `run` or `open_results`.
        variant: its name. By default, the leader.

    Returns:
        A row for each of up to 24 images, the worst first, with `image`, `path` and `subject`. Classes add
        `share_wrong` (over seeds and repeats), the true `label` and `mistaken_for`. Regression adds the mean absolute
        `error`, `true_TARGET` and `predicted_TARGET`.

    Example:
        >>> jaxface.tables.mistakes(results, "pca").columns.tolist()
        ['image', 'share_wrong', 'label', 'mistaken_for', 'path', 'subject']
    """
    if variant is None:
        return hardest(results, ranked_answers(results)[0])
    return hardest(results, answer_of(results, variant))


def _value_columns(results: xr.Dataset, ensemble: Predictions) -> dict[str, np.ndarray]:
    assert ensemble.scores is not None
    columns = {}
    for output, name in enumerate(results["target"].values):
        columns[f"true_{name}"] = ensemble.truth[:, output]
        columns[f"predicted_{name}"] = ensemble.scores[0, :, output]
    return columns


def _class_columns(results: xr.Dataset, ensemble: Predictions, answer: Answer) -> dict[str, np.ndarray]:
    assert ensemble.classes is not None
    names = results["class"].values
    names_or_blank = np.append(names, "")  # NO_ANSWER, where every seed diverged, indexes the last
    columns = {
        "label": names[ensemble.truth],
        "prediction": names_or_blank[ensemble.classes[0]],
        "share_right": tested.plain_scores(answer.predictions),
    }
    if ensemble.scores is not None and len(names) <= _MOST_SCORE_COLUMNS:
        for output, name in enumerate(names):
            columns[f"score_{name}"] = ensemble.scores[0, :, output]
    return columns
