"""The headline is honest: selection, leaks, intervals and tests."""

import numpy as np
import pytest
from scipy import stats
from support import blobs, from_arrays

import jaxface
from jaxface import tables
from jaxface.results.collect import _class_metrics
from jaxface.results.statistics import holm, korn_graubard, paired_t

GRID = {"projection": {"kind": "pca", "dims": range(1, 11)}, "model": {"kind": "knn", "neighbors": [1, 3, 5, 9, 15]}}


def test_with_shuffled_labels_the_headline_stays_at_chance_but_the_best_on_test_does_not():
    rows = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        faces = from_arrays(
            np.float32(rng.normal(size=(90, 12))), label=rng.integers(2, size=90), subject=np.arange(90) // 6
        )
        rows.append(
            tables.headline(jaxface.run(GRID | {"split.folds": 3}, faces))[["accuracy", "best_on_test"]].values[0]
        )
    honest, optimistic = (np.mean(rows, axis=0) - 0.5) / stats.sem(rows)
    assert abs(honest) < 3 < optimistic


@pytest.mark.parametrize("split", [{"test_subjects": ["p01", "p02"], "validation": 0.2}, {"folds": 3}])
def test_test_people_change_nothing_that_was_fitted_or_chosen(demo, split):
    faces = demo.where({"eyes": "open", "expression": ["happy", "sad"]})
    images, columns = (
        faces.images(20, 24),
        {"subject": faces.column("subject"), "label": np.array(faces.column("pose"))},
    )
    variants = [
        {
            "name": "mlp",
            "augment.mirror": True,
            "train.epochs": 20,
            "train.learning_rate": [0.1, 2],
            "projection.kind": "pca",
        },
        {
            "name": "boosted",
            "features.kind": "boosted-lbp",
            "features.center": "person",
            "projection.kind": "slpp",
            "projection.dims": [2, 6],
            "model.kind": "knn",
        },
    ]
    sweep = {"seeds": 2, "split": split, "variant": variants}
    before = jaxface.run(sweep, from_arrays(images, **columns))
    test = before["role"].values[0] == "test"
    images[test] = np.random.default_rng(0).integers(0, 256, images[test].shape)
    columns["label"][test] = columns["label"][test][::-1]
    after = jaxface.run(sweep, from_arrays(images, **columns))
    assert (before["test_mse"][0, 0] != after["test_mse"][0, 0]).all()
    for name in ("role", "inner_accuracy", "inner_mse", "train_mse", "train_curve", "epochs"):
        np.testing.assert_array_equal(before[name].sel(fold=0), after[name].sel(fold=0), name)
    for name in ("windows", "basis", "mean_face"):
        np.testing.assert_array_equal(before[name], after[name], name)


def test_inner_scores_equal_a_sweep_on_the_training_people_alone():
    faces, grid = blobs(), {"model": {"kind": "knn", "neighbors": [1, 7]}}
    results = jaxface.run(grid | {"split.folds": 4}, faces)
    people = [sorted(set(results["subject"].values[role == "test"])) for role in results["role"].values]
    rest = faces.where({}, {"subject": people[2]})
    inner = [jaxface.run(grid | {"split.test_subjects": people[i], "split.select": "none"}, rest) for i in (0, 1, 3)]
    right = sum((run["prediction"] == run["label"]).sum(["fold", "seed", "image"]) for run in inner)
    np.testing.assert_allclose(results["inner_accuracy"][:, 2], right / len(rest))
    chosen = [int(setting) for setting in tables.headline(results)["chosen"][0].split()]
    assert (results["inner_accuracy"].values[chosen, range(4)] == results["inner_accuracy"].max("setting")).all()
    hits = [(results["prediction"][setting, fold, 0] == results["label"]).sum() for fold, setting in enumerate(chosen)]
    assert tables.headline(results)["accuracy"][0] == pytest.approx(sum(hits) / len(faces))


@pytest.mark.parametrize("kind", ["hold-out", "repeats", "own split", "unknown people", "none"])
def test_selection_works_with_every_split(kind):
    faces = blobs(signal=1)
    split = {"hold-out": {"test_fraction": 0.3}, "repeats": {"folds": 3, "repeats": 2}, "none": {"select": "none"}}.get(
        kind, {}
    )
    if kind == "own split":
        faces.table["split"] = (
            faces.table["subject"].map({"p0": "test", "p1": "test", "p2": "validation"}).fillna("train")
        )
    if kind == "unknown people":
        del faces.table["subject"]
    row = tables.headline(jaxface.run(GRID | {"split": split}, faces)).iloc[0]
    assert row.best_on_test > 0.9
    assert np.isnan([row.accuracy, row.low, row.high]).all() if kind == "none" else row.low < row.accuracy <= row.high


@pytest.mark.parametrize(("people", "accuracy"), [(5, 0.74), (20, 0.74), (5, 0.96), (20, 0.96), (20, 0.995)])
def test_intervals_cover_at_their_stated_rate(people, accuracy):
    rng, trials = np.random.default_rng(0), 3000
    right = rng.binomial(30, rng.beta(15 * accuracy, 15 * (1 - accuracy), (trials, people)))
    low, high = np.transpose([korn_graubard(row, np.full(people, 30), 30 * people) for row in right])
    assert ((low <= accuracy) & (accuracy <= high)).mean() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / trials)
    assert np.median(high - low) < 0.55


def test_with_an_image_to_each_cluster_the_interval_is_near_clopper_pearsons():
    expected = stats.binomtest(170, 200).proportion_ci()
    assert korn_graubard(np.arange(200) < 170, np.ones(200), 200) == pytest.approx(expected, abs=3e-4)


def test_paired_tests_and_holm():
    d = np.array([0.05, -0.01, 0.04, 0.08, 0.02])
    assert paired_t(d) == pytest.approx(tuple(stats.ttest_1samp(d, 0)))
    assert paired_t(d, 0.25)[0] == pytest.approx(d.mean() / np.sqrt((1 / 5 + 0.25) * d.var(ddof=1)))
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(("split", "unit"), [({"folds": 4}, "fold"), ({"test_fraction": 0.5}, "person")])
def test_variants_are_compared_on_the_same_folds(split, unit):
    sweep = {"split": split, "compare": "model.neighbors", "model": {"kind": "knn", "neighbors": [3, 999]}}
    results = jaxface.run(sweep, blobs(signal=1))
    row = tables.comparisons(results).iloc[0]
    each = (
        results["test_accuracy"].values[:, :, 0]
        if unit == "fold"
        else tables.people(results)["accuracy"].to_numpy().reshape(2, -1)
    )
    assert (row.paired_by, row.t) == (unit, pytest.approx(paired_t(each[0] - each[1], (unit == "fold") / 3)[0]))
    assert row.verdict.startswith("“3” is better than “999”")


def test_partiality_is_the_studys():
    labels = np.repeat(np.arange(4), 10)
    for counts, expected in (([7, 9, 6, 4], 1.8028), ([10, 0, 10, 0], 5)):
        prediction = np.where(np.arange(40) % 10 < np.repeat(counts, 10), labels, -1)
        assert _class_metrics(prediction[None], labels, 4)["partiality"] == pytest.approx(expected, abs=1e-4)


def test_tables_equal_scikit_learns_metrics():
    from sklearn import metrics
    from sklearn.neighbors import KNeighborsClassifier

    faces = blobs(signal=0.2)
    results = jaxface.run({"seeds": 3, "train.epochs": 30}, faces)
    truth, given = results["label"].values, results["prediction"][0].max("fold").values
    each = [metrics.accuracy_score(truth, row) for row in given]
    row = tables.headline(results).iloc[0]
    assert (row.accuracy, row.seed_std, row.seeds, row.people) == pytest.approx(
        (np.mean(each), np.std(each, ddof=1), 3, 8)
    )
    assert tables.summary(results)[["test_accuracy_mean", "test_accuracy_std"]].values[0] == pytest.approx(
        (row.accuracy, row.seed_std)
    )
    assert row.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(np.tile(truth, 3), given.ravel()))
    np.testing.assert_allclose(
        tables.classes(results)["recall"], metrics.recall_score(np.tile(truth, 3), given.ravel(), average=None)
    )
    predictions = tables.predictions(results)
    assert row.ensemble_accuracy == pytest.approx((predictions["label"] == predictions["prediction"]).mean())
    agreed = (given == given[0]).all(axis=0)
    np.testing.assert_array_equal(results["ensemble_prediction"][0].max("fold")[agreed], given[0, agreed])
    tests = results["role"].values == "test"
    nearest = sum(
        (KNeighborsClassifier(1).fit(faces.store[~t], truth[~t]).predict(faces.store[t]) == truth[t]).sum()
        for t in tests
    )
    assert tables.baselines(results)["accuracy"].tolist() == pytest.approx([(truth == 0).mean(), nearest / len(truth)])
