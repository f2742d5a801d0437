"""How often 95% intervals hold the truth, and how often paired tests tell equal models apart, in simulated studies.

Every cell is screened, and the worst are measured again on fresh draws, since the worst of many noisy rates reads
worse than it is. tests/test_coverage.py runs the same simulation on fewer cells.
"""

import argparse
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from jaxface.interfaces.metrics import AUC, OF_CLASSES, OF_VALUES, Metric, Predictions
from jaxface.results.comparisons import LEVEL, paired_test, side_of
from jaxface.results.intervals import estimate

IMAGES_EACH = 20
# The truth is the metric on a population this many times the size of the study.
POPULATION = 200
# By the number of classes: the classes of five people or images, and each class's error rate over the mean one.
CLASS_MIX = {2: np.array([0, 0, 1, 0, 0]), 3: np.array([0, 1, 2, 0, 1])}
CLASS_DIFFICULTY = {2: np.array([0.75, 2.0]), 3: np.array([0.5, 1.0, 2.0])}
# Standard deviations of a model's skill, where the difficulty of images has 1.
SHORT_TRAINING = 0.15
LONG_TRAINING = 0.02
FOLD_NOISE = 0.05
# The standard deviation of what one run makes of one image.
RUN_NOISE = 0.2
# In regression: the size of errors where the truth has a spread of 1, and the spread of its logarithm over people.
ERROR_SIZE = 0.5
ERROR_SPREAD = 0.3


class Cell(NamedTuple):
    """One kind of study.

    Attributes:
        personal_label: whether the label belongs to the person, as a diagnosis does.
        likeness: the share of the variance in images' difficulty that their person explains.
        accuracy: roughly that of the model. Regression ignores it, and `classes`.
        folds: 1 is a single hold-out.
        seed_noise: the standard deviation of the skill that a seed has in all its folds.
        random_rival: whether the second model of a comparison has seeds too.
    """

    people: int
    personal_label: bool
    likeness: float
    accuracy: float = 0.9
    classes: int = 3
    folds: int = 5
    seeds: int = 1
    seed_noise: float = LONG_TRAINING
    random_rival: bool = True


class Sample(NamedTuple):
    """For each test image: its person, its fold, its truth and its difficulty."""

    person: np.ndarray
    fold: np.ndarray
    truth: np.ndarray
    difficulty: np.ndarray


def draw_difficulty(rng: np.random.Generator, cell: Cell, person: np.ndarray) -> np.ndarray:
    of_person = rng.normal(size=cell.people)[person]
    return np.sqrt(cell.likeness) * of_person + np.sqrt(1 - cell.likeness) * rng.normal(size=len(person))


def draw_sample(rng: np.random.Generator, cell: Cell, is_regression: bool) -> Sample:
    person = np.repeat(np.arange(cell.people), IMAGES_EACH)
    truth: np.ndarray
    if is_regression:
        truth = rng.normal(size=cell.people)[person] if cell.personal_label else rng.normal(size=len(person))
    elif cell.personal_label:
        truth = np.resize(CLASS_MIX[cell.classes], cell.people)[person]
    else:
        truth = rng.choice(CLASS_MIX[cell.classes], len(person))
    fold = rng.permutation(cell.people)[person] % cell.folds
    return Sample(person, fold, truth, draw_difficulty(rng, cell, person))


def draw_skill(rng: np.random.Generator, cell: Cell) -> np.ndarray:
    """(seed, fold). The folds' own parts correlate by 1 / folds, as Nadeau and Bengio assume."""
    skill = cell.seed_noise * rng.normal(size=(cell.seeds, 1))
    if cell.folds == 1:
        return skill
    shared = rng.normal() / np.sqrt(cell.folds)
    return skill + FOLD_NOISE * (shared + np.sqrt(1 - 1 / cell.folds) * rng.normal(size=cell.folds))


def predict(rng: np.random.Generator, cell: Cell, sample: Sample, skill: np.ndarray) -> Predictions:
    """What runs give a sample. `skill` is (seed, test)."""
    difficulty = sample.difficulty + RUN_NOISE * rng.normal(size=skill.shape)
    if sample.truth.dtype.kind == "f":
        size = ERROR_SIZE * np.exp(ERROR_SPREAD * rng.normal(size=cell.people))[sample.person]
        outputs = sample.truth + size * np.exp(-skill) * difficulty
        return Predictions(sample.truth[:, None], None, outputs[..., None], 1)
    error_rates = (1 - cell.accuracy) * CLASS_DIFFICULTY[cell.classes]
    margin = skill - difficulty - np.hypot(1, RUN_NOISE) * ndtri(error_rates)[sample.truth]
    tests = np.arange(len(sample.truth))
    scores = np.repeat(-abs(margin)[..., None] - 1, cell.classes, axis=2)
    scores[:, tests, sample.truth] = margin
    scores[:, tests, (sample.truth + 1) % cell.classes] = -margin
    return Predictions(sample.truth, scores.argmax(axis=2), scores, cell.classes)


def miss_rate(rng: np.random.Generator, metric: Metric, cell: Cell, trials: int) -> float:
    """How often the interval misses what the same trained models score on a large population."""
    skill = draw_skill(rng, cell)

    def study(cell: Cell) -> tuple[Predictions, np.ndarray]:
        sample = draw_sample(rng, cell, metric in OF_VALUES)
        return predict(rng, cell, sample, skill[:, sample.fold]), sample.person

    population, _ = study(cell._replace(people=POPULATION * cell.people))
    truth = metric(population).mean()
    misses = 0
    for _ in range(trials):
        predictions, person = study(cell)
        _, low, high = estimate(metric, predictions, person, np.arange(len(person)))
        misses += not low <= truth <= high
    return misses / trials


def false_positive_rate(rng: np.random.Generator, metric: Metric, cell: Cell, trials: int) -> float:
    """How often two models differ significantly that are equally good, and find half of the same things hard."""
    overlap = 1 / (cell.folds - 1) if cell.folds > 1 else 0.0
    without_seeds = cell._replace(seeds=1, seed_noise=0.0)
    positives = 0
    for _ in range(trials):
        sample = draw_sample(rng, cell, metric in OF_VALUES)
        units = sample.fold if cell.folds > 1 else sample.person
        sides = []
        for is_random in (cell.seeds > 1, cell.seeds > 1 and cell.random_rival):
            skill = draw_skill(rng, cell if is_random else without_seeds)[:, sample.fold]
            if not is_random:  # the same noise, image by image, keeps this model as good as a random one
                skill = skill + cell.seed_noise * rng.normal(size=skill.shape)
            difficulty = (sample.difficulty + draw_difficulty(rng, cell, sample.person)) / np.sqrt(2)
            predictions = predict(rng, cell, sample._replace(difficulty=difficulty), skill)
            sides.append(side_of(metric, predictions, units, is_random))
        positives += paired_test(sides[0], sides[1], overlap).p < LEVEL
    return positives / trials


def grid(accuracies: Sequence[float], folds: Sequence[int]) -> list[Cell]:
    """Every mix of people, kind of label and accuracy. The other fields are dealt among them at random."""
    rng = np.random.default_rng(0)
    labels = [(False, 0.15), (False, 0.5), (True, 0.6), (True, 0.95)]
    return [
        Cell(
            people,
            personal_label,
            likeness,
            accuracy,
            classes=int(rng.choice([2, 3])),
            folds=min(people, int(rng.choice(folds))),
            seeds=int(rng.choice([1, 2, 3, 20] if people <= 10 else [1, 2, 3])),
            seed_noise=float(rng.choice([SHORT_TRAINING, LONG_TRAINING])),
            random_rival=bool(rng.integers(2)),
        )
        for people, (personal_label, likeness), accuracy in itertools.product((5, 10, 20, 100), labels, accuracies)
    ]


def with_error(rate: float, trials: int) -> str:
    return f"{rate:.1%} ± {np.sqrt(rate * (1 - rate) / trials):.1%}"


def print_worst(rate: Callable[..., float], metric: Metric, cells: list[Cell], trials: int) -> None:
    """Prints the mean rate over the cells, and the higher of the two worst at ten times the trials."""
    rng = np.random.default_rng(1)
    screened = [rate(rng, metric, cell, trials) for cell in cells]
    suspects = [cells[position] for position in np.argsort(screened)[-2:]]
    worst, cell = max((rate(rng, metric, cell, 10 * trials), cell) for cell in suspects)
    print(
        f"{metric.name:18} mean {np.mean(screened):.1%}, worst {with_error(worst, 10 * trials)} at {cell}", flush=True
    )


def print_hardest(trials: int) -> None:
    """Intervals of shares where a few people make most of the errors, and many samples lack such a person."""
    for people, accuracy in ((5, 0.9), (10, 0.9), (100, 0.99)):
        cell = Cell(people, personal_label=False, likeness=0.5, accuracy=accuracy, classes=2)
        for metric in OF_CLASSES:
            count = trials // 3 if metric is AUC else trials
            rate = miss_rate(np.random.default_rng(2), metric, cell, count)
            print(f"{metric.name:18} misses {with_error(rate, count)} at {cell}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=150, help="studies in each cell of the screening")
    parser.add_argument("--hardest", action="store_true", help="measure only the hardest intervals, more closely")
    arguments = parser.parse_args()
    trials = arguments.trials
    if arguments.hardest:
        print_hardest(30 * trials)
        return
    # Two seeds against a model without any leave the noise of seeds least known.
    few_seeds = [
        Cell(people, False, 0.15, 0.6, folds=folds, seeds=2, seed_noise=SHORT_TRAINING, random_rival=False)
        for people, folds in ((20, 1), (20, 10), (100, 10))
    ]
    for title, rate, folds, extra in (
        ("Intervals that miss the truth", miss_rate, (2, 5, 10), []),
        ("False positives", false_positive_rate, (1, 2, 5, 10), few_seeds),
    ):
        print(title)
        for metric in (*OF_CLASSES, *OF_VALUES):
            cells = grid((0.6, 0.9, 0.99) if metric in OF_CLASSES else (0.9,), folds) + extra
            print_worst(rate, metric, cells, trials // 3 if metric is AUC else trials)


if __name__ == "__main__":
    main()
