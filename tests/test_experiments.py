"""What a paper's experiments need: a metric, class weights, a second data set, learning curves and breakdowns."""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import ExtraTreeClassifier
from support import offered

import jaxface
from jaxface import InputError, plots, tables
from jaxface.config.files import parse_overrides, read_sweep
from jaxface.report.compare import write_comparison
from jaxface.report.terminal import print_results
from jaxface.running.experiment import describe_plan
from jaxface.running.study import prepare

KNN = {"seeds": 1, "model.kind": "knn", "features.scaling": "none"}
CLASSES = np.array(["angry", "happy", "sad"])


def make_rows(seed=0, people=6, prefix="p"):
    """Ten rows for each person, of which seven are happy."""
    rng = np.random.default_rng(seed)
    labels = np.tile([1, 1, 1, 1, 1, 1, 1, 0, 0, 2], people)
    return {
        "features": np.float32(rng.normal(size=(len(labels), 3)) + 1.5 * np.eye(3)[labels]),
        "label": CLASSES[labels],
        "subject": np.repeat([f"{prefix}{number}" for number in range(people)], 10),
        "eyes": rng.choice(["open", "=shut"], len(labels)),
    }


ROWS = make_rows()


def run(keys, rows=ROWS, **options):
    return jaxface.run(KNN | keys, jaxface.load(rows), **options)


def left_out(neighbors, method="predict"):
    """What scikit-learn gives each row when its person is left out."""
    model = KNeighborsClassifier(neighbors)
    arguments = {"groups": ROWS["subject"], "cv": LeaveOneGroupOut(), "method": method}
    return cross_val_predict(model, ROWS["features"], ROWS["label"], **arguments)


def test_leaving_each_person_out_gives_scikit_learns_labels_scores_and_breakdown():
    run({"split.folds": "loso", "model.neighbors": 3}, out="out", report=False)
    table = pd.read_csv("out/predictions.csv").sort_values("image")
    assert table["prediction"].tolist() == left_out(3).tolist()
    np.testing.assert_allclose(table.filter(like="score_"), left_out(3, "predict_proba"), atol=1e-6)
    assert table["eyes"].str.lstrip("'").tolist() == ROWS["eyes"].tolist()
    assert table.groupby("fold")["subject"].nunique().tolist() == [1] * 6

    groups = pd.read_csv("out/breakdown.csv").set_index("group")
    is_right = left_out(3) == ROWS["label"]
    for name, cell in (("open", "open"), ("=shut", "'=shut")):
        group = groups.loc[cell]
        assert group["value"] == pytest.approx(is_right[ROWS["eyes"] == name].mean())
        assert group["low"] < group["value"] < group["high"]


def test_a_breakdown_needs_a_column():
    results = run({}, {name: ROWS[name] for name in ("features", "label", "subject")})
    with pytest.raises(InputError, match="no column to break them down by"):
        plots.breakdown(results, ax=Figure().add_subplot())


def test_unbalanced_classes_get_balanced_accuracy_and_the_classes_never_predicted(capsys):
    variants = [{"name": "all vote", "model.neighbors": 50}, {"name": "nearest"}]
    results = run({"split.folds": "loso", "variant": variants}, out="out")
    print_results(results)
    balanced = metrics.balanced_accuracy_score(ROWS["label"], left_out(1))
    for text in (capsys.readouterr().out, Path("out/report.html").read_text(encoding="utf-8")):
        assert f"its balanced accuracy is {100 * balanced:.1f}% (95% interval" in text
        assert "“all vote” never predicts angry, sad." in text
        assert "70.0" in text and "33.3" in text
    assert pd.read_csv("out/summary.csv")["balanced_accuracy_mean"].tolist() == pytest.approx([1 / 3, balanced])


@pytest.mark.parametrize(("metric", "title"), [("macro_f1", "macro F1"), ("auc", "AUC")])
def test_the_metric_leads_the_headline_the_figure_and_the_verdict(metric, title):
    results = run({"split.folds": "loso", "metric": metric, "compare": "model.neighbors", "model.neighbors": [3, 9]})
    if metric == "auc":
        values = [metrics.roc_auc_score(ROWS["label"], left_out(k, "predict_proba"), multi_class="ovr") for k in (3, 9)]
    else:
        values = [metrics.f1_score(ROWS["label"], left_out(k), average="macro") for k in (3, 9)]
    assert tables.headline(results)["value"].tolist() == pytest.approx(values)
    ax = plots.headline(results, Figure().add_subplot())
    assert title in ax.get_xlabel()
    np.testing.assert_allclose(ax.lines[0].get_xdata(), 100 * np.sort(values)[::-1])
    assert f"in {title}" in tables.comparisons(results)["verdict"].item()


def test_balanced_class_weights_give_weighted_least_squares():
    network = jaxface.Network(lambda key, shape, outputs: jnp.zeros((*shape, outputs)), lambda weights, x: x @ weights)
    keys = {"model.kind": network, "model.class_weight": "balanced", "split.test_subjects": ["p5"], "train.loss": "mse"}
    keys |= {"train.optimizer": "sgd", "train.learning_rate": 0.3, "train.momentum": 0.5, "train.epochs": 150}
    x, labels = ROWS["features"], ROWS["label"][:50]
    targets = np.where(labels[:, None] == CLASSES[None], 0.9, 0.1)
    weights = [1 / (labels == label).sum() for label in labels]
    oracle = LinearRegression(fit_intercept=False).fit(x[:50], targets, sample_weight=weights)
    np.testing.assert_allclose(tables.predictions(run(keys)).filter(like="score_"), oracle.predict(x[50:]), atol=1e-4)


def test_a_second_set_only_tests_and_the_export_trains_on_the_first():
    second = make_rows(1, 3, "q")
    Path("study").mkdir()
    np.savez("study/first.npz", **ROWS)
    np.savez("study/second.npz", **second)
    text = "data.source = 'first.npz'\ntest_data.source = 'second.npz'\nmodel.kind = 'knn'\nfeatures.scaling = 'none'"
    Path("study/cross.toml").write_text(text)
    results = jaxface.run("study/cross.toml")
    wanted = KNeighborsClassifier(1).fit(ROWS["features"], ROWS["label"]).predict(second["features"]).tolist()
    assert tables.predictions(results)["prediction"].tolist() == wanted
    assert jaxface.export(results).predict(second["features"])["label"].tolist() == wanted


def test_classes_that_differ_get_the_line_that_renames_them():
    first = ROWS | {"label": np.where(ROWS["label"] == "angry", "anger", ROWS["label"])}
    second = jaxface.load(make_rows(1, 3, "q"))
    with pytest.raises(InputError, match="lacks: angry") as error:
        run({}, first, test_data=second)
    line = str(error.value).partition("as in ")[2]
    assert parse_overrides([line]) == {"data.rename": {"anger": "angry"}}
    assert run(parse_overrides([line]), first, test_data=second)["class"].values.tolist() == CLASSES.tolist()


def test_shared_people_and_copies_do_not_train():
    second = make_rows(1, 2)
    second["features"][0] = ROWS["features"][59]
    with pytest.raises(InputError, match="both sets have people called p0, p1") as question:
        run({}, test_data=jaxface.load(second))
    same, different = (run(answer, test_data=jaxface.load(second)) for answer in offered(question))
    assert np.flatnonzero(same["role"].values[0] == "train").tolist() == list(range(20, 59))
    assert np.flatnonzero(different["role"].values[0] == "train").tolist() == list(range(59))


def test_a_learning_curve_trains_on_so_many_people():
    """Each person's value is another power of two, so the bits of their sum tell who trained."""
    people = np.repeat(np.arange(6), 4)
    rows = {"features": np.random.default_rng(0).normal(size=(24, 2)), "subject": people, "value": 2.0**people}
    keys = {"data.task": "regression", "data.label": "value", "split.test_subjects": ["5"], "model.neighbors": 99}
    results = run(keys | {"train.people": [1, 3, 5]}, rows)
    means = tables.predictions(results).groupby("variant", sort=False)["predicted_value"].first()
    assert means.index.tolist() == ["1 person", "3 people", "5 people"]
    one, three, five = (round(mean * count) for mean, count in zip(means, (1, 3, 5), strict=True))
    assert [bits.bit_count() for bits in (one, three, five)] == [1, 3, 5]
    assert one & three == one
    (line,) = plots.learning_curve(results, Figure().add_subplot()).lines
    np.testing.assert_allclose(line.get_xydata(), np.c_[[1, 3, 5], 32 - means], rtol=1e-6)
    with pytest.raises(InputError, match="only 5 training people"):
        run(keys | {"train.people": 6}, rows)


def test_a_run_on_pixels_is_paired_with_one_on_features_whatever_they_call_the_classes():
    images = np.random.default_rng(2).integers(0, 256, (60, 8, 8), np.uint8)
    pixels = {"images": images, "label": ROWS["label"], "subject": ROWS["subject"]}
    features = ROWS | {"label": np.searchsorted(CLASSES, ROWS["label"])}
    values = []
    for name, rows in (("pixels", pixels), ("features", features)):
        values.append(tables.headline(run({"split.folds": "loso"}, rows, out=name, report=False))["value"].item())
    write_comparison([Path("pixels"), Path("features")], Path("both"))
    assert pd.read_csv("both/comparisons.csv")["difference"].item() == pytest.approx(values[0] - values[1])

    run({"split.folds": 3}, features, out="dealt", report=False)
    assert "splits of pixels and dealt differ" in write_comparison([Path("pixels"), Path("dealt")], Path("no")).lead


def test_a_loss_alone_gets_a_headline_over_the_folds():
    """One step at rate 0.5 lands on the training mean."""
    y = np.float32(ROWS["features"][:, 0])
    groups = np.repeat([0, 1, 2], [10, 20, 30])
    results = jaxface.sweep_model(
        lambda key: jnp.zeros(()),
        lambda mean, batch: jnp.square(batch - mean).mean(),
        optax.sgd,
        y,
        grid={"learning_rate": 0.5},
        seeds=1,
        epochs=1,
        groups=groups,
        split={"folds": "loso"},
        out="out",
    )
    errors = np.concatenate([y[groups == group] - y[groups != group].mean() for group in range(3)])
    loss = np.square(errors).mean()
    assert tables.headline(results)["value"].item() == pytest.approx(loss, rel=1e-5)
    assert f"has a loss of {loss:#.3g} on groups it never saw" in Path("out/report.md").read_text(encoding="utf-8")


def test_selections_of_the_results_get_their_own_figures():
    """Only the tree is random, so only it has a second seed."""
    tree = {"name": "tree", "model.kind": ExtraTreeClassifier()}
    results = run({"seeds": 2, "split.folds": "loso", "variant": [{"name": "nearest"}, tree]})
    is_right = left_out(1) == ROWS["label"]
    some_folds = tables.headline(results.sel(setting=[0], fold=[4, 1]))
    assert some_folds["value"].item() == pytest.approx(is_right[np.isin(ROWS["subject"], ["p1", "p4"])].mean())
    assert tables.headline(results.sel(seed=[1, 0]))["value"][0] == pytest.approx(is_right.mean())

    jaxface.write_report(results.sel(seed=[1]), "out")
    headline = pd.read_csv("out/headline.csv")
    assert headline["variant"].tolist() == ["tree"]
    assert headline["value"].item() == pytest.approx(results["test_accuracy"].sel(setting=1, seed=1).mean().item())
    with pytest.raises(InputError, match="select with a list"):
        jaxface.write_report(results.sel(fold=0), "other")


def test_a_dry_run_says_when_the_results_would_be_too_large():
    rows = {"features": np.arange(40_000.0).reshape(-1, 2), "label": np.arange(20_000) % 2}
    sweep = KNN | {"metric": "auc", "seeds": 50_000, "split.folds": 2}
    plan = describe_plan(prepare(read_sweep(sweep), jaxface.load(rows)), Path("out"), None)
    assert "a real run would stop, since the results of this sweep would take" in plan
    with pytest.raises(InputError, match="the results of this sweep would take"):
        jaxface.run(sweep, jaxface.load(rows))
