"""Intervals cover, and paired tests keep their level, in the simulated studies of benchmarks/coverage.py."""

import importlib.util
import itertools

import numpy as np
import pytest
from support import ROOT, blobs

import jaxface
from jaxface.interfaces.metrics import AUC, OF_CLASSES, OF_VALUES
from jaxface.results.answers import answers
from jaxface.results.comparisons import LEVEL, compare
from jaxface.results.intervals import estimate
from jaxface.results.statistics import paired_t

# By its path, since the package `coverage` has the same name.
_spec = importlib.util.spec_from_file_location("simulation", ROOT / "benchmarks" / "coverage.py")
simulation = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(simulation)
Cell = simulation.Cell
SHORT = simulation.SHORT_TRAINING

MOST_ERRORS = 0.07
EVERY_METRIC = pytest.mark.parametrize("metric", [*OF_CLASSES, *OF_VALUES], ids=lambda metric: metric.name)
# Each cell with its number of trials.
STUDIES = [
    (Cell(5, personal_label=False, likeness=0.15, accuracy=0.6, folds=2, seeds=20, seed_noise=SHORT), 120),
    (Cell(5, personal_label=True, likeness=0.6, accuracy=0.6, classes=2), 300),
    (Cell(10, personal_label=True, likeness=0.95, accuracy=0.99, folds=10, seeds=3), 200),
    (Cell(20, personal_label=False, likeness=0.5, accuracy=0.9, classes=2, folds=10, seeds=2, seed_noise=SHORT), 200),
    (Cell(20, personal_label=False, likeness=0.15, accuracy=0.6, folds=1, seeds=2, random_rival=False), 100),
    (Cell(100, personal_label=False, likeness=0.15, accuracy=0.99), 60),
]


def bound(trials):
    """What a rate of 7% stays under: three standard errors more."""
    return MOST_ERRORS + 3 * np.sqrt(MOST_ERRORS * (1 - MOST_ERRORS) / trials)


@EVERY_METRIC
@pytest.mark.parametrize("rate", [simulation.miss_rate, simulation.false_positive_rate], ids=["intervals", "tests"])
def test_conclusions_are_wrong_in_at_most_seven_studies_of_a_hundred(rate, metric):
    rng = np.random.default_rng(0)
    rates, counts = [], []
    for cell, trials in STUDIES:
        counts.append(trials // 3 if metric is AUC else trials)
        rates.append(rate(rng, metric, cell, counts[-1]))
        assert rates[-1] < bound(counts[-1]), cell
    assert np.average(rates, weights=counts) < MOST_ERRORS


@pytest.mark.parametrize("metric", OF_VALUES, ids=lambda metric: metric.name)
def test_intervals_of_values_cover_when_few_people_differ_a_lot(metric):
    cell = Cell(5, personal_label=True, likeness=0.6)
    assert simulation.miss_rate(np.random.default_rng(0), metric, cell, 2000) < bound(2000)


@pytest.mark.parametrize("seeds", [2, 3, 20])
def test_a_few_noisy_seeds_do_not_beat_an_equal_model_that_has_none(seeds):
    """With two seeds, Satterthwaite's unweighted degrees of freedom would not keep the level here."""
    rng, trials = np.random.default_rng(0), 3000
    positives = 0
    for _ in range(trials):
        by_seed = rng.normal(scale=0.5, size=seeds)
        differences = by_seed.mean() + rng.normal(size=100)
        positives += paired_t(differences, by_seed=[by_seed]).p < LEVEL
    assert positives / trials < bound(trials)


@EVERY_METRIC
def test_intervals_are_less_than_half_as_wide_again_as_the_spread_of_studies(metric):
    rng, cell = np.random.default_rng(0), Cell(30, personal_label=False, likeness=0.15, accuracy=0.8)
    found = []
    for _ in range(200):
        sample = simulation.draw_sample(rng, cell, metric in OF_VALUES)
        predictions = simulation.predict(rng, cell, sample, np.zeros((1, len(sample.person))))
        found.append(estimate(metric, predictions, sample.person, np.arange(len(sample.person))))
    value, low, high = np.transpose(found)
    needed = 2 * 1.96 * value.std(ddof=1)
    standard_error = needed / np.sqrt(2 * len(value))
    assert np.median(high - low) < 1.5 * (needed + 3 * standard_error)


def test_a_briefly_trained_setting_does_not_beat_itself_under_other_seeds():
    seeds_each, groups = 3, 40
    results = jaxface.run({"seeds": seeds_each * groups, "train.epochs": 5}, blobs(people=20, signal=1))
    rivals = [
        answers(results.isel(seed=slice(start, start + seeds_each)))[0]._replace(variant=f"from {start}")
        for start in range(0, seeds_each * groups, seeds_each)
    ]
    p = np.array([compare(results, pair)["p"][0] for pair in itertools.pairwise(rivals)])
    assert len(set(p)) > 1
    assert (p < LEVEL).mean() < bound(groups // 2)
