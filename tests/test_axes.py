"""`together` and `samples`."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier
from support import blobs, make_plan, trained_batches

import jaxface
from jaxface import InputError
from jaxface.config.files import parse_overrides, read_sweep
from jaxface.running.study import prepare
from jaxface.training.tiling import local_hardware

PAIR = ["train.learning_rate", "train.momentum"]
LISTS = {"train.learning_rate": [0.1, 0.5, 2], "train.momentum": [0.9, 0.5, 0]}
RANGES = {"train.learning_rate": {"loguniform": [1e-3, 3]}, "train.momentum": {"uniform": [0, 1]}}


def values(sweep, *keys, overrides=None):
    return [tuple(map(row.setting.value, keys)) for row in read_sweep(sweep, overrides).rows]


def batch_sizes(sweep):
    plan = make_plan(prepare(read_sweep(sweep), blobs()), local_hardware())
    return [len(batch.members) for batch in trained_batches(plan)]


@pytest.mark.parametrize(
    "sweep",
    [
        {"together": PAIR, **LISTS},
        {"together": [PAIR], **LISTS},
        {**LISTS, "variant": [{"name": "a", "together": PAIR}]},
        {"together": PAIR, "variant": [{"name": "a", **LISTS}]},
    ],
)
def test_together_zips_axes_into_one_program(sweep):
    assert values(sweep, *PAIR) == [(0.1, 0.9), (0.5, 0.5), (2, 0)]
    assert batch_sizes(sweep) == [3]


def test_other_axes_cross_the_pairs_and_a_variant_may_undo_them():
    variants = [{"name": "zipped"}, {"name": "crossed", "together": []}, {"name": "fixed", "train.momentum": 0.3}]
    sweep = read_sweep({"together": PAIR, **LISTS, "model.hidden": [2, 3], "variant": variants})
    assert [row.variant for row in sweep.rows] == ["zipped"] * 6 + ["crossed"] * 18 + ["fixed"] * 6


def test_draws_follow_their_distributions_and_are_independent():
    rates, momenta = np.transpose(values({"samples": 1000, **RANGES}, *PAIR))
    assert stats.kstest(rates, stats.loguniform(1e-3, 3).cdf).pvalue > 1e-3
    assert stats.kstest(momenta, stats.uniform(0, 1).cdf).pvalue > 1e-3
    assert abs(np.corrcoef(np.log(rates), momenta)[0, 1]) < 4 / np.sqrt(1000)


def test_draws_come_from_the_splits_seed_and_survive_growth():
    few = values({"samples": 4, **RANGES}, *PAIR)
    grown = {"samples": 9, "seeds": [7], "train.weight_decay": {"uniform": [0, 0.1]}, **RANGES}
    assert values(grown, *PAIR)[:4] == few
    assert not set(values({"samples": 4, "split.seed": 1, **RANGES}, *PAIR)) & set(few)


@pytest.mark.parametrize(
    ("key", "bounds", "others", "number_type"),
    [
        ("train.epochs", [10, 1e3], {}, int),
        ("train.batch_size", [4, 64], {}, int),
        ("projection.pre_pca", [5, 50], {"projection.kind": "lda"}, int),
        ("model.max_leaf_nodes", [2, 50], {"model.kind": DecisionTreeClassifier()}, int),
        ("model.min_samples_leaf", [0.1, 0.4], {"model.kind": DecisionTreeClassifier()}, float),
        ("projection.radius", [1, 9], {"projection.kind": "lpp"}, float),
        ("train.learning_rate", [1, 9], {"train.optimizer": "lion"}, float),
    ],
)
def test_counts_are_drawn_as_whole_numbers(key, bounds, others, number_type):
    drawn = [value for (value,) in values({"samples": 8, key: {"loguniform": bounds}, **others}, key)]
    assert {type(value) for value in drawn} == {number_type}
    assert len(drawn) > 4 and bounds[0] <= min(drawn) and max(drawn) <= bounds[1]
    assert any(value % 1 for value in drawn) == (number_type is float)


def test_draws_are_batched_chosen_among_on_inner_folds_and_stored(capsys):
    assert batch_sizes({"samples": 5, **RANGES}) == [5]
    model = {"kind": RidgeClassifier(), "alpha": {"loguniform": [1, 1e3]}}
    sweep = {"samples": 5, "seeds": 2, "split.folds": 3, "model": model}
    results = jaxface.run(sweep, blobs(), out="out", report=False)
    accuracy = results["inner_accuracy"].round(12)
    best = results["inner_mse"].where(accuracy == accuracy.max("setting")).argmin("setting")
    assert jaxface.tables.headline(results)["chosen"].item().split() == [str(number) for number in best.values]

    grown = jaxface.run(sweep | {"samples": 6}, blobs(), out="out", report=False)
    assert "Training 12 runs; 60 more are stored" in capsys.readouterr().err
    np.testing.assert_array_equal(grown["test_mse"].isel(setting=slice(5)), results["test_mse"])


def test_an_override_can_fix_or_change_a_range():
    sweep = {"samples": 4, "train.momentum": {"uniform": [0, 1]}}
    assert values(sweep, "train.momentum", overrides={"train.momentum": 0.5}) == [(0.5,)]
    narrowed = values(sweep, "train.momentum", overrides=parse_overrides(["train.momentum.loguniform=[0.5, 0.6]"]))
    assert len(narrowed) == 4 and all(0.5 < value < 0.6 for (value,) in narrowed)


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"together": PAIR, **LISTS, "train.momentum": [0, 0.5]}, "learning_rate has 3 and train.momentum has 2"),
        ({"together": ["train.learning_rate", "train.momentun"], **LISTS}, "did you mean train.momentum"),
        ({"together": "train.momentum", **LISTS}, "should list keys"),
        ({"together": [", ".join(PAIR)], **LISTS}, "each in its own quotes"),
        ({"together": [PAIR, PAIR], **LISTS}, "twice"),
        ({"together": PAIR, "samples": 3, **RANGES, "train.momentum": [0, 0.5]}, "cannot pair the range"),
        ({"train.together": PAIR, **LISTS}, "top of the file"),
        (RANGES, "samples = 64"),
        ({"samples": 4}, "no key is a range"),
        ({"variant": [{"name": "a", "samples": 4}]}, "no key is a range"),
        ({"samples": 0, **RANGES}, "samples = 0"),
        ({"samples": 4, "train.momentum": {"loguniform": [0, 1]}}, "both above 0"),
        ({"samples": 4, "train.momentum": {"uniform": [1, 0]}}, r"\[low, high\]"),
        ({"samples": 4, "train.momentum": {"log_uniform": [0.1, 1]}}, "did you mean loguniform"),
        ({"samples": 4, "train.momentum": {"uniform": [0, 1], "samples": 4}}, "one entry"),
        ({"samples": 4, "train.momentum": [0, {"uniform": [0, 1]}]}, "inside a list"),
        ({"samples": 40, "train.momentum": {"uniform": [0, 2]}}, "train.momentum = 1.* less than 1"),
    ],
)
def test_mistakes_name_their_cause(sweep, message):
    with pytest.raises(InputError, match=message):
        read_sweep(sweep)
