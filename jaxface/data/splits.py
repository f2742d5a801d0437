"""Which images train, validate and test in each fold, and in the inner folds that choose a setting."""

import itertools
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import InputError, some, suggest
from jaxface.data.cohort import Population
from jaxface.data.folds import NO_ROWS, UNITS, Dealer, Stream, groups_to_deal
from jaxface.data.labels.names import spelling_key
from jaxface.data.options import Split
from jaxface.data.storage import limits
from jaxface.interfaces.source import Fold

ROLES = ("train", "validation", "test")
DEFAULT_FOLDS = 5
# The numbers of outer folds at which inner models are shared. With k folds, that costs (k − 1) / 2 models a fold.
SHARED_INNER = range(3, 11)
# For each row, a fold takes a 64-bit row number and a byte of mask.
_BYTES_PER_ROW = 9


class Splits(NamedTuple):
    """The folds of a sweep.

    Attributes:
        outer: the folds whose test rows are reported, one repeat after another.
        inner: the folds that choose a setting. Each says which outer folds it serves.
        by: what was dealt, "subject" or "image".
        description: the split in words, for captions.
        findings: what the user should know about it.
    """

    outer: list[Fold]
    inner: list[Fold]
    by: str
    description: str
    findings: list[str]


class _Plan(NamedTuple):
    """What the keys of `[split]` mean for one population.

    Attributes:
        by: what is dealt, "subject" or "image".
        folds: the number of folds in a repeat, or None for a single hold-out.
        own_roles: each row's role, if the data set's own split is used.
    """

    by: str
    folds: int | None
    own_roles: np.ndarray | None


def make_splits(cohort: Population, spec: Split, nested: bool, share_inner: bool = True) -> Splits:
    """The outer folds of every repeat and, if `nested`, their inner folds.

    `share_inner` lets one inner model serve two outer folds, which needs a score for each test row.
    """
    plan = _make_plan(cohort, spec)
    folds_per_repeat = plan.folds or 1
    row_count = len(cohort.labels)
    limits.check_held(_BYTES_PER_ROW * folds_per_repeat * spec.repeats * row_count, "the folds", "use fewer")

    dealer = Dealer(cohort, spec, plan.by, _groups(cohort, spec, plan), _own_validation(plan.own_roles, spec))
    rows = _rows_to_divide(dealer)

    outer: list[Fold] = []
    inner: list[Fold] = []
    for repeat in range(spec.repeats):
        tests = _test_masks(dealer, plan, rows, repeat)
        first_number = len(outer)
        for part, is_test in enumerate(tests):
            outer.append(dealer.fold(rows[~is_test], rows[is_test], (Stream.OUTER_VALIDATION, repeat, part)))
        numbers = range(first_number, len(outer))
        for number in numbers:
            _check_classes(cohort, outer[number], number)

        if nested and share_inner and folds_per_repeat in SHARED_INNER:
            inner += _shared_inner_folds(dealer, rows, tests, repeat)
        elif nested:
            for number in numbers:
                inner += dealer.inner_folds(outer[number], number)

    description = _describe(cohort, spec, plan, has_validation=len(outer[0].validation) > 0)
    return Splits(outer, inner, plan.by, description, _findings(cohort, plan, outer))


def final_fold(cohort: Population, spec: Split, stops_early: bool) -> Fold:
    """Every image trains, but for the validation rows that early stopping needs."""
    by = _unit(cohort, spec)
    if not stops_early:
        return Fold(train=np.arange(len(cohort.labels)), validation=NO_ROWS, test=NO_ROWS)
    groups = groups_to_deal(cohort, by, DEFAULT_FOLDS)
    dealer = Dealer(cohort, spec, by, groups, _own_validation(cohort.roles, spec))
    return dealer.fold(_rows_to_divide(dealer), NO_ROWS, (Stream.FINAL_VALIDATION,))


def _make_plan(cohort: Population, spec: Split) -> _Plan:
    by = _unit(cohort, spec)
    own_roles = _own_roles(cohort, spec)
    folds: int | None
    if isinstance(spec.folds, str):  # "loso"
        folds = _count_people(cohort, spec)
    elif spec.folds:
        folds = spec.folds
    elif spec.test_fraction or spec.test_subjects or own_roles is not None:
        folds = None
    else:
        folds = DEFAULT_FOLDS

    is_random = folds or spec.test_fraction
    if spec.repeats > 1 and not is_random:
        raise InputError(
            f"split.repeats = {spec.repeats}, but this split is fixed; use split.folds or split.test_fraction."
        )
    return _Plan(by, folds, own_roles)


def _unit(cohort: Population, spec: Split) -> str:
    """What is dealt: "subject" where the people are known, unless the sweep asks for "image"."""
    if not cohort.people:
        if spec.by == "subject" or spec.test_subjects:
            raise InputError(
                "the split is by person, but the people are unknown; name them with data.pattern or a subject column."
            )
        return "image"
    if cohort.label == "subject" and spec.by != "image":
        raise InputError("data.label = 'subject' cannot be tested on unseen people; ask for split.by = 'image'.")
    if spec.test_subjects and spec.by == "image":
        raise InputError("split.test_subjects holds out people, but split.by = 'image'; keep one.")
    return spec.by or "subject"


def _count_people(cohort: Population, spec: Split) -> int:
    """The number of folds that leave each person out."""
    if len(cohort.people) < 2 or spec.by == "image":
        raise InputError(
            "split.folds = 'loso' leaves each person out in turn, so it needs two or more known people. "
            f"To leave each image out, set split.folds = {len(np.unique(cohort.copies))}."
        )
    if spec.repeats > 1:
        raise InputError(f"split.repeats = {spec.repeats}, but leaving each person out has only one outcome.")
    return len(cohort.people)


def _own_roles(cohort: Population, spec: Split) -> np.ndarray | None:
    """The data set's own split, unless the sweep asks for another. With no test rows, validation rows test."""
    roles = cohort.roles
    if roles is None or spec.folds or spec.test_fraction or spec.test_subjects:
        return None
    is_training = roles == "train"
    if is_training.all() or not is_training.any():
        return None
    if "test" in roles:
        return roles
    return np.where(is_training, "train", "test")


def _groups(cohort: Population, spec: Split, plan: _Plan) -> np.ndarray:
    if spec.folds == "loso":  # one person to a fold, even if they share a photograph with another
        return cohort.subjects
    return groups_to_deal(cohort, plan.by, plan.folds or DEFAULT_FOLDS)


def _own_validation(roles: np.ndarray | None, spec: Split) -> np.ndarray:
    """The data set's validation rows, unless `split.validation` asks for others."""
    if roles is None or spec.validation is not None:
        return NO_ROWS
    return np.flatnonzero(roles == "validation")


def _rows_to_divide(dealer: Dealer) -> np.ndarray:
    return np.delete(np.arange(len(dealer.groups)), dealer.own_validation)


def _test_masks(dealer: Dealer, plan: _Plan, rows: np.ndarray, repeat: int) -> list[np.ndarray]:
    """For each outer fold of one repeat, which of `rows` it tests."""
    spec = dealer.spec
    stream = (Stream.OUTER_FOLDS, repeat)
    if plan.folds:
        if spec.folds == "loso":
            parts = dealer.population.subjects
        else:
            parts = dealer.deal_evenly(rows, plan.folds, f"split.folds = {plan.folds}", stream)
        return [parts == part for part in range(plan.folds)]
    if spec.test_fraction:
        return [dealer.hold_out(rows, spec.test_fraction, f"split.test_fraction = {spec.test_fraction}", stream)]
    if plan.own_roles is not None:
        return [plan.own_roles[rows] == "test"]
    return [_shows_test_subject(dealer.population, spec)]


def _shows_test_subject(cohort: Population, spec: Split) -> np.ndarray:
    """Whether each row shows one of the people that `split.test_subjects` names."""
    number_of = {spelling_key(name, is_person=True): number for number, name in enumerate(cohort.people)}
    numbers = []
    for name in spec.test_subjects or ():
        key = spelling_key(name, is_person=True)
        if key not in number_of:
            raise InputError(
                f"split.test_subjects names {name!r}, who is not in the data; {suggest(name, cohort.people)}"
            )
        numbers.append(number_of[key])
    return np.isin(cohort.subjects, numbers)


def _shared_inner_folds(dealer: Dealer, rows: np.ndarray, tests: list[np.ndarray], repeat: int) -> list[Fold]:
    """One inner fold for each pair of outer folds, trained on the test rows of neither.

    Its scores on the test rows of one choose the setting for the other.
    """
    first_number = repeat * len(tests)
    folds = []
    for i, j in itertools.combinations(range(len(tests)), 2):
        is_held_out = tests[i] | tests[j]
        fold = dealer.fold(rows[~is_held_out], rows[is_held_out], (Stream.SHARED_INNER_VALIDATION, repeat, i, j))
        serves_i = (first_number + i, tests[j][is_held_out])
        serves_j = (first_number + j, tests[i][is_held_out])
        folds.append(fold._replace(serves=(serves_i, serves_j)))
    return folds


def _check_classes(cohort: Population, fold: Fold, number: int) -> None:
    if not cohort.classes:
        return
    counts = np.bincount(cohort.labels[fold.train], minlength=len(cohort.classes))
    missing = [cohort.classes[i] for i in np.flatnonzero(counts == 0)]
    if missing:
        raise InputError(
            f"fold {number} has no training image of the class {some(missing)}, which too few people show; "
            "drop it with data.exclude, add images, or choose another split."
        )


def _tests_on_validation_rows(cohort: Population, plan: _Plan) -> bool:
    return plan.own_roles is not None and cohort.roles is not None and "test" not in cohort.roles


def _describe(cohort: Population, spec: Split, plan: _Plan, has_validation: bool) -> str:
    units = UNITS[plan.by]
    if spec.folds == "loso":
        text = f"{plan.folds} folds that each leave one person out"
    elif plan.folds:
        text = f"{plan.folds} folds of {units}"
    elif spec.test_fraction:
        text = f"a hold-out of {spec.test_fraction:.0%} of the {units}"
    elif plan.own_roles is not None:
        text = "the data set's own split"
    else:
        text = "a hold-out of named people"

    if spec.repeats > 1:
        text += f", repeated {spec.repeats} times"
    if has_validation:
        text += f", with validation {units} set apart"
    if _tests_on_validation_rows(cohort, plan):
        text += ", with its validation rows as the test"
    return text


def _findings(cohort: Population, plan: _Plan, outer: list[Fold]) -> list[str]:
    findings = []
    used = sum(len(fold.train) + len(fold.validation) + len(fold.test) for fold in outer)
    unused = len(outer) * len(cohort.labels) - used
    if unused:
        findings.append(f"{unused:,} time(s), an image was kept from training as its person or its copy was held out.")
    if _tests_on_validation_rows(cohort, plan):
        findings.append("The data set has no test rows, so its validation rows serve as the test.")
    if plan.by == "image" and cohort.people:
        findings.append("The split is by image, so one person may be in both training and test.")
    return findings
