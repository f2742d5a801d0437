"""`sweep_model`, against gradient descent in NumPy."""

from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jaxface
from jaxface import InputError
from jaxface.training import lanes, stages

RNG = np.random.default_rng(0)
X = np.float32(RNG.normal(size=(70, 4)))
Y = np.float32(X @ [1, -2, 0, 3] + RNG.normal(size=70))
FIRST, LAST = slice(50), slice(50, None)
TRAIN, TEST = (X[FIRST], Y[FIRST]), (X[LAST], Y[LAST])


def init(key, scale=0.0):
    return scale * jax.random.normal(key, (4,))


def loss(weights, batch, ridge=0.0):
    return jnp.mean((batch[0] @ weights - batch[1]) ** 2) + ridge * weights @ weights


def descend(rows, rate, epochs, ridge=0.0, target_scale=1.0):
    x, y = np.float64(X[rows]), target_scale * np.float64(Y[rows])
    weights = np.zeros(4)
    for _ in range(epochs):
        weights -= rate * 2 * (x.T @ (x @ weights - y) / len(y) + ridge * weights)
    return weights


def error(weights, rows, target_scale=1.0):
    return np.mean((np.float64(X[rows]) @ weights - target_scale * np.float64(Y[rows])) ** 2)


def spy(name):
    """Count the calls that compile a program, or that train a block."""
    module = stages if name == "_compile" else lanes
    return mock.patch.object(module, name, wraps=getattr(module, name))


def test_a_regression_equals_a_numpy_loop_and_gets_a_report():
    grid = {"learning_rate": [0.01, 0.1, 50.0], "ridge": [0, 0.5]}
    metrics = {"error": lambda weights, batch: abs(batch[0] @ weights - batch[1]).mean()}
    results = jaxface.sweep_model(
        init, loss, optax.sgd, (X[:50], Y[:50]), (X[50:], Y[50:]), grid=grid, seeds=2, epochs=30, metrics=metrics
    )
    for setting in range(4):
        run, weights = results.sel(setting=setting, fold=0, seed=1), np.zeros(4)
        for _ in range(30):
            weights -= (
                run["learning_rate"].item()
                * 2
                * (X[:50].T @ (X[:50] @ weights - Y[:50]) / 50 + run["ridge"].item() * weights)
            )
        assert run["test_error"] == pytest.approx(abs(X[50:] @ weights - Y[50:]).mean(), rel=1e-4)
    jaxface.write_report(results, "out")
    assert jaxface.tables.summary(results)["diverged"].tolist() == [0, 0, 0, 0, 2, 2]
    assert {"curves", "heat-map", "by-ridge"} <= {path.stem for path in Path("out/figures").iterdir()}


def test_a_classifier_with_static_widths_dropout_and_early_stopping():
    def init(key, width):
        return 0.3 * jax.random.normal(key, (4, width)), jnp.zeros((width, 2))

    def predict(params, x):
        return jnp.tanh(x @ params[0]) @ params[1]

    def loss(params, batch, key):
        x = batch[0] * jax.random.bernoulli(key, 0.95, batch[0].shape)
        return optax.softmax_cross_entropy_with_integer_labels(predict(params, x), batch[1]).mean()

    train, validation, test = zip(np.split(X, [40, 50]), np.split(np.int32(Y > 0), [40, 50]), strict=True)
    grid = {"width": [2, 8], "learning_rate": 0.05}
    results = jaxface.sweep_model(
        init, loss, optax.adam, train, test, validation=validation, grid=grid, predict=predict, seeds=3, batch_size=16
    )
    assert results["test_accuracy"].mean() > 0.7 and (results["status"] == "validation").all()
    jaxface.write_report(results, "out")
    assert Path("out/figures/confusion.png").exists()


def test_training_rows_alone_are_enough():
    results = jaxface.sweep_model(init, loss, lambda: optax.adam(0.1), (X, Y), goal=2.0, seeds=1)
    assert results["status"].item() == "goal" and results["train_loss"].item() <= 2
    assert jaxface.write_report(results, "out").exists()


def test_floats_are_batched_and_a_list_of_points_keeps_its_parameters_losses_and_curves():
    def nothing(weights, batch):
        return jnp.nan

    def size(weights, batch):
        return abs(weights).sum()

    points = [
        {"learning_rate": 0.01, "ridge": 0.5},
        {"learning_rate": 0.1, "ridge": 0},
        {"learning_rate": 0.03, "ridge": 0.1},
        {"learning_rate": 6.0, "ridge": 0},
    ]
    held_out = slice(40, 50)
    parts = {"train": (X[:40], Y[:40]), "validation": (X[held_out], Y[held_out]), "test": TEST}
    options = {"grid": points, "seeds": 2, "epochs": 5, "metrics": {"nothing": nothing, "size": size}}
    with spy("_compile") as compiled, spy("train") as trained:
        results = jaxface.sweep_model(init, loss, optax.sgd, **parts, **options, keep_params=True)
    assert compiled.call_count == trained.call_count == 1

    for setting, point in enumerate(points[:3]):
        run = results.sel(setting=setting, fold=0, seed=1)
        path = [descend(slice(40), point["learning_rate"], epochs, point["ridge"]) for epochs in (0, 1, 2, 5)]
        weights = path[-1]
        np.testing.assert_allclose(jaxface.get_params(results, setting), [weights, weights], rtol=1e-4)
        penalty = point["ridge"] * weights @ weights
        assert run["validation_loss"] == pytest.approx(error(weights, held_out) + penalty, rel=1e-4)
        np.testing.assert_allclose(run["test_size_curve"], np.abs(path).sum(axis=1), rtol=1e-4)
        assert run["status"] == "epochs" and np.isnan(run["test_nothing"])


def test_a_loss_that_is_huge_but_finite_has_diverged():
    results = jaxface.sweep_model(init, loss, optax.sgd, TRAIN, TEST, grid={"learning_rate": [0.1, 3.0]}, epochs=11)
    assert 1e15 < error(descend(FIRST, 3.0, 11), FIRST) < 1e30
    assert results["status"].sel(fold=0, seed=0).values.tolist() == ["epochs", "diverged"]


TARGET_SCALE = 1.0


def scaled_loss(weights, batch):
    return jnp.mean((batch[0] @ weights - TARGET_SCALE * batch[1]) ** 2)


def test_a_changed_global_reaches_neither_an_old_program_nor_stored_work(monkeypatch):
    options = {"grid": {"learning_rate": 0.1}, "seeds": 1, "epochs": 5, "out": "out", "report": False}
    for scale, blocks in ((1.0, 1), (3.0, 1), (3.0, 0)):
        monkeypatch.setitem(globals(), "TARGET_SCALE", scale)
        with spy("train") as trained:
            results = jaxface.sweep_model(init, scaled_loss, optax.sgd, TRAIN, TEST, **options)
        expected = error(descend(FIRST, 0.1, 5, target_scale=scale), LAST, scale)
        assert results["test_loss"].item() == pytest.approx(expected, rel=1e-4)
        assert trained.call_count == blocks


def test_groups_make_folds_and_settings_are_scored_on_inner_folds():
    groups = np.arange(60) % 3
    options = {"grid": {"learning_rate": [0.01, 0.1]}, "seeds": 1, "epochs": 5}
    split = {"folds": 3}
    results = jaxface.sweep_model(init, loss, optax.sgd, (X[:60], Y[:60]), groups=groups, split=split, **options)
    members = [np.flatnonzero(groups == group) for group in range(3)]
    for setting, rate in enumerate(options["grid"]["learning_rate"]):
        expected = []
        for group, test in enumerate(members):
            one, other = members[:group] + members[group + 1 :]
            inner = (error(descend(one, rate, 5), other) + error(descend(other, rate, 5), one)) / 2
            expected.append((error(descend(np.r_[one, other], rate, 5), test), inner))
        run = results.sel(setting=setting, seed=0)
        found = zip(run["test_loss"].values, run["inner_mse"].values, strict=True)
        np.testing.assert_allclose(sorted(found), sorted(expected), rtol=1e-4)


def dropped(weights, batch, key, rate):
    x = batch[0] * jax.random.bernoulli(key, 1 - rate, batch[0].shape) / (1 - rate)
    return loss(weights, (x, batch[1]))


def off_by_training(weights, batch, key, training, dropout):
    return dropped(weights, batch, key, dropout) if training else loss(weights, batch)


def off_by_key(weights, batch, key=None):
    return loss(weights, batch) if key is None else dropped(weights, batch, key, 0.5)


def off_by_rate(weights, batch, key, dropout):
    return dropped(weights, batch, key, dropout)


@pytest.mark.parametrize("with_dropout", [off_by_training, off_by_key, off_by_rate])
def test_dropout_is_on_for_updates_and_off_for_the_test_loss(with_dropout):
    grid = {"learning_rate": 0.1} if with_dropout is off_by_key else {"learning_rate": 0.1, "dropout": 0.5}
    options = {"grid": grid, "seeds": 1, "epochs": 5, "keep_params": True}
    results = jaxface.sweep_model(init, with_dropout, optax.sgd, TRAIN, TEST, **options)
    (weights,) = jaxface.get_params(results)
    assert results["test_loss"].item() == pytest.approx(error(weights, LAST), rel=1e-4)
    assert abs(weights - descend(FIRST, 0.1, 5)).max() > 0.1


@pytest.mark.parametrize("squash", [jnp.positive, jax.nn.sigmoid], ids=["logit", "probability"])
def test_one_column_of_scores_is_that_of_class_1(squash):
    def predict(weights, x):
        return squash(x @ weights)[:, None]

    direction = np.float32([1, -2, 0, 3])
    labels = np.int32(Y > 0)
    parts = (X[FIRST], labels[FIRST]), (X[LAST], labels[LAST])
    results = jaxface.sweep_model(
        lambda key: direction, loss, lambda: optax.sgd(0.1), *parts, predict=predict, seeds=1, epochs=0
    )
    assert results["test_accuracy"].item() == np.mean((X[LAST] @ direction > 0) == labels[LAST])


def test_float64_grids_and_data_keep_their_digits():
    rates = [0.1, 0.1 + 1e-9]
    train, test = jax.tree.map(np.float64, (TRAIN, TEST))
    with jax.enable_x64():
        results = jaxface.sweep_model(init, loss, optax.sgd, train, test, grid={"learning_rate": rates}, epochs=5)
    expected = [error(descend(FIRST, rate, 5), LAST) for rate in rates]
    np.testing.assert_allclose(results["test_loss"].sel(fold=0, seed=0), expected, rtol=1e-12)


def test_the_peak_of_a_schedule_that_branches_on_it_can_be_swept():
    def schedule(peak):
        return optax.warmup_cosine_decay_schedule(0.0, peak, warmup_steps=2, decay_steps=6)

    def optimizer(peak):
        return optax.sgd(schedule(peak))

    peaks = [0.03, 0.2]
    results = jaxface.sweep_model(init, loss, optimizer, TRAIN, TEST, grid={"peak": peaks}, seeds=1, epochs=5)
    for setting, peak in enumerate(peaks):
        weights = np.zeros(4)
        for step in range(5):
            weights -= float(schedule(peak)(step)) * 2 * X[FIRST].T @ (X[FIRST] @ weights - Y[FIRST]) / 50
        assert results["test_loss"].sel(setting=setting).item() == pytest.approx(error(weights, LAST), rel=1e-4)


def residuals(weights, batch):
    return batch[0] @ weights - batch[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": {"rate": [0.1]}}, "no function has"),
        ({"grid": {"seed": [1]}}, "rename"),
        ({"test": (X, Y[:3])}, "same number of rows"),
        ({"metrics": {"loss": loss}}, "the metric 'loss' needs another name"),
        ({"loss": residuals}, r"the loss residuals returned shape \(70,\).*take the mean"),
        ({"optimizer": optax.adam(0.1)}, "Pass the function, optax.adam"),
        ({"init": lambda key: jnp.zeros(5)}, r"the loss loss failed.*\(4,\) and \(5,\)"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        jaxface.sweep_model(**{"init": init, "loss": loss, "optimizer": optax.sgd, "train": (X, Y)} | keys)
