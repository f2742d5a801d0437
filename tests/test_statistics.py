"""The headline is honest: selection, leaks, intervals and tests."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier
from support import blobs, from_arrays

import jaxface
from jaxface import tables
from jaxface.interfaces.metrics import ACCURACY, AUC, BALANCED_ACCURACY, METRICS, NO_ANSWER, Predictions
from jaxface.report import display
from jaxface.results.collect import _fold_metrics
from jaxface.results.comparisons import Side, paired_test
from jaxface.results.intervals import estimate
from jaxface.results.statistics import cautious_low, clopper_pearson, holm, paired_t

GRID = {"projection": {"kind": "pca", "dims": range(1, 11)}, "model": {"kind": "knn", "neighbors": [1, 3, 5, 9, 15]}}


def accuracy_interval(right, each):
    """The interval when people, who each show two classes in `each` images, have so many `right`."""
    person, position = np.divmod(np.arange(len(right) * each), each)
    truth = position % 2
    given = np.where(position < np.asarray(right)[person], truth, 1 - truth)
    return estimate(ACCURACY, Predictions(truth, given[None], None, 2), person, np.arange(len(person)))[1:]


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
    low, high = np.transpose([accuracy_interval(row, 30) for row in right])
    assert ((low <= accuracy) & (accuracy <= high)).mean() > 0.95 - 3 * np.sqrt(0.95 * 0.05 / trials)
    assert np.median(high - low) < 0.55


def test_with_an_image_to_each_cluster_the_interval_is_near_clopper_pearsons():
    expected = stats.binomtest(170, 200).proportion_ci()
    assert accuracy_interval(np.arange(200) < 170, 1) == pytest.approx(expected, abs=3e-4)


def test_where_the_label_belongs_to_the_person_people_are_the_units():
    person = np.repeat(np.arange(10), 20)
    perfect = Predictions(person % 2, person[None] % 2, None, 2)
    assert estimate(ACCURACY, perfect, person, np.arange(200))[1:] == pytest.approx(
        stats.binomtest(10, 10).proportion_ci()
    )


def test_a_perfect_balanced_accuracy_allows_for_misses_in_the_rare_class():
    truth = np.repeat([0, 1], [990, 10])
    _, low, _ = estimate(BALANCED_ACCURACY, Predictions(truth, truth[None], None, 2), np.arange(1000), np.arange(1000))
    least_recall = stats.binomtest(10, 10).proportion_ci().low
    assert low == pytest.approx((1 + least_recall) / 2, abs=0.02)


def test_the_cautious_lower_end_is_clopper_pearsons_until_a_miss_weighs_more():
    plain, _ = clopper_pearson(0.85, 200)
    assert cautious_low(0.85, 200, 0) == pytest.approx(plain)
    assert cautious_low(0.85, 200, 0.05) < cautious_low(0.85, 200, 0.02) < plain


def test_paired_tests_and_holm():
    d = np.array([0.05, -0.01, 0.04, 0.08, 0.02])
    assert paired_t(d) == pytest.approx(tuple(stats.ttest_1samp(d, 0)))
    assert paired_t(d, 0.25)[0] == pytest.approx(d.mean() / np.sqrt((1 / 5 + 0.25) * d.var(ddof=1)))
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03, 0.6])), [0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("folds", [2, 5, 10])
def test_constant_differences_get_the_p_of_a_sign_test(folds):
    assert paired_t(np.full(folds, 0.1), 0.25).p == pytest.approx(stats.binomtest(folds, folds).pvalue)
    assert paired_t(np.zeros(folds)).p == 1


def test_the_noise_of_seeds_counts_and_one_seed_is_not_tested():
    a, b = np.array([0.70, 0.75, 0.72, 0.78]), np.array([0.60, 0.66, 0.61, 0.69])
    by_seed = np.array([0.64, 0.74, 0.83])
    t, p = paired_test(Side(a, by_seed), Side(b, None), 1 / 3)
    assert t == pytest.approx((a - b).mean() / np.sqrt((1 / 4 + 1 / 3) * (a - b).var(ddof=1) + stats.sem(by_seed) ** 2))
    assert p == pytest.approx(2 * stats.t.sf(t, 2), rel=0.05)  # the seeds are nearly all of the noise
    assert paired_test(Side(a, None), Side(b, None), 1 / 3).p < 0.01
    assert np.isnan(paired_test(Side(a, by_seed[:1]), Side(b, None), 1 / 3).p)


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
        assert _fold_metrics(Predictions(labels, prediction[None], None, 4))["partiality"] == pytest.approx(
            expected, abs=1e-4
        )


def test_tables_equal_scikit_learns_metrics():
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


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_metrics_of_classes_equal_scikit_learns():
    """Class 2 is never given, class 3 is given but never true, and class 4 is neither."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 200, p=[0.7, 0.25, 0.05])
    given = np.where((rng.random((3, 200)) < 0.6) & (truth != 2), truth, rng.choice([0, 1, 3], (3, 200)))
    expected = {
        "accuracy": [metrics.accuracy_score(truth, run) for run in given],
        "balanced_accuracy": [metrics.balanced_accuracy_score(truth, run) for run in given],
        "macro_f1": [metrics.f1_score(truth, run, average="macro") for run in given],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(METRICS[name](Predictions(truth, given, None, 5)), values, err_msg=name)
        assert METRICS[name](Predictions(truth, np.full((1, 200), NO_ANSWER), None, 5)) == 0


@pytest.mark.parametrize(("shares", "classes"), [([0.85, 0.15], 2), ([0.7, 0.25, 0.05], 4)])
def test_auc_equals_scikit_learns_with_ties_and_a_missing_class(shares, classes):
    rng = np.random.default_rng(0)
    truth = rng.choice(len(shares), 200, p=shares)
    scores = np.round(rng.normal(size=(3, 200, classes)) + np.eye(classes)[truth])
    if classes == 2:
        expected = [metrics.roc_auc_score(truth, run[:, 1] - run[:, 0]) for run in scores]
    else:
        expected = [metrics.roc_auc_score(np.eye(3)[truth], run[:, :3]) for run in scores]
    np.testing.assert_allclose(AUC(Predictions(truth, None, scores, classes)), expected)


def test_metrics_of_values_equal_scikit_learns_and_lins():
    rng = np.random.default_rng(0)
    truth = np.round(rng.exponential(size=(80, 2)) * [1, 30])
    given = np.round(0.7 * truth + rng.normal(2, [1, 9], size=(3, 80, 2)))

    def lin(x, y):
        return 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)

    expected = {
        "mae": [metrics.mean_absolute_error(truth, run) for run in given],
        "rmse": [metrics.root_mean_squared_error(truth, run) for run in given],
        "ccc": [np.mean([lin(truth[:, column], run[:, column]) for column in range(2)]) for run in given],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(METRICS[name](Predictions(truth, None, given, 2)), values, err_msg=name)


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
def test_a_report_has_one_balanced_accuracy_when_folds_lack_classes():
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(12), 6)
    truth = np.array([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2])[person]
    faces = from_arrays(np.float32(rng.normal(size=(72, 4)) + truth[:, None]), label=truth, subject=person)
    results = jaxface.run({"split.folds": 6, "model": {"kind": "knn", "neighbors": 5}}, faces)
    truth, given = results["label"].values, results["prediction"][0, :, 0].max("fold").values
    pooled = metrics.balanced_accuracy_score(truth, given)
    by_fold = [metrics.balanced_accuracy_score(truth[test], given[test]) for test in results["role"].values == "test"]
    assert abs(np.mean(by_fold) - pooled) > 0.02
    summary = tables.summary(results)
    assert tables.headline(results)["balanced_accuracy"][0] == pytest.approx(pooled)
    assert summary["balanced_accuracy_mean"][0] == pytest.approx(pooled)
    shown = display.summary(results, summary, 10).columns
    assert [cells for name, cells in shown.items() if "balanced" in name] == [[f"{100 * pooled:.1f}"]]


def test_accuracy_and_balanced_accuracy_choose_different_settings():
    """With every row as a neighbour the model gives the common class: the better accuracy, and the worse balance."""
    rng = np.random.default_rng(0)
    truth = (np.arange(800) % 10 == 0).astype(int)
    inputs = np.float32(rng.normal(size=(800, 2)) + truth[:, None])
    faces = from_arrays(inputs, label=truth, subject=np.arange(800) // 40)
    sweep = {"split.folds": 4, "model": {"kind": "knn", "neighbors": [1, 999]}}
    for metric, chosen in (("accuracy", "1 1 1 1"), ("balanced_accuracy", "0 0 0 0")):
        row = tables.headline(jaxface.run(sweep | {"metric": metric}, faces)).iloc[0]
        assert (row.metric, row.chosen, row.value) == (metric, chosen, row[metric])


@pytest.mark.parametrize("metric", ["mae", "rmse", "ccc"])
def test_selection_takes_the_lowest_error_and_the_highest_concordance(metric):
    inputs = np.float32(np.random.default_rng(0).normal(size=(120, 2)))
    faces = from_arrays(inputs, label=10 * inputs[:, 0], subject=np.arange(120) // 10)
    sweep = {"data.task": "regression", "split.folds": 4, "model": {"kind": "knn", "neighbors": [999, 3, 40]}}
    row = tables.headline(jaxface.run(sweep | {"metric": metric}, faces)).iloc[0]
    assert (row.chosen, row.value) == ("1 1 1 1", pytest.approx(row.best_on_test))
