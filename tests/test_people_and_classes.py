"""Who is pictured, which names are one class, and what mirroring does to it."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import offered, write_images

import jaxface
from jaxface import InputError
from jaxface.config.files import parse_overrides, read_sweep
from jaxface.data.labels.mirroring import mirror_classes
from jaxface.data.labels.names import in_order
from jaxface.running.study import prepare

IMAGES = np.random.default_rng(0).integers(0, 256, (24, 6, 5), np.uint8)
WHO, MOOD = np.arange(24) // 4, np.arange(24) % 2


def study(keys=None, images=IMAGES, **columns):
    return prepare(read_sweep({"model.kind": "knn"}, keys), {"images": images, "label": MOOD} | columns)


@pytest.mark.parametrize("name", ["actor", "SubjectID", "groups", "Participant No", "person_name", "speaker-id"])
def test_an_obvious_name_gives_the_people(name):
    found = study({"data.exclude": {name: 5}}, **{name: WHO})
    assert (found.splits.by, found.cohort.people) == ("subject", list("01234"))


@pytest.mark.parametrize("columns", [{"who": WHO}, {"group": WHO}, {"actor": WHO, "person": WHO // 2}])
def test_another_column_that_could_name_them_is_a_question(columns):
    with pytest.raises(InputError, match="who is pictured") as error:
        study(**columns)
    first, *_, nobody = offered(error)
    assert len(study(first, **columns).cohort.people) == 6
    assert study(nobody, **columns).splits.by == "image"
    loaded = jaxface.load({"images": IMAGES, "label": MOOD} | columns)
    assert len(prepare(read_sweep({}, first), loaded).cohort.people) == 6


def test_columns_that_name_nobody_are_no_question():
    columns = {"age": WHO, "id": np.arange(24), "smile": WHO % 2, "sharpness": WHO / 7, "code": MOOD + 5}
    assert "the split is by image" in " ".join(study(**columns).findings)


@pytest.mark.parametrize("spellings", [("{}", "{}.0"), ("00{}", "{}"), ("p0{}", "P{}"), ("{}", "{},0")])
def test_two_spellings_of_an_id_are_one_person(spellings):
    found = study(subject=[spellings[i % 4 // 2].format(person) for i, person in enumerate(WHO)])
    assert found.cohort.subjects.tolist() == WHO.tolist()
    assert "read as one name" in " ".join(found.findings)


def test_numbers_are_one_class_however_they_are_written():
    found = study(label=["1", "-30", "1.0", "−30", "+1", "-5", "1.000e+00", "10"] * 3)
    assert (found.cohort.classes, found.cohort.labels[:8].tolist()) == (
        ["-30", "-5", "1", "10"],
        [2, 0, 2, 0, 2, 1, 2, 3],
    )


@given(st.lists(st.integers(-999, 999), unique=True))
def test_numeric_classes_sort_by_value(numbers):
    assert [float(name) for name in in_order([f"{number / 4:+}" for number in numbers])] == [
        n / 4 for n in sorted(numbers)
    ]


def test_likely_synonyms_get_the_line_that_joins_them():
    labels = ["angry", "anger", "neutral", "nuetral", "angry", "neutral", "male", "female"] * 3
    notice = next(finding for finding in study(label=labels).findings if "data.rename" in finding)
    keys = parse_overrides([notice[notice.index("data.rename") :]])
    assert keys == {"data.rename": {"anger": "angry", "nuetral": "neutral"}}
    assert np.bincount(study(keys, label=labels).cohort.labels).tolist() == [9, 3, 3, 9]


def test_renaming_comes_before_the_choice_of_rows_and_happens_once():
    faces = jaxface.load("demo", rename={"left": "right", "right": "left"}, where={"pose": ["left", "up"]})
    assert {path.split("_")[1] for path in faces.table.query("pose == 'left'")["path"]} == {"right"}
    results = jaxface.run({"model.kind": "knn", "image": {"height": 8, "width": 8}}, faces)
    assert jaxface.export(results).classes == jaxface.export(results, data=faces).classes == ["left", "up"]


def test_yales_lighting_gets_the_line_that_leaves_it_out():
    kinds = ("happy", "sad", "leftlight", "glasses")
    write_images("faces", [f"subject0{person}.{kind}" for person in range(5) for kind in kinds])
    notice = next(finding for finding in prepare(read_sweep({}), "faces").findings if "data.exclude" in finding)
    keys = parse_overrides([notice[notice.index("data.exclude") :]])
    assert prepare(read_sweep({}, keys), "faces").cohort.classes == ["happy", "sad"]


def test_copies_across_a_given_split_and_blank_frames_are_counted():
    images = IMAGES.copy()
    images[[1, 22, 23]] = images[[0, 2, 3]]
    images[[5, 21]] = 0
    findings = " ".join(study(images=images, split=np.where(WHO < 5, "train", "test")).findings)
    assert "3 image(s) duplicate another's" in findings and "2 image(s) duplicate an image across" in findings
    assert "2 image(s) are blank: row 6, row 22" in findings


def test_a_photograph_saved_again_stays_on_one_side(demo):
    Path("faces").mkdir()
    rows = ["path,subject,label"]
    for i, image in enumerate(demo.images()[::17][:20]):
        Image.fromarray(image).save(f"faces/{i}.png")
        Image.fromarray(image).resize((96, 90)).save(f"faces/{i}.jpg", quality=80)
        rows += [f"{i}.png,first{i},{i % 2}", f"{i}.jpg,second{i},{i % 2}"]
    Path("faces/a.csv").write_text("\n".join(rows))
    role = jaxface.run({"model.kind": "knn", "image": {"height": 15, "width": 16}}, "faces")["role"].values
    np.testing.assert_array_equal(role[:, ::2], role[:, 1::2])


@pytest.mark.parametrize(
    ("classes", "rule", "mirrored"),
    [
        (["left", "right", "straight", "upright"], None, [1, 0, 2, 3]),
        (["Half Left", "half right", "full left", "bright"], None, [1, 0, 2, 3]),
        (["lookLeft", "lookRight", "turnL", "turnR"], None, [1, 0, 3, 2]),
        (["L", "R", "profile_l", "profile_r", "lr", "HL", "HR"], None, [1, 0, 3, 2, 4, 6, 5]),
        (["H", "L", "M"], None, [0, 1, 2]),
        (["class-1", "class-2"], None, [0, 1]),
        (["-30", "0", "+30", "45", "front"], "negate", [2, 1, 0, -1, 4]),
        (["yaw-15", "yaw15"], "negate", [1, 0]),
        (["-1", "1"], "keep", [0, 1]),
        (["1", "2", "3", "4"], {"1": "3.0"}, [2, 1, 0, 3]),
    ],
)
def test_mirroring(classes, rule, mirrored):
    assert mirror_classes(classes, rule).tolist() == mirrored


@pytest.mark.parametrize("classes", [["-1", "1"], ["1", "2", "3", "4"], ["yaw-15", "yaw+15"]])
def test_mirroring_numbers_needs_the_users_word(classes):
    with pytest.raises(InputError, match="what does mirroring do") as error:
        mirror_classes(classes, None)
    assert [keys["data.mirrored"] for keys in offered(error)] == ["keep", "negate", {classes[0]: classes[-1]}]


def test_kept_numbers_train_as_words_do_and_a_new_rule_reuses_no_work(demo):
    def accuracy(names, **keys):
        labels = np.where(demo.table["eyes"] == "open", *names)
        faces = {"images": demo.images(15, 16), "label": labels, "subject": demo.table["subject"]}
        sweep = {"model.kind": "knn", "augment.mirror": True, "data": keys}
        return jaxface.run(sweep, faces, out="out", report=False)["test_accuracy"].mean().item()

    assert accuracy(("no", "yes")) == accuracy((-1, 1), mirrored="keep") > accuracy((-1, 1), mirrored="negate") + 0.1


@pytest.mark.parametrize("told_by", ["pattern", "manifest"])
def test_a_centred_model_names_people_as_its_training_data_did_or_asks(demo, told_by):
    faces = demo.where({"pose": "straight", "expression": ["happy", "sad"]})
    paths = [f"{row.expression}/{row.subject}-{row.eyes}.png" for row in faces.table.itertuples()]
    for path, image in zip(paths, faces.images(15, 16), strict=True):
        Path("faces", path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path("faces", path))
    keys = {"pattern": "{label}/{subject}-*"}
    if told_by == "manifest":
        keys = {"columns": {"subject": "who"}}
        faces.table.assign(path=paths, who=faces.table["subject"])[["path", "who"]].to_csv("faces/a.csv", index=False)
    sweep = {"model.kind": "knn", "features.center": "person", "data": keys}
    jaxface.export(jaxface.run(sweep, "faces"), "model.npz")

    predicted = jaxface.predict("model.npz", "faces")
    assert predicted["label"].tolist() == [Path(name).parent.name for name in predicted["image"]]
    for unnamed in (faces.images(15, 16), write_images("new", ["ann/1.png", "ann/2.png"])):
        with pytest.raises(InputError, match="nothing says who"):
            jaxface.predict("model.npz", unnamed)
    assert len(jaxface.predict("model.npz", "new", people="{subject}/*")) == 2
    named = jaxface.predict("model.npz", faces.images(15, 16), people=faces.column("subject"))
    assert named["label"].tolist() == faces.column("expression")


def test_a_model_remembers_the_depth_of_its_images():
    deep = np.uint16(IMAGES) * 16
    deep[0] //= 8
    faces = {"images": deep, "label": np.arange(24) == 0, "subject": WHO}
    faces["label"][12] = True
    results = jaxface.run({"model.kind": "knn", "split.folds": 2}, faces)
    assert "using 12 of them" in results.attrs["findings"]
    jaxface.export(results, "model.npz", data=faces)
    Image.fromarray(deep[0]).save("dark.png")
    model = jaxface.load_model("model.npz")
    assert model.habits.bits == 12 and model.predict("dark.png")["label"].item() == "True"
    Path("notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a jaxface model"):
        model.save("notes.txt")
