"""Which images train, validate and test in each fold, and in the inner folds that choose a setting."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxface.base.errors import InputError, some, suggest
from jaxface.data.cohort import Population
from jaxface.data.copies.groups import connect
from jaxface.data.dealing import deal
from jaxface.data.labels.names import spelling_key
from jaxface.data.options import Split
from jaxface.data.storage import limits
from jaxface.interfaces.source import Fold

ROLES = ("train", "validation", "test")
DEFAULT_FOLDS = 5
INNER_FOLDS = 4
# With k folds, sharing inner models between pairs of folds costs (k − 1) / 2 of them a fold.
SHARED_INNER = range(3, 11)


class Splits(NamedTuple):
    outer: list[Fold]
    inner: list[Fold]
    by: str
    description: str
    findings: list[str]


def make_splits(cohort: Population, spec: Split, nested: bool, share_inner: bool = True) -> Splits:
    """The outer folds of every repeat and, if `nested`, their inner folds.

    `share_inner` lets one inner model serve two outer folds, which needs a score for each test row.
    """
    by = _unit(cohort, spec)
    own = _own_roles(cohort, spec)
    is_hold_out = spec.test_fraction or spec.test_subjects or own is not None
    folds = spec.folds or (None if is_hold_out else DEFAULT_FOLDS)
    if isinstance(folds, str):
        folds = _count_people(cohort, spec)
    if spec.repeats > 1 and not (folds or spec.test_fraction):
        raise InputError(
            f"split.repeats = {spec.repeats}, but this split is fixed; use split.folds or split.test_fraction."
        )
    everyone = np.arange(len(cohort.labels))
    limits.check_held(9 * (folds or 1) * spec.repeats * len(everyone), "the folds", "use fewer")
    kept = everyone[own == "validation"] if own is not None and spec.validation is None else everyone[:0]
    rows = np.setdiff1d(everyone, kept) if len(kept) else everyone
    groups = _groups(cohort, by, folds or DEFAULT_FOLDS)
    if spec.folds == "loso":  # one person to a fold, even if they share a photograph with another
        groups = cohort.subjects
    dealer = _Dealer(cohort, spec, by, groups, kept)

    outer: list[Fold] = []
    inner: list[Fold] = []
    for repeat in range(spec.repeats):
        if spec.folds == "loso":
            part = cohort.subjects
        elif folds:
            part = dealer.deal(rows, np.full(folds, 1 / folds), f"split.folds = {folds}", 0, repeat)
        elif share := spec.test_fraction:
            part = dealer.deal(rows, np.array([share, 1 - share]), f"split.test_fraction = {share}", 0, repeat)
        else:
            part = np.where(_named(cohort, spec) if own is None else own[rows] == "test", 0, 1)
        first = len(outer)
        outer += [dealer.fold(rows[part != i], rows[part == i], 1, repeat, i) for i in range(folds or 1)]
        _check_classes(cohort, outer, first)
        if nested and share_inner and folds and folds in SHARED_INNER:
            for i, j in itertools.combinations(range(folds), 2):
                held = (part == i) | (part == j)
                serves = ((first + i, part[held] == j), (first + j, part[held] == i))
                inner.append(dealer.fold(rows[~held], rows[held], 2, repeat, i, j)._replace(serves=serves))
        elif nested:
            inner += [fold for i in range(first, len(outer)) for fold in dealer.inner_folds(outer[i], i)]

    unused = sum(len(everyone) - len(f.train) - len(f.validation) - len(f.test) for f in outer)
    description = _describe(spec, folds, by, own is not None, len(outer[0].validation) > 0)
    findings = []
    if unused:
        findings.append(f"{unused:,} time(s), an image was kept from training as its person or its copy was held out.")
    if own is not None and "test" not in cohort.roles:  # type: ignore[operator]
        description += ", with its validation rows as the test"
        findings.append("The data set has no test rows, so its validation rows serve as the test.")
    if by == "image" and cohort.people:
        findings.append("The split is by image, so one person may be in both training and test.")
    return Splits(outer, inner, by, description, findings)


def final_fold(cohort: Population, spec: Split, stops_early: bool) -> Fold:
    """Every image trains, but for the validation rows that early stopping needs."""
    everyone, by = np.arange(len(cohort.labels)), _unit(cohort, spec)
    if not stops_early:
        return Fold(everyone, everyone[:0], everyone[:0])
    kept = everyone[cohort.roles == "validation"] if spec.validation is None else everyone[:0]
    return _Dealer(cohort, spec, by, _groups(cohort, by, DEFAULT_FOLDS), kept).fold(
        np.setdiff1d(everyone, kept), everyone[:0], 5
    )


@dataclass
class _Dealer:
    cohort: Population
    spec: Split
    by: str
    groups: np.ndarray
    own_validation: np.ndarray

    def deal(self, rows: np.ndarray, shares: np.ndarray, cause: str, *stream: int) -> np.ndarray:
        if (count := len(np.unique(self.groups[rows]))) < len(shares):
            remedy = f"use {count} or fewer" if len(shares) > 2 and count > 1 else "that is too few to divide"
            raise InputError(f"{cause}, but the data has {count} {_UNITS[self.by]} to deal; {remedy}.")
        rng = np.random.default_rng([self.spec.seed, *stream])
        return deal(self.groups[rows], self.cohort.labels[rows], shares, rng)

    def fold(self, rest: np.ndarray, test: np.ndarray, *stream: int) -> Fold:
        """Take validation rows from `rest`, and drop what would leak across a boundary."""
        validation = self._apart(self.own_validation, test)
        rest = self._apart(rest, test)
        if (share := self.spec.validation) and len(rest):
            part = self.deal(rest, np.array([share, 1 - share]), f"split.validation = {share}", *stream)
            validation, rest = rest[part == 0], rest[part == 1]
        if not len(train := self._apart(rest, validation)):
            raise InputError(
                "nothing is left to train on, since every person or image is also among those held out; "
                "hold out fewer, or set split.folds to deal the people afresh."
            )
        return Fold(train, validation, test)

    def inner_folds(self, outer: Fold, number: int) -> list[Fold]:
        rows = outer.train if len(self.own_validation) else np.union1d(outer.train, outer.validation)
        count = int(np.clip(len(np.unique(self.groups[rows])), 2, INNER_FOLDS))
        part = self.deal(rows, np.full(count, 1 / count), "split.select = 'nested' needs inner folds", 3, number)
        folds = [self.fold(rows[part != i], rows[part == i], 4, number, i) for i in range(count)]
        return [
            Fold(f.train, self._apart(f.validation, outer.test), f.test, ((number, np.ones(len(f.test), bool)),))
            for f in folds
        ]

    def _apart(self, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        for identity in [self.cohort.copies] + ([self.cohort.subjects] if self.by == "subject" else []):
            taken = np.zeros(len(identity), bool)
            taken[identity[held]] = True
            rows = rows[~taken[identity[rows]]]
        return rows


_UNITS = {"subject": "people", "image": "images"}


def _unit(cohort: Population, spec: Split) -> str:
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
    if len(cohort.people) < 2 or spec.by == "image":
        raise InputError(
            "split.folds = 'loso' leaves each person out in turn, so it needs two or more known people. "
            f"To leave each image out, set split.folds = {len(set(cohort.copies.tolist()))}."
        )
    if spec.repeats > 1:
        raise InputError(f"split.repeats = {spec.repeats}, but leaving each person out has only one outcome.")
    return len(cohort.people)


def _own_roles(cohort: Population, spec: Split) -> np.ndarray | None:
    """The data set's own split, unless the sweep asks for another. With no test rows, validation rows test."""
    roles = cohort.roles
    if roles is None or spec.folds or spec.test_fraction or spec.test_subjects:
        return None
    if "train" not in roles or (roles == "train").all():
        return None
    return roles if "test" in roles else np.where(roles == "train", "train", "test")


def _groups(cohort: Population, by: str, folds: int) -> np.ndarray:
    """What is dealt whole. People who share a photograph stay together, unless that would swamp a fold."""
    if by == "image":
        return cohort.copies
    owners = cohort.subjects[cohort.copies]
    shared = owners != cohort.subjects
    linked = connect(len(cohort.people), zip(owners[shared], cohort.subjects[shared], strict=True))
    fits = np.bincount(linked).max() <= max(2, len(linked) / folds) and len(set(linked.tolist())) >= folds
    return linked[cohort.subjects] if fits else cohort.subjects


def _named(cohort: Population, spec: Split) -> np.ndarray:
    known = {spelling_key(name, is_person=True): i for i, name in enumerate(cohort.people)}
    names = {spelling_key(name, is_person=True): name for name in spec.test_subjects or ()}
    for name in names.keys() - known.keys():
        raise InputError(
            f"split.test_subjects names {names[name]!r}, who is not in the data; {suggest(names[name], cohort.people)}"
        )
    return np.isin(cohort.subjects, [known[name] for name in names])


def _check_classes(cohort: Population, folds: list[Fold], first: int) -> None:
    for number in range(first, len(folds)) if cohort.classes else ():
        counts = np.bincount(cohort.labels[folds[number].train], minlength=len(cohort.classes))
        if missing := [cohort.classes[i] for i in np.flatnonzero(counts == 0)]:
            raise InputError(
                f"fold {number} has no training image of the class {some(missing)}, which too few people show; "
                "drop it with data.exclude, add images, or choose another split."
            )


def _describe(spec: Split, folds: int | None, by: str, own: bool, validated: bool) -> str:
    units = _UNITS[by]
    if spec.folds == "loso":
        text = f"{folds} folds that each leave one person out"
    elif folds:
        text = f"{folds} folds of {units}"
    elif spec.test_fraction:
        text = f"a hold-out of {spec.test_fraction:.0%} of the {units}"
    else:
        text = "the data set's own split" if own else "a hold-out of named people"
    text += f", repeated {spec.repeats} times" if spec.repeats > 1 else ""
    return text + (f", with validation {units} set apart" if validated else "")
