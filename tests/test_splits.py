import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import blobs, from_arrays

import jaxface
from jaxface import InputError
from jaxface.data.cohort import gather
from jaxface.data.options import Data, Split, View
from jaxface.data.splits import make_splits


def split(faces, label=None, nested=True, **keys):
    cohort = gather(faces, Data(label=label), [View()])
    return cohort, make_splits(cohort, Split(**keys), nested)


@given(
    st.integers(8, 14),
    st.sampled_from(
        [
            {"folds": 2},
            {"folds": 3, "repeats": 2},
            {"folds": 5},
            {"test_fraction": 0.3, "repeats": 2},
            {"test_subjects": ["p0"]},
        ]
    ),
    st.sampled_from([None, 0.25]),
    st.integers(0, 99),
    st.lists(st.tuples(st.integers(0, 70), st.integers(0, 70)), max_size=3),
)
def test_no_person_or_copy_is_on_two_sides(people, keys, validation, seed, copies):
    faces = blobs(people, features=3)
    for a, b in copies:
        faces.store[a] = faces.store[b]
    assume(not (validation and copies and keys == {"folds": 2}))
    cohort, splits = split(faces, validation=validation, seed=seed, **keys)
    for fold in splits.outer + splits.inner:
        for identity in (cohort.subjects, faces.store[:, 0]):
            sides = [set(identity[rows].tolist()) for rows in fold[:3]]
            assert sum(map(len, sides)) == len(set.union(*sides))
        for outer, mask in fold.serves:
            seen = np.r_[fold.train, fold.validation, fold.test[mask]]
            assert not set(cohort.subjects[seen]) & set(cohort.subjects[splits.outer[outer].test])
    if "folds" in keys:
        assert (np.bincount(np.concatenate([fold.test for fold in splits.outer])) == keys.get("repeats", 1)).all()


@pytest.mark.parametrize("people", [20, 1000])
def test_folds_are_stratified_when_each_person_has_one_class(people):
    subjects = np.repeat(np.arange(people), 2)
    faces = from_arrays(np.float32(np.arange(2 * people)[:, None]), label=subjects < people // 4, subject=subjects)
    for seed in range(3):
        cohort, splits = split(faces, seed=seed, nested=False)
        assert {tuple(np.bincount(cohort.labels[fold.test])) for fold in splits.outer} == {
            (people * 3 // 10, people // 10)
        }


def test_seeds_and_repeats_deal_afresh():
    tests = [
        fold.test.tobytes()
        for seed in (0, 1)
        for fold in split(blobs(20), test_fraction=0.33, seed=seed, repeats=2)[1].outer
    ]
    assert len(set(tests)) == 4


def test_copies_are_reported():
    faces = blobs()
    faces.store[20] = faces.store[1]
    findings = " ".join(split(faces)[0].findings)
    assert "another label: row 20 = row 1" in findings and "another person" in findings


def test_a_given_split_that_shares_a_person_does_not_train_on_them():
    faces = blobs()
    faces.table["split"] = np.where(np.arange(len(faces)) < 13, "test", "train")
    cohort, splits = split(faces)
    assert not {0, 1} & set(cohort.subjects[splits.outer[0].train])
    assert "kept from training" in splits.findings[0]


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"split.folds": 30}, "split.folds = 30, but the data has 8 people to deal; use 8 or fewer"),
        ({"split.test_subjects": ["p11"]}, "not in the data"),
        ({"split.test_subjects": ["p1"], "split.repeats": 2}, "fixed"),
        ({"data.label": "subject"}, "split.by = 'image'"),
        ({"data.label": "lable"}, "did you mean label"),
        ({"data.where": {"label": "0"}}, "1 class"),
        ({"data.where": {"label": "9"}}, "no image has"),
        ({"data.label": "rare"}, "no training image of the class yes"),
        ({"train.max_fail": 3}, "no validation people"),
        ({"features.kind": "lbp"}, "holds features"),
        ({"features.center": "person", "split.by": "image"}, "mix in test images"),
    ],
)
def test_a_sweep_that_the_data_cannot_support_stops_before_training(sweep, message, monkeypatch):
    monkeypatch.setattr("jaxface.running.runner.execute", None)
    faces = blobs()
    faces.table["rare"] = np.where(faces.table["subject"] == "p3", "yes", "no")
    with pytest.raises(InputError, match=message):
        jaxface.run(sweep, faces)
