"""Dealing is the same for a seed from release to release, and its memory does not grow with groups × classes."""

import tracemalloc

import numpy as np
import pytest

from jaxface.data.dealing import deal


def test_many_groups_take_turns_in_order_of_their_commonest_class():
    rng = np.random.default_rng(0)
    groups = np.r_[np.arange(600), rng.integers(600, size=2000)]
    labels = rng.choice(7, size=len(groups), p=[0.3, 0.25, 0.2, 0.1, 0.1, 0, 0.05])
    commonest = [np.bincount(labels[groups == group]).argmax() for group in range(600)]
    line = sorted(np.random.default_rng(1).permutation(600), key=lambda group: commonest[group])
    expected = {group: turn % 3 for turn, group in enumerate(line)}

    parts = deal(groups, labels, np.full(3, 1 / 3), np.random.default_rng(1))
    assert parts.tolist() == [expected[group] for group in groups]


@pytest.mark.parametrize("people", [50_000, 25_000, 20])
def test_ten_thousand_classes_are_dealt_in_little_memory(people):
    image = np.arange(50_000)
    tracemalloc.start()
    try:
        parts = deal(image % people, image // 5, np.full(5, 0.2), np.random.default_rng(0))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert np.bincount(parts).tolist() == [10_000] * 5
    assert peak_bytes < 20e6
