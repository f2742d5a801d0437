"""`[test_data]`: a second set of faces, joined to the first so that it only tests."""

from collections import Counter
from dataclasses import replace

import numpy as np

from jaxface.base.digests import digest
from jaxface.base.errors import Choice, InputError, ask, key_line, some
from jaxface.data.cohort import Cohort
from jaxface.data.copies.groups import find_copies
from jaxface.data.labels.names import likely_synonyms, spelling_key
from jaxface.data.labels.targets import strata_of


def join(first: Cohort, second: Cohort, shared_people: bool | None) -> Cohort:
    """One cohort whose own split trains on `first` and tests on `second`.

    `shared_people` is the user's word on whether a name means the same person in both.
    """
    for view, own in first.pixels.items():
        if own.shape[1:] != second.pixels[view].shape[1:]:
            raise InputError(
                f"the rows of {first.title} have shape {own.shape[1:]} and those of {second.title} "
                f"{second.pixels[view].shape[1:]}; give images one size with image.height and image.width."
            )
    targets, notices = _targets(first, second)
    people, subjects = _people(first, second, shared_people)
    pixels = {view: np.concatenate([first.pixels[view], second.pixels[view]]) for view in first.pixels}
    count = len(first.labels)
    copies = _copies(first, second, list(pixels.values()))
    crossing = np.count_nonzero(copies[count:] < count)
    if crossing:
        notices.append(f"{crossing:,} test image(s) are copies of training images, which therefore do not train.")
    if not first.people or not second.people:
        notices.append("The people of one set are unknown, so nothing shows that nobody is in both.")

    columns = {}
    for name, values in second.columns.items():
        columns[name] = first.columns.get(name, [""] * count) + values
    return replace(
        first,
        labels=strata_of(targets) if first.task.is_regression else targets,
        targets=targets,
        people=people,
        subjects=subjects,
        roles=_roles(first, second),
        copies=copies,
        names=[*first.names, *second.names],
        columns=columns,
        pixels=pixels,
        missed=np.concatenate([first.missed, second.missed]),
        fingerprint=digest(first.fingerprint, second.fingerprint, subjects),
        findings=[*first.findings, *(f"Test data: {finding}" for finding in second.findings), *notices],
        parts=(first, second),
    )


def _roles(first: Cohort, second: Cohort) -> np.ndarray:
    """The first set keeps its validation rows, and all its others train."""
    if first.roles is None:
        first_roles = np.full(len(first.labels), "train")
    else:
        first_roles = np.where(first.roles == "validation", "validation", "train")
    return np.concatenate([first_roles, np.full(len(second.labels), "test")])


def _targets(first: Cohort, second: Cohort) -> tuple[np.ndarray, list[str]]:
    """The targets of both sets, with classes numbered as in the first, and any notice about them."""
    if first.task.is_regression:
        if first.task.outputs != second.task.outputs:
            raise InputError("data.label and test_data.label need equally many columns, in the same order.")
        return np.concatenate([first.targets, second.targets]), []

    position = {spelling_key(name): i for i, name in enumerate(first.classes)}
    tested = set(map(spelling_key, second.classes))
    untested = [name for name in first.classes if spelling_key(name) not in tested]
    untrained = [name for name in second.classes if spelling_key(name) not in position]
    if untrained:
        raise _unknown_classes(untrained, untested, second.label)
    notices = []
    if untested:
        notices.append(f"The test data has no image of {some(untested)}, but a model may still give that answer.")
    codes = np.array([position[spelling_key(name)] for name in second.classes])
    return np.concatenate([first.targets, codes[second.targets]]), notices


def _unknown_classes(untrained: list[str], untested: list[str], test_label: str) -> InputError:
    """The error for classes that only the test data has, with the keys that would rename or drop them."""
    # Synonyms are mapped to the commoner word, so the test's names are counted as commoner.
    counts = Counter(dict.fromkeys(untrained, 2) | dict.fromkeys(untested, 1))
    renamed = {old: new for old, new in likely_synonyms(counts).items() if old in untested and new in untrained}
    unmatched = [name for name in untrained if name not in renamed.values()]

    lines = [f"the test data has classes that the training data lacks: {some(untrained)}."]
    if untested:
        pairs = renamed or {untested[0]: untrained[0]}
        lines.append(f"Give the training classes the test's names, as in {key_line('data.rename', pairs)}")
    if unmatched:
        lines.append(f"Leave out those that have no match: {key_line('test_data.exclude', {test_label: unmatched})}")
    return InputError("\n  ".join(lines))


def _people(first: Cohort, second: Cohort, are_shared: bool | None) -> tuple[list[str], np.ndarray]:
    """Where a set's people are unknown, each of its images is a person with no name."""
    if not first.people and not second.people:
        return [], np.arange(len(first.labels) + len(second.labels))
    position = {spelling_key(name, is_person=True): i for i, name in enumerate(first.people)}
    common = [name for name in second.people if spelling_key(name, is_person=True) in position]
    if common and are_shared is None:
        choices = [
            Choice("They are the same people, who must then not train", {"test_data.shared_people": True}),
            Choice("They are different people with the same names", {"test_data.shared_people": False}),
        ]
        raise ask(f"both sets have people called {some(common, 4)}. Who are they?", choices)

    people = list(first.people) or [""] * len(first.labels)
    numbers = []
    for name in second.people or [""] * len(second.labels):
        if are_shared and name in common:
            numbers.append(position[spelling_key(name, is_person=True)])
        else:
            numbers.append(len(people))
            people.append(f"{name} (test)" if name in common else name)
    return people, np.concatenate([first.subjects, np.array(numbers)[second.subjects]])


def _copies(first: Cohort, second: Cohort, views: list[np.ndarray]) -> np.ndarray:
    ours = first.thumbnails()
    theirs = second.thumbnails()
    if ours is None or theirs is None:
        return find_copies(views)
    return find_copies(views, np.concatenate([ours, theirs]))
