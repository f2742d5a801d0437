"""Users' networks, losses, optimisers and estimators get all that the built-in ones do."""

import contextlib
import importlib.util
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import softmax
from support import same_results

import jaxface
from jaxface import InputError, Network
from jaxface.engine.jobs import Block
from jaxface.interfaces.content import content_of

FEATURES, CLASSES, EPOCHS = 10, 3, 8
RNG = np.random.default_rng(1)
PEOPLE = np.repeat(np.arange(3), [14, 11, 12])
Y = np.arange(len(PEOPLE)) % 4 % CLASSES
X = np.float32(RNG.normal(size=(len(Y), FEATURES)) + 0.6 * RNG.normal(size=(CLASSES, FEATURES))[Y] + 0.3)
FACES = jaxface.load({"features": X, "label": Y, "subject": PEOPLE})
ONE_HOT = np.eye(CLASSES)[Y]
TARGETS = 0.1 + 0.8 * ONE_HOT
BASE = {"seeds": 1, "features.scaling": "none", "split.folds": 3}
DESCENT = BASE | {"split.select": "none", "train.epochs": EPOCHS}
PLAIN_SGD = {"train.optimizer": "optax.sgd", "train.learning_rate": 0.2}
GAIN = 1.0


def zeros(key, shape, outputs):
    return jnp.zeros((shape[0], outputs))


def product(weights, x):
    return GAIN * (x @ weights)


LINEAR = Network(zeros, product)


def rows_of(results, fold, role):
    return results["role"].sel(fold=fold).values == role


def mse(scores, rows):
    return np.square(scores - TARGETS)[rows].mean()


def descend(rows, optimizer=None, truth=ONE_HOT, gain=1.0, x=X):
    """The weights of a softmax regression, with its gradient in NumPy."""
    optimizer = optimizer or optax.sgd(0.2)
    weights = np.zeros((FEATURES, CLASSES), np.float32)
    state = optimizer.init(weights)
    update = jax.jit(optimizer.update)
    for _ in range(EPOCHS):
        errors = softmax(gain * x @ weights, axis=1) - truth
        steps, state = update(np.float32(gain * x[rows].T @ errors[rows] / rows.sum()), state, weights)
        weights = weights + np.asarray(steps)
    return weights


def assert_descends(results, gain=1.0, **options):
    for fold in range(3):
        weights = descend(rows_of(results, fold, "train"), gain=gain, **options)
        expected = mse(softmax(gain * X @ weights, axis=1), rows_of(results, fold, "test"))
        assert results["test_mse"].sel(fold=fold).item() == pytest.approx(expected, rel=1e-4)


def test_an_mlp_written_by_a_user_equals_the_built_in_one():
    def init(key, shape, outputs):
        return [tuple(layer) for layer in jaxface.mlp.init(key, shape, outputs, hidden=4, init="uniform")]

    def apply(params, x):
        (first, first_bias), (last, last_bias) = params
        return jax.nn.sigmoid(jax.nn.sigmoid(x @ first.T + first_bias[None]) @ last.T + last_bias[None])

    variants = [
        {"name": "mine", "model.kind": Network(init, apply), "train.optimizer": "gdm", "train.loss": "mse"},
        {"name": "built in", "model.hidden": 4, "model.init": "uniform"},
    ]
    results = jaxface.run(DESCENT | {"seeds": 2, "variant": variants}, FACES)
    for name in ("test_mse", "train_curve", "test_accuracy"):
        np.testing.assert_allclose(results[name].sel(setting=0), results[name].sel(setting=1), rtol=1e-5)
    assert (results["train_curve"].diff("epoch") < 0).all()


def test_only_updates_change_the_state_and_padding_does_not_reach_it():
    def init(key, shape, outputs):
        return zeros(key, shape, outputs), {"mean": jnp.zeros(shape), "calls": jnp.int32(0)}

    def apply(weights, state, x, training):
        mean = x.mean(axis=0) if training else state["mean"]
        return (x - mean[None]) @ weights, {"mean": mean, "calls": state["calls"] + 1}

    network = Network(init, apply, stateful=True)
    sweep = {"seeds": 1, "features.scaling": "none", "split.test_fraction": 0.33, "train.epochs": EPOCHS}
    results = jaxface.run(sweep | PLAIN_SGD | {"model.kind": network}, FACES, keep_params=True)
    train = rows_of(results, 0, "train")
    centred = X - X[train].mean(axis=0)
    expected = descend(train, x=centred)
    weights, state = jaxface.get_params(results)
    assert state["calls"].tolist() == [EPOCHS]
    np.testing.assert_allclose(state["mean"][0], X[train].mean(axis=0), atol=1e-6)
    np.testing.assert_allclose(weights[0], expected, atol=1e-5)
    assert results["test_mse"].item() == pytest.approx(mse(softmax(centred @ expected, axis=1), ~train), rel=1e-4)


def for_a_batch(outputs, targets, smoothing=0.0):
    truth = (1 - smoothing) * jax.nn.one_hot(targets, outputs.shape[1]) + smoothing / CLASSES
    return -(truth * jax.nn.log_softmax(outputs, axis=1)).sum(axis=1)


def for_an_example(outputs, target, smoothing=0.0):
    """Given a whole batch, this would return the right shape with the wrong values."""
    truth = (1 - smoothing) * jax.nn.one_hot(target, CLASSES) + smoothing / CLASSES
    return jax.nn.logsumexp(outputs) - (truth * outputs).sum(axis=-1)


@pytest.mark.parametrize("loss", [for_a_batch, for_an_example])
def test_own_losses_get_their_keys(loss):
    keys = {"model.kind": LINEAR, "train.loss": loss, "train.smoothing": 0.3}
    assert_descends(jaxface.run(DESCENT | PLAIN_SGD | keys, FACES), truth=0.7 * ONE_HOT + 0.1)


def clipped(learning_rate, limit=1.0):
    return optax.chain(optax.clip(limit), optax.sgd(learning_rate))


@pytest.mark.parametrize(
    ("keys", "optimizer"),
    [
        ({"optimizer": "lion", "b1": 0.5}, optax.lion(0.05, b1=0.5)),
        ({"optimizer": clipped, "limit": 0.1}, clipped(0.05, 0.1)),
        (
            {"optimizer": optax.adam, "schedule": "cosine", "warmup": 0.25},
            optax.adam(optax.warmup_cosine_decay_schedule(0.0, 0.05, EPOCHS // 4, EPOCHS)),
        ),
    ],
    ids=["by name", "a factory", "warm-up"],
)
def test_any_optimizer_equals_optax(keys, optimizer):
    train = {f"train.{name}": value for name, value in keys.items()}
    results = jaxface.run(DESCENT | train | {"model.kind": LINEAR, "train.learning_rate": 0.05}, FACES)
    assert_descends(results, optimizer=optimizer)


def test_a_changed_global_reaches_training_stored_work_and_export(monkeypatch):
    sweep = DESCENT | PLAIN_SGD | {"model.kind": LINEAR}
    results = None
    for gain in (1.0, 2.0):
        monkeypatch.setitem(globals(), "GAIN", gain)
        if results is not None:
            with pytest.raises(InputError, match="has changed since the sweep"):
                jaxface.export(results, data=FACES)
        results = jaxface.run(sweep, FACES, out="out", report=False)
        assert_descends(results, gain)
        scores = jaxface.export(results, data=FACES).predict(X).filter(like="score_")
        np.testing.assert_allclose(scores, softmax(gain * X @ descend(Y >= 0, gain=gain), axis=1), atol=1e-5)


FRESH_PROCESS = """
import jax.numpy as jnp, numpy as np, jaxface
network = jaxface.Network(lambda key, shape, outputs: jnp.zeros((shape[0], outputs)), lambda weights, x: x @ weights)
scores = jaxface.load_model("model.npz", network=network).predict(np.load("x.npy")).filter(like="score_")
np.savez("found.npz", scores=scores, weights=jaxface.get_params(jaxface.open_results("out"), fold=1))
"""


def test_an_exported_network_and_kept_parameters_open_in_a_fresh_process():
    sweep = DESCENT | PLAIN_SGD | {"model.kind": LINEAR}
    results = jaxface.run(sweep, FACES, out="out", report=False, keep_params=True)
    jaxface.export(results, "model.npz", data=FACES)
    np.save("x.npy", X)
    subprocess.run([sys.executable, "-c", FRESH_PROCESS], check=True)
    with np.load("found.npz") as found:
        np.testing.assert_allclose(found["scores"], softmax(X @ descend(Y >= 0), axis=1), atol=1e-5)
        np.testing.assert_allclose(found["weights"][0], descend(rows_of(results, 1, "train")), atol=1e-5)

    with pytest.raises(InputError, match=r"model.kind = product.*pass network="):
        jaxface.load_model("model.npz")
    other = Network(lambda key, shape, outputs: jnp.zeros((outputs, shape[0])), lambda weights, x: x @ weights.T)
    with pytest.raises(InputError, match="pass the network that the model was trained with"):
        jaxface.predict("model.npz", X, network=other)


def transposed(weights, x):
    return (x @ weights).T


def per_output(outputs, targets):
    return jnp.square(outputs - jax.nn.one_hot(targets, CLASSES))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model.kind": Network(zeros, transposed)}, r"transposed returned shape .* should return \(example, output\)"),
        ({"model.kind": Network(zeros, product, stateful=True)}, r"init should return \(params, state\)"),
        ({"train.loss": per_output}, "the loss per_output returned shape .* one number for each example"),
        ({"train.optimizer": optax.adam(0.1)}, "Pass the function, optax.adam"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        jaxface.run(DESCENT | {"model.kind": LINEAR} | keys, FACES)


def test_scikit_learn_estimators_and_pipelines_equal_their_own_fits():
    pytest.importorskip("sklearn")
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.random_projection import GaussianRandomProjection

    def pipeline(seed=None):
        return make_pipeline(GaussianRandomProjection(4, random_state=seed), LogisticRegression(fit_intercept=False))

    def forest(seed):
        return RandomForestClassifier(3, max_depth=2, random_state=seed)

    untuned = pipeline().set_params(logisticregression__fit_intercept=True)
    variants = [
        {"name": "forest", "model.kind": RandomForestClassifier(3), "model.max_depth": 2},
        {"name": "pipeline", "model.kind": untuned, "model.logisticregression__fit_intercept": False},
    ]
    results = jaxface.run(BASE | {"seeds": [3, 8], "variant": variants}, FACES)
    for setting, make in enumerate((forest, pipeline)):
        for fold, seed in ((0, 3), (2, 8)):
            train, test = rows_of(results, fold, "train"), rows_of(results, fold, "test")
            model = make(seed).fit(X[train], Y[train])
            run = results.sel(setting=setting, fold=fold, seed=seed)
            assert run["test_accuracy"] == model.score(X[test], Y[test])
            assert run["test_mse"] == pytest.approx(mse(model.predict_proba(X), test), rel=1e-4)


@dataclass(frozen=True)
class Ridge(jaxface.PureEstimator):
    penalty: float = 1.0
    shift: float = 0.0

    def fit(self, train, task, seed):
        weighted = train.x.T * train.weights[None]
        gram = weighted @ train.x + self.penalty * jnp.eye(len(weighted))
        return {"weights": jnp.linalg.solve(gram, weighted @ jax.nn.one_hot(train.y, task.outputs))}

    def predict(self, params, x, task):
        if self.shift > 0:  # a branch, which makes this field static
            x = x + self.shift
        return x @ params["weights"]


@dataclass(frozen=True)
class Centroids(jaxface.Estimator):
    power: float = 2.0

    def fit(self, train, task, seed):
        return {"centres": np.stack([train.x[train.y == label].mean(axis=0) for label in range(task.outputs)])}

    def predict(self, params, x, task):
        return softmax(-GAIN * (abs(x[:, None] - params["centres"]) ** self.power).sum(axis=2), axis=1)


def ridge_scores(train, penalty):
    x = np.float64(X[train])
    return X @ np.linalg.solve(x.T @ x + penalty * np.eye(FEATURES), x.T @ ONE_HOT[train])


def centroid_scores(train, power, gain=1.0):
    centres = ONE_HOT[train].T @ X[train] / ONE_HOT[train].sum(axis=0)[:, None]
    return softmax(-gain * np.linalg.norm(X[:, None] - centres, power, axis=2) ** power, axis=1)


PENALTIES, POWERS = [0.01, 30.0], [1.0, 2.0]


@pytest.fixture(scope="module")
def sweep():
    eqx = pytest.importorskip("equinox")

    def make(key, shape, outputs, width=8):
        return eqx.nn.MLP(shape[0], outputs, width, depth=1, key=key)

    variants = [
        {"name": "ridge", "model.kind": Ridge, "model.penalty": PENALTIES},
        {"name": "centroids", "model.kind": Centroids, "model.power": POWERS},
        {"name": "equinox", "model.kind": Network.from_equinox(make), "train.learning_rate": [1e-6, 0.05]},
    ]
    variants[-1]["train.epochs"] = 20
    return BASE | {"seeds": 2, "variant": variants}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("own") / "out"


@pytest.fixture(scope="module")
def results(sweep, folder):
    return jaxface.run(sweep, FACES, out=folder, keep_params=True)


@pytest.mark.parametrize(
    ("variant", "first", "scores", "values"),
    [("ridge", 0, ridge_scores, PENALTIES), ("centroids", 2, centroid_scores, POWERS)],
)
def test_a_new_estimator_gets_folds_and_nested_selection(results, variant, first, scores, values):
    correct = 0
    for fold in range(3):
        train, test = rows_of(results, fold, "train"), rows_of(results, fold, "test")
        one, other = (person == PEOPLE for person in set(PEOPLE[train]))
        merits = []
        for setting, value in enumerate(values, first):
            run = results.sel(setting=setting, fold=fold, seed=0)
            inner = np.where(one[:, None], scores(other, value), scores(one, value))
            merits.append(((inner.argmax(axis=1) == Y)[train].mean(), -mse(inner, train)))
            assert run["inner_accuracy"] == pytest.approx(merits[-1][0])
            assert run["test_mse"] == pytest.approx(mse(scores(train, value), test), rel=1e-3)
        chosen = values[merits.index(max(merits))]
        correct += (scores(train, chosen).argmax(axis=1) == Y)[test].sum()
    headline = jaxface.tables.headline(results).set_index("variant")
    assert headline.loc[variant, "accuracy"] == pytest.approx(correct / len(Y))


def test_an_equinox_mlp_gets_nested_selection_its_modules_and_a_report(results, folder):
    assert jaxface.tables.headline(results).set_index("variant").loc["equinox", "chosen"] == "5 5 5"
    module = jaxface.get_params(results, setting=5, fold=2)
    first, last = module.layers
    hidden = np.maximum(X @ first.weight[1].T + first.bias[1], 0)
    expected = mse(softmax(hidden @ last.weight[1].T + last.bias[1], axis=1), rows_of(results, 2, "test"))
    assert results["test_mse"].sel(setting=5, fold=2, seed=1) == pytest.approx(expected, rel=1e-4)
    assert list(folder.glob("*.html"))


def test_a_new_estimator_is_exported(results):
    jaxface.export(results, "model.npz", setting=1, data=FACES)
    scores = jaxface.predict("model.npz", X, network=Ridge).filter(like="score_")
    np.testing.assert_allclose(scores, ridge_scores(Y >= 0, PENALTIES[1]), atol=1e-5)


def test_stored_work_is_reused_but_for_the_estimator_whose_global_has_changed(sweep, folder, results, monkeypatch):
    monkeypatch.setitem(globals(), "GAIN", 0.5)
    with mock.patch.object(Block, "run", autospec=True, side_effect=Block.run) as run:
        again = jaxface.run(sweep, FACES, out=folder, report=False, keep_params=True)
    assert {type(call.args[0].estimators[0]) for call in run.call_args_list} == {Centroids}
    np.testing.assert_array_equal(again["test_mse"][[0, 1, 4, 5]], results["test_mse"][[0, 1, 4, 5]])
    expected = mse(centroid_scores(rows_of(again, 0, "train"), POWERS[0], gain=0.5), rows_of(again, 0, "test"))
    assert again["test_mse"].sel(setting=2, fold=0, seed=0) == pytest.approx(expected, rel=1e-4)


def test_content_tells_apart_private_constants_and_repeated_objects():
    assert content_of(type("Kind", (), {"_scale": 1})) != content_of(type("Kind", (), {"_scale": 2}))
    one, other = [1], [2]
    assert content_of([one, other, one]) != content_of([one, other, other])


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A scheduler and a worker in processes of their own."""
    distributed = pytest.importorskip("distributed")
    place = tmp_path_factory.mktemp("cluster")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    local += ["--scheduler-file", "scheduler.json"]
    with contextlib.ExitStack() as stack:
        for command in (["scheduler", "--port", "0"], ["worker", "--no-nanny", "--nthreads", "1"]):
            arguments = [sys.executable, "-m", "dask", *command, *local]
            process = subprocess.Popen(arguments, cwd=place, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)
        opened = distributed.Client(scheduler_file=str(place / "scheduler.json"), timeout=60, set_as_default=False)
        stack.enter_context(opened).wait_for_workers(1, timeout=60)
        assert opened.submit(importlib.util.find_spec, Path(__file__).stem).result() is None
        yield opened


def test_workers_without_this_file_give_the_local_results(sweep, results, client):
    same_results(results, jaxface.run(sweep, FACES, cluster=client, keep_params=True))


class Pair(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def test_a_worker_with_other_versions_is_refused(sweep, client, monkeypatch):
    from jaxface.engine import cluster

    here = cluster._versions()
    monkeypatch.setattr(cluster, "_versions", lambda: here | {"jax": "0.0.1"})
    with pytest.raises(InputError, match=rf"the worker .* has jax {here['jax']}, not 0.0.1"):
        jaxface.run(sweep, FACES, cluster=client)


def test_sweep_model_ships_its_functions_globals_and_containers(client, monkeypatch):
    def loss(weights, batch):
        return for_a_batch(product(weights, batch.x), batch.y).mean()

    monkeypatch.setitem(globals(), "GAIN", 2.0)
    options = {"grid": {"learning_rate": 0.2}, "seeds": 1, "epochs": EPOCHS, "keep_params": True}
    results = jaxface.sweep_model(
        lambda key: jnp.zeros((FEATURES, CLASSES)), loss, optax.sgd, Pair(X, Y), cluster=client, **options
    )
    np.testing.assert_allclose(jaxface.get_params(results)[0], descend(Y >= 0, gain=2.0), atol=1e-5)


def test_the_mlp_works_in_a_users_jit_vmap_and_grad():
    def total(key):
        layers = jaxface.mlp.init(key, (FEATURES,), CLASSES, hidden=4, init="glorot")
        return layers, jax.grad(lambda layers: jaxface.mlp.apply(layers, X, activation="tanh").sum())(layers)

    (first, last), (gradient, _) = jax.device_get(jax.jit(jax.vmap(total))(jax.random.split(jax.random.key(0))))
    hidden = np.tanh(X @ first.weights[1].T + first.bias[1])
    np.testing.assert_allclose(gradient.weights[1], ((1 - hidden**2) * last.weights[1].sum(axis=0)).T @ X, atol=1e-4)


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda rate: jaxface.gdm(rate, momentum=0.5), lambda rate: 1 - rate - rate * (0.5 + 0.5 * (1 - rate))),
        (lambda rate: jaxface.gdx(rate, momentum=0.5), lambda rate: 1 - 1.5 * rate - 0.5 * 1.05 * rate * (1 - rate)),
        (lambda rate: jaxface.rprop(), lambda rate: 1 - 0.07 * 1.2 - 0.07 * 1.2**2 + 0 * rate),
    ],
    ids=["gdm", "gdx", "rprop"],
)
def test_the_optimizers_work_in_a_users_jit_vmap_and_grad(make, expected):
    def loss(weight):
        return weight**2 / 2

    def two_steps(rate):
        optimizer = make(rate)
        weight = jnp.float32(1)
        state = optimizer.init(weight)
        for _ in range(2):
            step, state = optimizer.update(jax.grad(loss)(weight), state, weight, value=loss(weight), value_fn=loss)
            weight += step
        return weight

    rates = np.float32([0.1, 0.3])
    weights, slopes = jax.jit(jax.vmap(jax.value_and_grad(two_steps)))(rates)
    np.testing.assert_allclose(weights, expected(rates), rtol=1e-5)
    np.testing.assert_allclose(slopes, (expected(rates + 0.01) - expected(rates - 0.01)) / 0.02, atol=1e-4)


def test_the_descriptors_work_in_a_users_jit_vmap_and_grad():
    images = np.float32(np.random.default_rng(0).uniform(0, 255, (2, 12, 12)))
    images[0] = 100

    def histogram(image):
        return jaxface.lbp(image, rows=1, columns=1)[0, 0]

    def energy(image):
        return jnp.square(jaxface.hog(image, cell=4, orientations=4)[1, 1, 0])

    all_neighbours_equal = 57
    assert jax.jit(jax.vmap(histogram))(images)[0, all_neighbours_equal] == 1
    assert not jax.jit(jax.grad(lambda image: histogram(image)[0]))(images[1]).any()

    measure = jax.jit(jax.vmap(jax.value_and_grad(energy)))
    gradients = np.asarray(measure(images)[1])
    assert not gradients[0].any()
    step = 0.3 * gradients[1] / np.linalg.norm(gradients[1])
    (up, down), _ = measure(np.stack([images[1] + step, images[1] - step]))
    assert (up - down) / 2 == pytest.approx(np.vdot(gradients[1], step), rel=0.01)
