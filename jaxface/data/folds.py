"""Rows → folds in which no person or photograph crosses from training to validation or test."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from jaxface.base.errors import InputError
from jaxface.data.cohort import Population
from jaxface.data.copies.groups import connect
from jaxface.data.dealing import deal
from jaxface.data.options import Split
from jaxface.interfaces.source import Fold

INNER_FOLDS = 4
# What messages call the things that each kind of split deals.
UNITS = {"subject": "people", "image": "images"}
NO_ROWS = np.arange(0)


class Stream(IntEnum):
    """Each use of randomness has its own stream. These numbers seed it, so changing one changes every split."""

    OUTER_FOLDS = 0
    OUTER_VALIDATION = 1
    SHARED_INNER_VALIDATION = 2
    INNER_FOLDS = 3
    INNER_VALIDATION = 4
    FINAL_VALIDATION = 5


@dataclass
class Dealer:
    """Divides the rows of a population. A `stream` is a `Stream`, and then the numbers of the repeat or fold.

    Attributes:
        by: "subject" or "image".
        groups: a number for each row. Rows with the same number are dealt together.
        own_validation: the rows that the data set itself sets apart for validation, if they are used.
    """

    population: Population
    spec: Split
    by: str
    groups: np.ndarray
    own_validation: np.ndarray

    def deal_evenly(self, rows: np.ndarray, count: int, cause: str, stream: tuple[int, ...]) -> np.ndarray:
        """Which of `count` equal parts each row falls in. `cause` names the key to blame if there are too few."""
        return self._deal(rows, np.full(count, 1 / count), cause, stream)

    def hold_out(self, rows: np.ndarray, share: float, cause: str, stream: tuple[int, ...]) -> np.ndarray:
        """Whether each row is in the `share` that is held out."""
        return self._deal(rows, np.array([share, 1 - share]), cause, stream) == 0

    def fold(self, rest: np.ndarray, test: np.ndarray, stream: tuple[int, ...]) -> Fold:
        """Take validation rows from `rest`, and drop what would leak across a boundary."""
        validation = self._apart_from(self.own_validation, test)
        rest = self._apart_from(rest, test)
        share = self.spec.validation
        if share and len(rest):
            is_validation = self.hold_out(rest, share, f"split.validation = {share}", stream)
            validation = rest[is_validation]
            rest = rest[~is_validation]
        train = self._apart_from(rest, validation)
        if not len(train):
            raise InputError(
                "nothing is left to train on, since every person or image is also among those held out; "
                "hold out fewer, or set split.folds to deal the people afresh."
            )
        return Fold(train, validation, test)

    def inner_folds(self, outer: Fold, outer_number: int) -> list[Fold]:
        """Folds within the rows that one outer fold does not test."""
        rows = outer.train if len(self.own_validation) else np.union1d(outer.train, outer.validation)
        count = int(np.clip(self._count_groups(rows), 2, INNER_FOLDS))
        cause = "split.select = 'nested' needs inner folds"
        parts = self.deal_evenly(rows, count, cause, (Stream.INNER_FOLDS, outer_number))

        folds = []
        for part in range(count):
            is_test = parts == part
            fold = self.fold(rows[~is_test], rows[is_test], (Stream.INNER_VALIDATION, outer_number, part))
            validation = self._apart_from(fold.validation, outer.test)
            every_test_row = np.ones(len(fold.test), bool)
            folds.append(fold._replace(validation=validation, serves=((outer_number, every_test_row),)))
        return folds

    def _deal(self, rows: np.ndarray, shares: np.ndarray, cause: str, stream: tuple[int, ...]) -> np.ndarray:
        count = self._count_groups(rows)
        if count < len(shares):
            remedy = f"use {count} or fewer" if count > 1 else "that is too few to divide"
            raise InputError(f"{cause}, but the data has {count} {UNITS[self.by]} to deal; {remedy}.")
        rng = np.random.default_rng([self.spec.seed, *stream])
        return deal(self.groups[rows], self.population.labels[rows], shares, rng)

    def _count_groups(self, rows: np.ndarray) -> int:
        return len(np.unique(self.groups[rows]))

    def _apart_from(self, rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        """The rows that share no photograph with those held out and, in a split by person, no person."""
        rows = _unshared(rows, held_out, self.population.copies)
        if self.by == "subject":
            rows = _unshared(rows, held_out, self.population.subjects)
        return rows


def groups_to_deal(population: Population, by: str, folds: int) -> np.ndarray:
    """What is dealt whole. People who share a photograph stay together, unless that would swamp a fold."""
    if by == "image":
        return population.copies
    subjects = population.subjects
    people = len(population.people)
    first_owners = subjects[population.copies]
    is_shared = first_owners != subjects
    group_of_person = connect(people, zip(first_owners[is_shared], subjects[is_shared], strict=True))

    _, sizes = np.unique(group_of_person, return_counts=True)
    largest_fits_a_fold = sizes.max() <= max(2, people / folds)
    if largest_fits_a_fold and len(sizes) >= folds:
        return group_of_person[subjects]
    return subjects


def _unshared(rows: np.ndarray, held_out: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """The rows whose identity is not that of any row held out."""
    is_taken = np.zeros(len(identities), bool)
    is_taken[identities[held_out]] = True
    return rows[~is_taken[identities[rows]]]
